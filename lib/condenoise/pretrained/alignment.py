"""Aligns a neighboring plane of a stack to whole pixels, by coarse-to-fine block matching.

Pixels are moved and never interpolated, so their noise keeps its distribution. A flow is an integer array of shape
(block rows, block columns, 2): the offset in the neighbor of each block of BLOCK_SIZE² pixels.
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from condenoise.pretrained.tiles import Box

BLOCK_SIZE = 16
WINDOW_SIZES = (32, 24, 16, 12)  # compared around each block, in pixels of the level with 1/2^i of the resolution
COARSE_RADIUS = 4  # of the search at the coarsest level; the others search 1 pixel around the previous estimate
PADDING = 64  # pixels: covers the largest offset, 39, with half a block and half a window
CHUNK_SIZE = 128  # blocks matched at once, so that their windows stay in the cache
MIN_IMPROVEMENT = 0.15  # of the cost without motion; noise alone seldom gives this much, so a static scene stays put


def build_pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Low-pass filtered copies of the float32 (height, width) `image`, from fine to coarse, each with PADDING."""
    pyramid: list[np.ndarray] = []
    while len(pyramid) < len(WINDOW_SIZES) and min(image.shape) >= BLOCK_SIZE:
        padded = np.pad(image, 1, "edge")
        rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
        filtered = (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16
        pyramid.append(np.pad(filtered, PADDING, "edge"))
        image = filtered[::2, ::2]
    return pyramid


def estimate_flow(reference: list[np.ndarray], neighbor: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The flow from one pyramid to another, whose planes have `shape`."""
    corners = np.stack(np.meshgrid(*(np.arange(0, length, BLOCK_SIZE) for length in shape), indexing="ij"), axis=-1)
    centers = (corners + BLOCK_SIZE // 2).reshape(-1, 2)
    flow = np.zeros_like(corners)
    for level in reversed(range(len(reference))):
        radius = COARSE_RADIUS if level == len(reference) - 1 else 1
        flow = 2 * _filter_median(flow)
        offsets = flow.reshape(-1, 2)
        for start in range(0, len(centers), CHUNK_SIZE):
            chunk = slice(start, start + CHUNK_SIZE)
            offsets[chunk] = _match_blocks(
                reference[level], neighbor[level], centers[chunk] >> level, offsets[chunk], WINDOW_SIZES[level], radius
            )
    return flow


def find_source_pixels(flow: np.ndarray, box: Box, shape: tuple[int, ...]) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """For each pixel in `box`, the row and the column of its match in the neighbor, and whether that exists."""
    rows, columns = np.ogrid[box]
    offsets = flow[rows // BLOCK_SIZE, columns // BLOCK_SIZE]
    sources = rows + offsets[..., 0], columns + offsets[..., 1]
    clipped = tuple(source.clip(0, length - 1) for source, length in zip(sources, shape, strict=True))
    return clipped, (clipped[0] == sources[0]) & (clipped[1] == sources[1])


def _match_blocks(
    reference: np.ndarray, neighbor: np.ndarray, centers: np.ndarray, offsets: np.ndarray, size: int, radius: int
) -> np.ndarray:
    """The offsets within `radius` of `offsets` with the least squared error, or zero where that is nearly as good."""
    windows = _extract_windows(reference, centers, size)
    areas = _extract_windows(neighbor, centers + offsets, size + 2 * radius)
    steps = np.array(list(product(range(2 * radius + 1), repeat=2)))
    costs = np.array([_sum_squares(areas[top : top + size, left : left + size] - windows) for top, left in steps])
    static_costs = _sum_squares(_extract_windows(neighbor, centers, size) - windows)
    is_moving = costs.min(axis=0) < (1 - MIN_IMPROVEMENT) * static_costs
    return (offsets + steps[costs.argmin(axis=0)] - radius) * is_moving[:, None]


def _extract_windows(padded: np.ndarray, centers: np.ndarray, size: int) -> np.ndarray:
    """(size, size, count) around `centers` (count, 2). With the blocks last, NumPy's inner loops are long."""
    rows, columns = (centers + PADDING - size // 2).T
    return np.moveaxis(sliding_window_view(padded, (size, size))[rows, columns], 0, -1).copy()


def _sum_squares(windows: np.ndarray) -> np.ndarray:
    return np.einsum("ijk,ijk->k", windows, windows)


def _filter_median(flow: np.ndarray) -> np.ndarray:
    windows = sliding_window_view(np.pad(flow, [(1, 1), (1, 1), (0, 0)], "edge"), (3, 3), axis=(0, 1))
    return np.sort(windows.reshape(*flow.shape, 9))[..., 4]
