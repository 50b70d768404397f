"""A part of a channel that is small enough to analyze, whatever the channel's size.

A constant whose comment gives no derivation is empirical.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

MAX_SAMPLE_SIZE = 2**19  # pixels; it limits the time, and the standard error of their variance is √(2 / 2¹⁹) = 0.2%
MIN_PLANE_COUNT = 8  # a stack of large planes is represented by this many
RUN_LENGTH = 64  # an axis that is too long is represented by runs of about this many pixels
MIN_WIDTH = 8  # a narrower image is transposed, and read along its columns
CONSTANT_WINDOW_SIZE = 4  # rounded noise with σ of one level leaves 16 equal pixels with probability 0.38¹⁶ = 2 × 10⁻⁷
MIN_SATURATED_COUNT = 4  # pixels; the minimum for a small sample
MIN_SATURATED_FRACTION = 1 / 2000  # without clipping, an extreme value is that of one pixel or a few


@dataclass(frozen=True)
class Sample:
    """`planes` has three axes and runs from 0 to 1, which stand for the channel's `value_range`.

    Every estimate from it is thus equivariant to a shift or a scaling of the channel. A sequence is one row.
    """

    planes: np.ndarray
    value_range: tuple[float, float]

    @classmethod
    def from_planes(cls, planes: np.ndarray, value_range: tuple[float, float]) -> Sample:
        """Normalize (planes, rows, columns) in the channel's units, so that `value_range` becomes 0 to 1."""
        minimum, maximum = map(float, value_range)
        return cls((planes - minimum) / (maximum - minimum or 1), value_range)

    @property
    def scale(self) -> float:
        """The channel's units in one unit of `planes`."""
        return float(self.value_range[1]) - float(self.value_range[0]) or 1

    def denormalize[Values: (float, np.ndarray)](self, values: Values) -> Values:
        """Convert `values` from the units of `planes` to the channel's."""
        return values * self.scale + float(self.value_range[0])

    @cached_property
    def extreme_mask(self) -> np.ndarray:
        """The pixels at the minimum or the maximum of `value_range`."""
        return (self.planes == 0) | (self.planes == 1)

    @cached_property
    def histogram(self) -> tuple[np.ndarray, np.ndarray]:
        """The values that occur, sorted, and the fraction of the pixels at each."""
        levels, counts = np.unique(self.planes, return_counts=True)
        return levels, counts / self.planes.size

    @cached_property
    def quantization_step(self) -> float:
        """The median distance between adjacent levels."""
        return float(np.median(np.diff(self.histogram[0])))

    @cached_property
    def constant_mask(self) -> np.ndarray:
        """The pixels in constant areas, which have no noise: padding, masks, graphics and saturation."""
        size = (1, *get_window_shape(self.planes, CONSTANT_WINDOW_SIZE))
        is_constant = ndimage.maximum_filter(self.planes, size) == ndimage.minimum_filter(self.planes, size)
        return ndimage.maximum_filter(is_constant, size, origin=[length % 2 - 1 for length in size])

    def is_saturated(self, extreme: int) -> bool:
        """Whether many pixels have the value `extreme`, which is 0 or 1."""
        min_count = max(MIN_SATURATED_COUNT, MIN_SATURATED_FRACTION * self.planes.size)
        return int(np.count_nonzero(self.planes == extreme)) >= min_count


def extract_planes(channel: np.ndarray, max_pixel_count: int = MAX_SAMPLE_SIZE) -> np.ndarray:
    """At most `max_pixel_count` pixels as float (planes, rows, columns). Which ones depends only on the shape.

    Whole rows and columns are omitted, so that the others stay aligned and stripes stay stripes.
    """
    stack = channel[(None,) * (3 - channel.ndim)]
    *stack_shape, height, width = stack.shape
    stack_size = math.prod(stack_shape)
    plane_count = min(stack_size, max(MIN_PLANE_COUNT, max_pixel_count // (height * width)))
    area = max_pixel_count // plane_count
    rows = _select_runs(height, max(math.isqrt(area), area // width), RUN_LENGTH)
    columns = _select_runs(width, area // len(rows), max(RUN_LENGTH, RUN_LENGTH**2 // len(rows)))
    indices = np.unravel_index((2 * np.arange(plane_count) + 1) * stack_size // (2 * plane_count), stack_shape)
    indexer = getattr(stack, "vindex", stack)  # a Dask array has NumPy's advanced indexing under this name
    planes = np.asarray(indexer[(*(index[:, None, None] for index in indices), rows[:, None], columns)], float)
    return planes.swapaxes(1, 2) if len(rows) > len(columns) < MIN_WIDTH else planes


def get_window_shape(planes: np.ndarray, size: int) -> tuple[int, int]:
    """A square's shape or, where the planes are too thin for it, that of a strip with about its area."""
    height = min(size, planes.shape[1])
    return height, min(size**2 // height, planes.shape[2])


def sum_neighbors(planes: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The sum over a window of `shape` around each pixel, without the pixel itself."""
    values = planes.astype(float)
    return ndimage.uniform_filter(values, (1, *shape), mode="constant") * math.prod(shape) - values


def _select_runs(length: int, max_count: int, run_length: int) -> np.ndarray:
    """At most `max_count` indices below `length`, in evenly spaced runs of about `run_length`."""
    if length <= max_count:
        return np.arange(length)
    run_count = max(1, max_count // run_length)
    starts = np.linspace(0, length - max_count // run_count, run_count).astype(int)
    return (starts[:, None] + np.arange(max_count // run_count)).ravel()


def extract_patches(planes: np.ndarray, shape: tuple[int, int], max_count: int) -> np.ndarray:
    """About `max_count` evenly spaced patches, or fewer. Which ones depends only on the shapes."""
    windows = sliding_window_view(planes, shape, axis=(1, 2))
    density = math.prod(windows.shape[:3]) / max_count
    row_step = min(windows.shape[1], max(2, round(math.sqrt(density))))
    column_step = max(2, round(density / row_step))
    return windows[:, ::row_step, ::column_step].reshape(-1, *shape)
