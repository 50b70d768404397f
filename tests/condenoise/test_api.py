import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condenoise import (
    CameraNoise,
    Channel,
    Correlated,
    Gaussian,
    Mixed,
    PoissonGaussian,
    Rician,
    SaltPepper,
    Symmetric,
    denoise,
)
from condenoise.registry import METHODS
from study import images

GRAY = images.load_image("camera")[100:180, 200:290]
LEVELS = GRAY // 64 * 85
CASES = {
    "auto gaussian": (GRAY, Gaussian(20), {}),
    "auto photons": (GRAY, PoissonGaussian(3, 4), {}),
    "auto correlated": (GRAY, Correlated(8, rows=10), {}),
    "auto camera": (GRAY, CameraNoise(15, blur=0.6), {}),
    "auto rician": (GRAY, Rician(20), {}),
    "auto mixed": (GRAY, Mixed(Gaussian(15), SaltPepper(0.1, (0, 255))), {}),
    "auto impulses": (GRAY, SaltPepper(0.3, (0, 255)), {}),
    "auto symbols": (LEVELS, Symmetric(0.2), {}),
    "dude": (GRAY // 128 * 255, Symmetric(0.2), {}),
    "neural_dude": (LEVELS, Symmetric(0.2), {"k": 1}),
    "cude": (LEVELS, SaltPepper(0.3), {"k": 1}),
    "imsm": (GRAY, SaltPepper(0.3, (0, 255)), {}),
    "iterated_cude": (GRAY, SaltPepper(0.3, 256), {"k": 1}),
    "idude": (GRAY, SaltPepper(0.3, 256), {"iterations": 2}),
    "mcgsm": (GRAY, Gaussian(20), {}),
    "mcgsm_clusters": (GRAY, Gaussian(20), {}),
    "ksvd": (GRAY, Gaussian(20), {"iterations": 2}),
}


def compute_mse(a, b):
    return np.mean((a.astype(float) - b) ** 2)


CASE_NAMES = [*CASES, *sorted(METHODS.keys() - {"auto", *CASES})]


@pytest.mark.parametrize("case", CASE_NAMES)
def test_method_lowers_the_error_and_keeps_shape_and_dtype(case):
    method, (clean, noise, options) = case.split()[0], CASES[case]
    noisy = noise.corrupt(clean)
    noisy.flags.writeable = False
    estimate = denoise(noisy, noise, method=method, **options)
    assert (estimate.shape, estimate.dtype) == (clean.shape, clean.dtype)
    assert compute_mse(estimate, clean) < 0.75 * compute_mse(noisy, clean)
    big_endian = np.asfortranarray(noisy.astype(">u2"))
    big_endian_estimate = denoise(big_endian, noise, method=method, **options)
    assert big_endian_estimate.dtype == big_endian.dtype
    np.testing.assert_array_equal(big_endian_estimate.clip(max=255), estimate)


@pytest.mark.parametrize("case", CASE_NAMES)
def test_method_accepts_tiny_constant_and_noise_free_images(case):
    method, (clean, noise, options) = case.split()[0], CASES[case]
    axis_options = {"channel_axis": options.get("channel_axis")}
    for height, width in [(1, 1), (1, 50), (3, 3)]:
        crop = clean[:height, :width]
        assert denoise(crop, noise, method=method, **axis_options).shape == crop.shape
    create_noise = {
        PoissonGaussian: lambda strength: PoissonGaussian(strength, strength),
        Mixed: lambda strength: Mixed(Gaussian(strength), SaltPepper(strength)),
    }.get(type(noise), type(noise))
    constant = np.full((10, 10), 7.0)
    np.testing.assert_array_equal(denoise(constant, create_noise(0.2), method=method), constant)
    np.testing.assert_array_equal(denoise(clean, create_noise(0), method=method, **options), clean)


@pytest.mark.parametrize(
    ("clean", "noise"),
    [
        (GRAY > 100, Symmetric(0.1)),
        (GRAY, SaltPepper(0.3)),
        (Gaussian(30).corrupt(GRAY * np.uint16(200)), SaltPepper(0.3)),
        (GRAY / 255, Gaussian(0.1)),
    ],
)
def test_auto_has_a_method_for_each_noise(clean, noise):
    noisy = noise.corrupt(clean, seed=1)
    assert compute_mse(denoise(noisy, noise), clean) < compute_mse(noisy, clean) / 3


@pytest.mark.parametrize("method", ["auto", "mcgsm", "ksvd"])
@pytest.mark.parametrize("sigma", [2, 10, 70])
def test_gaussian_methods_work_at_any_sigma_and_in_any_units(method, sigma):
    noisy = Gaussian(sigma).corrupt(GRAY.astype(float))
    estimate = denoise(noisy, Gaussian(sigma), method=method)
    assert compute_mse(estimate, GRAY) < compute_mse(noisy, GRAY)
    for scale, shift in [(1 / 255, -3), (257, 1000)]:
        other = denoise(noisy * scale + shift, Gaussian(sigma * scale), method=method)
        assert compute_mse((other - shift) / scale, GRAY) == pytest.approx(compute_mse(estimate, GRAY), rel=0.02)


@given(st.lists(st.integers(5, 8), min_size=3, max_size=4), st.integers(-3, 2))
def test_channels_and_stacks_are_denoised_plane_by_plane(shape, axis):
    noisy = (np.random.default_rng(0).random(shape) < 0.1).astype(np.int8)
    models = [Symmetric(0.05 * (1 + channel), 2) for channel in range(shape[axis])]
    estimate = denoise(noisy, models, method="dude", k=1, channel_axis=axis)
    for source, result, model in zip(np.moveaxis(noisy, axis, 0), np.moveaxis(estimate, axis, 0), models, strict=True):
        for index in np.ndindex(source.shape[:-2]):
            np.testing.assert_array_equal(result[index], denoise(source[index], model, method="dude", k=1))


def test_joint_channels_accepts_a_numpy_boolean():
    noisy = Gaussian(20).corrupt(np.stack([GRAY[:16, :16]] * 3))
    expected = denoise(noisy, Gaussian(20), channel_axis=0, joint_channels=False)
    np.testing.assert_array_equal(denoise(noisy, Gaussian(20), channel_axis=0, joint_channels=np.False_), expected)


def test_the_seed_changes_a_networks_result():
    noisy = Symmetric(0.2).corrupt(LEVELS)
    assert not np.array_equal(*(denoise(noisy, Symmetric(0.2), method="cude", k=1, seed=seed) for seed in (0, 1)))


def test_a_new_process_prints_nothing_and_keeps_its_random_state():
    script = """
import random, sys
import numpy as np
from condenoise import *

random.seed(0), np.random.seed(0)
image = np.arange(400).reshape(20, 20) // 100
denoise(image, Symmetric(0.1), method="dude"), denoise(image, Gaussian(0.1), method="ksvd")
denoise(image, Gaussian(0.1)), denoise(np.arange(400).reshape(20, 20), SaltPepper(0.1)), denoise(image)
denoise(image, Symmetric(0.1))
assert "tensorflow" not in sys.modules
denoise(image, Symmetric(0.1), method="cude", k=1), denoise(image, Gaussian(0.1), method="mcgsm")
assert random.random() == random.Random(0).random() and np.random.rand() == np.random.RandomState(0).rand()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("image", "noise", "options", "message"),
    [
        (LEVELS, Symmetric(0.1, 4), {}, "outside the alphabet"),
        ([0, 1, -1], Channel(np.eye(2)), {}, "outside the alphabet"),
        ([0, 1, 0.5], Channel(np.eye(2)), {}, "outside the alphabet"),
        ([0, 1], Symmetric(0.5), {}, "no right inverse"),
        (GRAY, SaltPepper(1), {}, "no right inverse"),
        (np.arange(6), Symmetric(0.1), {"method": "neural_dude"}, 'method="cude"'),
        (GRAY, SaltPepper(0.1), {"method": "neural_dude"}, 'method="cude"'),
        (np.arange(300), Symmetric(0.1), {}, "300 levels"),
        (LEVELS, Symmetric(0.1), {"method": "bm3d"}, "unknown method"),
        (LEVELS, Symmetric(0.1), {"order": 2}, "no option 'order'; its options are k, loss"),
        (LEVELS, Symmetric(0.1), {"k": 0}, "at least 1"),
        (LEVELS, Symmetric(0.1), {"k": 1.5}, "integer"),
        (LEVELS, Symmetric(0.1), {"k": 40}, "lower it"),
        (LEVELS, Symmetric(0.1), {"seed": -1}, "seed"),
        (LEVELS, Symmetric(0.1), {"loss": "l1"}, "hamming"),
        (LEVELS, Symmetric(0.1), {"loss": np.ones((3, 3))}, "a row for each"),
        (LEVELS, Symmetric(0.1), {"loss": np.ones((4, 5))}, "a column for each"),
        (GRAY, SaltPepper(0.1), {"method": "iterated_cude", "rule": "best"}, "mended"),
        (GRAY, SaltPepper(0.1), {"k": 2}, "no option 'k'"),
        (GRAY, Gaussian(5), {"loss": "squared"}, "no option 'loss'"),
        (GRAY, None, {"sigma": 15}, r"denoise\(image, Gaussian\(15\)\)"),
        (GRAY, None, {"rate": 0.1, "method": "imsm"}, r"SaltPepper\(0.1\)"),
        (GRAY, Rician(5), {"method": "ksvd"}, "needs Gaussian"),
        (GRAY, Gaussian(5), {"tile": 0}, "tile must be at least"),
        (GRAY, Gaussian(5), {"out": GRAY}, "share memory"),
        (GRAY, Gaussian(5), {"out": np.empty(GRAY.shape)}, "dtype, uint8"),
        (LEVELS, 25, {}, "noise model"),
        (LEVELS, [Symmetric(0.1)] * 2, {}, "2 noise models"),
        (GRAY, Gaussian(5), {"method": "cude"}, "needs SaltPepper"),
        (GRAY, SaltPepper(0.1), {"method": "mcgsm"}, "needs Gaussian"),
        (GRAY.ravel(), Gaussian(5), {}, "two axes"),
        (GRAY / 255, Gaussian(25), {}, "units"),
        (GRAY, Gaussian(5), {"method": "mcgsm", "steps": 0}, "at least 1"),
        ([[1, np.nan], [np.inf, 1]], Gaussian(1), {"method": "mcgsm"}, "2 non-finite"),
        (np.zeros((0, 0)), Gaussian(1), {}, "one pixel"),
        (np.zeros((4, 4), complex), Gaussian(1), {}, "complex"),
        (np.zeros((8, 8, 3)), Gaussian(1), {}, "channel_axis"),
        (np.zeros((8, 8, 3)), Gaussian(1), {"channel_axis": 3}, "channel_axis"),
    ],
)
def test_bad_input_is_refused(image, noise, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        denoise(image, noise, **options)
