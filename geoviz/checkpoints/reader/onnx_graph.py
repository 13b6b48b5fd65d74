"""Checking an ONNX graph, and freeing it of a final softmax and, where that works, of a fixed batch size."""

import copy
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from geoviz.checkpoints.contents import OnnxInfo
from geoviz.checkpoints.reader.onnx_reference import agree, compare_step
from geoviz.errors import UserError
from geoviz.models.library_networks import OnnxNetwork
from geoviz.models.onnx_runner.program import OperatorError, Program, opset_of
from geoviz.models.onnx_runner.safety import refuse_the_unsafe

Shape = tuple[int | None, ...]
_MAX_VALUES = 2**28  # in one layer, for one input
_USUAL_SIDES = (32, 28, 64, 96, 128, 224, 256, 299, 384, 28 * 28, 3 * 32 * 32, 2)
_SAMPLES = 3
# Last operators that change no prediction, with what each is called and what it must do to a row of logits.
_HEADS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "Softmax": ("softmax", partial(torch.softmax, dim=1)),
    "LogSoftmax": ("log-softmax", partial(torch.log_softmax, dim=1)),
    "Sigmoid": ("sigmoid", torch.sigmoid),
}


@torch.no_grad()
def checked_graph(model: onnx.ModelProto) -> tuple[Tensor, OnnxInfo]:
    """The bytes of the graph to run, and how to run it."""
    _refuse_the_unfit(model)
    declared = _shape(_inputs(model.graph)[0])
    batch = declared[0] or 1
    shapes = _inferred_shapes(model, batch)
    if any(math.prod(side or 1 for side in shape) > batch * _MAX_VALUES for shape in shapes.values()):
        raise UserError("A layer of this ONNX graph is too large for a classifier. Export it for a smaller input.")
    try:
        program = Program(model)
        samples = _samples(program, batch, declared[1:])
        compare = partial(compare_step, opset_of(model))
        outputs = [program(samples[:batch], compare), *map(program, samples.split(batch)[1:])]
        if outputs[0].numel() % batch:
            raise UserError("This ONNX graph gives no row of scores for each image, so it is not a classifier.")
        logits = torch.cat([output.reshape(batch, -1) for output in outputs])
        model, head, logits = _without_head(model, samples, batch, logits)
        network = _for_any_batch(model, shapes, samples, batch, logits)
        if not network.fixed_batch:
            network.program(samples[: 1 if batch > 1 else _SAMPLES], compare)
    except OperatorError as error:
        raise UserError(
            f"geoviz can't run this ONNX graph's {error}. Export the model in eval mode and for one image size, "
            "with another opset or without that operator."
        ) from None
    return network.graph, OnnxInfo(input_shape=declared[1:], head=head, fixed_batch=network.fixed_batch)


def _refuse_the_unfit(model: onnx.ModelProto) -> None:
    graph = model.graph
    if not graph.node or not model.opset_import:
        raise EOFError
    refuse_the_unsafe(model)
    inputs = _inputs(graph)
    if len(inputs) != 1 or len(graph.output) != 1:
        raise UserError(
            f"This ONNX graph has {len(inputs)} inputs and {len(graph.output)} outputs, so it is not a classifier."
        )
    if len(_shape(inputs[0])) < 2:
        raise UserError("This ONNX graph's input has no batch axis, or no shape. Export it with an example batch.")
    matrices = (numpy_helper.to_array(tensor) for tensor in graph.initializer if len(tensor.dims) > 1)
    if not all(np.isfinite(matrix.astype(np.float32)).all() for matrix in matrices):
        raise UserError("The weights hold NaN or infinite values, so training diverged. Use an earlier checkpoint.")


def _inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in weights]


def _shape(value: onnx.ValueInfoProto) -> Shape:
    return tuple(dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim)


def _inferred_shapes(model: onnx.ModelProto, batch: int) -> dict[str, Shape]:
    """The shape of each value at this batch size, inferred anew without the shapes that the file declares."""
    graph = model.graph
    _inputs(graph)[0].type.tensor_type.shape.dim[0].dim_value = batch
    del graph.value_info[:]
    graph.output[0].type.tensor_type.ClearField("shape")
    inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    return {value.name: _shape(value) for value in (*inferred.value_info, *inferred.output, *_inputs(graph))}


