"""What the reader hands back, beside the tensors."""

import re
from typing import Any

from pydantic import Field

from geoviz.settings import Record

MAX_BYTES = 2 * 2**30
CPU_SECONDS = 120  # that the reader may use
REFUSED = 3  # the reader's exit status when it has printed a message for the user
EXPORT_TO_ONNX = (
    'torch.onnx.export(model.eval(), (example_batch,), "model.onnx", external_data=False)'
    "  # needs: pip install onnxscript"
)
SAVE_WEIGHTS = 'torch.save(model.state_dict(), "weights.pt")'
# What a normaliser calls its statistics: mean, mu, new_mean, pixel_mean, mean_rgb and so on.
_NOT_OF_A_LAYER = r"(?!.*(weight|bias|running))"
MEAN_NAME = re.compile(rf"{_NOT_OF_A_LAYER}(\w*(means?)(_\w*)?|(\w*_)?mu(_\w*)?)", re.IGNORECASE)
STD_NAME = re.compile(rf"{_NOT_OF_A_LAYER}\w*(stds?|stde?v|stddev|sds|sigmas?)(_\w*)?", re.IGNORECASE)


class WeightSet(Record):
    """One state dict. Its tensor number i is called `{set's number}.{i}` in the tensors' file."""

    name: str  # its place in the file, such as "state_dict"
    keys: list[str]
    ordered: bool = True  # whether the keys are in the order in which the layers were defined
    modules: dict[str, dict[str, Any]] = Field(default_factory=dict)  # by path: any class and plain attributes
    unread: list[str] = Field(default_factory=list)  # keys of no layer, whose number type we don't read


class OnnxInfo(Record):
    """The checked graph is the byte tensor `onnx`."""

    input_shape: tuple[int | None, ...]  # without the batch; None where any size will do
    head: str = ""  # a final softmax or sigmoid that was taken off
    fixed_batch: int = 0  # the only batch size that the graph takes, or 0 if any will do


class CheckpointContents(Record):
    format: str
    sets: list[WeightSet] = Field(default_factory=list)
    onnx: OnnxInfo | None = None
    description: dict[str, Any] | None = None  # a `Description`, if there was a config
