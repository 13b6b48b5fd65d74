"""Which ONNX graphs may be run."""

import onnx
from onnx import external_data_helper

from geoviz.errors import UserError

# The converter calls any torch function that has an unknown operator's name. None of these has a subgraph.
_OPERATORS = """Abs Add AveragePool BatchNormalization Cast Celu Clip Concat Constant ConstantOfShape Conv Div Dropout
Elu Equal Erf Exp Expand Flatten Floor Gather Gelu Gemm GlobalAveragePool GlobalMaxPool GroupNormalization HardSigmoid
HardSwish Identity InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax LRN MatMul Max MaxPool Min Mish Mul
Neg Pad Pow PRelu Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape Resize Selu Shape Sigmoid Slice Softmax
Softplus Split Sqrt Squeeze Sub Sum Tanh Transpose Unsqueeze Where"""


def refuse_the_unsafe(model: onnx.ModelProto) -> None:
    graph, allowed = model.graph, _OPERATORS.split()
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(t for attribute in attributes for t in (attribute.t, *attribute.tensors))]
    if any(external_data_helper.uses_external_data(tensor) or tensor.external_data for tensor in tensors):
        raise UserError(
            "This ONNX file keeps its weights in another file, which geoviz won't read. Export it with "
            '`external_data=False`, or, if you trust it, join them: `onnx.save(onnx.load("FILE"), "whole.onnx")`'
        )
    strange = {node.op_type for node in graph.node if node.op_type not in allowed or node.domain not in ("", "ai.onnx")}
    nested = any(a.HasField("g") or a.graphs or a.HasField("sparse_tensor") or a.sparse_tensors for a in attributes)
    if strange or nested or model.functions or graph.sparse_initializer:
        names = ", ".join(sorted(strange)[:8]) or "subgraphs or sparse tensors"
        raise UserError(f"This ONNX graph uses {names}, which geoviz doesn't run. Export the plain float32 classifier.")
