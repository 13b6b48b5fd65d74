"""Fitting an embedding on a model's data, as a job."""

from geoviz.jobs.protocol import StoredJob
from geoviz.library.opening import Subject
from geoviz.measures.requests import SubjectRequest
from geoviz.models.calling import device_of
from geoviz.steps import Steps
from geoviz.store import Status, Store
from geoviz.store.files import Result, content_key
from geoviz.transport.embeddings import Latent
from geoviz.transport.fitting import stored_embedding
from geoviz.transport.reconstruction import stored_reconstruction
from geoviz.transport.settings import EmbeddingSettings


class FitRequest(SubjectRequest):
    settings: EmbeddingSettings
    training_fingerprint: str

    @classmethod
    def of(cls, subject: Subject, settings: EmbeddingSettings) -> "FitRequest":
        settings = settings.embedding_settings().model_copy(update={"decoding": "fade"})  # It changes no weight.
        return cls(**cls.fields_for(subject), settings=settings, training_fingerprint=subject.data.train.fingerprint)


class Fitted(Result):
    file: str  # in the store's embeddings; empty if the embedding has no weights of its own


class StoredFit(StoredJob[FitRequest, Fitted]):
    kind = "fits"
    request_type = FitRequest
    result_type = Fitted
    result_name = "fitted"

    @classmethod
    def id_for(cls, request: FitRequest) -> str:
        return content_key(request.training_fingerprint, request.settings.model_dump(mode="json"))

    def is_complete(self, result: Fitted) -> bool:
        return not result.file or (self.job.folder.parents[1] / "embeddings" / result.file).is_file()

    def work(self, store: Store, device: str) -> Steps[Status]:
        subject = yield from self.request.open(store, device)
        data = subject.data.to(device_of(subject.model))
        embedding = yield from stored_embedding(store, data, self.request.settings)
        if isinstance(embedding, Latent):
            yield from stored_reconstruction(store, data, embedding)
        self.job.write("fitted", Fitted(file=embedding.key))
        return Status(state="finished")
