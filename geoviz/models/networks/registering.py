"""Adding an architecture from outside the package."""

import inspect
import re
from collections.abc import Callable
from functools import partial

from torch import nn

from geoviz.errors import UserError
from geoviz.models.analysis.revision import revision_of
from geoviz.models.networks.architectures import ARCHITECTURES, Architecture
from geoviz.models.networks.backbones import STAGES
from geoviz.models.networks.whole import WholeNetwork
from geoviz.registry import Registration, register


def register_architecture(name: str, factory: Callable[..., nn.Module], *, standardize: bool = False) -> None:
    """Make a network known by name. `factory(shape, classes)` builds it, from a batch of inputs to their logits.

    `shape` is that of one input, such as (3, 32, 32). A factory for one kind of data may take no arguments. Images
    arrive in [0, 1] or, with `standardize`, scaled by the training set's mean and std.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name.lower())):
        raise UserError(f"{name!r} can't name an architecture. Give a name of up to 40 letters, digits, - and _.")
    if isinstance(factory, nn.Module) or not callable(factory):
        raise UserError(f"The factory of '{name}' must be a function or a class that builds the network anew.")
    details = {"standardize": standardize, "takes_arguments": _takes_arguments(name, factory)}
    registration = Registration("architecture", name.lower(), factory, revision_of(factory), details)
    register(registration, taken=ARCHITECTURES)


def install(registration: Registration) -> None:
    factory = registration.code
    summary = (factory.__doc__ or "").strip().partition("\n")[0] if not isinstance(factory, partial) else ""
    ARCHITECTURES[registration.name] = Architecture(
        summary or f"Registered by {registration.module}",
        width=0,
        standardizes=registration.details["standardize"],
        whole=partial(WholeNetwork, registration),
    )
    STAGES[registration.name] = lambda shape: nn.Sequential(WholeNetwork(registration, shape, classes=None))


def _takes_arguments(name: str, factory: Callable[..., nn.Module]) -> bool:
    """Only what it can't do without counts: a class with a default width must not get the shape in its place."""
    parameters = inspect.signature(factory).parameters.values()
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    required = [each for each in positional if each.default is each.empty]
    if len(required) == 2 or [each.name for each in positional[:2]] == ["shape", "classes"]:
        return True
    if required:
        raise UserError(
            f"The factory of '{name}' must take (shape, classes), or nothing. Wrap it, as in "
            "lambda shape, classes: MyNet(channels=shape[0], num_classes=classes)."
        )
    return False
