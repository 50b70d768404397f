"""The one rule that gives each verdict on a claim of the two works.

A claim says that a quantity lies within bounds. The quantity is measured on independent draws of the noise, each with
its own seed for training. The verdict compares the two-sided 95% confidence interval of its mean with the bounds.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

CONFIDENCE_LEVEL = 0.95
MIN_DRAW_COUNT = 3
PSNR_MARGIN = 0.3  # dB; two PSNRs that are closer count as equal


@dataclass(frozen=True)
class Bounds:
    """An open interval. One finite bound states an inequality, and two state a value with its margin."""

    low: float = -math.inf
    high: float = math.inf

    def __str__(self) -> str:
        if math.isinf(self.high):
            return f"above {self.low:g}"
        return f"below {self.high:g}" if math.isinf(self.low) else f"{self.low:g} to {self.high:g}"


POSITIVE = Bounds(low=0)
EQUAL_PSNR = Bounds(-PSNR_MARGIN, PSNR_MARGIN)


def compute_confidence_interval(samples: ArrayLike) -> Bounds:
    """Compute mean ± t · s / √n from n `samples`, with Student's t at `CONFIDENCE_LEVEL`. A scalar is exact."""
    values = np.asarray(samples, float)
    if values.ndim == 0 and np.isfinite(values):
        return Bounds(float(values), float(values))
    if values.ndim != 1 or len(values) < MIN_DRAW_COUNT or not np.isfinite(values).all():
        raise ValueError(f"samples must be at least {MIN_DRAW_COUNT} finite numbers, one for each draw; got {values}")
    radius = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, len(values) - 1) * stats.sem(values)
    return Bounds(values.mean() - radius, values.mean() + radius)


def decide_verdict(samples: ArrayLike, bounds: Bounds) -> str:
    """Decide the claim that the mean of `samples` is within `bounds`.

    Returns
    -------
    verdict : str
        "reproduced" if the confidence interval is inside `bounds`, and "inconclusive" if it covers one of them. If it
        is outside: "not reproduced" for an inequality, and "differs (higher)" or "differs (lower)" for a value.
    """
    interval = compute_confidence_interval(samples)
    if bounds.low < interval.low and interval.high < bounds.high:
        return "reproduced"
    if interval.high >= bounds.low and interval.low <= bounds.high:
        return "inconclusive"
    if math.isinf(bounds.low) or math.isinf(bounds.high):
        return "not reproduced"
    return "differs (higher)" if interval.low > bounds.high else "differs (lower)"
