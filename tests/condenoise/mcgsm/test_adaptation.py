import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from condenoise import Gaussian, denoise
from condenoise.core.adam import OptimizerConfig
from condenoise.core.normalization import Normalizer
from condenoise.mcgsm.adaptation import compute_tweedie_estimate, retrain_predictors
from condenoise.mcgsm.ascent import Prior, StepSchedule, get_last, run_gradient_ascent
from condenoise.mcgsm.calibration import STEP_SIZE_RATIO, calibrate_ascent, calibrate_decaying_ascent
from condenoise.mcgsm.clusters import (
    DEFAULT_NOISY_MODEL_PATH,
    blend_estimates,
    cluster_textures,
    compute_blending_weights,
    compute_cluster_estimate,
    iterate_cluster_ascent,
    train_cluster_models,
)
from condenoise.mcgsm.model import Mcgsm
from condenoise.mcgsm.parameters import Architecture, Parameters
from condenoise.mcgsm.training import train_default_noisy_model

CAMERA = data.camera()[100:300, 150:350].astype(np.float32)
COLUMNS = np.indices((101, 150))[1]
STRIPES = 128 + 40 * np.sin(1.3 * COLUMNS) * (COLUMNS < 75)  # the right half is constant
NOISY_STRIPES = Gaussian(20).corrupt(STRIPES)


def compute_mse(clean, estimate):
    return np.mean((estimate - clean) ** 2)


def make_white_gaussian_model(variance, mean=0):
    parameters = Parameters(*map(np.zeros, Architecture(4, 1, 1, 1).shapes))._replace(
        mean=np.full((5, 1), mean), whitener=np.eye(5) / variance**0.5, precision_roots=np.ones((1, 1))
    )
    return Mcgsm(Parameters(*map(np.float32, parameters)))


def test_retraining_changes_only_the_predictors():
    prior = Prior.load()
    normalizer = Normalizer.fit(CAMERA, 0)
    retrained = retrain_predictors(prior, CAMERA, normalizer, OptimizerConfig(200, 512, 0.003)).model
    pairs = zip(Parameters._fields, prior.model.parameters, retrained.parameters, strict=True)
    assert [name for name, before, after in pairs if (before != after).any()] == ["predictors"]
    normalized = normalizer.normalize(CAMERA)
    assert retrained.bits_per_pixel(normalized) < prior.model.bits_per_pixel(normalized)


def test_map_and_tweedie_estimates_of_white_gaussian_pixels_are_the_wiener_filter():
    noisy = np.random.default_rng(0).normal(0, 5, (20, 31))
    tweedie_estimate = compute_tweedie_estimate(make_white_gaussian_model(16 + 9), noisy, 3)
    map_estimate = get_last(run_gradient_ascent(make_white_gaussian_model(16), noisy, 3, [0.3] * 40))
    np.testing.assert_allclose(tweedie_estimate, noisy * 16 / 25, atol=1e-4)
    np.testing.assert_allclose(map_estimate, noisy * 16 / 25, atol=1e-4)


def test_calibration_stops_where_the_ascent_passes_the_wiener_filter():
    """The model's variance is too small, so x - mean = (0.2 + 0.8 × 0.9ⁿ)(y - mean). That is ½ at n = 9.3."""
    clean = np.random.default_rng(1).normal(size=(200, 200))
    model = make_white_gaussian_model(25**2, mean=112)
    calibration = calibrate_ascent(model, clean, 50, 0.02, lambda *pair: -compute_mse(*pair))
    assert calibration[:2] == (0.02, 9)
    assert -calibration.score == pytest.approx(50**2 / 2, rel=0.03)


def test_calibration_of_decaying_steps_finds_the_wiener_filter():
    """Each step of size r multiplies the distance to the MAP estimate by 1 - r / `map_gain`."""
    clean = np.random.default_rng(1).normal(size=(60, 60))
    model_sigma, sigma = 35, 25
    model = make_white_gaussian_model(model_sigma**2, mean=112)
    calibration = calibrate_decaying_ascent(model, clean, sigma, 8, lambda *pair: -compute_mse(*pair))
    map_gain = model_sigma**2 / (model_sigma**2 + sigma**2)
    wiener_gain = 50**2 / (50**2 + sigma**2)

    def compute_gain_error(step_size):
        step_sizes = StepSchedule(step_size, 8).compute_step_sizes(linear_decay=True)
        return abs(map_gain + (1 - map_gain) * np.prod(1 - step_sizes / map_gain) - wiener_gain)

    best_step_size = min(np.geomspace(0.01, 0.2, 200), key=compute_gain_error)
    assert best_step_size / STEP_SIZE_RATIO < calibration.step_size < best_step_size * STEP_SIZE_RATIO


