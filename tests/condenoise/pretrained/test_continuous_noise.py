"""The default method for continuous noise that a model describes."""

import numpy as np
import pytest
import skimage
from hypothesis import given, settings
from hypothesis import strategies as st

from condenoise import (
    CameraNoise,
    Correlated,
    Gaussian,
    Mixed,
    PoissonGaussian,
    SaltPepper,
    Symmetric,
    denoise,
    estimate_noise,
)
from study import images
from tests.condenoise.helpers import compute_rmse

CAMERA = images.load_image("camera")[70:198, 180:308]
COLOR = skimage.data.astronaut()[60:156, 170:266]
WIDE_CAMERA = images.load_image("camera")[:224, 140:364]  # blurred noise is detected only in flat areas
RAMP = np.add.outer(np.linspace(40, 120, 96), np.linspace(0, 100, 96))


def test_gaussian_noise_is_removed_without_a_given_sigma():
    noisy = Gaussian(15).corrupt(RAMP)
    assert estimate_noise(noisy).sigma == pytest.approx(15, rel=0.1)
    assert compute_rmse(denoise(noisy), RAMP) < 3
    np.testing.assert_array_equal(denoise(noisy, Gaussian(0)), noisy)


@pytest.mark.parametrize("clean", [CAMERA, RAMP, CAMERA > 100, *(np.full((10, 10), level) for level in (0, 1, 255))])
def test_a_clean_image_is_nearly_unchanged(clean):
    assert compute_rmse(denoise(clean), clean) <= 0.004 * np.ptp(clean.astype(float))


@pytest.mark.parametrize(
    ("scale", "shift", "dtype"), [(1 / 255, 0, "f4"), (1, -3000, ">f4"), (16, 0, ">u2"), (1, 1e9, "f8")]
)
def test_units_and_storage_do_not_matter(scale, shift, dtype):
    noisy = Gaussian(25).corrupt(CAMERA)
    estimate = denoise((noisy * float(scale) + shift).astype(dtype), Gaussian(25 * scale))
    assert estimate.dtype == dtype
    assert np.abs((estimate.astype(float) - shift) / scale - denoise(noisy, Gaussian(25))).max() < 1.5


def test_all_bits_are_preserved():
    clean = np.linspace(0, 16383, 96 * 96).reshape(96, 96).astype(np.uint16)
    noisy = Gaussian(40).corrupt(clean)
    assert compute_rmse(denoise(noisy, Gaussian(40)), clean) < 20
    with pytest.raises(ValueError, match="levels"):
        denoise(noisy, Symmetric(0.1))


def test_an_edge_between_black_and_white_does_not_wrap():
    clean = np.tile(np.repeat(np.uint8([0, 255]), 24), (48, 1))
    assert np.abs(denoise(Gaussian(25).corrupt(clean), Gaussian(25)) - clean.astype(int)).max() < 40


def test_stars_far_brighter_than_the_noise_keep_their_values():
    points = np.zeros((64, 64))
    points[10::16, 7::16] = 100_000
    clean = 100 + skimage.filters.gaussian(points, 0.5)
    estimate = denoise(Gaussian(3).corrupt(clean), Gaussian(3))
    assert np.abs(estimate - clean).max() < 25
    assert compute_rmse(estimate, clean) < 3


@settings(max_examples=25)
@given(
    st.integers(1, 53),
    st.integers(1, 53),
    st.sampled_from(["u1", ">u2", "i2", "f2", ">f4", "f8"]),
    st.sampled_from([1, -1, 2]),
    st.sampled_from(
        [Gaussian(10), PoissonGaussian(1, 2), SaltPepper(0.2), Correlated(5, 3, 3, 1), CameraNoise(9), None]
    ),
)
def test_any_shape_dtype_and_stride_gives_the_result_of_a_copy(height, width, dtype, step, noise):
    view = Gaussian(10).corrupt(CAMERA).astype(dtype).T[::step, ::step][:height, :width]
    view.flags.writeable = False
    options = {"method": "imsm"} if isinstance(noise, SaltPepper) and len(np.unique(view)) <= 16 else {}
    estimate = denoise(view, noise, **options)
    assert (estimate.shape, estimate.dtype) == (view.shape, view.dtype)
    assert np.isfinite(estimate).all()
    np.testing.assert_array_equal(estimate, denoise(view.copy(), noise, **options))


@pytest.mark.parametrize("noise", [Gaussian(20), SaltPepper(0.4), CameraNoise(15, blur=0.7)])
@pytest.mark.parametrize("clean", [RAMP, CAMERA[:99, :115].astype(float)])
def test_tiles_leave_no_seams(noise, clean):
    noisy = noise.corrupt(clean)
    assert compute_rmse(denoise(noisy, noise, tile=32), denoise(noisy, noise)) < 0.25


@pytest.mark.parametrize("level", [5, 250])
@pytest.mark.parametrize("noise", [Gaussian(25), None])
def test_clipping_leaves_no_bias(level, noise):
    noisy = Gaussian(25).corrupt(np.full((96, 96), level, np.uint8))
    assert abs(noisy.mean() - level) > 7
    assert denoise(noisy, noise).mean() == pytest.approx(level, abs=1.5)


def test_photon_noise_is_removed_from_dark_and_bright_alike():
    clean = np.tile(np.repeat([5.0, 200.0], 64), (128, 1))
    estimate = denoise(np.random.default_rng(0).poisson(clean).astype(float))
    assert compute_rmse(estimate[:, :60], 5) < 0.2 * 5**0.5
    assert compute_rmse(estimate[:, 68:], 200) < 0.2 * 200**0.5


