"""Specks of a few pixels on an image of two values: small components at the positions of a Poisson process.

Punctuation follows the lines of text, and the dots of a dither or a grid are regular. A threshold whose comment gives
no derivation is empirical, and was chosen on generated text, masks and dithers, with and without specks.
"""

import numpy as np
from scipy import ndimage, special

from condenoise.estimation.context_counts import SIGNIFICANCE_LEVEL, Frequency, count_occurrences
from condenoise.estimation.sample import MIN_WIDTH, Sample, sum_neighbors
from condenoise.noise import Specks
from condenoise.pretrained.specks import Components

MAX_SPECK_SIZE = 4  # pixels in height and width; a larger component is content
CONTENT_MARGIN = 2  # pixels; a speck that is nearer to the content tends to merge with it
MIN_SPECK_COUNT = 16  # in the emptiest area; their density then has a relative standard error of 1 / √16
MIN_SPECK_RATE = 0.002  # of the pixels; a lower rate is not distinguishable from detail
MAX_SPECK_RATE = 0.15  # above it, the specks merge
MIN_CONTENT_RATIO = 0.5  # of the content's area to the specks'; dots alone may be the image
MAX_SINGLE_PIXEL_RATIO = 0.55  # of the number of one-pixel specks to that which independent flips would give
SIZE_QUANTILE = 0.8  # of the specks' area; the rest has merged
# Objects of all sizes, as in a mask of spots, include many just above MAX_SPECK_SIZE. So do letters, but in lines.
MAX_MEDIUM_SIZE = 8  # pixels in height and width
MAX_MEDIUM_RATIO = 0.3  # of their area to that of the specks,
MAX_MEDIUM_FRACTION = 0.03  # or to that of the content
MIN_LINE_ANISOTROPY = 2  # the ratio between the variances of the content's sums along the two axes
LINE_LENGTH = 129  # pixels along which the content is summed, to find lines of text and the gaps between them
LINE_WINDOWS = ((1, LINE_LENGTH), (LINE_LENGTH, 1))
AREA_WINDOW = (15, 15)  # over which the content is summed, to find empty areas
EMPTY_FRACTION = 0.4  # of the free pixels: those with the lowest sums, which form the emptiest area
GAP_FRACTION = 0.12  # of the free pixels: about those between two lines of text, which have no punctuation
MIN_GAP_RATIO = 0.45  # of the density of specks there to that in the emptiest area
MIN_DISTINCT_RATE = 0.011  # punctuation imitates a lower rate, which must also show far from the content:
REMOTE_WINDOW = (25, 25)  # at pixels with no content in this window
DENSITY_RATIOS = (0.6, 1.8)  # the range of the density of specks in any selection, relative to the emptiest area's


def identify_specks(sample: Sample) -> Specks | None:
    """The specks of more than one pixel in a `sample` of two values, if it shows any."""
    if min(sample.planes.shape[1:]) < MIN_WIDTH:
        return None
    image = np.concatenate(sample.planes)
    for is_bright in (False, True):
        if estimate := _estimate_specks(image == is_bright):
            return Specks(*estimate, is_bright)
    return None


def _estimate_specks(ink_mask: np.ndarray) -> tuple[float, int] | None:
    """The rate and the size of the specks in the 2-D `ink_mask`."""
    components = Components.from_mask(ink_mask)
    areas = components.areas
    is_small = components.sizes <= MAX_SPECK_SIZE
    has_content = areas[~is_small].sum() >= MIN_CONTENT_RATIO * areas[is_small].sum()
    if is_small.sum() < MIN_SPECK_COUNT or not has_content:
        return None
    content_mask = components.make_mask(~is_small)
    medium_area = areas[~is_small & (components.sizes <= MAX_MEDIUM_SIZE)].sum()
    max_medium_area = max(MAX_MEDIUM_RATIO * areas[is_small].sum(), MAX_MEDIUM_FRACTION * content_mask.sum())
    if medium_area > max_medium_area and not _has_line_structure(content_mask):
        return None
    free_mask = ~ndimage.maximum_filter(content_mask, 2 * CONTENT_MARGIN + 1)
    center_mask = np.zeros_like(ink_mask)
    center_mask[components.centers] = is_small
    if np.count_nonzero(center_mask & free_mask) < MIN_SPECK_COUNT:
        return None

    empty_masks = [_select_sparse_pixels(content_mask, window, free_mask) for window in (AREA_WINDOW, *LINE_WINDOWS)]
    empty_mask = min(empty_masks, key=lambda mask: count_occurrences(center_mask, mask).rate)
    frequency = count_occurrences(center_mask, empty_mask)
    if frequency.occurrence_count < MIN_SPECK_COUNT or not _is_poisson_process(center_mask, free_mask, frequency):
        return None

    gap_masks = (_select_sparse_pixels(content_mask, window, free_mask, GAP_FRACTION) for window in LINE_WINDOWS)
    if any(count_occurrences(center_mask, mask).rate < MIN_GAP_RATIO * frequency.rate for mask in gap_masks):
        return None

    is_speck = is_small & empty_mask[components.centers]
    rate = float(areas[is_speck].sum() / frequency.pixel_count)
    independent_count = frequency.pixel_count * rate * (1 - rate) ** 8
    has_only_flips = np.count_nonzero(areas[is_speck] == 1) > MAX_SINGLE_PIXEL_RATIO * independent_count
    if has_only_flips or not MIN_SPECK_RATE <= rate <= MAX_SPECK_RATE:
        return None
    if rate < MIN_DISTINCT_RATE:
        remote = count_occurrences(center_mask, ~ndimage.maximum_filter(content_mask, REMOTE_WINDOW))
        if remote.occurrence_count < MIN_SPECK_COUNT or remote.rate < MIN_GAP_RATIO * frequency.rate:
            return None
    size = np.quantile(components.sizes[is_speck], SIZE_QUANTILE, weights=areas[is_speck], method="inverted_cdf")
    return rate, int(size)


def _has_line_structure(content_mask: np.ndarray) -> bool:
    min_length = min(content_mask.shape)
    variances = [
        ndimage.uniform_filter1d(content_mask.astype(float), min(min_length, LINE_LENGTH), axis).var()
        for axis in (0, 1)
    ]
    return bool(max(variances) > MIN_LINE_ANISOTROPY * min(variances))


def _is_poisson_process(center_mask: np.ndarray, free_mask: np.ndarray, frequency: Frequency) -> bool:
    """Whether the pixels with the fewest specks around them have the same `frequency` of specks.

    It is lower if the specks form clusters or lines, and higher if they repel each other.
    """
    spacing = int(frequency.rate**-0.5)
    windows = (*LINE_WINDOWS, *((2 * radius + 1,) * 2 for radius in (spacing // 2, 2 * spacing)))
    for window in windows:
        count, pixel_count = count_occurrences(center_mask, _select_sparse_pixels(center_mask, window, free_mask))
        minimum, maximum = np.multiply(DENSITY_RATIOS, frequency.rate * pixel_count)
        if min(special.pdtr(count, minimum), 1 - special.pdtr(max(count - 1, 0), maximum)) < SIGNIFICANCE_LEVEL:
            return False
    return True


def _select_sparse_pixels(
    mask: np.ndarray, window: tuple[int, ...], free_mask: np.ndarray, fraction: float = EMPTY_FRACTION
) -> np.ndarray:
    """The `fraction` of `free_mask`, and any ties, with the fewest pixels of `mask` in the `window` around them."""
    counts = sum_neighbors(mask[None], (window[0], window[1]))[0].round()
    return free_mask & (counts <= np.quantile(counts[free_mask], fraction, method="higher"))
