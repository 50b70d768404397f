"""A DICOM series: the files that share a SeriesInstanceUID. Its slices are read and written as one volume."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from condenoise.files.dicom import reader, writer
from condenoise.files.dicom.reader import NAME, SIGNATURE, Instance
from condenoise.files.errors import FileError, format_error, translate_decoder_errors
from condenoise.files.image import Picture
from condenoise.files.output import open_dry_run, open_output

SIGNATURE_LENGTH = 132
INDEX_FILE_NAME = "DICOMDIR"
ORIENTATION_DECIMALS = 3  # direction cosines are decimal strings, whose last digits vary within a volume
# The slices of one volume agree in these, so that their stored values are comparable.
VOLUME_KEYWORDS = (
    "PhotometricInterpretation",
    "BitsStored",
    "RescaleSlope",
    "RescaleIntercept",
    "PixelPaddingValue",
    "PixelPaddingRangeLimit",
    "EchoNumbers",
)


def has_signature(path: Path) -> bool:
    """Return whether `path` is a DICOM file other than an index. Scanners write them without a suffix."""
    if path.name == INDEX_FILE_NAME or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(SIGNATURE.match(file.read(SIGNATURE_LENGTH)))
    except OSError:
        return False


def read_series_uid(path: Path) -> str | None:
    """Return the SeriesInstanceUID of a DICOM image, or None for any other file."""
    if not has_signature(path):
        return None
    try:
        import pydicom

        with warnings.catch_warnings(action="ignore"):
            dataset = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["SeriesInstanceUID", "Rows"])
            return str(dataset.get("SeriesInstanceUID") or path) if "Rows" in dataset else None
    except Exception:  # the file becomes a job of its own, which reports the error
        return None


def read_series(paths: Sequence[Path]) -> list[Picture]:
    """Return one volume for each set of parallel slices with one pixel description, in order along their normal."""
    volumes = defaultdict(list)
    for path in paths:
        with _name_file_in_errors(path):
            instance = reader.read_instance(path)
            volumes[_get_volume_key(instance)].append((_get_sort_key(instance), instance))
    images = []
    for entries in volumes.values():
        instances = [instance for _, instance in sorted(entries, key=lambda entry: entry[0])]
        frames = reader.allocate_frames(instances)
        for instance, instance_frames in zip(instances, np.split(frames, len(instances)), strict=True):
            with _name_file_in_errors(instance.path):
                reader.read_frames(instance, instance_frames)
        images.append(reader.create_image(instances, frames))
    return images


def write_series(output_paths: Mapping[Path, Path], images: Sequence[Picture], mode: int) -> list[str]:
    """Write each file of `images` atomically, as one new series, and return the names of the omitted metadata.

    `output_paths` maps each source file to its output, and `mode` has the permission bits of a new file.
    """
    series_uid = writer.generate_series_uid()
    omitted_names: list[str] = []
    for image in images:
        omitted_names += image.unsupported_metadata_names
        for instance, frames in writer.derive_instances(image, series_uid):
            with open_output(output_paths[instance.path], mode) as file:
                omitted_names += writer.write_instance(file, instance, frames)
    return list(dict.fromkeys(omitted_names))


def check_series(output_paths: Mapping[Path, Path], images: Sequence[Picture]) -> None:
    """Raise the exception that `write_series` would raise, without creating a file."""
    for image in images:
        for instance, frames in writer.derive_instances(image, writer.generate_series_uid()):
            with open_dry_run(output_paths[instance.path]) as file:
                writer.write_instance(file, instance, frames)


@contextmanager
def _name_file_in_errors(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"), translate_decoder_errors(NAME):
            yield
    except FileError as error:
        raise FileError(f"the series cannot be read, because of {path.name}: {format_error(error)}") from error


def _get_orientation(instance: Instance) -> np.ndarray:
    """Return the unit vectors along a row and a column, or zeros."""
    return np.array(instance.dataset.get("ImageOrientationPatient") or [0] * 6, float).reshape(2, 3)


def _get_volume_key(instance: Instance) -> object:
    dataset = instance.dataset
    if instance.frame_count > 1 or dataset.PhotometricInterpretation == "PALETTE COLOR":
        return instance.path
    orientation = tuple(_get_orientation(instance).round(ORIENTATION_DECIMALS).flat)
    return instance.frame_shape, instance.dtype, orientation, *(str(dataset.get(name)) for name in VOLUME_KEYWORDS)


def _get_sort_key(instance: Instance) -> tuple[float, int]:
    position = np.array(instance.dataset.get("ImagePositionPatient") or [0] * 3, float)
    return float(np.cross(*_get_orientation(instance)) @ position), int(instance.dataset.get("InstanceNumber") or 0)
