"""The smoothed classifier's answer to each example, or its abstention."""

from pydantic import Field

from geoviz.library.opening import Subject
from geoviz.measures.measure import Measure
from geoviz.measures.measurement import Measurement, Statistic
from geoviz.smoothing.prediction import prediction_steps
from geoviz.smoothing.settings import PredictSettings
from geoviz.steps import Steps
from geoviz.store import Store


class Predict(PredictSettings, Measure):
    """Only `geoviz predict` asks for it: reports and sweeps have certificates, which say more."""

    kind = "predict"

    limit: int = Field(500, ge=1)

    def compute(self, store: Store, subject: Subject) -> Steps[Measurement]:
        test = self.examples(subject)
        answers = yield from prediction_steps(subject.model, test.stored, self)
        return Measurement.of(test.example_names(), {"label": test.labels, "answer": answers})

    def statistics(self, measurement: Measurement) -> dict[str, Statistic]:
        return {"Smoothed": Statistic.of_hits(measurement.is_right("answer"))}
