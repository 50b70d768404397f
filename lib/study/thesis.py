"""The steps that the thesis's notebooks share: the priors, their calibration, and one task for every variant.

Tasks are plain functions of their arguments, so notebooks that make the same call share its cached result.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from condenoise.core.adam import OptimizerConfig
from condenoise.core.normalization import Normalizer
from condenoise.core.training import STEPS_PER_CALL
from condenoise.ksvd import denoise_ksvd
from condenoise.mcgsm import clusters
from condenoise.mcgsm.adaptation import compute_tweedie_estimate, retrain_predictors
from condenoise.mcgsm.ascent import Prior, get_last
from condenoise.mcgsm.calibration import calibrate_ascent, calibrate_decaying_ascent, find_best_step
from condenoise.mcgsm.model import Mcgsm
from condenoise.mcgsm.training import BATCH_SIZE, LEARNING_RATE, dequantize, train_clean_model
from study.cache_key import compute_fingerprint
from study.data import RunData
from study.epll import PatchMixture, denoise_epll, train_patch_mixture
from study.experiments import add_gaussian_noise
from study.images import load_training_split, make_held_out_mosaic
from study.metrics import compute_clipped_psnr, compute_metrics
from study.run import Run
from study.sweep import Job, Task, make_grid
from study.texture import TEXTURE_MARGIN, measure_texture
from study.verdicts import MIN_DRAW_COUNT, Bounds

type Row = dict[str, Any]

EQUAL_TEXTURE = Bounds(-TEXTURE_MARGIN, TEXTURE_MARGIN)
CALIBRATION_TOLERANCE = 0.05  # dB; a cheaper setting that is this close to the best one is preferred
CALIBRATED_SIGMAS = (5, 15, 25, 50, 100)
DECAYING_STEP_COUNT = 32
MAX_SIGMA_FOR_STEP_COUNT = 50  # above it the count grows as σ², which keeps the first step from diverging
PATCH_SIZE = 128  # of the central patch on which §3.1 is run
RETRAINING_LEARNING_RATE = 0.003


def train_model(source: str, components: int, scales: int, training_steps: int, seed: int) -> list[Row]:
    """Train an MCGSM on the training images. Each row is a point of its learning curve, in bits per pixel."""
    training_images, held_out_images = load_training_split(source)
    model, curve = train_clean_model(training_images, training_steps, components, scales, seed)
    result = {"held_out_bits": model.bits_per_pixel(dequantize(held_out_images)), "model": model}
    parts = np.array_split(curve, min(len(curve), 20))
    steps = np.cumsum([len(part) for part in parts]) * STEPS_PER_CALL
    return [{"step": step, "bits": part.mean(), **result} for step, part in zip(steps, parts, strict=True)]


def make_model_jobs(run: Run, component_count: int = 32, scale_count: int = 4, seed: int = 0) -> list[Job]:
    """Make the jobs of `train_model` for the priors: one for each draw."""
    return make_grid(
        components=[component_count],
        scales=[scale_count],
        training_steps=[run.select_by_profile(160, 4) * STEPS_PER_CALL],
        seed=range(seed, seed + run.select_by_profile(MIN_DRAW_COUNT, 1)),
    )


def load_models(run: Run, jobs: Sequence[Job]) -> list[Mcgsm]:
    """Load the model of each of the `jobs` of `train_model`: the committed one if it has these settings."""
    task = partial(train_model, run.data.source)

    def write_model(index: int, path: Path) -> None:
        models = run.results.compute_table(task, jobs, "mcgsm/models").groupby("seed", sort=False).model.last()
        models.iloc[index].save(path)

    fingerprint = compute_fingerprint(task, jobs)
    return [
        Mcgsm.load(
            run.files.load_or_write(f"results/mcgsm/model_{index}.npz", fingerprint, partial(write_model, index))
        )
        for index in range(len(jobs))
    ]


def calibrate_decaying_steps(source: str, model: Mcgsm, tile_size: int, sigma: float, step_count: int) -> Row:
    """Find the best mean size of `step_count` decaying steps, on a mosaic of held-out tiles of `tile_size`."""
    mosaic = make_held_out_mosaic(source, tile_size)
    calibration = calibrate_decaying_ascent(model, mosaic, sigma, step_count, compute_clipped_psnr)
    return {"step_size": calibration.step_size, "psnr": calibration.score}


def calibrate_constant_steps(
    source: str, model: Mcgsm, tile_size: int, sigma: float, gates: str, step_size: float
) -> Row:
    """Find the best number of steps of `step_size` on that mosaic, with "noisy" or "clean" `gates`."""
    mosaic = make_held_out_mosaic(source, tile_size)
    calibration = calibrate_ascent(model, mosaic, sigma, step_size, compute_clipped_psnr, gates == "clean")
    return {"step_count": calibration.step_count, "psnr": calibration.score}


def calibrate_cluster_steps(
    source: str, tile_size: int, step_sizes: Sequence[float], sigma: float, training_steps: int
) -> list[Row]:
    """Find the best number of steps of each of `step_sizes` for §3.3 as described, with two clusters on that mosaic."""
    mosaic = make_held_out_mosaic(source, tile_size)
    noisy = add_gaussian_noise(mosaic, sigma)
    models, labels = train_from_scratch(noisy, 2, training_steps, seed=0)
    rows = []
    for step_size in step_sizes:
        estimates = clusters.iterate_cluster_ascent(models, noisy, sigma, labels, repeat(step_size))
        step_count, psnr = find_best_step(estimates, mosaic, compute_clipped_psnr)
        rows.append({"step_size": step_size, "step_count": step_count, "psnr": psnr})
    return rows


def select_calibration(
    table: pd.DataFrame, grid_columns: Iterable[str] = (), tolerance: float = CALIBRATION_TOLERANCE
) -> Row:
    """Select the cheapest row whose PSNR is within `tolerance` dB of the best.

    The cheapest has the fewest steps of ascent, then of training. Raise `AssertionError` if the row has the smallest or
    the largest value in one of `grid_columns`.
    """
    candidates = table[table.psnr >= table.psnr.max() - tolerance].sort_values("psnr", ascending=False)
    cost_columns = [column for column in ("step_count", "training_steps") if column in table]
    selected = candidates.sort_values(cost_columns, kind="stable").to_dict("records")[0]
    for column in grid_columns:
        if not table[column].min() < selected[column] < table[column].max():
            raise AssertionError(f"the calibration selects {column} = {selected[column]}, at the edge of its grid")
    return selected


def load_decaying_calibrations(run: Run, model: Mcgsm) -> pd.DataFrame:
    """Load the table of `calibrate_decaying_steps` at each noise level, with half and twice the steps at σ = 25."""
    sigmas = run.select_by_profile(CALIBRATED_SIGMAS, (25,))
    jobs = [{"sigma": sigma, "step_count": get_decaying_step_count(sigma)} for sigma in sigmas]
    jobs += make_grid(sigma=[25], step_count=run.select_by_profile([16, 64], []))
    task = partial(calibrate_decaying_steps, run.data.source, model, run.select_by_profile(48, 16))
    return run.results.load_or_compute_table("mcgsm/calibration", task, jobs)


def get_decaying_step_count(sigma: float) -> int:
    """Return the number of decaying steps at the normalized noise level `sigma`."""
    return round(DECAYING_STEP_COUNT * max(1, sigma / MAX_SIGMA_FOR_STEP_COUNT) ** 2)


def build_priors(models: Sequence[Mcgsm], calibrations: pd.DataFrame) -> list[Prior]:
    """Give each of `models` the schedules in the table of `load_decaying_calibrations`."""
    rows = calibrations[calibrations.step_count == calibrations.sigma.map(get_decaying_step_count)]
    sigmas, step_sizes, step_counts = (np.array(rows[name].tolist()) for name in ("sigma", "step_size", "step_count"))
    return [Prior(model, sigmas, step_sizes, step_counts, linear_decay=True) for model in models]


def load_priors(run: Run) -> list[Prior]:
    """Load the priors of the study. They differ in the seed of their training, and the first one is calibrated."""
    models = load_models(run, make_model_jobs(run))
    return build_priors(models, load_decaying_calibrations(run, models[0]))


def load_constant_schedule(run: Run, model: Mcgsm, sigma: float) -> tuple[pd.DataFrame, Job]:
    """Calibrate the thesis's constant step. Return the table, and the selected keywords of `evaluate_variant`."""
    step_sizes = run.select_by_profile([0.002, 0.004, 0.008, 0.016, 0.032], [0.032])
    task = partial(calibrate_constant_steps, run.data.source, model, run.select_by_profile(48, 16))
    jobs = make_grid(sigma=[sigma], gates=["noisy"], step_size=step_sizes)
    table = run.results.load_or_compute_table("mcgsm/calibration_constant", task, jobs)
    return table, _select_keywords(run, table, "step_size")


