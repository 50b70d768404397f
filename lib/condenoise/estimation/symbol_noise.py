"""Noise on an image of symbols. On few levels, flips and salt and pepper follow from minimum rates.

The ratios below are tolerances for sampling error and for structure that the contexts miss. They are empirical, and
were chosen on synthetic noise over the label images, dithers, text and Markov chains of the tests.
"""

import numpy as np
from scipy import special

from condenoise.discrete.problem import MAX_SMALL_ALPHABET_SIZE
from condenoise.estimation.context_counts import (
    CONFIRMATION_COUNT,
    MAX_SELECTED_FRACTION,
    MIN_CONFIRMATION_RATIO,
    Frequency,
    count_occurrences,
    is_rate_confirmed,
    is_rate_refuted,
    pool_minimum_rate,
    select_low_probability_contexts,
)
from condenoise.estimation.impulse_noise import MAX_IMPULSE_RATE, MIN_IMPULSE_RATE
from condenoise.estimation.label_images import estimate_label_flip_rate, is_label_image
from condenoise.estimation.sample import MIN_WIDTH, Sample, sum_neighbors
from condenoise.estimation.speck_noise import identify_specks
from condenoise.noise import BinaryChannel, Noise, SaltPepper, Symmetric

MIN_TAILED_LEVEL_COUNT = 5  # fewer levels are always symbols, because they cannot show two tails
MAX_TAIL_FRACTION = 0.1  # of the mean frequency of a level; a rarer extreme is a tail of additive noise
MAX_DETECTED_ALPHABET_SIZE = 64  # flips among more levels are detected only in a label image
MEASURED_SYMBOL_COUNT = 6  # of a larger alphabet, this many are enough
MIN_FLIP_SAMPLE_SIZE = 2048  # pixels: 8 for each of the 256 contexts that are ranked
MIN_FLIP_RATE = 0.003  # a lower rate is not distinguishable from detail
PREVIEW_STRIDE = 61  # a prime, so that it samples every column
MAX_OUTLIER_COUNT = 4096  # more are subsampled, to limit the time
MIN_OUTLIER_DISTANCE = 1 / 3  # of the number of levels; at least a third of uniform flips go this far
MIN_OUTLIER_RATE = MIN_FLIP_RATE / 4  # a third of MIN_FLIP_RATE, with a margin for sampling error
ISOLATION_WINDOWS = ((3, 3), (5, 5))  # in which an isolated pixel is the only one with its symbol
ISOLATION_P_VALUE = 0.01  # of the Poisson test of the number of isolated pixels
MAX_ISOLATED_RATIO = 1.6  # between a symbol's minimum rate and its rate amid eight pixels of the other symbol
MIN_CONTENT_RATIO = 1.25  # of a symbol's frequency to its flip rate; dots alone may be the image
MAX_RATE_SUM = 0.85  # if the minimum rates sum to more, the symbols have no structure by which to detect a flip
MIN_EXTREME_RATIO = 2  # of the extremes' minimum rate to the other symbols', for salt and pepper
INNER_RATE_DEVIATIONS = 2  # Poisson standard deviations that are first added to the other symbols' counts
MAX_RATE_RATIO = 3  # of the median minimum rate to the lowest; flips make them equal
MODE_CONTEXT_FRACTION = 1 / 8  # of the most frequent symbol's pixels: those deepest inside its areas
MAX_CHANGE_RATIO = 1.5  # of the rate at which those pixels differ from it to the flip rate,
MAX_CHANGE_EXCESS = 0.25  # plus this
RARE_PAIR_DIVISOR = 3  # a pair of adjacent symbols is rare below the count that flips imply, divided by this
MAX_RARE_PAIR_EXCESS = 0.05  # the fraction of rare pairs above that expected by chance
MIN_AGREEMENT_DEVIATIONS = 4  # standard errors, for the agreement between symbols of a sequence
MIN_RATE_DEVIATIONS = 3  # standard errors, for the rate that follows from it


def identify_symbol_noise(sample: Sample) -> Noise | None:
    """The discrete channel that the sample shows, if any."""
    if _has_more_levels(sample, MAX_SMALL_ALPHABET_SIZE):
        if not _has_distant_outliers(sample):
            return None
        if (rate := estimate_label_flip_rate(sample)) >= MIN_FLIP_RATE:
            return Symmetric(rate)
        if _has_more_levels(sample, MAX_DETECTED_ALPHABET_SIZE):
            return None
    is_binary = len(sample.histogram[0]) == 2
    if is_binary and (noise := identify_specks(sample) or _identify_binary_channel(sample)):
        return noise
    flip_rate, extreme_rate = _estimate_symbol_rates(sample)
    if flip_rate:
        return Symmetric(flip_rate)
    return SaltPepper(extreme_rate, sample.value_range) if extreme_rate and _has_few_symbols(sample) else None


def is_symbolic(sample: Sample) -> bool:
    """Whether the levels are symbols, and not intensities that may have continuous noise."""
    return _has_few_symbols(sample) or is_label_image(sample)


