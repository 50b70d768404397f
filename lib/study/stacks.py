"""Test cases for stack denoising: five planes with Gaussian noise, scored on the middle plane."""

import zlib

import numpy as np

from condenoise.noise import Gaussian
from study import images

PLANE_COUNT = 5
MIDDLE_INDEX = PLANE_COUNT // 2
SIGMA = 30
CROP_SIZE = 384
KINDS = ("static", "moving", "unrelated")
SCENES = {"paper": images.CLIPS, "bundled": ("astronaut", "coffee")}  # the sources of the middle plane
UNRELATED_IMAGES = {
    "paper": ("kodak24/kodim01", "kodak24/kodim05", "kodak24/kodim13", "kodak24/kodim23"),
    "bundled": ("rocket", "immunohistochemistry", "retina", "hubble_deep_field"),
}
PAN_STEP = 3  # pixels per plane along both axes: bundled images have no clips, so their motion is a translation


def make_case(
    kind: str, scene: str, crop_size: int = CROP_SIZE, color: bool = False, sigma: float = SIGMA, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return the noisy and the clean float stack, with shape (PLANE_COUNT, crop_size, crop_size), plus 3 if `color`.

    `scene` is a clip, or the name or path of a still image, whose shorter side limits `crop_size`. The noise is
    unclipped. The middle plane and its noise do not depend on `kind`, so the cases of one scene differ only in the
    neighboring planes.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}; got {kind!r}")
    if not 0 < crop_size <= CROP_SIZE:
        raise ValueError(f"crop_size must be from 1 to {CROP_SIZE}; got {crop_size}")
    planes = _load_frames(scene)
    middle_plane = planes[MIDDLE_INDEX]
    if kind == "static":
        planes = [middle_plane] * PLANE_COUNT
    elif kind == "unrelated":
        names = UNRELATED_IMAGES["paper" if scene in images.CLIPS else "bundled"]
        planes = [images.load_original(name) for name in names]
        planes.insert(MIDDLE_INDEX, middle_plane)
    crops = [images.crop_center(plane, min(crop_size, *middle_plane.shape[:2])) for plane in planes]
    clean = np.stack(crops if color else [images.convert_to_gray(crop) for crop in crops]).astype(float)
    return Gaussian(sigma).corrupt(clean, zlib.crc32(scene.encode()) + seed), clean


def _load_frames(scene: str) -> list[np.ndarray]:
    """Load the middle PLANE_COUNT frames of a clip, or translate a still image by PAN_STEP pixels per frame."""
    if scene in images.CLIPS:
        frames = images.load_clip(scene)
        first_index = (len(frames) - PLANE_COUNT) // 2
        return list(frames[first_index : first_index + PLANE_COUNT])
    image = images.load_original(scene)
    return [np.roll(image, PAN_STEP * (index - MIDDLE_INDEX), axis=(0, 1)) for index in range(PLANE_COUNT)]
