"""Our operators give the values of ONNX's own evaluator on the same graph, or of torch where that one is wrong."""

import itertools

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional as F

from geoviz.checkpoints.reader.onnx_graph import checked_graph
from geoviz.errors import UserError
from geoviz.models.library_networks import OnnxNetwork
from geoviz.models.onnx_runner.operators import OPERATORS

IMAGE = (2, 4, 7, 6)


def floats(*shape):
    return np.random.default_rng(len(shape) + sum(shape)).standard_normal(shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def scales(*values):
    return np.array(values, np.float32)


def graph_of(nodes, constants, shape=IMAGE, opset=21):
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def one(operator, *inputs, shape=IMAGE, opset=21, **attributes):
    """A graph of one node. Its input comes first, unless "x" stands among the constants."""
    if not any(isinstance(each, str) and each == "x" for each in inputs):
        inputs = ("x", *inputs)
    names = [each if isinstance(each, str) else f"c{number}" for number, each in enumerate(inputs)]
    constants = {name: each for name, each in zip(names, inputs, strict=True) if not isinstance(each, str)}
    return graph_of([helper.make_node(operator, names, ["y"], **attributes)], constants, shape, opset)


def assert_computes(model, truth=None):
    x = floats(*(dim.dim_value for dim in model.graph.input[0].type.tensor_type.shape.dim))
    expected = truth(torch.tensor(x)) if truth else ReferenceEvaluator(model).run(None, {"x": x})[0]
    graph, info = checked_graph(model)
    got = OnnxNetwork(graph, info.fixed_batch)(torch.tensor(x))
    np.testing.assert_allclose(got, expected.reshape(len(x), -1), atol=2e-5, rtol=1e-5)


PLAIN = "Abs Ceil Celu Cos Elu Erf Exp Floor Gelu GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity"
PLAIN += " LeakyRelu Mish Neg Reciprocal Relu Round Selu Sign Sin Softplus Softsign Tanh Flatten Dropout"
GRAPHS = [
    *map(one, PLAIN.split()),
    *(one(name, floats(4, 1, 1), "x") for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Sum")),
    one("MatMul", floats(7, 7), "x"),
    one("MatMul", floats(6, 3)),
    one("MatMul", floats(6)),
    one("MatMul", floats(4, 6, 3)),
    one("Gemm", floats(5, 3), shape=(2, 5)),
    one("Gemm", floats(3, 5), floats(3), shape=(2, 5), transB=1, alpha=0.5, beta=2.0),
    one("Gemm", floats(5, 3), floats(1, 3), shape=(2, 5), beta=0.5),
    one("Gemm", floats(3, 5), "x", floats(3, 1), shape=(1, 5), transB=1),
    one("Gemm", floats(1, 3), shape=(1, 5), transA=1),
    one("Gather", ints(2, -1, 0), axis=-1),
    one("Gather", ints([1, 0], [2, 2]), axis=-2),
    one("Gather", np.int64(1), axis=1),
    one("Slice", ints(-1, 1), ints(-(2**63), 2**63 - 1), ints(-1, 2), ints(-2, 3)),
    one("Slice", opset=9, starts=[1], ends=[-1], axes=[2]),
    one("Pad", ints(0, 1, 2, 0, 0, 0, 1, 3), np.float32(0.5)),
    one("Pad", ints(2, -1, -2, 1), "", ints(-1, 2)),
    *(one("Pad", ints(0, 0, 2, 1, 0, 0, 0, 3), mode=mode) for mode in ("reflect", "edge", "wrap")),
    one("Pad", opset=9, pads=[0, 0, 1, 2, 0, 0, 3, 0], value=2.0),
    one("Conv", floats(6, 2, 3, 2), floats(6), group=2, pads=[0, 1, 2, 0], strides=[2, 1], dilations=[1, 2]),
    *(one("Conv", floats(3, 4, 2, 3), auto_pad=pad, strides=[1, 2]) for pad in ("SAME_UPPER", "SAME_LOWER", "VALID")),
    one("ConvTranspose", floats(4, 3, 3, 3), floats(3), strides=[2, 2], pads=[1, 0, 1, 1], output_padding=[1, 0]),
    one("MaxPool", kernel_shape=[3, 2], strides=[2, 2], pads=[0, 1, 1, 0]),
    one("MaxPool", kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER"),
    one("MaxPool", kernel_shape=[2, 2]),
    one("MaxPool", kernel_shape=[2, 2], dilations=[2, 2]),
    one("AveragePool", kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
    one("AveragePool", kernel_shape=[3, 3], pads=[1, 0, 2, 1], count_include_pad=1),
    one("AveragePool", kernel_shape=[2, 2], auto_pad="SAME_LOWER"),
    one("Clip", "", np.float32(0.3)),
    one("Clip", opset=6, min=-0.5),
    one("PRelu", floats(4, 1, 1)),
    one("LRN", size=2, alpha=0.5),
    one("InstanceNormalization", floats(4), floats(4) + 1),
    one("GroupNormalization", floats(4), floats(4) + 1, num_groups=2),
    one("LayerNormalization", floats(7, 6), axis=2),
    one("Softmax", axis=1),
    one("LogSoftmax"),
    *(one(f"Reduce{name}", ints(1, -1), keepdims=0) for name in ("L2", "Max", "Mean", "Min", "Prod", "Sum")),
    one("ReduceMean", opset=11, axes=[2]),
    one("Unsqueeze", ints(-1, 1)),
    one("Reshape", ints(0, 0, -1)),
    one("Transpose", perm=[0, 3, 1, 2]),
    one("Tile", ints(1, 2, 1, 2)),
    one("Expand", ints(1, 1, 3), shape=(2, 4, 1)),
    *(one("DepthToSpace", shape=(2, 8, 2, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    one("SpaceToDepth", shape=(2, 3, 4, 6), blocksize=2),
    one("Resize", "", "", ints(5, 5), axes=[2, 3], mode="linear", keep_aspect_ratio_policy="not_larger"),
    one("Upsample", scales(1, 1, 2, 3), opset=9),
]


@pytest.mark.parametrize("model", GRAPHS, ids=lambda model: model.graph.node[0].op_type)
def test_operators_give_the_reference_s_values(model):
    assert_computes(model)


@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "align_corners", "asymmetric"]
)
def test_resize_gives_the_reference_s_values(coordinates):
    methods = [{"nearest_mode": mode} for mode in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")]
    for mode, antialias, exclude in itertools.product(("linear", "cubic"), (0, 1), (0, 1)):
        methods.append({"mode": mode, "antialias": antialias, "exclude_outside": exclude})
    for method, target in itertools.product(methods, ([scales(1, 1, 0.6, 2)], ["", ints(2, 4, 12, 2)])):
        assert_computes(one("Resize", "", *target, coordinate_transformation_mode=coordinates, **method))


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(2, 2, 0), (3, 2, 0), (3, 2, 1), (3, 1, 1), (2, 2, 1)])
@pytest.mark.parametrize("ceil", [False, True])
def test_poolings_give_torch_s_values(kernel, stride, padding, ceil):
    window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [padding] * 4, "ceil_mode": int(ceil)}
    assert_computes(one("MaxPool", **window), lambda x: F.max_pool2d(x, kernel, stride, padding, ceil_mode=ceil))
    assert_computes(one("AveragePool", **window), lambda x: F.avg_pool2d(x, kernel, stride, padding, ceil, False))
    if not ceil:
        assert_computes(
            one("AveragePool", count_include_pad=1, **window), lambda x: F.avg_pool2d(x, kernel, stride, padding)
        )


@pytest.mark.parametrize("padding", [{"pads": [0, 0, 1, 1]}, {"auto_pad": "SAME_UPPER"}])
def test_a_max_pool_may_pad_one_end(padding):
    model = one("MaxPool", kernel_shape=[2, 2], **padding)
    assert_computes(model, lambda x: F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-torch.inf), 2, 1))


def test_older_opsets_keep_their_meaning():
    nodes = [helper.make_node("Softmax", ["x"], ["s"]), helper.make_node("Neg", ["s"], ["y"])]
    assert_computes(graph_of(nodes, {}, opset=11), lambda x: -x.flatten(1).softmax(1))
    assert_computes(graph_of(nodes, {}, opset=13), lambda x: -x.softmax(-1))
    scale, bias, mean, variance = floats(4, 4) ** 2
    assert_computes(
        one("BatchNormalization", scale, bias, mean, variance, opset=9, momentum=0.9),
        lambda x: F.batch_norm(x, *map(torch.tensor, (mean, variance, scale, bias))),
    )
    assert_computes(one("Resize", scales(1, 1, 2, 2), opset=10), lambda x: F.interpolate(x, scale_factor=2))


def test_initialisers_with_like_names_stay_apart():
    nodes = [helper.make_node("Mul", ["x", "a.b"], ["m"]), helper.make_node("Add", ["m", "a_b"], ["y"])]
    assert_computes(graph_of(nodes, {"a.b": np.float32(2), "a_b": np.float32(5)}), lambda x: 2 * x + 5)


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_split_shares_out_equally(opset):
    count = {"num_outputs": 2} if opset == 18 else {}
    nodes = [helper.make_node("Split", ["x"], ["a", "b"], axis=1, **count), helper.make_node("Sub", ["a", "b"], ["y"])]
    assert_computes(graph_of(nodes, {}, opset=opset), lambda x: x[:, :2] - x[:, 2:])


def test_the_first_operator_that_differs_is_named(monkeypatch):
    monkeypatch.setitem(OPERATORS, "Tanh", torch.sin)
    monkeypatch.setitem(OPERATORS, "Abs", torch.neg)
    steps = (("Relu", "x", "a"), ("Tanh", "a", "b"), ("Abs", "b", "y"))
    with pytest.raises(UserError, match=r"Tanh \('b'\) differently"):
        checked_graph(graph_of([helper.make_node(name, [source], [result]) for name, source, result in steps], {}))


def test_what_we_don_t_compute_is_refused_by_name():
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize"}
    with pytest.raises(UserError, match=r"Resize.*tf_crop_and_resize"):
        checked_graph(one("Resize", scales(0, 0, 0, 0, 1, 1, 0.5, 0.5), "", ints(2, 4, 3, 3), **crop))
    with pytest.raises(UserError, match="depends on the other images"):
        checked_graph(one("Softmax", axis=0))


@pytest.mark.parametrize(("operator", "head"), [("Softmax", "softmax"), ("Sigmoid", "sigmoid")])
def test_a_head_that_changes_no_prediction_is_taken_off(operator, head):
    model = one(operator, shape=(1, 5))
    assert_computes(model, lambda x: x)
    assert checked_graph(model)[1].head == head