def _has_few_symbols(sample: Sample) -> bool:
    """A few levels are symbols, unless they thin out at both extremes as weak additive noise does."""
    if _has_more_levels(sample, MAX_SMALL_ALPHABET_SIZE):
        return False
    levels, fractions = sample.histogram
    has_frequent_extreme = max(fractions[0], fractions[-1]) > MAX_TAIL_FRACTION / len(levels)
    return len(levels) < MIN_TAILED_LEVEL_COUNT or bool(has_frequent_extreme)


def _has_more_levels(sample: Sample, level_count: int) -> bool:
    """A few pixels of a photograph decide this, without sorting all of them."""
    preview = sample.planes.flat[::PREVIEW_STRIDE]
    return len(np.unique(preview)) > level_count or len(sample.histogram[0]) > level_count


def _has_distant_outliers(sample: Sample) -> bool:
    """Whether pixels between two equal neighbors are often far from them in rank, as flips are and detail is not."""
    left, center, right = (sample.planes[..., start : sample.planes.shape[2] - 2 + start] for start in range(3))
    pair_mask = left == right
    outlier_mask = pair_mask & (center != left)
    stride = 1 + np.count_nonzero(outlier_mask) // MAX_OUTLIER_COUNT
    index = np.unravel_index(np.flatnonzero(outlier_mask)[::stride], outlier_mask.shape)
    outliers = center[index]
    levels = np.unique(outliers)
    distances = np.abs(np.searchsorted(levels, outliers) - np.searchsorted(levels, left[index]))
    distant_count = stride * np.count_nonzero(distances > MIN_OUTLIER_DISTANCE * len(levels))
    return bool(distant_count > MIN_OUTLIER_RATE * np.count_nonzero(pair_mask))


def _identify_binary_channel(sample: Sample) -> BinaryChannel | None:
    """Flips between two values, if they are evidently more frequent in one direction."""
    if min(sample.planes.shape[1:]) < MIN_WIDTH or sample.planes.size < MIN_FLIP_SAMPLE_SIZE:
        return None
    masks = [sample.planes == level for level in (0, 1)]
    rates = [_estimate_one_way_rate(mask) for mask in masks]
    index = int(np.argmax(rates))
    has_content = masks[index].mean() >= MIN_CONTENT_RATIO * rates[index]
    if rates[index] and has_content and is_rate_refuted(masks[1 - index], rates[index]):
        return BinaryChannel(*rates)
    return None


def _estimate_one_way_rate(symbol_mask: np.ndarray) -> float:
    """The rate of flips to the symbol, or 0. They must show as isolated pixels, inside areas of the other symbol."""
    isolated = _count_isolated(symbol_mask, ISOLATION_WINDOWS[0])
    if isolated.occurrence_count < CONFIRMATION_COUNT:
        return 0
    selection_mask = select_low_probability_contexts(symbol_mask, MAX_SELECTED_FRACTION * (1 - symbol_mask.mean()))
    rate = count_occurrences(symbol_mask, selection_mask).rate
    is_consistent = rate / MAX_ISOLATED_RATIO < isolated.rate < rate * MAX_ISOLATED_RATIO
    return rate if is_consistent and rate >= MIN_FLIP_RATE and is_rate_confirmed(symbol_mask, rate) else 0


def _estimate_symbol_rates(sample: Sample) -> tuple[float, float]:
    """The rates of symmetric flips and of salt and pepper. At least one is 0.

    Flips give every symbol the same minimum rate. Salt and pepper raises only those of the two extremes.
    """
    levels, fractions = sample.histogram
    alphabet_size = len(levels)
    if min(fractions[0], fractions[-1]) * (alphabet_size - 1) < MIN_FLIP_RATE:
        return 0, 0
    # Symbols are selected by their frequency and their first index, so that their order does not matter.
    ranking = np.lexsort((np.unique(sample.planes, return_index=True)[1], fractions))
    ranks = np.linspace(0, alphabet_size - 1, min(alphabet_size, MEASURED_SYMBOL_COUNT)).round().astype(int)
    measured = ranking[ranks]
    extremes = [0, alphabet_size - 1]
    counts = np.zeros(alphabet_size)
    pixel_counts = np.ones(alphabet_size)
    for symbol in {*extremes, *measured}:
        mask = sample.planes == levels[symbol]
        counts[symbol], pixel_counts[symbol] = count_occurrences(mask, select_low_probability_contexts(mask))

    extreme_rate = pool_minimum_rate(counts[extremes], pixel_counts[extremes])
    is_sequence = sample.planes.shape[1] == 1
    inner_bounds = ((counts + INNER_RATE_DEVIATIONS * np.sqrt(counts)) / pixel_counts)[np.setdiff1d(measured, extremes)]
    has_only_extremes = alphabet_size > 2 and extreme_rate > MIN_EXTREME_RATIO * inner_bounds.min()
    is_constant_under_impulses = alphabet_size == 3 and 3 * extreme_rate > MAX_RATE_SUM and not is_sequence
    if (has_only_extremes or is_constant_under_impulses) and 2 * extreme_rate >= MIN_IMPULSE_RATE:
        is_confirmed = 2 * extreme_rate < MAX_IMPULSE_RATE and all(
            is_rate_confirmed(sample.planes == extreme, extreme_rate) for extreme in (0, 1)
        )
        return 0, 2 * extreme_rate * is_confirmed

    minimum_rate = pool_minimum_rate(counts[measured], pixel_counts[measured])
    is_uneven = alphabet_size > 2 and np.median((counts / pixel_counts)[measured]) > MAX_RATE_RATIO * minimum_rate
    if minimum_rate * alphabet_size > MAX_RATE_SUM or is_uneven:
        return 0, 0
    if is_sequence:
        minimum_rate = min(minimum_rate, _estimate_markov_rate(sample.planes[:, 0], fractions))
    flip_rate = minimum_rate * (alphabet_size - 1)
    return (flip_rate if flip_rate >= MIN_FLIP_RATE and _is_symmetric_channel(sample, minimum_rate) else 0), 0


