"""Synthetic noise. Each function turns a batch of clean scenes into pairs, each with random parameters."""

from typing import NamedTuple

import numpy as np
from keras import ops

from condenoise.pretrained.features import UNKNOWN_SIGMA
from training.backend import Tensor
from training.filters import (
    COLUMN_FREQUENCIES,
    ROW_FREQUENCIES,
    SIZE,
    blur,
    compute_rms,
    filter_spectrum,
    round_to_8_bits,
    sharpen,
)
from training.jpeg import compress_jpeg
from training.sampling import Sampler

MAX_EXACT_POISSON_RATE = 6
SIGNAL_SMOOTHING_WIDTH = 2.0  # of the estimate of the signal from which the sigma of photon noise follows


class Pair(NamedTuple):
    """Clean and noisy scenes, each (batch, planes, channels, SIZE, SIZE), and the fraction of pixels to drop."""

    clean: Tensor
    noisy: Tensor
    sigma: Tensor = UNKNOWN_SIGMA  # an input of the network: the standard deviation of the noise at each pixel
    missing_rate: Tensor = 0.0


def add_no_noise(rng: Sampler, clean: Tensor) -> Pair:
    """Clean images, often sharpened, which the network must not change."""
    clean = sharpen(clean, rng.draw_bernoulli(0.4) * rng.draw_uniform(0, 1.5), rng.draw_uniform(0.5, 1.5))
    clean = rng.choose(0.7, round_to_8_bits(clean), clean)
    return Pair(clean, clean)


def add_white_noise(rng: Sampler, clean: Tensor) -> Pair:
    """White Gaussian noise, sometimes clipped, or with a different sigma in each channel."""
    sigma = _draw_sigma(rng)
    if clean.shape[2] == 3:
        sigma = sigma * rng.choose(0.2, rng.draw_log_uniform(0.5, 1.6, (1, 3)), 1.0)
    noise = rng.draw_normal_like(clean)
    noise = rng.choose(0.03, noise[:, :, :1], noise)  # gray stored as color
    noisy = clean + sigma * noise
    return Pair(clean, rng.choose(0.3, round_to_8_bits(noisy), noisy), rng.choose(0.6, sigma, UNKNOWN_SIGMA))


def add_correlated_noise(rng: Sampler, clean: Tensor) -> Pair:
    """Stationary Gaussian noise that is blurred, has stripes, or both."""
    sigma = rng.draw_log_uniform(3, 45) / 255
    has_stripes = rng.draw_bernoulli(0.35)
    blur_width = rng.draw_bernoulli(1 - 0.75 * has_stripes) * rng.draw_log_uniform(0.4, 2.5)
    response = ops.exp(-2 * np.pi**2 * blur_width**2 * (ROW_FREQUENCIES**2 + COLUMN_FREQUENCIES**2))
    noise = filter_spectrum(rng.draw_normal_like(clean), response / compute_rms(response))
    has_rows = rng.draw_bernoulli(0.6)
    for shape, is_enabled in (((SIZE, 1), has_rows), ((1, SIZE), rng.draw_bernoulli(1 - 0.7 * has_rows))):
        noise += has_stripes * is_enabled * rng.draw_log_uniform(0.15, 3) * rng.draw_normal(*clean.shape[1:3], *shape)
    noisy = clean + sigma * noise / compute_rms(noise)
    return Pair(clean, rng.choose(0.3, round_to_8_bits(noisy), noisy), rng.choose(0.5, sigma, UNKNOWN_SIGMA))


def remove_pixels(rng: Sampler, clean: Tensor) -> Pair:
    """Missing pixels, as salt and pepper leaves them; sometimes with white noise on the others."""
    has_noise = rng.draw_bernoulli(0.3)
    sigma = has_noise * _draw_sigma(rng) * 0.7
    noisy = clean + sigma * rng.draw_normal_like(clean)
    rate = rng.choose(0.8, rng.draw_uniform(0.1, 0.93), rng.draw_log_uniform(0.002, 0.3)) * (1 - 0.35 * has_noise)
    return Pair(clean, noisy, rng.choose(0.2 + 0.35 * has_noise, UNKNOWN_SIGMA, sigma), rate)


