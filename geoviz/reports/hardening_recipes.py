"""The run that hardens a given model. `benchmarks/harden_recipes.py` tries these against their rivals."""

import math
from typing import Any

from geoviz.data.dataset import Split
from geoviz.devices import has_fast_bfloat16
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.evaluation.geodesic import working_spec
from geoviz.library.opening import Subject
from geoviz.measures.defaults import default_eps, default_sigma, is_colour, takes_photographs, works_on_large_inputs
from geoviz.models.calling import device_of, logits_of, top_class
from geoviz.models.classifier import Classifier
from geoviz.reports.inspection import work_of_a_pass
from geoviz.reports.settings import HardenSettings
from geoviz.training.config import TrainConfig
from geoviz.training.methods.consistency import states_to_distil
from geoviz.training.starting_model import can_be_halved, is_halved, takes_half_the_side
from geoviz.training.weight_sizes import weight_size

# The learning rate is given as a multiple of the weights' own size, which differs tenfold between checkpoints.
_CONSISTENCY = {
    "method": "consistency",
    "gaussian_share": 0.3,
    "robust_weight": 3,
    "entropy_weight": 0.3,
    "antithetic": True,
    "clean_share": 0.2,
}
_DISTILLED_DAMAGE = {"method": "distill+damage", "sigma": 0, "half_crop": True, "refit_share": 0.12}
_FOR_SMALL_INPUTS: dict[str, dict[str, Any]] = {
    "noise": _CONSISTENCY | {"schedule": "linear", "batch_size": 96, "lr": 0.08},
    "attack": {"method": "pgd", "steps": 2, "batch_size": 64, "lr": 0.07},
    "damage": {"method": "damage", "batch_size": 64, "lr": 0.02},
}
# Changes to that recipe for noise. A label says little about a colour image, and a good model's hidden states say much.
_WITH_A_GOOD_TEACHER = {
    "gaussian_share": 0.55,
    "distill_weight": 30,
    "robust_weight": 4,
    "clean_share": 0.04,
    "optimizer": "scaled-adamw",
    "batch_size": 48,
    "lr": 0.03,
}
_FOR_LARGE_INPUTS: dict[str, dict[str, Any]] = {
    "noise": {"method": "distill", "depth": 0.75, "clean_share": 0.125, "batch_size": 8, "lr": 0.015},
    "attack": {"method": "pgd", "steps": 2, "batch_size": 16, "lr": 0.0035},
    "damage": _DISTILLED_DAMAGE | {"depth": 0.75, "batch_size": 8, "lr": 0.008},
}
_WITHOUT_BATCH_NORM = 0.3  # of a rate that was chosen with it, since nothing then undoes a change of scale
# A very short run could not repair what the whole rate undoes. By whether the inputs are large.
_STEPS_FOR_THE_WHOLE_RATE = {False: 400, True: 25}
_WORK_A_MINUTE = 8e11  # multiplications of the forward passes that two cores train on
_EPOCHS_WITHOUT_SHIFTS = 20  # In fewer, shifted images only make the task harder.
_LARGER_SIGMA = 0.5  # Photographs and digits stand more noise than small colour images do.
_MOST_SAVES = 10  # A stopped run goes on from the last of them.
_SHORTEST_MINUTES_BETWEEN_SAVES = 0.5
_FILES_A_MINUTE = 1000  # Decoding more would take a large part of the time.
_MIRRORED_EXAMPLES = 64
_EXAMPLES_FOR_A_TEACHER, _TEACHERS_LEAST_ACCURACY = 256, 0.8


def with_sizes(settings: HardenSettings, subject: Subject) -> HardenSettings:
    """With σ or ε filled in."""
    model = subject.model
    if settings.against == "noise":
        stands_more = takes_photographs(model) or (model.spec.kind == "image" and not is_colour(model.spec))
        usual = _LARGER_SIGMA if stands_more and not model.card.sigma else default_sigma(model.card)
        return settings.model_copy(update={"sigma": settings.sigma or usual})
    if settings.against == "damage":
        if model.spec.kind != "image":
            raise UserError(f"Everyday damage is for images, and {subject.data.title} has none. Choose another threat.")
        return settings
    return settings.model_copy(update={"eps": settings.eps or default_eps(settings.against, model.spec, model)})


