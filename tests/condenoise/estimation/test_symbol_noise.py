from functools import partial

import numpy as np
import pytest
import skimage
from scipy import ndimage

from condenoise import Gaussian, SaltPepper, Symmetric, denoise, estimate_noise
from condenoise.estimation.sample import Sample, extract_planes
from condenoise.estimation.symbol_noise import identify_symbol_noise, is_symbolic
from condenoise.noise import BinaryChannel, Specks
from study.clean_inputs import (
    CONTINUOUS_GENERATORS,
    DISCRETE_GENERATORS,
    draw_field,
    draw_instances,
    draw_text,
    draw_voronoi,
)

CAMERA = skimage.data.camera()[::2, ::2]
NOISY_CAMERA = Gaussian(10).corrupt(CAMERA)


def make_sample(image):
    return Sample.from_planes(extract_planes(image), (image.min().item(), image.max().item()))


def generate_images(generator, sizes):
    """One image of each size, each with its own seed, without the constant ones."""
    images = (generator(np.random.default_rng(size), size) for size in sizes)
    return [image for image in images if image.min() < image.max()]


def make_rng():
    return np.random.default_rng(11)


def draw_page(size, font_size):
    return draw_text(make_rng(), size, font_size, is_smooth=False) > 0


@pytest.mark.parametrize("name", DISCRETE_GENERATORS)
def test_clean_symbols_are_unchanged(name):
    for image in generate_images(DISCRETE_GENERATORS[name], (24, 50, 100, 150)):
        assert is_symbolic(make_sample(image))
        if name == "error diffusion to four levels":
            assert identify_symbol_noise(make_sample(image)) is None
        else:
            np.testing.assert_array_equal(denoise(image), image)


@pytest.mark.parametrize("name", CONTINUOUS_GENERATORS)
def test_clean_intensities_have_no_symbol_noise(name):
    for image in generate_images(CONTINUOUS_GENERATORS[name], (32, 128)):
        assert identify_symbol_noise(make_sample(np.atleast_3d(image)[..., 0])) is None


@pytest.mark.parametrize(("font_size", "size"), [(9, 256), (12, 256), (16, 256), (16, 512), (24, 256)])
def test_punctuation_is_not_noise(font_size, size):
    assert identify_symbol_noise(make_sample(draw_page(size, font_size))) is None


@pytest.mark.parametrize("name", ["dot grid", "spots", "dots alone"])
def test_dots_of_the_image_are_not_specks(name):
    image = {
        "dot grid": draw_page(256, 28) & (np.indices((256, 256)) % 12 >= 2).any(axis=0),
        "spots": draw_field(make_rng(), 256, 1) > 0.7,
        "dots alone": Specks(0.02).corrupt(np.ones((256, 256), bool)),
    }[name]
    assert not isinstance(identify_symbol_noise(make_sample(image)), Specks)


@pytest.mark.parametrize("noise", [BinaryChannel(0.02), BinaryChannel(0, 0.05), BinaryChannel(0.1, 0.02)], ids=repr)
@pytest.mark.parametrize("levels", [(False, True), (0, 255), (-1.5, 7.0)], ids=str)
def test_each_rate_of_a_binary_channel_is_estimated(noise, levels):
    clean = np.where(draw_field(make_rng(), 200) > 0.5, levels[1], levels[0])
    estimate = estimate_noise(noise.corrupt(clean))
    assert (estimate.dark_rate, estimate.bright_rate) == pytest.approx((noise.dark_rate, noise.bright_rate), rel=0.3)


