"""The default method for Rician noise."""

import numpy as np
import pytest

from condenoise import Rician, denoise
from condenoise.pretrained.rician import invert_mean_magnitude

SIGMA = 10
DISTANCES = np.hypot(*(np.indices((96, 96)) - 48))


@pytest.mark.parametrize("snr", [1, 2, 9.9, 10.1, 50])
def test_the_mean_magnitude_is_inverted(snr):
    mean = Rician(1).corrupt(np.full(10**6, float(snr))).mean()
    assert invert_mean_magnitude(mean) == pytest.approx(snr, abs=0.005)


@pytest.mark.parametrize("dtype", [np.float32, np.uint16])
def test_tissue_and_background_are_unbiased_at_an_snr_of_2(dtype):
    clean = (2 * SIGMA * (DISTANCES < 30)).astype(dtype)
    noisy = Rician(SIGMA).corrupt(clean)
    estimate = denoise(noisy, Rician(SIGMA))
    assert noisy[clean > 0].mean() > 1.1 * clean.max()
    assert estimate[clean > 0].mean() == pytest.approx(clean.max(), rel=0.05)
    assert estimate[DISTANCES > 35].mean() < 0.15 * SIGMA
    assert estimate.min() >= 0
