"""The variance of white noise at each brightness, measured on patches.

White noise gives every coefficient of an orthonormal transform one variance, and makes them independent. The spectrum
of an image decays towards high frequencies. So some coefficients rank the patches by their flatness, and others measure
the flattest, with no selection bias. A threshold whose comment gives no derivation is empirical, and was chosen on
`train400` and on synthetic images.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft

from condenoise.estimation.sample import Sample, extract_patches, get_window_shape

DEFAULT_PATCH_SIZE = 8  # pixels; the top band then has 10 coefficients
MAX_PATCH_COUNT = 16000  # limits the time
MAX_MASKED_PIXEL_COUNT = 90000  # with missing pixels, each patch needs a QR decomposition
MIN_PATCH_AREA = 16  # pixels; the top band then has 2 coefficients
MIN_KNOWN_COUNT = 12  # pixels of a patch; the top band then has 1 coefficient
MIN_USABLE_FRACTION = 0.25  # of the patches outside constant areas; with fewer, only the edges of a drawing are left
# Where the bands start, as fractions of a patch's coefficients in order of frequency.
MIDDLE_BAND_START = 0.12
TOP_BAND_START = 0.84
# The flattest patches are measured: this many pixels, within these fractions of all.
FLAT_PIXEL_COUNT = 6000
FLAT_FRACTION_RANGE = (0.3, 0.8)
TEXTURED_END_RATIO = 2.3  # the textured patches follow them in the ranking, up to this multiple of their count
PIXELS_PER_CLASS = 4000  # the top band of this many gives a variance to √(2 / 640) = 5.6%
CLASS_COUNT_RANGE = (2, 8)  # a slope needs two classes
MIN_CLASS_SIZE = 40  # patches; a smaller class is merged with an adjacent one
MIN_CLASS_SIZE_DIVISOR = 100  # a class also holds at least 1% of the patches
BRIGHTNESS_QUANTILES = (0.005, 0.995)  # the range that is divided into classes, without stars and hot pixels
MAX_HOMOGENEOUS_ACTIVITY = 1.5  # times the top band's energy; in noise alone it is 1
MAX_TOP_BAND_RATIO = 1.5  # to the middle band; hatching and dithers have more
MAX_CLIPPED_FRACTION = 0.08  # at one extreme, this fraction lowers the variance of Gaussian noise by 13%
MAX_CLIPPED_ACTIVITY_RATIO = 3  # under clipping, the flat patches extend to this multiple of their activity
# The leakage is the energy that texture adds to the top band, per unit that it adds to the middle one.
MAX_LEAKAGE = 0.4  # it limits the correction, leakage / (1 − leakage), to 2/3 of the texture
MIN_TEXTURE_CONTRAST = 0.15  # between the textured and the flat patches, relative; less gives no usable slope
RESIDUAL_LEAKAGE = 0.03  # flat patches leak this much more than textured ones imply, on the most textured images
# A patch is noise-like if its bands' energies are within these ratios. If enough are, far weaker ones are noise-free.
MAX_NOISE_ACTIVITY_RATIO = 1.6
MAX_NOISE_BAND_RATIO = 2
MIN_NOISE_LIKE_FRACTION = 0.15
MAX_NOISE_ENERGY_RATIO = 6
NOISE_ENERGY_QUANTILE = 0.75  # of the noise-like patches: the energy that MAX_NOISE_ENERGY_RATIO divides


@dataclass(frozen=True)
class NoiseLevelFunction:
    """One entry for each class of brightness, in the units of the sample."""

    mean: np.ndarray
    variance: np.ndarray
    texture: np.ndarray  # the energy of the middle band less that of the top one
    degrees_of_freedom: np.ndarray  # about how many independent coefficients were measured
    patch_fraction: np.ndarray
    is_homogeneous: np.ndarray  # whether most of the patches hold noise and little else
    is_clipped: np.ndarray  # whether many of their pixels are at an extreme


class BandEnergies(NamedTuple):
    """For each patch, its mean, and its mean energy in three disjoint sets of DCT coefficients."""

    mean: np.ndarray
    activity: np.ndarray  # by which the patches are ranked
    middle: np.ndarray
    top: np.ndarray


def measure_noise_levels(
    sample: Sample, skip_mask: np.ndarray, patch_size: int = DEFAULT_PATCH_SIZE, missing_mask: np.ndarray | None = None
) -> NoiseLevelFunction | None:
    """Measure the patches with no pixel in `skip_mask`, without those in `missing_mask`. None if too few remain."""
    shape = get_window_shape(sample.planes, patch_size)
    max_count = MAX_PATCH_COUNT if missing_mask is None else MAX_MASKED_PIXEL_COUNT // patch_size**2
    is_usable = ~extract_patches(skip_mask, shape, max_count).any(axis=(1, 2))
    if np.prod(shape) < MIN_PATCH_AREA or is_usable.mean() <= MIN_USABLE_FRACTION * (1 - skip_mask.mean()):
        return None
    patches = extract_patches(sample.planes, shape, max_count)[is_usable]
    known_mask = np.ones(patches.shape, bool)
    if missing_mask is not None:
        known_mask = ~extract_patches(missing_mask, shape, max_count)[is_usable]
    is_measurable = known_mask.sum(axis=(1, 2)) >= MIN_KNOWN_COUNT
    if not is_measurable.any():
        return None
    patches, known_mask = patches[is_measurable], known_mask[is_measurable]
    clipped_fractions = (((patches == 0) | (patches == 1)) & known_mask).mean(axis=(1, 2))
    pixels_per_patch = min(sample.planes.size / is_usable.size, shape[0] * shape[1]) * known_mask.mean()
    return _measure_classes(_compute_band_energies(patches, known_mask), clipped_fractions, pixels_per_patch)


def _measure_classes(bands: BandEnergies, clipped_fractions: np.ndarray, pixels_per_patch: float) -> NoiseLevelFunction:
    mean, activity, middle, top = bands
    pixel_count = len(mean) * pixels_per_patch
    flat_fraction = np.clip(FLAT_PIXEL_COUNT / pixel_count, *FLAT_FRACTION_RANGE)
    rows = []
    for members in _group_by_brightness(mean, int(np.clip(pixel_count / PIXELS_PER_CLASS, *CLASS_COUNT_RANGE))):
        members = members[_find_noisy_patches(activity[members], middle[members], top[members])]
        ranked = members[np.argsort(activity[members], kind="stable")]
        flat_count = int(np.ceil(flat_fraction * len(ranked)))
        flat = ranked[:flat_count]
        textured = ranked[min(flat_count, len(ranked) - 1) : round(TEXTURED_END_RATIO * flat_count)]
        if clipped_fractions[flat].mean() > MAX_CLIPPED_FRACTION:
            # Clipping correlates the bands, so a narrow selection would be biased.
            flat = ranked[activity[ranked] <= MAX_CLIPPED_ACTIVITY_RATIO * activity[flat[-1]]]
        is_homogeneous = np.median(activity[members]) < MAX_HOMOGENEOUS_ACTIVITY * top[flat].mean()
        is_homogeneous &= top[flat].mean() < MAX_TOP_BAND_RATIO * middle[flat].mean()
        energies = [band[group].mean() for group in (flat, textured) for band in (middle, top)]
        rows.append([mean[flat].mean(), flat_count, is_homogeneous, clipped_fractions[flat].mean(), *energies])
    level, counts, is_homogeneous, clipped_fraction, flat_middle, flat_top, textured_middle, textured_top = np.array(
        rows
    ).T

    weights = counts / (flat_middle + 1e-30)
    middle_increase = weights @ (textured_middle - flat_middle)
    leakage = 0
    if middle_increase > MIN_TEXTURE_CONTRAST * counts.sum():
        leakage = np.clip(weights @ (textured_top - flat_top) / middle_increase, 0, MAX_LEAKAGE)
    texture = flat_middle - flat_top
    return NoiseLevelFunction(
        mean=level,
        variance=flat_top - (leakage / (1 - leakage) + RESIDUAL_LEAKAGE) * texture,
        texture=texture.clip(0),
        degrees_of_freedom=counts * pixels_per_patch * (1 - TOP_BAND_START),
        patch_fraction=counts / counts.sum(),
        is_homogeneous=is_homogeneous > 0,
        is_clipped=clipped_fraction > MAX_CLIPPED_FRACTION,
    )


def _compute_band_energies(patches: np.ndarray, known_mask: np.ndarray) -> BandEnergies:
    """Where pixels are missing, the cosines are made orthonormal over the known ones, from the lowest frequency up."""
    patch_count, height, width = patches.shape
    vertical, horizontal = np.indices((height, width)).reshape(2, -1)
    order = np.argsort(np.hypot(vertical / height, horizontal / width), kind="stable")
    basis = np.kron(*(fft.dct(np.eye(length), axis=0, norm="ortho") for length in (height, width)))[order].T
    pixels = patches.reshape(patch_count, -1)
    known_mask = known_mask.reshape(patch_count, -1)
    if known_mask.all():
        mean = pixels.mean(axis=1)
        known_counts = np.array([[height * width]])
        coefficients = pixels @ basis
    else:
        mean = pixels.mean(axis=1, where=known_mask)
        known_counts = known_mask.sum(axis=1, keepdims=True)
        known_indices = np.argsort(~known_mask, axis=1, kind="stable")[:, : known_counts.max()]
        values = np.take_along_axis(pixels - mean[:, None], known_indices, axis=1)
        system = np.concatenate([basis[:, : known_counts.max()][known_indices], values[..., None]], axis=2)
        system *= np.take_along_axis(known_mask, known_indices, axis=1)[..., None]
        coefficients = np.asarray(np.linalg.qr(system, mode="r"))[..., -1]
    indices = np.arange(coefficients.shape[1])
    ranks = indices / known_counts
    is_on_axis = ((vertical == 0) | (horizontal == 0))[order][indices] & (height > 2)  # where stripes lie
    top = (ranks >= TOP_BAND_START) & (ranks < 1)
    middle = (ranks >= MIDDLE_BAND_START) & (ranks < TOP_BAND_START) & (indices % 2 == 0) & ~is_on_axis
    ranking = np.sqrt(ranks) * ((ranks < TOP_BAND_START) & ~middle)
    return BandEnergies(
        mean, *((coefficients**2 * band).sum(axis=1) / band.sum(axis=1) for band in (ranking, middle, top))
    )


def _group_by_brightness(means: np.ndarray, class_count: int) -> list[np.ndarray]:
    """The indices of the patches in each class. No class is wider, or larger, than one part in `class_count`."""
    order = np.argsort(means, kind="stable")
    dark, bright = np.quantile(means, BRIGHTNESS_QUANTILES)
    equal_width_edges = np.searchsorted(means[order], np.linspace(dark, bright, class_count + 1)[1:-1])
    equal_size_edges = np.arange(1, class_count) * len(means) // class_count
    min_size = max(MIN_CLASS_SIZE, len(means) // MIN_CLASS_SIZE_DIVISOR)
    edges = [0]
    for edge in np.union1d(equal_width_edges, equal_size_edges):
        if edges[-1] + min_size <= edge <= len(means) - min_size:
            edges.append(int(edge))
    return [order[start:stop] for start, stop in pairwise([*edges, len(means)])]


def _find_noisy_patches(activity: np.ndarray, middle: np.ndarray, top: np.ndarray) -> np.ndarray:
    """Where many patches are noise-like, those far weaker than they are belong to a noise-free part."""
    energy = np.sqrt(middle * top)
    is_noise_like = (activity < MAX_NOISE_ACTIVITY_RATIO * energy) & (middle < MAX_NOISE_BAND_RATIO * top)
    if is_noise_like.mean() <= MIN_NOISE_LIKE_FRACTION:
        return np.ones(len(energy), bool)
    return energy >= np.quantile(energy[is_noise_like], NOISE_ENERGY_QUANTILE) / MAX_NOISE_ENERGY_RATIO
