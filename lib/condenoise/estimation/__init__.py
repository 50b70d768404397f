"""The noise of an image, from the image alone. docs/estimation.md says how it is decided."""

from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from condenoise._utils.containers import is_dask_array, unwrap_data_array
from condenoise._utils.invalid import NoisyChannels
from condenoise.estimation.sampling import Subgrid, find_subgrids
from condenoise.noise import Noise


@overload
def estimate_noise(image: ArrayLike, *, channel_axis: None = None, mask: ArrayLike | None = None) -> Noise: ...
@overload
def estimate_noise(image: ArrayLike, *, channel_axis: int | str, mask: ArrayLike | None = None) -> list[Noise]: ...
def estimate_noise(
    image: ArrayLike, *, channel_axis: int | str | None = None, mask: ArrayLike | None = None
) -> Noise | list[Noise]:
    """Return the noise model that best explains `image`, in the image's own units.

    The model is `Gaussian`, `PoissonGaussian`, `SaltPepper`, `Mixed`, `Correlated`, `CameraNoise`, `Symmetric`,
    `BinaryChannel` or `Specks`. It describes the noise before any clipping. `Gaussian(0)` means that none was found.

    Parameters
    ----------
    image : array_like
        One axis is a sequence and two are an image. Leading axes beyond those are a stack, which gets one model.
        A Dask array is read chunk by chunk.
    channel_axis : int or str, optional
        The axis of the channels, if any, as in `denoise`.
    mask : array_like of bool, optional
        True where a pixel is invalid, as in `denoise`.

    Returns
    -------
    noise : Noise or list of Noise
        With `channel_axis`, a list with one model for each channel.

    Examples
    --------
    >>> import numpy as np
    >>> from condenoise import Gaussian
    >>> ramp = np.add.outer(np.arange(256.0), np.arange(256.0))
    >>> round(estimate_noise(Gaussian(10).corrupt(ramp)).sigma)
    10
    >>> print(estimate_noise(ramp))
    no noise
    """
    image, channel_axis, mask = unwrap_data_array(image, channel_axis, mask)
    if is_dask_array(image):
        from condenoise._utils.lazy_channels import LazyChannels

        channels = LazyChannels.from_image(image, channel_axis, mask).pixels
    else:
        channels = NoisyChannels.from_image(image, channel_axis, mask).pixels
    models = estimate_channel_noise(channels, find_subgrids(channels))
    return models[0] if channel_axis is None else models


def estimate_channel_noise(channels: np.ndarray, subgrids: list[Subgrid]) -> list[Noise]:
    """`estimate_noise` for finite `channels`, whose first axis is the channel axis, and their `subgrids`."""
    from condenoise.estimation.identify import identify_noise  # SciPy and ONNX Runtime are slow to import

    return identify_noise(subgrids[0].select_pixels(channels) if subgrids else channels)
