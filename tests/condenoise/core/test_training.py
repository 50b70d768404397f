import numpy as np
import pytest

from condenoise.core.adam import OptimizerConfig
from condenoise.core.backend import keras, ops, tf
from condenoise.core.training import STEPS_PER_CALL, Trainer

X = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
Y = X @ np.float32([[1], [-2], [3]]) + 4


def create_regression_trainer(bias_only=False):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="ones")])

    def compute_loss(batch, x, y):
        return ops.mean(ops.square(model(tf.gather(x, batch)) - tf.gather(y, batch)))

    return model, Trainer(model.weights, compute_loss, model.weights[1:] if bias_only else None)


@pytest.mark.parametrize("cosine_decay", [False, True])
def test_updates_match_keras_adam(cosine_decay):
    model, trainer = create_regression_trainer()
    config = OptimizerConfig(300, 32, 0.01, cosine_decay)
    state = trainer.fit(model.get_weights(), (X, Y), np.arange(32), config, seed=0)
    learning_rate = keras.optimizers.schedules.CosineDecay(0.01, 300) if cosine_decay else 0.01
    model.compile(keras.optimizers.Adam(learning_rate), "mse")
    losses = [model.train_on_batch(X, Y) for _ in range(300)]
    for actual, expected in zip(state.weights, model.get_weights(), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)
    assert state.losses[0] == pytest.approx(np.mean(losses[:STEPS_PER_CALL]), rel=1e-3)


def test_training_is_restricted_to_the_given_variables_and_examples():
    model, trainer = create_regression_trainer(bias_only=True)
    examples = np.array([3, 5])
    kernel, bias = trainer.fit(model.get_weights(), (X, Y), examples, OptimizerConfig(900, 8, 0.1), seed=0).weights
    np.testing.assert_array_equal(kernel, 1)
    np.testing.assert_allclose(bias, np.mean(Y[examples, 0] - X[examples].sum(axis=1)), atol=0.01)
    np.testing.assert_array_equal(model.get_weights()[1], 0)


def test_divergence_raises_an_error():
    model, trainer = create_regression_trainer()
    with pytest.raises(FloatingPointError, match="diverged"):
        trainer.fit(model.get_weights(), (X, Y * np.inf), np.arange(32), OptimizerConfig(2, 8, 0.1), seed=0)
