"""The study's images, as uint8 arrays: those of the papers, public test sets, and the sample data of scikit-image.

The papers' images may not be redistributed. They are read from the directory CONDENOISE_DATA or, if that is unset,
downloaded by pinned URL into the user's cache. In both cases each file must have the SHA-256 in registry.txt.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pooch
import skimage

REGISTRY_PATH = Path(__file__).with_name("registry.txt")
# The bundled image that replaces each of the papers' images when those are unavailable.
FALLBACK_IMAGES = {"barbara": "brick", "boat": "camera", "cameraman": "astronaut", "hill": "coffee", "lena": "chelsea"}
FALLBACK_TRAINING_IMAGES = ("coins", "rocket", "grass", "immunohistochemistry", "clock", "gravel", "moon", "retina")
SKIMAGE_TEST_IMAGES = ("astronaut", "brick", "camera", "chelsea", "coffee", "coins", "grass", "moon", "rocket", "text")
SKIMAGE_COLOR_IMAGES = ("astronaut", "chelsea", "coffee", "rocket")
REAL_NOISE_SETS = ("sidd", "cc15", "fmd")
CLIPS = ("snowboard", "tractor")  # of Set8
TRAINING_TILE_SIZE = 180  # the size of the images in train400
MAX_TILED_SIZE = 5 * TRAINING_TILE_SIZE  # so that no large bundled image dominates the training set
HELD_OUT_COUNT = 16


class ImagesUnavailableError(OSError):
    """A file of the registry is neither in CONDENOISE_DATA nor downloadable."""


def fetch_file(filename: str) -> Path:
    """Return the local path of a file of the registry, such as "classic/boat.png", after verifying its hash.

    Raises
    ------
    ImagesUnavailableError
        If the file can be neither found nor downloaded.
    ValueError
        If its SHA-256 differs from the registry's.
    """
    downloader = _get_downloader()
    data_directory = os.environ.get("CONDENOISE_DATA")
    if not data_directory:
        try:
            return Path(downloader.fetch(filename))
        except OSError as error:
            raise ImagesUnavailableError(
                f"{filename} could not be downloaded ({type(error).__name__}), and CONDENOISE_DATA is not set"
            ) from error
    path = Path(data_directory, filename)
    if not path.is_file():
        raise ImagesUnavailableError(f"CONDENOISE_DATA is {data_directory}, which does not contain {filename}")
    if f"sha256:{pooch.file_hash(path)}" != downloader.registry[filename]:
        raise ValueError(f"{path} has the wrong SHA-256 hash; replace it with {downloader.get_url(filename)}")
    return path


def fetch_all_files() -> None:
    """Call `fetch_file` on every file of the registry."""
    for filename in _list_files():
        fetch_file(filename)


def load_image(name: str) -> np.ndarray:
    """Load an image as gray uint8 (height, width).

    `name` is a test image, such as "boat" or "set12/05"; a bundled one, such as "camera"; or the path of a file.
    """
    return convert_to_gray(load_original(name))


def list_images(test_set: str) -> list[str]:
    """List the names of the images in `test_set`, such as "set12", "bsd68" or "kodak24"."""
    return [filename.removesuffix(".png") for filename in _list_files(f"{test_set}/")]


def load_original(name: str) -> np.ndarray:
    """Load an image as `load_image` does, but a color image as RGB (height, width, 3). Alpha is dropped."""
    if filenames := _list_files(f"classic/{name}." if name in FALLBACK_IMAGES else f"{name}."):
        image = skimage.io.imread(fetch_file(filenames[0]))
    elif Path(name).is_file():
        image = skimage.io.imread(Path(name))
    elif name in skimage.data.__all__:
        image = getattr(skimage.data, name)()
    else:
        raise ValueError(
            f"{name!r} is not one of the test images {', '.join(FALLBACK_IMAGES)}, an image of skimage.data, "
            f"or the path of a file relative to {Path.cwd()}"
        )
    if image.ndim != 2 and (image.ndim != 3 or image.shape[2] > 4):
        raise ValueError(f"{name} must be one gray or color image; its shape is {image.shape}")
    if image.ndim == 3:
        image = image[..., :3] if image.shape[2] >= 3 else image[..., 0]
    return skimage.util.img_as_ubyte(image)


def list_pairs(test_set: str) -> list[str]:
    """List the names of the noisy/clean image pairs in `test_set`."""
    if test_set not in REAL_NOISE_SETS:
        raise ValueError(f"test_set must be one of {REAL_NOISE_SETS}; got {test_set!r}")
    return [Path(name).name for name in list_images(f"{test_set}/noisy")]


def load_pair(test_set: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Load a noisy image and its reference, in that order: RGB for "sidd" and "cc15", gray for "fmd"."""
    return load_original(f"{test_set}/noisy/{name}"), load_original(f"{test_set}/clean/{name}")


