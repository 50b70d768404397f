"""Inference with the blind network, which measures the noise itself, on one gray or RGB image of any size."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from condenoise._utils.arrays import saturate_cast
from condenoise.denoiser import DEFAULT_TILE_SIZE, ProgressCallback, ignore_progress
from condenoise.pretrained import alignment
from condenoise.pretrained.features import (
    LOCAL_MEAN_WIDTH,
    NEIGHBOR_OFFSETS,
    UNKNOWN_SIGMA,
    build_features,
    fill_missing,
    smooth,
)
from condenoise.pretrained.runtime import SIZE_MULTIPLE, limit_residual, run_network
from condenoise.pretrained.tiles import Box, split_into_tiles

TILE_MARGIN = 80  # pixels; wider than that of the other networks, as this one measures the noise over its context
MAX_RESIDUAL = 3  # sigmas, RMS: it allows for noise that varies with the brightness
MAX_DIFFERENCE = 2  # sigmas, RMS, from a neighboring plane; noise alone gives √2


@dataclass(frozen=True)
class NoisyImage:
    """The network's input.

    Attributes
    ----------
    pixels
        (1 or 3, height, width), of any dtype.
    sigmas
        The approximate standard deviation of the noise in each channel, if known. It bounds the residual, and
        decides where a neighbor shows the same scene.
    missing_mask
        True at the pixels to inpaint, whose values are ignored.
    neighbors
        Images of the same shape, by their offset in a stack. They need `sigmas`.
    """

    pixels: np.ndarray
    sigmas: np.ndarray | None = None
    missing_mask: np.ndarray | None = None
    neighbors: Mapping[int, np.ndarray] = field(default_factory=dict)

    @cached_property
    def value_range(self) -> tuple[float, float]:
        """The minimum over all channels, and the range, or 1 if they are constant."""
        minimum = float(self.pixels.min())
        return minimum, float(self.pixels.max()) - minimum or 1.0

    @cached_property
    def flows(self) -> dict[int, np.ndarray]:
        """The motion from this image to each of `neighbors`."""
        reference, *pyramids = (
            alignment.build_pyramid(self.normalize(image.mean(axis=0, dtype=float)))
            for image in (self.pixels, *self.neighbors.values())
        )
        flows = (alignment.estimate_flow(reference, pyramid, self.pixels.shape[1:]) for pyramid in pyramids)
        return dict(zip(self.neighbors, flows, strict=True))

    def normalize(self, values: np.ndarray) -> np.ndarray:
        """Map `value_range` to that from 0 to 1, in float32."""
        minimum, scale = self.value_range
        return (np.subtract(values, minimum, dtype=float) / scale).astype(np.float32)


def apply_blind_network(
    image: NoisyImage,
    dtype: np.dtype | None = None,
    tile_size: int = DEFAULT_TILE_SIZE,
    progress_callback: ProgressCallback = ignore_progress,
) -> np.ndarray:
    """Return the posterior mean of the clean image, in the shape and units of `image.pixels`, as `dtype` or float64."""
    estimate = np.empty(image.pixels.shape, dtype)
    tiles = split_into_tiles(image.pixels.shape[1:], tile_size, TILE_MARGIN, SIZE_MULTIPLE)
    for index, (inner, outer, crop) in enumerate(tiles):
        estimate[:, *inner] = saturate_cast(_denoise_tile(image, outer)[:, *crop], estimate.dtype)
        progress_callback((index + 1) / len(tiles))
    return estimate


def _denoise_tile(image: NoisyImage, box: Box) -> np.ndarray:
    _, scale = image.value_range
    pixels = image.pixels[:, *box]
    normalized = filled = image.normalize(pixels)
    missing_mask = np.zeros_like(normalized)
    if image.missing_mask is not None and image.missing_mask[:, *box].any():
        missing_mask += image.missing_mask[:, *box]
        filled = fill_missing(np, normalized, missing_mask)
    differences = [_subtract_from_neighbor(image, offset, box, filled) for offset in NEIGHBOR_OFFSETS]
    features = build_features(np, filled, np.float32(UNKNOWN_SIGMA), missing_mask, (0, 1), differences)
    correction = run_network("continuous", features)
    if len(pixels) > 1:
        # A tone curve turns noise into a loss of brightness, which the network restores. It also darkens shadows whose
        # raw values it assumes were clipped, which the validation pairs do not support.
        correction -= np.minimum(smooth(np, correction, LOCAL_MEAN_WIDTH), 0)
    if image.sigmas is not None:
        for channel_correction, sigma in zip(correction, image.sigmas, strict=True):
            limit_residual(channel_correction, MAX_RESIDUAL * sigma / scale)
    return pixels + np.multiply(filled - normalized + correction, scale, dtype=float)


def _subtract_from_neighbor(image: NoisyImage, offset: int, box: Box, normalized: np.ndarray) -> np.ndarray | None:
    """The aligned neighbor at `offset` less `normalized`, and 0 where noise does not explain that difference."""
    if offset not in image.neighbors or image.sigmas is None:
        return None
    (rows, columns), inside_mask = alignment.find_source_pixels(image.flows[offset], box, image.pixels.shape[1:])
    difference = (image.normalize(image.neighbors[offset][:, rows, columns]) - normalized) * inside_mask
    variance = smooth(np, np.mean(difference**2, axis=0), LOCAL_MEAN_WIDTH)
    return difference * (variance < (MAX_DIFFERENCE * image.sigmas.max() / image.value_range[1]) ** 2)
