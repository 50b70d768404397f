"""The network that the default method for symbols trains, and its inputs."""

from itertools import repeat

import numpy as np
import pytest
from scipy.special import softmax

from condenoise.core.adam import OptimizerConfig
from condenoise.core.backend import tf
from condenoise.core.contexts import make_window_offsets
from condenoise.pretrained.context_features import VOTE_KERNEL_WIDTHS, FeatureExtractor
from condenoise.pretrained.residual_mlp import Inputs, ResidualMlp


def create_case(estimate_count=3, count=50):
    rng = np.random.default_rng(0)
    inputs = Inputs(*(rng.normal(size=shape).astype(np.float32) for shape in [(count, 7), (estimate_count, count, 4)]))
    return ResidualMlp(7, [0.5] * estimate_count, 4, rng), inputs, rng.random((count, 4), np.float32)


def test_untrained_output_is_the_mix_of_the_base_logits():
    model, inputs, _ = create_case()
    np.testing.assert_allclose(
        model.predict_prior(inputs), softmax(inputs.base_logits.sum(axis=0) / 2, axis=1), atol=1e-6
    )


@pytest.mark.parametrize("estimate_count", [1, 3])
def test_gradient_matches_autodiff(estimate_count):
    model, inputs, likelihoods = create_case(estimate_count)
    model.weights += np.random.default_rng(1).normal(0, 0.1, model.weights.shape)
    weights = tf.Variable(model.weights)
    with tf.GradientTape() as tape:
        mixing_weights, *layers = tf.split(weights, [estimate_count, 8 * 64, 65 * 64, 65 * 4])
        x = inputs.features
        for layer, width in zip(layers, (64, 64, 4), strict=True):
            matrix = tf.reshape(layer, (-1, width))
            logits = tf.matmul(x, matrix[:-1]) + matrix[-1]
            x = tf.nn.relu(logits)
        prior = tf.nn.softmax(logits + tf.tensordot(mixing_weights, inputs.base_logits, 1))
        expected_nll = -tf.math.log(tf.reduce_sum(prior * likelihoods, axis=1))
        loss = tf.reduce_mean(expected_nll)
    np.testing.assert_allclose(model.compute_nll(inputs, likelihoods), expected_nll, atol=1e-5)
    np.testing.assert_allclose(model.compute_gradient(inputs, likelihoods), tape.gradient(loss, weights), atol=1e-6)


def test_zero_likelihoods_give_a_zero_gradient():
    model, inputs, likelihoods = create_case()
    assert not model.compute_gradient(inputs, 0 * likelihoods).any()


def test_training_is_kept_only_if_the_validation_loss_falls():
    model, inputs, _ = create_case()
    labels, initial_weights = np.eye(4, dtype=np.float32)[np.arange(50) % 4], model.weights.copy()
    model.fit(repeat((inputs, labels)), OptimizerConfig(200, 50, 0.01), [(inputs, np.roll(labels, 1, axis=1))])
    np.testing.assert_array_equal(model.weights, initial_weights)
    model.fit(repeat((inputs, labels)), OptimizerConfig(200, 50, 0.01), [(inputs, labels)])
    assert model.compute_nll(inputs, labels).max() < 0.1


@pytest.mark.parametrize("shape", [(30,), (5, 6)])
def test_votes_match_a_loop_over_the_neighbors(shape):
    rng = np.random.default_rng(0)
    noisy, likelihoods = rng.integers(0, 5, shape), rng.random((5, 3), np.float32)
    extractor, offsets = (
        FeatureExtractor(noisy, likelihoods, rng.normal(size=(5, 2)), None, 2),
        make_window_offsets(2, len(shape)),
    )
    expected = np.full((len(VOTE_KERNEL_WIDTHS), noisy.size, 3), 0.1 / 3)
    for kernel_index, width in enumerate(VOTE_KERNEL_WIDTHS):
        weights = np.exp(-np.linalg.norm(offsets, axis=1) / width)
        for i, index in enumerate(np.ndindex(shape)):
            for other, weight in zip(index + offsets, weights / weights.sum(), strict=True):
                if (other >= 0).all() and (other < shape).all():
                    vote = likelihoods[noisy[tuple(other)]]
                    expected[kernel_index, i] += weight * vote / vote.sum()
    for orientation in range(extractor.orientation_count):
        np.testing.assert_allclose(
            extractor.extract_inputs(np.arange(noisy.size), orientation).base_logits, np.log(expected), atol=1e-5
        )


def test_features_exclude_the_center_in_every_orientation():
    rng = np.random.default_rng(0)
    noisy, embeddings = rng.integers(0, 2, (6, 6)), np.array([[-1.0], [1.0]])
    flipped = noisy.copy()
    flipped[2, 3] ^= 1
    first, second = (
        FeatureExtractor(image, np.eye(2, dtype=np.float32), embeddings, None, 2) for image in (noisy, flipped)
    )
    for orientation in range(8):
        features = [each.extract_inputs(np.arange(36), orientation).features for each in (first, second)]
        is_changed = np.not_equal(*features).any(axis=1)
        assert not is_changed[15]
        assert is_changed[14]
