"""The components of the default methods, against slow and obvious versions and against the theory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from condenoise import Gaussian, Symmetric
from condenoise.pretrained import alignment, features, impulses
from condenoise.pretrained.groups import PatchGrouping, find_smallest_indices
from condenoise.pretrained.symbol_network import predict_symbol_logits
from condenoise.pretrained.tiles import split_into_tiles
from study import images

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("width", [2.0, features.LOCAL_MEAN_WIDTH])
def test_smoothing_is_a_gaussian_filter_that_keeps_constants(width):
    image = RNG.standard_normal((130, 151), np.float32)
    expected, interior = ndimage.gaussian_filter(image, width), np.s_[45:-45, 45:-45]
    assert np.std((features.smooth(np, image, width) - expected)[interior]) < 0.03 * expected[interior].std()
    np.testing.assert_allclose(features.smooth(np, np.full((5, 77), 3, np.float32), width), 3, rtol=1e-5)


def test_filling_ignores_the_values_of_missing_pixels_and_keeps_the_others():
    ramp = np.add.outer(np.arange(40, dtype=np.float32), np.arange(50, dtype=np.float32))[None]
    missing_mask = np.float32(RNG.random(ramp.shape) < 0.5)
    filled = features.fill_missing(np, np.where(missing_mask, 1e4, ramp), missing_mask)
    np.testing.assert_array_equal(filled[missing_mask == 0], ramp[missing_mask == 0])
    assert np.abs(filled - ramp).max() < 4


def test_features_scale_with_the_image_and_ignore_its_offset():
    image, difference = RNG.random((2, 3, 30, 40), np.float32).round(1)
    missing_mask, sigma = np.float32(image == 0.5), np.full_like(image, features.UNKNOWN_SIGMA)

    def build_scaled(scale, offset):
        differences = [scale * difference, None, None, None]
        value_range = np.float32([offset, offset + scale])
        return features.build_features(np, scale * image + offset, sigma, missing_mask, value_range, differences)

    assert build_scaled(1, 0).shape == (3 * features.FEATURE_COUNT, 30, 40)
    np.testing.assert_allclose(build_scaled(8, -3), 8 * build_scaled(1, 0), atol=1e-4)


@pytest.mark.parametrize("offset", [(0, 0), (1, 0), (-5, 3), (19, -26)])
def test_alignment_recovers_a_translation_under_noise(offset):
    gravel, (down, right) = images.load_image("gravel").astype(np.float32), offset
    planes = np.stack([gravel[100:300, 100:330], gravel[100 - down : 300 - down, 100 - right : 330 - right]])
    flow = alignment.estimate_flow(*map(alignment.build_pyramid, Gaussian(30).corrupt(planes)), planes.shape[1:])
    index, inside_mask = alignment.find_source_pixels(flow, np.s_[32:168, 32:198], planes.shape[1:])
    assert inside_mask.all()
    assert np.mean(planes[1][index] == planes[0, 32:168, 32:198]) > 0.95


def test_alignment_finds_almost_no_motion_in_pure_noise():
    pyramids = map(alignment.build_pyramid, RNG.standard_normal((2, 256, 256), np.float32))
    assert alignment.estimate_flow(*pyramids, (256, 256)).any(axis=-1).mean() < 0.15


@given(st.integers(1, 200), st.integers(1, 200), st.integers(8, 90), st.integers(0, 20))
def test_tiles_cover_each_pixel_once(height, width, tile_size, margin):
    image, coverage = np.arange(height * width).reshape(height, width), np.zeros((height, width))
    for tile in split_into_tiles(image.shape, tile_size, margin, 8):
        np.testing.assert_array_equal(image[tile.outer][tile.crop], image[tile.inner])
        assert tile.inner[0].start % 8 == tile.inner[1].start % 8 == 0
        coverage[tile.inner] += 1
    assert (coverage == 1).all()


def test_symbol_logits_do_not_depend_on_their_own_pixel():
    noisy, channel = RNG.integers(3, size=(21, 30)), Symmetric(0.2).get_transition_matrix(3)
    other = noisy.copy()
    other[9, 14] = (other[9, 14] + 1) % 3
    first, second = (predict_symbol_logits(image, channel, hide_center=True) for image in (noisy, other))
    np.testing.assert_array_equal(first[9, 14], second[9, 14])
    assert not np.array_equal(first[9, 15], second[9, 15])


@given(st.integers(1, 3), st.integers(1, 70), st.integers(1, 70))
def test_aggregation_returns_each_patch_to_its_position(channels, height, width):
    pilot, other = np.random.default_rng(0).standard_normal((2, channels, height, width), np.float32)
    estimate, _ = PatchGrouping(8, 16, 4).aggregate_estimates(
        lambda _, rows: (rows, 1 + rows[..., 0] ** 2), pilot, other
    )
    assert (np.isclose(estimate, other, atol=1e-4) | np.isclose(estimate, pilot, atol=1e-4)).all()
    assert min(height, width) < 20 or np.isclose(estimate, other, atol=1e-4).mean() > 0.85


def test_regression_recovers_a_combination_from_its_known_pixels():
    patches, known_mask = RNG.standard_normal((1, 5, 400), np.float32), RNG.random((1, 5, 400)) < 0.5
    expected = np.float32([0.7, 0.6, -0.5, 0.2]) @ patches[0, 1:]
    patches[0, 0] = np.where(known_mask[0, 0], expected, 3)
    assert np.std(impulses.regress_patches(patches, known_mask)[0][0, 0] - expected) < 0.15 * expected.std()


@pytest.mark.parametrize(("length", "count"), [(2, 1), (40, 31), (256, 31), (263, 31), (5041, 63)])
@pytest.mark.parametrize("level_count", [3, 10**6], ids=["ties", "distinct"])
def test_the_smallest_indices_match_a_full_sort(length, count, level_count):
    values = np.random.default_rng(0).integers(level_count, size=(20, length))
    indices = find_smallest_indices(values, count)
    np.testing.assert_array_equal(np.sort(np.take_along_axis(values, indices, axis=1)), np.sort(values)[:, :count])
    assert all(len(set(row)) == count for row in indices)
