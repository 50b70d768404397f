"""Inference with the symbol network, on an image of any size."""

from itertools import product

import numpy as np

from condenoise.denoiser import DEFAULT_TILE_SIZE
from condenoise.pretrained.runtime import SIZE_MULTIPLE, TILE_MARGIN, run_network
from condenoise.pretrained.symbol_features import build_symbol_features, get_slots
from condenoise.pretrained.tiles import split_into_tiles

PHASE_COUNT = 8  # one pixel in this many is hidden in each pass


def predict_symbol_logits(
    noisy: np.ndarray, channel: np.ndarray, hide_center: bool, tile_size: int = DEFAULT_TILE_SIZE
) -> np.ndarray:
    """Return (height, width, clean symbols): log p(x | the other pixels), up to a constant.

    With `hide_center`, each pixel's logits come from a pass that hides it, so they are exactly independent of it.
    Without, they are the mean over two orientations.
    """
    logits = np.zeros((*noisy.shape, len(channel)), np.float32)
    passes = product(
        split_into_tiles(noisy.shape, tile_size, TILE_MARGIN, SIZE_MULTIPLE), range(PHASE_COUNT if hide_center else 2)
    )
    for (inner, outer, crop), phase in list(passes):
        rows, columns = np.ogrid[outer]
        hidden_mask = hide_center & ((3 * rows + phase) % PHASE_COUNT == columns % PHASE_COUNT)
        features = build_symbol_features(noisy[outer], channel, hidden_mask)
        output = np.moveaxis(run_network("symbols", features, phase)[get_slots(len(channel))], 0, -1)[crop]
        if hide_center:
            logits[inner][hidden_mask[crop]] = output[hidden_mask[crop]]
        else:
            logits[inner] += output / 2
    return logits
