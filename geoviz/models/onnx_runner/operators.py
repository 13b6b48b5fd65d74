"""The ONNX operators that geoviz runs. Each takes its inputs by position and its attributes by name.

None has a subgraph, draws random numbers or touches a file.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from onnx import TensorProto
from torch import Tensor
from torch.nn import functional as F

from geoviz.models.onnx_runner import arithmetic, layout, resizing, windows

# Floats of every width are computed in float32.
_DTYPES = {
    TensorProto.FLOAT: torch.float32,
    TensorProto.FLOAT16: torch.float32,
    TensorProto.BFLOAT16: torch.float32,
    TensorProto.DOUBLE: torch.float32,
    TensorProto.INT64: torch.int64,
    TensorProto.INT32: torch.int32,
    TensorProto.INT16: torch.int16,
    TensorProto.INT8: torch.int8,
    TensorProto.UINT8: torch.uint8,
    TensorProto.BOOL: torch.bool,
}


def _constant_of_shape(shape: list[int], *, value: Tensor | None = None) -> Tensor:
    return torch.zeros(shape) if value is None else value.reshape(()).expand(shape)


def _globally(function: Callable[..., Tensor], x: Tensor) -> Tensor:
    return function(x, dim=list(range(2, x.dim())), keepdim=True)


OPERATORS: dict[str, Callable[..., Any]] = {
    # On each value
    "Abs": torch.abs,
    "Cast": lambda x, to: x.to(_DTYPES[to]),
    "CastLike": lambda x, like: x.to(like.dtype),
    "Ceil": torch.ceil,
    "Clip": arithmetic.clip,
    "Cos": torch.cos,
    "Dropout": arithmetic.dropout,
    "Erf": torch.erf,
    "Exp": torch.exp,
    "Floor": torch.floor,
    "Identity": lambda x: x,
    "IsNaN": torch.isnan,
    "Log": torch.log,
    "Neg": torch.neg,
    "Not": torch.logical_not,
    "Reciprocal": torch.reciprocal,
    "Round": torch.round,
    "Sign": torch.sign,
    "Sin": torch.sin,
    "Sqrt": torch.sqrt,
    # Activations
    "Celu": lambda x, alpha=1.0: F.celu(x, alpha),
    "Elu": lambda x, alpha=1.0: F.elu(x, alpha),
    "Gelu": lambda x, approximate="none": F.gelu(x, approximate=approximate),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "LogSoftmax": partial(arithmetic.softmax, torch.log_softmax),
    "Mish": F.mish,
    "PRelu": lambda x, slope: torch.where(x < 0, x * slope, x),
    "Relu": F.relu,
    "Selu": arithmetic.selu,
    "Sigmoid": torch.sigmoid,
    "Softmax": partial(arithmetic.softmax, torch.softmax),
    "Softplus": F.softplus,
    "Softsign": F.softsign,
    "Swish": lambda x, alpha=1.0: x * torch.sigmoid(alpha * x),
    "Tanh": torch.tanh,
    # On several tensors
    "Add": torch.add,
    "And": torch.logical_and,
    "Div": arithmetic.divide,
    "Equal": torch.eq,
    "Gemm": arithmetic.gemm,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "Less": torch.lt,
    "LessOrEqual": torch.le,
    "MatMul": arithmetic.matmul,
    "Max": lambda *inputs: reduce(torch.maximum, inputs),
    "Min": lambda *inputs: reduce(torch.minimum, inputs),
    "Mod": lambda a, b, fmod=0: torch.fmod(a, b) if fmod else torch.remainder(a, b),
    "Mul": torch.mul,
    "Or": torch.logical_or,
    "Pow": arithmetic.power,
    "Sub": torch.sub,
    "Sum": lambda *inputs: reduce(torch.add, inputs),
    "Where": torch.where,
    # Normalisations and reductions
    "BatchNormalization": arithmetic.batch_norm,
    "GroupNormalization": arithmetic.group_norm,
    "InstanceNormalization": arithmetic.instance_norm,
    "LayerNormalization": arithmetic.layer_norm,
    "LRN": arithmetic.local_response_norm,
    "ReduceL2": partial(arithmetic.reduce, torch.linalg.vector_norm),
    "ReduceMax": partial(arithmetic.reduce, torch.amax),
    "ReduceMean": partial(arithmetic.reduce, torch.mean),
    "ReduceMin": partial(arithmetic.reduce, torch.amin),
    "ReduceProd": partial(arithmetic.reduce, arithmetic.product),
    "ReduceSum": partial(arithmetic.reduce, torch.sum),
    # On images
    "AveragePool": windows.average_pool,
    "Conv": windows.conv,
    "ConvTranspose": windows.conv_transpose,
    "GlobalAveragePool": partial(_globally, torch.mean),
    "GlobalMaxPool": partial(_globally, torch.amax),
    "MaxPool": windows.max_pool,
    "Resize": resizing.resize,
    # Shapes and indices
    "Concat": lambda *inputs, axis: torch.cat(inputs, axis),
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": layout.depth_to_space,
    "Expand": layout.expand,
    "Flatten": layout.flatten,
    "Gather": layout.gather,
    "GatherND": layout.gather_nd,
    "Pad": layout.pad,
    "Range": torch.arange,
    "Reshape": layout.reshape,
    "ScatterND": layout.scatter_nd,
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end], dtype=torch.int64),
    "Slice": layout.slice_,
    "SpaceToDepth": layout.space_to_depth,
    "Split": layout.split,
    "Squeeze": layout.squeeze,
    "Tile": torch.tile,
    "Transpose": layout.transpose,
    "Unsqueeze": layout.unsqueeze,
}

# These operators take only so many inputs as tensors. The rest are sizes, axes and the like, which they take as lists
# and numbers, just as they take the attributes that older opsets have in their place.
TENSOR_INPUTS = {
    "ConstantOfShape": 0,
    "Range": 0,
    **dict.fromkeys(("Dropout", "Expand", "Pad", "Reshape", "Resize", "Slice", "Split", "Squeeze"), 1),
    **dict.fromkeys(("Tile", "Unsqueeze", *(name for name in OPERATORS if name.startswith("Reduce"))), 1),
}
