"""PGD against Foolbox's and ART's, and auto against AutoAttack: time and robust accuracy on the same images.

Usage: python -m benchmarks.attacks [MODEL ...], for gallery names or checkpoint files.
"""

import contextlib
import io
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import foolbox
import torch
from art.attacks.evasion import ProjectedGradientDescentPyTorch
from art.estimators.classification import PyTorchClassifier
from pyautoattack import AutoAttack
from torch import Tensor, nn

import geoviz
from benchmarks.plain_loops import in_layout
from benchmarks.timing import DEVICE, show
from geoviz.evaluation.accuracy import share
from geoviz.measures.defaults import default_eps
from geoviz.views.table import Cell, Table

STEPS = 40
PGD_IMAGES = 200
AUTO_IMAGES = 50


def ours(attack: str, model: nn.Module, x: Tensor, y: Tensor, norm: str, eps: float) -> Tensor:
    return geoviz.attack(model, x, y, attack=attack, norm=norm, eps=eps).adversarial


def by_foolbox(model: nn.Module, x: Tensor, y: Tensor, norm: str, eps: float) -> Tensor:
    attack = (foolbox.attacks.L2PGD if norm == "l2" else foolbox.attacks.LinfPGD)(steps=STEPS, rel_stepsize=2.5 / STEPS)
    return attack(foolbox.PyTorchModel(model, (0, 1), device=DEVICE), x, y, epsilons=eps)[1]


def by_art(model: nn.Module, x: Tensor, y: Tensor, norm: str, eps: float) -> Tensor:
    classifier = PyTorchClassifier(model, nn.CrossEntropyLoss(), x.shape[1:], 10, clip_values=(0, 1))
    options = {"eps": eps, "eps_step": 2.5 * eps / STEPS, "max_iter": STEPS, "batch_size": 100, "verbose": False}
    attack = ProjectedGradientDescentPyTorch(classifier, norm=2 if norm == "l2" else "inf", **options)
    return torch.from_numpy(attack.generate(x.cpu().numpy(), y.cpu().numpy())).to(DEVICE)


def by_autoattack(model: nn.Module, x: Tensor, y: Tensor, norm: str, eps: float) -> Tensor:
    with contextlib.redirect_stdout(io.StringIO()):
        attack = AutoAttack(model, norm="L2" if norm == "l2" else "Linf", eps=eps, seed=0, device=DEVICE)
        return attack.run_standard_evaluation(x, y, batch_size=250)[0]


def outcome(
    attack: Callable[..., Tensor], model: nn.Module, x: Tensor, y: Tensor, *threat: object
) -> tuple[float, float]:
    started = time.perf_counter()
    adversarial = attack(model, x, y, *threat)
    seconds = time.perf_counter() - started
    return seconds, share((model(adversarial).argmax(dim=1) == y) & (model(x).argmax(dim=1) == y))


def main(names: list[str]) -> None:
    rows: list[list[Cell]] = []
    for name in names:
        loaded = geoviz.load_model(name)
        model = in_layout(loaded.to(DEVICE), torch.contiguous_format)
        test = geoviz.load_dataset("mnist-sample" if loaded.card.data == "mnist" else loaded.card.data).test
        for norm in ("linf", "l2"):
            eps = default_eps(norm, loaded.spec)
            contests = (("pgd", PGD_IMAGES, (by_foolbox, by_art)), ("auto", AUTO_IMAGES, (by_autoattack,)))
            for attack, count, peers in contests:
                few = test.limited(count).to(DEVICE)
                inputs = few.inputs()
                problem = (model, inputs, few.labels, norm, eps)
                ours("pgd", model, inputs, few.labels, norm, eps=0.0)  # a warm-up
                seconds, robust = outcome(partial(ours, attack), *problem)
                for peer in peers:
                    peer_seconds, peer_robust = outcome(peer, *problem)
                    peer_name = peer.__name__.removeprefix("by_")
                    rows.append(
                        [name[-24:], norm, attack, peer_name, robust, peer_robust, seconds, peer_seconds / seconds]
                    )
    columns = ["Model", "Norm", "Attack", "Peer", "Ours", "Theirs", "Seconds", "Times as fast"]
    show(
        "Robust accuracy and speed",
        Table(columns, rows, {"Ours": ".1%", "Theirs": ".1%", "Seconds": ".2f", "Times as fast": ".1f"}),
    )


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(sys.argv[1:] or ["mnist-erm", "mnist-pgd"])
