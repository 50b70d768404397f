"""Selection of the step size and the stopping rule of gradient ascent, on images whose clean version is known."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from itertools import repeat
from typing import NamedTuple

import numpy as np

from condenoise.core.normalization import Normalizer
from condenoise.mcgsm.ascent import StepSchedule, get_last, run_gradient_ascent
from condenoise.mcgsm.model import Mcgsm
from condenoise.noise import Gaussian

type Metric = Callable[[np.ndarray, np.ndarray], float]
"""`metric(clean, estimate)`, such as the PSNR. Higher is better."""

# The search for the best step ends after SEARCH_FACTOR × its index + SEARCH_MARGIN steps.
SEARCH_FACTOR = 1.1
SEARCH_MARGIN = 3
# The search for the mean size of decaying steps.
INITIAL_STEP_SIZE_SUM = 1.2
STEP_SIZE_RATIO = 1.12


class Calibration(NamedTuple):
    """A schedule, as in `StepSchedule`, and the value of the metric that it reaches."""

    step_size: float
    step_count: int
    score: float


def find_best_step(estimates: Iterable[np.ndarray], clean: np.ndarray, metric: Metric) -> tuple[int, float]:
    """Return the number of steps, from 1, after which `estimates` maximize `metric`, and that maximum.

    `estimates` may be infinite: they are read until the metric has stopped improving, so the result is never the end of
    a fixed range.
    """
    best_step, best_score = 0, -math.inf
    for step, estimate in enumerate(estimates, 1):
        if (score := metric(clean, estimate)) > best_score:
            best_step, best_score = step, score
        if step >= SEARCH_FACTOR * best_step + SEARCH_MARGIN:
            break
    return best_step, best_score


def calibrate_ascent(
    model: Mcgsm,
    clean: np.ndarray,
    sigma: float,
    step_size: float,
    metric: Metric,
    use_clean_gates: bool = False,
    seed: int = 0,
) -> Calibration:
    """Find the best number of steps of constant size, on a normalized `clean` image with added noise.

    Parameters
    ----------
    model : Mcgsm
    clean : ndarray of shape (height, width)
        An image that was not used for training, in any units.
    sigma : float
        The standard deviation of the noise, in normalized gray levels.
    step_size : float
    metric : Metric
        Receives normalized images.
    use_clean_gates : bool
        Whether the gates read the clean image (§3.1).
    seed : int
        Determines the noise.
    """
    normalized, noisy = _make_image_pair(clean, sigma, seed)
    estimates = run_gradient_ascent(model, noisy, sigma, repeat(step_size), normalized if use_clean_gates else None)
    return Calibration(step_size, *find_best_step(estimates, normalized, metric))


def calibrate_decaying_ascent(
    model: Mcgsm, clean: np.ndarray, sigma: float, step_count: int, metric: Metric, seed: int = 0
) -> Calibration:
    """Find the best mean size of `step_count` linearly decaying steps. The rest is as in `calibrate_ascent`.

    The search moves by factors of `STEP_SIZE_RATIO` until neither neighbor is better.
    """
    normalized, noisy = _make_image_pair(clean, sigma, seed)

    @cache
    def evaluate_exponent(exponent: int) -> Calibration:
        schedule = StepSchedule(INITIAL_STEP_SIZE_SUM * STEP_SIZE_RATIO**exponent / step_count, step_count)
        estimate = get_last(run_gradient_ascent(model, noisy, sigma, schedule.compute_step_sizes(linear_decay=True)))
        return Calibration(*schedule, metric(normalized, estimate))

    exponent = 0
    for direction in (-1, 1):
        while evaluate_exponent(exponent + direction).score > evaluate_exponent(exponent).score:
            exponent += direction
    return evaluate_exponent(exponent)


def _make_image_pair(clean: np.ndarray, sigma: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    normalized = Normalizer.fit(clean, 0).normalize(clean)
    return normalized, Gaussian(sigma).corrupt(normalized.astype(float), seed)
