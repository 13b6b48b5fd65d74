"""The sweep files that ship with geoviz, by name."""

import re
from pathlib import Path
from typing import Literal

from geoviz.errors import unknown
from geoviz.paths import ASSETS

Scale = Literal["quick", "paper", "study"]
RECIPES = ASSETS / "recipes"


def recipe_names() -> list[str]:
    def natural(name: str) -> list[str]:
        return [part.zfill(3) for part in name.split("-")]

    return sorted((path.stem for path in RECIPES.glob("*.toml")), key=natural)


def recipe_file(name: str) -> Path:
    """Also as `Table 5` or `table5`."""
    spellings = {re.sub(r"[\W_]", "", each): each for each in recipe_names()}
    found = spellings.get(re.sub(r"[\W_]", "", name.lower()))
    if found is None:
        raise unknown("recipe", name, recipe_names())
    return RECIPES / f"{found}.toml"