def _is_symmetric_channel(sample: Sample, minimum_rate: float) -> bool:
    """Unlike additive noise, flips leave the other pixels predictable, and put any symbol beside any other."""
    levels, fractions = sample.histogram
    alphabet_size = len(levels)
    symbols = np.searchsorted(levels, sample.planes)
    other_mask = symbols != fractions.argmax()
    if symbols.size < MIN_FLIP_SAMPLE_SIZE or not is_rate_confirmed(other_mask, minimum_rate * (alphabet_size - 1)):
        return False
    if alphabet_size == 2 and (
        is_rate_refuted(~other_mask, minimum_rate) or _lacks_isolated_pixels(other_mask, minimum_rate)
    ):
        return False
    if alphabet_size > 2:
        selection_mask = select_low_probability_contexts(other_mask, MODE_CONTEXT_FRACTION * fractions.max())
        max_change_rate = MAX_CHANGE_RATIO * minimum_rate * (alphabet_size - 1) + MAX_CHANGE_EXCESS
        if count_occurrences(other_mask, selection_mask).rate > max_change_rate:
            return False
    pairs = (symbols[..., :-1] * alphabet_size + symbols[..., 1:]).ravel()
    pair_counts = np.bincount(pairs, minlength=alphabet_size**2).reshape(alphabet_size, alphabet_size)
    expected_counts = minimum_rate * pair_counts.sum(axis=1, keepdims=True)
    rare_fraction = np.mean(pair_counts <= expected_counts / RARE_PAIR_DIVISOR)
    chance_fraction = np.mean(special.pdtr(expected_counts // RARE_PAIR_DIVISOR, expected_counts))
    return bool(rare_fraction < chance_fraction + MAX_RARE_PAIR_EXCESS)


def _lacks_isolated_pixels(symbol_mask: np.ndarray, rate: float) -> bool:
    """Whether flips at `rate` would isolate many more pixels. A fine texture has ragged borders, but few of those."""
    if symbol_mask.shape[1] < MIN_WIDTH:
        return False
    for window in ISOLATION_WINDOWS:
        count, pixel_count = np.add(_count_isolated(symbol_mask, window), _count_isolated(~symbol_mask, window))
        expected_count = rate * pixel_count
        if count < MIN_CONFIRMATION_RATIO * expected_count and special.pdtr(count, expected_count) < ISOLATION_P_VALUE:
            return True
    return False


def _count_isolated(symbol_mask: np.ndarray, window: tuple[int, int]) -> Frequency:
    """The frequency of the symbol where the rest of the `window` has only other symbols."""
    return count_occurrences(symbol_mask, sum_neighbors(symbol_mask, window).round() == 0)


def _estimate_markov_rate(rows: np.ndarray, fractions: np.ndarray) -> float:
    """The minimum rate if the clean sequence is a Markov chain, in which no context excludes a symbol.

    Agreement between symbols, above chance, then decays geometrically with their distance. Flips scale it by β² at
    every distance but 0, with β = 1 - rate × the alphabet's size.
    """
    chance = fractions @ fractions
    alphabet_size = len(fractions)
    lag_1, lag_2 = (np.mean(rows[:, lag:] == rows[:, :-lag]) - chance for lag in (1, 2))
    standard_error = 1 / np.sqrt(rows.size)
    if lag_1 < max(lag_2, MIN_AGREEMENT_DEVIATIONS * standard_error):  # not a chain that tends to keep its state
        return 1
    if lag_2 < MIN_AGREEMENT_DEVIATIONS * standard_error:
        return 0
    beta = np.sqrt((chance + lag_1**2 / lag_2 - 1 / alphabet_size) / (1 - 1 / alphabet_size))
    rate = (1 - beta) / alphabet_size
    min_rate = MIN_RATE_DEVIATIONS * standard_error * (1 - chance - lag_1) * lag_1 / lag_2
    return float(rate) if rate > min_rate else 0
