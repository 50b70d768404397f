from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condenoise import SaltPepper, Symmetric
from condenoise.discrete.cude import CudeLearner
from condenoise.discrete.dude import DudeLearner
from condenoise.discrete.neural_dude import NeuralDudeLearner
from condenoise.discrete.problem import Problem, make_loss_matrix
from study import images, markov
from study.experiments import make_discrete_case, make_table1_case


@st.composite
def generate_problems(draw):
    """Three alphabets of any sizes, a channel that may be wide and have zeros, and any loss."""
    clean_size = draw(st.integers(2, 3))
    shape = clean_size, clean_size + draw(st.integers(0, 1))
    output_size = draw(st.integers(2, 4))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    channel = rng.random(shape) * (rng.random(shape) < 0.7) + 3 * np.eye(*shape)
    channel[0, clean_size:] += 0.1
    return Problem(channel / channel.sum(axis=1, keepdims=True), rng.random((clean_size, output_size)))


def run_reference_dude(problem, noisy, k):
    padded = np.pad(noisy, k, constant_values=-1)

    def get_context(index):
        window = padded[tuple(slice(i, i + 2 * k + 1) for i in index)].ravel().tolist()
        del window[len(window) // 2]
        return tuple(window)

    counts = Counter((get_context(index), noisy[index]) for index in np.ndindex(noisy.shape))
    output = np.zeros_like(noisy)
    for index in np.ndindex(noisy.shape):
        m = np.array([counts[get_context(index), z] for z in range(problem.noisy_alphabet_size)])
        likelihoods = problem.channel[:, noisy[index]]
        is_ambiguous = np.count_nonzero(likelihoods) > 1
        weights = m @ np.linalg.pinv(problem.channel) * likelihoods if is_ambiguous else likelihoods
        output[index] = np.argmin([weights @ column for column in problem.loss.T])
    return output


@given(generate_problems(), st.sampled_from([((300,), 1), ((300,), 2), ((12, 15), 1), ((200,), 30)]))
def test_dude_matches_the_reference_implementation(problem, case):
    shape, k = case
    rng = np.random.default_rng(0)
    noisy = rng.integers(problem.noisy_alphabet_size, size=shape) * (rng.random(shape) < (0.5 if k < 30 else 0.01))
    np.testing.assert_array_equal(DudeLearner(problem).denoise(noisy, k), run_reference_dude(problem, noisy, k))


@given(generate_problems())
def test_estimated_loss_of_every_single_symbol_denoiser_is_unbiased(problem):
    symbols = np.arange(problem.noisy_alphabet_size)
    for denoiser in NeuralDudeLearner(problem).denoisers[::7]:
        estimates = [problem.estimate_loss(lambda _, z, s=denoiser: s[z], symbols, symbols[[z]]) for z in symbols]
        np.testing.assert_allclose(problem.channel @ estimates, (problem.channel * problem.loss[:, denoiser]).sum(1))


@given(generate_problems())
def test_neural_dude_targets_match_moon_et_al(problem):
    denoisers = list(product(range(problem.output_alphabet_size), repeat=problem.noisy_alphabet_size))
    rho = [
        [sum(row[z] * problem.loss[x, s[z]] for z in range(len(row))) for s in denoisers]
        for x, row in enumerate(problem.channel)
    ]
    estimated = np.linalg.pinv(problem.channel) @ rho
    learner = NeuralDudeLearner(problem)
    np.testing.assert_array_equal(learner.denoisers, denoisers)
    np.testing.assert_allclose(learner.compute_targets() * np.ptp(estimated), estimated.max() - estimated, atol=1e-9)


@given(generate_problems())
def test_cude_with_the_true_distribution_is_the_bayes_rule(problem):
    priors = np.random.default_rng(0).dirichlet(np.ones(len(problem.channel)), 20)
    symbols = np.tile(np.arange(problem.noisy_alphabet_size), (20, 1))
    risks = np.einsum("ix,xz,xy->izy", priors, problem.channel, problem.loss)
    outputs = CudeLearner(problem).decide_symbols(np.log(priors @ problem.channel), symbols)
    np.testing.assert_array_equal(outputs, risks.argmin(2))


def test_negative_prior_is_clipped_on_a_large_alphabet_unless_disabled():
    problem = Problem(SaltPepper(0.5).get_transition_matrix(32), make_loss_matrix("squared", np.arange(32)))
    conditional = np.full((1, 32), 1e-9)
    conditional[0, [0, 10, 31]] = 0.2, 0.55, 0.25  # black is less frequent than the noise alone makes it
    arguments = np.log(conditional), np.array([[0]])
    assert CudeLearner(problem).decide_symbols(*arguments) == 10
    assert CudeLearner(problem, clip_negative=False).decide_symbols(*arguments) > 10


@pytest.mark.parametrize("k", [1, 3, 12])
def test_dude_estimated_loss_is_accurate_even_with_sparse_contexts(k):
    case = make_discrete_case(markov.sample_chain(100_000, 0.1, seed=1), Symmetric(0.1, 2), 2, "hamming")
    learner = DudeLearner(case.problem)
    true_loss = case.compute_loss(learner.denoise(case.noisy, k))
    assert learner.estimate_loss(case.noisy, k) == pytest.approx(true_loss, rel=0.07)


def test_cross_validated_loss_is_not_lowered_by_overfitting():
    """The symbols are independent, so no denoiser has a lower error rate than the channel's 0.2."""
    case = make_discrete_case(np.random.default_rng(1).integers(2, size=8192), Symmetric(0.2, 2), 2, "hamming")
    learner = CudeLearner(case.problem)
    assert case.problem.estimate_loss(learner.fit_rule(case.noisy, 64), case.noisy) < 0.19
    assert learner.estimate_loss(case.noisy, 64) > 0.195


@pytest.mark.needs_images
@pytest.mark.parametrize(("rate", "published_psnr"), [(0.1, 13.846), (0.3, 9.089)])
def test_dude_at_large_k_matches_the_end_of_the_published_curve(rate, published_psnr):
    case = make_table1_case(images.load_image("boat").ravel(), "sp", rate)
    estimate = DudeLearner(case.problem).denoise(case.noisy, 39)
    assert case.compute_psnr(estimate) == pytest.approx(published_psnr, abs=0.1)
