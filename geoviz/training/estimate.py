"""How long a run will take on this machine."""

import math
import sys
import time
from collections import defaultdict

import torch

from geoviz.data.dataset import Dataset, InputSpec
from geoviz.data.image_files import FileSplit
from geoviz.devices import pick_device, seeded_globally
from geoviz.evaluation.deepwdc_suites import SUITES
from geoviz.graph.counting import count_multiplications
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier
from geoviz.models.networks.architectures import is_whole
from geoviz.models.networks.backbones import build_backbone
from geoviz.training.config import TrainConfig
from geoviz.training.methods.classes import PARTS
from geoviz.transport.settings import EmbeddingSettings
from geoviz.transport.vae_training import budget_for

_TIMES: dict[tuple[str, InputSpec], list[float]] = defaultdict(list)
_LAST_TIMED: dict[tuple[str, InputSpec], float] = defaultdict(float)
_FRESH_SECONDS = 5
_MOST_PASSES = 60
_SETTLED_PASSES = 4  # After this many, a network whose passes are slow is not timed again.
_SLOW_PASS_SECONDS = 0.03
VOTE_COST = 0.2  # of a training pass
_RESNET20_MULTIPLICATIONS = 41e6  # at 32 pixels
_SOAP_COST = 1.2
_PIXELS_A_SECOND = 5e7  # that one thread decodes and resizes
_OVERHEAD = 1.15  # the optimiser, batching and the checks between epochs


def estimated_seconds(config: TrainConfig, spec: InputSpec, examples: int, pace: float | None = None) -> float:
    """`pace` is the seconds that given weights take to train on one example."""
    if config.minutes:
        return 60 * config.minutes
    cost = math.prod(PARTS[name].cost(options) for name, options in config.method_options().items())
    if config.optimizer == "soap":
        cost *= _SOAP_COST
    count = min(examples * (1 - config.validation), config.train_limit or examples)
    suite = SUITES.get(config.perturb)
    if suite and suite.points and spec.kind == "cloud":
        spec = InputSpec.of_shape((min(suite.points, spec.shape[0]), spec.shape[1]))
    draws = getattr(config, "teacher_draws", 0)
    teacher = config.epochs + VOTE_COST * draws if draws else 0
    return (_OVERHEAD * cost * config.epochs + teacher) * count * (pace or seconds_an_example(config.arch, spec))


def decoding_seconds(config: TrainConfig, data: Dataset) -> float:
    """Image files are decoded once to be trained on and once to be remembered; or in every epoch, if they don't fit."""
    if not isinstance(data.train, FileSplit) or not data.train.is_lazy:
        return 0
    survey = data.train.folder.survey
    passes = 2 if data.train.fits_in_memory else config.epochs
    return passes * len(data.train) * survey.mean_pixels / (survey.threads * _PIXELS_A_SECOND)


def step_bytes(config: TrainConfig, spec: InputSpec) -> int:
    """What one plain step keeps for its backward pass. Most methods need more."""
    kept = {}

    def count(tensor: torch.Tensor) -> torch.Tensor:
        kept[id(tensor)] = tensor
        return tensor

    with seeded_globally(0), torch.device("meta"):
        network = build_backbone(config.arch, spec)
    device = device_of(network)  # A registered network may need real values, and then gets a small batch.
    size = config.batch_size if device.type == "meta" else 2
    with seeded_globally(0), torch.autograd.graph.saved_tensors_hooks(count, lambda x: x):
        network(torch.zeros(size, *spec.shape, device=device))
    weights = {id(parameter) for parameter in network.parameters()}
    return sum(each.nbytes * (size if key in weights else config.batch_size) // size for key, each in kept.items())


def embedding_seconds(settings: EmbeddingSettings, spec: InputSpec, examples: int) -> float:
    """Of what is done once for a data set. The small convnet's speed stands in for the other networks'."""
    if spec.kind != "image" or settings.embedding in ("pixels", "pca"):
        return 0
    seconds = 0.0
    if settings.moves_in == "vae":
        budget = budget_for(spec, examples, settings.vae_epochs)
        working = InputSpec.of_shape((spec.shape[0], *budget.size))
        relative_cost = 0.7 if spec.shape[0] == 1 else 2
        seconds += budget.steps * budget.batch_size * relative_cost * seconds_an_example("convnet", working)
    if settings.embedding.startswith("resnet"):
        seconds += examples * 15 * seconds_an_example("convnet", InputSpec.of_shape((3, 32, 32)))
    return seconds


def certification_seconds(model: Classifier, samples: float) -> float:
    """For a model in eval mode. Somebody else's network is taken to multiply as fast as a ResNet-20."""
    if not model.is_imported:
        return VOTE_COST * samples * seconds_an_example(model.card.arch, model.spec)
    multiplications = count_multiplications(model, torch.zeros(2, *model.spec.shape, device=device_of(model)))
    resnet20 = seconds_an_example("resnet20", InputSpec.of_shape((3, 32, 32)))
    return VOTE_COST * samples * resnet20 * multiplications / _RESNET20_MULTIPLICATIONS


def seconds_an_example(arch: str, spec: InputSpec) -> float:
    """The fastest of a few passes, some more now and then, since the machine may have been busy at the first."""
    times = _TIMES[arch, spec]
    if times and time.monotonic() - _LAST_TIMED[arch, spec] < _FRESH_SECONDS:
        return min(times)
    device = pick_device()
    with seeded_globally(0):
        network = build_backbone(arch, spec).to(device)
    if not is_whole(arch):
        network.to(memory_format=torch.channels_last)
    fewest_passes = 1
    if not times:
        _timed_pass(network, spec, 2, device)  # The first pass pays for loading kernels, so it doesn't count.
        fewest_passes = 2
    deadline = time.perf_counter() + (0.03 if times else 0.25)
    for number in range(_MOST_PASSES):
        size = 2 if spec.is_large else _batch_size(times)
        expected = size * min(times, default=0)
        if number >= fewest_passes and time.perf_counter() + expected > deadline:
            break
        if number == 0 and len(times) >= _SETTLED_PASSES and expected > _SLOW_PASS_SECONDS:
            break
        times.append(_timed_pass(network, spec, size, device) / size)
    _LAST_TIMED[arch, spec] = time.monotonic()
    return min(times)


def _timed_pass(network: torch.nn.Module, spec: InputSpec, size: int, device: torch.device) -> float:
    # The thread's own clock leaves out the time that other programs take.
    clock = time.thread_time if device.type == "cpu" and sys.platform != "win32" else time.perf_counter
    inputs = torch.rand(size, *spec.shape, generator=torch.Generator()).to(device)
    started = clock()
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    torch.autograd.grad(network(inputs).sum(), learned, materialize_grads=True)[0].sum().item()
    return clock() - started


def _batch_size(times: list[float]) -> int:
    """The largest that keeps a timed pass short."""
    for size in (128, 32):
        if times and size * min(times) < 0.025:
            return size
    return 8
