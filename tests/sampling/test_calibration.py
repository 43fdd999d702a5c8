"""A short run of the simulation-based calibration in examples/benchmarks."""

import pytest

import bayesfda as bf
from examples.benchmarks.sampler_calibration import FAMILIES, ranks, uniformity


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.slow
def test_the_truth_ranks_uniformly_among_the_draws(family):
    assert uniformity(ranks(family, bf.Ridge(), runs=12)).min() > 0.001