def test_decaying_steps_have_the_sum_of_the_constant_ones():
    schedule = StepSchedule(0.5, 4)
    np.testing.assert_allclose(schedule.compute_step_sizes(), [0.5] * 4)
    np.testing.assert_allclose(schedule.compute_step_sizes(linear_decay=True), [0.8, 0.6, 0.4, 0.2])


def test_clusters_follow_the_texture_and_blend_smoothly():
    labels = cluster_textures(NOISY_STRIPES, 2)
    assert (labels[:, :65] == labels[0, 0]).all()
    assert (labels[:, 85:] != labels[0, 0]).all()
    blended = blend_estimates(
        [np.full(labels.shape, 1.0), np.full(labels.shape, 2.0)], compute_blending_weights(labels)
    )
    is_interior = ndimage.minimum_filter(labels, 27) == ndimage.maximum_filter(labels, 27)
    np.testing.assert_allclose(blended[is_interior], 1 + labels[is_interior], rtol=1e-6)
    assert np.abs(np.diff(blended)).max() < 0.15


def test_each_model_fits_its_own_cluster_best():
    initial = Mcgsm.initialize(NOISY_STRIPES, 5, 3, 2, 4)
    labels = (COLUMNS >= 75).astype(int)
    left_model, right_model = train_cluster_models(initial, NOISY_STRIPES, labels, OptimizerConfig(600, 512, 0.02))
    assert left_model.bits_per_pixel(NOISY_STRIPES[:, :70]) < right_model.bits_per_pixel(NOISY_STRIPES[:, :70])
    assert right_model.bits_per_pixel(NOISY_STRIPES[:, 80:]) < left_model.bits_per_pixel(NOISY_STRIPES[:, 80:])


def test_cluster_ascent_uses_the_model_of_each_cluster():
    noisy = np.random.default_rng(0).normal(0, 5, (20, 60))
    labels = (np.indices(noisy.shape)[1] >= 30).astype(int)
    models = [make_white_gaussian_model(variance) for variance in (9, 27)]
    estimate = get_last(iterate_cluster_ascent(models, noisy, 3, labels, [0.5] * 15))
    np.testing.assert_allclose(estimate[:, :15], noisy[:, :15] / 2, atol=1e-4)
    np.testing.assert_allclose(estimate[:, 45:], noisy[:, 45:] * 3 / 4, atol=1e-4)


def test_cluster_estimate_equals_the_blend_of_whole_image_estimates():
    models = [Mcgsm.load(DEFAULT_NOISY_MODEL_PATH), Prior.load().model]
    noisy = NOISY_STRIPES[:40, 40:110]
    labels = (np.indices(noisy.shape).sum(axis=0) > 50).astype(int)
    estimates = [compute_tweedie_estimate(model, noisy, 20) for model in models]
    expected = blend_estimates(estimates, compute_blending_weights(labels))
    np.testing.assert_allclose(compute_cluster_estimate(models, noisy, 20, labels), expected, atol=0.01)


def test_cluster_method_outperforms_the_generic_model_on_a_texture_in_any_units():
    generic_estimate = compute_tweedie_estimate(Mcgsm.load(DEFAULT_NOISY_MODEL_PATH), 1.25 * NOISY_STRIPES, 25) / 1.25
    estimate = denoise(NOISY_STRIPES, Gaussian(20), method="mcgsm_clusters", clusters=2)
    rescaled = denoise(NOISY_STRIPES / 255 - 3, Gaussian(20 / 255), method="mcgsm_clusters", clusters=2)
    assert compute_mse(STRIPES, estimate) < 0.8 * compute_mse(STRIPES, generic_estimate)
    assert compute_mse(STRIPES, (rescaled + 3) * 255) == pytest.approx(compute_mse(STRIPES, estimate), rel=0.02)


def test_cluster_method_accepts_a_retrained_model_and_more_clusters_than_regions(tmp_path):
    train_default_noisy_model(CAMERA.reshape(4, 50, 200), step_count=256).save(tmp_path / "model.npz")
    clean = CAMERA[:6, :8]
    noisy = Gaussian(20).corrupt(clean)
    estimate = denoise(noisy, Gaussian(20), method="mcgsm_clusters", clusters=50, prior=tmp_path / "model.npz")
    assert compute_mse(clean, estimate) < compute_mse(clean, noisy)
    assert not np.array_equal(estimate, denoise(noisy, Gaussian(20), method="mcgsm_clusters", clusters=50))
