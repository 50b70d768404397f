"""A setting or a process in which TensorFlow cannot work gets an error that names it."""

import os
import subprocess
import sys

import pytest

from condenoise import Symmetric, denoise
from condenoise.core import backend


def import_backend(**environment):
    command = [sys.executable, "-c", "import condenoise.core.backend"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True).stderr


@pytest.mark.parametrize("backend_name", ["jax", "torch"])
def test_another_keras_backend_is_named(backend_name):
    assert "set KERAS_BACKEND=tensorflow" in import_backend(KERAS_BACKEND=backend_name)


def test_another_float_type_is_named(tmp_path):
    (tmp_path / "keras.json").write_text('{"floatx": "float64"}')
    assert '"floatx": "float32" in keras.json' in import_backend(KERAS_HOME=str(tmp_path))


@pytest.mark.parametrize("method", ["cude", "mcgsm"])
def test_a_forked_child_is_told_to_use_spawn(method, monkeypatch):
    monkeypatch.setattr(backend, "IMPORT_PROCESS_ID", os.getppid())
    with pytest.raises(RuntimeError, match="spawn"):
        denoise([0, 1] * 50, Symmetric(0.1), method=method)
