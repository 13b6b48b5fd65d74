"""The embedding and the decoding in which models are shown, unless others are asked for."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from geoviz.data.dataset import Dataset
from geoviz.data.pictures import looks_like_ink
from geoviz.errors import UserError
from geoviz.library.model_files import RUNS
from geoviz.library.opening import Subject
from geoviz.store import Store
from geoviz.training.config import TrainConfig
from geoviz.transport.clouds import is_point_cloud
from geoviz.transport.fitting import can_have_vae, is_ready
from geoviz.transport.settings import Decoding, EmbeddingSettings

_IMAGES_LOOKED_AT = 16


def trained_embedding(store: Store, model: str) -> EmbeddingSettings | None:
    """None unless this is a run whose method has an embedding."""
    if job := store.job(RUNS, model):
        with suppress(UserError):  # Its settings are damaged, which doesn't keep its weights from being shown.
            config = job.read("config", TrainConfig)
            if hasattr(config, "embedding"):
                return config.embedding_settings()
    return None


def usual_embedding(store: Store, subjects: Sequence[Subject], **asked: Any) -> EmbeddingSettings:
    """That of the first run that trained with one; else a VAE, if one is stored or described; else pixels.

    `asked` are fields of `EmbeddingSettings`, which take precedence.
    """
    data = subjects[0].data
    trained = next(filter(None, (trained_embedding(store, subject.name) for subject in subjects)), None)
    values = EmbeddingSettings().model_dump() | {"decoding": usual_decoding(data)}
    if trained:
        values |= trained.model_dump(exclude={"decoding"})
        # In pixels, plain is only how a run from before there was a choice says fade.
        if trained.decoding == "move" or (trained.decoding == "plain" and trained.moves_in != "pixels"):
            values["decoding"] = trained.decoding
    elif can_have_vae(data.spec):
        vae = EmbeddingSettings(**values | asked | {"embedding": "vae"})
        is_described = not asked.keys().isdisjoint({"latent_size", "vae_epochs", "vae_augment"})
        if is_described or all(is_ready(store, subject.data, vae) for subject in subjects):
            values["embedding"] = "vae"
    return EmbeddingSettings(**values | asked)


def usual_decoding(data: Dataset) -> Decoding:
    """Photographs and clouds look best when their parts move. Ink is moved by the VAE."""
    if data.spec.kind != "image":
        return "move" if is_point_cloud(data.spec) else "fade"
    is_ink = data.spec.shape[0] == 1 and looks_like_ink(data.test.limited(_IMAGES_LOOKED_AT).inputs())
    return "fade" if is_ink else "move"
