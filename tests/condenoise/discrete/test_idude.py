import numpy as np
import pytest
from skimage import data

from condenoise import Channel, SaltPepper, Symmetric, denoise
from condenoise.discrete.idude import (
    estimate_biases,
    estimate_error_histograms,
    extract_canonical_contexts,
    predict_pixels,
    shift_histograms,
)

CAMERA = data.camera()[100:228, 200:328]


def compute_mse(clean, estimate):
    return np.mean((estimate.astype(float) - clean) ** 2)


def test_prediction_follows_an_edge_and_ignores_the_pixel_itself():
    image = np.float32(np.indices((9, 9))[1] > 4) * 200
    np.testing.assert_allclose(predict_pixels(image, 3), image, atol=0.01)
    noisy = np.random.default_rng(0).random((9, 9), np.float32)
    changed = noisy.copy()
    changed[4, 4] = 100
    assert predict_pixels(changed, 3)[4, 4] == predict_pixels(noisy, 3)[4, 4]


def test_canonical_context_is_invariant_to_orientation_and_brightness():
    image = np.random.default_rng(0).random((5, 5), np.float32)
    first, *others = (
        extract_canonical_contexts(variant, predict_pixels(variant, 3), k=2)[12]
        for variant in (image, image.T, np.rot90(image), image[::-1] + 7)
    )
    np.testing.assert_allclose(others, [first] * 3, atol=1e-5)


def test_bias_is_the_shrunken_mean_error_of_the_samples_in_a_class():
    errors = np.array([2.0, 4, 100, 6])
    biases = estimate_biases(errors, np.array([0, 0, 0, 3]), np.array([True, True, False, True]), pseudocount=1)
    np.testing.assert_allclose(biases, [2, 2, 2, 3])


def test_channel_inversion_recovers_the_clean_error_distribution():
    rng = np.random.default_rng(0)
    centers = rng.integers(1, 6, 100_000)
    clean = centers + rng.choice([-1, 0, 2], len(centers), p=[0.2, 0.5, 0.3])
    noise = Symmetric(0.3, 8)
    inverse = np.linalg.inv(noise.get_transition_matrix(8))
    (histogram,) = estimate_error_histograms(noise.corrupt(clean), centers, np.zeros_like(centers), inverse)
    np.testing.assert_allclose(histogram / len(centers), np.pad([0.2, 0.5, 0, 0.3], (6, 5)), atol=0.01)


def test_shifted_histogram_accumulates_out_of_range_errors_at_the_extremes():
    cumulative = np.cumsum([[1, 2, 4, 8, 16]], axis=1)
    shifted = shift_histograms(cumulative, np.zeros(3, int), np.arange(3))
    assert shifted.tolist() == [[7, 8, 16], [3, 4, 24], [1, 2, 28]]


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_idude_improves_on_its_prefilter_and_keeps_uncorrupted_pixels(rate):
    noise = SaltPepper(rate, 256)
    noisy = noise.corrupt(CAMERA)
    estimate = denoise(noisy, noise, method="idude", iterations=3, passes=20)
    assert compute_mse(CAMERA, estimate) < 0.8 * compute_mse(CAMERA, denoise(noisy, noise, method="imsm", passes=20))
    is_uncorrupted = ~np.isin(noisy, [0, 255])
    np.testing.assert_array_equal(estimate[is_uncorrupted], CAMERA[is_uncorrupted])


def test_saturated_regions_are_preserved():
    clean = CAMERA.copy()
    clean[:40] = 0
    clean[-40:] = 255
    estimate = denoise(SaltPepper(0.3, 256).corrupt(clean), SaltPepper(0.3, 256), method="idude", iterations=3)
    assert estimate[:36].mean() < 1
    assert estimate[-36:].mean() > 254


@pytest.mark.parametrize(
    ("clean", "noise"),
    [
        (CAMERA // 8, Symmetric(0.2, 32)),
        (CAMERA // 128, SaltPepper(0.3)),
        (CAMERA // 128, Channel([[0.7, 0, 0.3], [0, 0.7, 0.3]])),
    ],
)
def test_other_channels_are_inverted(clean, noise):
    noisy = noise.corrupt(clean)
    estimate = denoise(noisy, noise, method="idude", loss="squared", iterations=2)
    assert compute_mse(clean, estimate) < compute_mse(clean, noisy) / 3


def test_sequence_is_rejected():
    with pytest.raises(ValueError, match="two axes"):
        denoise(CAMERA.ravel(), SaltPepper(0.1), method="idude")
