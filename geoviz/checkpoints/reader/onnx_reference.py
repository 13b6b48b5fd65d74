"""Comparing each step of our run of an ONNX graph with `onnx.reference`, the specification's own evaluator.

The reference is given the very inputs that our step had, so rounding doesn't add up and a difference has one cause.
"""

import math
from typing import Any

import numpy as np
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor

from geoviz.errors import UserError
from geoviz.models.onnx_runner.program import Step

_TOLERANCE = 1e-3  # as a share of the largest value
# The reference is slow on these. They treat all images alike, or all channels too, so a few are enough.
_AXES_SAMPLED = {"Conv": 1, "ConvTranspose": 1, "LRN": 1, "AveragePool": 2, "MaxPool": 2, "Erf": 2, "Gelu": 2}
# Before these opsets the reference lacks the operator or departs from the specification, as by updating a batch norm's
# statistics. So such steps are checked at these opsets, where they mean the same.
_EARLIEST_OPSET = {
    "BatchNormalization": 15,
    "Dropout": 13,
    "Gemm": 13,
    "GroupNormalization": 21,
    "LogSoftmax": 13,
    "Resize": 19,
    "Softmax": 13,
}


def agree(ours: Tensor, expected: Tensor, tolerance: float = _TOLERANCE) -> bool:
    if ours.shape != expected.shape:
        return False
    if not expected.is_floating_point() or expected.numel() == 0:
        return torch.equal(ours, expected.to(ours.dtype))
    largest = float(expected.nan_to_num(0, 0, 0).abs().max())
    return torch.allclose(ours.to(expected.dtype), expected, rtol=0, atol=tolerance * largest + 1e-6, equal_nan=True)


def compare_step(opset: int, step: Step, inputs: list[Tensor | None], outputs: tuple[Tensor, ...]) -> None:
    where = f"{step.operator} ('{step.name[:80]}')"
    remedy = "Export the model with another opset, or without that operator."
    try:
        inputs, attributes, outputs = _for_the_reference(opset, step, list(inputs), list(outputs))
        opset = max(opset, _EARLIEST_OPSET.get(step.operator, 1))
        expected = _reference(step.operator, opset, inputs, attributes, len(outputs))
    except MemoryError:
        raise
    except Exception as error:  # The reference has no error class of its own.
        raise UserError(f"ONNX's reference can't run {where}: {str(error)[:200]}. {remedy}") from None
    if not all(map(agree, outputs, expected)):
        raise UserError(f"geoviz would compute {where} differently from ONNX's reference. {remedy}")


def _for_the_reference(
    opset: int, step: Step, inputs: list[Any], outputs: list[Tensor]
) -> tuple[Any, dict[str, Any], Any]:
    """The inputs, attributes and outputs of a step that the reference can check quickly."""
    attributes = dict(step.attributes)
    for axis in range(min(_AXES_SAMPLED.get(step.operator, 0), outputs[0].dim())):
        if outputs[0].shape[axis] > 2:
            ends = torch.tensor([0, outputs[0].shape[axis] - 1])
            inputs[0] = inputs[0].index_select(axis, ends)
            outputs[0] = outputs[0].index_select(axis, ends)
    if attributes.pop("to_the_end", 0):
        width = math.prod(inputs[0].shape[attributes.pop("axis") :])
        inputs[0] = inputs[0].reshape(-1, width)
        outputs[0] = outputs[0].reshape(-1, width)
    if step.operator == "MaxPool" and max(attributes.get("strides", [1])) == 1:
        # Without strides the reference misplaces padding, so it gets a padded input. Rounding up means nothing here.
        attributes.pop("ceil_mode", None)
        if pads := attributes.pop("pads", None):
            amounts = np.pad(np.reshape(pads, (2, -1)).T, ((2, 0), (0, 0)))
            inputs[0] = torch.from_numpy(np.pad(inputs[0].numpy(), amounts, constant_values=-np.inf))
    if step.operator == "Dropout":
        attributes.pop("ratio", None)
    if step.operator == "Resize" and "scales" in attributes:
        inputs.append(torch.tensor(attributes.pop("scales")))
    if step.operator == "Split" and (opset < 18 or len(inputs) > 1):
        del attributes["num_outputs"]
    if step.operator == "GroupNormalization":
        inputs[1:] = [each.repeat_interleave(inputs[0].shape[1] // len(each)) for each in inputs[1:]]
    return inputs, attributes, outputs


def _reference(
    operator: str, opset: int, inputs: list[Tensor | None], attributes: dict[str, Any], count: int
) -> list[Tensor]:
    names = ["" if value is None else f"input{number}" for number, value in enumerate(inputs)]
    arrays = {name: value.numpy() for name, value in zip(names, inputs, strict=True) if value is not None}
    results = [f"output{number}" for number in range(count)]
    attributes = {
        name: numpy_helper.from_array(value.numpy()) if isinstance(value, Tensor) else value
        for name, value in attributes.items()
        if not (isinstance(value, list) and not value)  # An empty list means the default.
    }
    graph = helper.make_graph(
        [helper.make_node(operator, names, results, **attributes)],
        "step",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for n, a in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
    )
    evaluator = ReferenceEvaluator(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]))
    with np.errstate(all="ignore"):
        expected = [np.asarray(array) for array in evaluator.run(None, arrays)]
    return [torch.from_numpy(np.array(a, dtype=None if a.dtype.kind in "iub" else np.float32)) for a in expected]
