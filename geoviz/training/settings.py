"""The settings of the geodesic augmenter and regulariser."""

from typing import Literal, Self

from pydantic import Field, model_validator

from geoviz.errors import UserError
from geoviz.evaluation.settings import Labels
from geoviz.settings import Settings
from geoviz.transport.settings import PairingSettings


class AugmenterSettings(PairingSettings):
    transport_batch: int = Field(
        256, ge=1, le=4096, title="Transport batch, bₙ", description="Examples of each class in one coupling (b_n)."
    )
    t_max: float = Field(0.4, gt=0, le=1, title="Largest t", description="How far the search for the worst t goes.")
    fixed_t: float | None = Field(None, ge=0, le=1, title="Fixed t", description="Use this t instead of the worst.")
    labels: Labels = Field(
        "nearest", title="Labels", description="Label a sample by its nearest end, or by the mix (1 - t, t)."
    )
    stored_map: bool = Field(
        False, title="Stored map", description="Fit one entropic map for each class pair, on bₙ examples, to carry all."
    )

    @model_validator(mode="after")
    def _map_is_transport(self) -> Self:
        if self.stored_map and self.coupling == "random":
            raise UserError("A stored map is a transport, so the coupling can't be random. Drop one of them.")
        return self


class RegularizerSettings(Settings):
    reg_weight: float = Field(
        0.03,
        ge=0,
        le=1000,
        title="Regulariser weight",
        description="Above 0.5 it rewards doubt; 5 collapses a model.",
    )
    reg_form: Literal["loss", "excess"] = Field(
        "loss", title="Regularised curve", description="The loss itself, or its excess over the entropy floor."
    )
    reg_every: int = Field(
        4, ge=1, le=100, title="Regularise every", description="Steps between its uses; its weight grows to match."
    )
