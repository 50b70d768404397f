"""Sensor noise after a camera's processing: demosaicing, color, tone curve, noise reduction, sharpening and JPEG."""

import numpy as np
from keras import ops

from condenoise.pretrained.features import UNKNOWN_SIGMA
from training.backend import Tensor
from training.colors import RGB_TO_YCBCR, YCBCR_TO_RGB
from training.degradations import Pair, draw_response
from training.filters import (
    COLUMN_FREQUENCIES,
    ROW_FREQUENCIES,
    SIZE,
    blur,
    compute_rms,
    filter_spectrum,
    mix_channels,
    round_to_8_bits,
    sharpen,
)
from training.jpeg import compress_jpeg
from training.sampling import Sampler

BAYER_MASK = np.tile(np.eye(3, dtype=np.float32)[:, [[0, 1], [1, 2]]], (1, SIZE // 2, SIZE // 2))
MAX_CROSSTALK = ((0, 0.9, 0.25), (0.35, 0, 0.5), (0.15, 0.9, 0))  # what a color matrix subtracts, by output channel


def add_camera_noise(rng: Sampler, clean: Tensor) -> Pair:
    """A few examples have only JPEG artifacts."""
    is_gray = clean.shape[2] == 1
    zoom = rng.choose(0.3, rng.draw_log_uniform(1, 3.5), 1.0)  # a lens is softer than a downscaled photograph
    width = ops.where(zoom > 1, rng.draw_uniform(0.5, 1), rng.draw_bernoulli(0.45) * rng.draw_log_uniform(0.5, 2.5))
    clean = blur(clean, width, zoom) * rng.choose(0.4, rng.draw_uniform(0.2, 1), 1.0)
    clean = ops.repeat(clean, 3, axis=2) if is_gray else clean * rng.choose(0.2, rng.draw_uniform(0.3, 1, (1, 3)), 1.0)

    is_low_light = rng.draw_bernoulli(0.45)
    shot = ops.where(is_low_light > 0, rng.draw_log_uniform(1.5e-3, 8e-2), rng.draw_log_uniform(6e-5, 4e-3))
    clean, noise = _develop_sensor_noise(rng, clean, shot)
    noise = rng.choose(0.8 - 0.45 * is_low_light, _reduce_noise(rng, noise, clean), noise)
    noise *= ops.maximum(
        1, rng.draw_log_uniform(1.5, 5) / 255 / (compute_rms(noise) + 1e-6)
    )  # weaker noise is invisible

    has_noise = rng.draw_bernoulli(0.96)
    clean = sharpen(clean, rng.draw_bernoulli(0.4) * rng.draw_uniform(0, 1), rng.draw_uniform(0.7, 2))
    noisy = clean + has_noise * noise
    quality = 100 - ops.where(has_noise > 0, rng.draw_log_uniform(1.5, 45), rng.draw_log_uniform(20, 85))
    compression_probability = 1 - has_noise * (0.4 + 0.2 * is_low_light)
    noisy = round_to_8_bits(rng.choose(compression_probability, compress_jpeg(rng, noisy, quality), noisy))
    if is_gray:
        clean, noisy = (mix_channels(x, RGB_TO_YCBCR[:1].tolist()) for x in (clean, noisy))
    approximate_sigma = compute_rms(noisy - clean) * rng.draw_log_uniform(0.75, 1.25)
    return Pair(clean, noisy, rng.choose(0.25, approximate_sigma, UNKNOWN_SIGMA))


def _develop_sensor_noise(rng: Sampler, clean: Tensor, shot: Tensor) -> tuple[Tensor, Tensor]:
    """The target and its error, in display values, under noise of variance `shot` × intensity in the raw values.

    The target is the developed mean of many raw frames, so it keeps the bias of clipping them at the black level.
    """
    is_srgb = rng.draw_bernoulli(0.5) > 0
    gamma = ops.where(is_srgb, 2.4, rng.draw_uniform(1.5, 2.4))
    toe = ops.where(is_srgb, 0.06, rng.draw_log_uniform(0.02, 0.15))
    linear = ops.maximum((clean + toe) ** gamma - toe**gamma, 0)
    red_gain, blue_gain = rng.draw_uniform(1.2, 2.6), rng.draw_uniform(1.2, 2.6)
    white_balance = ops.concatenate([red_gain, ops.ones_like(red_gain), blue_gain], axis=2)
    strength = rng.draw_uniform()
    color_matrix = []
    for index, limits in enumerate(MAX_CROSSTALK):
        row = [-strength * rng.draw_uniform(0, limit) for limit in limits]
        row[index] = 1 - sum(row)
        color_matrix.append(row)
    raw = linear + 0.5 * strength * (ops.mean(linear, axis=2, keepdims=True) - linear)  # a sensor's colors are paler

    read_variance = shot**2 * rng.draw_log_uniform(0.05, 3) + shot * rng.draw_log_uniform(1e-3, 0.05)
    normal = rng.draw_normal_like(clean)
    read_noise = ops.sqrt(read_variance) * white_balance * normal * (1 + rng.draw_uniform(0, 0.12) * (normal**2 - 3))
    noise = ops.sqrt(shot * white_balance * raw) * rng.draw_normal_like(clean) + read_noise
    is_clipped = rng.draw_bernoulli(0.5)
    noise = ops.where(is_clipped > 0, ops.maximum(noise, -raw), noise)
    sigma = ops.sqrt(shot * white_balance * raw + read_variance * white_balance**2)
    bias = is_clipped * _compute_clipping_bias(raw, sigma)
    noise = rng.choose(0.9, bias + _demosaic(rng, noise - bias), noise)
    target, noisy = (
        (ops.maximum(linear + mix_channels(error, color_matrix), 0) + toe**gamma) ** (1 / gamma) - toe
        for error in (bias, noise)
    )
    return target, noisy - target


def _compute_clipping_bias(mean: Tensor, sigma: Tensor) -> Tensor:
    """E[max(x, 0)] − `mean`, for x ~ N(`mean`, `sigma`²)."""
    score = mean / sigma
    return sigma * ops.exp(-(score**2) / 2) / (2 * np.pi) ** 0.5 - mean * (1 - ops.erf(score / 2**0.5)) / 2


def _demosaic(rng: Sampler, noise: Tensor) -> Tensor:
    """Bilinear interpolation, or interpolation of color differences from a gradient-corrected green channel."""
    row_cosines, column_cosines = np.cos(2 * np.pi * ROW_FREQUENCIES), np.cos(2 * np.pi * COLUMN_FREQUENCIES)
    red_response = (1 + row_cosines) * (1 + column_cosines)
    response = np.stack([red_response, 1 + (row_cosines + column_cosines) / 2, red_response])
    bilinear = filter_spectrum(noise * BAYER_MASK, response)
    mosaic = ops.sum(noise * BAYER_MASK, axis=2, keepdims=True)
    laplacian = filter_spectrum(mosaic, 2 - row_cosines**2 - column_cosines**2)
    green = bilinear[:, :, 1:2] + rng.draw_uniform(0, 0.6) * (1 - BAYER_MASK[1]) * laplacian
    # An edge-directed method interpolates along rows or along columns, and noise makes it choose at random.
    direction = ops.sign(rng.draw_normal_like(mosaic)) * rng.draw_bernoulli(0.4) * rng.draw_uniform(0.5, 1)
    anisotropy = (row_cosines - column_cosines) / 2 - (row_cosines**2 - column_cosines**2) / 2
    green += direction * (1 - BAYER_MASK[1]) * filter_spectrum(mosaic, anisotropy)
    return rng.choose(0.2, bilinear, green + filter_spectrum((mosaic - green) * BAYER_MASK, response))


def _reduce_noise(rng: Sampler, noise: Tensor, clean: Tensor) -> Tensor:
    """In-camera noise reduction: stronger on chroma and in flat areas, and it leaves outliers."""
    noise = mix_channels(noise, RGB_TO_YCBCR.tolist())
    luma_response = draw_response(rng, 0.35, 1.8) * rng.draw_log_uniform(0.15, 0.9)
    chroma_response = draw_response(rng, 0.7, 6) * rng.draw_log_uniform(0.05, 0.6) * rng.draw_bernoulli(0.92)
    bias = blur(noise, 12.0)  # from the tone curve; the filters must not amplify it
    responses = ops.concatenate([luma_response, chroma_response, chroma_response], axis=2)
    filtered = filter_spectrum(noise - bias, responses) + rng.draw_uniform() * bias
    luma = ops.mean(clean, axis=2, keepdims=True)
    edges = blur(ops.abs(luma - blur(luma, 1.5)), 1.5)
    flat_gain = 1 - rng.draw_bernoulli(0.5) * rng.draw_uniform(0, 0.7) * ops.exp(
        -edges / rng.draw_log_uniform(0.005, 0.04)
    )
    scores = filtered / (compute_rms(filtered, axis=(3, 4)) + 1e-6)
    inlier_gain = 1 - rng.draw_bernoulli(0.4) * rng.draw_uniform(0, 0.7) * ops.exp(-(scores**2) / 4)
    return mix_channels(filtered * flat_gain * inlier_gain, YCBCR_TO_RGB.tolist())
