"""Where samples are moved, and how they are paired."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, model_validator

from geoviz.settings import Settings

if TYPE_CHECKING:
    from geoviz.data.dataset import InputSpec

EmbeddingName = Literal["pixels", "pca", "vae", "resnet", "resnet-vae"]
# What lies between two inputs. "plain" is the decoder's output alone, as in the paper. With the others a path begins
# and ends at the real inputs: what the decoder loses fades from one to the other, or their parts move.
Decoding = Literal["fade", "move", "plain"]
DEFAULT_WEIGHTS = "timm/resnet18.a1_in1k"
_COLOUR_LATENT_SIZE, _OTHER_LATENT_SIZE = 64, 16


class EmbeddingSettings(Settings):
    embedding: EmbeddingName = Field(
        "pixels",
        title="Embedding",
        description="Where samples are paired and moved. A ResNet only pairs; they then move in pixels or the VAE.",
    )
    decoding: Decoding = Field(
        "fade",
        title="Decoding",
        description="fade and move end at the real images: fade blends in what the decoder loses, and move also "
        "carries one image's patches to the other's. plain is the decoder's output alone, as in the paper.",
    )
    latent_size: int | None = Field(
        None, ge=2, le=512, title="Latent size", description="Of the VAE or the PCA; by default 64 in colour, else 16."
    )
    vae_epochs: int | None = Field(
        None, ge=1, le=1000, title="VAE epochs", description="Of the VAE's own training; by default, to suit the data."
    )
    vae_augment: bool = Field(False, title="Augment the VAE", description="Train it on shifted and mirrored images.")
    resnet_weights: str = Field(
        DEFAULT_WEIGHTS, title="ResNet weights", description="A model on the Hugging Face hub, or a safetensors file."
    )

    @model_validator(mode="before")
    @classmethod
    def _stored_without_a_decoding(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Stored settings name every field. Those that lack only this one date from when all decoding was plain."""
        if EmbeddingSettings.model_fields.keys() - given.keys() == {"decoding"}:
            return given | {"decoding": "plain"}
        return given

    @property
    def moves_in(self) -> str:
        return {"resnet": "pixels", "resnet-vae": "vae"}.get(self.embedding, self.embedding)

    def latent_size_for(self, spec: InputSpec) -> int:
        is_colour = spec.kind == "image" and spec.shape[0] == 3
        return self.latent_size or (_COLOUR_LATENT_SIZE if is_colour else _OTHER_LATENT_SIZE)

    def embedding_settings(self) -> EmbeddingSettings:
        """Without a subclass's own fields."""
        return EmbeddingSettings(**self.model_dump(include=set(EmbeddingSettings.model_fields)))


class PairingSettings(Settings):
    coupling: Literal["exact", "entropic", "random"] = Field(
        "exact", title="Coupling", description="How two classes are paired; random is the control with no transport."
    )
    sinkhorn_eps: float = Field(
        0.01, ge=1e-4, le=10, title="Sinkhorn ε", description="Entropic strength, relative to the largest cost."
    )
    barycentric_map: bool = Field(
        False, title="Barycentric map", description="Travel to the average of a point's partners, not to one of them."
    )
