"""The rotation of an image's channels that concentrates its detail in the first."""

import numpy as np

SAMPLE_SIZE = 2**16  # pixels
MIN_SIZE = 8  # along each axis
DIFFERENCE_LAG = 3  # pixels
MIN_INDEPENDENT_VARIANCE = 0.7  # independent noise gives each axis a variance of at least 1, up to sampling error
MIN_VARIANCE = 1e-4


def compute_principal_axes(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows that mix the channels of `image`, each with noise of sigma 1; and sigma along each row.

    That sigma is 1 if the channels' noise is independent. Where an axis has less variance than that, as in gray stored
    as color, the channels share their noise, and the remainder is on the first axis.
    """
    channel_count, height, width = image.shape
    if channel_count == 1 or min(height, width) < MIN_SIZE:
        return np.eye(channel_count, dtype=np.float32), np.ones(channel_count)
    rows = image[:, :: max(1, height * width // SAMPLE_SIZE)]
    differences = (rows[..., DIFFERENCE_LAG:] - rows[..., :-DIFFERENCE_LAG]).reshape(channel_count, -1).astype(float)
    eigenvalues, axes = np.linalg.eigh(differences @ differences.T / (2 * differences.shape[1]))
    eigenvalues = eigenvalues[::-1]
    variances = np.where(eigenvalues < MIN_INDEPENDENT_VARIANCE, eigenvalues.clip(MIN_VARIANCE), 1)
    variances[0] = channel_count - variances[1:].sum() if eigenvalues[0] > 1 else 1
    return axes.T[::-1].astype(np.float32), np.sqrt(variances)
