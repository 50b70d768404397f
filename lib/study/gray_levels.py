"""One run in the setting of the CUDE paper's Fig. 3: an 8-bit image with salt and pepper."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from condenoise.discrete.cude import CudeLearner
from condenoise.discrete.dude import DudeLearner
from condenoise.discrete.idude import IdudeLearner
from condenoise.discrete.imsm import apply_imsm
from condenoise.noise import SaltPepper
from study.data import RunData
from study.experiments import make_discrete_case
from study.table1 import TRAINING_CONFIGS
from study.texture import measure_texture

LEVEL_COUNT = 256
CUDE_VARIANTS = {
    "described": ("paper", {"clip_negative": False}),
    "described_clipped": ("paper", {"clip_negative": True}),
    "described_capped": ("paper", {"clip_negative": True, "cap_extremes": True}),
    "plain": ("tuned", {"clip_negative": True}),
    "mended": ("tuned", {"clip_negative": True, "cap_extremes": True}),
}
"""The training and the options of `CudeLearner`. "described" is the paper's Eq. (1) with the paper's training."""


def evaluate_gray_level_run(
    data: RunData,
    image: str,
    rate: float,
    method: str,
    variant: str = "described",
    k: int = 1,
    iteration_count: int = 1,
    pass_count: int = 3,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Denoise an image, and score each iteration.

    Parameters
    ----------
    data : RunData
    image : str
        A name or a path.
    rate : float
        The probability of an impulse.
    method : {"noisy", "imsm", "dude", "cude", "iterated_cude", "idude"}
    variant : str
        For CUDE, a key of `CUDE_VARIANTS`. iDUDE inverts the channel if it is "described", and otherwise takes its
        statistics from the pixels that cannot be impulses.
    k : int
        The context of DUDE and CUDE is a square of side 2k + 1.
    iteration_count, pass_count : int
        The number of iterations of an iterated method, and of passes of its prefilter IMSM.
    seed : int
        Determines the noise and the training.

    Returns
    -------
    rows : list of dict
        "iteration", "psnr", "texture" (the "texture_kept" of `measure_texture`), and the uint8 "estimate". Iteration 0
        is the prefilter of an iterated method, and the only row of another.
    """
    case = make_discrete_case(data.load_image(image), SaltPepper(rate, LEVEL_COUNT), LEVEL_COUNT, seed=seed)
    noisy = case.noisy
    training, options = CUDE_VARIANTS[variant]
    cude = CudeLearner(case.problem, TRAINING_CONFIGS[training], seed, **options)  # type: ignore[arg-type]
    idude = IdudeLearner(case.problem, seed=seed, discard_ambiguous=variant != "described")
    estimates: Iterable[np.ndarray]
    if method == "noisy":
        estimates = [noisy]
    elif method in ("dude", "cude"):
        estimates = [(DudeLearner(case.problem) if method == "dude" else cude).denoise(noisy, k)]
    else:
        prefiltered = apply_imsm(noisy, case.problem.is_ambiguous[noisy], pass_count=pass_count)
        iterations = {
            "imsm": iter(()),
            "iterated_cude": cude.iterate_estimates(noisy, prefiltered, k),
            "idude": idude.iterate_estimates(noisy, prefiltered),
        }[method]
        estimates = [prefiltered, *islice(iterations, iteration_count)]
    return [
        {
            "iteration": iteration,
            "psnr": case.compute_psnr(estimate),
            "texture": measure_texture(case.clean, estimate)["texture_kept"],
            "estimate": estimate.astype(np.uint8),
        }
        for iteration, estimate in enumerate(estimates)
    ]
