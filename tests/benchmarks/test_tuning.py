"""The σ search of the baselines."""

import pytest

from benchmarks.tuning import search_sigma


@pytest.mark.parametrize(("optimum", "neighbors"), [(5, {4, 6}), (20, {15, 25}), (80, {60, 100})])
def test_search_brackets_the_optimum(optimum, neighbors):
    psnr_by_sigma = search_sigma(lambda sigma: -abs(sigma - optimum), 20)
    assert max(psnr_by_sigma, key=psnr_by_sigma.get) == optimum
    assert neighbors <= set(psnr_by_sigma)


@pytest.mark.parametrize("slope", [-1, 1])
def test_optimum_at_the_grid_boundary_raises_value_error(slope):
    with pytest.raises(ValueError, match="at an end of SIGMA_GRID"):
        search_sigma(lambda sigma: slope * sigma, 20)