def add_sensor_noise(rng: Sampler, clean: Tensor) -> Pair:
    """Photon and read noise. Half of the examples may also have speckle, correlation, stripes or compression."""
    clean = clean ** rng.choose(0.5, rng.draw_uniform(1, 2.5), 1.0)
    level = ops.mean(clean, axis=(1, 2, 3, 4), keepdims=True) + 0.01
    gain = level / (
        rng.draw_log_uniform(0.25, 60) * rng.draw_log_uniform(0.6, 25)
    )  # the divisor is the mean photon count
    read_sigma = ops.minimum(ops.sqrt(gain * level) * rng.draw_log_uniform(0.03, 3), 0.25) * rng.draw_bernoulli(0.88)
    is_irregular = rng.draw_bernoulli(0.55)  # the others follow `PoissonGaussian` exactly

    counts = draw_poisson(rng, clean / gain)
    excess_noise = is_irregular * rng.draw_bernoulli(0.5) * rng.draw_uniform(0, 0.7)  # of a photomultiplier
    counts += excess_noise * ops.sqrt(counts) * rng.draw_normal_like(clean)
    speckle = is_irregular * rng.draw_bernoulli(0.12) * rng.draw_log_uniform(0.05, 0.7)
    counts *= (1 - speckle**2 / 9 + speckle / 3 * rng.draw_normal_like(clean)) ** 3  # gamma, by Wilson and Hilferty
    noise = gain * counts - clean + read_sigma * rng.draw_normal_like(clean)
    correlated = filter_spectrum(noise, draw_response(rng, 0.3, 1.8)) * rng.draw_uniform(0.4, 0.9)
    noise = rng.choose(0.45 * is_irregular, correlated, noise)
    noise *= ops.exp(is_irregular * rng.draw_bernoulli(0.15) * rng.draw_uniform(0, 0.5) * rng.draw_field(3))
    noise = _add_fixed_pattern(rng, noise, is_irregular)
    amplitude = compute_rms(noise)

    noisy = clean + noise
    noisy = rng.choose(0.3, ops.maximum(noisy, 0), noisy)
    noisy = rng.choose(0.2 * ops.cast(amplitude > 1.5 / 255, "float32"), round_to_8_bits(noisy), noisy)
    if clean.shape[1] == 1:
        compressed = round_to_8_bits(compress_jpeg(rng, noisy, rng.draw_uniform(50, 98)))
        noisy = rng.choose(0.15 * is_irregular * ops.cast(amplitude < 0.25, "float32"), compressed, noisy)
    modeled_sigma = ops.sqrt(gain * ops.maximum(blur(noisy[:, :1], SIGNAL_SMOOTHING_WIDTH), 0) + read_sigma**2)
    sigma = ops.where(is_irregular > 0, amplitude, modeled_sigma)
    return Pair(clean, noisy, rng.choose(0.4 - 0.25 * is_irregular, sigma, UNKNOWN_SIGMA))


def draw_response(rng: Sampler, min_width: float, max_width: float) -> Tensor:
    """The frequency response of a random filter of unit energy: low-pass or band-pass, plus a constant."""
    stretch = rng.choose(0.3, rng.draw_log_uniform(0.02, 50), 1.0)
    frequencies = COLUMN_FREQUENCIES**2 * ops.minimum(stretch, 1) + ROW_FREQUENCIES**2 / ops.maximum(stretch, 1)
    exponent = 2 * np.pi**2 * rng.draw_log_uniform(min_width, max_width) ** 2 * frequencies
    response = rng.choose(0.5, ops.exp(-exponent), (1 + exponent) ** -rng.draw_uniform(0.7, 2))
    response *= 1 - rng.draw_bernoulli(0.4) * rng.draw_uniform(0, 0.7) * ops.exp(
        -exponent * rng.draw_log_uniform(3, 30)
    )
    response += rng.draw_bernoulli(0.4) * rng.draw_uniform(0, 0.3)
    return response / compute_rms(response)


def draw_poisson(rng: Sampler, rate: Tensor) -> Tensor:
    """Exact, by inversion, below MAX_EXACT_POISSON_RATE; and a skew-corrected normal above."""
    normal = rng.draw_normal_like(rate)
    quantile = (1 + ops.erf(normal / 2**0.5)) / 2
    small_rate = ops.clip(rate, 0, MAX_EXACT_POISSON_RATE)
    cumulative = mass = ops.exp(-small_rate)
    counts = ops.zeros_like(rate)
    for count in range(1, 20):
        counts += ops.cast(quantile > cumulative + 1e-6, "float32")
        mass = mass * small_rate / count
        cumulative = cumulative + mass
    approximation = ops.maximum(ops.round(rate + ops.sqrt(rate) * normal + (normal**2 - 1) / 6), 0)
    return ops.where(rate < MAX_EXACT_POISSON_RATE, counts, approximation)


def _draw_sigma(rng: Sampler) -> Tensor:
    return rng.choose(0.7, rng.draw_uniform(8, 55), rng.draw_log_uniform(2, 110)) / 255


def _add_fixed_pattern(rng: Sampler, noise: Tensor, is_enabled: Tensor) -> Tensor:
    """Row and column stripes, hot pixels, and noise that all planes share."""
    _, plane_count, channel_count, _, _ = noise.shape
    amplitude = compute_rms(noise)
    for shape in ((SIZE, 1), (1, SIZE)):
        stripes = rng.draw_normal(plane_count, channel_count, *shape)
        stripes = rng.choose(0.5, stripes[:, :1], stripes)
        stripes = rng.choose(0.5, stripes[:, :, :1], stripes)
        modulation = 1 + rng.draw_bernoulli(0.3) * rng.draw_uniform() * rng.draw_field(4)
        noise += (
            is_enabled * rng.draw_bernoulli(0.2) * amplitude * rng.draw_log_uniform(0.1, 1.5) * stripes * modulation
        )
    hot_rate = is_enabled * rng.draw_bernoulli(0.1) * rng.draw_log_uniform(1e-4, 5e-3)
    quantiles = rng.draw_uniform_like(noise[:, :1])
    noise += amplitude * rng.draw_log_uniform(5, 30) * ops.relu(1 - quantiles / (hot_rate + 1e-12))
    if plane_count == 1:
        return noise
    shared_fraction = is_enabled * rng.draw_bernoulli(0.25) * rng.draw_uniform(0, 0.9)
    shared = amplitude * rng.draw_normal_like(noise[:, :1])
    return ops.sqrt(1 - shared_fraction) * noise + ops.sqrt(shared_fraction) * shared
