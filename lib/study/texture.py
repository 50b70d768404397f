"""How much of an image's texture a denoiser keeps. Edges are left out, since denoisers keep them far better."""

import numpy as np
from scipy import ndimage

DETAIL_BLUR_SIGMA = 1.5  # pixels; fine detail is what this blur removes
DETAIL_POOLING_SIGMA = 4  # pixels
EDGE_BLUR_SIGMA = 2  # pixels; an edge is a gradient that this blur does not remove
EDGE_WINDOW_SIZE = 7  # pixels
EDGE_FRACTION = 1 / 3  # of the image
TEXTURE_FRACTION = 0.25  # of the image
TEXTURE_MARGIN = 0.05  # two values of "texture_kept" that are closer count as equal


def extract_detail(image: np.ndarray) -> np.ndarray:
    """Return `image` minus its Gaussian blur of `DETAIL_BLUR_SIGMA`."""
    return image - ndimage.gaussian_filter(image.astype(float), DETAIL_BLUR_SIGMA)


def compute_texture_mask(clean: np.ndarray) -> np.ndarray:
    """Return the mask of the `TEXTURE_FRACTION` of `clean` with the most fine detail, away from its edges.

    The edges are the `EDGE_FRACTION` of the pixels with the largest gradient of the blurred image nearby.
    """
    gradient = ndimage.gaussian_gradient_magnitude(clean.astype(float), EDGE_BLUR_SIGMA)
    edge_strength = ndimage.maximum_filter(gradient, EDGE_WINDOW_SIZE)
    is_edge = edge_strength > np.quantile(edge_strength, 1 - EDGE_FRACTION)
    detail_magnitude = ndimage.gaussian_filter(np.abs(extract_detail(clean)) * ~is_edge, DETAIL_POOLING_SIGMA)
    detail_magnitude[is_edge] = 0
    return detail_magnitude > np.quantile(detail_magnitude, 1 - TEXTURE_FRACTION)


def measure_texture(clean: np.ndarray, estimate: np.ndarray) -> dict[str, float]:
    """Compare the fine detail d̂ of `estimate` with the fine detail d of `clean`, within `compute_texture_mask`.

    Parameters
    ----------
    clean, estimate : ndarray of shape (height, width)

    Returns
    -------
    metrics : dict
        "texture_kept" is ⟨d̂, d⟩ / ⟨d, d⟩: 1 if the texture is preserved, and 0 if it is removed. The noisy image also
        has 1, so "texture_correlation", ⟨d̂, d⟩ / ‖d̂‖ ‖d‖, tells texture from residual noise. Both are NaN if `clean`
        has no texture.
    """
    mask = compute_texture_mask(clean)
    clean_detail = extract_detail(clean)[mask]
    estimated_detail = extract_detail(estimate)[mask]
    product = estimated_detail @ clean_detail
    with np.errstate(invalid="ignore"):
        return {
            "texture_kept": float(product / (clean_detail @ clean_detail)),
            "texture_correlation": float(product / np.linalg.norm(clean_detail) / np.linalg.norm(estimated_detail)),
        }