def load_clip(clip: str) -> np.ndarray:
    """Load the consecutive RGB frames of a Set8 clip, with shape (frames, height, width, 3)."""
    if clip not in CLIPS:
        raise ValueError(f"clip must be one of {CLIPS}; got {clip!r}")
    return np.stack([load_original(name) for name in list_images(f"set8/{clip}")])


def load_training_split(source: str) -> tuple[np.ndarray, np.ndarray]:
    """Load the training images and the held-out images.

    Parameters
    ----------
    source : {"paper", "bundled"}
        "paper" gives train400. "bundled" gives tiles of FALLBACK_TRAINING_IMAGES, none of which is in FALLBACK_IMAGES.

    Returns
    -------
    training_images : ndarray of uint8, shape (count, 180, 180)
    held_out_images : ndarray of uint8, shape (HELD_OUT_COUNT, 180, 180)
        For scoring models and selecting settings.
    """
    if source == "paper":
        tiles = np.stack([_load_gray_file(filename) for filename in _list_files("train400/")])
    else:
        crops = [load_image(name)[:MAX_TILED_SIZE, :MAX_TILED_SIZE] for name in FALLBACK_TRAINING_IMAGES]
        grids = [skimage.util.view_as_windows(crop, TRAINING_TILE_SIZE, TRAINING_TILE_SIZE) for crop in crops]
        tiles = np.random.default_rng(0).permutation([tile for grid in grids for row in grid for tile in row])
    return tiles[:-HELD_OUT_COUNT], tiles[-HELD_OUT_COUNT:]


def make_held_out_mosaic(source: str, crop_size: int) -> np.ndarray:
    """Tile the central crops of the held-out images of `source` into one image, of size 4 · `crop_size`."""
    _, held_out_images = load_training_split(source)
    return skimage.util.montage([crop_center(image, crop_size) for image in held_out_images])


def crop_center(image: np.ndarray, crop_size: int) -> np.ndarray:
    """Return a view of the central `crop_size` × `crop_size` pixels. A shorter axis is kept whole."""
    top, left = (max(0, (length - crop_size) // 2) for length in image.shape[:2])
    return image[top : top + crop_size, left : left + crop_size]


def convert_to_gray(image: np.ndarray) -> np.ndarray:
    """Convert an RGB image to uint8 luminance. A 2-D image is returned unchanged."""
    return image if image.ndim == 2 else skimage.util.img_as_ubyte(skimage.color.rgb2gray(image))


def _load_gray_file(filename: str) -> np.ndarray:
    return convert_to_gray(skimage.io.imread(fetch_file(filename)))


def _list_files(prefix: str = "") -> list[str]:
    return sorted(filename for filename in _get_downloader().registry if filename.startswith(prefix))


def _get_downloader() -> pooch.Pooch:
    return _create_downloader(REGISTRY_PATH, pooch.os_cache("condenoise"))


@cache
def _create_downloader(registry_path: Path, cache_directory: Path) -> pooch.Pooch:
    downloader = pooch.create(path=cache_directory, base_url="")
    downloader.load_registry(registry_path)
    return downloader
