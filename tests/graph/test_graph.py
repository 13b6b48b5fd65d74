import pytest
import timm
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from geoviz.graph.checking import agrees
from geoviz.graph.compiling import fold_strided_stem, use_wide_dense, use_winograd
from geoviz.graph.ops import Dense, FoldedConv, Scale, WideDense
from geoviz.graph.program import Program
from geoviz.graph.recording import record
from geoviz.graph.rewriting import simplified
from geoviz.graph.winograd import WinogradConv
from geoviz.smoothing.networks import split_network
from tests.helpers import Function

pytestmark = pytest.mark.usefixtures("usual_kernels")


def unsettled(model):
    """With batch norms that do something."""
    for norm in (m for m in model.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)):
        norm.running_mean.normal_(0, 0.2)
        norm.running_var.uniform_(0.5, 2)
        if norm.affine:
            norm.weight.data.uniform_(-1.5, 1.5)
    return model.eval()


def assert_same_function(model, shape):
    images, noise = torch.rand(3, *shape), torch.randn(5, *shape)
    with torch.no_grad():
        truth = model((images[:, None] + noise).flatten(0, 1))
        network = split_network(simplified(record(model, images[:2]).graph), compiled=True)
        kept = images.clone()
        torch.testing.assert_close(network(images, noise), truth, rtol=0, atol=2e-5 * float(truth.abs().max()))
    assert torch.equal(images, kept)


LAYERS = {
    "conv": lambda: nn.Conv2d(4, 4, 3, padding=1),
    "reflected": lambda: nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect", groups=2, bias=False),
    "norm": lambda: nn.BatchNorm2d(4),
    "relu": nn.ReLU,
    "relu in place": lambda: nn.ReLU(inplace=True),
    "silu in place": lambda: nn.SiLU(inplace=True),
    "max": lambda: nn.MaxPool2d(2),
    "overlapping max": lambda: nn.MaxPool2d(3, 2, 1),
    "mean": lambda: nn.AvgPool2d(2),
    "dropout": nn.Dropout2d,
    "scale": lambda: Function(lambda x: (x - 0.3) / -torch.arange(1.0, 5).view(4, 1, 1)),
    "skip": lambda: Function(lambda x, conv: conv(x).add_(x), nn.Conv2d(4, 4, 1)),
    "halves swapped": lambda: Function(lambda x: torch.cat(x.chunk(2, dim=1)[::-1], dim=1)),
    "doubled": lambda: Function(lambda x: x + x),
    "gate": lambda: Function(lambda x: x * x.mean(dim=(2, 3), keepdim=True).sigmoid()),
    "pad": lambda: nn.ConstantPad2d(1, 0.5),
}


@given(st.lists(st.sampled_from(sorted(LAYERS)), max_size=5))
def test_rewriting_keeps_any_stack_s_function(names):
    torch.manual_seed(0)
    body = unsettled(nn.Sequential(*(LAYERS[name]() for name in names), Function(lambda x: x.view(x.size(0), -1))))
    width = body(torch.rand(1, 4, 33, 35)).shape[1]
    assert_same_function(
        unsettled(nn.Sequential(body, nn.Linear(width, 8), nn.BatchNorm1d(8), nn.LogSoftmax(1))), (4, 33, 35)
    )


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v3_small", "squeezenet1_1"])
def test_rewriting_keeps_torchvision_s_networks(name):
    assert_same_function(unsettled(torchvision.models.get_model(name, num_classes=7)), (3, 40, 40))


@pytest.mark.parametrize(
    "name, options",
    [
        ("vit_tiny_patch16_224", {"depth": 2}),
        ("deit_tiny_distilled_patch16_224", {"depth": 2}),
        ("swin_tiny_patch4_window7_224", {"depths": (2, 2), "num_heads": (3, 6), "window_size": 4}),
    ],
)
def test_a_transformer_s_recording_holds_for_other_batch_sizes(name, options):
    assert_same_function(timm.create_model(name, img_size=32, num_classes=5, **options).eval(), (3, 32, 32))


@given(st.integers(1, 7), st.integers(2, 4), st.integers(0, 3), st.tuples(st.integers(7, 16), st.integers(7, 16)))
def test_a_folded_stem_is_the_strided_convolution_forward_and_backward(size, stride, padding, sides):
    conv, x = nn.Conv2d(3, 4, size, stride, padding), torch.randn(2, 3, *sides)
    fold_strided_stem(graph := record(conv, x).graph)
    assert isinstance(graph.nodes[1].op, FoldedConv)
    found, truth = Program(graph)(x.requires_grad_()), conv(x)
    torch.testing.assert_close(found, truth)
    weights = torch.randn_like(truth)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (found, truth)))


