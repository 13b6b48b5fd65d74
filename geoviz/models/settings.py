"""The choices of how a model is run."""

from typing import Literal

Precision = Literal["float32", "tf32", "bfloat16"]
