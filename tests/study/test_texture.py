import numpy as np
import pytest

from study.texture import compute_texture_mask, measure_texture

COLUMNS = np.indices((64, 200))[1]
STRIPES = 10 * np.sin(2 * COLUMNS) * (COLUMNS >= 130)
BARS = 100 * (COLUMNS // 16 % 2) * (COLUMNS < 80)  # edges with more fine detail than the stripes
IMAGE = 50 + BARS + STRIPES


def test_mask_selects_the_texture_and_not_the_edges():
    mask = compute_texture_mask(IMAGE)
    assert mask.mean() == pytest.approx(0.25, abs=0.01)
    assert not mask[:, :125].any()


def test_attenuation_lowers_only_the_texture_kept():
    metrics = measure_texture(IMAGE, IMAGE - 0.7 * STRIPES)
    assert metrics == pytest.approx({"texture_kept": 0.3, "texture_correlation": 1})


def test_noise_lowers_only_the_correlation():
    metrics = measure_texture(IMAGE, IMAGE + np.random.default_rng(0).normal(0, 10, IMAGE.shape))
    assert metrics["texture_kept"] == pytest.approx(1, abs=0.06)
    assert metrics["texture_correlation"] < 0.7


def test_constant_image_has_no_texture():
    assert np.isnan(list(measure_texture(np.zeros((20, 20)), IMAGE[:20, :20]).values())).all()
