"""Noisy inputs of any size, and the time and peak memory of a new process (Linux only)."""

import math
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from condenoise import Correlated
from condenoise.noise_text import parse_noise
from study import images

GAUSSIAN_NOISE = "gaussian:25"
IMPULSE_NOISE = "salt-pepper:0.5,0,255"
SYMBOL_NOISE = "symmetric:0.2,4"
MOSAIC_IMAGES = (("astronaut", "gravel"), ("brick", "moon"))
# A child's peak memory includes that of the parent that forked it, so a bare interpreter starts the measured process.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class ProcessMeasurement(NamedTuple):
    stdout: str
    seconds: float
    peak_mib: int


def make_noisy_image(noise: str, height: int, width: int, seed: int = 0) -> np.ndarray:
    """Corrupt a (`height`, `width`) crop of a repeated mosaic of bundled images. `seed` also shifts the crop."""
    mosaic = np.block([[images.load_image(name) for name in row] for row in MOSAIC_IMAGES])
    shifted = np.roll(mosaic, -100 - 7 * seed, axis=(0, 1))
    repeat_counts = math.ceil(height / mosaic.shape[0]), math.ceil(width / mosaic.shape[1])
    clean = np.tile(shifted, repeat_counts)[:height, :width]
    return parse_noise(noise).corrupt(clean // 64 if noise == SYMBOL_NOISE else clean, seed)


def make_photo(height: int, width: int) -> np.ndarray:
    """Return an 8-bit RGB image with noise like a camera's: blurred, and mostly shared by the channels."""
    clean = np.pad(images.load_original("astronaut"), [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]
    shared_noise = Correlated(9, blur=0.7).corrupt(np.zeros((height, width)), seed=1)
    channels = Correlated(5, blur=0.7).corrupt(np.moveaxis(clean, -1, 0) + shared_noise)
    return np.moveaxis(channels, 0, -1).round().clip(0, 255).astype(np.uint8, order="C")


def measure_python(directory: Path, *arguments: str) -> ProcessMeasurement:
    """Run Python with `arguments` in the working `directory`."""
    command = [sys.executable, "-c", LAUNCHER_SCRIPT, sys.executable, *arguments]
    start_time = time.perf_counter()
    stdout = subprocess.check_output(command, cwd=directory, text=True, stderr=subprocess.DEVNULL)
    seconds = time.perf_counter() - start_time
    *lines, peak_kib = stdout.splitlines()
    return ProcessMeasurement("\n".join(lines), seconds, int(peak_kib) // 1024)


def measure_command(directory: Path, *arguments: str) -> ProcessMeasurement:
    """Run the command `condenoise` with `arguments` in the working `directory`."""
    return measure_python(directory, os.fspath(Path(sys.executable).with_name("condenoise")), *arguments)
