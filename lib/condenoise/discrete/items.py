"""Conversion between an estimator's input, which is an array, a string or a list of them, and one flat array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils import validation

type Data = ArrayLike | str | Sequence[ArrayLike | str]

CODE_POINT_ENCODING = "utf-32-le"
CODE_POINT_DTYPE = "<u4"


@dataclass(frozen=True, eq=False)
class Items:
    """Sequences, strings or images, flattened.

    Attributes
    ----------
    values : ndarray of shape (positions,)
        The raster scans of the items, concatenated. Characters are their code points.
    shapes : list of tuple
        The shape of each item.
    is_list, is_text : bool
        Whether the input was a list of items, and whether the items were strings.
    """

    values: np.ndarray
    shapes: list[tuple[int, ...]]
    is_list: bool
    is_text: bool

    @classmethod
    def parse(cls, data: Data, *, require_finite: bool = True) -> Items:
        """Validate and flatten `data`. A list of numbers is one sequence. An item of a list may be empty."""
        is_list = isinstance(data, list | tuple) and any(isinstance(item, str) or np.ndim(item) > 0 for item in data)
        items = list(data) if is_list else [data]  # type: ignore[arg-type]
        is_text = isinstance(items[0], str)
        if any(isinstance(item, str) != is_text for item in items):
            raise TypeError("noisy must not mix strings and arrays")
        arrays = [_convert_to_array(item) for item in items]
        if (axis_counts := {array.ndim for array in arrays}) not in ({1}, {2}):
            raise ValueError(
                "noisy must be a sequence, an image, or a list of only sequences or only images; "
                f"its items have {' and '.join(map(str, sorted(axis_counts)))} axes"
            )
        scans = [array.ravel() for array in arrays if array.size]
        values = validation.check_image(np.concatenate(scans) if scans else [], require_finite=require_finite)
        return cls(values, [array.shape for array in arrays], is_list, is_text)

    @property
    def sizes(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    def convert_alphabet(self, alphabet: np.ndarray) -> np.ndarray:
        """Return `alphabet` as characters if the items are strings, and otherwise unchanged."""
        return np.array(list(map(chr, alphabet))) if self.is_text else alphabet

    def restore_shapes(self, rows: np.ndarray) -> np.ndarray | list[np.ndarray]:
        """Give `rows` (positions, …) the shapes of the items: one array if those are equal, and otherwise a list."""
        arrays = self._split_rows(rows)
        if not self.is_list:
            return arrays[0]
        return np.stack(arrays) if len(set(self.shapes)) == 1 else arrays

    def restore_type(self, values: np.ndarray) -> np.ndarray | str | list[np.ndarray] | list[str]:
        """Return `values` (positions,) as strings if the items are strings, and otherwise as `restore_shapes` does."""
        if not self.is_text:
            return self.restore_shapes(values)
        code_points = self._split_rows(values.astype(CODE_POINT_DTYPE))
        strings = [array.tobytes().decode(CODE_POINT_ENCODING) for array in code_points]
        return strings if self.is_list else strings[0]

    def _split_rows(self, rows: np.ndarray) -> list[np.ndarray]:
        parts = np.split(rows, np.cumsum(self.sizes)[:-1])
        return [part.reshape(shape + rows.shape[1:]) for part, shape in zip(parts, self.shapes, strict=True)]


def _convert_to_array(item: object) -> np.ndarray:
    if isinstance(item, str):
        return np.frombuffer(item.encode(CODE_POINT_ENCODING), CODE_POINT_DTYPE)
    return np.asarray(item)
