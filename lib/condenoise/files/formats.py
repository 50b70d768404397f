"""Selects the format of an input by its signature, and that of an output by its suffix.

A format is a module with `NAME`, `SUFFIXES`, `SIGNATURES`, `SUPPORTED_METADATA` (the keys of `METADATA_NAMES` that it
stores), `read_images(path)` and `write_images(file, images)`. The latter returns the names of any metadata that the
format supports in general, but omits for these images. A signature is a prefix or a regular expression. A format of
the extra `formats` names its library in `REQUIRED_MODULE`, and imports it only inside functions.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import ModuleType

from condenoise._utils.atomic import DEFAULT_MODE
from condenoise._utils.extras import require_formats_extra
from condenoise.files import avif, bmp, dicom, fits, heic, jpeg, mrc, nifti, npy, png, pnm, raw, tiff, webp
from condenoise.files.errors import FileError, translate_decoder_errors
from condenoise.files.image import METADATA_NAMES, Picture
from condenoise.files.output import open_dry_run, open_output

# In the order of detection: a DICOM file may start with a TIFF header, and an MRC file with any bytes.
FORMATS = (dicom, png, tiff, jpeg, npy, webp, avif, heic, fits, nifti, mrc, bmp, pnm)
GZIP_FORMATS = (fits, nifti, mrc)
FORMATS_BY_SUFFIX = {suffix: file_format for file_format in FORMATS for suffix in file_format.SUFFIXES}
MAX_SIGNATURE_LENGTH = 348  # NIfTI-1's ends there
UNKNOWN_FORMAT_MESSAGE = "not a PNG, TIFF, JPEG, NumPy, WebP, AVIF, HEIC, BMP, PNM, FITS, NIfTI, DICOM or MRC file"


def read(path: Path | str, channel_axis: int | None = None) -> list[Picture]:
    """Read a file in one of `FORMATS`, whatever its suffix.

    Parameters
    ----------
    path : path-like
    channel_axis : int, optional
        The axis of the channels, in a stack whose file names none.

    Returns
    -------
    images : list of Picture
        One, unless the file has several TIFF series, FITS extensions or HEIC images.

    Raises
    ------
    FileError
        If the file is damaged, too large or of an unsupported kind, or if it changes while it is read.
    """
    with _raise_if_modified(Path(path)):
        file_format = _detect_format(Path(path))
        with translate_decoder_errors(file_format.NAME):
            images = file_format.read_images(Path(path))
    return [image.with_channel_axis(channel_axis) for image in images]


def write(path: Path | str, pictures: Sequence[Picture], *, mode: int = DEFAULT_MODE) -> list[str]:
    """Write `pictures` atomically, in the format that the suffix of `path` names.

    Parameters
    ----------
    path : path-like
        Missing parent directories are created, and a symbolic link is followed.
    pictures : sequence of Picture
    mode : int, optional
        The permission bits of a new file, before the umask. An existing file keeps its own.

    Returns
    -------
    omitted_names : list of str
        Names the metadata of `pictures` that the file lacks.

    Raises
    ------
    FileError
        If the format cannot store the bit depth, pages, channels or alpha of `pictures`.
    """
    file_format = _get_output_format(Path(path))
    is_compressed = get_suffix(Path(path)).endswith(raw.GZIP_SUFFIX)
    with (
        open_output(Path(path), mode) as file,
        raw.open_compressor(file) if is_compressed else nullcontext(file) as stream,
    ):
        omitted_names = file_format.write_images(stream, pictures)
    omitted_names += [name for image in pictures for name in _list_omitted_metadata(file_format, image)]
    return list(dict.fromkeys(omitted_names))


def check(path: Path | str, pictures: Sequence[Picture]) -> None:
    """Raise the exception that `write` would raise for these arguments, without creating a file."""
    file_format = _get_output_format(Path(path))
    with open_dry_run(Path(path)) as file:
        file_format.write_images(file, pictures)


def get_suffix(path: Path) -> str:
    """Return the suffix of `path` in lower case. That of a gzip file has two parts, as in ".nii.gz"."""
    part_count = 2 if path.suffix.lower() == raw.GZIP_SUFFIX else 1
    return "".join(path.suffixes[-part_count:]).lower()


@contextmanager
def _raise_if_modified(path: Path) -> Iterator[None]:
    """A file that is rewritten while it is read gives a mixture of both versions, or appears damaged."""

    def get_version() -> tuple[int, ...]:
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    initial_version = get_version()
    try:
        yield
    finally:
        if get_version() != initial_version:
            raise FileError("the file changed while it was being read; try again")


def _detect_format(path: Path) -> ModuleType:
    with path.open("rb") as file:
        first_bytes = file.read(MAX_SIGNATURE_LENGTH)
    if not first_bytes:
        raise FileError("the file is empty")
    is_compressed = first_bytes.startswith(raw.GZIP_SIGNATURE)
    if is_compressed:
        with translate_decoder_errors("gzip"), raw.open_decompressed(path) as stream:
            first_bytes = stream.read(MAX_SIGNATURE_LENGTH)
    for file_format in GZIP_FORMATS if is_compressed else FORMATS:
        for signature in file_format.SIGNATURES:
            if first_bytes.startswith(signature) if isinstance(signature, bytes) else signature.match(first_bytes):
                return _check_installed(file_format)
    raise FileError("a gzip file must hold FITS, NIfTI or MRC" if is_compressed else UNKNOWN_FORMAT_MESSAGE)


def _check_installed(file_format: ModuleType) -> ModuleType:
    if module_name := getattr(file_format, "REQUIRED_MODULE", None):
        require_formats_extra(file_format.NAME, module_name)
    return file_format


def _get_output_format(path: Path) -> ModuleType:
    if get_suffix(path) not in FORMATS_BY_SUFFIX:
        raise FileError(
            f"the name {path.name} gives no format to write; end it in one of {', '.join(FORMATS_BY_SUFFIX)}"
        )
    return _check_installed(FORMATS_BY_SUFFIX[get_suffix(path)])


def _list_omitted_metadata(file_format: ModuleType, image: Picture) -> list[str]:
    if image.format_name == file_format.NAME:
        return list(image.unsupported_metadata_names)
    if image.role == "thumbnail":
        return ["the thumbnail"]
    field_names = [
        name
        for field, name in METADATA_NAMES.items()
        if field not in file_format.SUPPORTED_METADATA and getattr(image, field) != getattr(Picture, field)
    ]
    return [*field_names, *image.format_metadata_names, *image.unsupported_metadata_names]
