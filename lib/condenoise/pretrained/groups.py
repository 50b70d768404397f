"""Adaptation to one image: a linear model for each small group of similar patches.

Images are (channels, height, width), in float32. A group is (members, pixels of all channels).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from condenoise._utils.threads import map_in_threads
from condenoise.pretrained.tiles import Tile, split_into_tiles

PILOT_WEIGHT = 1e-9  # it matters only at a pixel with no other estimate
BIN_SIZE = 8  # values that `find_smallest_indices` represents by their minimum

type GroupEstimator = Callable[..., tuple[np.ndarray, np.ndarray]]
"""Maps each image's groups, reference patch first, to estimates of the first few members and a weight for each."""


@dataclass(frozen=True)
class PatchGrouping:
    """Every `stride`-th patch is the reference of a group of the `group_size` patches most similar to it.

    The references in a square of side `block_size` search it, and `search_radius` pixels around it, in one matrix
    product.
    """

    patch_size: int
    group_size: int
    stride: int
    block_size: int = 36
    search_radius: int = 18

    def aggregate_estimates(
        self, estimator: GroupEstimator, pilot: np.ndarray, *images: np.ndarray, mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weighted mean of all estimates of each pixel, and their mean weight. Groups are found in `pilot`.

        Blocks with no pixel in `mask` are skipped. A pixel without an estimate keeps the pilot's, as all do in an
        image that is no wider than a patch.
        """

        def get_pixel_box(block: Tile) -> tuple[slice, ...]:
            return slice(None), *(slice(axis.start, axis.stop + self.patch_size - 1) for axis in block.outer)

        def sum_estimates(block: Tile) -> np.ndarray:
            """The weighted sum of each channel, the sum of the weights, and the number of estimates."""
            box = get_pixel_box(block)
            channel_count, height, width = pilot[box].shape
            patches = [_extract_patches(image[box], self.patch_size) for image in (pilot, *images)]
            groups = self._find_groups(patches[0], self._list_references(block, width - self.patch_size + 1))
            estimates, weights = estimator(*(image_patches[groups] for image_patches in patches))
            indices = _list_pixel_indices(height, width, self.patch_size)[groups[:, : weights.shape[1]]].ravel()
            terms = [
                *np.split(estimates * weights[..., None], channel_count, axis=2),
                weights.repeat(self.patch_size**2),
            ]
            sums = [np.bincount(indices, term.ravel(), height * width) for term in terms]
            return np.reshape([*sums, np.bincount(indices, minlength=height * width)], (-1, height, width))

        grid_shape = tuple(length - self.patch_size + 1 for length in pilot.shape[1:])
        blocks = (
            split_into_tiles(grid_shape, self.block_size, self.search_radius, self.stride)
            if min(grid_shape) > 1
            else []
        )
        blocks = [block for block in blocks if mask is None or mask[block.inner].any()]
        sums = np.concatenate([pilot, np.ones_like(pilot, shape=(2, *pilot.shape[1:]))])
        sums *= PILOT_WEIGHT
        for block, block_sums in zip(blocks, map_in_threads(sum_estimates, blocks), strict=True):
            sums[get_pixel_box(block)] += block_sums
        return sums[:-2] / sums[-2], sums[-2] / sums[-1]

    def _list_references(self, block: Tile, column_count: int) -> np.ndarray:
        rows, columns = (
            np.minimum(np.arange(axis.start, axis.stop, self.stride) + self.stride // 2, axis.stop - 1)
            for axis in block.crop
        )
        return (rows[:, None] * column_count + columns).ravel()

    def _find_groups(self, patches: np.ndarray, references: np.ndarray) -> np.ndarray:
        centered = patches - patches[references].mean()
        distances = (-2 * centered[references]) @ centered.T
        distances += np.vecdot(centered, centered)
        distances[np.arange(len(references)), references] = np.inf
        match_count = min(self.group_size, len(patches)) - 1
        return np.column_stack([references, find_smallest_indices(distances, match_count)])


def find_smallest_indices(values: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` smallest of each row of `values`, in no order. `count` is less than a row's length.

    They lie in the `count` bins with the smallest minima, or in the remainder. Two partitions of those are
    faster than one of the whole row.
    """
    row_count, length = values.shape
    bin_count = length // BIN_SIZE
    if bin_count <= count:
        return np.argpartition(values, count, axis=1)[:, :count]
    minima = values[:, : BIN_SIZE * bin_count].reshape(row_count, BIN_SIZE, bin_count).min(axis=1)
    bins = np.argpartition(minima, count, axis=1)[:, None, :count]
    members = (bins + bin_count * np.arange(BIN_SIZE)[:, None]).reshape(row_count, -1)
    candidates = np.hstack([members, np.tile(np.arange(BIN_SIZE * bin_count, length), (row_count, 1))])
    best = np.argpartition(np.take_along_axis(values, candidates, axis=1), count, axis=1)[:, :count]
    return np.take_along_axis(candidates, best, axis=1)


def _extract_patches(image: np.ndarray, patch_size: int) -> np.ndarray:
    windows = sliding_window_view(image, (patch_size, patch_size), axis=(1, 2))
    return np.moveaxis(windows, 0, 2).reshape(-1, len(image) * patch_size**2)


@lru_cache(maxsize=32)
def _list_pixel_indices(height: int, width: int, patch_size: int) -> np.ndarray:
    """The pixels of each patch, by their indices in the raster scan."""
    return _extract_patches(np.arange(height * width).reshape(1, height, width), patch_size)
