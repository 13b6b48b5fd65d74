"""Measuring a hardened model against its original, on test examples that it was not trained on."""

from collections.abc import Callable
from dataclasses import replace

from geoviz.data.dataset import Dataset
from geoviz.data.example_hashes import rows_among
from geoviz.errors import UserError
from geoviz.evaluation.accuracy import accuracy
from geoviz.evaluation.everyday_damage import CORRUPTIONS
from geoviz.library.opening import Subject
from geoviz.measures.accuracy import Accuracy
from geoviz.measures.attack import Attack
from geoviz.measures.certificate import Certify
from geoviz.measures.damage import Damage
from geoviz.measures.measure import Measure
from geoviz.models.calling import device_of
from geoviz.models.classifier import Classifier
from geoviz.reports.comparing import compare
from geoviz.reports.comparison import Comparison
from geoviz.reports.hardening import Hardening
from geoviz.reports.inspection import work_of_a_pass
from geoviz.reports.settings import HardenSettings
from geoviz.steps import Progress, Steps
from geoviz.store import Store
from geoviz.training.methods.damage import HELD_OUT_KINDS
from geoviz.training.records import History
from geoviz.training.starting_model import is_halved, without_halving
from geoviz.wording import counted

DAMAGE_GROUPS = {
    "kinds trained on": [kind for kind in CORRUPTIONS if kind not in HELD_OUT_KINDS],
    "other kinds": HELD_OUT_KINDS,
}
# Multiplications of one pass over all the images that are measured, for each minute of training.
_CLEAN_WORK, _THREAT_WORK = 1e11, 1e9
_DEAREST_FOR_AUTO = 1e7  # multiplications of a pass. That attack takes thousands on an image that withstands it.
_COST_OF_AUTO = 6  # against the other measurements
_FEWEST_CLEAN, _FEWEST_THREATENED, _MOST_THREATENED = 200, 30, 1000
_DRAWS, _CHOOSING_DRAWS = 1000, 20


def before_and_after(
    store: Store,
    before: Subject,
    after: Subject,
    hardening: Hardening,
    history: History,
    keep: Callable[[Hardening], object] = lambda hardening: None,
) -> Steps[Hardening]:
    """`after` has the hardened model, and the data as `before` has it."""
    if history.diverged:
        raise UserError(f"{history.diverged} `geoviz runs show` gives its command, whose settings you can change.")
    data = _unseen_by(after.model, before.data)
    before, after = (replace(subject, data=data, unlimited=None) for subject in (before, after))
    measures = _measures(before, hardening.settings)
    facts = {
        "training_examples": history.training_size,
        "steps": sum(epoch.steps for epoch in history.epochs),
        "seconds": history.seconds,
        "halved": is_halved(after.model),
    }
    hardening = hardening.model_copy(update=facts)

    def grown(comparison: Comparison) -> Hardening:
        return hardening.model_copy(update={"comparison": comparison})

    if hardening.halved:
        yield Progress(stage="Measuring the weights without the halving", fraction=0)
        clean = measures[0].examples(after).to(device_of(after.model))
        hardening = hardening.model_copy(update={"unhalved_accuracy": accuracy(without_halving(after.model), clean)})
    comparison = yield from compare(
        store, [before, after], measures, teacher=True, damage_groups=DAMAGE_GROUPS, keep=lambda part: keep(grown(part))
    )
    return grown(comparison)


def _unseen_by(model: Classifier, data: Dataset) -> Dataset:
    data = data.divided()
    if not model.training_hashes:
        return data
    seen = rows_among(data.test, model.training_hashes)
    if seen.all():
        raise UserError(f"Every test example of {data.title} is also a training example. Give it new test examples.")
    if not seen.any():
        return data
    note = f"{counted(int(seen.sum()), 'test example')} also in the training set had to be left out."
    return replace(data, test=data.test.subset((~seen).nonzero().flatten())).noting(note)


def _measures(subject: Subject, settings: HardenSettings) -> list[Measure]:
    """On more examples after a longer training, and on fewer for a larger network."""
    work = work_of_a_pass(subject)
    share = settings.minutes / work
    with_auto = settings.eps is not None and work <= _DEAREST_FOR_AUTO
    affordable = _THREAT_WORK * share / (_COST_OF_AUTO if with_auto else 1)
    few = settings.limit or min(_MOST_THREATENED, max(_FEWEST_THREATENED, int(round(affordable, -1))))
    clean = Accuracy(limit=max(few, _FEWEST_CLEAN, int(round(_CLEAN_WORK * share, -2))))
    if sigma := settings.sigma:
        # A radius of 2σ takes about seven times the draws of σ.
        radii = (0, sigma) if subject.model.spec.is_large else (0, sigma, 2 * sigma)
        return [clean, Certify(sigma=sigma, n=_DRAWS, n0=_CHOOSING_DRAWS, radii=radii, limit=few, seed=settings.seed)]
    if settings.against == "damage":
        return [clean, Damage(limit=few, seed=settings.seed)]
    attack = {"attack": "auto"} if with_auto else {"attack": "pgd", "steps": 20}
    return [clean, Attack(**attack, norm=settings.against, eps=settings.eps, limit=few, seed=settings.seed)]
