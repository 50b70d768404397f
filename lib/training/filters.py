"""Linear filters as matrix products, on tensors of shape (batch, planes, channels, SIZE, SIZE)."""

import numpy as np
from keras import ops
from scipy.fft import dct

from training.backend import Tensor

SIZE = 176  # a multiple of JPEG's 16-pixel blocks
POSITIONS = np.arange(SIZE, dtype=np.float32)
DCT = dct(np.eye(SIZE, dtype=np.float32), norm="ortho", axis=0)
COLUMN_FREQUENCIES = POSITIONS / (2 * SIZE)  # of the DCT's coefficients, in cycles per pixel
ROW_FREQUENCIES = COLUMN_FREQUENCIES[:, None]


def apply_separable(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """`rows` · x · `columns`ᵀ for each plane. The matrices are shared, or (batch, 1 or planes, 1, ·, ·)."""
    return ops.matmul(ops.matmul(rows, x), ops.swapaxes(columns, -1, -2))


def blur(x: Tensor, width: Tensor, zoom: Tensor = 1.0) -> Tensor:
    """Gaussian filter of standard deviation `width` input pixels, sampled at every 1 / `zoom` pixels."""
    distances = (POSITIONS[:, None] / zoom - POSITIONS) / ops.maximum(width, 0.05)
    matrix = ops.softmax(-0.5 * distances**2, axis=-1)
    return apply_separable(x, matrix, matrix)


def sharpen(x: Tensor, amount: Tensor, width: Tensor) -> Tensor:
    """Unsharp masking: x + `amount` · (x − blur(x, `width`)), clipped to [0, 1]. `width` is in pixels."""
    return ops.clip(x + amount * (x - blur(x, width)), 0, 1)


def filter_spectrum(x: Tensor, response: Tensor) -> Tensor:
    """Multiply the DCT of each plane by `response`, a function of ROW_FREQUENCIES and COLUMN_FREQUENCIES."""
    return apply_separable(apply_separable(x, DCT, DCT) * response, DCT.T, DCT.T)


def mix_channels(x: Tensor, matrix: list[list[Tensor]]) -> Tensor:
    """Each entry of `matrix` is a float, or a parameter of each example."""
    rows = [sum(entry * x[:, :, index : index + 1] for index, entry in enumerate(row)) for row in matrix]
    return ops.concatenate(rows, axis=2)


def compute_rms(x: Tensor, axis: tuple[int, ...] = (1, 2, 3, 4)) -> Tensor:
    """√mean(x²) over `axis`, by default for each example. The reduced axes remain, with length 1."""
    return ops.sqrt(ops.mean(x**2, axis=axis, keepdims=True))


def round_to_8_bits(x: Tensor) -> Tensor:
    """Clip `x` to [0, 1], and round it to multiples of 1/255."""
    return ops.round(ops.clip(x, 0, 1) * 255) / 255
