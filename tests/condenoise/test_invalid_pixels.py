"""Invalid pixels have no effect on valid ones, and come back as they were."""

import numpy as np
import pytest
import skimage

from condenoise import Gaussian, SaltPepper, Symmetric, denoise, estimate_noise
from tests.condenoise.helpers import compute_rmse

CLEAN = skimage.data.camera()[70:198, 180:308].astype(np.float32)
NOISY = Gaussian(15).corrupt(CLEAN)
MASKS = {
    "three pixels": np.isin(np.arange(CLEAN.size), [0, 5000, 9000]).reshape(CLEAN.shape),
    "scattered": np.random.default_rng(0).random(CLEAN.shape) < 0.05,
    "dense": np.random.default_rng(0).random(CLEAN.shape) < 0.12,
    "outside a disk": np.hypot(*np.indices(CLEAN.shape) - 60) > 55,
}


@pytest.mark.parametrize("noise", [None, Gaussian(15)])
@pytest.mark.parametrize("name", MASKS)
def test_valid_pixels_are_as_good_as_without_invalid_ones(name, noise):
    mask = MASKS[name]
    estimate = denoise(np.where(mask, np.nan, NOISY), noise)
    np.testing.assert_array_equal(np.isnan(estimate), mask)
    assert compute_rmse(estimate[~mask], CLEAN[~mask]) < 1.05 * compute_rmse(denoise(NOISY, noise)[~mask], CLEAN[~mask])


@pytest.mark.parametrize("fill_value", [np.inf, -np.inf, -9999, 0, -3.4e38])
def test_every_way_of_marking_them_gives_the_same_result(fill_value):
    mask = MASKS["outside a disk"]
    expected = np.where(mask, np.float32(fill_value), denoise(np.where(mask, np.nan, NOISY)))
    image = np.where(mask, np.float32(fill_value), NOISY)
    np.testing.assert_array_equal(denoise(image, mask=mask), expected)
    result = denoise(np.ma.MaskedArray(image, mask, fill_value=7))
    np.testing.assert_array_equal(result.data, expected)
    assert (result.mask == mask).all()
    assert result.fill_value == 7


def test_sigma_is_estimated_from_the_valid_pixels():
    mask = MASKS["outside a disk"]
    assert estimate_noise(np.where(mask, -9999, NOISY), mask=mask).sigma == pytest.approx(15, rel=0.1)


@pytest.mark.parametrize(("clean", "noise"), [(CLEAN // 64, Symmetric(0.15)), (CLEAN, SaltPepper(0.2, (0, 255)))])
def test_discrete_noise_is_detected_beside_masked_pixels(clean, noise):
    mask = MASKS["outside a disk"]
    noisy = np.where(mask, -32768, noise.corrupt(clean)).astype(np.int16)
    estimate = denoise(noisy, mask=mask)
    assert (estimate[mask] == -32768).all()
    assert compute_rmse(estimate[~mask], clean[~mask]) < compute_rmse(noisy[~mask], clean[~mask]) / 2


@pytest.mark.parametrize("channel_axis", [0, -1])
def test_a_mask_without_the_channel_or_stack_axes_is_broadcast(channel_axis):
    mask = MASKS["scattered"][:32, :40]
    noisy = np.moveaxis(Gaussian(15).corrupt(np.broadcast_to(CLEAN[:32, :40], (3, 2, 32, 40))), 0, channel_axis)
    is_unchanged = denoise(noisy, Gaussian(15), channel_axis=channel_axis, mask=mask) == noisy
    assert (np.moveaxis(is_unchanged, channel_axis, 0) == mask).all()


def test_an_invalid_plane_or_image_is_returned_unchanged():
    stack = np.stack([NOISY, np.full_like(NOISY, np.nan)])
    estimate = denoise(stack, Gaussian(15))
    assert np.isnan(estimate[1]).all()
    assert compute_rmse(estimate[0], CLEAN) < 9
    assert np.isnan(denoise(stack[1])).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.zeros(CLEAN.shape)}, "must be boolean"),
        ({"mask": np.ones((3, 3), bool)}, r"shape \(3, 3\)"),
        ({"mask": MASKS["three pixels"], "method": "ksvd"}, "3 non-finite or masked pixels"),
    ],
)
def test_an_unusable_mask_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        denoise(NOISY, Gaussian(15), **options)


SMALL_STACK = Gaussian(15).corrupt(np.full((2, 12, 14, 3), 100.0))
SMALL_MASKS = np.random.default_rng(0).random((2, 12, 14)) < 0.1


@pytest.mark.parametrize(
    "mask",
    [SMALL_MASKS, SMALL_MASKS[:1], SMALL_MASKS[0], SMALL_MASKS[0].tolist(), list(SMALL_MASKS), SMALL_MASKS.tolist()],
    ids=["stack", "stack of one", "plane", "list of rows", "list of planes", "nested lists"],
)
@pytest.mark.parametrize("channel_axis", [None, -1])
def test_a_list_of_images_accepts_the_masks_of_a_stack(channel_axis, mask):
    noisy = SMALL_STACK if channel_axis else SMALL_STACK[..., 0]
    is_unchanged = denoise(list(noisy), Gaussian(15), channel_axis=channel_axis, mask=mask) == noisy
    assert ((is_unchanged.all(axis=-1) if channel_axis else is_unchanged) == np.asarray(mask)).all()


def test_a_wrong_number_of_masks_raises_value_error():
    with pytest.raises(ValueError, match="mask has 3 items, but image has 2"):
        denoise(list(SMALL_STACK[..., 0]), Gaussian(15), mask=[SMALL_MASKS[0]] * 3)


@pytest.mark.parametrize("channel_axis", [None, 0], ids=["images", "channels"])
def test_a_list_of_masked_arrays_keeps_its_masks_and_fill_value(channel_axis):
    noisy = np.ma.MaskedArray(np.where(SMALL_MASKS, -9999, SMALL_STACK[..., 0]), SMALL_MASKS, fill_value=7)
    result = denoise(list(noisy), Gaussian(15), channel_axis=channel_axis)
    np.testing.assert_array_equal(result.mask, SMALL_MASKS)
    np.testing.assert_array_equal(result.data == -9999, SMALL_MASKS)
    assert result.fill_value == 7


def test_an_invalid_channel_is_not_checked_against_the_levels():
    assert np.isnan(denoise(np.full((9, 9), np.nan), Symmetric(0.1, (1, 2)))).all()
