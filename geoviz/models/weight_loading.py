"""Giving a library's network its weights, with every tensor accounted for."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from geoviz.errors import UserError

_LARGEST_TABLES = 2**27  # numbers in buffers that no file holds, such as position indexes
_RANDOM_FILLS = {"normal_", "uniform_", "kaiming_uniform_"}


class WithoutRandomFills(TorchFunctionMode):
    """Zeros where a constructor would draw weights, which takes seconds, only for them to be replaced."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") not in _RANDOM_FILLS:
            return func(*args, **kwargs)
        tensor = args[0] if args else kwargs["tensor"]
        tensor.detach().zero_()
        return tensor


def check_fit(title: str, skeleton: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Refuses a tensor that is missing, left over or of another shape."""
    wanted = skeleton.state_dict(keep_vars=True)
    computed = {name: table for name, table in skeleton.named_buffers(remove_duplicate=False) if name not in wanted}
    given = {id(wanted[name]) for name in tensors if name in wanted}  # A shared tensor is saved under one name.
    missing = [name for name, tensor in wanted.items() if id(tensor) not in given and "num_batches" not in name]
    left_over = [name for name in tensors if name not in wanted and name not in computed]
    misshapen = [name for name in tensors if name in wanted and tensors[name].shape != wanted[name].shape]
    if misshapen:
        name = misshapen[0]
        problem = f"{_listed([name])} has shape {tuple(tensors[name].shape)}, not {tuple(wanted[name].shape)}"
    elif missing:
        problem = f"they lack {_listed(missing)}"
    elif left_over:
        problem = f"it has no place for {_listed(left_over)}"
    elif sum(table.numel() for table in computed.values()) > _LARGEST_TABLES:
        problem = "the config asks for far larger tables than they can need"
    else:
        return
    raise UserError(
        f"The weights don't fit {title}: {problem}. Give the weights and the config of one and the same classifier."
    )


def _listed(names: list[str]) -> str:
    first = f"'{names[0].removeprefix('network.')[:100]}'"
    return first if len(names) == 1 else f"{first} and {len(names) - 1:,} more"
