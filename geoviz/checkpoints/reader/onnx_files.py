"""Reading an ONNX model with the weights that it keeps in NAME.onnx.data, from a folder or a zip archive."""

import zipfile
from pathlib import Path, PurePosixPath

import onnx

from geoviz.checkpoints.contents import MAX_BYTES
from geoviz.checkpoints.reading import external_weights
from geoviz.errors import UserError
from geoviz.models.onnx_runner.safety import is_external, tensors_in

_JOIN = 'If you trust the file, you can also join its parts: `onnx.save(onnx.load("FILE"), "whole.onnx")`'


def model_in_file(path: Path) -> onnx.ModelProto:
    sibling = external_weights(path)
    return _joined(path.name, path.read_bytes(), sibling.read_bytes() if sibling else None)


def model_in_zip(archive: zipfile.ZipFile, member: str) -> onnx.ModelProto:
    sibling = f"{member}.data"
    weights = archive.read(sibling) if sibling in archive.namelist() else None
    return _joined(PurePosixPath(member).name, archive.read(member), weights)


def _joined(name: str, content: bytes, weights: bytes | None) -> onnx.ModelProto:
    """A location in the file is only compared with the sibling's name, and is never opened."""
    model = onnx.load_model_from_string(content)
    total = len(content)
    for tensor in filter(is_external, tensors_in(model.graph)):
        place = {entry.key: entry.value for entry in tensor.external_data}
        if (location := place.get("location", "")) != f"{name}.data":
            raise UserError(
                f"It keeps its weights in another file, '{location[:100]}', but only {name}.data is read. "
                f"If the files were renamed, give them their names back. {_JOIN}"
            )
        if weights is None:
            raise UserError(
                f"It keeps its weights in {location}, which must lie beside it as a regular file, not a link. "
                "To upload the model, put both files in one zip archive."
            )
        start = int(place.get("offset", 0))
        stop = start + int(place["length"]) if "length" in place else len(weights)
        if not 0 <= start <= stop <= len(weights):
            raise UserError(f"{location} is truncated, or belongs to another model. Copy or export both files again.")
        total += stop - start
        if total > MAX_BYTES:
            raise UserError(f"Its weights take more than {MAX_BYTES // 2**30} GB, the limit. Use a smaller model.")
        tensor.raw_data = weights[start:stop]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
    return model
