"""A small sample of `benchmarks/library_zoo.py`: each has something that the others lack."""

import pytest

from benchmarks import library_zoo


@pytest.mark.parametrize("name", ["test_nfnet", "test_mambaout", "tf_mobilenetv3_small_minimal_100"])
def test_timm(name):
    assert library_zoo.problem_with(library_zoo.save_timm, name) == ""


@pytest.mark.parametrize("family", ["mobilenet_v2", "mobilevit"])
def test_transformers(family):
    assert library_zoo.problem_with(library_zoo.save_transformers, family) == ""
