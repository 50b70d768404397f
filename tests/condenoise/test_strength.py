"""`strength`, for each kind of noise."""

from itertools import pairwise

import numpy as np
import pytest
import skimage

from condenoise import CameraNoise, Gaussian, Mixed, Rician, SaltPepper, Symmetric, denoise

GRAY = skimage.data.camera()[100:148, 200:256]
COLOR = skimage.data.astronaut()[80:112, 180:220]
LEVELS = GRAY // 64 * 85
RUNS = np.cumsum(np.random.default_rng(0).random(3000) < 0.1) % 2
STRENGTHS = (0, 0.3, 0.7, 0.99, 1, 1.01, 1.5, 3)
CASES = {
    "gaussian": (GRAY.astype(np.float32), Gaussian(20), {}),
    "color": (COLOR, CameraNoise(15, blur=0.6), {"channel_axis": -1}),
    "rician": (GRAY, Rician(20), {}),
    "mixed": (GRAY, Mixed(Gaussian(15), SaltPepper(0.1, (0, 255))), {}),
    "impulses": (GRAY // 8 * 8, SaltPepper(0.3, range(0, 256, 8)), {"method": "imsm"}),
    "symbols": (LEVELS // 170, Symmetric(0.2), {"method": "dude", "k": 1}),
    "sequence": (RUNS, Symmetric(0.05), {"method": "dude", "k": 2}),
}


def compute_distance(first, second):
    return np.abs(np.subtract(first, second, dtype=float)).mean()


def compute_roughness(image):
    return np.abs(np.diff(image.astype(float), axis=0)).mean()


@pytest.mark.parametrize("case", CASES)
def test_strength_is_monotonic_and_continuous(case):
    clean, noise, options = CASES[case]
    noisy = noise.corrupt(clean)
    results = {strength: denoise(noisy, noise, strength=strength, **options) for strength in STRENGTHS}
    np.testing.assert_array_equal(results[0], noisy, strict=True)
    distances = [compute_distance(result, noisy) for result in results.values()]
    assert all(later > earlier - 1e-3 * distances[-1] for earlier, later in pairwise(distances))
    roughness = [compute_roughness(results[strength]) for strength in (0, 0.3, 0.7, 1, 1.5, 3)]
    assert roughness == sorted(roughness, reverse=True)
    assert roughness[0] > roughness[1] > roughness[3] > roughness[4]
    for strength in (0.99, 1.01):
        assert compute_distance(results[strength], results[1]) < 0.03 * distances[-1]
    if isinstance(noise, SaltPepper | Symmetric):
        assert all(np.isin(result, noise.get_alphabet(noisy)).all() for result in results.values())


def test_a_strength_above_1_smooths_without_inverting_the_noise():
    clean = np.repeat([[50.0, 200.0]], 24, axis=1).repeat(48, axis=0)
    noisy = Gaussian(15).corrupt(clean)
    best, smooth = (denoise(noisy, Gaussian(15), strength=strength) for strength in (1, 2))
    assert best.min() <= smooth.min() < smooth.max() <= best.max()
    assert smooth[:, :16].std() < best[:, :16].std()
    assert np.mean(smooth[:, 24] - smooth[:, 23]) > 120


def test_the_changes_to_symbols_are_nested():
    noisy = Symmetric(0.2).corrupt(LEVELS)
    weak, medium, best = (denoise(noisy, Symmetric(0.2), method="dude", strength=value) for value in (0.25, 0.5, 1))
    for first, second in pairwise([weak, medium, best]):
        assert np.all((first == noisy) | (first == second))
    assert (medium != noisy).sum() == round((best != noisy).sum() / 2)


def test_smoothing_does_not_cross_the_items_of_a_list():
    items = ["a" * 30, "b", "a" * 30] * 20 + ["b" * 30] * 20
    assert denoise(items, Symmetric(0.1), method="dude", k=2, strength=3) == items


@pytest.mark.parametrize("strength", [0, 0.5, 2])
def test_invalid_pixels_have_no_effect(strength):
    noisy = Gaussian(20).corrupt(GRAY[:32, :32].astype(float))
    mask = np.tri(32, k=-20, dtype=bool)
    expected = denoise(np.where(mask, np.nan, noisy), Gaussian(20), strength=strength)
    result = denoise(np.where(mask, 1e6, noisy), Gaussian(20), strength=strength, mask=mask)
    np.testing.assert_array_equal(np.isnan(expected), mask)
    np.testing.assert_array_equal(result, np.where(mask, 1e6, expected))


@pytest.mark.parametrize("noise", [Gaussian(0), Rician(0), Symmetric(0), SaltPepper(0)])
def test_an_image_with_no_noise_is_not_smoothed(noise):
    np.testing.assert_array_equal(denoise(LEVELS, noise, strength=3), LEVELS)


@pytest.mark.parametrize("strength", [-0.1, 50, np.nan, np.inf, "2", None, True])
def test_an_invalid_strength_is_refused(strength):
    with pytest.raises((ValueError, TypeError), match=r"strength must be (a number|from 0 to 10), not"):
        denoise(GRAY, strength=strength)
