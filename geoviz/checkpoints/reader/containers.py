"""The object that a torch.save, pickle or safetensors file holds, with its tensors as references."""

import io
import math
import struct
import zipfile
from functools import partial
from typing import IO, Any

import safetensors

from geoviz import inert_pickle
from geoviz.checkpoints.contents import MAX_BYTES
from geoviz.checkpoints.reader.tensors import DTYPES, Storage, TensorRef, dtype_of
from geoviz.errors import UserError


def _dtype(stub_class: Any) -> str:
    return str(stub_class.name).rpartition(".")[2]


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _tensor(storage: Storage, offset: int, shape: Any, strides: Any, *_: Any) -> TensorRef:
    return TensorRef(storage, offset, tuple(shape), tuple(strides))


def _typed_tensor(
    storage: Storage, offset: int, shape: Any, strides: Any, _: Any, __: Any, dtype: Any, *___: Any
) -> Any:
    return _tensor(Storage(_dtype(dtype), storage.content, storage.big_endian), offset, shape, strides)


def _tensor_from_numpy(array: inert_pickle.Stub, *_: Any) -> TensorRef:
    """How torch saves a tensor from XLA and other devices without storages."""
    _version, shape, dtype, fortran_order, content = array.state
    strides = _dense_strides(shape[::-1])[::-1] if fortran_order else _dense_strides(shape)
    return _tensor(Storage(str(dtype.args[0]), content, big_endian=dtype.state[1] == ">"), 0, shape, strides)


def _unread(kind: str, *_: Any) -> TensorRef:
    """Stands for a tensor that we don't read, so that a refusal can say what it is."""
    return TensorRef(Storage(kind), 0, (0, 0), (0, 0))


_TORCH_NAMES: dict[str, Any] = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _typed_tensor,
    "torch._utils._rebuild_device_tensor_from_numpy": _tensor_from_numpy,
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": lambda tensor, *_: tensor,
    "torch._utils._rebuild_xla_tensor": _tensor_from_numpy,
    "torch._utils._rebuild_qtensor": partial(_unread, "quantised"),
    "torch._utils._rebuild_sparse_tensor": partial(_unread, "sparse"),
    "torch._utils._rebuild_meta_tensor_no_storage": partial(_unread, "meta"),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
    "torch.nn.parameter.Parameter": lambda tensor, *_: tensor,
    "torch._tensor._rebuild_from_type_v2": lambda rebuild, _, args, __: rebuild(*args),
    "torch.storage._load_from_bytes": lambda content: read_legacy(io.BytesIO(content)),
}


def unpacked_size(archive: zipfile.ZipFile) -> int:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_BYTES:
        raise UserError(f"The file unpacks to more than {MAX_BYTES // 2**30} GB. Save the model's weights alone.")
    return size


def onnx_member(archive: zipfile.ZipFile) -> str | None:
    # macOS adds a file of attributes under each name.
    names = [name for name in archive.namelist() if name.lower().endswith(".onnx") and "__MACOSX/" not in name]
    if len(names) > 1:
        raise UserError(f"This zip archive holds {len(names)} ONNX models. Pack only one, with its .onnx.data file.")
    return names[0] if names else None


def read_zip(file: IO[bytes]) -> Any:
    archive = zipfile.ZipFile(file)
    names = archive.namelist()
    if any(name.endswith("/constants.pkl") for name in names):
        line = 'torch.save(torch.jit.load("FILE").state_dict(), "weights.pt")'
        raise UserError(f"This is TorchScript, which holds code, so geoviz won't open it. If you trust it: `{line}`")
    if any(name.endswith(("archive_format", "serialized_exported_program.json")) for name in names):
        line = 'torch.save(torch.export.load("FILE").state_dict, "weights.pt")'
        raise UserError(f"This is a .pt2 export, which holds code, so geoviz won't open it. If you trust it: `{line}`")
    folders = [name.removesuffix("data.pkl") for name in names if name.endswith("/data.pkl")]
    if not folders:
        raise UserError("This zip archive was not written by torch.save. If it holds a checkpoint, unpack it first.")
    unpacked_size(archive)
    big_endian = f"{folders[0]}byteorder" in names and archive.read(f"{folders[0]}byteorder") == b"big"

    def storage(key: Any) -> Storage:
        return Storage(_dtype(key[1]), partial(archive.read, f"{folders[0]}data/{key[2]}"), big_endian)

    return inert_pickle.load(io.BytesIO(archive.read(f"{folders[0]}data.pkl")), _TORCH_NAMES, storage)


def read_legacy(file: IO[bytes]) -> Any:
    """Three pickles of header, the object, the list of its storages, and then each storage's length and bytes."""
    storages: dict[str, Storage] = {}

    def persistent(key: Any) -> Any:
        if key[0] == "module":
            return key[1]
        whole = storages.setdefault(key[2], Storage(_dtype(key[1])))
        if len(key) > 5 and key[5]:  # The oldest files may refer to a part of a storage.
            return Storage(whole.dtype, lambda: whole.data[key[5][1] * dtype_of(whole.dtype).itemsize :])
        return whole

    for _ in range(3):
        inert_pickle.load(file)
    content = inert_pickle.load(file, _TORCH_NAMES, persistent)
    for key in inert_pickle.load(file):
        storage = storages[key]
        if storage.dtype not in DTYPES:
            raise UserError(f"It holds a {storage.dtype[:30]}, which geoviz doesn't read. Save plain float weights.")
        (length,) = struct.unpack("<q", _exactly(file, 8))
        storage.data = _exactly(file, length * dtype_of(storage.dtype).itemsize)
    return content


def read_pickle(file: IO[bytes]) -> Any:
    return inert_pickle.load(file, _TORCH_NAMES)


def read_safetensors(file: IO[bytes]) -> dict[str, TensorRef]:
    # As raw bytes: the library's NumPy loader lacks bfloat16 and float8, and its torch loader would import torch.
    entries = dict(safetensors.deserialize(file.read()))
    tensors = {}
    for name in sorted(entries):  # They come in another order each time.
        entry = entries[name]
        shape = tuple(entry["shape"])
        storage = Storage(entry["dtype"], entry["data"])
        tensors[name] = TensorRef(storage, offset=0, shape=shape, strides=_dense_strides(shape))
    return tensors


def _exactly(file: IO[bytes], count: int) -> bytes:
    if not 0 <= count <= MAX_BYTES:
        raise EOFError
    content = file.read(count)
    if len(content) < count:
        raise EOFError
    return content
