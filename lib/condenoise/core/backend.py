"""The only module that imports TensorFlow and Keras. Modules that need neither must not import it."""

import os
import random
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from condenoise._utils.extras import require_papers_extra

STDERR_DESCRIPTOR = 2
ABSL_LOG_LINE = re.compile(rb"^(WARNING: All log messages before absl::|[IWE]\d{4} ).*\n", re.MULTILINE)


@contextmanager
def _filter_absl_log() -> Iterator[None]:
    """Buffer what is written to the standard error descriptor, and forward it on exit without Abseil's log lines.

    TensorFlow's shared libraries log as they load, before they read TF_CPP_MIN_LOG_LEVEL.
    """
    with tempfile.TemporaryFile() as buffer, open(os.dup(STDERR_DESCRIPTOR), "wb") as original_stderr:
        os.dup2(buffer.fileno(), STDERR_DESCRIPTOR)
        try:
            yield
        finally:
            os.dup2(original_stderr.fileno(), STDERR_DESCRIPTOR)
            buffer.seek(0)
            original_stderr.write(ABSL_LOG_LINE.sub(b"", buffer.read()))


@contextmanager
def _preserve_random_state() -> Iterator[None]:
    """Restore the global generators on exit. The imports draw from Python's, and from NumPy's if JAX is installed."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


require_papers_extra("this module")

os.environ.setdefault("KERAS_BACKEND", "tensorflow")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
BACKEND_MESSAGE = "condenoise needs Keras on TensorFlow: set KERAS_BACKEND=tensorflow"
if os.environ["KERAS_BACKEND"] != "tensorflow":  # Keras would fail to import a backend that is not installed
    raise ImportError(BACKEND_MESSAGE)

with _preserve_random_state():
    with _filter_absl_log():
        import tensorflow as tf
    import keras

if keras.backend.backend() != "tensorflow":
    raise ImportError(BACKEND_MESSAGE)
if keras.config.floatx() != "float32":
    raise ImportError(f'condenoise needs "floatx": "float32" in keras.json; it is "{keras.config.floatx()}"')
IMPORT_PROCESS_ID = os.getpid()

# Each network shape is traced once by design, which triggers TensorFlow's retracing warning.
tf.get_logger().addFilter(lambda record: "retracing" not in record.getMessage())

ops = keras.ops


def check_not_forked() -> None:
    """Raise `RuntimeError` in a child that `fork` made after the import, where TensorFlow would hang."""
    if os.getpid() != IMPORT_PROCESS_ID:
        raise RuntimeError('TensorFlow does not survive fork; start the process with the method "spawn"')


__all__ = ["check_not_forked", "keras", "ops", "tf"]
