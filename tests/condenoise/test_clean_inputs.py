"""With default settings, `denoise` leaves an input without noise alone."""

import numpy as np
import pytest

from condenoise import Gaussian, denoise
from study.clean_inputs import CONTINUOUS_GENERATORS, DISCRETE_GENERATORS, draw_inset, draw_photograph
from tests.condenoise.helpers import compute_rmse

SIZES = (32, 64, 128, 200)
# The kind, the size and the seed of inputs that resemble photon counts, impulses or grain.
BORDERLINE_CASES = [
    ("instance labels", 90, 91),
    ("instance labels", 140, 141),
    ("instance labels", 320, 321),
    ("text", 24, 25),
    ("stamped in white", 140, 141),
    ("saturated photograph", 90, 0),
    ("saturated photograph", 256, 0),
]


@pytest.mark.parametrize("kind", DISCRETE_GENERATORS)
def test_labels_and_bits_are_unchanged(kind):
    for size in SIZES:
        clean = DISCRETE_GENERATORS[kind](np.random.default_rng(size), size)
        np.testing.assert_array_equal(denoise(clean), clean, err_msg=f"size {size}")


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("kind", CONTINUOUS_GENERATORS)
def test_intensities_change_by_under_0_4_percent_of_the_range(kind, size):
    clean = CONTINUOUS_GENERATORS[kind](np.random.default_rng(size), size)
    estimate = denoise(clean, channel_axis=-1 if clean.ndim == 3 else None)
    assert compute_rmse(estimate, clean) < 0.004 * np.ptp(clean)


@pytest.mark.parametrize(("kind", "size", "seed"), BORDERLINE_CASES)
def test_inputs_that_resemble_noise_are_unchanged(kind, size, seed):
    clean = (CONTINUOUS_GENERATORS | DISCRETE_GENERATORS)[kind](np.random.default_rng(seed), size)
    np.testing.assert_array_equal(denoise(clean), clean)


DTYPE_SCALES = [(np.uint8, 1), (np.uint16, 257), (np.float32, 1 / 255)]


@pytest.mark.parametrize(("dtype", "scale"), DTYPE_SCALES)
@pytest.mark.parametrize("size", [128, 256])
def test_a_log_with_aligned_columns_is_unchanged(size, dtype, scale):
    clean = (CONTINUOUS_GENERATORS["log"](np.random.default_rng(size), size) * float(scale)).astype(dtype)
    np.testing.assert_array_equal(denoise(clean), clean)


@pytest.mark.parametrize("background", [0, 255])
def test_a_small_inset_in_a_large_background_is_unchanged(background):
    clean = draw_inset(np.random.default_rng(0), 512, background, 1 / 8)
    np.testing.assert_array_equal(denoise(clean), clean)


@pytest.mark.parametrize(("dtype", "scale"), DTYPE_SCALES)
@pytest.mark.parametrize(("size", "margin"), [(80, 25), (48, 40)], ids=["62% padding", "86% padding"])
def test_only_the_noisy_part_of_a_padded_image_changes(size, margin, dtype, scale):
    photograph = draw_photograph(np.random.default_rng(0), size)
    clean, noisy = (
        (np.pad(image, margin) * float(scale)).astype(dtype) for image in (photograph, Gaussian(15).corrupt(photograph))
    )
    padding_mask = np.pad(np.zeros((size, size), bool), margin, constant_values=True)
    estimate = denoise(noisy)
    assert compute_rmse(estimate[padding_mask], 0) < 0.004 * np.ptp(clean)
    assert compute_rmse(estimate, clean) <= compute_rmse(noisy, clean)
