"""Test images and file operations for the tests of the command."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import png
import skimage
from PIL import Image

import condenoise
from condenoise import SaltPepper

CLEAN = skimage.data.camera()[100:164, 200:264].clip(1, 254)
COLOR = skimage.data.astronaut()[60:124, 180:244].clip(1, 254)
IMPULSES = SaltPepper(0.2, (0, 255))
NOISY = IMPULSES.corrupt(CLEAN)
LABELS = (np.add.outer(np.arange(64) // 16, np.arange(64) // 32) % 4).astype("u1")
IMSM = "--noise salt-pepper:0.2 --method imsm"


def snapshot_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def save_image(name, array, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(name, **options)


def load_image(name, mode=None):
    with Image.open(name) as image:
        return np.array(image.convert(mode) if mode else image)


def save_palette_png(name, indices, palette, bits=8):
    with open(name, "wb") as file:
        png.Writer(*indices.shape[::-1], palette=palette, bitdepth=bits).write(file, indices.tolist())


def compute_mse(estimate, clean):
    return np.mean((estimate.astype(float) - clean) ** 2)


def denoise_with_imsm(noisy, **options):
    return condenoise.denoise(noisy, SaltPepper(0.2), method="imsm", **options)


def run_subprocess(command_line, **options):
    script = Path(sys.executable).with_name("condenoise")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([script, *command_line.split()], text=True, **options)
