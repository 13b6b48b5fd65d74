"""A pytest plugin that gives torch a second device, `second`, which computes on the CPU.

It is as strict as the strictest real one: it refuses to mix with CPU tensors and generators, as CUDA does, and has
no float64 and no uneven adaptive pooling, like MPS. It can't be removed again, so it needs a process of its own.
"""

from functools import partial
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.utils import backend_registration
from torch.utils._python_dispatch import _disable_current_modes, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

import geoviz.devices

aten = torch.ops.aten
OPERATORS_USED = set()
_TAKE_CPU_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_FACTORIES = (aten.empty, aten.empty_strided, aten.arange, aten.linspace, aten.eye, aten.randperm)
_CpuGenerator = torch.Generator


class _Backend(backend_registration._DummyBackendModule):
    def get_device_properties(self, device):
        return SimpleNamespace(total_memory=2**31)

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def get_rng_state(self, device=None):
        return torch.get_rng_state()

    def set_rng_state(self, state, device=None):
        torch.set_rng_state(state)

    def device(self, index):
        return torch.device("cpu")


backend_registration._setup_privateuseone_for_python_backend("second", _Backend())
SECOND = torch.device("second", 0)


class OnSecond(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        if held.dtype == torch.float64:
            raise TypeError("The second device has no float64.")
        tensor = Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=SECOND
        )
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"OnSecond({self.held})"

    def __tensor_flatten__(self):
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(inner, meta, size, stride):
        return OnSecond(inner["held"])

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("A tensor on the second device can't become an array. Use .cpu() first.")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        result = _run_on_cpu(operator, args, kwargs or {})
        return return_and_correct_aliasing(operator, args, kwargs or {}, result) if operator.is_view else result


def _run_on_cpu(operator, args, kwargs):
    OPERATORS_USED.add(operator)
    _check(operator, args, kwargs)
    wrappers = {id(each.held): each for each in tree_leaves((args, kwargs)) if isinstance(each, OnSecond)}
    leaves_device = kwargs.get("device", SECOND) not in (None, SECOND, torch.device("second"))
    if operator.overloadpacket is aten.copy_:
        leaves_device = not isinstance(args[0], OnSecond)
    cpu_args, cpu_kwargs = tree_map(_on_cpu, (args, kwargs))
    with _disable_current_modes(), torch.autocast("cpu", enabled=False):
        result = operator(*cpu_args, **cpu_kwargs)
    if leaves_device:
        return result
    if torch.Tag.inplace_view in operator.tags:
        return return_and_correct_aliasing(operator, args, kwargs, args[0])
    changed = wrappers if operator._schema.is_mutable else {}
    return tree_map_only(Tensor, lambda each: changed[id(each)] if id(each) in changed else OnSecond(each), result)


def _on_cpu(value):
    if isinstance(value, torch.device) and value.type == "second":
        return torch.device("cpu")
    return value.held if isinstance(value, OnSecond) else value


def _check(operator, args, kwargs):
    if operator.overloadpacket is aten.copy_:
        return
    checked = (args[0], *args[2:]) if operator.overloadpacket in _TAKE_CPU_INDICES else (args, kwargs)
    for each in tree_leaves(checked):
        if isinstance(each, Tensor) and each.is_cpu and each.dim() > 0:
            raise RuntimeError(f"Expected all tensors to be on the same device, but {operator} also got the CPU's.")
        if isinstance(each, _CpuGenerator) and each.device.type != "second":
            raise RuntimeError(f"{operator} got a generator of the CPU.")
    if operator.overloadpacket is aten._adaptive_avg_pool2d:
        sides = zip(args[0].shape[-2:], args[1], strict=True)
        if any(max(before, after) % min(before, after) for before, after in sides):
            raise RuntimeError("Adaptive pooling on the second device needs sizes that divide.")


def _make(operator, *args, **kwargs):
    return _run_on_cpu(operator, args, kwargs)


def _copy_from(source, target, non_blocking=False):
    """`torch.tensor` copies by this, around `__torch_dispatch__`."""
    _on_cpu(target).copy_(_on_cpu(source))
    return target


class _IsGenerator(type(_CpuGenerator)):
    def __instancecheck__(cls, value):
        return isinstance(value, _CpuGenerator)


class Generator(_CpuGenerator, metaclass=_IsGenerator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls) if torch.device(device).type == "second" else _CpuGenerator(device)

    device = SECOND


_LIBRARY = torch.library.Library("aten", "IMPL")
_LIBRARY.impl("_copy_from", _copy_from, "PrivateUse1")
for _factory in _FACTORIES:
    for _operator in (getattr(_factory, name) for name in _factory.overloads()):
        if any(argument.name == "device" for argument in _operator._schema.arguments):
            _LIBRARY.impl(_operator, partial(_make, _operator), "PrivateUse1")
_AUTOCAST = torch.library.Library("_", "IMPL")
_AUTOCAST.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")  # It stays in float32.
torch.Generator = Generator
geoviz.devices._best_device = lambda: "second"
