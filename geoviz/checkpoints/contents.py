"""What the reader hands back, beside the tensors."""

from typing import Any

from pydantic import Field

from geoviz.settings import Record

MAX_BYTES = 2 * 2**30
EXPORT_TO_ONNX = 'torch.onnx.export(model.eval(), (example_batch,), "model.onnx", external_data=False)'
SAVE_WEIGHTS = 'torch.save(model.state_dict(), "weights.pt")'


class WeightSet(Record):
    """One state dict. Its tensor number i is called `{set's number}.{i}` in the tensors' file."""

    name: str  # its place in the file, such as "state_dict"
    keys: list[str]
    ordered: bool = True  # whether the keys are in the order in which the layers were defined
    modules: dict[str, dict[str, Any]] = Field(default_factory=dict)  # by path: any class and plain attributes


class OnnxInfo(Record):
    """The checked graph is the byte tensor `onnx`."""

    input_shape: tuple[int | None, ...]  # without the batch; None where any size will do
    head: str = ""  # a final softmax that was taken off


class Contents(Record):
    format: str
    sets: list[WeightSet] = Field(default_factory=list)
    onnx: OnnxInfo | None = None
