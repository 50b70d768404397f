"""Weights files: .npz archives, which are never unpickled."""

import zipfile
from pathlib import Path

import numpy as np


def read_arrays(path: Path | str, *keys: str) -> dict[str, np.ndarray]:
    """Read the arrays with these `keys`, or all arrays, from the archive at `path`.

    Raises
    ------
    ValueError
        If the archive is corrupt, lacks a key, or holds an object array or a non-finite value.
    """
    with open(path, "rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file)
            arrays = {key: archive[key] for key in keys or archive}
            for key, array in arrays.items():
                if not np.isfinite(array).all():
                    raise ValueError(f"array {key!r} has values that are not finite")
        except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"the weights file {path} is damaged ({error}); restore it or train it again") from error
    return arrays
