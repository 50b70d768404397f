"""The training loop of the shipped networks: a fixed wall-clock duration, resumable from a checkpoint."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from condenoise._utils.archives import read_arrays
from condenoise._utils.atomic import write_atomically
from training import muon
from training.backend import Tensor, compile_function, compute_gradients
from training.network import UNet

WARMUP_STEP_COUNT = 500
DECAY_FRACTION = 0.9  # the learning rate falls linearly to 0 over this last part of the duration
CHECKPOINT_INTERVAL = 20  # seconds


@dataclass(frozen=True)
class Task:
    """`draw_batches(step)` returns the batches from that step on, as many as it draws at once.

    `compute_losses(predict, batch)` returns one loss for each example, where `predict` calls the network.
    """

    draw_batches: Callable[[int], list[Any]]
    compute_losses: Callable[[Callable[[dict[str, Tensor]], dict[str, Tensor]], Any], Tensor]
    learning_rate: float


@dataclass(frozen=True)
class Progress:
    """`losses` is the mean loss at each index of the batch since the previous checkpoint."""

    step: int
    seconds: float
    losses: np.ndarray


def train(network: UNet, task: Task, duration: float, checkpoint_path: Path) -> Iterator[Progress]:
    """Train `network` in place until `duration` seconds have passed over all runs, and yield at each checkpoint.

    A checkpoint holds the weights, the step and the elapsed time. The momentum restarts from zero.
    """
    step, elapsed = load_checkpoint(network, checkpoint_path) if checkpoint_path.exists() else (0, 0.0)
    start_time = time.monotonic() - elapsed
    weights = [ops.convert_to_tensor(weight) for weight in network.get_weights()]
    momenta = [ops.zeros_like(weight) for weight in weights]

    @compile_function
    def run_step(weights: list[Tensor], momenta: list[Tensor], batch: Any, learning_rate: Tensor) -> Any:
        def compute_losses(weights: list[Tensor]) -> Tensor:
            return task.compute_losses(lambda inputs: network.stateless_call(weights, [], inputs)[0], batch)

        losses, gradients = compute_gradients(compute_losses, weights)
        return *muon.apply_gradients(weights, momenta, gradients, learning_rate, network.compute_dtype), losses

    saved_at = elapsed
    history = []
    while elapsed < duration:
        decay = min(1, (1 - elapsed / duration) / DECAY_FRACTION)
        for batch in task.draw_batches(step):
            step += 1
            learning_rate = np.array(task.learning_rate * min(step / WARMUP_STEP_COUNT, decay), np.float32)
            weights, momenta, losses = run_step(weights, momenta, batch, learning_rate)
        history.append(ops.convert_to_numpy(losses))
        elapsed = time.monotonic() - start_time
        if elapsed >= min(duration, saved_at + CHECKPOINT_INTERVAL):
            network.set_weights(weights)
            save_checkpoint(network, checkpoint_path, step, elapsed)
            yield Progress(step, elapsed, np.mean(history, axis=0))
            saved_at = elapsed
            history = []


def save_checkpoint(network: UNet, path: Path, step: int, seconds: float) -> None:
    """Atomically write the kernels of `network`, `step` and the elapsed `seconds` to the .npz file `path`."""
    arrays = {name: kernel.numpy() for name, kernel in network.kernels.items()}
    with write_atomically(path) as partial_path, partial_path.open("wb") as file:
        np.savez(file, step=step, seconds=seconds, **arrays)


def load_checkpoint(network: UNet, path: Path) -> tuple[int, float]:
    """Assign the stored weights to `network`, and return the step and the elapsed seconds."""
    arrays = read_arrays(path, "step", "seconds", *network.kernels)
    for name, kernel in network.kernels.items():
        kernel.assign(arrays[name])
    return int(arrays["step"]), float(arrays["seconds"])
