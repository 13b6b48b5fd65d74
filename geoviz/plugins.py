"""Importing the modules that register methods and architectures, here and in the processes that this one starts.

Only the environment, the command line and installed packages name such modules. No file of the store and no page does.
"""

import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from geoviz.errors import UserError
from geoviz.registry import REGISTERED, Registration
from geoviz.store.files import content_key

VARIABLE = "GEOVIZ_PLUGINS"
ENTRY_POINTS = "geoviz.plugins"
_INHERITED = "_GEOVIZ_REGISTERED"

_has_begun = False
_loaded: list[str] = []  # the modules that the variable and --plugin named
_from_plugins: list[Registration] = []


def load_plugins() -> None:
    """Once in a process. A plugin's own calls of geoviz come back here, and find it begun."""
    global _has_begun
    if _has_begun:
        return
    _has_begun = True
    try:
        for entry in entry_points(group=ENTRY_POINTS):
            _run(f"{entry.value} (installed by {entry.dist.name if entry.dist else entry.name})", entry.load)
        for plugin in filter(None, map(str.strip, os.environ.get(VARIABLE, "").split(","))):
            load_plugin(plugin)
        if _INHERITED in os.environ:
            _run("of the process that started this one", partial(_inherit, **json.loads(os.environ[_INHERITED])))
    except BaseException:
        _has_begun = False
        raise


def load_plugin(plugin: str) -> None:
    """A Python file, a package's folder, or the name of a module, which may lie in the working folder."""
    path = Path(plugin).expanduser()
    is_path = path.suffix == ".py" or len(path.parts) > 1 or plugin.endswith(("/", os.sep))
    if is_path and not path.exists():
        raise UserError(f"The plugin {path} does not exist. Check the path in {VARIABLE} (--plugin).")
    path = path.resolve()
    name = path.name.removesuffix(".py") if is_path else plugin
    # Last, so that the folder's other files hide no installed module.
    _extend_path([str(path.parent if is_path else Path.cwd())])
    if is_path and not _is_found_at(name, path):
        raise UserError(f"The plugin {path} can't be imported as '{name}', which is taken or has a dot. Rename it.")
    _run(plugin, partial(importlib.import_module, name))
    _loaded.append(name)


def _is_found_at(name: str, path: Path) -> bool:
    from importlib.util import find_spec

    importlib.invalidate_caches()
    spec = None if "." in name else find_spec(name)
    return bool(spec and spec.origin and Path(spec.origin).resolve() in (path, path / "__init__.py"))


def _extend_path(folders: list[str]) -> None:
    sys.path.extend(folder for folder in folders if folder not in sys.path)


def _run(plugin: str, load: Callable[[], object]) -> None:
    before = dict(REGISTERED)
    try:
        load()
    except Exception as error:  # The user's code can fail in any way.
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        raise UserError(f"The plugin {plugin} failed: {cause.rstrip('.')}. Mend it, or leave it out.") from error
    _from_plugins.extend(each for key, each in REGISTERED.items() if each is not before.get(key))


def _inherit(path: list[str], modules: list[str], imported: list[dict[str, Any]]) -> None:
    _extend_path(path)
    for module in modules:
        importlib.import_module(module)
        _loaded.append(module)
    for each in imported:
        Registration(code=pkgutil.resolve_name(each.pop("reference")), **each).install()


def reaches_other_processes(registration: Registration) -> bool:
    return registration.reference is not None or any(registration is each for each in _from_plugins)


def child_environment() -> dict[str, str]:
    """For a process that is to know the same names as this one."""
    load_plugins()
    environment = {name: value for name, value in os.environ.items() if name not in (VARIABLE, _INHERITED)}
    if REGISTERED or _loaded:
        imported = [
            {"reference": each.reference, "kind": each.kind, "name": each.name}
            | {"revision": each.revision, "details": each.details}
            for each in REGISTERED.values()
            if each.reference
        ]
        path = [str(Path(folder).absolute()) for folder in sys.path]
        environment[_INHERITED] = json.dumps({"path": path, "modules": _loaded, "imported": imported})
    return environment


def worker_name() -> str:
    """Each set of registered code has a worker of its own, so that a job never meets another set or an older one."""
    load_plugins()
    known = sorted((each.kind, each.name, each.revision) for each in REGISTERED.values())
    return content_key(known)[:10] if known else ""
