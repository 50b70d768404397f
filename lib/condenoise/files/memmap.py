"""Allocation of sample arrays. A large one is a memory map of a temporary file, so a stack need not fit in memory."""

import math
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from condenoise.files.errors import DiskFullError

MAX_IN_MEMORY_BYTE_COUNT = 2**25
BLOCK_BYTE_COUNT = 2**20


def allocate_array(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return an array of zeros, in memory if it has at most `MAX_IN_MEMORY_BYTE_COUNT` bytes."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    if byte_count <= MAX_IN_MEMORY_BYTE_COUNT:
        return np.zeros(shape, dtype)
    try:
        with tempfile.TemporaryFile() as file:
            # Every block is written now: with a sparse file, a full disk would later raise SIGBUS.
            for offset in range(0, byte_count, BLOCK_BYTE_COUNT):
                file.write(bytes(min(BLOCK_BYTE_COUNT, byte_count - offset)))
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
    except OSError as error:
        raise DiskFullError(
            f"no space for a working copy in {tempfile.gettempdir()} ({error.strerror}); set TMPDIR to a larger disk"
        ) from error


def copy_array(array: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return a copy of `array` from `allocate_array`, cast to `dtype` if that is given."""
    result = allocate_array(array.shape, array.dtype if dtype is None else dtype)
    result[...] = array
    return result
