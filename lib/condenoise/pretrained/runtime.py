"""Runs the shipped networks on ONNX Runtime. `make priors` trains and exports them."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as onnxruntime_errors
from scipy.ndimage import uniform_filter

from condenoise._utils.threads import get_thread_count
from condenoise.core.transforms import get_dihedral_transforms

WEIGHTS_DIRECTORY = Path(__file__).parent
SIZE_MULTIPLE = 16  # the stride of the coarsest level: inputs are padded to it, and tiles start at its multiples
TILE_MARGIN = 48  # pixels; input from further away has no visible effect
# Those that differ most come first.
ORIENTATIONS = [get_dihedral_transforms()[index] for index in (0, 5, 2, 7, 4, 1, 6, 3)]
FATAL_LOG_SEVERITY = 4  # errors are raised, so ONNX Runtime need not print them


def get_weights_path(name: str) -> Path:
    """The ONNX file of the shipped network `name`: "continuous", "gray" or "symbols"."""
    return WEIGHTS_DIRECTORY / f"{name}.onnx"


def run_network(name: str, features: np.ndarray, orientation_index: int = 0) -> np.ndarray:
    """Apply the network "continuous", "gray" or "symbols" to float32 `features` of shape (channels, height, width).

    The network sees them in that one of ORIENTATIONS. Padding comes first, so that all tiles have the same phase.
    """
    _, height, width = features.shape
    if height % SIZE_MULTIPLE or width % SIZE_MULTIPLE:
        features = np.pad(features, [(0, 0), (0, -height % SIZE_MULTIPLE), (0, -width % SIZE_MULTIPLE)], "reflect")
    transform, inverse = ORIENTATIONS[orientation_index]
    batch = np.ascontiguousarray(np.moveaxis(transform(np.moveaxis(features, 0, -1)), -1, 0)[None])
    ((output,),) = _load_session(get_weights_path(name), os.getpid()).run(None, {"features": batch})
    return np.moveaxis(inverse(np.moveaxis(output, 0, -1)), -1, 0)[:, :height, :width]


@cache
def _load_session(path: Path, process_id: int) -> onnxruntime.InferenceSession:
    """`process_id` is part of the cache key, because a session's threads do not survive `fork`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = get_thread_count()
    options.log_severity_level = FATAL_LOG_SEVERITY
    options.enable_mem_pattern = False  # it would reserve memory for each input shape
    options.add_session_config_entry("session.force_spinning_stop", "1")  # NumPy needs the cores between runs
    try:
        return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except FileNotFoundError as error:
        raise FileNotFoundError(f"the weights file {path} is missing; reinstall condenoise") from error
    except (
        onnxruntime_errors.Fail,
        onnxruntime_errors.InvalidArgument,
        onnxruntime_errors.InvalidGraph,
        onnxruntime_errors.InvalidProtobuf,
    ) as error:
        raise ValueError(f"the weights file {path} is truncated or damaged; reinstall condenoise") from error


def limit_residual(residual: np.ndarray, max_rms: float | np.ndarray) -> None:
    """Shrink `residual` in place where its RMS over 5 × 5 pixels exceeds `max_rms`.

    A network's error grows with the contrast, so beside a star it can exceed the noise.
    """
    limit = np.float32(max_rms**2) + np.finfo(np.float32).tiny
    residual *= limit / np.maximum(uniform_filter(residual**2, 5), limit)
