"""Chapter 3: adapting an MCGSM to one image. §3.1 is the `gate_image` of `run_gradient_ascent`."""

from dataclasses import replace

import numpy as np

from condenoise.core.adam import OptimizerConfig
from condenoise.core.normalization import Normalizer
from condenoise.core.transforms import get_dihedral_transforms
from condenoise.mcgsm.ascent import Prior
from condenoise.mcgsm.examples import get_example_region
from condenoise.mcgsm.model import Mcgsm


def retrain_predictors(
    prior: Prior, clean: np.ndarray, normalizer: Normalizer, config: OptimizerConfig, seed: int = 0
) -> Prior:
    """Return `prior` with only its predictors A_c retrained on the `clean` image: the oracle experiment of §3.2.

    `normalizer` is the one that is fitted to the noisy image.
    """
    model, _ = prior.model.fit(normalizer.normalize(clean), config, seed, predictors_only=True)
    return replace(prior, model=model)


def fine_tune_model(
    model: Mcgsm, noisy: np.ndarray, mask: np.ndarray, config: OptimizerConfig, seed: int = 0, augment: bool = True
) -> Mcgsm:
    """Train `model` further on a region of an image.

    Parameters
    ----------
    model : Mcgsm
    noisy : ndarray of shape (height, width)
        In the model's gray levels.
    mask : ndarray of bool, of shape (height, width)
        The pixels to train on. If none has a complete neighborhood, `model` is returned.
    config : OptimizerConfig
    seed : int
    augment : bool
        Whether to train on the eight orientations of the region, which the thesis does not do.
    """
    transforms = get_dihedral_transforms()[: None if augment else 1]
    images = [transform(noisy) for transform, _ in transforms]
    masks = [transform(mask) for transform, _ in transforms]
    region = get_example_region(model.neighborhood_width)
    if not any(transformed_mask[region].any() for transformed_mask in masks):
        return model
    return model.fit(images, config, seed, masks)[0]


def compute_tweedie_estimate(
    model: Mcgsm, noisy: np.ndarray, sigma: float, mask: np.ndarray | None = None
) -> np.ndarray:
    """Return E[x | y] = y + σ² ∇ log p(y), with the score averaged over the eight orientations.

    Parameters
    ----------
    model : Mcgsm
        p(y), a model of *noisy* images.
    noisy : ndarray of shape (height, width)
        y, in the model's gray levels.
    sigma : float
        The standard deviation of the noise, in the same units.
    mask : ndarray of bool, of shape (height, width), optional
        The pixels to denoise. The others keep their noisy values.
    """
    scores = [
        inverse(model.compute_score(transform(noisy), mask=None if mask is None else transform(mask)))
        for transform, inverse in get_dihedral_transforms()
    ]
    return noisy + sigma**2 * np.mean(scores, axis=0)
