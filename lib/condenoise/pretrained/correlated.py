"""Makes correlated noise white: stripes are subtracted, and blurred noise is subsampled."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from condenoise.pretrained.tiles import Box

SEGMENT_COUNT = 8  # of a row, each of which measures its offset
SECOND_DIFFERENCE_VARIANCE = 6  # of independent offsets of unit variance
MAX_CURVATURE_RATIO = 12  # a squared second difference this many times its variance is an edge of the scene
STRIDE_PER_BLUR = 2.7  # at this distance, blurred noise has a correlation of 0.16


def remove_stripes(plane: np.ndarray, row_sigma: float, column_sigma: float) -> np.ndarray:
    """`plane` less the most probable offsets of its rows and columns, whose standard deviations are given."""
    values = plane.astype(float)
    return values - _estimate_row_offsets(values, row_sigma)[:, None] - _estimate_row_offsets(values.T, column_sigma)


def _estimate_row_offsets(plane: np.ndarray, sigma: float) -> np.ndarray:
    """A stripe has one vertical second difference along its row. The scene seldom does, or a far larger one."""
    height, width = plane.shape
    if sigma == 0 or height < 3 or width < 2 * SEGMENT_COUNT:
        return np.zeros(height)
    segments = np.array_split(np.diff(plane, 2, axis=0) / sigma, SEGMENT_COUNT, axis=1)
    medians = np.stack([np.median(segment, axis=1) for segment in segments])
    curvatures = np.median(medians, axis=0)
    deviations = np.median(np.abs(medians - curvatures), axis=0)
    variances = 4 / SEGMENT_COUNT * (deviations**2 + np.median(deviations) ** 2) + 1e-3
    is_stripe = curvatures**2 < MAX_CURVATURE_RATIO * (SECOND_DIFFERENCE_VARIANCE + np.median(variances))
    precision = sparse.diags_array(is_stripe / variances)
    difference = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(height - 2, height))
    normal_matrix = difference.T @ precision @ difference + sparse.eye_array(height)
    return sigma * spsolve(normal_matrix.tocsc(), difference.T @ precision @ curvatures)


def list_white_subgrids(shape: tuple[int, ...], blur: float) -> list[Box]:
    """Split an image into subgrids of pixels so far apart that their noise, blurred by `blur`, is nearly white."""
    stride = int(np.clip(np.ceil(STRIDE_PER_BLUR * blur), 1, min(shape)))
    return [np.s_[row::stride, column::stride] for row, column in np.ndindex(stride, stride)]
