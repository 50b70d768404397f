"""The loss of JPEG compression, on tensors of shape (batch, planes, 1 or 3, SIZE, SIZE) from 0 to 1."""

from io import BytesIO

import numpy as np
from keras import ops
from PIL import Image
from scipy.fft import dct

from training.backend import Tensor
from training.colors import RGB_TO_YCBCR, YCBCR_TO_RGB
from training.filters import POSITIONS, SIZE, apply_separable, mix_channels
from training.sampling import Sampler

BLOCK_DCT = dct(np.eye(8, dtype=np.float32), norm="ortho", axis=0)
DOWNSAMPLING = np.eye(SIZE // 2, dtype=np.float32).repeat(2, axis=1) / 2
UPSAMPLING = np.maximum(1 - np.abs((POSITIONS[:, None] / 2 - 0.25).clip(0, SIZE // 2 - 1) - POSITIONS[: SIZE // 2]), 0)


def compress_jpeg(rng: Sampler, x: Tensor, quality: Tensor) -> Tensor:
    """With libjpeg's tables for `quality`. Chroma is subsampled in 65% of the examples."""
    scale = ops.where(quality < 50, 50 / quality, 2 - quality / 50)
    luma_table, chroma_table = (ops.clip(ops.round(table * scale), 1, 255) for table in _read_standard_tables())
    x = ops.clip(x, 0, 1) - 0.5
    if x.shape[2] == 1:
        return _quantize_blocks(x, luma_table) + 0.5
    luma, chroma = ops.split(mix_channels(x, RGB_TO_YCBCR.tolist()), [1], axis=2)
    halved = _quantize_blocks(apply_separable(chroma, DOWNSAMPLING, DOWNSAMPLING), chroma_table)
    chroma = rng.choose(0.65, apply_separable(halved, UPSAMPLING, UPSAMPLING), _quantize_blocks(chroma, chroma_table))
    x = ops.concatenate([_quantize_blocks(luma, luma_table), chroma], axis=2)
    return mix_channels(x, YCBCR_TO_RGB.tolist()) + 0.5


def _read_standard_tables() -> np.ndarray:
    """The luma and the chroma quantization table, which libjpeg uses unscaled at quality 50."""
    buffer = BytesIO()
    Image.new("RGB", (8, 8)).save(buffer, "JPEG", quality=50)
    tables = Image.open(buffer).quantization  # type: ignore[attr-defined]
    return np.array([tables[0], tables[1]], np.float32).reshape(2, 8, 8)


def _quantize_blocks(x: Tensor, table: Tensor) -> Tensor:
    block_count = x.shape[-1] // 8
    transform = np.kron(np.eye(block_count, dtype=np.float32), BLOCK_DCT)
    steps = ops.tile(table, (1, 1, 1, block_count, block_count)) / 255
    coefficients = ops.round(apply_separable(x, transform, transform) / steps) * steps
    return apply_separable(coefficients, transform.T, transform.T)
