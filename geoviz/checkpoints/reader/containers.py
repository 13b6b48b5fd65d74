"""The object that a torch.save, pickle or safetensors file holds, with its tensors as references."""

import io
import json
import math
import struct
import zipfile
from functools import partial
from typing import IO, Any

from geoviz import inert_pickle
from geoviz.checkpoints.contents import MAX_BYTES
from geoviz.checkpoints.reader.tensors import DTYPES, Storage, TensorRef
from geoviz.errors import UserError


def _dtype(stub_class: Any) -> str | None:
    return DTYPES.get(str(stub_class.name).rpartition(".")[2])


def _tensor(storage: Storage, offset: int, shape: Any, strides: Any, *_: Any) -> TensorRef:
    return TensorRef(storage, offset, tuple(shape), tuple(strides))


def _typed_tensor(
    storage: Storage, offset: int, shape: Any, strides: Any, _: Any, __: Any, dtype: Any, *___: Any
) -> Any:
    return _tensor(Storage(_dtype(dtype), storage.data, storage.byte_order), offset, shape, strides)


_TORCH_NAMES: dict[str, Any] = {
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _typed_tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch._utils._rebuild_parameter_with_state": lambda tensor, *_: tensor,
    "torch.nn.parameter.Parameter": lambda tensor, *_: tensor,
    "torch._tensor._rebuild_from_type_v2": lambda rebuild, _, args, __: rebuild(*args),
    "torch.storage._load_from_bytes": lambda content: read_legacy(io.BytesIO(content)),
}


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
    if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
        raise UserError(f"The file unpacks to more than {MAX_BYTES // 2**30} GB. Save the model's weights alone.")
    big_endian = f"{folders[0]}byteorder" in names and archive.read(f"{folders[0]}byteorder") == b"big"

    def storage(key: Any) -> Storage:
        return Storage(_dtype(key[1]), partial(archive.read, f"{folders[0]}data/{key[2]}"), "<>"[big_endian])

    return inert_pickle.load(io.BytesIO(archive.read(f"{folders[0]}data.pkl")), _TORCH_NAMES, storage)


def read_legacy(file: IO[bytes]) -> Any:
    """Three pickles of header, the object, the list of its storages, and then each storage's length and bytes."""
    storages: dict[str, Storage] = {}

    def persistent(key: Any) -> Any:
        if key[0] == "module":
            return key[1]
        whole = storages.setdefault(key[2], Storage(_dtype(key[1])))
        if len(key) > 5 and key[5]:  # The oldest files may refer to a part of a storage.
            return Storage(whole.dtype, lambda: whole.data[key[5][1] * int(str(whole.dtype)[1]) :])
        return whole

    for _ in range(3):
        inert_pickle.load(file)
    content = inert_pickle.load(file, _TORCH_NAMES, persistent)
    for key in inert_pickle.load(file):
        if (dtype := storages[key].dtype) is None:
            raise ValueError("a tensor has a number type that geoviz doesn't read")
        storages[key].data = _exactly(file, struct.unpack("<q", _exactly(file, 8))[0] * int(dtype[1]))
    return content


def read_pickle(file: IO[bytes]) -> Any:
    return inert_pickle.load(file, _TORCH_NAMES)


def read_safetensors(file: IO[bytes]) -> dict[str, TensorRef]:
    header = json.loads(_exactly(file, struct.unpack("<Q", _exactly(file, 8))[0]))
    header.pop("__metadata__", None)
    body, tensors = memoryview(file.read()), {}
    for name, entry in header.items():
        (start, stop), shape = entry["data_offsets"], tuple(entry["shape"])
        if not 0 <= start <= stop <= len(body):
            raise EOFError
        strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        tensors[name] = TensorRef(Storage(DTYPES.get(entry["dtype"]), body[start:stop]), 0, shape, strides)
    return tensors


def _exactly(file: IO[bytes], count: int) -> bytes:
    if not 0 <= count <= MAX_BYTES or len(content := file.read(count)) < count:
        raise EOFError
    return content
