"""Opening an output file, atomically or as a dry run."""

import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from condenoise._utils.atomic import DEFAULT_MODE, write_atomically
from condenoise.files.errors import FileError


@contextmanager
def open_output(path: Path, mode: int = DEFAULT_MODE) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block raises no exception. `mode` applies to a new file."""
    _check_replaceable(path)
    with (
        _rewrite_error_filename(path),
        write_atomically(path, mode) as partial_path,
        _NoFilenoWriter(io.FileIO(partial_path, "w+")) as file,
    ):
        yield file


@contextmanager
def open_dry_run(path: Path) -> Iterator[BinaryIO]:
    """Yield an anonymous file on the file system of `path`, which raises the errors that `open_output` would."""
    _check_replaceable(path)
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    with (
        _rewrite_error_filename(path),
        tempfile.TemporaryFile("w+b", buffering=0, dir=directory) as raw_file,
        _NoFilenoWriter(raw_file) as file,
    ):
        yield file


def _check_replaceable(path: Path) -> None:
    """Refuse what `cp` refuses, and special files, although a rename could replace them."""
    if path.is_dir():
        raise FileError(f"the output {path} is a directory")
    if path.is_file():
        os.close(os.open(path, os.O_WRONLY))  # raises PermissionError for a read-only file
    elif path.exists():
        raise FileError(f"the output {path} is not a regular file")
    elif path.is_symlink():
        raise FileError(f"the output {path} is a symbolic link to a file that does not exist")


class _NoFilenoWriter(io.BufferedRandom):
    """Hides the file descriptor. Libraries that write to it directly do not report the errno of a full disk."""

    name = ""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


@contextmanager
def _rewrite_error_filename(path: Path) -> Iterator[None]:
    """Make an `OSError` name `path` instead of a temporary file."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
