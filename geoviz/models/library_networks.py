"""Networks that come whole, with no layers to work out: torchvision's, timm's, transformers' and ONNX graphs."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from geoviz.devices import seeded_globally
from geoviz.errors import UserError, is_out_of_memory
from geoviz.models.timm_networks import timm_network
from geoviz.models.transformers_networks import TransformersNetwork
from geoviz.models.weight_loading import WithoutRandomFills, check_fit
from geoviz.settings import Record

_MOST_ROWS_IN_A_LOOP = 8
_TORCHVISION_OPTIONS = ("aux_logits", "transform_input", "init_weights", "image_size")
BUILT_FROM_A_CONFIG = ("timm", "transformers")


class CoreSpec(Record):
    library: str  # "torchvision", "timm", "transformers" or "onnx"
    name: str = ""  # the architecture, or for transformers the class
    options: dict[str, Any] | None = None  # the network's arguments, or for transformers its config
    removed: tuple[str, ...] = ()  # the head's modules, if it is to give features to another head

    @property
    def title(self) -> str:
        return f"{self.library} {self.name}"


def build_core(spec: CoreSpec, tensors: Mapping[str, Tensor]) -> nn.Module:
    if spec.library == "onnx":
        options = spec.options or {}
        fixed_batch = 1 if options.get("one_at_a_time") else options.get("fixed_batch", 0)
        return OnnxNetwork(tensors["onnx"], fixed_batch)
    if spec.library in BUILT_FROM_A_CONFIG:
        return _configured_core(spec, tensors)
    model = _without_head(torchvision_skeleton(spec.name, spec.options or {}), spec.removed)
    for name, wanted in model.state_dict(keep_vars=True).items():
        # Assigned one by one, since the first layer may take other channels and the last give other classes.
        owner, _, leaf = name.rpartition(".")
        value = tensors[name].to(wanted.dtype) if name in tensors else torch.zeros_like(wanted, device="cpu")
        setattr(model.get_submodule(owner), leaf, nn.Parameter(value) if isinstance(wanted, nn.Parameter) else value)
    return model.eval()


def core_tensors(core: nn.Module) -> dict[str, Tensor]:
    """What `build_core` needs to build it again."""
    if isinstance(core, OnnxNetwork):
        return {"onnx": core.current_graph()}
    if isinstance(core, TransformersNetwork):
        return core.saved_tensors()
    # A tensor that two layers share is stored once.
    named = {id(tensor): (name, tensor.detach()) for name, tensor in core.state_dict(keep_vars=True).items()}
    return dict(named.values())


def skeleton(spec: CoreSpec) -> nn.Module:
    """The network of timm or transformers with its tensors' names and shapes, and no memory for them."""
    with torch.device("meta"):
        return _constructed(spec)


def _configured_core(spec: CoreSpec, tensors: Mapping[str, Tensor]) -> nn.Module:
    # First with no memory, in case the config promises more than the weights hold.
    empty = skeleton(spec)
    if isinstance(empty, TransformersNetwork):
        tensors = empty.converted(tensors)
    check_fit(spec.title, empty, tensors)
    with WithoutRandomFills():
        network = _constructed(spec)
    network.load_state_dict(tensors, strict=False)
    return network.eval()


def _constructed(spec: CoreSpec) -> nn.Module:
    construct = timm_network if spec.library == "timm" else TransformersNetwork
    try:
        with warnings.catch_warnings(action="ignore"), seeded_globally(0):
            return _without_head(construct(spec.name, spec.options or {}), spec.removed)
    except Exception as error:  # A stranger's numbers can fail a constructor in any way.
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise UserError(f"{spec.title} can't be built from this config ({cause}). Save the model again.") from error


def _without_head(network: nn.Module, modules: tuple[str, ...]) -> nn.Module:
    owner = network.network if isinstance(network, TransformersNetwork) else network
    for name in modules:
        if name not in dict(owner.named_modules()):
            raise ValueError("it has no such head")
        owner.set_submodule(name, nn.Identity())
    return network


def torchvision_skeleton(name: str, options: Mapping[str, Any]) -> nn.Module:
    import torchvision

    if name not in torchvision.models.list_models(torchvision.models):  # Its other builders download a backbone.
        raise ValueError(f"{name} is not a classifier")
    # Never with `weights`, which would download.
    allowed = {key: value for key, value in options.items() if key in _TORCHVISION_OPTIONS}
    with warnings.catch_warnings(action="ignore"), torch.device("cpu" if name.startswith("regnet") else "meta"):
        return torchvision.models.get_model(name, **allowed)


class OnnxNetwork(nn.Module):
    """`graph` is the bytes of an ONNX model. `fixed_batch` is the only batch size it takes, or 0 for any."""

    def __init__(self, graph: Tensor, fixed_batch: int = 0) -> None:
        import onnx
        from google.protobuf.message import DecodeError

        from geoviz.models.onnx_runner.program import Program

        super().__init__()
        self.graph = graph
        self.fixed_batch = fixed_batch
        try:
            self.program = Program(onnx.load_model_from_string(graph.numpy().tobytes()))
        except (DecodeError, StopIteration, IndexError) as error:
            raise ValueError("the ONNX graph is damaged") from error

    def current_graph(self) -> Tensor:
        """With the weights as they are now, if they have been trained."""
        import onnx

        weights = zip(self.program.weight_names, self.program.weights, strict=True)
        trained = {name: weight for name, weight in weights if weight.requires_grad}
        if not trained:
            return self.graph
        model = onnx.load_model_from_string(self.graph.numpy().tobytes())
        for stored in model.graph.initializer:
            if stored.name in trained:
                dtype = onnx.helper.tensor_dtype_to_np_dtype(stored.data_type)
                values = trained[stored.name].detach().cpu().numpy().astype(dtype)
                stored.CopyFrom(onnx.numpy_helper.from_array(values, stored.name))
        return torch.frombuffer(bytearray(model.SerializeToString()), dtype=torch.uint8)

    def forward(self, inputs: Tensor) -> Tensor:
        count = len(inputs)
        size = self.fixed_batch
        if not size:
            return self._logits(inputs)
        if missing := -count % size:
            inputs = torch.cat([inputs, inputs[:1].expand(missing, *inputs.shape[1:])])
        if len(inputs) > _MOST_ROWS_IN_A_LOOP:
            return torch.vmap(self._logits)(inputs.unflatten(0, (-1, size))).flatten(0, 1)[:count]
        # `record` can't see the sizes of tensors inside vmap, so its few examples run in a loop.
        # `unbind` keeps it from taking that loop, whose length depends on the batch, for a fixed graph.
        batches = [self._logits(inputs[start : start + size]) for start in range(0, count, size)]
        return torch.stack(torch.cat(batches).unbind()[:count])

    def _logits(self, batch: Tensor) -> Tensor:
        return self.program(batch).reshape(len(batch), -1)
