"""One run in the setting of the CUDE paper's Table 1. Several notebooks use this task, and so share its results."""

import time
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from condenoise.core.contexts import split_into_chunks
from condenoise.discrete.config import PAPER_CONFIG, TrainingConfig
from condenoise.discrete.learner import RuleLearner
from condenoise.discrete.problem import CHUNK_SIZE, Problem
from study.claims import Variant
from study.data import RunData
from study.experiments import LEARNERS, make_table1_case
from study.run import Run
from study.sweep import Job, make_grid

TRAINING_CONFIGS = {"paper": PAPER_CONFIG, "tuned": TrainingConfig()}
TRAINING_VARIANTS: dict[str, Variant] = {"paper": "as described", "tuned": "with our changes"}
NOISE_LABELS = {"sp": "S&P", "qsc": "QSC"}
SETTING_COLUMNS = ["image", "noise", "rate"]
CELL_COLUMNS = [*SETTING_COLUMNS, "method"]
ALL_ORDERS = range(1, 41)
REPEATED_ORDERS = (4, 16, 26, 36)  # those that are run on several draws of the noise


def create_learner(method: str, problem: Problem, config: TrainingConfig, seed: int) -> RuleLearner:
    """Create the learner of `method`, a key of `LEARNERS`. DUDE has no use for `config` and `seed`."""
    return LEARNERS[method](problem) if method == "dude" else LEARNERS[method](problem, config, seed)


def evaluate_table1_run(
    data: RunData, image: str, noise: str, rate: float, method: str, k: int, training: str = "tuned", seed: int = 0
) -> dict[str, float]:
    """Denoise the raster scan of a 2-bit image.

    Parameters
    ----------
    data : RunData
    image, noise, rate
        The name of the image, and the channel as in `make_table1_case`.
    method : {"dude", "neural_dude", "cude"}
    k : int
        The context order.
    training : {"tuned", "paper"}
    seed : int
        Determines the noise and the training.

    Returns
    -------
    row : dict
        "psnr" in dB; "estimated_loss", on the training positions as in the paper, and for DUDE with the symbol left
        out of its own counts; and the CPU "seconds" of the denoising, with any compilation.
    """
    clean = data.load_image(image)
    case = make_table1_case(clean.ravel(), noise, rate, seed)
    learner = create_learner(method, case.problem, TRAINING_CONFIGS[training], seed)
    alphabet = np.arange(case.problem.noisy_alphabet_size)
    positions = np.arange(clean.size)
    start_time = time.process_time()
    rule = learner.fit_rule(case.noisy, k)
    # The output for every noisy symbol at every position serves both the estimate and the estimated loss.
    chunks = split_into_chunks(positions, CHUNK_SIZE)
    outputs = np.concatenate([rule(chunk, np.tile(alphabet, (len(chunk), 1))) for chunk in chunks])
    seconds = time.process_time() - start_time
    return {
        "psnr": case.compute_psnr(outputs[positions, case.noisy]),
        "estimated_loss": case.problem.estimate_loss(lambda chunk, _: outputs[chunk], case.noisy),
        "seconds": seconds,
    }


def evaluate_without_context(data: RunData, image: str, noise: str, rate: float, seed: int) -> dict[str, float]:
    """Score the best map from the noisy symbol to an output, which is found with the clean image."""
    case = make_table1_case(data.load_image(image).ravel(), noise, rate, seed)
    joint_counts = np.zeros(case.problem.channel.shape)
    np.add.at(joint_counts, (case.clean, case.noisy), 1)
    outputs = (joint_counts.T @ case.problem.loss).argmin(axis=1)
    return {"context_free_psnr": case.compute_psnr(outputs[case.noisy])}


def load_draws(run: Run, name: str, jobs: list[Job]) -> pd.DataFrame:
    """Load the table `name` of `evaluate_table1_run`, and add the column "has_failed".

    A network has failed if it is no better than `evaluate_without_context`.
    """
    draws = run.results.load_or_compute_table(name, partial(evaluate_table1_run, run.data), jobs)
    cases = pd.DataFrame(jobs)[[*SETTING_COLUMNS, "seed"]].drop_duplicates().to_dict("records")
    task = partial(evaluate_without_context, run.data)
    draws = draws.merge(run.results.load_or_compute_table(f"{name}_context_free", task, cases))
    return draws.assign(has_failed=(draws.psnr <= draws.context_free_psnr) & (draws.method != "dude"))


def select_best_cells(sweep: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Select the best order of each cell of Table 1 in `sweep`, and add the `published` columns."""
    best_rows = sweep.loc[sweep.groupby(CELL_COLUMNS, sort=False).psnr.idxmax()]
    return best_rows[[*CELL_COLUMNS, "k", "psnr"]].merge(published, how="left")


def make_draw_jobs(cells: pd.DataFrame, seeds: range) -> list[Job]:
    """Repeat each of `cells`: with the paper's training at its published order if any, and tuned at its best order."""
    orders_by_training = {"paper": cells.paper_k.fillna(cells.k).astype(int), "tuned": cells.k}
    jobs = [
        cell | {"training": training, "seed": seed}
        for training, orders in orders_by_training.items()
        for cell, seed in product(cells[CELL_COLUMNS].assign(k=orders).to_dict("records"), seeds)
    ]
    return sorted(jobs, key=lambda job: job["k"])


def make_sweep_jobs(settings: dict[str, list[Any]], orders: Iterable[int]) -> list[Job]:
    """Make a job for each combination of `settings`, method and order. Equal orders are adjacent, to compile once."""
    return sorted(make_grid(**settings, method=LEARNERS, k=orders), key=lambda job: job["k"])
