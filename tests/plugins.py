"""The manual's example of a plugin, and a way to forget what a test has registered."""

import copy
import sys
from contextlib import contextmanager

from geoviz import plugins, registry
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.models.networks.backbones import STAGES
from geoviz.training.config import METHOD_FIELDS
from geoviz.training.methods import catalog, classes
from tests.test_docs import blocks

LAB = blocks("extending.md", "python")[0]
_TABLES = (
    *(classes.METHODS, classes.PARTS, METHOD_FIELDS, ARCHITECTURES, STAGES),
    *(catalog.METHOD_OPTIONS, catalog.PART_OPTIONS, catalog.BASES, catalog.ADD_ONS),
    *(registry.REGISTERED, plugins._loaded, plugins._from_plugins, sys.path),
)


@contextmanager
def registered_for_a_while():
    before = [copy.copy(table) for table in _TABLES]
    try:
        yield
    finally:
        sys.modules.pop("lab", None)
        for table, content in zip(_TABLES, before, strict=True):
            table.clear()
            (table.update if isinstance(table, dict) else table.extend)(content)


@contextmanager
def loaded(folder, source=LAB):
    (folder / "lab.py").write_text(source)
    with registered_for_a_while():
        plugins.load_plugin(str(folder / "lab.py"))
        yield sys.modules["lab"]
