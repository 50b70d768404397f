import numpy as np
import pytest

from study.verdicts import EQUAL_PSNR, POSITIVE, Bounds, compute_confidence_interval, decide_verdict


def test_interval_matches_the_tabulated_t_value():
    interval = compute_confidence_interval([1, 2, 3])
    assert (interval.low, interval.high) == pytest.approx((2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=0.001)


def test_interval_covers_the_mean_in_95_percent_of_the_experiments():
    intervals = map(compute_confidence_interval, np.random.default_rng(0).normal(size=(600, 3)))
    assert np.mean([interval.low < 0 < interval.high for interval in intervals]) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize(
    ("mean", "bounds", "expected"),
    [
        (0.0, EQUAL_PSNR, "reproduced"),
        (0.5, EQUAL_PSNR, "differs (higher)"),
        (-0.5, EQUAL_PSNR, "differs (lower)"),
        (0.29, EQUAL_PSNR, "inconclusive"),
        (-0.31, EQUAL_PSNR, "inconclusive"),
        (0.0, Bounds(-0.01, 0.01), "inconclusive"),
        (0.5, POSITIVE, "reproduced"),
        (0.01, POSITIVE, "inconclusive"),
        (-0.5, POSITIVE, "not reproduced"),
        (0.5, Bounds(high=0.2), "not reproduced"),
    ],
)
def test_verdict_compares_the_interval_with_the_bounds(mean, bounds, expected):
    assert decide_verdict([mean - 0.01, mean, mean + 0.01], bounds) == expected


def test_scalar_is_exact():
    assert decide_verdict(0.001, POSITIVE) == "reproduced"


@pytest.mark.parametrize("samples", [[1, 2], [1, 2, np.nan], np.nan])
def test_too_few_finite_samples_raise_value_error(samples):
    with pytest.raises(ValueError, match="at least 3 finite numbers"):
        decide_verdict(samples, POSITIVE)
