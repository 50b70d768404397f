"""A warm CUDE call against ten epochs of plain Keras `fit`, on Boat at 30% salt and pepper, as in Table 1."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.measurement import save_benchmark, time_call
from condenoise import denoise
from condenoise.core.backend import keras
from condenoise.core.contexts import Contexts, make_window_offsets
from condenoise.discrete.config import PAPER_CONFIG
from condenoise.discrete.cude import CudeLearner
from condenoise.discrete.network import initialize_weights
from study import images
from study.experiments import DenoisingCase, make_paper_salt_pepper, make_table1_case
from study.paths import find_project_root

CONTEXT_ORDER = 16
NOISE_RATE = 0.3
EPOCH_COUNT = 10
BATCH_SIZE = 100
LEARNING_RATE = 0.002


def fit_with_keras(case: DenoisingCase) -> tuple[np.ndarray, float]:
    """Train CUDE's network with `fit`, on centered inputs and with a cosine decay of the learning rate.

    Returns
    -------
    estimate : ndarray
        The denoised symbols.
    seconds : float
        The time of `fit` alone, after a warm-up.
    """
    learner = CudeLearner(case.problem)
    contexts = Contexts(case.noisy.shape, make_window_offsets(CONTEXT_ORDER, 1))
    centered = case.noisy.astype(np.float32) / 1.5 - 1
    inputs = contexts.pad(centered)[contexts.center_indices[:, None] + contexts.flat_offsets]
    model = learner.build_network(CONTEXT_ORDER)
    schedule = keras.optimizers.schedules.CosineDecay(LEARNING_RATE, EPOCH_COUNT * len(inputs) // BATCH_SIZE)
    model.compile(keras.optimizers.Adam(schedule), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    fit = partial(model.fit, batch_size=BATCH_SIZE, verbose=0)
    warm_up_count = 2 * BATCH_SIZE + len(inputs) % BATCH_SIZE  # traces both the full and the last, shorter batch
    fit(inputs[:warm_up_count], case.noisy[:warm_up_count])
    model.set_weights(initialize_weights(model, PAPER_CONFIG, seed=0))
    _, seconds = time_call(partial(fit, inputs, case.noisy, epochs=EPOCH_COUNT), repeat_count=1)
    print(f"Keras chose jit_compile={model.jit_compile}")
    return learner.decide_symbols(np.asarray(model(inputs)), case.noisy[:, None])[:, 0], seconds


def main() -> None:
    case = make_table1_case(images.load_image("boat").ravel(), "sp", NOISE_RATE)
    keras_estimate, keras_seconds = fit_with_keras(case)
    keras_label = f"Keras `fit`, {EPOCH_COUNT} epochs at batch {BATCH_SIZE}, k={CONTEXT_ORDER}"
    timed_results = {keras_label: (keras_estimate, keras_seconds)}
    for label, k in {f"`denoise`, k={CONTEXT_ORDER}": CONTEXT_ORDER, "`denoise`, k chosen from six": None}.items():
        call = partial(denoise, case.noisy, make_paper_salt_pepper(NOISE_RATE), method="cude", loss="squared", k=k)
        call()  # warm-up
        timed_results[label] = time_call(call, repeat_count=1)
    rows = [
        {
            "run": label,
            "PSNR (dB)": case.compute_psnr(estimate),
            "seconds": seconds,
            "times_faster": keras_seconds / seconds,
        }
        for label, (estimate, seconds) in timed_results.items()
    ]
    sweep = pd.read_csv(find_project_root() / "results/cude/sweep.csv")
    sweep_psnr = sweep.set_index(["image", "noise", "rate", "method", "k"]).psnr
    stored_psnr = sweep_psnr["boat", "sp", NOISE_RATE, "cude", CONTEXT_ORDER]
    rows.append({"run": f"The sweep's own row, k={CONTEXT_ORDER}", "PSNR (dB)": stored_psnr})
    save_benchmark("training", rows)


if __name__ == "__main__":
    main()
