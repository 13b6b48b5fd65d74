"""The facts about a model that decide its figures, and where each came from."""

from typing import Literal

Fact = Literal["network", "resize", "normalization", "class_names"]
Source = Literal["declared", "read", "guessed"]  # by the user, from the file or its config, or from the data
