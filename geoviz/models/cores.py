"""Networks that a library builds for us: torchvision's classifiers and ONNX graphs."""

import os
import sys
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.errors import UserError
from geoviz.settings import Record


class CoreSpec(Record):
    library: str  # "torchvision" or "onnx"
    name: str = ""
    options: dict[str, bool | int] | None = None


def build_core(spec: CoreSpec, tensors: Mapping[str, Tensor]) -> nn.Module:
    if spec.library == "onnx":
        return OnnxNetwork(tensors["onnx"], bool(spec.options))
    model = torchvision_skeleton(spec.name, spec.options or {})
    for name, wanted in model.state_dict(keep_vars=True).items():
        # Assigned one by one, since the first layer may take other channels and the last give other classes.
        owner, _, leaf = name.rpartition(".")
        value = tensors[name].to(wanted.dtype) if name in tensors else torch.zeros_like(wanted, device="cpu")
        setattr(model.get_submodule(owner), leaf, nn.Parameter(value) if isinstance(wanted, nn.Parameter) else value)
    return model.eval()


def torchvision_skeleton(name: str, options: Mapping[str, Any]) -> nn.Module:
    import torchvision

    if name not in torchvision.models.list_models(torchvision.models):  # Its other builders download a backbone.
        raise ValueError(f"{name} is not a classifier")
    # Never with `weights`, which would download.
    allowed = {key: value for key, value in options.items() if key in ("aux_logits", "transform_input", "init_weights")}
    with warnings.catch_warnings(action="ignore"), torch.device("cpu" if name.startswith("regnet") else "meta"):
        return torchvision.models.get_model(name, **allowed)


class OnnxNetwork(nn.Module):
    """`graph` is the bytes of an ONNX model."""

    def __init__(self, graph: Tensor, one_at_a_time: bool = False) -> None:
        super().__init__()
        # The converter would import onnxruntime, which we don't need and which reports its use.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        hidden = "onnxruntime" not in sys.modules
        sys.modules.setdefault("onnxruntime", None)  # type: ignore[arg-type]
        try:
            import onnx
            from onnx2pytorch import ConvertModel

            from geoviz.models.onnx_safety import refuse_the_unsafe
        finally:
            if hidden:
                del sys.modules["onnxruntime"]
        self.graph, self.one_at_a_time = graph, one_at_a_time
        try:
            refuse_the_unsafe(model := onnx.load_model_from_string(graph.numpy().tobytes()))
            with warnings.catch_warnings(action="ignore"):
                self.converted = ConvertModel(model).float().eval()
        except Exception as error:  # The converter has no error class of its own.
            raise UserError(
                f"This ONNX graph can't be converted ({error}). Export it again, with a recent opset."
            ) from None

    def forward(self, inputs: Tensor) -> Tensor:
        batches = inputs.split(1) if self.one_at_a_time else (inputs,)
        return torch.cat([self.converted(batch).reshape(len(batch), -1) for batch in batches])
