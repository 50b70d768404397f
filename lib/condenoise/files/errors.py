"""The exceptions of file processing, and their one-line form."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class FileError(ValueError):
    """A file is damaged or unsupported, or a format cannot store the given images."""


class UnsupportedFormatError(FileError):
    """The format `format_name` cannot store `content`. The message recommends `alternative_suffix`."""

    def __init__(self, format_name: str, content: str, alternative_suffix: str = ".tif") -> None:
        super().__init__(format_name, content, alternative_suffix)

    def __str__(self) -> str:
        return "{} cannot hold {}; write a {} file".format(*self.args)


class AmbiguousAxesError(FileError):
    """An array may be a color image or a stack. `describe` lets a front end name its own control as the remedy."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)

    def describe(self, remedy: str) -> str:
        """Return the message, with `remedy` as the instruction for declaring the channel axis."""
        return f"an array of shape {self.args[0]} may be a color image or a stack; for color, {remedy}"

    def __str__(self) -> str:
        return self.describe("pass channel_axis=-1")


class DiskFullError(OSError):
    """The temporary directory has no space for a memory map."""


@contextmanager
def translate_decoder_errors(format_name: str) -> Iterator[None]:
    """Raise `FileError` in place of a decoder's exception. Decoders raise every type on invalid data."""
    try:
        yield
    except FileError, MemoryError, DiskFullError:
        raise
    except Exception as error:
        raise FileError(f"damaged or unreadable {format_name} file: {error}") from error


def format_error(error: BaseException, subject_path: Path | None = None) -> str:
    """Return the message of `error` as one line. It omits `subject_path`, which the caller prints."""
    if isinstance(error, OSError) and error.strerror:
        is_about_subject = error.filename in (None, str(subject_path))
        return error.strerror if is_about_subject else f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"not enough memory: {error}" if str(error) else "not enough memory"
    is_expected = isinstance(error, ValueError | TypeError | OSError | ImportError)
    message = str(error) if is_expected else f"{type(error).__name__}: {error}"
    return " ".join(message.split())
