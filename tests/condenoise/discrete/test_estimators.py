import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from condenoise import Channel, Gaussian, Symmetric, denoise
from condenoise.discrete import Cude, Dude, NeuralDude
from condenoise.discrete.dataset import Dataset
from study import markov

NOISE = Symmetric(0.1)
CLEAN = markov.sample_chain(16_000, 0.05, seed=1)
NOISY = NOISE.corrupt(CLEAN)
OTHER_CLEAN = markov.sample_chain(4000, 0.05, seed=2)
OTHER_NOISY = NOISE.corrupt(OTHER_CLEAN, seed=3)
NOISY_IMAGE = NOISE.corrupt((data.camera()[100:180, 200:290] // 128) * np.uint8(255))
ESTIMATORS = {"dude": Dude, "neural_dude": NeuralDude, "cude": Cude}


@pytest.mark.parametrize("method", ESTIMATORS)
def test_estimator_matches_denoise_and_applies_to_other_data(method):
    model = ESTIMATORS[method](NOISE, k=3).fit(NOISY)
    np.testing.assert_array_equal(model.denoise(NOISY), denoise(NOISY, NOISE, method=method, k=3))
    assert (model.denoise(OTHER_NOISY) != OTHER_CLEAN).mean() < 0.05
    assert pickle.loads(pickle.dumps(model)).denoise([0, 0, 0, 1, 0, 0, 0])[3] == 0


@pytest.mark.parametrize("estimator_class", [Dude, Cude])
def test_rule_comes_from_the_training_data_and_not_from_the_denoised_data(estimator_class):
    alternating = np.arange(len(NOISY)) % 2
    model = estimator_class(NOISE, k=3).fit(NOISE.corrupt(alternating))
    assert model.denoise([1, 0, 1, 1, 1, 0, 1])[3] == 0


def test_selected_order_has_the_lowest_estimated_loss():
    model = Dude(NOISE).fit(NOISY)
    losses = {k: Dude(NOISE, k).fit(NOISY).estimated_loss_ for k in (1, 2, 3, 5, 8, 16)}
    assert (model.k, model.k_) == (None, min(losses, key=losses.get))
    assert model.estimated_loss_ == pytest.approx((model.denoise(NOISY) != CLEAN).mean(), rel=0.2)


def test_refitting_replaces_the_estimated_loss():
    model = Dude(NOISE, k=2)
    assert model.fit(NOISY).estimated_loss_ != model.fit(OTHER_NOISY).estimated_loss_


def test_dude_probabilities_match_a_manual_calculation():
    """The context (0, 0) holds 0 three times and 1 once, so q = (0.8125, 0.1875)."""
    model = Dude(NOISE, k=1).fit([[0, 0, 0]] * 3 + [[0, 1, 0]])
    np.testing.assert_allclose(model.predict_conditional([0, 1, 0])[1], [0.75, 0.25])
    np.testing.assert_allclose(model.predict_proba([0, 1, 0])[1], np.array([0.08125, 0.16875]) / 0.25)


def test_unseen_context_leaves_the_symbol_unchanged():
    model = Dude(Symmetric(0.1, 3), k=1).fit([0, 1] * 50)
    assert model.denoise([2, 1, 2, 0, 2]).tolist() == [2, 1, 2, 0, 2]
    assert model.predict_proba([2, 1, 2]).argmax(axis=-1).tolist() == [2, 1, 2]


@pytest.mark.parametrize("estimator_class", [Dude, Cude])
def test_posterior_is_calibrated_and_agrees_with_the_decision(estimator_class):
    model = estimator_class(NOISE, k=3).fit(NOISY)
    posterior = model.predict_proba(OTHER_NOISY)
    estimate = model.denoise(OTHER_NOISY)
    np.testing.assert_allclose(posterior.sum(axis=-1), 1)
    np.testing.assert_array_equal(model.classes_[posterior.argmax(axis=-1)], estimate)
    assert posterior.max(axis=-1).mean() == pytest.approx((estimate == OTHER_CLEAN).mean(), abs=0.015)


def test_neural_dude_has_no_posterior():
    assert not hasattr(NeuralDude(NOISE), "predict_proba")


def test_posterior_of_a_wide_channel_is_over_the_clean_alphabet():
    erasure = Channel([[0.7, 0, 0.3], [0, 0.7, 0.3]])
    model = Dude(erasure, k=1).fit(erasure.corrupt(CLEAN))
    posterior = model.predict_proba([1, 2, 1])
    assert posterior.shape == (3, 2)
    assert posterior[1, 1] > 0.9


@given(st.integers(1, 2), st.integers(1, 3), st.data())
def test_contexts_of_a_list_equal_those_of_each_item_alone(ndim, k, strategy):
    shapes = strategy.draw(st.lists(st.tuples(*[st.integers(1, 4)] * ndim), min_size=2, max_size=4))
    sizes = [np.prod(shape) for shape in shapes]
    symbols = np.arange(sum(sizes))

    def gather_contexts(dataset):
        contexts = dataset.make_contexts(k)
        return contexts.pad(dataset.symbols, -1)[contexts.center_indices[:, None] + contexts.flat_offsets]

    items = zip(np.split(symbols, np.cumsum(sizes)[:-1]), shapes, strict=True)
    expected = np.concatenate([gather_contexts(Dataset(item, [shape])) for item, shape in items])
    np.testing.assert_array_equal(gather_contexts(Dataset(symbols, shapes)), expected)


def test_short_reads_share_one_model_and_stay_strings():
    rng = np.random.default_rng(0)
    templates = rng.choice(np.frombuffer(b"ACGT", np.uint8), (3, 30))
    clean = templates[rng.integers(3, size=2000)]
    noise = Symmetric(0.02)
    noisy = noise.corrupt(clean)
    reads = [row.tobytes().decode() for row in noisy]
    model = Dude(noise, k=3).fit(reads)
    estimate = np.array([list(read.encode()) for read in model.denoise(reads)])
    assert (estimate != clean).sum() < (noisy != clean).sum() / 3
    assert model.classes_.tolist() == list("ACGT")
    assert model.denoise(reads[0]) == model.denoise(reads)[0]
    assert model.denoise(["", "A"]) == ["", "A"]


def test_list_gives_one_array_only_if_its_shapes_are_equal():
    model = Dude(NOISE, k=1).fit([NOISY_IMAGE, NOISY_IMAGE[:20, :30]])
    stacked = model.denoise([NOISY_IMAGE] * 2)
    assert (stacked.shape, stacked.dtype) == ((2, 80, 90), np.uint8)
    assert [array.shape for array in model.predict_proba([NOISY_IMAGE, NOISY_IMAGE[:5]])] == [(80, 90, 2), (5, 90, 2)]


def test_raster_context_treats_an_image_as_one_sequence():
    estimate = Dude(NOISE, k=2, context_shape="raster").fit(NOISY_IMAGE).denoise(NOISY_IMAGE)
    expected = denoise(NOISY_IMAGE.ravel(), NOISE, method="dude", k=2).reshape(NOISY_IMAGE.shape)
    np.testing.assert_array_equal(estimate, expected)


@pytest.mark.parametrize(("context_shape", "expected_size"), [("square", 24), ("diamond", 12), ("cross", 8)])
def test_context_shape_determines_which_pixels_affect_a_prediction(context_shape, expected_size):
    image = np.zeros((9, 9), int)
    model = Dude(Symmetric(0.1, 2), k=2, context_shape=context_shape).fit([image] * 3)
    probe = np.zeros((9, 9), int)
    probe[4, 4] = 1
    affected_count = 0
    for index in np.ndindex(image.shape):
        changed = probe.copy()
        changed[index] = 1
        affected_count += model.denoise(changed)[4, 4]  # 1 only in an unseen context
    assert affected_count == expected_size


def test_network_options_reach_the_network():
    """The symbols form a cycle that their numerical order does not follow."""
    noise = Symmetric(0.1, 4)
    clean = np.tile([0, 2, 1, 3], 1000)
    noisy = noise.corrupt(clean)
    model = Cude(noise, k=2, epochs=3, width=12, one_hot=True).fit(noisy)
    assert model._parameters[0].shape == (4 * 4, 12)
    assert (model.denoise(noisy) != clean).mean() < 0.02
    undertrained = Cude(noise, k=2, epochs=0.001, width=12, one_hot=True).fit(noisy)
    assert (undertrained.denoise(noisy) != clean).mean() > 0.05


@pytest.mark.parametrize(
    ("estimator", "noisy", "message"),
    [
        (Dude(Gaussian(1)), NOISY, "needs SaltPepper"),
        (Dude(NOISE, k=0), NOISY, "k must be at least 1"),
        (Dude(NOISE, context_shape="round"), NOISY, "square, diamond, cross, raster"),
        (Dude(NOISE), np.zeros((2, 3, 4)), "3 axes"),
        (Dude(NOISE), [NOISY, NOISY_IMAGE], "1 and 2 axes"),
        (Dude(NOISE), ["ab", NOISY], "mix strings"),
        (Dude(NOISE), [], "one pixel"),
        (Dude(NOISE), ["", ""], "one pixel"),
        (Cude(NOISE, epochs=0), NOISY, "epochs must be positive"),
        (Cude(NOISE, width=0), NOISY, "width must be at least 1"),
        (NeuralDude(NOISE, seed=-1), NOISY, "seed"),
    ],
)
def test_invalid_arguments_are_rejected_by_fit(estimator, noisy, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator.fit(noisy)


def test_denoise_rejects_an_unfitted_estimator_and_incompatible_data():
    with pytest.raises(ValueError, match="call fit first"):
        Dude(NOISE).denoise(NOISY)
    model = Dude(NOISE, k=1).fit(NOISY)
    with pytest.raises(ValueError, match="outside the alphabet"):
        model.denoise([0, 2])
    with pytest.raises(ValueError, match="2 axes"):
        model.denoise(np.zeros((3, 3), int))


def test_dude_does_not_import_tensorflow():
    script = """
import sys
from condenoise import Symmetric
from condenoise.discrete import Cude, Dude, NeuralDude
Dude(Symmetric(0.1)).fit("ab" * 50).predict_proba("abb")
assert "tensorflow" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
