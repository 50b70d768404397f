"""The minimum rate of a symbol: its frequency in the contexts where it is least probable.

Noise that replaces pixels puts a symbol anywhere with one probability, and the image itself puts it only in some
contexts. The minimum rate is therefore that probability.

A constant whose comment gives no derivation is empirical. The thresholds separate such noise from the fine detail of a
clean image.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from condenoise.estimation.sample import sum_neighbors

SEQUENCE_BIT_WEIGHTS = np.array([[[1, 2, 4, 8, 0, 16, 32, 64, 128]]])  # encode eight binary neighbors as a byte
IMAGE_BIT_WEIGHTS = SEQUENCE_BIT_WEIGHTS.reshape(1, 3, 3)
CONTEXT_COUNT = 256  # the patterns of eight binary neighbors
SEQUENCE_WINDOW = (1, 25)  # 24 neighbors
IMAGE_WINDOW = (7, 7)  # 48 neighbors, whose count and the pattern's combine to 9 × 24 + 8 < CONTEXT_COUNT
MAX_SELECTED_COUNT = 8000  # pixels; a rate of 1% then has a relative standard error of 1 / √80 = 11%
MAX_SELECTED_FRACTION = 0.4  # of a small sample, so that the selection still excludes most contexts
TIE_TOLERANCE = 1.1  # contexts within this factor of the last selected one are selected too
POOLING_DEVIATIONS = 4  # Poisson standard deviations within which two rates count as equal
MIN_OCCURRENCE_COUNT = 4  # fewer pixels are isolated defects, not noise
WIDE_WINDOWS = ((15, 15), (1, 41), (41, 1))  # they find margins, and the gaps between lines of text
CONFIRMATION_COUNT = 24  # expected occurrences; with the constants below, a count of at most 5 refutes the rate
MIN_CONFIRMATION_FRACTION = 0.01  # a smaller clean part, such as a caption, does not disprove noise in the rest
MIN_CONFIRMATION_RATIO = 0.65  # of the estimated rate, which detail can raise by half
SIGNIFICANCE_LEVEL = 0.002  # of the one-sided Poisson tests of a count, which equals 2.9 Gaussian standard deviations
# Punctuation, hatching and antialiasing imitate noise up to this rate or this count, on the generated clean inputs.
MIN_DISTINCT_RATE = 0.015
MIN_DISTINCT_COUNT = 150
EMPTY_AREA_WINDOW = (13, 13)  # over which the symbol is counted, to find the areas without detail
EMPTY_AREA_FRACTION = 0.1  # of the pixels: those with the lowest such counts


class Frequency(NamedTuple):
    """How often a symbol occurs among the selected pixels."""

    occurrence_count: float
    pixel_count: float

    @property
    def rate(self) -> float:
        """`occurrence_count` / `pixel_count`."""
        return self.occurrence_count / self.pixel_count


def count_occurrences(symbol_mask: np.ndarray, selection_mask: np.ndarray) -> Frequency:
    """Count the pixels of `symbol_mask` within `selection_mask`. An empty selection has a rate of 0."""
    return Frequency(
        float(np.count_nonzero(symbol_mask & selection_mask)), float(np.count_nonzero(selection_mask) or 1)
    )


def get_context_window(planes: np.ndarray) -> tuple[int, int]:
    """The (height, width) of a context in (planes, height, width): one row if there are fewer than three."""
    return SEQUENCE_WINDOW if planes.shape[1] < 3 else IMAGE_WINDOW


def select_low_probability_contexts(symbol_mask: np.ndarray, fraction: float = MAX_SELECTED_FRACTION) -> np.ndarray:
    """The mask of `fraction` or MAX_SELECTED_COUNT of the pixels: those whose contexts make the symbol rarest."""
    fraction = min(MAX_SELECTED_COUNT / symbol_mask.size, fraction)
    selection_masks = [_select_contexts(symbol_mask, contexts, fraction) for contexts in _encode_contexts(symbol_mask)]
    return min(selection_masks, key=lambda mask: count_occurrences(symbol_mask, mask).rate)


def is_rate_confirmed(symbol_mask: np.ndarray, rate: float) -> bool:
    """Whether the sample is large enough to refute that noise puts the symbol anywhere at `rate`, and does not."""
    is_testable = MAX_SELECTED_FRACTION * rate * symbol_mask.size >= CONFIRMATION_COUNT
    return is_testable and _is_distinct_from_detail(symbol_mask, rate) and not is_rate_refuted(symbol_mask, rate)


def is_rate_refuted(symbol_mask: np.ndarray, rate: float) -> bool:
    """Whether the symbol is significantly rarer than `rate` in the few contexts where it is least probable.

    Noise is present in all contexts. The detail of a clean image, such as punctuation or a dither, is not.
    """
    fraction = np.clip(CONFIRMATION_COUNT / (rate * symbol_mask.size), MIN_CONFIRMATION_FRACTION, 1)
    selection_masks = chain(
        (_select_contexts(symbol_mask, contexts, fraction) for contexts in _encode_contexts(symbol_mask)),
        (_select_sparse_windows(symbol_mask, window, fraction) for window in WIDE_WINDOWS),
    )
    frequencies = (count_occurrences(symbol_mask, mask) for mask in selection_masks)
    return any(
        special.pdtr(count, MIN_CONFIRMATION_RATIO * rate * pixel_count) < SIGNIFICANCE_LEVEL
        for count, pixel_count in frequencies
    )


def _is_distinct_from_detail(symbol_mask: np.ndarray, rate: float) -> bool:
    """Whether the symbol is frequent enough to outweigh fine detail or, if not, has its `rate` in wide empty areas."""
    if rate * symbol_mask.size >= MIN_DISTINCT_COUNT and rate >= MIN_DISTINCT_RATE:
        return True
    selection_mask = _select_sparse_windows(symbol_mask, EMPTY_AREA_WINDOW, EMPTY_AREA_FRACTION)
    neighbor_counts = sum_neighbors(symbol_mask, EMPTY_AREA_WINDOW)[selection_mask]
    return bool(neighbor_counts.mean() < rate * np.prod(EMPTY_AREA_WINDOW))


def _encode_contexts(symbol_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The exact pattern of eight neighbors, which follows a dither; and two counts, which are robust to heavy noise."""
    window = get_context_window(symbol_mask)
    bit_weights = SEQUENCE_BIT_WEIGHTS if window == SEQUENCE_WINDOW else IMAGE_BIT_WEIGHTS
    pattern = ndimage.correlate(symbol_mask.astype(np.uint8), bit_weights, mode="constant")
    window_counts = sum_neighbors(symbol_mask, window).round().astype(int)
    return pattern.astype(int), 9 * (window_counts // 2) + np.bitwise_count(pattern)


def _select_sparse_windows(symbol_mask: np.ndarray, window: tuple[int, int], fraction: float) -> np.ndarray:
    """The pixels around which the symbol is rarest, such as those of a margin or between two lines of text."""
    counts = sum_neighbors(symbol_mask, window).round()
    return counts <= np.quantile(counts, fraction, method="higher")


def _select_contexts(symbol_mask: np.ndarray, contexts: np.ndarray, fraction: float) -> np.ndarray:
    """Each half of the pixels ranks the `contexts` for the other, so that the selection does not bias the rate."""
    bins = 2 * contexts + np.random.default_rng(0).integers(2, size=symbol_mask.shape)
    pixel_counts = np.bincount(bins.ravel(), minlength=2 * CONTEXT_COUNT).reshape(-1, 2)
    occurrence_counts = np.bincount(bins[symbol_mask], minlength=2 * CONTEXT_COUNT).reshape(-1, 2)
    upper_bounds = (occurrence_counts + np.sqrt(occurrence_counts) + 1) / (pixel_counts + 1)
    thresholds = np.quantile(upper_bounds, fraction, axis=0, weights=pixel_counts, method="inverted_cdf")
    is_rare = upper_bounds <= TIE_TOLERANCE * thresholds
    return is_rare[:, ::-1].ravel()[bins]


def pool_minimum_rate(occurrence_counts: np.ndarray, pixel_counts: np.ndarray) -> float:
    """The lowest of several rates, pooled with those within sampling error of it, or 0 if too few pixels show it.

    A symbol that is common in every context, as a page's white is, has a rate above the others.
    """
    upper_bounds = (occurrence_counts + POOLING_DEVIATIONS * np.sqrt(occurrence_counts) + 1) / pixel_counts
    is_pooled = occurrence_counts / pixel_counts <= upper_bounds.min()
    occurrence_count = occurrence_counts[is_pooled].sum()
    return float(occurrence_count / pixel_counts[is_pooled].sum()) if occurrence_count >= MIN_OCCURRENCE_COUNT else 0
