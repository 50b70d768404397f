"""`strength`: moves any method's estimate toward the input, or smooths it further.

| Noise | Below 1 | Above 1 |
|---|---|---|
| Continuous | Interpolation between the input and the estimate | Edge-preserving diffusion |
| Impulses on intensities | That fraction of the changes, the largest first | The same diffusion |
| Symbols | That fraction of the changes, the best supported first | A weighted majority filter |
"""

import math

import numpy as np

from condenoise._utils import validation
from condenoise._utils.arrays import round_to_levels, saturate_cast
from condenoise.denoiser import Task
from condenoise.discrete.problem import MAX_SMALL_ALPHABET_SIZE
from condenoise.noise import NO_NOISE, Discrete, SaltPepper
from condenoise.pretrained.continuous_methods import RGB_CHANNEL_COUNT

MAX_STRENGTH = 10
DIFFUSION_STEP_SIZE = 0.125  # at most 1/8, so that no spatial frequency changes its sign
DIFFUSION_STEPS_PER_UNIT = 12  # of strength above 1
EDGE_THRESHOLD = 0.3  # noise sigmas per pixel; across a larger difference the flux saturates
MAX_DIFFERENCE = 1e15  # in units of the threshold; its square fits in float32
MAD_TO_SIGMA = 1.4826
IMPULSE_SIGMA_RATIO = 0.25  # of the estimate's standard deviation; impulses have no sigma of their own
VOTE_RADII = {1: 6, 2: 2}  # by the number of axes; the weights along each are binomial coefficients
MAJORITY_PASSES_PER_UNIT = 2  # of strength above 1


def check_strength(strength: float) -> float:
    """Return a user's `strength` as a float from 0 to `MAX_STRENGTH`."""
    return validation.check_float("strength", strength, MAX_STRENGTH)


