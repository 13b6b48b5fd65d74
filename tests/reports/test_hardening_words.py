import pytest

from geoviz.measures.metrics import Estimate
from geoviz.reports.comparison import ComparedMetric, Comparison, Difference
from geoviz.views.hardening import outcome_text


def metric(name, gain, is_clear):
    estimates = [Estimate(value=value, interval=None) for value in (0.5, 0.5 + gain)]
    difference = Difference(value=gain, interval=None, better_on=1, worse_on=1, p_value=0.5, is_clear=is_clear)
    return ComparedMetric(name=name, images=10, estimates=estimates, differences=[difference])


@pytest.mark.parametrize(
    "clean, certified, ending",
    [
        ((-0.2, True), (0.4, True), "better in its certificates, but worse on clean images."),
        ((-0.2, True), (0.4, False), "Its gain under the threat could be chance. More test images (--limit) may tell."),
        ((-0.2, False), (0.4, False), "from the original could be chance. More test images (--limit) may tell."),
        ((-0.2, True), (0, False), "keep the original, or train longer or against a larger threat."),
    ],
)
def test_the_outcome_always_speaks_of_the_threat(clean, certified, ending):
    metrics = [metric("clean_accuracy", *clean), metric("certified_accuracy", *certified)]
    assert outcome_text(Comparison(models=[], data="", data_title="", metrics=metrics)).endswith(ending)
