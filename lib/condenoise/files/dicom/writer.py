"""Writes a derived DICOM image, with uncompressed pixels."""

import copy
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np

from condenoise.files.dicom.reader import NAME, Instance, SourceFiles
from condenoise.files.errors import UnsupportedFormatError
from condenoise.files.image import Picture, compute_checksum, get_single_image

MAX_PIXEL_BYTE_COUNT = 2**32 - 2  # of an element with a defined length
MAX_DESCRIPTION_LENGTH = 1024
FLOAT_VRS = {"FloatPixelData": "OF", "DoubleFloatPixelData": "OD"}
# These describe the bytes of the source, and would be wrong in the output.
STALE_KEYWORDS = (
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
    "EncapsulatedPixelDataValueTotalLength",
    "DigitalSignaturesSequence",
    "MACParametersSequence",
)


def write_images(file: BinaryIO, images: Sequence[Picture]) -> list[str]:
    """Write one image as a derived instance in a new series.

    Raises
    ------
    UnsupportedFormatError
        If the image is a series of several files, which `dicom.series.write_series` writes.
    """
    image = get_single_image(images, NAME)
    derived_instances = list(derive_instances(image, generate_series_uid()))
    if len(derived_instances) > 1:
        raise UnsupportedFormatError(f"one {NAME} file", f"a series of {len(derived_instances)} files")
    return write_instance(file, *derived_instances[0])


def generate_series_uid() -> str:
    """Return a new SeriesInstanceUID, derived from a random UUID."""
    from pydicom.uid import generate_uid

    return generate_uid(prefix=None)


def derive_instances(image: Picture, series_uid: str) -> Iterator[tuple[Instance, np.ndarray]]:
    """Yield the derived header and the frames for each source file of `image`."""
    if image.format_name != NAME:
        raise UnsupportedFormatError(NAME, "an image that has no DICOM attributes")
    source: SourceFiles = image.format_metadata
    first = source.instances[0]
    if image.samples.dtype != first.dtype:
        raise UnsupportedFormatError(f"this {NAME} image", f"{image.samples.dtype.name} pixels")
    is_modified = compute_checksum(image.samples) != source.checksum
    all_frames = image.samples.reshape(len(source.instances), -1, *first.frame_shape)
    for instance, frames in zip(source.instances, all_frames, strict=True):
        if frames.nbytes > MAX_PIXEL_BYTE_COUNT:
            raise UnsupportedFormatError(NAME, "4 GiB of uncompressed pixels")
        with warnings.catch_warnings(action="ignore"):
            dataset = copy.deepcopy(instance.dataset)
            _mark_as_derived(dataset, series_uid, image.history)
            if is_modified:
                _update_value_range(dataset, frames)
        yield Instance(instance.path, dataset, instance.pixel_keyword), frames


def write_instance(file: BinaryIO, instance: Instance, frames: np.ndarray) -> list[str]:
    """Write the results of `derive_instances`, and return the names of the omitted metadata."""
    import pydicom

    dataset = instance.dataset
    omitted_names = ["the digital signature"] * ("DigitalSignaturesSequence" in dataset)
    for keyword in STALE_KEYWORDS:
        dataset.pop(keyword, None)
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
        if any(element.is_undefined_length for element in _get_icon_pixels(dataset)):
            del dataset.IconImageSequence
            omitted_names.append("the icon")
    if dataset.SamplesPerPixel > 1:
        dataset.PhotometricInterpretation = "RGB"
    dataset.preamble = None  # it may be a TIFF header with offsets into the source
    stored_dtype = frames.dtype.newbyteorder("<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">")
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryFile() as buffer:
        for frame in frames:
            values = frame if frame.dtype.kind == "f" else frame.clip(*_get_stored_range(dataset))
            is_planar = frame.ndim == 3 and dataset.get("PlanarConfiguration")
            buffer.write((values.transpose(2, 0, 1) if is_planar else values).astype(stored_dtype).tobytes())
        buffer.write(bytes(frames.nbytes % 2))
        buffer.seek(0)
        vr = FLOAT_VRS.get(instance.pixel_keyword, "OB" if frames.itemsize == 1 else "OW")
        dataset.add_new(instance.pixel_keyword, vr, buffer)
        pydicom.dcmwrite(file, dataset, enforce_file_format=True)
    return omitted_names


def _get_icon_pixels(dataset: Any) -> list[Any]:
    return [icon["PixelData"] for icon in dataset.get("IconImageSequence") or () if "PixelData" in icon]


def _get_stored_range(dataset: Any) -> tuple[int, int]:
    minimum = -(1 << (dataset.BitsStored - 1)) if dataset.PixelRepresentation else 0
    return minimum, minimum + (1 << dataset.BitsStored) - 1


def _update_value_range(dataset: Any, frames: np.ndarray) -> None:
    for keyword, reduce in (("SmallestImagePixelValue", np.min), ("LargestImagePixelValue", np.max)):
        if keyword in dataset and frames.dtype.kind != "f" and frames.itemsize <= 2:
            value = int(np.clip(reduce(frames), *_get_stored_range(dataset)))
            dataset.add_new(keyword, "SS" if dataset.PixelRepresentation else "US", value)


def _mark_as_derived(dataset: Any, series_uid: str, history: Sequence[str]) -> None:
    import pydicom

    reference = pydicom.Dataset()
    reference.ReferencedSOPClassUID = dataset.get("SOPClassUID")
    reference.ReferencedSOPInstanceUID = dataset.get("SOPInstanceUID")
    dataset.SourceImageSequence = [*(dataset.get("SourceImageSequence") or ()), reference]
    dataset.SOPInstanceUID = pydicom.uid.generate_uid(prefix=None)
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.SeriesInstanceUID = series_uid
    dataset.ImageType = _mark_type_as_derived(dataset.get("ImageType"))
    for keyword in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in dataset.get(keyword) or ():
            for element in group.iterall():
                if element.keyword == "FrameType":
                    element.value = _mark_type_as_derived(element.value)
    descriptions = [dataset.get("DerivationDescription"), *(history or ["condenoise"])]
    dataset.DerivationDescription = "; ".join(filter(None, descriptions))[-MAX_DESCRIPTION_LENGTH:]


def _mark_type_as_derived(values: Sequence[str] | str | None) -> list[str]:
    return ["DERIVED", "SECONDARY"] if not values or isinstance(values, str) else ["DERIVED", *values[1:]]