def load_gate_schedules(run: Run, model: Mcgsm, sigma: float) -> tuple[pd.DataFrame, dict[str, Job]]:
    """Calibrate §3.1 and its control. Return the table, and the keywords of `evaluate_variant` for each variant."""
    step_sizes = {
        "clean": run.select_by_profile([0.001, 0.002, 0.004], [0.016]),
        "noisy": run.select_by_profile([0.002, 0.004, 0.008, 0.016, 0.032], [0.032]),
    }
    jobs = [
        job for gates, sizes in step_sizes.items() for job in make_grid(sigma=[sigma], gates=[gates], step_size=sizes)
    ]
    task = partial(calibrate_constant_steps, run.data.source, model, run.select_by_profile(PATCH_SIZE // 4, 16))
    table = run.results.load_or_compute_table("mcgsm/calibration_gates", task, jobs)
    return table, {
        variant: _select_keywords(run, table[table.gates == gates], "step_size")
        for variant, gates in {"noisy_gates": "noisy", "oracle_gates": "clean"}.items()
    }


def load_cluster_schedule(run: Run, sigma: float) -> tuple[pd.DataFrame, Job]:
    """Calibrate §3.3 as described. Return the table, and the selected keywords of `evaluate_variant`."""
    step_sizes = run.select_by_profile((0.0625, 0.125, 0.25, 0.5, 1.0), (0.25,))
    task = partial(calibrate_cluster_steps, run.data.source, run.select_by_profile(64, 16), step_sizes)
    jobs = make_grid(sigma=[sigma], training_steps=run.select_by_profile([64, 128, 256, 512, 1024], [256]))
    table = run.results.load_or_compute_table("mcgsm/calibration_clusters", task, jobs)
    return table, _select_keywords(run, table, "step_size", "training_steps", tolerance=0)


def _select_keywords(
    run: Run, table: pd.DataFrame, *grid_columns: str, tolerance: float = CALIBRATION_TOLERANCE
) -> Job:
    """The grids are designed for the committed settings, so only those are asserted to select an interior value."""
    selected = select_calibration(table, grid_columns if run.files.is_reference else (), tolerance)
    return {name: selected[name] for name in (*grid_columns, "step_count")}


def train_from_scratch(
    noisy: np.ndarray, cluster_count: int, training_steps: int, seed: int
) -> tuple[list[Mcgsm], np.ndarray]:
    """Train a new model on each cluster of `noisy`, in its own orientation only (§3.3). Also return the labels."""
    labels = clusters.cluster_textures(noisy, cluster_count, seed)
    config = OptimizerConfig(training_steps, BATCH_SIZE, LEARNING_RATE)
    config = clusters.scale_training(config, noisy.size / cluster_count)
    initial_model = Mcgsm.initialize(noisy, seed=seed)
    return clusters.train_cluster_models(initial_model, noisy, labels, config, seed, augment=False), labels


def evaluate_variant(
    data: RunData,
    priors: Sequence[Prior],
    image: str,
    sigma: float,
    variant: str,
    seed: int,
    crop_size: int | None = None,
    step_size: float = 0,
    step_count: int = 0,
    training_steps: int = 0,
    cluster_count: int | None = None,
) -> Row:
    """Add noise to an image, denoise it, and score the estimate.

    Parameters
    ----------
    data : RunData
    priors : sequence of Prior
        A draw uses `priors[seed % len(priors)]`.
    image : str
        A name or a path.
    sigma : float
        The standard deviation of the noise, in gray levels.
    variant : str
        "noisy" is the input, and "ksvd" is K-SVD. MAP under the prior is "generic", "constant_step" or "noisy_gates",
        which differ only in the keywords that they are given. "oracle_gates" is §3.1, and "predictors" is §3.2.
        "sketch" is §3.3 as described. "noisy_generic" is Tweedie's formula under the shipped model of noisy images,
        which "one_model" adapts to the image, and "clusters" to each cluster.
    seed : int
        Determines the noise and any training.
    crop_size : int, optional
        The size of the central crop, if it is smaller than that of `data`.
    step_size, step_count : float, int
        A constant step for the ascent. By default, the prior's decaying steps are taken.
    training_steps : int
        For "predictors", and for each cluster of "sketch".
    cluster_count : int, optional
        For "sketch" and "clusters"; by default it depends on the image's size. "one_model" is trained for as many steps
        as these clusters together.

    Returns
    -------
    row : dict
        The metrics of `score_estimate`. "predictors" adds "bits_saved", per pixel of the clean image, and "sketch" adds
        the "labels" of its clusters.
    """
    clean = data.load_image(image, crop_size)
    noisy = add_gaussian_noise(clean, sigma, seed)
    prior = priors[seed % len(priors)]
    step_sizes = [step_size] * step_count
    cluster_count = cluster_count or clusters.get_default_cluster_count(clean.size)
    extra_columns: Row = {}

    def run_ascent(prior: Prior, gate_image: np.ndarray | None = None) -> np.ndarray:
        if step_sizes or gate_image is not None:
            return get_last(prior.iterate_estimates(noisy, sigma, step_sizes, gate_image))
        return prior.denoise(noisy, sigma)

    match variant:
        case "noisy":
            estimate = noisy
        case "ksvd":
            estimate = denoise_ksvd(noisy.astype(np.float32), sigma, seed=seed)
        case "generic" | "constant_step" | "noisy_gates":
            estimate = run_ascent(prior)
        case "oracle_gates":
            estimate = run_ascent(prior, gate_image=clean)
        case "predictors":
            normalizer = Normalizer.fit(noisy, sigma)
            config = OptimizerConfig(training_steps, BATCH_SIZE, RETRAINING_LEARNING_RATE)
            retrained = retrain_predictors(prior, clean, normalizer, config, seed)
            before, after = (item.model.bits_per_pixel(normalizer.normalize(clean)) for item in (prior, retrained))
            extra_columns["bits_saved"] = before - after
            estimate = run_ascent(retrained)
        case "sketch":
            models, labels = train_from_scratch(noisy, cluster_count, training_steps, seed)
            extra_columns["labels"] = labels.astype(np.int16)
            estimate = get_last(clusters.iterate_cluster_ascent(models, noisy, sigma, labels, step_sizes))
        case "noisy_generic" | "one_model" | "clusters":
            estimate = _denoise_by_tweedie(noisy, sigma, variant, cluster_count, seed)
        case _:
            raise ValueError(f"unknown variant {variant!r}")
    return score_estimate(clean, estimate) | extra_columns


def _denoise_by_tweedie(noisy: np.ndarray, sigma: float, variant: str, cluster_count: int, seed: int) -> np.ndarray:
    noisy_model = Mcgsm.load(clusters.DEFAULT_NOISY_MODEL_PATH)
    if variant == "clusters":
        return clusters.denoise_by_clusters(noisy_model, noisy, sigma, cluster_count, seed)
    if variant == "one_model":
        config = clusters.scale_training(clusters.FINE_TUNING_CONFIG, noisy.size / cluster_count)
        config = replace(config, step_count=cluster_count * config.step_count)
        return clusters.denoise_by_clusters(noisy_model, noisy, sigma, 1, seed, config)
    normalizer = clusters.fit_noise_normalizer(noisy, sigma)
    estimate = compute_tweedie_estimate(noisy_model, normalizer.normalize(noisy), clusters.MODEL_SIGMA)
    return normalizer.denormalize(estimate)


def score_estimate(clean: np.ndarray, estimate: np.ndarray) -> Row:
    """Return "psnr", "ssim", the metrics of `measure_texture`, and the "estimate" itself, rounded to 8 bits."""
    metrics = compute_metrics(clean, estimate)
    scores = {"psnr": metrics["psnr"], "ssim": metrics["ssim"], **measure_texture(clean, estimate)}
    return scores | {"estimate": estimate.round().clip(0, 255).astype(np.uint8)}


def train_epll(source: str, component_count: int, pass_count: int, batch_size: int) -> Row:
    """Train EPLL's mixture on the training images."""
    return {"mixture": train_patch_mixture(load_training_split(source)[0], component_count, pass_count, batch_size)}


def evaluate_epll(data: RunData, mixture: PatchMixture, image: str, sigma: float, seed: int) -> Row:
    """Score EPLL on the noisy image that `evaluate_variant` has for the same arguments."""
    clean = data.load_image(image)
    return score_estimate(clean, denoise_epll(mixture, add_gaussian_noise(clean, sigma, seed), sigma))


def load_epll_task(run: Run) -> Task:
    """Return `evaluate_epll` with the data and the mixture of this run."""
    task = partial(train_epll, run.data.source)
    component_count, pass_count, batch_size = run.select_by_profile((64, 32, 50_000), (8, 4, 5000))
    jobs = make_grid(component_count=[component_count], pass_count=[pass_count], batch_size=[batch_size])
    path = run.files.load_or_write(
        "results/mcgsm/epll.npz",
        compute_fingerprint(task, jobs),
        lambda path: run.results.compute_table(task, jobs, "mcgsm/epll").mixture[0].save(path),
    )
    return partial(evaluate_epll, run.data, PatchMixture.load(path))


def list_seeds(run: Run, seed: int) -> range:
    """List the seeds of the draws, from `seed`: as many as a verdict needs, or one in the quick profile."""
    return range(seed, seed + run.select_by_profile(MIN_DRAW_COUNT, 1))


def make_gate_jobs(names: Sequence[str], sigma: float, seeds: Sequence[int], schedules: dict[str, Job]) -> list[Job]:
    """Make the jobs of §3.1 and of its control on central patches, with the `schedules` of `load_gate_schedules`."""
    jobs = make_grid(image=names, sigma=[sigma], variant=schedules, seed=seeds, crop_size=[PATCH_SIZE])
    return [job | schedules[job["variant"]] for job in jobs]


def get_retraining_step_count(run: Run) -> int:
    """Return the number of training steps in §3.2."""
    return run.select_by_profile(4000, 256)


def compute_differences(table: pd.DataFrame, column: str, variant: str, control: str) -> pd.DataFrame:
    """Subtract `column` of `control` from that of `variant`: one row for each seed and one column for each image.

    Images that lack a draw of either variant are left out, so that every row has the same images.
    """
    values = table.pivot(index="seed", columns=["variant", "image"], values=column)
    return (values[variant] - values[control]).dropna(axis="columns")


def verify_on_crop(run: Run, name: str, task: Task, job: Job, **tolerances: float) -> None:
    """Store the result of a small `job` as the table `name`, and recompute it as a live check."""
    if run.files.is_reference:
        run.checks.verify_rows(run.results.load_or_compute_table(name, task, [job]), task, [job], **tolerances)
