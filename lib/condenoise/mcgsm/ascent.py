"""MAP denoising by gradient ascent (§2.2), with a step size and a stopping rule calibrated on training images."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from condenoise._utils.archives import read_arrays
from condenoise.core.normalization import Normalizer
from condenoise.mcgsm.model import Mcgsm

DEFAULT_PRIOR_PATH = Path(__file__).with_name("prior.npz")
SCHEDULE_FILE_KEYS = ("sigmas", "rates", "steps")  # of `Prior.sigmas`, `.step_sizes` and `.step_counts`
DECAY_FILE_KEY = "linear_decay"  # absent from a file whose step size is constant


class StepSchedule(NamedTuple):
    """The mean step size of the gradient ascent, and its number of steps."""

    step_size: float
    step_count: int

    def compute_step_sizes(self, linear_decay: bool = False) -> np.ndarray:
        """Return the size of each step: constant as in the thesis, or falling linearly toward 0 with the same sum.

        As the noise is removed, the gates select narrower experts, which a step of constant size overshoots. So a
        decaying step size reaches the same PSNR in fewer steps.
        """
        weights = np.arange(self.step_count, 0, -1) if linear_decay else np.ones(self.step_count)
        return self.step_size * weights / weights.mean()


def run_gradient_ascent(
    model: Mcgsm,
    noisy: np.ndarray,
    sigma: float,
    step_sizes: Iterable[float],
    gate_image: np.ndarray | None = None,
    mask: np.ndarray | None = None,
) -> Iterator[np.ndarray]:
    """Yield x after each step x ← x + r σ² ∇ log p(x | y), starting from x = y.

    σ² ∇ log p(x | y) = σ² ∇ log p(x) + y - x. The maximum is oversmoothed, so early stopping is part of the method.

    Parameters
    ----------
    model : Mcgsm
        The prior p(x).
    noisy : ndarray of shape (height, width)
        y, in the model's gray levels.
    sigma : float
        The standard deviation of the noise, in the same units.
    step_sizes : iterable of float
        The dimensionless r of each step.
    gate_image : ndarray of shape (height, width), optional
        The input of the gates, in place of x (§3.1).
    mask : ndarray of bool, of shape (height, width), optional
        The pixels to denoise (§3.3). The others keep their noisy values.
    """
    variance = np.float32(sigma**2)
    estimate = noisy
    for step_size in step_sizes:
        scaled_gradient = variance * model.compute_score(estimate, gate_image, mask) + noisy - estimate
        estimate = estimate + np.float32(step_size) * scaled_gradient
        yield estimate


def get_last(estimates: Iterable[np.ndarray]) -> np.ndarray:
    """Consume `estimates`, and return the last one."""
    return deque(estimates, maxlen=1).pop()


@dataclass(frozen=True, eq=False)
class Prior:
    """A model of clean images, with the schedules of gradient ascent that suit it.

    Attributes
    ----------
    model : Mcgsm
    sigmas : ndarray of shape (n,)
        Increasing noise levels, in the gray levels of `Normalizer`.
    step_sizes, step_counts : ndarray of shape (n,)
        The schedule at each of `sigmas`.
    linear_decay : bool
        As in `StepSchedule.compute_step_sizes`.
    """

    model: Mcgsm
    sigmas: np.ndarray
    step_sizes: np.ndarray
    step_counts: np.ndarray
    linear_decay: bool = False

    def get_step_schedule(self, normalized_sigma: float) -> StepSchedule:
        """Return the schedule for a noise level in normalized gray levels, by log-log interpolation."""
        step_size, step_count = (
            np.exp(np.interp(np.log(normalized_sigma), np.log(self.sigmas), np.log(column)))
            for column in (self.step_sizes, self.step_counts)
        )
        return StepSchedule(float(step_size), round(step_count))

    def iterate_estimates(
        self, noisy: np.ndarray, sigma: float, step_sizes: Iterable[float], gate_image: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """Yield the estimates of `run_gradient_ascent` on the normalized image, in the units of `noisy`.

        `sigma` and `gate_image` are in those units too.
        """
        normalizer = Normalizer.fit(noisy, sigma)
        normalized_sigma = sigma / normalizer.scale
        if gate_image is not None:
            gate_image = normalizer.normalize(gate_image)
        estimates = run_gradient_ascent(
            self.model, normalizer.normalize(noisy), normalized_sigma, step_sizes, gate_image
        )
        return map(normalizer.denormalize, estimates)

    def denoise(self, noisy: np.ndarray, sigma: float, step_count: int | None = None) -> np.ndarray:
        """Return the estimate after `step_count` steps, by default the calibrated number, in the units of `noisy`.

        The mean step size is the calibrated one, so more steps smooth more.
        """
        schedule = self.get_step_schedule(sigma / Normalizer.fit(noisy, sigma).scale)
        schedule = schedule._replace(step_count=step_count or schedule.step_count)
        return get_last(self.iterate_estimates(noisy, sigma, schedule.compute_step_sizes(self.linear_decay)))

    def save(self, path: Path | str) -> None:
        """Write the model and the schedules to one NumPy .npz archive."""
        arrays = dict(zip(SCHEDULE_FILE_KEYS, (self.sigmas, self.step_sizes, self.step_counts), strict=True))
        if self.linear_decay:
            arrays[DECAY_FILE_KEY] = np.array(1)
        self.model.save(path, **arrays)

    @classmethod
    def load(cls, path: Path | str = DEFAULT_PRIOR_PATH) -> Prior:
        """Read a file written by `save`, by default the shipped prior. Raise `ValueError` if it is damaged."""
        columns = list(read_arrays(path, *SCHEDULE_FILE_KEYS).values())
        shapes = [column.shape for column in columns]
        if len(set(shapes)) > 1 or not all(column.ndim == 1 and column.size and column.min() > 0 for column in columns):
            raise ValueError(
                f"the weights file {path} is damaged: {', '.join(SCHEDULE_FILE_KEYS)} must be positive 1-D arrays of "
                f"equal length; their shapes are {shapes}"
            )
        sigmas, step_sizes, step_counts = columns
        linear_decay = bool(np.any(read_arrays(path).get(DECAY_FILE_KEY, False)))
        return cls(Mcgsm.load(path), sigmas, step_sizes, step_counts, linear_decay)
