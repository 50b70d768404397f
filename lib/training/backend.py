"""Compilation, differentiation and stateless random numbers, which `keras.ops` lacks, on TensorFlow and on JAX."""

from collections.abc import Callable
from typing import Any

import keras

type Tensor = Any

IS_JAX = keras.backend.backend() == "jax"

if IS_JAX:
    import jax
else:
    import tensorflow as tf


def has_gpu() -> bool:
    """Whether the Keras backend has a GPU."""
    return jax.default_backend() == "gpu" if IS_JAX else bool(tf.config.list_physical_devices("GPU"))


def compile_function(function: Callable[..., Any], needs_full_precision: bool = False) -> Callable[..., Any]:
    """With `needs_full_precision`, a GPU does not round the operands of float32 matrix products to TF32.

    XLA's convolutions are slow on a CPU, so TensorFlow uses it only with a GPU.
    """
    if IS_JAX:
        return jax.jit(jax.default_matmul_precision("float32" if needs_full_precision else "default")(function))
    if needs_full_precision:
        tf.config.experimental.enable_tensor_float_32_execution(False)  # TensorFlow has only a global setting
    return tf.function(function, jit_compile=has_gpu(), autograph=False)


def compute_gradients(
    compute_losses: Callable[[list[Tensor]], Tensor], weights: list[Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """Return `compute_losses(weights)`, and the gradient of its sum with respect to each of `weights`."""
    if IS_JAX:
        losses, pull_back = jax.vjp(compute_losses, weights)
        return losses, pull_back(keras.ops.ones_like(losses))[0]
    with tf.GradientTape() as tape:
        tape.watch(weights)
        losses = compute_losses(weights)
    return losses, tape.gradient(losses, weights, unconnected_gradients="zero")


def draw_uniform(seed: Tensor, shape: tuple[int, ...]) -> Tensor:
    """`seed` is a tensor of two int32."""
    return jax.random.uniform(seed.astype("uint32"), shape) if IS_JAX else tf.random.stateless_uniform(shape, seed)


def draw_normal(seed: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Standard normal values of `shape`, determined by `seed`, a tensor of two integers."""
    return jax.random.normal(seed.astype("uint32"), shape) if IS_JAX else tf.random.stateless_normal(shape, seed)
