"""The test images of a run."""

from dataclasses import dataclass

import numpy as np

from study import images

FULL_CROP_SIZE = 512
QUICK_CROP_SIZE = 96


@dataclass(frozen=True)
class RunData:
    """Loads the test images of a run.

    Attributes
    ----------
    source : {"paper", "bundled"}
        The papers' images, or the sample data of scikit-image.
    crop_size : int
        The maximum height and width of a test image, in pixels.
    """

    source: str
    crop_size: int

    def resolve_names(self, *names: str) -> list[str]:
        """Return `names`. If `source` is "bundled", each of the papers' images is replaced by its fallback image."""
        return [name if self.source == "paper" else images.FALLBACK_IMAGES.get(name, name) for name in map(str, names)]

    def load_image(self, name: str, max_size: int | None = None) -> np.ndarray:
        """Load a gray uint8 image by name or path, and crop its center to at most `crop_size` and `max_size`."""
        return images.crop_center(images.load_image(name), min(self.crop_size, max_size or self.crop_size))
