import torch

import geoviz
from geoviz.evaluation.attacks.attacker import Attacker, pgd_searches
from geoviz.evaluation.attacks.surrogate import Surrogate
from geoviz.evaluation.attacks.threat import Threat
from geoviz.steps import finish


def test_a_kept_gradient_gives_the_same_attack_without_another_pass(sample, monkeypatch):
    test = sample.test.limited(8)
    plain, keeping = (Attacker(geoviz.load_model("mnist-erm"), test.stored, test.labels) for _ in range(2))
    keeping.keep_first_gradients()

    def attacked(attacker, rows, eps):
        threat = Threat("l2", torch.full((len(rows),), eps), attacker.spec)
        return finish(attacker.break_all(pgd_searches(1), torch.tensor(rows), threat))[0]

    truth = attacked(plain, [6, 1, 3], 1.0)
    attacked(keeping, [0, 1, 6], 0.5)
    passes, real = [], Surrogate.__call__
    monkeypatch.setattr(Surrogate, "__call__", lambda self, inputs: passes.append(len(inputs)) or real(self, inputs))
    torch.testing.assert_close(attacked(keeping, [6, 1, 3], 1.0), truth, atol=1e-4, rtol=0)
    assert passes == [1]
