"""Bayer mosaics and enlarged images are recognized."""

import numpy as np
import pytest
import skimage
from PIL import Image

from condenoise import Correlated, Gaussian, PoissonGaussian, denoise, estimate_noise
from condenoise._utils.metrics import compute_psnr
from condenoise.estimation.sampling import find_subgrids

CAMERA = skimage.data.camera()[70:166, 180:276]


def compute_gain(estimate, noisy, clean):
    return compute_psnr(clean, estimate, 1) - compute_psnr(clean, noisy, 1)


def make_mosaic(shape, pattern, gains):
    color = skimage.data.astronaut()[20 : 20 + shape[0], 100 : 100 + shape[1]] * np.array(gains)
    channels = np.tile(pattern, shape)[: shape[0], : shape[1]]
    return np.take_along_axis(color, channels[..., None], axis=2)[..., 0]


@pytest.mark.parametrize("noise", [None, PoissonGaussian(20, 0)])
@pytest.mark.parametrize(
    ("shape", "pattern", "gains"),
    [((192, 192), [[0, 1], [1, 2]], (4, 8, 5)), ((131, 97), [[1, 2], [0, 1]], (8, 8, 4))],
)
def test_a_mosaic_keeps_its_color(shape, pattern, gains, noise):
    clean = make_mosaic(shape, pattern, gains).astype(np.uint16)
    noisy = PoissonGaussian(20, 0).corrupt(clean)
    estimate = denoise(noisy, noise)
    assert compute_gain(estimate, noisy, clean) > 4
    for row, column in np.ndindex(2, 2):
        assert estimate[row::2, column::2].mean() == pytest.approx(clean[row::2, column::2].mean(), rel=0.01)


@pytest.mark.parametrize("factor", [1.5, 2, 3])
@pytest.mark.parametrize("clean", [CAMERA, skimage.data.astronaut()[60:156, 170:266]], ids=["gray", "color"])
def test_an_enlarged_image_is_denoised_at_its_own_resolution(clean, factor):
    def enlarge(image):
        return np.array(Image.fromarray(image).resize((int(96 * factor),) * 2, Image.Resampling.NEAREST))[1:]

    channel_axis = -1 if clean.ndim == 3 else None
    noisy = enlarge(Gaussian(20).corrupt(clean))
    assert compute_gain(denoise(noisy, channel_axis=channel_axis), noisy, enlarge(clean)) > 4
    assert np.ravel(estimate_noise(noisy, channel_axis=channel_axis))[0].sigma == pytest.approx(20, rel=0.15)


@pytest.mark.parametrize("noise", [Gaussian(0), Gaussian(25), Correlated(3, rows=20), Correlated(3, columns=20)])
@pytest.mark.parametrize("name", ["camera", "brick", "grass", "text", "page", "cell"])
def test_ordinary_images_have_no_subgrids(name, noise):
    assert find_subgrids(np.pad(noise.corrupt(getattr(skimage.data, name)()), 70)[None]) == []
