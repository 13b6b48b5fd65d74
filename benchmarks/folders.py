"""What `geoviz attack --limit 20` costs as a folder of photographs grows, each case in a fresh process. Not on Windows.

python -m benchmarks.folders PHOTOS [MODEL]

PHOTOS is any folder of JPEGs, which hard links multiply. MODEL knows ImageNet's classes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from PIL import Image

from benchmarks.timing import show
from geoviz.data.imagenet import distinct_names
from geoviz.views.table import Cell, Table

DEFAULT_MODEL = "hf:timm/resnet18.a1_in1k"


def linked_folder(root: Path, originals: list[Path], count: int, classes: int) -> Path:
    """With no classes it is flat."""
    names = distinct_names()[:classes] or ("",)
    for number, name, original in zip(range(count), cycle(names), cycle(originals), strict=False):
        (root / name).mkdir(parents=True, exist_ok=True)
        (root / name / f"{number}{original.suffix}").hardlink_to(original)
    return root


def with_table(root: Path, flat: Path) -> Path:
    """The flat folder is moved beside a table of its labels."""
    rows = zip(sorted(path.name for path in flat.iterdir()), cycle(distinct_names()[:20]), strict=False)
    root.mkdir()
    flat.rename(root / "images")
    (root / "labels.csv").write_text("file,label\n" + "".join(f"{name},{label}\n" for name, label in rows))
    return root / "labels.csv"


def cost(model: str, data: Path, home: Path) -> list[Cell]:
    """Seconds, seconds of processor time, and peak megabytes."""
    command = [
        sys.executable,
        "-m",
        "geoviz",
        "attack",
        model,
        "--data",
        str(data),
        "--limit",
        "20",
        "--attack",
        "fgsm",
    ]
    started = time.perf_counter()
    process = subprocess.Popen(command, env=os.environ | {"GEOVIZ_HOME": str(home)}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"It failed on {data}.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6]


def main(photos: str, model: str = DEFAULT_MODEL) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        found = sorted(path for path in Path(photos).rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
        originals = [Path(shutil.copy(path, root / f"{number}.jpg")) for number, path in enumerate(found[:200])]
        Image.open(originals[0]).convert("RGB").resize((4000, 3000)).save(root / "large.png", compress_level=1)
        cases = {
            "40 in 20 classes": linked_folder(root / "few", originals, 40, 20),
            "20,000 in 20 classes": linked_folder(root / "many", originals, 20_000, 20),
            "20,000 with no labels": linked_folder(root / "flat", originals, 20_000, 0),
            "20,000 beside a CSV": with_table(root / "table", linked_folder(root / "loose", originals, 20_000, 0)),
            "50,000 in 1,000 classes": linked_folder(root / "imagenet", originals, 50_000, 1000),
            "99 PNGs of 12 megapixels": linked_folder(root / "large", [root / "large.png"], 99, 9),
        }
        # The first use of a model stores it, whatever the data.
        cost(model, linked_folder(root / "first", originals, 2, 2), root / "home")
        rows: list[list[Cell]] = [[title, *cost(model, data, root / "home")] for title, data in cases.items()]
    formats = {"Seconds": ".1f", "Processor seconds": ".1f", "Peak MB": ".0f"}
    show(f"FGSM on 20 photographs with {model}", Table(["Photographs", *formats], rows, formats))


if __name__ == "__main__":
    main(*sys.argv[1:])
