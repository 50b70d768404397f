"""The dihedral group of the square: the eight rotations and reflections of an image's first two axes."""

from collections.abc import Callable
from functools import partial

import numpy as np

type Transform = Callable[[np.ndarray], np.ndarray]


def get_dihedral_transforms() -> list[tuple[Transform, Transform]]:
    """Return the eight pairs (transform, inverse). Even indices are rotations, and odd indices are reflections."""
    pairs: list[tuple[Transform, Transform]] = []
    for rotation_count in range(4):
        reflect = partial(_reflect_image, rotation_count=rotation_count)
        pairs.append((partial(np.rot90, k=rotation_count), partial(np.rot90, k=-rotation_count)))
        pairs.append((reflect, reflect))
    return pairs


def _reflect_image(image: np.ndarray, rotation_count: int) -> np.ndarray:
    return np.rot90(image, rotation_count).swapaxes(0, 1)
