"""The default method for continuous noise that a model describes exactly: it is made white, for the gray network."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import grey_opening

from condenoise._utils.arrays import saturate_cast
from condenoise.core.gaussian import MAX_CONTRAST
from condenoise.noise import Correlated, Gaussian, PoissonGaussian
from condenoise.pretrained.correlated import list_white_subgrids, remove_stripes
from condenoise.pretrained.gray_network import apply_gray_network
from condenoise.pretrained.stabilizer import VarianceStabilizer
from condenoise.pretrained.white_noise import remove_white_noise

type ModeledNoise = Gaussian | PoissonGaussian | Correlated

# An invalid area this wide keeps its mirrored values, beside which the network does better than beside missing pixels.
MIN_HOLE_SIZE = 4


def remove_modeled_noise(
    image: np.ndarray,
    models: Sequence[ModeledNoise],
    neighbors: Sequence[np.ndarray],
    tile_size: int,
    *,
    invalid_mask: np.ndarray | None = None,
    impulse_mask: np.ndarray | None = None,
) -> np.ndarray:
    """Return the estimate of `image`, (channels, height, width), in its dtype. A noise-free channel is unchanged.

    The channels are denoised jointly, and with the `neighbors` of a stack, unless there is an `impulse_mask`. Both
    masks have the shape of `image`.
    """
    frames = [list(map(_remove_model_stripes, frame, models, strict=True)) for frame in (image, *neighbors)]
    stabilizers = {}
    for index, (plane, model) in enumerate(zip(frames[0], models, strict=True)):
        white_model = Gaussian(model.sigma) if isinstance(model, Correlated) else model
        known_values = plane if impulse_mask is None or impulse_mask[index].all() else plane[~impulse_mask[index]]
        if white_model.sigma or (isinstance(white_model, PoissonGaussian) and white_model.gain):
            stabilizer = VarianceStabilizer.fit(known_values, white_model)
            if 0 < np.ptp(stabilizer.transform(np.array(stabilizer.value_range))) < MAX_CONTRAST:
                stabilizers[index] = stabilizer

    estimates = {}
    if stabilizers:
        stable = np.stack([[stabilizers[index].transform(frame[index]) for index in stabilizers] for frame in frames])
        if impulse_mask is None:
            blur = max(model.blur if isinstance(model, Correlated) else 0 for model in models)
            estimates = dict(zip(stabilizers, _denoise_subgrids(stable, blur, invalid_mask, tile_size), strict=True))
        else:
            for index, plane in zip(stabilizers, stable[0], strict=True):
                estimates[index] = apply_gray_network(plane, 1, impulse_mask[index], tile_size=tile_size)
        del stable
    result = np.empty_like(image)
    for index, plane in enumerate(frames[0]):
        values = stabilizers[index].invert(estimates[index], plane) if index in estimates else plane
        result[index] = saturate_cast(values, image.dtype)
    return result


def _denoise_subgrids(frames: np.ndarray, blur: float, invalid_mask: np.ndarray | None, tile_size: int) -> np.ndarray:
    """Return the estimate of the first of `frames`, (frames, channels, height, width), which it overwrites."""
    missing_mask = None
    if invalid_mask is not None:
        shared_mask = np.logical_and.reduce(invalid_mask)
        missing_mask = shared_mask & ~grey_opening(shared_mask, MIN_HOLE_SIZE)
    for box in list_white_subgrids(frames.shape[2:], blur):
        noisy, *neighbors = frames[:, :, *box]
        subgrid_mask = None if missing_mask is None else missing_mask[box]
        noisy[...] = remove_white_noise(noisy, neighbors, tile_size, subgrid_mask)
    return frames[0].copy()  # a view would keep the neighbors in memory


def _remove_model_stripes(plane: np.ndarray, model: ModeledNoise) -> np.ndarray:
    if isinstance(model, Correlated) and (model.rows or model.columns):
        return remove_stripes(plane, model.rows, model.columns)
    return plane