def _usual_values(subject: Subject, settings: HardenSettings) -> dict[str, Any]:
    # DeepWDC's head has a loss of its own, which distill's short passes never reach.
    recipes = (
        _FOR_LARGE_INPUTS if works_on_large_inputs(subject.model) and not subject.model.card.wdc else _FOR_SMALL_INPUTS
    )
    return dict(recipes.get(settings.against, recipes["attack"]))


def learns_from_labels(subject: Subject, settings: HardenSettings) -> bool:
    return not _usual_values(subject, settings)["method"].startswith("distill")


def recipe(subject: Subject, settings: HardenSettings) -> TrainConfig:
    """For settings that have their sizes."""
    model = subject.model
    spec = model.spec
    is_large = works_on_large_inputs(model)
    train = subject.data.divided().train
    values = _usual_values(subject, settings)
    if values["method"] == "consistency" and not is_large and is_colour(spec) and _is_good_teacher(model, train):
        values |= _WITH_A_GOOD_TEACHER
    passes = settings.minutes * _WORK_A_MINUTE / work_of_a_pass(subject)
    if settings.sigma:
        values |= {"sigma": settings.sigma, "halve": settings.halve and _gains_by_halving(model)}
    if settings.eps:
        values |= {"norm": settings.against, "eps": settings.eps}
    if "half_crop" in values:
        values["half_crop"] = not _enlarges(model) and takes_half_the_side(model)
    if values.get("halve") or values.get("half_crop"):
        passes *= 4
    rate = values["lr"] * weight_size(model)
    if (is_large or settings.sigma) and not any("running_var" in name for name in model.saved()[0]):
        rate *= _WITHOUT_BATCH_NORM
    rate *= min(1, math.sqrt(passes / values["batch_size"] / _STEPS_FOR_THE_WHOLE_RATE[is_large]))
    values["lr"] = float(f"{rate:.2g}")
    if has_fast_bfloat16(device_of(model)) and _allows_bfloat16(model):
        values["precision"] = "bfloat16"
    if spec.kind == "image":
        may_overfit = passes > _EPOCHS_WITHOUT_SHIFTS * len(train)
        values |= {"flip": _stands_mirroring(subject), "shift": _shift(spec.shape) if may_overfit else 0}
    return TrainConfig(
        init=subject.name,
        data=subject.data.name,
        head="wdc" if model.card.wdc else "linear",
        minutes=settings.minutes,
        epochs=max(1, min(_MOST_SAVES, round(settings.minutes / _SHORTEST_MINUTES_BETWEEN_SAVES))),
        validation=round(min(0.05, spec.scaled_count(500) / len(train)), 4),
        train_limit=training_limit(train, settings.minutes),
        seed=settings.seed,
        **values,
    )


def _is_good_teacher(model: Classifier, train: Split) -> bool:
    """A weak one would hold the student back."""
    examples = train.limited(_EXAMPLES_FOR_A_TEACHER).to(device_of(model))
    if accuracy(model, examples) < _TEACHERS_LEAST_ACCURACY:
        return False
    return bool(states_to_distil(model, examples.limited(2).inputs()))


def _gains_by_halving(model: Classifier) -> bool:
    """The noise drowns a photograph's finest detail anyway."""
    return takes_photographs(model) and not _enlarges(model) and not is_halved(model) and can_be_halved(model)


def _enlarges(model: Classifier) -> bool:
    """Then smaller inputs would cost no less."""
    return working_spec(model, model.spec) != model.spec


def training_limit(train: Split, minutes: float) -> int | None:
    """How many of a large folder's images to train on; None for all."""
    most = max(200, round(_FILES_A_MINUTE * minutes))
    return most if train.is_lazy and len(train) > most else None


def _allows_bfloat16(model: Classifier) -> bool:
    """An ONNX graph or the user's own class may count on float32."""
    if model.core_spec:
        return model.core_spec.library != "onnx"
    return model.core is None


def _shift(shape: tuple[int, ...]) -> int:
    """In pixels. Grey images, such as digits, tend to come centred."""
    return min(64, min(shape[1:]) // 14) if shape[0] == 3 else 0


def _stands_mirroring(subject: Subject) -> bool:
    """A mirrored animal keeps its class, and a digit or an arrow may not. The model's own answers tell which."""
    images = subject.data.train.limited(_MIRRORED_EXAMPLES).inputs().to(device_of(subject.model))
    answers, mirrored = (top_class(logits_of(subject.model, each)) for each in (images, images.flip(3)))
    return float((answers == mirrored).float().mean()) >= 0.85
