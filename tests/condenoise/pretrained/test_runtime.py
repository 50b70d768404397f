"""The shipped weights files, and ONNX Runtime's sessions."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import condenoise
from condenoise import CameraNoise, Gaussian, Symmetric, denoise
from condenoise.cli import main
from condenoise.pretrained import runtime
from study import images

CAMERA = images.load_image("camera")[100:164, 200:264]
CASES = {
    "continuous": (CAMERA, CameraNoise(9)),
    "gray": (CAMERA, Gaussian(20)),
    "symbols": (CAMERA // 64, Symmetric(0.1)),
}


def test_the_shipped_weights_take_at_most_16_mb():
    paths = [path for suffix in ("onnx", "npz") for path in Path(condenoise.__file__).parent.rglob(f"*.{suffix}")]
    assert len(paths) == 5
    assert sum(path.stat().st_size for path in paths) <= 16e6


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("byte_count", [0, 2, 1000, 200_000, -1, -6])
def test_a_truncated_weights_file_is_named(name, byte_count, tmp_path, monkeypatch):
    (tmp_path / f"{name}.onnx").write_bytes(runtime.get_weights_path(name).read_bytes()[:byte_count])
    monkeypatch.setattr(runtime, "WEIGHTS_DIRECTORY", tmp_path)
    with pytest.raises(ValueError, match=rf"weights file .*{name}\.onnx is truncated or damaged; reinstall"):
        denoise(*CASES[name])


def test_the_command_names_a_missing_weights_file_in_one_line(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(runtime, "WEIGHTS_DIRECTORY", tmp_path)
    monkeypatch.chdir(tmp_path)
    Image.fromarray(Gaussian(20).corrupt(CAMERA)).save("in.png")
    assert main(["denoise", "in.png", "-o", "out.png"]) == 1
    expected = f"condenoise: in.png: the weights file {tmp_path / 'continuous.onnx'} is missing; reinstall condenoise\n"
    assert capfd.readouterr().err == expected
    assert not Path("out.png").exists()


def test_a_forked_process_gives_the_same_result():
    script = """
import multiprocessing, numpy as np
from condenoise import CameraNoise, Gaussian, denoise
noisy = np.random.default_rng(0).normal(size=(96, 96))
expected = denoise(noisy, Gaussian(1))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert np.array_equal(pool.apply_async(denoise, (noisy, Gaussian(1))).get(timeout=60), expected)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_padding_is_removed_from_the_output():
    features = np.random.default_rng(0).standard_normal((27, 21, 34), np.float32)
    assert runtime.run_network("continuous", features).shape == (3, 21, 34)
