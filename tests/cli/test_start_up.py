"""Help, `geoviz runs` and mistakes import none of the libraries that take seconds to load."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest
import torch
from scipy.special import log_ndtr

from geoviz.cli import COMMANDS
from geoviz.device_names import DEVICE_TYPES
from geoviz.errors import UserError
from geoviz.evaluation.deepwdc_suites import SUITES
from geoviz.evaluation.everyday_damage import CORRUPTIONS
from geoviz.evaluation.settings import DAMAGE_KINDS, SuiteName
from geoviz.models.networks.architectures import ARCHITECTURES
from geoviz.models.networks.backbones import STAGES
from geoviz.paths import ASSETS
from geoviz.smoothing.bounds import largest_radius
from geoviz.smoothing.settings import CertifySettings
from geoviz.store import Job, Status
from geoviz.training.methods.catalog import BASES, METHOD_OPTIONS, PART_OPTIONS
from geoviz.training.methods.classes import METHODS, PARTS
from geoviz.training.methods.method import Base

# One new process runs every line in turn. The first line to show a library is the one that imported it.
PROGRAM = """
import json, shlex, sys
from click.testing import CliRunner
from geoviz.cli import main

outcomes = {}
for line in json.load(sys.stdin):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    loaded = sys.modules.keys() & {"torch", "scipy", "plotly", "pandas", "streamlit", "PIL", "numpy"}
    outcomes[line] = result.exit_code, result.output, sorted(loaded)
