"""Muon (Jordan et al. 2024): Nesterov momentum, orthogonalized for each kernel.

Keras's own optimizer handles one kernel at a time. Here kernels of one shape share their matrix products.
"""

from collections import defaultdict

from keras import ops

from training.backend import Tensor

MOMENTUM = 0.95
WEIGHT_DECAY = 0.08
UPDATE_RMS = 0.2  # about that of Adam, so that its learning rates apply
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEP_COUNT = 5


def orthogonalize(matrices: Tensor, dtype: str) -> Tensor:
    """Move the singular values of each of (count, rows, columns) close to 1, computing in `dtype`."""
    if matrices.shape[1] < matrices.shape[2]:
        return ops.swapaxes(orthogonalize(ops.swapaxes(matrices, 1, 2), dtype), 1, 2)
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    x = ops.cast(matrices * ops.rsqrt(ops.sum(matrices**2, axis=(1, 2), keepdims=True) + 1e-24), dtype)
    for _ in range(NEWTON_SCHULZ_STEP_COUNT):
        gram = ops.swapaxes(x, 1, 2) @ x
        x = linear * x + x @ (cubic * gram + quintic * (gram @ gram))
    return ops.cast(x, "float32")


def apply_gradients(
    weights: list[Tensor], momenta: list[Tensor], gradients: list[Tensor], learning_rate: Tensor, dtype: str
) -> tuple[list[Tensor], list[Tensor]]:
    """Return the next weights and momenta. The gradient is normalized, and ignored if it is not finite."""
    norm = ops.sqrt(sum(ops.sum(gradient**2) for gradient in gradients))
    gradients = [ops.where(ops.isfinite(norm), gradient / (norm + 1e-12), 0) for gradient in gradients]
    momenta = [MOMENTUM * momentum + gradient for momentum, gradient in zip(momenta, gradients, strict=True)]
    indices_by_shape = defaultdict(list)
    for index, weight in enumerate(weights):
        indices_by_shape[tuple(weight.shape)].append(index)
    weights = list(weights)
    for shape, indices in indices_by_shape.items():
        directions = ops.stack([MOMENTUM * momenta[index] + gradients[index] for index in indices])
        updates = orthogonalize(ops.reshape(directions, (len(indices), -1, shape[-1])), dtype)
        updates *= UPDATE_RMS * max(updates.shape[1:]) ** 0.5
        for index, update in zip(indices, ops.unstack(updates), strict=True):
            weights[index] -= learning_rate * (ops.reshape(update, shape) + WEIGHT_DECAY * weights[index])
    return weights, momenta
