"""Atomic writes: an interrupted run or a full disk never leaves a truncated file."""

import hashlib
import os
import secrets
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DEFAULT_MODE = 0o666
OWNER_READ_WRITE = 0o600
PARTIAL_SUFFIX = ".partial"


@contextmanager
def write_atomically(path: Path, mode: int = DEFAULT_MODE) -> Iterator[Path]:
    """Yield the path of an empty hidden file, which replaces `path` if the block raises no exception.

    Parameters
    ----------
    path : Path
        Missing parent directories are created, and a symbolic link is followed.
    mode : int, optional
        The permission bits of a new file, before the umask. An existing file keeps its mode and, if possible, its
        owner. The hidden file never gives other users more access than the result.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    previous_status = path.stat() if path.exists() else None
    partial_path = path.with_name(f".{_hash_name(path)}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    try:
        partial_path.touch(OWNER_READ_WRITE | (0 if previous_status else mode), exist_ok=False)
        yield partial_path
        with partial_path.open("r+b") as file:
            os.fsync(file.fileno())
        if previous_status:
            _copy_permissions(previous_status, partial_path)
        elif added_bits := OWNER_READ_WRITE & ~mode:
            partial_path.chmod(stat.S_IMODE(partial_path.stat().st_mode) & ~added_bits)
        os.replace(partial_path, path)
    finally:
        partial_path.unlink(missing_ok=True)


def remove_partial_files(paths: Iterable[Path]) -> None:
    """Remove the hidden files that killed processes left while they wrote `paths`."""
    hashes_by_directory = defaultdict(set)
    for path in map(Path.resolve, paths):
        hashes_by_directory[path.parent].add(_hash_name(path))
    for directory, name_hashes in hashes_by_directory.items():
        for partial_path in directory.glob(f".*.*{PARTIAL_SUFFIX}"):
            if partial_path.name.split(".")[1] in name_hashes:
                with suppress(OSError):  # a directory that is not writable is reported for each of its outputs
                    partial_path.unlink()


def _hash_name(path: Path) -> str:
    """Identify the name of `path` in a fixed length, since the name itself may have the maximum length."""
    return hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]


def _copy_permissions(status: os.stat_result, path: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # a member may set the group, but only root may change the user
            os.chown(path, -1, status.st_gid)
            os.chown(path, status.st_uid, -1)
    path.chmod(stat.S_IMODE(status.st_mode))