class StrengthAdjuster:
    """Applies a `strength` to the estimate of each image of `task`. A channel with no noise is never changed."""

    def __init__(self, task: Task, strength: float) -> None:
        self._task = task
        self._strength = strength
        self._continuous_indices: list[int] = []
        self._symbol_indices: list[int] = []
        self._impulse_levels: dict[int, np.ndarray | None] = {}  # None if any value between the extremes is valid
        for index, noise in task.noise_models.items():
            if strength == 1 or noise == NO_NOISE:
                continue
            channel = task.channels[index]
            if not isinstance(noise, Discrete):
                self._continuous_indices.append(index)
            elif not getattr(noise, "rate", 1):
                continue
            elif (
                isinstance(noise, SaltPepper)
                and channel.ndim > 1
                and len(levels := noise.get_alphabet(channel)) > MAX_SMALL_ALPHABET_SIZE
            ):
                self._impulse_levels[index] = None if noise.levels is None or np.size(noise.levels) == 2 else levels
            else:
                self._symbol_indices.append(index)

    def adjust_estimate(self, noisy: np.ndarray, estimate: np.ndarray, invalid_mask: np.ndarray | None) -> np.ndarray:
        """Return the result for one image. The arrays are (channels, height, width) or (channels, length)."""
        if self._strength == 1:
            return estimate
        valid_mask = np.broadcast_to(True, noisy.shape) if invalid_mask is None else ~invalid_mask
        adjust = self._blend_with_input if self._strength < 1 else self._smooth_estimate
        return adjust(noisy, estimate, valid_mask)

    def _blend_with_input(self, noisy: np.ndarray, estimate: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
        result = estimate.copy()
        for index, (before, after) in enumerate(zip(noisy, estimate, strict=True)):
            is_changed = (before != after) & valid_mask[index]
            if index in self._continuous_indices:
                blend = (1 - self._strength) * before.astype(float) + self._strength * after.astype(float)
                np.copyto(result[index], saturate_cast(blend, result.dtype), where=is_changed)
                continue
            if index in self._impulse_levels:
                priorities = np.abs(np.subtract(after, before, dtype=float))
            else:
                voter = _NeighborVoter(after, self._task.item_lengths)
                priorities = voter.count_votes(after) - voter.count_votes(before)
            result[index] = _apply_changes(before, after, is_changed, priorities, self._strength)
        return result

    def _smooth_estimate(self, noisy: np.ndarray, estimate: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
        result = estimate.copy()
        excess = self._strength - 1
        sigmas = {
            index: _estimate_removed_sigma(noisy[index][valid_mask[index]], estimate[index][valid_mask[index]])
            for index in self._continuous_indices
        }
        sigmas |= {index: IMPULSE_SIGMA_RATIO * estimate[index].std(dtype=float) for index in self._impulse_levels}
        indices = sorted(index for index, sigma in sigmas.items() if sigma > 0)
        is_joint = len(noisy) == RGB_CHANNEL_COUNT if self._task.joint_channels is None else self._task.joint_channels
        for group in [indices] if indices and is_joint else [[index] for index in indices]:
            thresholds = EDGE_THRESHOLD * np.array([sigmas[index] for index in group])
            smoothed = _diffuse_image(estimate[group], thresholds, DIFFUSION_STEPS_PER_UNIT * excess)
            for index, plane in zip(group, smoothed, strict=True):
                levels = self._impulse_levels.get(index)
                result[index] = saturate_cast(plane, result.dtype) if levels is None else round_to_levels(plane, levels)
        for index in self._symbol_indices:
            result[index] = _filter_by_majority(
                estimate[index], MAJORITY_PASSES_PER_UNIT * excess, self._task.item_lengths
            )
        return result


def _split_into_steps(step_count: float) -> list[float]:
    """Return the fraction of each step: 1 for the whole ones, and then the remainder."""
    return np.minimum(step_count - np.arange(np.ceil(step_count)), 1).tolist()


def _estimate_removed_sigma(noisy: np.ndarray, estimate: np.ndarray) -> float:
    """A robust sigma of what the method removed, without constant areas and impulses."""
    residuals = np.abs(np.subtract(noisy, estimate, dtype=float))
    return MAD_TO_SIGMA * float(np.median(residuals[residuals > 0])) if residuals.any() else 0


def _diffuse_image(image: np.ndarray, thresholds: np.ndarray, step_count: float) -> np.ndarray:
    """Charbonnier diffusion of (channels, height, width), whose channels share their edges.

    The flux between adjacent pixels that differ by d is d / √(1 + (d / threshold)²). Each step is a weighted mean, so
    the result stays within the range of `image`.
    """
    scales = thresholds[:, None, None]
    result = image / scales
    for fraction in _split_into_steps(step_count):
        differences = [np.diff(result, axis=axis).clip(-MAX_DIFFERENCE, MAX_DIFFERENCE).astype("f4") for axis in (1, 2)]
        for flux in differences:
            flux *= fraction * DIFFUSION_STEP_SIZE / np.sqrt(1 + np.mean(flux**2, axis=0))
        vertical_flux, horizontal_flux = differences
        result[:, :-1] += vertical_flux
        result[:, 1:] -= vertical_flux
        result[:, :, :-1] += horizontal_flux
        result[:, :, 1:] -= horizontal_flux
    return result * scales


def _apply_changes(
    before: np.ndarray, after: np.ndarray, is_changed: np.ndarray, priorities: np.ndarray, fraction: float
) -> np.ndarray:
    """Take `after` at this `fraction` of the changed pixels. A larger fraction takes a superset."""
    positions = np.random.default_rng(0).permutation(np.flatnonzero(is_changed))  # ties are spread over the image
    ranked = positions[np.argsort(-priorities.flat[positions], kind="stable")]
    selected = ranked[: round(fraction * len(ranked))]
    result = before.copy()
    result.flat[selected] = after.flat[selected]
    return result


def _filter_by_majority(symbols: np.ndarray, pass_count: float, item_lengths: tuple[int, ...] | None) -> np.ndarray:
    """Each pass gives a pixel the symbol of an adjacent pixel, if that has more votes than its own."""
    for fraction in _split_into_steps(pass_count):
        voter = _NeighborVoter(symbols, item_lengths)
        own_votes = voter.count_votes(symbols)
        winners, margins = symbols.copy(), np.zeros_like(own_votes)
        for candidates in voter.list_adjacent_symbols():
            candidate_margins = voter.count_votes(candidates) - own_votes
            np.copyto(winners, candidates, where=candidate_margins > margins)
            np.maximum(margins, candidate_margins, out=margins)
        symbols = _apply_changes(symbols, winners, margins > 0, margins, fraction)
    return symbols


class _NeighborVoter:
    """The votes of the window around each position of an image, or of concatenated sequences of `item_lengths`."""

    def __init__(self, symbols: np.ndarray, item_lengths: tuple[int, ...] | None) -> None:
        radius = VOTE_RADII[symbols.ndim]
        self._shape = symbols.shape
        self._padded = np.pad(symbols, radius, "edge")
        self._radius = radius
        self._item_ids = None
        if item_lengths:
            self._item_ids = np.pad(np.repeat(np.arange(len(item_lengths)), item_lengths), radius, "edge")

    def count_votes(self, candidates: np.ndarray) -> np.ndarray:
        """Return the weighted number of symbols around each position that equal its candidate."""
        votes = np.zeros(self._shape, np.int16)
        for start in np.ndindex((2 * self._radius + 1,) * len(self._shape)):
            weight = math.prod(math.comb(2 * self._radius, index) for index in start)
            votes += np.int16(weight) * (self._get_neighbors(start) == candidates)
        return votes

    def list_adjacent_symbols(self) -> list[np.ndarray]:
        steps = np.eye(len(self._shape), dtype=int)
        return [self._get_neighbors(tuple(self._radius + step)) for step in (*steps, *-steps)]

    def _get_neighbors(self, start: tuple[int, ...]) -> np.ndarray:
        """The symbols at the offset `start` less the radius. One in another item is replaced by the center's."""
        window = tuple(slice(first, first + length) for first, length in zip(start, self._shape, strict=True))
        if self._item_ids is None:
            return self._padded[window]
        center = slice(self._radius, -self._radius)
        return np.where(self._item_ids[window] == self._item_ids[center], self._padded[window], self._padded[center])
