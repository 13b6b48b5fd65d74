"""Tensors as a file describes them, and their checked values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# By the names of torch's storage classes, of torch's and NumPy's dtypes, and of those in safetensors.
_SPELLINGS = {
    "float32": "FloatStorage float32 f4 F32",
    "float64": "DoubleStorage float64 f8 F64",
    "float16": "HalfStorage float16 f2 F16",
    "bfloat16": "BFloat16Storage bfloat16 BF16",
    "float8_e4m3fn": "float8_e4m3fn F8_E4M3",
    "float8_e4m3fnuz": "float8_e4m3fnuz F8_E4M3FNUZ",
    "float8_e5m2": "float8_e5m2 F8_E5M2",
    "float8_e5m2fnuz": "float8_e5m2fnuz F8_E5M2FNUZ",
    "float8_e8m0fnu": "float8_e8m0fnu F8_E8M0",
    "int64": "LongStorage int64 i8 I64",
    "int32": "IntStorage int32 i4 I32 QInt32Storage",
    "int16": "ShortStorage int16 i2 I16",
    "int8": "CharStorage int8 i1 I8 QInt8Storage",
    "uint64": "uint64 u8 U64",
    "uint32": "uint32 u4 U32",
    "uint16": "uint16 u2 U16",
    "uint8": "ByteStorage uint8 u1 U8 UntypedStorage QUInt8Storage",
    "bool": "BoolStorage bool b1 BOOL",
    "complex64": "ComplexFloatStorage complex64 c8 C64",
    "complex128": "ComplexDoubleStorage complex128 c16",
}
DTYPES = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def dtype_of(spelling: str) -> np.dtype[Any]:
    name = DTYPES[spelling]
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes  # Only now, since it takes half a second.

        return np.dtype(getattr(ml_dtypes, name))
    return np.dtype(name)


@dataclass(slots=True)
class Storage:
    dtype: str  # as the file spells it
    data: Any = None  # bytes, or a function that fetches them
    big_endian: bool = False

    def content(self) -> Any:
        return self.data() if callable(self.data) else self.data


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

    @property
    def type_name(self) -> str:
        return str(DTYPES.get(self.storage.dtype, self.storage.dtype))[:30]

    @property
    def readable(self) -> bool:
        return self.storage.dtype in DTYPES and not DTYPES[self.storage.dtype].startswith("complex")

    def values(self) -> NDArray[np.float32]:
        self.__post_init__()  # Again, since a pickle can overwrite an object's fields.
        dtype = dtype_of(self.storage.dtype)
        # As raw bits until the end, since NumPy's views and byte orders know only its own types.
        flat = np.frombuffer(self.storage.content(), f"{'>' if self.storage.big_endian else '<'}u{dtype.itemsize}")
        last = self.offset + sum((side - 1) * stride for side, stride in zip(self.shape, self.strides, strict=True))
        if self.size and last >= len(flat):
            raise ValueError("a tensor reaches past its data")
        steps = [stride * flat.itemsize for stride in self.strides]
        view = np.lib.stride_tricks.as_strided(flat[self.offset :], self.shape, steps, writeable=False)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array(view, f"u{dtype.itemsize}", order="C").view(dtype).astype(np.float32, copy=False)
