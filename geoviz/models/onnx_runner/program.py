"""An ONNX graph as constants and a list of steps."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from geoviz.devices import constant
from geoviz.errors import is_out_of_memory
from geoviz.models.onnx_runner.operators import OPERATORS, TENSOR_INPUTS
from geoviz.models.onnx_runner.safety import refuse_the_unsafe

_LARGEST_CONSTANT = 4096  # values; looking up a larger one would take longer than its upload
_LARGEST_SETTING = 4  # values, as in a mean for each colour or a scale for each axis
# These bear only on training, on rounding, or on outputs that we don't compute.
_IDLE_ATTRIBUTES = {
    *("broadcast", "consumed_inputs", "is_test", "momentum", "round_mode"),
    *("saturate", "seed", "spatial", "stash_type", "storage_order"),
}


@dataclass(frozen=True)
class Step:
    operator: str
    name: str
    inputs: list[str]  # "" for an optional input that is left out
    outputs: list[str]
    attributes: dict[str, Any]


class OperatorError(RuntimeError):
    def __init__(self, step: Step, cause: object) -> None:
        super().__init__(f"{step.operator} ('{step.name[:80]}'): {str(cause)[:200]}")


Observer = Callable[[Step, list[Tensor | None], tuple[Tensor, ...]], None]  # a step, its inputs and its outputs


class Program(nn.Module):
    """Computes the graph's first output from its one input."""

    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        refuse_the_unsafe(model)
        graph = model.graph
        constants = {tensor.name: _tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        self.initializers = set(constants)
        self.input = next(value.name for value in graph.input if value.name not in constants)
        self.output = graph.output[0].name
        self.steps: list[Step] = []
        for node in graph.node:
            if node.op_type == "Constant":
                value = _attribute(node.attribute[0])
                constants[node.output[0]] = value if isinstance(value, Tensor) else torch.tensor(value)
            else:
                self.steps.append(_step(node, opset_of(model)))
        # Python reads these, and most whole numbers, which are sizes. So they stay on the CPU when the module moves.
        lists = {name for step in self.steps for name in step.inputs[_tensor_count(step) :]}
        self.on_cpu = {
            name: value for name, value in constants.items() if name in lists or not value.is_floating_point()
        }
        self.weight_names = [name for name in constants if name not in self.on_cpu]
        self.weights = nn.ParameterList(nn.Parameter(constants[name], False) for name in self.weight_names)
        self.last_reader = {name: step for step in self.steps for name in step.inputs if name != self.output}

    def make_trainable(self) -> None:
        """A graph doesn't say which constants were learned. Batch norm's statistics and the smallest were not."""
        statistics = {name for step in self.steps if step.operator == "BatchNormalization" for name in step.inputs[3:]}
        for name, weight in zip(self.weight_names, self.weights, strict=True):
            is_learned = name in self.initializers - statistics and weight.numel() > _LARGEST_SETTING
            weight.requires_grad_(is_learned)

    def forward(self, x: Tensor, observe: Observer | None = None) -> Tensor:
        values = self.on_cpu | dict(zip(self.weight_names, self.weights.parameters(), strict=True)) | {self.input: x}
        for step in self.steps:
            try:
                inputs = [values[name] if name else None for name in step.inputs]
                outputs = _run(step, inputs)
            except (RuntimeError, TypeError, ValueError, LookupError, ArithmeticError) as error:
                if is_out_of_memory(error):
                    raise
                raise OperatorError(step, error) from error
            if observe:
                observe(step, inputs, outputs)
            values.update(zip(step.outputs, outputs, strict=False))
            for name in step.inputs:
                if self.last_reader.get(name) is step:
                    values.pop(name, None)
        return values[self.output]


def opset_of(model: onnx.ModelProto) -> int:
    return next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))


def _tensor_count(step: Step) -> int:
    """Its inputs after these are passed as lists."""
    return TENSOR_INPUTS.get(step.operator, len(step.inputs))


def _run(step: Step, inputs: list[Tensor | None]) -> tuple[Tensor, ...]:
    count = _tensor_count(step)
    tensors = inputs[:count]
    lists = [None if value is None else value.tolist() for value in inputs[count:]]
    if device := next((value.device for value in tensors if value is not None and value.device.type != "cpu"), None):
        tensors = [None if value is None else _on_device(value, device) for value in tensors]
    result = OPERATORS[step.operator](*tensors, *lists, **step.attributes)
    return result if isinstance(result, tuple) else (result,)


def _on_device(value: Tensor, device: torch.device) -> Tensor:
    """What is still on the CPU comes from constants and shapes, so is the same in every pass."""
    if value.device == device:
        return value
    if value.numel() > _LARGEST_CONSTANT:
        return value.to(device)
    return constant(tuple(value.flatten().tolist()), device, value.dtype).view(value.shape)


def _step(node: onnx.NodeProto, opset: int) -> Step:
    """Spells out what the node means in its opset."""
    operator = node.op_type
    inputs = list(node.input)
    attributes = {each.name: _attribute(each) for each in node.attribute if each.name not in _IDLE_ATTRIBUTES}
    if operator == "Upsample" or (operator == "Resize" and opset < 11):
        operator = "Resize"
        inputs.insert(1, "")
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    elif operator in ("Softmax", "LogSoftmax") and opset < 13:
        attributes = {"axis": 1, "to_the_end": 1} | attributes
    elif operator == "Split":
        attributes["num_outputs"] = len(node.output)
    return Step(operator, node.name or node.output[0], inputs, list(node.output), attributes)


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _tensor(numpy_helper.to_array(value))
    return value.decode() if isinstance(value, bytes) else value


def _tensor(array: np.ndarray) -> Tensor:
    return torch.from_numpy(np.array(array, dtype=None if array.dtype.kind in "iub" else np.float32))
