"""Which ONNX graphs may be run."""

import onnx
from onnx import external_data_helper

from geoviz.errors import UserError
from geoviz.models.onnx_runner.operators import OPERATORS

_ALLOWED = {*OPERATORS, "Constant", "Upsample"}


def tensors_in(graph: onnx.GraphProto) -> list[onnx.TensorProto]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    return [*graph.initializer, *(tensor for attribute in attributes for tensor in (attribute.t, *attribute.tensors))]


def is_external(tensor: onnx.TensorProto) -> bool:
    return external_data_helper.uses_external_data(tensor) or bool(tensor.external_data)


def refuse_the_unsafe(model: onnx.ModelProto) -> None:
    graph = model.graph
    # ONNX's own functions would open whatever file such a tensor names.
    if any(map(is_external, tensors_in(graph))):
        raise UserError("This ONNX graph keeps its weights in another file. Import the original ONNX file again.")
    strange = {
        node.op_type for node in graph.node if node.op_type not in _ALLOWED or node.domain not in ("", "ai.onnx")
    }
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    nested = any(a.HasField("g") or a.graphs or a.HasField("sparse_tensor") or a.sparse_tensors for a in attributes)
    if strange or nested or model.functions or graph.sparse_initializer:
        names = ", ".join(sorted(strange)[:8]) or "subgraphs or sparse tensors"
        raise UserError(f"This ONNX graph uses {names}, which geoviz doesn't run. Export the plain float32 classifier.")
