"""The training examples of an MCGSM: the pixels whose causal neighborhood lies inside their image."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from condenoise.core.contexts import make_causal_offsets, pad_to_power_of_two

type Images = np.ndarray | Sequence[np.ndarray]
"""One image (height, width), a stack (count, height, width), or a list of images of any shapes."""


class PixelTable(NamedTuple):
    """Images as one flat array."""

    values: np.ndarray  # the raster scans, concatenated
    row_lengths: np.ndarray  # for each of `values`, the width of its image
    offsets: np.ndarray  # (neighbors + 1, 2): the causal neighborhood, followed by (0, 0)

    def gather_pixels(self, center_indices: Any, gather: Any = np.take) -> Any:
        """Return the input of `McgsmNetwork` for `center_indices`. Pass `gather=tf.gather` for a table of tensors."""
        flat_offsets = self.offsets[:, :1] * gather(self.row_lengths, center_indices) + self.offsets[:, 1:]
        return gather(self.values, center_indices + flat_offsets)


def get_example_region(neighborhood_width: int) -> tuple[slice, slice]:
    """Return the slices of an image that select the pixels with a complete neighborhood."""
    radius = neighborhood_width // 2
    return np.s_[radius:, radius:-radius]


def collect_examples(
    images: Images, neighborhood_width: int, masks: Images | None = None
) -> tuple[PixelTable, np.ndarray]:
    """Return the table of `images`, and the indices of the examples in it. Boolean `masks` restrict the examples."""
    offsets = np.pad(make_causal_offsets(neighborhood_width), [(0, 1), (0, 0)]).astype(np.int32)
    images = _list_images(images)
    masks = [np.ones(image.shape, bool) for image in images] if masks is None else _list_images(masks)
    region = get_example_region(neighborhood_width)
    is_example = [np.zeros(image.shape, bool) for image in images]
    for flags, mask in zip(is_example, masks, strict=True):
        flags[region] = mask[region]
    center_indices = np.flatnonzero(np.concatenate(is_example, axis=None)).astype(np.int32)
    if not center_indices.size:
        raise ValueError(f"no pixel has a complete neighborhood of width {neighborhood_width}; use larger images")
    values = np.concatenate(images, axis=None).astype(np.float32)
    row_lengths = np.concatenate([np.full(image.size, image.shape[1], np.int32) for image in images])
    return PixelTable(pad_to_power_of_two(values), pad_to_power_of_two(row_lengths), offsets), center_indices


def _list_images(images: Images) -> list[np.ndarray]:
    return list(images.reshape(-1, *images.shape[-2:]) if isinstance(images, np.ndarray) else images)
