"""The methods and architectures that were registered from outside the package.

Stored files hold only their names. What a name stands for is decided by the running program, never by a file.
"""

import importlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from geoviz.errors import UnregisteredError, UserError, unknown

Kind = Literal["method", "architecture"]
_REGISTRARS = {"method": "geoviz.training.methods.registering", "architecture": "geoviz.models.networks.registering"}


@dataclass(frozen=True)
class Registration:
    kind: Kind
    name: str
    code: Any  # the method's class, or the architecture's factory
    revision: str  # of its source, so that results stored for other code are not taken for this code's
    details: dict[str, Any] = field(default_factory=dict)  # the further arguments that it was registered with

    @property
    def module(self) -> str:
        return str(getattr(self.code, "__module__", ""))

    @property
    def reference(self) -> str | None:
        """How another process can import it. None for a lambda, or for what a script or a notebook defines."""
        name = getattr(self.code, "__qualname__", "")
        module = sys.modules.get(self.module)
        if self.module == "__main__" or not getattr(module, "__file__", None):
            return None
        return f"{self.module}:{name}" if getattr(module, name, None) is self.code else None

    def install(self) -> None:
        """In this process, as it was made in another."""
        importlib.import_module(_REGISTRARS[self.kind]).install(self)
        REGISTERED[self.kind, self.name] = self


REGISTERED: dict[tuple[Kind, str], Registration] = {}


def register(registration: Registration, taken: Iterable[str]) -> None:
    """A module may register a name again, as a notebook does when a cell is run twice."""
    kind, name = registration.kind, registration.name
    earlier = REGISTERED.get((kind, name))
    if earlier is None and name in taken:
        raise UserError(f"geoviz has its own {kind} '{name}'. Register yours under another name.")
    if earlier and earlier.module != registration.module and earlier.revision != registration.revision:
        raise UserError(f"{earlier.module} has already registered the {kind} '{name}'. Use another name.")
    registration.install()


def used_by(method: str = "", architecture: str = "") -> list[Registration]:
    """`method` may be several, joined by +."""
    wanted = [*(("method", name) for name in method.split("+")), ("architecture", architecture)]
    return [registration for key, registration in REGISTERED.items() if key in wanted]


def not_registered(kind: Kind, name: str, known: Iterable[str]) -> UnregisteredError:
    words = "method" if kind == "method" else "network (--arch)"
    return UnregisteredError(
        f"{unknown(words, name, known)} If it is your own, load the file that calls geoviz.register_{kind} for it: "
        "import it first, or name it in the environment variable GEOVIZ_PLUGINS (--plugin)."
    )
