"""Tests for whichever GPU `auto` picks. Without one, `test_second_device.py` runs them on a simulated device."""

import json
import shlex

import pytest
from click.testing import CliRunner

from geoviz.cli import main
from geoviz.devices import pick_device

if pick_device().type == "cpu":
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def device():
    return pick_device()


@pytest.fixture
def digits(sample):
    few = sample.test.limited(12)
    return few.inputs(), few.labels


@pytest.fixture
def command():
    """Runs a command of the CLI, on the GPU unless it names a device, and gives its JSON."""

    def run(line):
        result = CliRunner().invoke(main, [*shlex.split(line), "--json"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run