def _samples(program: Program, batch: int, declared: Shape) -> Tensor:
    """Whole batches of random inputs, unlike one another so that a mix-up of rows shows."""
    shape = _shape_that_runs(program, batch, declared) if None in declared else declared
    count = batch * math.ceil(_SAMPLES / batch)
    generator = torch.Generator().manual_seed(0)
    noise = torch.rand([count, *shape], generator=generator)  # type: ignore[list-item]
    contrasts = (1.0, -2.0, 4.0, 0.5, 3.0)
    return torch.stack([row * contrast for row, contrast in zip(noise, itertools.cycle(contrasts), strict=False)])


def _shape_that_runs(program: Program, batch: int, declared: Shape) -> Shape:
    """The first usual size that the graph takes, where it leaves sizes open."""
    errors = []
    for side, channels in itertools.product(_USUAL_SIDES, (3, 1)):
        shape = [known or side for known in declared]
        if len(declared) == 3 and declared[0] is None and declared[2] not in (1, 3):
            shape[0] = channels
        if declared.count(None) == 1 or side < 28 * 28:
            try:
                program(torch.zeros(batch, *shape))
                return tuple(shape)
            except OperatorError as error:
                errors.append(error)
    raise errors[0]


def _network(model: onnx.ModelProto, fixed_batch: int = 0) -> OnnxNetwork:
    return OnnxNetwork(torch.frombuffer(bytearray(model.SerializeToString()), dtype=torch.uint8), fixed_batch)


def _without_head(
    model: onnx.ModelProto, samples: Tensor, batch: int, outputs: Tensor
) -> tuple[onnx.ModelProto, str, Tensor]:
    """The model, the name of the head that was taken off, if any, and the samples' outputs without it."""
    producers = {name: node for node in model.graph.node for name in node.output}
    last = producers.get(model.graph.output[0].name)
    while last and last.op_type in ("Identity", "Reshape", "Flatten", "Squeeze", "Cast"):
        last = producers.get(last.input[0])
    if last is None or last.op_type not in _HEADS:
        return model, "", outputs
    headless = copy.deepcopy(model)
    del headless.graph.node[list(model.graph.node).index(last) :]
    headless.graph.output[0].name = last.input[0]
    program = Program(headless)
    logits = torch.cat([program(some).reshape(batch, -1) for some in samples.split(batch)])
    name, function = _HEADS[last.op_type]
    # A softmax over another axis than the classes is a part of the network.
    return (headless, name, logits) if agree(function(logits), outputs) else (model, "", outputs)


def _for_any_batch(
    model: onnx.ModelProto, shapes: dict[str, Shape], samples: Tensor, batch: int, logits: Tensor
) -> OnnxNetwork:
    """The fastest way to run the graph that gives each sample its own logits, whatever else is in its batch."""
    ways: list[Callable[[], OnnxNetwork]] = [
        lambda: _network(model),
        lambda: _network(_with_free_batch(model, shapes, batch)),
        lambda: _network(model, batch),
    ]
    last = len(samples) - 1
    for way in ways:
        network = way()
        with suppress(RuntimeError):
            trials = ([1], [last, 0], [1, last, 0, 0, 1, 1, last, 0, last])
            if all(agree(network(samples[rows]), logits[rows], tolerance=1e-4) for rows in trials):
                return network
    raise UserError(
        "This ONNX graph's answer for an image depends on the other images in its batch. "
        "Export the model in eval mode, with a batch of one image."
    )


def _with_free_batch(model: onnx.ModelProto, shapes: dict[str, Shape], batch: int) -> onnx.ModelProto:
    """Exporters write the example's batch size into each Reshape and Resize."""
    model = copy.deepcopy(model)
    graph = model.graph
    varying = {_inputs(graph)[0].name}
    for number, node in enumerate(graph.node):
        if node.op_type != "Shape" and varying.intersection(node.input):
            varying.update(node.output)
        shape = shapes.get(node.output[0], ())
        if node.output[0] not in varying or shape[:1] != (batch,) or not all(shape):
            continue
        if node.op_type == "Reshape":
            sides = [-1, *shape[1:]]
        elif node.op_type == "Resize" and len(node.input) == 4 and all(each.name != "axes" for each in node.attribute):
            sides = list(shape[1:])
            node.attribute.append(onnx.helper.make_attribute("axes", list(range(1, len(shape)))))
        else:
            continue
        node.input[-1] = f"geoviz_shape_{number}"
        graph.initializer.append(numpy_helper.from_array(np.array(sides, np.int64), node.input[-1]))
    return model
