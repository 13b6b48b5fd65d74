"""The peak loss between every two of a data set's first classes, computed once for a model."""

import itertools
from dataclasses import dataclass

from torch import nn

from geoviz.data.dataset import Dataset
from geoviz.evaluation.geodesic import Labels, PairScore, fitting_rows, score_pairs
from geoviz.experiments.library import ModelFile
from geoviz.models.borrowing import device_of
from geoviz.models.graph.recording import record
from geoviz.steps import Steps
from geoviz.store import Store
from geoviz.store.files import read_json, write_json
from geoviz.store.store import content_key
from geoviz.transport.embeddings import Embedding

MAP_CLASSES = 20
_ROWS, _POINTS = 32, 11
_MULTIPLICATIONS_A_SECOND = 2e10  # of a laptop's processor
_OVERHEAD = 500  # multiplications that moving and handling one value of an input is worth


@dataclass(frozen=True)
class PairMap:
    store: Store
    file: ModelFile
    model: nn.Module
    data: Dataset
    embedding: Embedding
    labels: Labels

    @property
    def rows(self) -> int:
        return fitting_rows(self.data.spec, _ROWS, _POINTS)

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(itertools.combinations(range(min(len(self.data.class_names), MAP_CLASSES)), 2))

    @property
    def _name(self) -> str:
        data, size = self.data, self.embedding.encode(self.data.test.stored[:1]).shape[1]
        space = (self.embedding.name, size, data.family or data.train.fingerprint)
        return f"pair-map-{content_key(self.file.digest(), data.test.fingerprint, space, self.labels, self.rows)}.json"

    def stored(self) -> list[PairScore] | None:
        path = self.store.find("results", self._name)
        return [PairScore(**score) for score in read_json(path)["pairs"]] if path else None

    def rough_seconds(self) -> float:
        test = self.data.test
        example = test.inputs(slice(1)).to(device_of(self.model))
        work = record(self.model, example).multiplications + _OVERHEAD * example.numel()
        rows = min(self.rows, len(test) / len(self.data.class_names))
        return len(self._pairs) * rows * _POINTS * work / _MULTIPLICATIONS_A_SECOND

    def measure(self) -> Steps[list[PairScore]]:
        """Worst first."""
        given = (self._pairs, self.embedding, self.rows, _POINTS, self.labels)
        scores = yield from score_pairs(self.model, self.data.test, *given)
        write_json(self.store.root / "results" / self._name, {"pairs": [score.model_dump() for score in scores]})
        return scores
