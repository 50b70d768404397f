import numpy as np
import pytest
from scipy import special, stats
from skimage import data

from condenoise.core.adam import OptimizerConfig
from condenoise.core.backend import tf
from condenoise.core.contexts import make_causal_offsets
from condenoise.core.training import bind_weights
from condenoise.mcgsm.layers import McgsmNetwork
from condenoise.mcgsm.model import Mcgsm
from condenoise.mcgsm.parameters import Architecture, Parameters

CAMERA = data.camera()[100:300, 150:350].astype(np.float32)


@pytest.fixture(scope="module")
def model():
    """A small model in which every trainable parameter is perturbed."""
    rng = np.random.default_rng(0)
    initial = Mcgsm.initialize(CAMERA, neighborhood_width=5, component_count=3, scale_count=2, feature_count=4)
    perturbed = Parameters(*(np.float32(array + 0.2 * rng.normal(size=array.shape)) for array in initial.parameters))
    return Mcgsm(perturbed._replace(mean=initial.parameters.mean, whitener=initial.parameters.whitener))


def extract_pixels(image, neighborhood_width):
    """One column for each complete neighborhood of `image`, followed by its pixel."""
    radius = neighborhood_width // 2
    rows, columns = np.mgrid[radius : image.shape[0], radius : image.shape[1] - radius].reshape(2, -1)
    return np.array([image[rows + i, columns + j] for i, j in [*make_causal_offsets(neighborhood_width), (0, 0)]])


def compute_reference_log_density(model, pixels, gate_pixels=None):
    """§2.1, term by term, in float64."""
    mean, whitener, eta, alpha, beta, b, w, A, m, L = (array.astype(float) for array in model.parameters)
    whitened = whitener @ (pixels - mean)
    x, y = whitened[:-1], whitened[-1]
    gate_x = x if gate_pixels is None else (whitener @ (gate_pixels - mean))[:-1]
    gates = []
    experts = []
    for s, c in np.ndindex(eta.shape[:2]):
        scale = np.exp(alpha[s, c, 0])
        quadratic = sum(beta[c, n] ** 2 * (b[n] @ gate_x) ** 2 for n in range(len(b)))
        gates.append(eta[s, c, 0] - scale * quadratic / 2 + scale * w[c] @ gate_x)
        experts.append(stats.norm.logpdf(y, A[c] @ x + m[c], 1 / np.sqrt(scale * L[c] ** 2)))
    return special.logsumexp(special.log_softmax(gates, axis=0) + experts, axis=0) + np.log(whitener[-1, -1])


PIXELS = extract_pixels(CAMERA, 5)[:, ::997]


