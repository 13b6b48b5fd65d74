"""Checking an ONNX graph, and freeing it of a fixed batch size and a final softmax."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from geoviz.checkpoints.contents import OnnxInfo
from geoviz.errors import UserError
from geoviz.models.onnx_safety import refuse_the_unsafe

_MAX_VALUES = 2**28  # in one layer, for one input


def checked_graph(content: bytes) -> tuple[bytes, OnnxInfo]:
    model = onnx.load_model_from_string(content)
    graph = model.graph
    if not graph.node:
        raise EOFError
    refuse_the_unsafe(model)
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise UserError(
            f"This ONNX graph has {len(inputs)} inputs and {len(graph.output)} outputs, so it is not a classifier."
        )
    if not all(
        np.isfinite(numpy_helper.to_array(t).astype(np.float32)).all() for t in graph.initializer if len(t.dims) > 1
    ):
        raise UserError("The weights hold NaN or infinite values, so training diverged. Use an earlier checkpoint.")
    head = _take_off_softmax(graph)
    shape = _shape(inputs[0])
    _free_the_batch(model, inputs[0], batch=shape[0] or 1)
    return model.SerializeToString(), OnnxInfo(input_shape=shape[1:], head=head)


def _take_off_softmax(graph: onnx.GraphProto) -> str:
    head = ""
    while len(graph.node) > 1 and graph.node[-1].op_type in ("Softmax", "LogSoftmax", "Identity"):
        if graph.node[-1].output[0] != graph.output[0].name:
            break
        last = graph.node.pop()
        graph.output[0].name = last.input[0]
        head = head or {"Softmax": "softmax", "LogSoftmax": "log-softmax"}.get(last.op_type, "")
    return head


def _shape(value: Any) -> tuple[int | None, ...]:
    return tuple(dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim)


def _free_the_batch(model: onnx.ModelProto, source: Any, batch: int) -> None:
    graph = model.graph
    source.type.tensor_type.shape.dim[0].dim_value = batch
    del graph.value_info[:]
    graph.output[0].type.tensor_type.ClearField("shape")
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {value.name: _shape(value) for value in (*inferred.value_info, *inferred.output, source)}
    if any(math.prod(side or 1 for side in shape) > batch * _MAX_VALUES for shape in shapes.values()):
        raise UserError("A layer of this ONNX graph is too large for a classifier. Export it for a smaller input.")
    varying = {source.name}
    for number, node in enumerate(graph.node):
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
        shape = shapes.get(node.output[0], ())
        if node.op_type == "Reshape" and node.input[0] in varying and shape[:1] == (batch,) and all(shape):
            node.input[1] = f"geoviz_shape_{number}"
            graph.initializer.append(numpy_helper.from_array(np.array([-1, *shape[1:]], np.int64), node.input[1]))
