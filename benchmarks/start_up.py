"""How long the commands that need no model take, against importing torch. Each is a median over new processes."""

import shlex
import statistics
import subprocess
import sys
from functools import partial

from benchmarks.timing import seconds, show
from geoviz.views.table import Cell, Table

ROUNDS = 5
TORCH = 'python -c "import torch"'
EXIT_CODES = {
    TORCH: 0,
    "geoviz runs": 0,
    "geoviz train --help": 0,
    "geoviz train --method gausian": 2,
    "geoviz certify mnist-erm --alpha 2": 2,
    "geoviz inspect missing.pt": 2,
    "geoviz attack mnist-erm --data missing.npz": 2,
}


def run(line: str) -> None:
    program, *arguments = shlex.split(line)
    start = [sys.executable] if program == "python" else [sys.executable, "-m", program]
    done = subprocess.run([*start, *arguments], capture_output=True, text=True)
    assert done.returncode == EXIT_CODES[line], done.stderr


def main(rounds: int = ROUNDS) -> None:
    times: dict[str, list[float]] = {line: [] for line in EXIT_CODES}
    for _ in range(rounds):  # In turns, so that other work on the machine slows all alike.
        for line, taken in times.items():
            taken.append(seconds(partial(run, line)))
    medians = {line: statistics.median(taken) for line, taken in times.items()}
    rows: list[list[Cell]] = [[line, median, median / medians[TORCH]] for line, median in medians.items()]
    show("Start-up", Table(["Command", "Seconds", "Ratio"], rows, {"Seconds": ".2f", "Ratio": ".2f"}))


if __name__ == "__main__":
    main()