@pytest.mark.parametrize(
    ("clean", "noise", "max_ratio"),
    [
        (np.full((64, 64), 100.0), Correlated(5, rows=10), 0.5),
        (CAMERA, Correlated(5, columns=6), 0.7),
        (WIDE_CAMERA, Correlated(12, blur=1), 0.8),
        (CAMERA, Mixed(Gaussian(15), SaltPepper(0.2, (0, 255))), 0.15),
        (CAMERA[:64, :64], SaltPepper(0.6, (0, 255)), 0.1),
        (CAMERA.astype(np.uint16) * 16, SaltPepper(0.3, (0, 4095)), 0.1),
    ],
)
def test_other_noise_is_reduced_whether_given_or_estimated(clean, noise, max_ratio):
    noisy = noise.corrupt(clean)
    assert compute_rmse(denoise(noisy, noise), clean) < max_ratio * compute_rmse(noisy, clean)
    assert compute_rmse(denoise(noisy), clean) < max_ratio * compute_rmse(noisy, clean)


def test_color_is_denoised_jointly():
    noisy = Gaussian(25).corrupt(COLOR.astype(float))
    joint = denoise(noisy, Gaussian(25), channel_axis=-1)
    separate = [denoise(channel, Gaussian(25)) for channel in np.moveaxis(noisy, -1, 0)]
    assert 20 * np.log10(compute_rmse(np.moveaxis(separate, 0, -1), COLOR) / compute_rmse(joint, COLOR)) > 1


def test_gray_stored_as_color_equals_gray_and_a_noise_free_channel_is_unchanged():
    noisy = Gaussian(20).corrupt(CAMERA.astype(float))
    estimate = denoise(np.dstack([noisy] * 3 + [CAMERA]), [Gaussian(20)] * 3 + [Gaussian(0)], channel_axis=-1)
    assert compute_rmse(estimate[..., :3], denoise(noisy, Gaussian(20))[..., None]) < 0.5
    np.testing.assert_array_equal(estimate[..., 3], CAMERA)


@pytest.mark.parametrize("noise", [PoissonGaussian(0.04, 0, offset=74), PoissonGaussian(1, 0.5, offset=100)])
def test_pixels_far_below_the_black_level_are_not_raised_to_it(noise):
    noisy, is_dark = noise.corrupt(CAMERA.astype(float)), noise.offset - 10 > CAMERA
    assert is_dark.mean() > 0.2
    assert compute_rmse(denoise(noisy, noise)[is_dark], CAMERA[is_dark]) <= 1.1 * noise.sigma


def test_a_dim_spot_in_one_of_two_channels_does_not_leak_into_the_other():
    noisy = Gaussian(10).corrupt(np.stack([CAMERA, CAMERA.T]).astype(float))
    separate = np.stack([denoise(channel, Gaussian(10)) for channel in noisy])
    np.testing.assert_array_equal(denoise(noisy, Gaussian(10), channel_axis=0), separate)
    assert not np.array_equal(denoise(noisy, Gaussian(10), channel_axis=0, joint_channels=True), separate)


@pytest.mark.parametrize("noise", [Gaussian(20), CameraNoise(15, blur=0.7)])
def test_joint_channels_false_denoises_rgb_separately(noise):
    noisy = noise.corrupt(np.moveaxis(COLOR[:48, :48], -1, 0))
    separate = [denoise(channel, noise) for channel in noisy]
    np.testing.assert_array_equal(denoise(noisy, noise, channel_axis=0, joint_channels=False), separate)


@pytest.mark.parametrize("noise", [Gaussian(15), CameraNoise(15, blur=0.7)])
@pytest.mark.parametrize("is_given", [False, True])
def test_gray_under_a_color_overlay_stays_gray(noise, is_given):
    noisy = np.dstack([noise.corrupt(CAMERA)] * 3)
    noisy[40:70, 40:90] = (220, 30, 0)
    estimate = denoise(noisy, noise if is_given else None, channel_axis=-1)
    assert not np.ptp(estimate[:35], axis=-1).any()
    assert compute_rmse(estimate[:35, :, 0], CAMERA[:35]) < 0.9 * compute_rmse(noisy[:35, :, 0], CAMERA[:35])


@pytest.mark.parametrize("peak", [5000, 1e6])
def test_the_sky_around_a_bright_star_is_flat(peak):
    radii = np.hypot(*np.indices((128, 128)) - 64)
    clean = 100 + peak * np.exp(-(radii**2) / 4.5)
    estimate = denoise(np.random.default_rng(0).poisson(clean).astype(float))
    assert compute_rmse(estimate[(radii > 10) & (radii < 40)], 100) < 1  # a tenth of the noise


def test_point_sources_keep_their_flux_peak_and_position():
    offsets = np.indices((128, 128)) % 32 - 16.3
    sources = 200 * np.exp(-(offsets**2).sum(axis=0) / (2 * 1.3**2))
    excess = (denoise(np.random.default_rng(0).poisson(100 + sources).astype(float)) - 100) * (sources > 1)
    assert excess.sum() == pytest.approx(sources.sum(), rel=0.05)
    assert excess[16::32, 16::32].mean() == pytest.approx(sources.max(), rel=0.06)
    assert np.abs((excess * offsets).sum(axis=(1, 2)) / excess.sum()).max() < 0.05
