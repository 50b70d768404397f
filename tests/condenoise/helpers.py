"""Metrics that the tests of the library share."""

import numpy as np


def compute_rmse(estimate, reference):
    return np.sqrt(np.mean((np.asarray(estimate, float) - reference) ** 2))
