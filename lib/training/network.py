"""The bias-free residual U-Net of the default methods, as a Keras model."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Protocol

import keras
import numpy as np
from keras import ops

from training.backend import Tensor


@dataclass(frozen=True)
class Architecture:
    """Level i has `widths[i]` channels at 1/2^(i+1) of the resolution.

    `block_counts[i]` are its residual blocks before and after the next level. `modes` gives the input and the output
    channel count of each pair of a head and a tail; all modes share the trunk between them. `output_scale` multiplies
    the tails, so that their kernels have the magnitude of the others.
    """

    modes: Mapping[str, tuple[int, int]]
    widths: tuple[int, ...]
    block_counts: tuple[tuple[int, int], ...]
    output_scale: float = 1

    def list_kernels(self) -> dict[str, tuple[tuple[int, int, int, int], float]]:
        """The shape (height, width, inputs, outputs) and the initial gain of each kernel, by name."""
        kernels = {}
        for mode, (input_count, output_count) in self.modes.items():
            kernels[f"head_{mode}"] = (3, 3, 4 * input_count, self.widths[0]), 1.0
            kernels[f"tail_{mode}"] = (3, 3, self.widths[0], 4 * output_count), 0.1
        for level, width in enumerate(self.widths):
            for block in range(sum(self.block_counts[level])):
                kernels[f"block_{level}_{block}_first"] = (3, 3, width, width), 1.4
                kernels[f"block_{level}_{block}_second"] = (3, 3, width, width), 0.1
            if level:
                kernels[f"down_{level}"] = (2, 2, self.widths[level - 1], width), 1.0
                kernels[f"up_{level}"] = (1, 1, width, 4 * self.widths[level - 1]), 0.3
        return kernels


class Operators(Protocol):
    """What the network is built from. `UNet` computes these, and `training.export` writes them as ONNX nodes."""

    def convolve(self, x: Tensor, kernel_name: str, stride: int = 1, scale: float = 1) -> Tensor:
        """Convolve `x` with `scale` times the kernel `kernel_name`, with zero padding and no bias."""

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        """x + y, elementwise."""

    def relu(self, x: Tensor) -> Tensor:
        """max(x, 0), elementwise."""

    def space_to_depth(self, x: Tensor) -> Tensor:
        """Move each 2 × 2 block into the channels: half the height and width, and four times the channels."""

    def depth_to_space(self, x: Tensor) -> Tensor:
        """The inverse of `space_to_depth`."""


def apply_head(operators: Operators, x: Tensor, mode: str) -> Tensor:
    """Map the input channels of `mode` to `widths[0]` channels at half the resolution."""
    return operators.convolve(operators.space_to_depth(x), f"head_{mode}")


def apply_trunk(operators: Operators, x: Tensor, architecture: Architecture, level: int = 0) -> Tensor:
    """Apply the residual blocks of `level`, and between them all coarser levels. The result has the shape of `x`.

    A block computes x + W₂ ∗ relu(W₁ ∗ x). The next level adds up(trunk(down(x))) to x.
    """
    before_count, after_count = architecture.block_counts[level]
    for block in range(before_count + after_count):
        hidden = operators.relu(operators.convolve(x, f"block_{level}_{block}_first"))
        x = operators.add(x, operators.convolve(hidden, f"block_{level}_{block}_second"))
        if block == before_count - 1 and level + 1 < len(architecture.widths):
            coarse = operators.convolve(x, f"down_{level + 1}", stride=2)
            coarse = apply_trunk(operators, coarse, architecture, level + 1)
            x = operators.add(x, operators.depth_to_space(operators.convolve(coarse, f"up_{level + 1}")))
    return x


def apply_tail(operators: Operators, x: Tensor, mode: str, scale: float) -> Tensor:
    """Map the trunk's output to the output channels of `mode` at the full resolution, multiplied by `scale`."""
    return operators.depth_to_space(operators.convolve(x, f"tail_{mode}", scale=scale))


class UNet(keras.Model):
    """Maps a (batch, height, width, inputs) array for each mode to a float32 (batch, height, width, outputs) array.

    Height and width are multiples of 2^levels. The modes' batches pass through the trunk together.
    """

    def __init__(self, architecture: Architecture, dtype: str = "float32") -> None:
        super().__init__(dtype=dtype)
        self.architecture = architecture
        rng = np.random.default_rng(0)
        self.kernels = {}
        for name, (shape, gain) in architecture.list_kernels().items():
            initial_value = rng.normal(0, gain / np.prod(shape[:-1]) ** 0.5, shape).astype(np.float32)
            self.kernels[name] = self.add_weight(shape, keras.initializers.Constant(initial_value), name=name)
        self.built = True

    def call(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        # `stateless_call` bypasses the automatic casts of mixed precision.
        heads = [apply_head(self, ops.cast(x, self.compute_dtype), mode) for mode, x in inputs.items()]
        trunk = apply_trunk(self, ops.concatenate(heads), self.architecture)
        stops = list(accumulate(x.shape[0] for x in heads))
        return {
            mode: ops.cast(apply_tail(self, trunk[start:stop], mode, self.architecture.output_scale), "float32")
            for mode, start, stop in zip(inputs, [0, *stops], stops, strict=False)
        }

    def convolve(self, x: Tensor, kernel_name: str, stride: int = 1, scale: float = 1) -> Tensor:
        return ops.conv(x, ops.cast(scale * self.kernels[kernel_name], self.compute_dtype), stride, "same")

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def relu(self, x: Tensor) -> Tensor:
        return ops.relu(x)

    def space_to_depth(self, x: Tensor) -> Tensor:
        count, height, width, channel_count = x.shape
        cells = ops.reshape(x, (count, height // 2, 2, width // 2, 2 * channel_count))
        return ops.reshape(ops.swapaxes(cells, 2, 3), (count, height // 2, width // 2, 4 * channel_count))

    def depth_to_space(self, x: Tensor) -> Tensor:
        count, height, width, channel_count = x.shape
        cells = ops.reshape(x, (count, height, width, 2, channel_count // 2))
        return ops.reshape(ops.swapaxes(cells, 2, 3), (count, 2 * height, 2 * width, channel_count // 4))
