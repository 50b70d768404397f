from itertools import product

import numpy as np
import pytest
from skimage import data

from condenoise import Channel, SaltPepper, Symmetric, denoise
from study import markov

CLEAN_CHAIN = markov.sample_chain(100_000, 0.1, seed=1)
NOISY_CHAIN = Symmetric(0.1, 2).corrupt(CLEAN_CHAIN)


def compute_mse(clean, estimate):
    return np.mean((estimate.astype(float) - clean) ** 2)


def test_forward_backward_matches_enumeration():
    sources = np.array(list(product([0, 1], repeat=9)))
    switch_counts = np.abs(np.diff(sources)).sum(1)
    for noisy in sources[::37]:
        weights = (0.15 / 0.85) ** switch_counts * (0.2 / 0.8) ** (sources != noisy).sum(1)
        expected = weights @ sources > weights.sum() / 2
        np.testing.assert_array_equal(markov.denoise_forward_backward(noisy, 0.15, 0.2), expected)


@pytest.mark.parametrize(("method", "k"), [("dude", None), ("neural_dude", 3), ("cude", None)])
def test_error_rate_on_a_markov_chain_is_nearly_optimal(method, k):
    optimal_error_rate = (markov.denoise_forward_backward(NOISY_CHAIN, 0.1, 0.1) != CLEAN_CHAIN).mean()
    estimate = denoise(NOISY_CHAIN, Symmetric(0.1), method=method, k=k)
    assert (estimate != CLEAN_CHAIN).mean() < 1.05 * optimal_error_rate


@pytest.mark.parametrize("method", ["dude", "neural_dude", "cude", "imsm", "iterated_cude"])
def test_erased_symbols_are_recovered(method):
    clean = markov.sample_chain(20_000, 0.02, seed=1)
    erasure = Channel([[0.7, 0, 0.3], [0, 0.7, 0.3]])
    noisy = erasure.corrupt(clean)
    estimate = denoise(noisy, erasure, method=method, k=3)
    # Neural DUDE has no Bayes rule, so it has to learn that a symbol that was not erased is correct.
    assert (estimate != clean)[noisy != 2].mean() <= (0.002 if method == "neural_dude" else 0)
    assert (estimate != clean).mean() < 0.08


def test_loss_matrix_may_add_an_output_symbol():
    loss_with_abstention = [[0, 1, 0.2], [1, 0, 0.2]]
    estimate = denoise(NOISY_CHAIN, Symmetric(0.1), method="dude", k=3, loss=loss_with_abstention)
    assert 0.02 < (estimate == 2).mean() < 0.3
    assert (estimate != CLEAN_CHAIN)[estimate != 2].mean() < 0.04


def test_imsm_replaces_only_the_extreme_levels_by_the_median():
    noisy = SaltPepper(0.4).corrupt(np.random.default_rng(1).integers(0, 5000, (9, 11)))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(noisy, 2, "symmetric"), (5, 5))
    expected = np.where(np.isin(noisy, [noisy.min(), noisy.max()]), np.median(windows, axis=(2, 3)), noisy)
    np.testing.assert_array_equal(denoise(noisy, SaltPepper(0.4), method="imsm", passes=1), expected)


def test_capping_extremes_lowers_the_error_and_preserves_saturated_regions():
    clean = data.camera()[100:260, 180:340].clip(10, 245)
    clean[:40, :60] = 0
    clean[-40:, :60] = 255
    noise = SaltPepper(0.5, 256)
    noisy = noise.corrupt(clean)
    capped, plain = (
        denoise(noisy, noise, method="iterated_cude", k=2, iterations=3, rule=rule) for rule in ("mended", "plain")
    )
    assert compute_mse(clean, capped) < compute_mse(clean, plain)
    assert compute_mse(clean, capped) < compute_mse(clean, denoise(noisy, noise, method="imsm"))
    assert np.median(capped[:36, :56]) == 0
    assert np.median(capped[-36:, :56]) == 255
    assert capped[:36, :56].mean() < 2
    assert capped[-36:, :56].mean() > 253
    is_uncorrupted = ~np.isin(noisy, [0, 255])
    np.testing.assert_array_equal(capped[is_uncorrupted], clean[is_uncorrupted])
