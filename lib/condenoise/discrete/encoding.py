"""Conversion between pixel values with a noise model, and symbols with a `Problem`."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise._utils.arrays import find_unique_values
from condenoise.discrete.problem import Problem, make_loss_matrix
from condenoise.noise import Channel, Discrete, Noise, SaltPepper, encode_symbols

type Loss = str | ArrayLike | None

MAX_ALPHABET_SIZE = 256


class SymbolEncoder:
    """The alphabets of a noisy array, and its `Problem`.

    Parameters
    ----------
    noisy : ndarray
        Pixel values.
    noise : SaltPepper, Symmetric or Channel
    loss : {"squared", "hamming"} or array_like, optional
        By default, squared for salt and pepper and Hamming for other noise.

    Attributes
    ----------
    alphabet, clean_alphabet, output_alphabet : ndarray
        The value of each noisy, clean and output symbol.
    """

    def __init__(self, noisy: np.ndarray, noise: Noise, loss: Loss = None) -> None:
        if not isinstance(noise, Discrete):
            raise TypeError(f"this method needs SaltPepper, Symmetric or Channel noise, not {noise!r}")
        self.noise = noise
        self.alphabet = noise.get_alphabet(noisy)
        encode_symbols(find_unique_values(noisy), self.alphabet)  # raises an error for a value outside the alphabet
        self.clean_alphabet = np.arange(len(noise.matrix)) if isinstance(noise, Channel) else self.alphabet
        default_loss = "squared" if isinstance(noise, SaltPepper) else "hamming"
        self._loss = default_loss if loss is None else loss
        self.output_alphabet = self.clean_alphabet
        clean_size = len(self.clean_alphabet)
        if not isinstance(self._loss, str) and self.problem.output_alphabet_size != clean_size:
            if not np.array_equal(self.clean_alphabet, np.arange(clean_size)):
                raise ValueError(f"the loss matrix needs a column for each of the {clean_size} levels")
            self.output_alphabet = np.arange(self.problem.output_alphabet_size)
        validation.cast_exactly("the output symbols", self.output_alphabet, noisy.dtype)

    @cached_property
    def problem(self) -> Problem:
        """The channel and the loss on symbols. It is built on first use, because its size is limited."""
        if len(self.alphabet) > MAX_ALPHABET_SIZE:
            raise ValueError(
                f"the image has {len(self.alphabet)} levels, and a channel matrix may have at most "
                f'{MAX_ALPHABET_SIZE}; use fewer levels or, for salt and pepper, method="imsm"'
            )
        channel = self.noise.get_transition_matrix(len(self.alphabet))
        return Problem(channel, make_loss_matrix(self._loss, self.clean_alphabet))

    def get_ml_inputs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each noisy symbol, the maximum-likelihood channel input and whether another input is possible."""
        if isinstance(self.noise, SaltPepper):  # needs no matrix, so the number of levels is not limited
            symbols = np.arange(len(self.alphabet))
            return symbols, np.isin(symbols, symbols[[0, -1]]) & (self.noise.rate > 0)
        return self.problem.channel.argmax(axis=0), self.problem.is_ambiguous

    def wrap_denoiser(self, denoiser: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
        """Convert a denoiser of symbols to a denoiser of pixel values."""
        if len(self.output_alphabet) == 1:
            return lambda plane: np.full(plane.shape, self.output_alphabet[0])
        return lambda plane: self.output_alphabet[denoiser(encode_symbols(plane, self.alphabet))]
