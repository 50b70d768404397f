"""DUDE, Neural DUDE and CUDE as estimators: fit once, inspect the result, and apply it to other data."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from condenoise._utils import validation
from condenoise.discrete.config import TrainingConfig
from condenoise.discrete.dataset import CONTEXT_SHAPES, Dataset
from condenoise.discrete.encoding import Loss, SymbolEncoder
from condenoise.discrete.items import Data, Items
from condenoise.discrete.learner import RuleLearner
from condenoise.discrete.methods import check_context_order
from condenoise.discrete.problem import Problem
from condenoise.noise import Noise, encode_symbols

if TYPE_CHECKING:
    from condenoise.discrete.cude import CudeLearner
    from condenoise.discrete.dude import DudeLearner

RASTER_CONTEXT_SHAPE = "raster"


@dataclass(eq=False)
class ContextEstimator(ABC):
    """The base of the estimators. `Dude` documents the parameters and the attributes."""

    noise: Noise
    k: int | None = None
    _: KW_ONLY
    loss: Loss = None
    context_shape: str = "square"

    @abstractmethod
    def _create_learner(self, problem: Problem) -> RuleLearner: ...

    def fit(self, noisy: Data) -> Self:
        """Learn from noisy data alone, and return this estimator.

        Parameters
        ----------
        noisy : array_like, str or list
            An array with one axis is a sequence, and one with two axes is an image. A string is a sequence of
            characters. A list of sequences, of strings or of images is one data set, with no context across items.
        """
        if self.context_shape not in (names := [*CONTEXT_SHAPES, RASTER_CONTEXT_SHAPE]):
            raise ValueError(f"context_shape must be one of {', '.join(names)}, not {self.context_shape!r}")
        items = Items.parse(noisy)
        encoder = SymbolEncoder(items.values, self.noise, self.loss)
        dataset = self._encode_items(items, encoder)
        k = check_context_order(self.k, dataset)
        learner = self._create_learner(encoder.problem)
        k = k or learner.select_order(dataset)
        self._parameters = learner.fit_parameters(dataset, k)
        self._encoder = encoder
        self._learner = learner
        self._training_dataset = dataset
        self.k_ = k
        self.classes_ = items.convert_alphabet(encoder.clean_alphabet)
        vars(self).pop("estimated_loss_", None)
        return self

    @cached_property
    def estimated_loss_(self) -> float:
        """The mean loss per symbol on the training data, estimated without the clean data on first access."""
        self._check_is_fitted()
        return self._learner.estimate_loss(self._training_dataset, self.k_)

    def denoise(self, noisy: Data) -> Any:
        """Apply the fitted rule to `noisy`, which may differ from the training data but has the same alphabet.

        Returns
        -------
        estimate : ndarray, str or list
            In the dtype of `noisy`. Strings give strings, a list of equal shapes gives one array, and another list
            gives a list of arrays.
        """
        items, dataset = self._parse_data(noisy)
        rule = self._learner.make_rule(self._parameters, dataset, self.k_)
        outputs = self._encoder.output_alphabet[self._learner.problem.apply_rule(rule, dataset.symbols)]
        return items.restore_type(validation.cast_exactly("the output symbols", outputs, items.values.dtype))

    def _check_is_fitted(self) -> None:
        if not hasattr(self, "k_"):
            raise ValueError(f"this {type(self).__name__} is not fitted; call fit first")

    def _parse_data(self, noisy: Data) -> tuple[Items, Dataset]:
        self._check_is_fitted()
        items = Items.parse(noisy)
        dataset = self._encode_items(items, self._encoder)
        if dataset.ndim != (training_ndim := self._training_dataset.ndim):
            raise ValueError(f"the items of noisy have {dataset.ndim} axes, but fit was given {training_ndim}")
        return items, dataset

    def _encode_items(self, items: Items, encoder: SymbolEncoder) -> Dataset:
        symbols = encode_symbols(items.values, encoder.alphabet)
        if self.context_shape == RASTER_CONTEXT_SHAPE:
            return Dataset(symbols, [(size,) for size in items.sizes])
        return Dataset(symbols, items.shapes, self.context_shape)


class ConditionalEstimator(ContextEstimator):
    """An estimator that learns p(z | context), and so has a posterior."""

    _learner: DudeLearner | CudeLearner

    def predict_conditional(self, noisy: Data) -> Any:
        """Return the estimate of p(z | context), the distribution of the noisy symbol at each position.

        Returns
        -------
        probabilities : ndarray or list of ndarray
            The shape of `noisy`, with a last axis for the noisy alphabet. Items of different shapes give a list.
        """
        items, dataset = self._parse_data(noisy)
        return items.restore_shapes(self._learner.predict_conditional(self._parameters, dataset, self.k_))

    def predict_proba(self, noisy: Data) -> Any:
        """Return the posterior p(x | context, z) ∝ max(q(x), 0) Π[x, z], with q = p̂(z | context) Π†.

        On a small alphabet `denoise` keeps the negative entries of q, as the papers do. Where there are some, its
        decision can differ from the Bayes response to this posterior.

        Returns
        -------
        probabilities : ndarray or list of ndarray
            The shape of `noisy`, with a last axis for `classes_`. Items of different shapes give a list.
        """
        items, dataset = self._parse_data(noisy)
        problem = self._learner.problem
        prior = self._learner.predict_conditional(self._parameters, dataset, self.k_) @ problem.inverse
        return items.restore_shapes(problem.compute_posterior(prior, dataset.symbols))


@dataclass(eq=False, kw_only=True)
class NetworkEstimator(ContextEstimator):
    """An estimator with a context network. `Cude` documents the parameters."""

    epochs: float | None = None
    width: int | None = None
    one_hot: bool | None = None
    config: TrainingConfig = TrainingConfig()
    seed: int = 0

    def _get_training_arguments(self) -> tuple[TrainingConfig, int]:
        overrides = {
            name: value for name in ("epochs", "width", "one_hot") if (value := getattr(self, name)) is not None
        }
        return replace(self.config, **overrides), validation.check_integer("seed", self.seed, 0)


class Dude(ConditionalEstimator):
    """DUDE (Weissman et al. 2005): the Bayes rule on the empirical distribution of each context.

    Parameters
    ----------
    noise : SaltPepper, Symmetric or Channel
    k : int, optional
        The context order. By default, `fit` selects the candidate with the lowest estimated loss.
    loss : {"squared", "hamming"} or array_like, optional
        Λ[x, x̂]. By default, squared for salt and pepper and Hamming for other noise.
    context_shape : {"square", "diamond", "cross", "raster"}
        The context in an image: the pixels within `k` in the maximum norm, in the 1-norm, or along the two axes; or,
        as in the paper's Table 1, `k` on each side in the raster scan. In a sequence it is `k` on each side.

    Attributes
    ----------
    k_ : int
        The context order in use.
    estimated_loss_ : float
        The mean loss per symbol on the training data, estimated without the clean data.
    classes_ : ndarray
        The clean alphabet, in the order of the last axis of `predict_proba`.

    Examples
    --------
    >>> from condenoise import Symmetric
    >>> model = Dude(Symmetric(0.1), k=1).fit(["aaaaaaaabbbbbbbb"] * 10)
    >>> model.denoise(["aaabaa", "bbbb"])
    ['aaaaaa', 'bbbb']
    """

    def _create_learner(self, problem: Problem) -> RuleLearner:
        from condenoise.discrete.dude import DudeLearner

        return DudeLearner(problem)


class Cude(NetworkEstimator, ConditionalEstimator):
    """CUDE (Ryu and Kim 2018): the Bayes rule on a network's estimate of p(z | context). It needs the extra `papers`.

    Parameters
    ----------
    noise, k, loss, context_shape
        As in `Dude`.
    epochs : float, optional
        The number of passes over the data; 5 by default.
    width : int, optional
        The number of units in each of the six hidden layers; 40 by default.
    one_hot : bool, optional
        Whether the inputs are one-hot vectors, which suit an alphabet without an order; False by default.
    config : TrainingConfig
        The other settings, and the defaults of those three. `PAPER_CONFIG` is the paper's training.
    seed : int

    Attributes
    ----------
    k_, estimated_loss_, classes_
        As in `Dude`. The first access to `estimated_loss_` trains two more networks, for cross-validation.
    """

    def _create_learner(self, problem: Problem) -> RuleLearner:
        config, seed = self._get_training_arguments()
        from condenoise.discrete.cude import CudeLearner

        return CudeLearner(problem, config, seed)


class NeuralDude(NetworkEstimator):
    """Neural DUDE (Moon et al. 2016): a network selects a single-symbol denoiser. It needs the extra `papers`.

    The parameters and the attributes are those of `Cude`. It learns no distribution, so it has no `predict_proba`.
    """

    def _create_learner(self, problem: Problem) -> RuleLearner:
        config, seed = self._get_training_arguments()
        from condenoise.discrete.neural_dude import NeuralDudeLearner

        return NeuralDudeLearner(problem, config, seed)
