"""The CUDE paper's methods as `Denoiser`s. TensorFlow is imported only once the arguments are known to be valid."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from itertools import islice

import numpy as np

from condenoise._utils import validation
from condenoise.denoiser import ChannelwiseDenoiser, PlaneDenoiser
from condenoise.discrete.dataset import Dataset
from condenoise.discrete.encoding import Loss, SymbolEncoder
from condenoise.discrete.learner import RuleLearner
from condenoise.discrete.problem import MAX_SMALL_ALPHABET_SIZE, Problem
from condenoise.noise import Noise, SaltPepper

MAX_CONTEXT_SIZE = 4096  # pixels
# iDUDE's prefilter makes IDUDE_BASE_PASS_COUNT / (1 - rate) passes under salt and pepper; selected on training images.
IDUDE_BASE_PASS_COUNT = 4
MAX_IDUDE_PASS_COUNT = 100


def check_context_order(k: int | None, noisy: np.ndarray | Dataset) -> int | None:
    """Return `k` if it is None, or a positive integer whose contexts in `noisy` are within the size limit."""
    if k is None:
        return None
    k = validation.check_integer("k", k, 1)
    if (context_size := (2 * k + 1) ** min(noisy.ndim, 2) - 1) > MAX_CONTEXT_SIZE:
        raise ValueError(
            f"k={k} gives contexts of {context_size} pixels, and the limit is {MAX_CONTEXT_SIZE}; lower it"
        )
    return k


@dataclass
class ContextLearnerDenoiser(ChannelwiseDenoiser):
    """A method that fits one rule to each plane, on contexts of order `k`. The options are those of its estimator."""

    accepts_sequence_sets = True

    k: int | None = None
    loss: Loss = None

    @abstractmethod
    def create_learner(self, problem: Problem) -> RuleLearner:
        """Import and return the method's learner."""

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        encoder = SymbolEncoder(channel, noise, self.loss)
        k = check_context_order(self.k, channel)
        learner = self.create_learner(encoder.problem)
        shapes = self.task.item_shapes
        return encoder.wrap_denoiser(
            lambda symbols: learner.denoise(Dataset(symbols, shapes) if shapes else symbols, k)
        )


@dataclass
class DudeDenoiser(ContextLearnerDenoiser):
    """`method="dude"`. The options are those of `Dude`."""

    description = "DUDE: the Bayes rule on counts of contexts"

    def create_learner(self, problem: Problem) -> RuleLearner:
        from condenoise.discrete.dude import DudeLearner

        return DudeLearner(problem)


@dataclass
class NeuralDudeDenoiser(ContextLearnerDenoiser):
    """`method="neural_dude"`. The options are those of `NeuralDude`."""

    description = "Neural DUDE: a network that selects a single-symbol denoiser"
    needs_papers_extra = True

    def create_learner(self, problem: Problem) -> RuleLearner:
        from condenoise.discrete.neural_dude import NeuralDudeLearner

        return NeuralDudeLearner(problem, seed=self.task.seed)


@dataclass
class CudeDenoiser(ContextLearnerDenoiser):
    """`method="cude"`. The options are those of `Cude`."""

    description = "CUDE: the Bayes rule on a network's conditional distribution"
    needs_papers_extra = True

    def create_learner(self, problem: Problem) -> RuleLearner:
        from condenoise.discrete.cude import CudeLearner

        return CudeLearner(problem, seed=self.task.seed)


@dataclass
class ImsmDenoiser(ChannelwiseDenoiser):
    """`method="imsm"`: `passes` selective medians with a window of side 2`k` + 1."""

    description = "IMSM: an iterated selective median"

    k: int = 2
    passes: int = 3

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.discrete.imsm import apply_imsm

        encoder = SymbolEncoder(channel, noise)
        k = check_context_order(self.k, channel) or ImsmDenoiser.k
        pass_count = validation.check_integer("passes", self.passes, 1)
        ml_inputs, is_ambiguous = encoder.get_ml_inputs()
        return encoder.wrap_denoiser(
            lambda symbols: apply_imsm(ml_inputs[symbols], is_ambiguous[symbols], k, pass_count)
        )


@dataclass
class IteratedCudeDenoiser(ChannelwiseDenoiser):
    """`method="iterated_cude"`. Under salt and pepper, `rule="mended"` applies `cap_extreme_levels`."""

    description = "CUDE on contexts from its own previous estimate, starting from IMSM"
    needs_papers_extra = True

    k: int | None = None
    loss: Loss = None
    iterations: int = 5
    rule: str = "mended"

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        if self.rule not in ("mended", "plain"):
            raise ValueError(f'rule must be "mended" or "plain", not {self.rule!r}')
        encoder = SymbolEncoder(channel, noise, self.loss)
        k = check_context_order(self.k, channel)
        iteration_count = validation.check_integer("iterations", self.iterations, 1)
        problem = encoder.problem
        ml_inputs, is_ambiguous = encoder.get_ml_inputs()
        from condenoise.discrete.cude import CudeLearner
        from condenoise.discrete.imsm import apply_imsm

        cap_extremes = self.rule == "mended" and isinstance(noise, SaltPepper)
        learner = CudeLearner(problem, seed=self.task.seed, cap_extremes=cap_extremes)

        def denoise_symbols(symbols: np.ndarray) -> np.ndarray:
            prefiltered = apply_imsm(ml_inputs[symbols], is_ambiguous[symbols])
            estimates = learner.iterate_estimates(symbols, prefiltered, k)
            return next(islice(estimates, iteration_count - 1, None))

        return encoder.wrap_denoiser(denoise_symbols)


@dataclass
class IdudeDenoiser(ChannelwiseDenoiser):
    """`method="idude"`: `iterations` iterations of `IdudeLearner`, after `passes` passes of IMSM."""

    description = "a reconstruction of iDUDE: DUDE on quantized contexts and prediction errors, starting from IMSM"

    loss: Loss = None
    iterations: int = 5
    passes: int | None = None

    def build_plane_denoiser(self, channel_index: int, channel: np.ndarray, noise: Noise) -> PlaneDenoiser:
        from condenoise.discrete.idude import IdudeLearner
        from condenoise.discrete.imsm import apply_imsm

        encoder = SymbolEncoder(channel, noise, self.loss)
        if channel.ndim < 2:
            raise ValueError('idude needs an image with two axes; use method="dude" for a sequence')
        iteration_count = validation.check_integer("iterations", self.iterations, 1)
        problem = encoder.problem
        ml_inputs, is_ambiguous = encoder.get_ml_inputs()
        if self.passes is None:
            impulse_rate = noise.rate if isinstance(noise, SaltPepper) else 0
            pass_count = min(math.ceil(IDUDE_BASE_PASS_COUNT / (1 - impulse_rate)), MAX_IDUDE_PASS_COUNT)
        else:
            pass_count = validation.check_integer("passes", self.passes, 1)
        discard_ambiguous = isinstance(noise, SaltPepper) and len(encoder.alphabet) > MAX_SMALL_ALPHABET_SIZE
        learner = IdudeLearner(problem, seed=self.task.seed, discard_ambiguous=discard_ambiguous)

        def denoise_symbols(symbols: np.ndarray) -> np.ndarray:
            prefiltered = apply_imsm(ml_inputs[symbols], is_ambiguous[symbols], pass_count=pass_count)
            return next(islice(learner.iterate_estimates(symbols, prefiltered), iteration_count - 1, None))

        return encoder.wrap_denoiser(denoise_symbols)
