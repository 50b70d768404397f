"""Discrete channels: noise that replaces symbols, described by a transition matrix."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise._utils.arrays import find_unique_values
from condenoise.noise.base import Noise, format_level, format_number


class Discrete(Noise):
    """A discrete memoryless channel. Symbol i stands for the i-th lowest value of an alphabet."""

    @abstractmethod
    def get_alphabet(self, noisy: np.ndarray) -> np.ndarray:
        """The values that a noisy pixel may have, sorted."""

    @abstractmethod
    def get_transition_matrix(self, size: int) -> np.ndarray:
        """Π[x, z] = P(z | x), for a noisy alphabet of `size` symbols."""


def encode_symbols(image: np.ndarray, alphabet: np.ndarray) -> np.ndarray:
    """Replace each value by its index in the sorted `alphabet`."""
    symbols = np.searchsorted(alphabet, image).clip(max=len(alphabet) - 1)
    invalid_values = image[alphabet[symbols] != image]
    if invalid_values.size:
        raise ValueError(
            f"pixels of value {invalid_values[0]} are outside the alphabet "
            f"{np.array2string(alphabet, threshold=8)}; give a noise model whose levels or matrix cover them"
        )
    return symbols


def compute_right_inverse(matrix: np.ndarray) -> np.ndarray:
    """Π† with Π Π† = I: the Moore-Penrose inverse, where the rows of Π are independent."""
    rank = np.linalg.matrix_rank(matrix, tol=1e-7)
    if rank < len(matrix):
        raise ValueError(
            f"the channel matrix has no right inverse: its {len(matrix)} rows have rank {rank}, so different "
            "clean images give the same noisy statistics; check the rate, or merge the symbols that it confuses"
        )
    return np.linalg.pinv(matrix)


@dataclass(frozen=True, eq=False, init=False)
class Channel(Discrete):
    """Any discrete memoryless channel with a right inverse, for symbols numbered from 0.

    Parameters
    ----------
    matrix : (clean symbols, noisy symbols) array_like
        `matrix[x, z]` = P(z | x).
    """

    matrix: np.ndarray

    def __init__(self, matrix: ArrayLike) -> None:
        array = validation.check_matrix("the channel matrix", matrix)
        sums = array.sum(axis=1)
        row_index = np.abs(sums - 1).argmax()
        if abs(sums[row_index] - 1) > 1e-6:
            raise ValueError(
                f"each row of the channel matrix must sum to 1, as matrix[x, z] = P(z | x); "
                f"row {row_index} sums to {sums[row_index]:.7g}"
            )
        compute_right_inverse(array)
        object.__setattr__(self, "matrix", array)

    def get_alphabet(self, noisy: np.ndarray) -> np.ndarray:
        return np.arange(self.matrix.shape[1])

    def get_transition_matrix(self, size: int) -> np.ndarray:
        return self.matrix

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        alphabet = validation.cast_exactly("the noisy symbols", self.get_alphabet(clean), clean.dtype)
        symbols = encode_symbols(clean, np.arange(len(self.matrix)))
        quantiles = rng.random(clean.shape)
        noisy = np.zeros(clean.shape, int)
        for threshold in self.matrix.cumsum(axis=1).T[:-1]:
            noisy += quantiles >= threshold[symbols]
        return alphabet[noisy]

    def __str__(self) -> str:
        return f"a channel from {self.matrix.shape[0]} clean symbols to {self.matrix.shape[1]} noisy ones"


@dataclass(frozen=True)
class _ReplacementNoise(Discrete):
    """Noise that replaces a fraction `rate` of the pixels by one of the levels."""

    rate: float
    levels: int | Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", validation.check_float("rate", self.rate, maximum=1))
        if self.levels is None:
            return
        values = np.asarray(list(map(ord, self.levels)) if isinstance(self.levels, str) else self.levels)
        if values.ndim == 0:
            object.__setattr__(self, "levels", validation.check_integer("levels", self.levels, 2))
            return
        is_numeric_list = values.dtype.kind in "buif" and values.ndim == 1 and np.isfinite(values).all()
        if not is_numeric_list or not 2 <= len(np.unique(values)) == len(values):
            raise ValueError(
                f"levels must be a count, or at least two different numbers or characters, not {self.levels!r}"
            )
        object.__setattr__(self, "levels", tuple(sorted(values.tolist())))

    def get_alphabet(self, noisy: np.ndarray) -> np.ndarray:
        if self.levels is None:
            return find_unique_values(noisy)
        values = np.arange(self.levels) if isinstance(self.levels, int) else np.array(self.levels)
        return validation.cast_exactly("the levels", values, noisy.dtype)


class Symmetric(_ReplacementNoise):
    """Each pixel changes with probability `rate`, to one of the other levels, all equally likely.

    Parameters
    ----------
    rate : float
        From 0 to 1.
    levels : int, sequence of float or str, optional
        A count n, for the symbols 0…n-1, or the values. The characters of a string, such as "ACGT", stand for their
        code points. By default, the values that occur.
    """

    def get_transition_matrix(self, size: int) -> np.ndarray:
        if size == 1:
            return np.ones((1, 1))
        return np.where(np.eye(size, dtype=bool), 1 - self.rate, self.rate / (size - 1))

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        alphabet = self.get_alphabet(clean)
        is_flipped = rng.random(clean.shape) < self.rate
        shift = rng.integers(1, max(len(alphabet), 2), clean.shape)
        return alphabet[(encode_symbols(clean, alphabet) + is_flipped * shift) % len(alphabet)]

    def __str__(self) -> str:
        return f"symbol flips in {format_number(100 * self.rate)}% of the pixels" if self.rate else "no noise"


class SaltPepper(_ReplacementNoise):
    """Each pixel is set to the lowest level with probability `rate`/2, and likewise to the highest.

    Parameters
    ----------
    rate : float
        From 0 to 1.
    levels : int or sequence of float, optional
        A count n, for the symbols 0…n-1, or the values. A pair gives the two extremes and allows any value between
        them. By default, the extremes are the lowest and the highest value that occur.
    """

    def get_alphabet(self, noisy: np.ndarray) -> np.ndarray:
        levels = super().get_alphabet(noisy)
        if isinstance(self.levels, tuple) and len(levels) == 2:
            return np.union1d(levels, find_unique_values(noisy).clip(*levels))
        return levels

    def get_transition_matrix(self, size: int) -> np.ndarray:
        matrix = (1 - self.rate) * np.eye(size)
        matrix[:, 0] += self.rate / 2
        matrix[:, -1] += self.rate / 2
        return matrix

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        alphabet = self.get_alphabet(clean)
        symbols = encode_symbols(clean, alphabet)
        quantiles = rng.random(clean.shape)
        return alphabet[np.select([quantiles < self.rate / 2, quantiles < self.rate], [0, -1], symbols)]

    def __str__(self) -> str:
        levels = (0, self.levels - 1) if isinstance(self.levels, int) else self.levels
        extremes = f", at {format_level(levels[0])} and {format_level(levels[-1])}" if levels else ""
        percentage = format_number(100 * self.rate)
        return f"salt and pepper in {percentage}% of the pixels{extremes}" if self.rate else "no noise"


class _BinaryNoise(Discrete):
    """Noise on an image of any two values."""

    def get_alphabet(self, noisy: np.ndarray) -> np.ndarray:
        values = find_unique_values(noisy)
        if len(values) > 2:
            raise ValueError(f"{type(self).__name__} needs an image of two values, but this one has {len(values)}")
        return np.array([0, 1], noisy.dtype) if noisy.dtype == bool else values


@dataclass(frozen=True)
class BinaryChannel(_BinaryNoise):
    """Independent flips at a different rate in each direction, on an image of any two values.

    Π = [[1 - `bright_rate`, `bright_rate`], [`dark_rate`, 1 - `dark_rate`]].

    Parameters
    ----------
    dark_rate : float
        The probability that a pixel of the higher value takes the lower one, as with black specks on a white page.
    bright_rate : float, optional
        The probability that a pixel of the lower value takes the higher one.
    """

    dark_rate: float
    bright_rate: float = 0

    def __post_init__(self) -> None:
        for name in ("dark_rate", "bright_rate"):
            object.__setattr__(self, name, validation.check_float(name, getattr(self, name), maximum=1))

    def get_transition_matrix(self, size: int) -> np.ndarray:
        if size == 1:
            return np.ones((1, 1))
        return np.array([[1 - self.bright_rate, self.bright_rate], [self.dark_rate, 1 - self.dark_rate]])

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        low, high = self.get_alphabet(clean)[[0, -1]]
        is_high = clean == high
        is_flipped = rng.random(clean.shape) < np.where(is_high, self.dark_rate, self.bright_rate)
        return np.where(is_high != is_flipped, high, low)

    def __str__(self) -> str:
        directions = ((self.dark_rate, "bright", "dark"), (self.bright_rate, "dark", "bright"))
        parts = [f"{format_number(100 * rate)}% of the {old} pixels to {new}" for rate, old, new in directions if rate]
        return f"flips of {' and '.join(parts)}" if parts else "no noise"


@dataclass(frozen=True)
class Specks(_BinaryNoise):
    """Specks of a few pixels at independent positions, such as dust on a scan, on an image of any two values.

    The default method reads the shapes of the specks from the image, and `corrupt` draws squares. The papers' methods
    treat the pixels as independent.

    Parameters
    ----------
    rate : float
        The fraction of the background that the specks cover, up to 0.5.
    size : int, optional
        The largest height or width of a speck, in pixels.
    is_bright : bool, optional
        Whether the specks have the higher of the two values. By default they have the lower one.
    """

    rate: float
    size: int = 2
    is_bright: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", validation.check_float("rate", self.rate, maximum=0.5))
        object.__setattr__(self, "size", validation.check_integer("size", self.size, 1))

    def get_transition_matrix(self, size: int) -> np.ndarray:
        marginal = BinaryChannel(0, self.rate) if self.is_bright else BinaryChannel(self.rate)
        return marginal.get_transition_matrix(size)

    def _corrupt(self, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        axes = tuple(range(clean.ndim))[-2:]
        padded_shape = [length + (self.size - 1) * (axis in axes) for axis, length in enumerate(clean.shape)]
        corner_mask = rng.random(padded_shape) < 1 - (1 - self.rate) ** (1 / self.size ** len(axes))
        for axis in axes:
            corner_mask = np.lib.stride_tricks.sliding_window_view(corner_mask, self.size, axis).any(axis=-1)
        return np.where(corner_mask, self.get_alphabet(clean)[-1 if self.is_bright else 0], clean)

    def __str__(self) -> str:
        specks = f"{'bright' if self.is_bright else 'dark'} specks up to {self.size} pixels wide"
        return f"{specks} on {format_number(100 * self.rate)}% of the background" if self.rate else "no noise"
