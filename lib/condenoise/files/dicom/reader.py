"""Reads one DICOM file, or the files of a series, frame by frame."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from condenoise.files.dicom.decoder import register_plugin
from condenoise.files.errors import FileError
from condenoise.files.image import OPAQUE, Picture, compute_checksum
from condenoise.files.limits import check_decoded_size
from condenoise.files.memmap import allocate_array

NAME = "DICOM"
SIGNATURE = re.compile(rb"(?s).{128}DICM")
PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
MIN_DEFERRED_BYTE_COUNT = 2**16  # pydicom skips longer values until they are accessed
MAX_PALETTE_BIT_DEPTH = 16


@dataclass(frozen=True)
class Instance:
    """A DICOM file without its pixels."""

    path: Path
    dataset: Any
    pixel_keyword: str

    @property
    def frame_count(self) -> int:
        """NumberOfFrames, or 1 if it is absent."""
        return int(self.dataset.get("NumberOfFrames") or 1)

    @property
    def frame_shape(self) -> tuple[int, ...]:
        """(rows, columns), or (rows, columns, samples) with several samples per pixel."""
        channel_count = self.dataset.SamplesPerPixel
        return (self.dataset.Rows, self.dataset.Columns, *[channel_count] * (channel_count > 1))

    @property
    def dtype(self) -> np.dtype:
        """The dtype that has the kind of the pixel data and the size BitsAllocated."""
        kind = "f" if self.pixel_keyword != "PixelData" else "i" if self.dataset.PixelRepresentation else "u"
        return np.dtype(f"{kind}{self.dataset.BitsAllocated // 8}")


@dataclass(frozen=True)
class SourceFiles:
    """The files of one image, in the order of its frames."""

    instances: Sequence[Instance]
    checksum: bytes  # of the samples


def read_images(path: Path) -> list[Picture]:
    """Read all frames of one file as one image. `dicom.series.read_series` reads several files as a stack."""
    instance = read_instance(path)
    samples = allocate_frames([instance])
    read_frames(instance, samples)
    return [create_image([instance], samples)]


def read_instance(path: Path) -> Instance:
    """Read every element but the pixels."""
    import pydicom

    with warnings.catch_warnings(action="ignore"):
        dataset = pydicom.dcmread(path, defer_size=MIN_DEFERRED_BYTE_COUNT)
        pixel_keyword = next((keyword for keyword in PIXEL_KEYWORDS if keyword in dataset), None)
        if not pixel_keyword:
            raise FileError("the DICOM file has no pixel data: it is truncated, or is not an image")
        del dataset[pixel_keyword]
        for tag in list(dataset.keys()):
            dataset.get_item(tag)  # loads a deferred value
    if dataset.BitsAllocated % 8:
        raise FileError(f"DICOM with {dataset.BitsAllocated}-bit samples is not supported")
    return Instance(path, dataset, pixel_keyword)


def allocate_frames(instances: Sequence[Instance]) -> np.ndarray:
    """Check the size limits, and return an array (frames, Y, X) or (frames, Y, X, channels) for all `instances`."""
    first = instances[0]
    shape = (sum(instance.frame_count for instance in instances), *first.frame_shape)
    check_decoded_size(shape[1:3], int(np.prod(shape, dtype=object)) * first.dtype.itemsize)
    return allocate_array(shape, first.dtype)


def read_frames(instance: Instance, frames: np.ndarray) -> None:
    """Decode the stored values into `frames`. YCbCr becomes RGB."""
    import pydicom
    from pydicom.pixels import iter_pixels

    register_plugin()
    with warnings.catch_warnings(action="ignore"):
        # iter_pixels cannot seek in a deflated file, and corrects fewer encoders' mistakes.
        if len(frames) == 1 or instance.dataset.file_meta.TransferSyntaxUID.is_deflated:
            frames[...] = pydicom.dcmread(instance.path).pixel_array
            return
        frame_count = 0
        for frame in iter_pixels(instance.path):
            if frame_count < len(frames):
                frames[frame_count] = frame
            frame_count += 1
    if frame_count != len(frames):
        raise ValueError(f"NumberOfFrames is {len(frames)}, but the pixel data have {frame_count}")


def create_image(instances: Sequence[Instance], frames: np.ndarray) -> Picture:
    """Wrap the decoded `frames` of `instances`, which share their pixel description."""
    dataset = instances[0].dataset
    is_color = dataset.SamplesPerPixel > 1
    samples = frames[0] if len(frames) == 1 else frames
    is_scaled = (dataset.get("RescaleSlope", 1), dataset.get("RescaleIntercept", 0)) != (1, 0)
    syntaxes = dict.fromkeys(instance.dataset.file_meta.TransferSyntaxUID for instance in instances)
    unsupported_names = [f"the compression ({syntax.name})" for syntax in syntaxes if syntax.is_compressed]
    if dataset.PhotometricInterpretation.startswith("YBR_FULL"):
        unsupported_names.append("the YCbCr encoding")
    return Picture(
        samples,
        "Z" * (len(frames) > 1) + "YX" + "S" * is_color,
        "RGB" if is_color else "gray",
        is_min_white=dataset.PhotometricInterpretation == "MONOCHROME1",
        palette=_read_palette(dataset) if dataset.PhotometricInterpretation == "PALETTE COLOR" else None,
        no_data_range=_get_padding_range(dataset, samples.dtype),
        format_name=NAME,
        format_metadata=SourceFiles(instances, compute_checksum(samples)),
        format_metadata_names=("the DICOM attributes", *["the scaling (RescaleSlope, RescaleIntercept)"] * is_scaled),
        unsupported_metadata_names=tuple(unsupported_names),
    )


def _read_palette(dataset: Any) -> np.ndarray:
    from pydicom.pixels import apply_color_lut

    indices = np.arange(2 ** min(dataset.BitsStored, MAX_PALETTE_BIT_DEPTH))
    colors = apply_color_lut(indices, dataset)[:, :3]
    if colors.max() > OPAQUE:
        colors = colors >> 8
    return np.column_stack([colors, np.full(len(colors), OPAQUE)]).astype(np.uint8)


def _get_padding_range(dataset: Any, dtype: np.dtype) -> tuple[int, int] | None:
    values = [dataset.get(keyword) for keyword in ("PixelPaddingValue", "PixelPaddingRangeLimit")]
    if not isinstance(values[0], int) or dtype.kind == "f":
        return None
    # The cast corrects a signed value that was written with the unsigned VR.
    limits = np.array([value for value in values if isinstance(value, int)]).astype(dtype)
    return int(limits.min()), int(limits.max())
