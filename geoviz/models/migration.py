"""Repairing the header of a checkpoint that geoviz 0.1 imported.

That version named an import's outputs after the first data that it met, and could reorder them to suit that data.
"""

from typing import Any

_REORDERING = "class order"


def migrated(header: dict[str, Any]) -> dict[str, Any]:
    if "layers" not in header or "class_names_from" in header["model"]:
        return header
    numbers = [str(output) for output in range(len(header["model"]["class_names"]))]
    card = header["model"] | {"class_names": numbers, "class_names_from": None}
    return header | {"model": card, "layers": [layer for layer in header["layers"] if layer[0] != _REORDERING]}


def changes_outputs(header: dict[str, Any]) -> bool:
    """Whether the repaired model computes another function than the one that was stored."""
    if f"'{_REORDERING}'" in str(header.get("layers")):
        return True
    core = header.get("core")  # Some ONNX operators were converted wrongly, before cores recorded their batch size.
    return isinstance(core, dict) and core.get("library") == "onnx" and "fixed_batch" not in (core.get("options") or {})
