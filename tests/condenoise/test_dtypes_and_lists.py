"""The range and the precision of the output's dtype, and lists of images."""

import numpy as np
import pytest
import skimage

from condenoise import Gaussian, PoissonGaussian, denoise
from condenoise._utils.arrays import saturate_cast
from tests.condenoise.helpers import compute_rmse

CAMERA = skimage.data.camera()[::4, ::4]


@pytest.mark.parametrize("source_dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "i4", "u4", "i8", "u8"])
def test_values_beyond_an_integer_range_are_clipped(dtype, source_dtype):
    limits = np.iinfo(dtype)
    with np.errstate(over="ignore"):
        values = np.array([-np.inf, 1.4, float(limits.max + 1), np.inf]).astype(source_dtype)
    assert saturate_cast(values, np.dtype(dtype)).tolist() == [limits.min, 1, limits.max, limits.max]


@pytest.mark.parametrize("dtype", [np.uint64, np.int64])
def test_an_image_near_the_top_of_64_bits_does_not_wrap(dtype):
    maximum = np.iinfo(dtype).max
    noisy = Gaussian(2.0**55).corrupt(np.full((48, 48), maximum, dtype))
    assert denoise(noisy, Gaussian(2.0**55)).min() > 0.99 * maximum


@pytest.mark.parametrize("noise", [None, PoissonGaussian(1, 0)])
@pytest.mark.parametrize("divisor", [650, 200])
def test_sparse_counts_survive_as_floats_and_are_refused_as_integers(divisor, noise):
    clean = CAMERA / divisor
    counts = np.random.default_rng(0).poisson(clean).astype(np.uint16)
    with pytest.raises(ValueError, match="convert the image to floats"):
        denoise(counts, noise)
    estimate = denoise(counts.astype(np.float32), noise)
    assert estimate.mean() == pytest.approx(clean.mean(), rel=0.05)
    assert compute_rmse(estimate, clean) < clean.std()


def test_each_image_of_a_list_has_its_own_noise():
    noisy = [Gaussian(sigma).corrupt(CAMERA) for sigma in (4, 30)]
    estimates = denoise(noisy)
    np.testing.assert_array_equal(estimates, np.stack(list(map(denoise, noisy))), strict=True)
    for estimate, image in zip(estimates, noisy, strict=True):
        assert compute_rmse(estimate, CAMERA) < compute_rmse(image, CAMERA)


def test_a_list_of_different_shapes_gives_a_list():
    noisy = [Gaussian(20).corrupt(skimage.data.astronaut()[:size, :40]) for size in (32, 48)]
    for estimate, image in zip(denoise(noisy, Gaussian(20), channel_axis=-1), noisy, strict=True):
        np.testing.assert_array_equal(estimate, denoise(image, Gaussian(20), channel_axis=-1))


@pytest.mark.parametrize("channel_axis", [0, -3])
def test_a_list_along_the_channel_axis_is_one_image(channel_axis):
    noisy = np.moveaxis(Gaussian(20).corrupt(skimage.data.astronaut()[:32, :40]), -1, 0)
    expected = denoise(noisy, Gaussian(20), channel_axis=0)
    np.testing.assert_array_equal(denoise(list(noisy), Gaussian(20), channel_axis=channel_axis), expected)
