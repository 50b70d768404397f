"""The input of the symbol network, whose output is log p(x | the other pixels) up to a constant."""

import numpy as np

SLOT_COUNT = 8  # the size of the largest clean alphabet that the network reads
BIAS_FEATURE = 0.3  # a constant input, as the network has no biases


def get_slots(alphabet_size: int) -> slice:
    """The middle slots represent an alphabet of `alphabet_size` symbols."""
    return slice((SLOT_COUNT - alphabet_size) // 2, (SLOT_COUNT + alphabet_size) // 2)


def build_symbol_features(noisy: np.ndarray, channel: np.ndarray, hidden_mask: np.ndarray) -> np.ndarray:
    """(SLOT_COUNT + 1, height, width): the posterior of each pixel under a uniform prior, less that prior.

    It is zero at the pixels in `hidden_mask`. The last feature is BIAS_FEATURE.
    """
    table = np.zeros((SLOT_COUNT + 1, channel.shape[1] + 1), np.float32)
    table[get_slots(len(channel)), :-1] = channel / channel.sum(axis=0).clip(1e-12) - 1 / len(channel)
    table[-1] = BIAS_FEATURE
    return table.take(np.where(hidden_mask, -1, noisy), axis=1)