def test_batch_norm_is_folded_and_the_model_is_untouched():
    model = unsettled(nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten()))
    before = {name: value.clone() for name, value in model.state_dict().items()}
    graph = simplified(record(model, torch.rand(2, 1, 4, 4)).graph)
    assert not any(isinstance(node.op, Scale) for node in graph.nodes)
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@given(
    st.tuples(st.integers(16, 50), st.integers(16, 50)),
    st.sampled_from([3, 5]),
    st.integers(0, 6),
    st.tuples(st.integers(8, 19), st.integers(8, 19)),
    st.integers(1, 9),
    st.booleans(),
)
def test_winograd_is_convolution_forward_and_backward(channels, size, padding, sides, rows, bias):
    torch.manual_seed(0)
    conv, x = nn.Conv2d(*channels, size, padding=padding, bias=bias), torch.randn(rows, channels[0], *sides)
    graph = record(conv, x).graph
    use_winograd(graph)
    assert isinstance(graph.nodes[1].op, WinogradConv)
    found, truth = Program(graph)(x.requires_grad_()).double(), conv.double()(x.double())
    torch.testing.assert_close(found, truth, rtol=0, atol=5e-5)
    weights = torch.randn_like(truth)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (found, truth)), rtol=0, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 3])
def test_a_wide_convolution_is_the_same_in_a_batch_too_small_for_the_kernel(rows):
    conv, x = nn.Conv2d(300, 260, 3, padding=1), torch.randn(rows, 300, 7, 7, requires_grad=True)
    use_winograd(graph := record(conv, x).graph)
    found, truth = Program(graph)(x), conv(x)
    torch.testing.assert_close(found, truth, rtol=0, atol=5e-5)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, truth) for y in (found, truth)), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{"stride": 2}, {"dilation": 2}, {"groups": 2}, {"padding": (0, 1)}, {"kernel_size": (3, 5)}]
)
def test_other_convolutions_stay_as_they_are(options):
    graph = record(nn.Conv2d(32, 32, **{"kernel_size": 3} | options), torch.randn(2, 32, 16, 16)).graph
    use_winograd(graph)
    assert not isinstance(graph.nodes[1].op, WinogradConv)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_a_wide_dense_layer_is_the_same_product_and_passes_nan_on(monkeypatch, bias):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    layer, x = nn.Linear(300, 200, bias=bias), torch.randn(300, 7).T
    use_wide_dense(graph := record(layer, x).graph)
    assert isinstance(graph.nodes[1].op, WideDense)
    x[3, 5] = torch.nan
    torch.testing.assert_close(Program(graph)(x), layer(x), equal_nan=True)


def changes_its_data(x):
    y = x * 2
    y.data.clamp_(max=9)
    return y


def changes_a_view(x):
    y = x * 2
    y[:, :1].mul_(0)
    return y


def changes_a_part(x):
    y = x * 2
    y.chunk(2, dim=1)[0].mul_(0)
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * x.max().item(),
        changes_a_view,
        changes_its_data,
        changes_a_part,
    ],
)
def test_a_pass_that_isn_t_a_fixed_graph_is_not_recorded(function):
    assert record(Function(function), torch.rand(2, 3)).graph is None


@pytest.mark.parametrize(
    "in_parts",
    [lambda x: x.split(64), lambda x: x.chunk(2), lambda x: [x[row : row + 64] for row in range(0, len(x), 64)]],
)
def test_a_model_that_takes_its_batch_in_parts_is_not_recorded(in_parts):
    model = Function(lambda x: torch.cat([part.relu() for part in in_parts(x)]))
    assert record(model, torch.rand(2, 3)).graph is None


def test_hooks_are_part_of_the_recording():
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 2))
    model[0].register_forward_hook(lambda module, inputs, output: F.hardtanh(-output))
    assert_same_function(model, (3,))


def test_the_check_rejects_a_copy_that_differs_or_fails():
    logits = torch.randn(8, 5)
    assert agrees(lambda: logits + 1e-7, logits)
    assert not agrees(lambda: logits.bfloat16().float(), logits)
    assert not agrees(lambda: logits.view(3, 3), logits)


@pytest.mark.parametrize(("pooling", "narrowed"), [("token", 3), ("avg", 0)])
def test_the_last_layers_of_a_transformer_see_only_the_token_that_is_read(pooling, narrowed):
    model = timm.models.VisionTransformer(32, 8, embed_dim=24, depth=2, num_heads=2, global_pool=pooling).eval()
    assert_same_function(model, (3, 32, 32))
    graph = simplified(record(model, torch.rand(2, 3, 32, 32)).graph)
    assert [node.shape[0] for node in graph.nodes if isinstance(node.op, Dense)].count(1) == narrowed


@pytest.mark.parametrize(
    "ending",
    [
        lambda x: x[:, 1],
        lambda x: x[:, 0] + x.mean(dim=1),
        lambda x: F.layer_norm(x, (4, 4))[:, 0],
        lambda x: (x + x.mean(dim=1, keepdim=True)).relu()[:, 0, :],
        lambda x: (x + x)[:, 0],
        lambda x: (x * torch.arange(4.0)[:, None]).flatten(1),
    ],
)
def test_dense_layers_over_tokens_keep_their_function(ending):
    layers = [nn.Conv2d(2, 4, 1), nn.Flatten(2), nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Linear(4, 4), Function(ending)]
    assert_same_function(unsettled(nn.Sequential(*layers)), (2, 2, 2))
