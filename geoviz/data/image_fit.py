"""The ways in which a photograph gets a model's shape."""

from typing import Literal

Fit = Literal["crop", "stretch", "pad"]