print(json.dumps(outcomes))
"""
ON_A_MODEL = ("attack", "certify", "predict", "geodesic", "inspect", "harden", "perturb", "compare mnist-erm")
WITH_DATA = (*(f"{command} mnist-erm" for command in ON_A_MODEL), "train", "train --init mnist-erm")
WITH_A_DEVICE = (*WITH_DATA, "sweep sweep.toml", "reproduce table-5", "runs resume mine")

HELP = [f"{command} --help" for command in (*COMMANDS, "theory worst-case", "runs export")]
MISTAKES = {
    **{f"{command} --nonsense": "No such option" for command in COMMANDS},
    **{f"{command} nothing.pt": "There is no file nothing.pt" for command in (*ON_A_MODEL, "train --init")},
    **{f"{command} mnist-ern": "Did you mean 'mnist-erm'?" for command in (*ON_A_MODEL, "train --init")},
    **{f"{line} --data nothing.npz": "There is no data (--data) at nothing.npz" for line in WITH_DATA},
    **{f"{line} --data mnust": "Unknown data set 'mnust'. Did you mean 'mnist'?" for line in WITH_DATA},
    **{f"{line} --device gpu": "Unknown device 'gpu'" for line in WITH_A_DEVICE},
    "attack mnist-erm --steps many": "not a valid integer",
    "attack mnist-erm --norm l7": "is not one of",
    "attack mnist-erm --steps 0": "Bad value 0 for steps",
    "attack mnist-erm --input-size 1": "Bad value 1 for input_size",
    "attack mnist-erm --class-names cat": "neither a file nor names",
    "attack mnist-erm --require robust_accuracy": "is not a figure",
    "attack mnist-erm --examples sweep.toml": "is a file",
    "attack mnist-erm --per-image nowhere/rows.csv": "in a folder that doesn't exist",
    "certify mnist-erm --sigma 0": "Bad value 0.0 for sigma",
    "certify mnist-erm --n 9": "Use an n (--n) of at least 10.",
    "certify mnist-erm --tsv .": "is a folder",
    "certify mnist-erm --tsv a.tsv --per-image a.tsv": "named for two outputs",
    "predict mnist-erm --alpha 2": "Bad value 2.0 for alpha",
    "geodesic mnist-erm --points 1": "Bad value 1 for points",
    "inspect mnist-erm --limit 0": "Bad value 0 for limit",
    "inspect mnist-erm --require 'damage_accuracy@blurr>=0.5'": "Did you mean 'blur'?",
    "inspect mnist-erm --report nowhere/report.html": "in a folder that doesn't exist",
    "compare mnist-erm": "takes 2 to 8 models",
    "compare mnist-erm mnist-erm --eps 1": "is in one norm",
    "harden mnist-erm --minutes 0": "Bad value 0.0 for minutes",
    "harden mnist-erm --weights-out weights.pt": "never pickled",
    "perturb mnist-erm --suite none": "is not one of",
    "perturb nothing.pt --cifar10c .": "There is no file nothing.pt",
    "train --method gausian": "Did you mean 'gaussian'?",
    "train --arch lenet6": "Unknown network (--arch) 'lenet6'",
    "train --method gaussian+geodesic --t-max 2": "Bad value 2.0 for t_max",
    "train --out nowhere/model.safetensors": "in a folder that doesn't exist",
    "sweep nothing.toml": "does not exist",
    "sweep sweep.toml --csv a --latex a": "both name a",
    "reproduce table-99": "Unknown recipe 'table-99'",
    "theory --dim 1": "Bad value 1 for dim",
    "theory worst-case --eps 9": "Bad value 9.0 for eps",
    "download mnust": "is not one of",
    "runs show mnist-ern": "Did you mean 'mnist-erm'?",
    "runs resume mnist-ern": "Did you mean 'mnist-erm'?",
}
RUNS = {
    "runs": "mnist-erm",
    "runs list --json": '"run": "mine"',
    "runs show mnist-erm": "Run mnist-erm: finished.",
    "runs show mnist-erm --json": '"state": "finished"',
    "runs cancel mine": "Cancelled mine.",
    "runs rename mine ours": "mine is now ours.",
    "runs export ours --out runs.zip": "Wrote runs.zip.",
    "runs delete ours --yes --json": '{"deleted": ["ours"]}',
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("start-up")
    (folder / "sweep.toml").write_text("[train]\nepochs = 1")
    run = shutil.copytree(ASSETS / "gallery" / "runs" / "mnist-erm", folder / "home" / "runs" / "mine")
    Job(run).write("status", Status(state="queued"))
    environment = os.environ | {"GEOVIZ_HOME": str(folder / "home"), "GEOVIZ_DATA": str(folder / "data")}
    lines = json.dumps([*HELP, *MISTAKES, *RUNS])
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], input=lines, cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("line", HELP)
def test_help_is_light(outcomes, line):
    code, output, loaded = outcomes[line]
    assert (code, loaded) == (0, []) and "--json" in output


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_is_refused_before_the_slow_imports(outcomes, line):
    code, output, loaded = outcomes[line]
    assert (code, loaded) == (2, []) and MISTAKES[line] in output


@pytest.mark.parametrize("line", RUNS)
def test_runs_are_managed_without_torch(outcomes, line):
    code, output, loaded = outcomes[line]
    assert code == 0 and RUNS[line] in output
    assert loaded == []


def test_the_tables_of_names_agree_with_the_code_behind_them():
    assert list(PART_OPTIONS.items()) == [(name, part.Options) for name, part in PARTS.items()]
    assert list(METHOD_OPTIONS) == list(METHODS)
    assert [name for name, method in METHODS.items() if issubclass(method, Base)] == BASES
    assert list(STAGES) == list(ARCHITECTURES)
    assert tuple(CORRUPTIONS) == DAMAGE_KINDS
    assert ("none", *SUITES) == get_args(SuiteName)


def test_every_device_that_torch_can_spell_is_let_through():
    with pytest.raises(RuntimeError) as refusal:
        torch.device("gpu")
    assert set(re.search(r"one of (.*) device type", str(refusal.value))[1].split(", ")) <= set(DEVICE_TYPES)


@pytest.mark.parametrize("alpha", [1e-12, 0.001, 0.05, 0.125, 0.25, 0.49])
def test_the_draws_that_settings_ask_for_agree_with_the_bounds(alpha):
    for n in range(1, 45):
        if largest_radius(1, n, alpha) < 0:
            with pytest.raises(UserError, match="too small"):
                CertifySettings(sigma=1, n=n, alpha=alpha)
        else:
            CertifySettings(sigma=1, n=n, alpha=alpha)
    settings = CertifySettings(sigma=0.5, alpha=alpha)
    for radius in (0, 0.25, 1, 2, 2.5):
        assert settings.draws_needed(radius) == math.floor(math.log(alpha) / log_ndtr(radius / 0.5)) + 1
