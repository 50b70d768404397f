"""The stacks that the benchmark and the notebook share."""

from itertools import combinations

import numpy as np
import pytest

from study import images
from study.stacks import CROP_SIZE, KINDS, MIDDLE_INDEX, PAN_STEP, PLANE_COUNT, SCENES, SIGMA, make_case

ALL_SCENES = [*SCENES["bundled"], *(pytest.param(scene, marks=pytest.mark.needs_images) for scene in SCENES["paper"])]


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize("scene", ALL_SCENES)
def test_kinds_differ_only_in_the_neighboring_planes(scene, color):
    cases = {kind: make_case(kind, scene, color=color) for kind in KINDS}
    static_noisy, static_clean = cases["static"]
    for noisy, clean in cases.values():
        assert noisy.shape == clean.shape == (PLANE_COUNT, CROP_SIZE, CROP_SIZE) + (3,) * color
        np.testing.assert_array_equal(noisy[MIDDLE_INDEX], static_noisy[MIDDLE_INDEX])
        np.testing.assert_array_equal(clean[MIDDLE_INDEX], static_clean[MIDDLE_INDEX])
    assert (static_clean == static_clean[0]).all()
    max_moving_difference = np.abs(np.diff(cases["moving"][1], axis=0)).reshape(PLANE_COUNT - 1, -1).mean(axis=1).max()
    assert max_moving_difference > 0
    for first, second in combinations(cases["unrelated"][1], 2):
        assert np.abs(first - second).mean() > max_moving_difference


def test_noise_is_unclipped_and_independent_between_planes():
    noisy, clean = make_case("static", "astronaut")
    noise = (noisy - clean).reshape(PLANE_COUNT, -1)
    np.testing.assert_allclose(noise.std(axis=1), SIGMA, rtol=0.01)
    np.testing.assert_allclose(np.corrcoef(noise), np.eye(PLANE_COUNT), atol=0.02)
    assert noisy.min() < 0
    assert noisy.max() > 255


@pytest.mark.needs_images
def test_moving_case_has_consecutive_frames():
    expected = [images.crop_center(frame, 64) for frame in images.load_clip("tractor")[1:6]]
    np.testing.assert_array_equal(make_case("moving", "tractor", 64, color=True)[1], expected)


@pytest.mark.parametrize("scene", SCENES["bundled"])
def test_bundled_motion_is_a_translation(scene):
    clean = make_case("moving", scene)[1]
    np.testing.assert_array_equal(clean[1:, PAN_STEP:, PAN_STEP:], clean[:-1, :-PAN_STEP, :-PAN_STEP])


@pytest.mark.parametrize("kind", KINDS)
def test_a_small_gray_image_limits_the_crop(kind):
    noisy, clean = make_case(kind, "page", sigma=5)
    assert clean.shape == (PLANE_COUNT, 191, 191)
    assert (noisy - clean).std() == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("shaky", "coffee"), "kind must be one of .*; got 'shaky'"),
        (("static", "baot"), "'baot' is not one of the test images"),
        (("static", "coffee", CROP_SIZE + 1), f"crop_size must be from 1 to {CROP_SIZE}"),
    ],
)
def test_invalid_arguments_raise_value_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        make_case(*arguments)
