"""Sequences or images as one data set, in which no context includes a symbol of another item."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from condenoise.core.contexts import Contexts, make_window_offsets

CONTEXT_SHAPES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "square": lambda offsets, k: offsets,
    "diamond": lambda offsets, k: offsets[np.abs(offsets).sum(axis=1) <= k],
    "cross": lambda offsets, k: offsets[np.count_nonzero(offsets, axis=1) == 1],
}
"""Each selects from the offsets of the square window of order k. In a sequence, all give the two-sided context."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Items of noisy symbols, all sequences or all images, and the shape of their contexts.

    Attributes
    ----------
    symbols : ndarray of shape (positions,)
        The raster scans of the items, concatenated. A position is an index into it.
    shapes : list of tuple
        The shape of each item.
    context_shape : str
        A key of `CONTEXT_SHAPES`.
    """

    symbols: np.ndarray
    shapes: list[tuple[int, ...]]
    context_shape: str = "square"

    @property
    def ndim(self) -> int:
        return len(self.shapes[0])

    def concatenate(self, other: Dataset) -> Dataset:
        """Return a data set with these items, followed by those of `other`."""
        return Dataset(np.append(self.symbols, other.symbols), self.shapes + other.shapes, self.context_shape)

    def make_contexts(self, k: int) -> DatasetContexts:
        offsets = CONTEXT_SHAPES[self.context_shape](make_window_offsets(k, self.ndim), k)
        return DatasetContexts(self.shapes, offsets)


class DatasetContexts:
    """`Contexts` for items of several `shapes`, laid out along the first axis with padding between them."""

    def __init__(self, shapes: list[tuple[int, ...]], offsets: np.ndarray) -> None:
        padding = int(np.abs(offsets[:, 0]).max())
        starts = np.cumsum([0] + [shape[0] + padding for shape in shapes])
        is_symbol = np.zeros((starts[-1] - padding, *np.max(shapes, axis=0)[1:]), bool)
        for start, (length, *other_lengths) in zip(starts, shapes, strict=False):
            is_symbol[start : start + length, *map(slice, other_lengths)] = True
        contexts = Contexts(is_symbol.shape, offsets)
        self.flat_offsets = contexts.flat_offsets
        self.center_indices = contexts.center_indices[is_symbol.ravel()]
        self._padded_size = contexts.pad(is_symbol).size

    def pad(self, values: np.ndarray, fill_value: float = 0) -> np.ndarray:
        """Return a flat array with one of `values` at each of `center_indices`, and `fill_value` elsewhere."""
        flat = np.full(self._padded_size, fill_value, values.dtype)
        flat[self.center_indices] = values.ravel()
        return flat


def convert_to_dataset(noisy: np.ndarray | Dataset) -> Dataset:
    """Return `noisy` if it is a `Dataset`, or else a data set with `noisy` as its only item."""
    return noisy if isinstance(noisy, Dataset) else Dataset(noisy.ravel(), [noisy.shape])
