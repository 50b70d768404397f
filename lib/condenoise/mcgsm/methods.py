"""The thesis's methods as `Denoiser`s. TensorFlow is imported only once the arguments are known to be valid."""

from dataclasses import dataclass
from pathlib import Path

from condenoise._utils import validation
from condenoise.core.gaussian import GaussianDenoiser
from condenoise.denoiser import PlaneDenoiser


@dataclass
class McgsmDenoiser(GaussianDenoiser):
    """`method="mcgsm"`: `steps` steps of gradient ascent under the prior in the weights file `prior`."""

    description = "MAP estimation under an MCGSM prior"
    needs_papers_extra = True

    steps: int | None = None
    prior: Path | str | None = None

    def build_gaussian_denoiser(self, sigma: float) -> PlaneDenoiser:
        step_count = None if self.steps is None else validation.check_integer("steps", self.steps, 1)
        from condenoise.mcgsm.ascent import DEFAULT_PRIOR_PATH, Prior

        prior = Prior.load(self.prior or DEFAULT_PRIOR_PATH)
        return lambda plane: prior.denoise(plane, sigma, step_count)


@dataclass
class McgsmClustersDenoiser(GaussianDenoiser):
    """`method="mcgsm_clusters"`: `denoise_by_clusters` with at most `clusters` clusters.

    `prior` is the weights file of a model of images with noise of sigma 25, not of clean images.
    """

    description = "Tweedie's formula under an MCGSM adapted to each cluster of similar regions"
    needs_papers_extra = True

    clusters: int | None = None
    prior: Path | str | None = None

    def build_gaussian_denoiser(self, sigma: float) -> PlaneDenoiser:
        cluster_count = None if self.clusters is None else validation.check_integer("clusters", self.clusters, 1)
        from condenoise.mcgsm.clusters import DEFAULT_NOISY_MODEL_PATH, denoise_by_clusters
        from condenoise.mcgsm.model import Mcgsm

        noisy_model = Mcgsm.load(self.prior or DEFAULT_NOISY_MODEL_PATH)
        return lambda plane: denoise_by_clusters(noisy_model, plane, sigma, cluster_count, self.task.seed)
