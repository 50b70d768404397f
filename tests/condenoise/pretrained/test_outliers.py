"""Isolated outliers are replaced, and stars are not."""

import numpy as np
import pytest
import skimage

from condenoise import Gaussian, denoise, estimate_noise
from condenoise.pretrained.outliers import replace_outliers

CLEAN = skimage.data.camera()[70:198, 180:308].astype(np.float32)
SIGMA = 10
NOISY = Gaussian(SIGMA).corrupt(CLEAN)


def compute_rmse(estimate, clean):
    return np.sqrt(np.mean((np.float64(estimate) - clean) ** 2))


@pytest.mark.parametrize("noise", [None, Gaussian(SIGMA)])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_fireflies_are_removed_without_a_halo(dtype, noise):
    rng = np.random.default_rng(0)
    excess = (rng.random(CLEAN.shape) < 0.005) * rng.uniform(30, 300, CLEAN.shape) * SIGMA
    noisy = (NOISY + excess).round().astype(dtype)
    change = denoise(noisy, noise) - denoise(NOISY.round().astype(dtype), noise).astype(float)
    halo_mask = skimage.morphology.dilation(excess > 0, np.ones((3, 3))) & (excess == 0)
    assert np.abs(change[excess > 0]).sum() < 0.1 * excess.sum()
    assert compute_rmse(change[halo_mask], 0) < 0.5 * SIGMA
    assert estimate_noise(noisy).sigma == pytest.approx(SIGMA, rel=0.15)


@pytest.mark.parametrize("noise", [None, Gaussian(SIGMA)])
@pytest.mark.parametrize("value", [60000, 1e8, -3.4e38])
def test_one_extreme_pixel_does_not_change_the_result(value, noise):
    noisy = NOISY.copy()
    noisy[50, 60] = value
    assert compute_rmse(denoise(noisy, noise), CLEAN) < 1.01 * compute_rmse(denoise(NOISY, noise), CLEAN)


def test_an_outlier_does_not_reach_the_neighboring_planes():
    noisy = Gaussian(SIGMA).corrupt(np.stack([CLEAN[:64, :64]] * 3))
    expected = denoise(noisy, Gaussian(SIGMA))
    noisy[1, 30, 30] = 1e8
    assert np.abs(denoise(noisy, Gaussian(SIGMA)) - expected).max() < 2 * SIGMA


@pytest.mark.parametrize("peak", [20, 100, 10_000])
@pytest.mark.parametrize("width", [0.5, 0.7, 1.5])
def test_stars_are_not_outliers(width, peak):
    rng = np.random.default_rng(0)
    distances = np.indices((16, 16)) - 8 + rng.uniform(-0.5, 0.5, (50, 2, 1, 1))
    stars = peak * np.exp(-(distances**2).sum(axis=1) / (2 * width**2)) + rng.standard_normal((50, 16, 16))
    assert np.mean(replace_outliers(stars)[0] != stars, axis=(1, 2)).astype(bool).mean() <= 0.06


@pytest.mark.parametrize("line", [np.eye(64), np.eye(64)[::-1], np.arange(64) == 20], ids=["down", "up", "vertical"])
def test_thin_lines_are_not_outliers(line):
    assert replace_outliers(Gaussian(1).corrupt(100.0 * np.broadcast_to(line, (1, 64, 64))))[1] is None
