"""A function of the planes of a stack that is evaluated on access, so that the stack is never copied. Needs no Dask."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from condenoise._utils.arrays import iterate_planes


def map_planes(function: Callable[..., np.ndarray], *sources: Any) -> Any:
    """Return `function(*sources)`: a `LazyStack` if the first source has stack axes, and otherwise an array.

    The first source is (channels, stack axes…, height, width), or sequences. The others have its leading axes.
    `function` must treat each plane separately, and accept any leading axes, including none.
    """
    if sources[0].ndim <= 3:
        return function(*sources)
    empty_result = function(*(np.asarray(source[:0]) for source in sources))
    return LazyStack(function, sources, empty_result.shape[-2:], empty_result.dtype)


@dataclass(frozen=True, eq=False)
class LazyStack:
    """The part of the array interface that the estimators and `Task.channels` use. `np.asarray` evaluates it."""

    function: Callable[..., np.ndarray]
    sources: tuple[Any, ...]
    plane_shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.sources[0].shape[:-2], *self.plane_shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.function(*map(np.asarray, self.sources)), dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        """Integers and slices on the leading axes give a `LazyStack`. A `key` for the plane's axes gives an array.

        In the latter, the leading axes take integer arrays of one size, and become one axis, as in `extract_planes`.
        """
        key = np.index_exp[key]
        stack_key, plane_key = key[: self.ndim - 2], key[self.ndim - 2 :]
        if not plane_key:
            return replace(self, sources=tuple(source[stack_key] for source in self.sources))
        if not stack_key:
            return np.asarray(self)[plane_key].copy("K")  # a view would keep the whole plane in memory
        return np.stack([self[index][plane_key] for index in zip(*map(np.ravel, stack_key), strict=True)])

    def min(self) -> Any:
        return self._plane_extremes.min()

    def max(self) -> Any:
        return self._plane_extremes.max()

    @cached_property
    def _plane_extremes(self) -> np.ndarray:
        planes = map(np.asarray, iterate_planes(self))  # type: ignore[arg-type]
        return np.array([(plane.min(), plane.max()) for plane in planes])
