"""The simulated sources, against slow versions and against their parameters."""

from itertools import product

import numpy as np
import pytest

from study import dna, markov


def compute_sequence_probability(noisy, switch_probability, noise_rate):
    clean = np.array(list(product([0, 1], repeat=len(noisy))))
    transitions = np.where(np.diff(clean) != 0, switch_probability, 1 - switch_probability)
    emissions = np.where(clean != noisy, noise_rate, 1 - noise_rate)
    return np.sum(transitions.prod(axis=1) * emissions.prod(axis=1)) / 2


@pytest.mark.parametrize("k", [1, 3])
def test_markov_conditional_matches_enumeration(k):
    noisy = np.random.default_rng(0).integers(2, size=12)
    expected = []
    for index in range(len(noisy)):
        left = noisy[max(0, index - k) : index]
        right = noisy[index + 1 : index + 1 + k]
        weights = [compute_sequence_probability(np.r_[left, symbol, right], 0.1, 0.2) for symbol in (0, 1)]
        expected.append(weights[1] / sum(weights))
    np.testing.assert_allclose(markov.compute_conditional(noisy, k, 0.1, 0.2), expected)


def test_reads_come_from_one_reference_and_have_the_error_rate():
    clean_reads, noisy_reads = dna.simulate_reads(60, 1000, 50, rate=0.05, seed=0)
    assert len(set(clean_reads)) == 60 - 50 + 1
    assert set("".join(noisy_reads)) == set("ACGT")
    is_error = dna.convert_to_array(clean_reads) != dna.convert_to_array(noisy_reads)
    assert is_error.mean() == pytest.approx(0.05, abs=0.005)
