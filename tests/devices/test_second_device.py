import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("file", sorted(path.name for path in (HERE / "on_device").glob("test_*.py")))
def test_the_gpu_tests_pass_on_a_simulated_device(file):
    plugins = ("-p", "tests.devices.second_device", "-p", "tests.devices.mps_operators", "-p", "no:cacheprovider")
    command = [sys.executable, "-m", "pytest", "-n", "0", "-q", "--tb=short", *plugins, str(HERE / "on_device" / file)]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
