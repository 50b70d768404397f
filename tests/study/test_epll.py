import numpy as np
import pytest
from scipy import stats
from skimage import data

from study.epll import PENALTY_FACTORS, PatchMixture, denoise_epll, train_patch_mixture
from study.experiments import add_gaussian_noise
from study.metrics import compute_clipped_psnr

CAMERA = data.camera()[100:164, 200:271]


@pytest.fixture(scope="module")
def mixture():
    return train_patch_mixture(data.coins()[None], component_count=4, pass_count=4, batch_size=3000)


def denoise_patch_by_patch(mixture, noisy, sigma):
    """Half-quadratic splitting on every patch, with SciPy's densities."""
    estimate = noisy
    for factor in PENALTY_FACTORS:
        covariances = mixture.covariances + sigma**2 / factor * np.eye(64)
        densities = [stats.multivariate_normal(cov=covariance) for covariance in covariances]
        total, count = np.zeros((2, *noisy.shape))
        for row, column in np.ndindex(noisy.shape[0] - 7, noisy.shape[1] - 7):
            window = np.s_[row : row + 8, column : column + 8]
            centered = estimate[window].ravel() - estimate[window].mean()
            k = np.argmax(np.log(mixture.weights) + [density.logpdf(centered) for density in densities])
            restored = mixture.covariances[k] @ np.linalg.solve(covariances[k], centered)
            total[window] += restored.reshape(8, 8) + estimate[window].mean()
            count[window] += 1
        estimate = (noisy + factor * total / count) / (1 + factor)
    return estimate


def test_stride_1_matches_the_patch_by_patch_version(mixture):
    noisy = add_gaussian_noise(CAMERA[30:42, 40:55], 20)
    np.testing.assert_allclose(
        denoise_epll(mixture, noisy, 20, 1), denoise_patch_by_patch(mixture, noisy, 20), atol=0.01
    )


def test_default_stride_covers_every_pixel_and_loses_little(mixture):
    noisy = add_gaussian_noise(CAMERA, 20)
    psnr = compute_clipped_psnr(CAMERA, denoise_epll(mixture, noisy, 20))
    assert psnr > compute_clipped_psnr(CAMERA, noisy) + 5
    assert psnr > compute_clipped_psnr(CAMERA, denoise_epll(mixture, noisy, 20, stride=1)) - 0.3


def test_training_recovers_the_weights_and_variances_of_the_source():
    deviations = np.array([5, 5, 5, 40])[:, None, None]
    images = deviations * np.random.default_rng(0).standard_normal((4, 100, 100))
    fitted = train_patch_mixture(images, component_count=2, pass_count=16, batch_size=3000)
    np.testing.assert_allclose(fitted.weights, [0.75, 0.25], atol=0.02)
    np.testing.assert_allclose(np.trace(fitted.covariances, axis1=1, axis2=2) / 63, [25, 1600], rtol=0.05)


def test_saved_mixture_is_loaded_unchanged(mixture, tmp_path):
    mixture.save(tmp_path / "mixture.npz")
    loaded = PatchMixture.load(tmp_path / "mixture.npz")
    np.testing.assert_array_equal(loaded.weights, mixture.weights)
    np.testing.assert_allclose(loaded.covariances, mixture.covariances, rtol=1e-4, atol=1e-3)
