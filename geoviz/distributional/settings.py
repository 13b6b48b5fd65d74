"""The sizes of DeepWDC's head."""

from pydantic import Field

from geoviz.settings import Settings


class WdcSettings(Settings):
    feature_size: int = Field(32, ge=2, le=1024, title="Feature size, d", description="Dimension of the features.")
    rank: int = Field(3, ge=1, le=128, title="Rank, r", description="Of each class's covariance.")
    temperature: float = Field(0.25, gt=0, le=100, title="Temperature, τ", description="Logits are -distance / τ.")
