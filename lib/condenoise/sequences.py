"""`denoise` for a string, and for a list of sequences or strings, which is one data set."""

import re
from typing import Any

import numpy as np

from condenoise._utils import validation
from condenoise._utils.invalid import broadcast_mask
from condenoise.denoiser import ProgressCallback
from condenoise.discrete.items import Items
from condenoise.execution import NoiseArgument, Settings, denoise_array
from condenoise.noise import Discrete

FILE_NAME_PATTERN = re.compile(r".{1,255}\.[a-z0-9]{2,5}", re.IGNORECASE)


def is_sequence_data(image: Any, channel_axis: int | None) -> bool:
    """Whether `image` is a string, or lists strings or 1-D items. Nested lists of one length are an array."""
    if not isinstance(image, list | tuple):
        return isinstance(image, str)
    if any(isinstance(item, str) for item in image):
        return True
    if channel_axis is not None or not image or any(np.ndim(item) != 1 for item in image):
        return False
    return len(set(map(len, image))) > 1 or not all(isinstance(item, list | tuple) for item in image)


def denoise_sequences(
    sequences: Any,
    noise: NoiseArgument,
    channel_axis: int | None,
    mask: Any,
    out: np.ndarray | None,
    settings: Settings,
    progress_callback: ProgressCallback,
) -> Any:
    """Denoise `sequences` with one model. No context includes another item, or extends past an invalid symbol."""
    if channel_axis is not None:
        raise ValueError(f"a string has no channels, but channel_axis is {channel_axis}")
    if isinstance(sequences, str) and not isinstance(noise, Discrete) and FILE_NAME_PATTERN.fullmatch(sequences):
        raise TypeError(
            f"image is {sequences!r}, but a string is a sequence of symbols; read a file with condenoise.files.read"
        )
    items = Items.parse(sequences, require_finite=False)
    if out is not None:
        if items.is_text or len(set(items.shapes)) > 1:
            raise ValueError("out needs arrays of one shape")
        validation.check_output_array(out, items.values.reshape(len(items.shapes), -1))
    has_masked_items = any(map(np.ma.isMaskedArray, sequences))
    array_mask = np.concatenate(list(map(np.ma.getmaskarray, sequences))) if has_masked_items else False
    is_valid = np.isfinite(items.values) & ~(_flatten_mask(mask, items) | array_mask)
    values = items.values.copy()
    if is_valid.any():
        if items.is_text and isinstance(noise, Discrete):
            _check_characters(values[is_valid], noise)
        settings = settings._replace(item_lengths=_measure_valid_runs(is_valid, items.sizes))
        values[is_valid] = denoise_array(values[is_valid], noise, None, None, None, settings, progress_callback)
    if out is not None:
        out[...] = values.reshape(out.shape)
        return out
    if not has_masked_items:
        return items.restore_type(values)
    result = items.restore_shapes(values)
    result_mask = items.restore_shapes(np.asarray(array_mask))
    if isinstance(result, list):
        return list(map(np.ma.MaskedArray, result, result_mask, strict=True))
    return np.ma.MaskedArray(result, result_mask)


def _flatten_mask(mask: Any, items: Items) -> np.ndarray:
    """Return the mask of `items.values`, from a `mask` for all items or with one row for each."""
    if mask is None:
        return np.zeros(items.values.shape, bool)
    has_rows = np.iterable(mask) and any(np.ndim(row) for row in mask)
    rows = list(mask) if has_rows else [mask] * len(items.shapes)
    if len(rows) != len(items.shapes):
        raise ValueError(f"mask has {len(rows)} items, but image has {len(items.shapes)}")
    pairs = zip(rows, items.shapes, strict=True)
    return np.concatenate([broadcast_mask(np.asarray(row), shape, None) for row, shape in pairs if shape != (0,)])


def _measure_valid_runs(is_valid: np.ndarray, item_lengths: list[int]) -> tuple[int, ...] | None:
    """Return the lengths of the runs of valid symbols within the items, or None if there is only one run."""
    run_ids = np.repeat(np.arange(len(item_lengths)), item_lengths) + np.cumsum(~is_valid)
    lengths = np.bincount(run_ids[is_valid])
    return tuple(lengths[lengths > 0].tolist()) if np.count_nonzero(lengths) > 1 else None


def _check_characters(code_points: np.ndarray, noise: Discrete) -> None:
    alphabet = noise.get_alphabet(code_points)
    if (unknown := np.setdiff1d(code_points, alphabet)).size:
        raise ValueError(
            f"the character {chr(unknown[0])!r} is not among the levels {''.join(map(chr, alphabet))!r}; "
            "add it to levels, as a string, or pass a mask that is True where it occurs"
        )