@pytest.mark.parametrize(
    ("noise", "size", "dtype", "max_error_ratio"),
    [
        (BinaryChannel(0.02), 160, bool, 0.15),
        (Specks(0.02), 256, bool, 0.35),
        (Specks(0.03, is_bright=True), 220, np.uint8, 0.35),
    ],
    ids=["flips", "dust", "bright dust"],
)
def test_specks_are_removed_and_punctuation_is_preserved(noise, size, dtype, max_error_ratio):
    page = draw_page(size, 30)
    labels = skimage.segmentation.clear_border(ndimage.label(~page, np.ones((3, 3)))[0])  # without cut glyphs
    areas = np.bincount(labels.ravel())[labels]
    punctuation_mask = (areas >= 6) & (areas <= 20)
    assert punctuation_mask.sum() > 30
    clean = (page != getattr(noise, "is_bright", False)).astype(dtype)
    noisy = noise.corrupt(clean)
    assert type(estimate_noise(noisy)) is type(noise)
    error_mask = denoise(noisy) != clean
    assert error_mask.sum() < max_error_ratio * np.sum(noisy != clean)
    assert error_mask[punctuation_mask].mean() < 0.1


@pytest.mark.parametrize(("font_size", "speck_size"), [(12, 2), (20, 3), (40, 4)])
def test_rate_and_size_of_specks_are_estimated(font_size, speck_size):
    estimate = estimate_noise(Specks(0.02, speck_size).corrupt(draw_page(400, font_size)))
    assert estimate.rate == pytest.approx(0.02, rel=0.35)
    assert speck_size <= estimate.size <= speck_size + 1


@pytest.mark.parametrize("shape", [(1, 1), (3, 40)])
def test_given_specks_are_accepted_on_a_tiny_image(shape):
    image = make_rng().random(shape) > 0.1
    assert not (image & ~denoise(image, Specks(0.02))).any()


@pytest.mark.parametrize("rate", [0.01, 0.3])
@pytest.mark.parametrize(
    "generator", [draw_instances, partial(draw_voronoi, label_count=100)], ids=["instances", "cells"]
)
def test_flips_among_many_labels_are_detected(generator, rate):
    estimate = estimate_noise(Symmetric(rate).corrupt(generator(make_rng(), 256)))
    assert type(estimate) is Symmetric
    assert estimate.rate == pytest.approx(rate, rel=0.15)


@pytest.mark.parametrize("noise", [None, Symmetric(0.02)], ids=["detected", "given"])
@pytest.mark.parametrize(("size", "dtype"), [(200, np.uint16), (400, np.int64), (200, np.float32)])
def test_flips_among_thousands_of_labels_are_removed(size, dtype, noise):
    clean = draw_voronoi(make_rng(), size, 60000, cell_area=80).astype(dtype)
    noisy = Symmetric(0.02).corrupt(clean)
    assert np.sum(denoise(noisy, noise) != clean) < 0.15 * np.sum(noisy != clean)


def test_flips_among_about_a_hundred_labels_are_removed():
    clean = draw_voronoi(make_rng(), 128, 126, cell_area=100).astype(np.int32)
    noisy = Symmetric(0.02).corrupt(clean)
    assert np.sum(denoise(noisy) != clean) < 0.25 * np.sum(noisy != clean)


def test_flips_in_a_sequence_of_many_labels_are_removed():
    clean = np.arange(20000) // 40
    noisy = Symmetric(0.05).corrupt(clean)
    assert np.sum(denoise(noisy, Symmetric(0.05)) != clean) < 0.1 * np.sum(noisy != clean)


def test_point_labels_are_not_flips():
    markers = np.zeros((128, 128), int)
    markers.flat[make_rng().choice(markers.size, 300, replace=False)] = np.arange(1, 301)
    assert identify_symbol_noise(make_sample(markers)) is None


PHOTOGRAPHS = {
    "clean": CAMERA,
    "32 levels": CAMERA // 8,
    "noisy with 32 levels": NOISY_CAMERA // 8,
    "smooth with few levels": skimage.data.clock() // 4,
    "padded": np.pad(NOISY_CAMERA[:40, :40], 100),
    "padded with impulses": SaltPepper(0.1).corrupt(np.pad(CAMERA[::8, ::8], 100)),
    "enlarged": NOISY_CAMERA[::2, ::2].repeat(3, 0).repeat(3, 1),
}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_a_photograph_is_not_a_label_image(name):
    sample = make_sample(PHOTOGRAPHS[name])
    assert not is_symbolic(sample)
    assert identify_symbol_noise(sample) is None
