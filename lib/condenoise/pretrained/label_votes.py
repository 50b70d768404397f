"""Votes of the neighbors: for impulses on labels, and for flips among more labels than a channel matrix may have.

Such a flip hardly ever gives a pixel a label that occurs around it, which is how it is detected.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt

from condenoise.core.contexts import make_window_offsets, split_into_chunks

DEFAULT_CONTEXT_ORDERS = {1: 6, 2: 2}  # by the number of axes
VOTE_KERNEL_WIDTH = 0.5  # of the exponential kernel that weights the votes, in pixels
MIN_SUPPORT = 2  # an adjacent pixel with the same label counts as this many, and a farther one as 1
MAX_EXCESS_FRACTION = 0.25  # of unsupported pixels, above what flips explain; a label image has hardly any
# Of the adjacent pairs of a label image, many are equal, and few of the others are consecutive levels, as in shading.
MIN_EQUAL_FRACTION = 0.8
MAX_UNIT_STEP_FRACTION = 0.5
MIN_SUPPORTED_FRACTION = 0.85  # of the pixels at borders; antialiasing gives them values of their own
MAX_CHUNK_ELEMENT_COUNT = 2**22


def vote_on_labels(noisy: np.ndarray, rate: float, label_count: int, k: int | None = None) -> np.ndarray:
    """Return the sequence or image `noisy` of `label_count` labels, without its flips at `rate`.

    Raises
    ------
    ValueError
        If the values do not form regions, as those of a photograph do not.
    """
    radius = k or DEFAULT_CONTEXT_ORDERS[noisy.ndim]
    is_supported = _find_supported_pixels(noisy, radius)
    unsupported_fraction = 1 - is_supported.mean()
    if unsupported_fraction > rate + MAX_EXCESS_FRACTION:
        raise ValueError(
            f"the image has {label_count} levels and is not a label image: {unsupported_fraction:.0%} of its pixels "
            f"differ from all their neighbors, which flips at a rate of {rate:g} do not explain; for intensities, omit "
            "the noise model or give Gaussian or SaltPepper"
        )
    return _replace_by_votes(noisy, is_supported, radius) if rate else noisy.copy()


def has_label_regions(plane: np.ndarray, missing_mask: np.ndarray) -> bool:
    """Whether the pixels outside `missing_mask` form constant regions with abrupt borders."""
    is_known_pair = ~(missing_mask[:, 1:] | missing_mask[:, :-1])
    is_border = is_known_pair & (plane[:, 1:] != plane[:, :-1])
    if not 0 < is_border.sum() < (1 - MIN_EQUAL_FRACTION) * is_known_pair.sum():
        return False
    ranks = np.unique_inverse(plane).inverse_indices
    is_supported = _find_supported_pixels(plane, DEFAULT_CONTEXT_ORDERS[2])
    return bool(
        np.mean(np.abs(np.diff(ranks))[is_border] == 1) < MAX_UNIT_STEP_FRACTION
        and is_supported[:, 1:][is_border].mean() > MIN_SUPPORTED_FRACTION
    )


def inpaint_labels(plane: np.ndarray, missing_mask: np.ndarray) -> np.ndarray:
    """Give each pixel of `missing_mask` the vote of the others around it, or else the label of the nearest."""
    nearest_indices = distance_transform_edt(missing_mask, return_distances=False, return_indices=True)
    return _replace_by_votes(plane[*nearest_indices], ~missing_mask, DEFAULT_CONTEXT_ORDERS[2])


def _replace_by_votes(noisy: np.ndarray, is_supported: np.ndarray, radius: int) -> np.ndarray:
    """Replace each unsupported pixel by the distance-weighted vote of any supported ones within `radius`."""
    offsets = make_window_offsets(radius, noisy.ndim)
    estimate = noisy.copy()
    padded_labels = np.pad(noisy, radius)
    padded_support = np.pad(is_supported, radius)
    kernel = np.exp(-np.linalg.norm(offsets, axis=1) / VOTE_KERNEL_WIDTH)
    chunk_size = max(1, MAX_CHUNK_ELEMENT_COUNT // len(offsets) ** 2)
    for positions in split_into_chunks(np.argwhere(~is_supported), chunk_size):
        index = tuple(np.moveaxis(positions[:, None] + radius + offsets, -1, 0))
        candidates = padded_labels[index]
        votes = np.matvec(candidates[:, :, None] == candidates[:, None, :], kernel * padded_support[index])
        voted_labels = candidates[np.arange(len(positions)), votes.argmax(axis=1)]
        has_votes = votes.any(axis=1)
        estimate[*positions[has_votes].T] = voted_labels[has_votes]
    return estimate


def _find_supported_pixels(noisy: np.ndarray, radius: int) -> np.ndarray:
    """The mask of the pixels whose label has a weighted count of at least MIN_SUPPORT among those within `radius`."""
    padded_labels = np.pad(noisy, radius)
    is_inside = np.pad(np.ones(noisy.shape, bool), radius)
    support = np.zeros(noisy.shape, np.uint16)
    for offset in make_window_offsets(radius, noisy.ndim):
        window = tuple(slice(start, start + length) for start, length in zip(radius + offset, noisy.shape, strict=True))
        weight = np.uint16(MIN_SUPPORT if np.abs(offset).max() == 1 else 1)
        support += weight * ((padded_labels[window] == noisy) & is_inside[window])
    return support >= MIN_SUPPORT
