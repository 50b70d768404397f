"""The default methods for salt and pepper and for symbols."""

import numpy as np
import pytest

from condenoise import (
    Channel,
    SaltPepper,
    Symmetric,
    denoise,
)
from study import images
from study.clean_inputs import draw_voronoi
from training.shapes import draw_label_image

CAMERA = images.load_image("camera")[70:198, 180:308]


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_saturated_areas_survive_and_only_extreme_pixels_change(rate):
    clean = CAMERA.clip(1, 254)
    clean[10:50, 10:60], clean[70:120, 60:110] = 0, 255
    noisy = SaltPepper(rate).corrupt(clean)
    estimate, is_certain = denoise(noisy, SaltPepper(rate)), (noisy > 0) & (noisy < 255)
    np.testing.assert_array_equal(estimate[is_certain], noisy[is_certain])
    assert np.mean(estimate[14:46, 14:56] <= 3) > 0.97
    assert np.mean(estimate[74:116, 64:106] >= 252) > 0.97


def test_inpainted_pixels_take_the_given_levels():
    noise = SaltPepper(0.3, range(0, 256, 8))
    assert not (denoise(noise.corrupt(CAMERA // 8 * 8), noise) % 8).any()


@pytest.mark.parametrize("label_count", [4, 20])
def test_labels_have_no_order_and_a_small_map_beats_dude(label_count):
    rng, noise = np.random.default_rng(3), Symmetric(0.2, label_count)
    clean = np.kron(rng.integers(label_count, size=(8, 8)), np.ones((8, 8), int))
    clean = np.where(draw_label_image(rng, 2)[:64, :64], clean, clean.T)
    noisy, permutation = noise.corrupt(clean), rng.permutation(label_count)
    error_rate = np.mean(denoise(noisy, noise) != clean)
    assert error_rate < 0.6 * np.mean(denoise(noisy, noise, method="dude") != clean)
    assert np.mean(denoise(permutation[noisy], noise) != permutation[clean]) == pytest.approx(error_rate, abs=0.004)


@pytest.mark.parametrize(("rate", "is_given"), [(0.1, False), (0.1, True), (0.5, True)])
def test_salt_and_pepper_on_many_labels_creates_no_new_label(rate, is_given):
    clean = 3 * draw_voronoi(np.random.default_rng(0), 128, 60)
    noise = SaltPepper(rate, (0, 255))
    estimate = denoise(noise.corrupt(clean), noise if is_given else None)
    assert np.isin(estimate, [*np.unique(clean), 0, 255]).all()
    assert np.mean(estimate != clean) < 0.07 * rate


def test_a_periodic_sequence_is_recovered_through_a_non_square_channel():
    clean = np.tile([0, 2, 1, 3, 3, 1, 0], 700)
    channel = Channel(np.c_[0.65 * np.eye(4) + 0.05, np.full(4, 0.15)])
    assert np.mean(denoise(channel.corrupt(clean), channel) != clean) < 0.02  # 0.005 to 0.014, by the seed
