"""Tensors as a file describes them, and their checked values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# By torch's storage classes, its dtypes and the names in safetensors. bfloat16 is read as 16 raw bits.
_SPELLINGS = {
    "f4": "FloatStorage float32 F32",
    "f8": "DoubleStorage float64 F64",
    "f2": "HalfStorage float16 F16",
    "u2": "BFloat16Storage bfloat16 BF16",
    "i8": "LongStorage int64 I64",
    "i4": "IntStorage int32 I32",
    "i2": "ShortStorage int16 I16",
    "i1": "CharStorage int8 I8 QInt8Storage",
    "u1": "ByteStorage uint8 U8 UntypedStorage QUInt8Storage",
    "b1": "BoolStorage bool BOOL",
}
DTYPES = {name: code for code, names in _SPELLINGS.items() for name in names.split()}


@dataclass(slots=True)
class Storage:
    dtype: str | None  # None for one that we don't read
    data: Any = None  # bytes, or a function that fetches them
    byte_order: str = "<"


@dataclass(frozen=True, slots=True)
class TensorRef:
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def __post_init__(self) -> None:
        numbers = (self.offset, *self.shape, *self.strides)
        if len(self.shape) != len(self.strides) or not all(isinstance(n, int) and n >= 0 for n in numbers):
            raise ValueError("a tensor has an impossible shape")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def values(self) -> NDArray[np.float32]:
        self.__post_init__()  # Again, since a pickle can overwrite an object's fields.
        storage = self.storage
        if storage.dtype is None:
            raise ValueError("a tensor has a number type that geoviz doesn't read, such as complex or float8")
        flat = np.frombuffer(
            storage.data() if callable(storage.data) else storage.data, storage.byte_order + storage.dtype
        )
        last = self.offset + sum((side - 1) * stride for side, stride in zip(self.shape, self.strides, strict=True))
        if self.size and last >= len(flat):
            raise ValueError("a tensor reaches past its data")
        steps = [stride * flat.itemsize for stride in self.strides]
        view = np.lib.stride_tricks.as_strided(flat[self.offset :], self.shape, steps, writeable=False)
        if storage.dtype == "u2":
            view = np.asarray(view.astype(np.uint32) << 16).view(np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array(view, np.float32, order="C")
