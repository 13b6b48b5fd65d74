"""The choices that the evaluations offer."""

from typing import Literal

# The keys of `CORRUPTIONS` in everyday_damage.py.
DAMAGE_KINDS = (
    *("Gaussian noise", "impulse noise", "blur", "rotation", "low contrast", "brightness", "pixelation", "JPEG"),
    *("motion blur", "defocus", "darkness", "colour cast", "occlusion", "shift"),
)
SuiteName = Literal[
    "none", "impulse", "affine", "affine2", "crop", "crop2", "sample", "jitter", "shift", "jitter2", "jitter3", "rotate"
]
Labels = Literal["mixed", "nearest"]
MAX_PAIRS = 5000  # on one geodesic
