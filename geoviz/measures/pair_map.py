"""The peak loss between every two of a data set's first classes, computed once for a model."""

import itertools
from dataclasses import dataclass

from geoviz.data.dataset import InputSpec
from geoviz.evaluation.geodesic import PairScore, fitting_rows, score_pairs, working_spec
from geoviz.evaluation.settings import Labels
from geoviz.graph.counting import count_multiplications
from geoviz.library.opening import Subject
from geoviz.measures.geodesic import classes_to_offer
from geoviz.models.calling import device_of
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.store.files import Result, content_key
from geoviz.transport.embeddings import Embedding

_CLASSES = 20
_LARGE_CLASSES = 8
_LARGE_ROWS = 3
_VERSION = 3
_ROWS, _POINTS = 32, 11
_MULTIPLICATIONS_A_SECOND = 2e10  # of a laptop's processor
_OVERHEAD = 500  # multiplications that moving and handling one value of an input is worth
_MOVING_OVERHEAD = 2000  # the same where patches move


class PairScores(Result):
    pairs: list[PairScore]  # worst first


@dataclass(frozen=True)
class PairMap:
    store: Store
    subject: Subject
    embedding: Embedding
    labels: Labels

    @property
    def _spec(self) -> InputSpec:
        return working_spec(self.subject.model, self.subject.data.spec)

    @property
    def rows(self) -> int:
        spec = self._spec
        return fitting_rows(spec, _LARGE_ROWS if spec.is_large else _ROWS, _POINTS)

    @property
    def classes(self) -> list[int]:
        return sorted(classes_to_offer(self.subject.data)[: _LARGE_CLASSES if self._spec.is_large else _CLASSES])

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(self.classes, 2))

    @property
    def _name(self) -> str:
        data = self.subject.data
        embedding = self.embedding
        space = (embedding.name, embedding.key, embedding.decoding)
        key = (_VERSION, self.subject.digest, data.test.fingerprint, space, self.labels, self.rows, self.classes)
        return f"pair-map-{content_key(*key)}.json"

    def stored(self) -> list[PairScore] | None:
        found = self.store.find_result("results", self._name, PairScores)
        return found.pairs if found else None

    def rough_seconds(self) -> float:
        model = self.subject.model
        data = self.subject.data
        example = data.test.inputs(slice(1)).to(device_of(model))
        overhead = _MOVING_OVERHEAD if self.embedding.decoding == "move" else _OVERHEAD
        work = count_multiplications(model, example) + overhead * example.numel()
        rows = min(self.rows, len(data.test) / len(data.present_classes()))
        return len(self._pairs) * rows * _POINTS * work / _MULTIPLICATIONS_A_SECOND

    def measure(self) -> Steps[list[PairScore]]:
        return (yield from self.store.cached("results", self._name, PairScores, self._compute)).pairs

    def _compute(self) -> Steps[PairScores]:
        test = self.subject.data.test
        steps = score_pairs(self.subject.model, test, self._pairs, self.embedding, self.rows, _POINTS, self.labels)
        return PairScores(pairs=(yield from steps))
