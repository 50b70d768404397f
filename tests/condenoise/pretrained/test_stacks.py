"""What the default methods gain from the neighboring planes of a stack."""

import numpy as np
import pytest
import skimage

from condenoise import (
    CameraNoise,
    Correlated,
    Gaussian,
    denoise,
)
from study import images
from tests.condenoise.helpers import compute_rmse

CAMERA = images.load_image("camera")[70:198, 180:308]


def create_stack(kind, channel_count=1):
    """Five clean planes as (planes, height, width, channels)."""
    image = skimage.data.astronaut()[..., :channel_count].astype(float)
    corners = {
        "static": [(100, 150)] * 5,
        "moving": [(100 + 4 * step, 150 - 7 * step) for step in range(-2, 3)],
        "unrelated": [(330, 20), (0, 400), (100, 150), (380, 300), (200, 0)],
    }
    return np.stack([image[top : top + 96, left : left + 96] for top, left in corners[kind]])


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize(("kind", "min_gain"), [("static", 2.5), ("moving", 1.5), ("unrelated", -0.1)])
def test_neighboring_planes_help_where_they_show_the_same_scene(kind, min_gain, channel_count):
    clean = create_stack(kind, channel_count)
    noisy = Gaussian(30).corrupt(clean)
    stacked, single = denoise(noisy, Gaussian(30), channel_axis=-1)[2], denoise(noisy[2], Gaussian(30), channel_axis=-1)
    assert 20 * np.log10(compute_rmse(single, clean[2]) / compute_rmse(stacked, clean[2])) > min_gain


@pytest.mark.parametrize("noise", [Gaussian(20), Correlated(15, blur=0.7), CameraNoise(15, blur=0.7)])
def test_duplicate_planes_are_denoised_as_one_plane_is(noise):
    noisy = noise.corrupt(CAMERA.astype(float))
    np.testing.assert_allclose(denoise(np.stack([noisy] * 3), noise)[1], denoise(noisy, noise), atol=0.01)


def test_a_flash_in_one_plane_stays_there():
    clean = np.full((5, 64, 64), 100.0)
    clean[2] += 60 * np.exp(-(np.hypot(*np.indices((64, 64)) - 32) ** 2) / 8)
    noisy = Gaussian(10).corrupt(clean)
    single_peak = denoise(noisy[2], Gaussian(10))[32, 32]
    assert single_peak > 140
    np.testing.assert_allclose(denoise(noisy, Gaussian(10))[:, 32, 32], [100, 100, single_peak, 100, 100], atol=2)


def test_faint_flashes_keep_their_flux():
    squared_distances = ((np.indices((128, 128)) % 32 - 15.7) ** 2).sum(axis=0)
    flashes = 30 * np.exp(-squared_distances / (2 * 1.27**2))  # a peak of 3σ, 3 pixels wide at half of it
    noisy = Gaussian(10).corrupt(np.multiply.outer([0, 0, 1, 0, 0], flashes))
    fluxes = denoise(noisy, Gaussian(10))[:, squared_distances < 16].sum(axis=1) / flashes.sum()
    np.testing.assert_allclose(fluxes, [0, 0, 1, 0, 0], atol=0.2)


def test_neighbors_lie_along_the_last_stack_axis_only():
    noisy = Gaussian(20).corrupt(np.broadcast_to(CAMERA[:48, :48], (2, 3, 48, 48)).astype(float))
    np.testing.assert_array_equal(denoise(noisy, Gaussian(20))[1], denoise(noisy[1], Gaussian(20)))


@pytest.mark.parametrize(("kind", "min_gain"), [("static", 0.3), ("unrelated", -0.1)])
def test_neighboring_planes_help_under_camera_noise_and_unrelated_ones_do_no_harm(kind, min_gain):
    clean, noise = np.moveaxis(create_stack(kind, 3), -1, 0), CameraNoise(18, blur=0.6)
    noisy = noise.corrupt(clean)
    stacked, single = denoise(noisy, noise, channel_axis=0)[:, 2], denoise(noisy[:, 2], noise, channel_axis=0)
    assert 20 * np.log10(compute_rmse(single, clean[:, 2]) / compute_rmse(stacked, clean[:, 2])) > min_gain


def test_use_neighbors_false_denoises_each_plane_alone():
    noisy = Gaussian(20).corrupt(np.stack([CAMERA[:48, :48]] * 3))
    separate = [denoise(plane, Gaussian(20)) for plane in noisy]
    np.testing.assert_array_equal(denoise(noisy, Gaussian(20), use_neighbors=False), separate)
    assert not np.array_equal(denoise(noisy, Gaussian(20)), separate)
