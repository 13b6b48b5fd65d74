"""Where geoviz finds its own files and keeps the user's."""

import os
from pathlib import Path

from platformdirs import user_data_path

_PACKAGE = Path(__file__).resolve().parent
# A wheel holds app/, pages/ and assets/ inside the package; a checkout holds them beside it.
UI_ROOT = _PACKAGE / "_ui" if (_PACKAGE / "_ui").is_dir() else _PACKAGE.parent
ASSETS = UI_ROOT / "assets"
TOUR_FILE = ASSETS / "gallery" / "results" / "tour.json"
PHOTOGRAPH_TOUR_FILE = TOUR_FILE.with_name("tour-photographs.json")
CLASSROOM_VARIABLE = "_GEOVIZ_CLASSROOM"  # The launcher hands the server its token in this.


def home_folder() -> Path:
    return _user_folder("GEOVIZ_HOME", "home")


def data_folder() -> Path:
    return _user_folder("GEOVIZ_DATA", "data")


def _user_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or user_data_path("geoviz", appauthor=False) / default).expanduser().resolve()
