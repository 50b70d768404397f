"""The default method for camera noise."""

import io

import numpy as np
import pytest
import skimage
from PIL import Image

from condenoise import (
    CameraNoise,
    Correlated,
    denoise,
    estimate_noise,
)
from study import images
from tests.condenoise.helpers import compute_rmse


def add_camera_like_noise(clean):
    """Fine noise in the luma and coarse noise in each channel, then JPEG."""
    luma = Correlated(10, blur=0.6).corrupt(np.zeros(clean.shape[:2]))
    chroma = Correlated(6, blur=1.5).corrupt(np.zeros((3, *clean.shape[:2])), seed=1)
    noisy, buffer = (clean + np.moveaxis(luma + chroma, 0, -1)).clip(0, 255).round().astype(np.uint8), io.BytesIO()
    Image.fromarray(noisy).save(buffer, "JPEG", quality=92, subsampling=0)
    return np.array(Image.open(buffer))


def test_camera_noise_is_detected_and_removed_in_any_units():
    clean = skimage.data.astronaut()[:192, 128:320]
    noisy = add_camera_like_noise(clean)
    assert {type(model) for model in estimate_noise(noisy, channel_axis=-1)} == {CameraNoise}
    estimate = denoise(noisy, channel_axis=-1)
    assert compute_rmse(estimate, clean) < 0.7 * compute_rmse(noisy, clean)
    assert compute_rmse((denoise(noisy * 1e-3 - 5, channel_axis=-1) + 5) * 1e3, estimate) < 0.5


def test_an_opaque_alpha_channel_does_not_change_the_colors():
    noisy = add_camera_like_noise(skimage.data.astronaut()[:128, 128:256])
    estimate = denoise(np.dstack([noisy, np.full((128, 128), 255, np.uint8)]), channel_axis=-1)
    np.testing.assert_array_equal(estimate[..., :3], denoise(noisy, channel_axis=-1))
    assert (estimate[..., 3] == 255).all()


@pytest.mark.needs_images
@pytest.mark.parametrize("scene", ["7_", "15_", "33_"])
def test_clipped_phone_noise_is_not_taken_for_impulses(scene):
    noisy, clean = images.load_pair("sidd", next(pair for pair in images.list_pairs("sidd") if pair.startswith(scene)))
    assert {type(model) for model in estimate_noise(noisy, channel_axis=-1)} == {CameraNoise}
    assert compute_rmse(denoise(noisy, channel_axis=-1), clean) < compute_rmse(noisy, clean) / 2


def test_clipped_shadows_are_not_darkened():
    noisy = add_camera_like_noise(np.full((128, 128, 3), 8))
    assert denoise(noisy, CameraNoise(12, blur=0.6), channel_axis=-1).mean() > noisy.mean() - 0.3
