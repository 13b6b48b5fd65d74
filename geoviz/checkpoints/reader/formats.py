"""Telling files apart by their first bytes."""

from typing import Literal

from geoviz.checkpoints.contents import EXPORT_TO_ONNX, SAVE_WEIGHTS
from geoviz.errors import UserError

Format = Literal["zip", "legacy", "pickle", "safetensors", "onnx"]
HEAD_BYTES = 512
_LEGACY_MAGIC = bytes.fromhex("8a0a6cfc9c46f9206aa85019")
_ARCHIVES = (b"\x1f\x8b", b"7z\xbc\xaf", b"Rar!", b"BZh", b"\xfd7zXZ")


def format_of(head: bytes) -> Format:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not head:
        raise UserError("The file is empty. Copy or download it again.")
    if head[8:10] in (b'{"', b"{}", b"{ ") and head[4:8] == bytes(4):
        return "safetensors"
    if head.startswith(b"PK"):
        return "zip"
    if head.startswith(b"\x80"):
        return "legacy" if _LEGACY_MAGIC in head[:24] else "pickle"
    if text.startswith(b"version https://git-lfs"):
        raise UserError("This is a Git LFS pointer, not the weights. Run `git lfs pull`, or download the raw file.")
    if text.startswith(b"<") and (b"html" in text or b"<head" in text):
        raise UserError("This is an HTML page, not a checkpoint. Download the raw file, not the page that shows it.")
    if head.startswith((b"\x89HDF", b"GGUF")) or head[4:8] == b"TFL3":
        raise UserError("This is a Keras, TensorFlow or GGUF file. Convert it to ONNX, for instance with tf2onnx.")
    if head.startswith(_ARCHIVES) or head[257:262] == b"ustar":
        raise UserError("This is a compressed or tar archive. Unpack it, and give the checkpoint inside.")
    if head.startswith(b"\x08"):
        return "onnx"
    raise UserError(
        f"This is not a PyTorch, safetensors or ONNX file. Save the model with `{SAVE_WEIGHTS}` or `{EXPORT_TO_ONNX}`."
    )
