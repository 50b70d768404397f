"""Compares the images of a file with those of a clean reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from condenoise._utils import validation
from condenoise._utils.metrics import compute_psnr
from condenoise.files.errors import FileError
from condenoise.files.image import Picture
from condenoise.files.pipeline import get_image_indices


@dataclass(frozen=True)
class Score:
    """The PSNR in dB, the peak value that it refers to, and the fraction of the values that differ."""

    psnr: float
    peak: float
    error_rate: float


def score_images(references: Sequence[Picture], estimates: Sequence[Picture], peak: float | None = None) -> Score:
    """Compare the colors of all images of two files, without alpha, thumbnails, masks and invalid pixels.

    Parameters
    ----------
    references, estimates : sequence of Picture
        Their shapes must be equal, apart from axes of length 1.
    peak : float, optional
        By default 2^bits − 1 for an integer reference, and the range of its values for floats.
    """
    references = _select_colors(references)
    estimates = _select_colors(estimates)
    if {image.is_min_white for image in [*references, *estimates] if image.format_name} == {True, False}:
        # An array has no polarity: it is in the units of the other file.
        references = [image.convert_to_min_black() for image in references]
        estimates = [image.convert_to_min_black() for image in estimates]
    if _format_shapes(references) != _format_shapes(estimates):
        raise FileError(f"the images differ in shape: {_format_shapes(references)} against {_format_shapes(estimates)}")
    reference = _concatenate_pixels(references)
    estimate = _concatenate_pixels(estimates)
    is_valid = np.isfinite(reference)
    if not is_valid.any() or not np.isfinite(estimate[is_valid]).all():
        raise FileError("the estimate must be finite wherever the reference is, which must be in at least one pixel")
    reference, estimate = reference[is_valid], estimate[is_valid]
    if not peak:
        bit_depths = sorted({image.bit_depth for image in [*references, *estimates] if image.samples.dtype.kind != "f"})
        if len(bit_depths) > 1:
            raise FileError(f"the images differ in depth ({' and '.join(map(str, bit_depths))} bits); give the peak")
        is_float = references[0].samples.dtype.kind == "f"
        peak = (np.ptp(reference) or 1) if is_float else 2 ** references[0].bit_depth - 1
    return Score(compute_psnr(reference, estimate, peak), peak, float(np.mean(reference != estimate)))


def _select_colors(images: Sequence[Picture]) -> list[Picture]:
    full_images = [images[index] for index in get_image_indices(images)]
    # The score of an array with ambiguous axes is the same for color and for a stack.
    return [replace(image, axes=image.axes or "YXS").expand_palette() for image in full_images]


def _format_shapes(images: Sequence[Picture]) -> str:
    return ", ".join(str(np.squeeze(image.pixels).shape) for image in images)


def _concatenate_pixels(images: Sequence[Picture]) -> np.ndarray:
    return validation.check_image(
        np.concatenate([image.pixels.ravel() for image in images]), require_finite=False
    ).astype(float)
