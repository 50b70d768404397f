"""The parameters of an MCGSM, their shapes, and their keys in a weights file."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


class Parameters[T](NamedTuple):
    """One value for each parameter of §2.1: its array, its Keras variable, its shape or its key."""

    mean: T  # of a neighborhood followed by its pixel; not trained
    whitener: T  # the inverse Cholesky factor of their covariance; not trained
    gate_biases: T  # η_cs
    log_scales: T  # α_cs, shared by the gates and the experts
    feature_weights: T  # β_cn
    features: T  # bₙ
    gate_weights: T  # w_c
    predictors: T  # A_c
    expert_biases: T  # m_c
    precision_roots: T  # L_c, a scalar for gray pixels


FILE_KEYS = Parameters(
    mean="mean",
    whitener="whitener",
    gate_biases="eta",
    log_scales="alpha",
    feature_weights="beta",
    features="b",
    gate_weights="w",
    predictors="A",
    expert_biases="m",
    precision_roots="L",
)
"""The file format: changing a key makes existing weights files unreadable."""


class Architecture(NamedTuple):
    """The sizes that determine the shapes of the parameters."""

    neighbor_count: int
    component_count: int
    scale_count: int
    feature_count: int

    @classmethod
    def from_parameters(cls, parameters: Parameters[np.ndarray]) -> Architecture:
        scale_count, component_count, _ = parameters.gate_biases.shape
        feature_count, neighbor_count = parameters.features.shape
        return cls(neighbor_count, component_count, scale_count, feature_count)

    @property
    def neighborhood_width(self) -> int:
        """The side of the square whose first half, in raster order, is the causal neighborhood."""
        return math.isqrt(2 * self.neighbor_count + 1)

    @property
    def shapes(self) -> Parameters[tuple[int, ...]]:
        """The shape of each parameter. A last axis of length 1 broadcasts over the pixels."""
        return Parameters(
            mean=(self.neighbor_count + 1, 1),
            whitener=(self.neighbor_count + 1, self.neighbor_count + 1),
            gate_biases=(self.scale_count, self.component_count, 1),
            log_scales=(self.scale_count, self.component_count, 1),
            feature_weights=(self.component_count, self.feature_count),
            features=(self.feature_count, self.neighbor_count),
            gate_weights=(self.component_count, self.neighbor_count),
            predictors=(self.component_count, self.neighbor_count),
            expert_biases=(self.component_count, 1),
            precision_roots=(self.component_count, 1),
        )


def parse_parameters(arrays: Mapping[str, np.ndarray]) -> Parameters[np.ndarray]:
    """Convert the `arrays` of a weights file to float32 parameters. Raise `ValueError` if their shapes disagree."""
    parameters = Parameters(*(arrays[key].astype(np.float32) for key in FILE_KEYS))
    if (parameters.gate_biases.ndim, parameters.features.ndim) != (3, 2):
        raise ValueError(f"arrays {FILE_KEYS.gate_biases!r} and {FILE_KEYS.features!r} must have 3 and 2 axes")
    architecture = Architecture.from_parameters(parameters)
    if architecture.neighborhood_width**2 != 2 * architecture.neighbor_count + 1:
        raise ValueError(f"no causal neighborhood has {architecture.neighbor_count} pixels")
    for key, array, expected_shape in zip(FILE_KEYS, parameters, architecture.shapes, strict=True):
        if array.shape != expected_shape:
            raise ValueError(f"array {key!r} has the shape {array.shape}, not {expected_shape}")
    return parameters