@pytest.mark.parametrize("gate_pixels", [None, PIXELS[:, ::-1].copy()])
def test_density_and_score_match_the_formula_autodiff_and_finite_differences(model, gate_pixels):
    network = McgsmNetwork(model.architecture)
    pixels = tf.constant(PIXELS)
    with tf.GradientTape() as tape, bind_weights(network.get_variables(), model.parameters):
        tape.watch(pixels)
        log_density = network(pixels, gate_pixels)
    expected = compute_reference_log_density(model, PIXELS, gate_pixels)
    np.testing.assert_allclose(log_density, expected, rtol=1e-4, atol=1e-4)

    score = model.compile_method(McgsmNetwork.compute_score)(PIXELS, gate_pixels)
    np.testing.assert_allclose(score, tape.gradient(log_density, pixels), rtol=1e-3, atol=1e-4)
    perturbations = 1e-4 * np.eye(len(PIXELS))[:, :, None]
    forward, backward = (
        [compute_reference_log_density(model, PIXELS + sign * delta, gate_pixels) for delta in perturbations]
        for sign in (1, -1)
    )
    np.testing.assert_allclose(score, np.subtract(forward, backward) / 2e-4, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("gate_image", [None, CAMERA[-110:, -61:]])
def test_image_score_is_the_gradient_of_its_log_density(model, gate_image):
    image = CAMERA[:110, :61]  # more than one call of the compiled function
    gate_pixels = None if gate_image is None else extract_pixels(gate_image, 5)
    direction = np.pad(np.random.default_rng(0).normal(size=(102, 53)), 4)
    forward, backward = (
        compute_reference_log_density(model, extract_pixels(image + delta * direction, 5), gate_pixels).sum()
        for delta in (1e-4, -1e-4)
    )
    score = model.compute_score(image, gate_image)
    assert (score * direction).sum() == pytest.approx((forward - backward) / 2e-4, rel=1e-3)


@pytest.mark.parametrize("mask_fraction", [0, 0.002, 0.5])
def test_masked_score_equals_the_whole_score_inside_the_mask(model, mask_fraction):
    mask = np.random.default_rng(0).random(CAMERA.shape) < mask_fraction
    mask[[0, -1], [0, -1]] = mask_fraction > 0
    np.testing.assert_allclose(model.compute_score(CAMERA, mask=mask), model.compute_score(CAMERA) * mask, atol=1e-4)


def test_bits_per_pixel_averages_over_images_of_different_shapes(model):
    images = [CAMERA[:9, :30], CAMERA[:40, :7]]
    pixels = np.hstack([extract_pixels(image, 5) for image in images])
    expected = -compute_reference_log_density(model, pixels).mean() / np.log(2)
    assert model.bits_per_pixel(images) == pytest.approx(expected, rel=1e-4)


def test_density_integrates_to_one_and_samples_follow_it(model):
    rng = np.random.default_rng(0)
    values = np.linspace(-600, 900, 6000, dtype=np.float32)
    compute_log_density = model.compile_method(McgsmNetwork.call)
    sample_pixels = model.compile_method(McgsmNetwork.sample_pixels)
    for column in PIXELS.T[::13]:
        pixels = np.vstack([np.tile(column[:-1, None], len(values)), values])
        cumulative = np.cumsum(np.exp(compute_log_density(pixels))) * (values[1] - values[0])
        assert cumulative[-1] == pytest.approx(1, abs=1e-3)
        samples = sample_pixels(pixels, rng.random(6000, np.float32), rng.standard_normal(6000, np.float32))
        assert stats.kstest(np.interp(samples, values + 0.125, cumulative), "uniform").pvalue > 0.001


def test_one_component_with_one_scale_is_linear_regression():
    initial = Mcgsm.initialize(data.coins(), neighborhood_width=3, component_count=1, scale_count=1)
    fitted, _ = initial.fit(CAMERA, OptimizerConfig(4000, 512, 0.01))
    pixels = extract_pixels(CAMERA, 3)
    design = np.column_stack([pixels[:-1].T, np.ones(pixels.shape[1])]).astype(float)
    predictions = design @ np.linalg.lstsq(design, pixels[-1])[0]
    residual_std = np.std(pixels[-1] - predictions)
    assert fitted.bits_per_pixel(CAMERA) == pytest.approx(stats.norm.entropy(scale=residual_std) / np.log(2), abs=1e-3)
    means = fitted.compile_method(McgsmNetwork.sample_pixels)(pixels, *np.zeros((2, pixels.shape[1]), np.float32))
    assert np.std(means - predictions) < 0.02 * residual_std


def test_training_recovers_the_model_that_generated_the_data():
    """The source's predictor is the left neighbor where that is bright, and the upper one where it is dark."""
    parameters = Parameters(*map(np.zeros, Architecture(4, 2, 2, 2).shapes))._replace(
        whitener=np.eye(5),
        log_scales=np.log([[[0.5], [0.5]], [[4], [4]]]),
        gate_weights=[[0, 0, 0, 0.4], [0, 0, 0, -0.4]],
        predictors=[[0, 0, 0, 0.7], [0, 0.7, 0, 0]],
        precision_roots=[[1], [2]],
    )
    source = Mcgsm(Parameters(*map(np.float32, parameters)))
    training, validation = (source.sample((400, 400), seed, value_range=(-np.inf, np.inf)) for seed in (1, 2))
    initial = Mcgsm.initialize(training, neighborhood_width=3, component_count=4, scale_count=2, feature_count=2)
    fitted, _ = initial.fit(training, OptimizerConfig(6000, 512, 0.02))
    assert 0 < fitted.bits_per_pixel(validation) - source.bits_per_pixel(validation) < 0.02
    assert initial.bits_per_pixel(validation) - source.bits_per_pixel(validation) > 0.1
