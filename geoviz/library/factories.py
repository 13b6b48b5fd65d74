"""Building a network with the user's own code. Only the command line and Python come here, never a page or a file."""

import pkgutil
import sys
from pathlib import Path

from torch import nn

from geoviz.errors import UserError


def built_by(factory: str) -> nn.Module:
    """`factory` is package.module:function, which may lie in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = pkgutil.resolve_name(factory)()
    except Exception as error:  # The user's code can fail in any way.
        raise UserError(
            f"{factory} (--model) failed ({type(error).__name__}: {error}). Use package.module:factory."
        ) from None
    if not isinstance(module, nn.Module):
        raise UserError(f"{factory} (--model) gave {type(module).__name__}. It must return an nn.Module.")
    return module


def source_files(factory: str, network: nn.Module) -> list[Path]:
    modules = (sys.modules.get(name) for name in (factory.partition(":")[0], type(network).__module__))
    return [Path(file) for module in modules if (file := getattr(module, "__file__", None))]
