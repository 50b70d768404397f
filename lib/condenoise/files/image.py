"""The image model: one image or stack of a file, with the metadata that is needed to write it back."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from condenoise._utils import validation
from condenoise.files.errors import AmbiguousAxesError, UnsupportedFormatError
from condenoise.files.memmap import allocate_array, copy_array

type ColorSpace = Literal["gray", "RGB", "CMYK"]
type Role = Literal["image", "thumbnail", "mask"]

COLOR_CHANNEL_COUNTS: dict[ColorSpace, int] = {"gray": 1, "RGB": 3, "CMYK": 4}
MAX_DENSITY_RATIO_TERM = 65535  # every format can store it
METADATA_NAMES = {  # by the field of Picture, for the message about what an output lacks
    "icc_profile": "the color profile",
    "exif": "EXIF",
    "orientation": "the orientation",
    "dpi": "the pixel size",
    "density_ratio": "the aspect ratio of the pixels",
    "is_min_white": "the polarity (min-is-white)",
    "no_data_range": "the no-data value",
}
OPAQUE = 255  # the alpha of an opaque palette entry


@dataclass(frozen=True, eq=False)
class Picture:
    """One image or stack of a file. `pixels` is the part of it to denoise.

    Attributes
    ----------
    samples : ndarray
        The array that the file stores, including alpha.
    axes : str
        One letter for each axis of `samples`: Y and X for the plane, S for color and alpha, C for other channels, and
        any other letter for a stack axis. It is empty if the array may be a color image as well as a stack.
    color_space : {"gray", "RGB", "CMYK"}
        The meaning of the first samples along S.
    packed_bit_depth : int, optional
        The bits per sample, if that is fewer than the dtype has.
    alpha_channel_count : int
        The number of alpha channels, which are the last samples along S.
    is_premultiplied : bool
        Whether the colors are multiplied by the first alpha channel.
    is_min_white : bool
        Whether higher gray values are darker. `samples` has the values of the file either way.
    palette : ndarray, shape (entry count, 4), optional
        The 8-bit RGBA color of each value of `samples`.
    role : {"image", "thumbnail", "mask"}
        Thumbnails and masks are not denoised.
    icc_profile, exif : bytes, optional
        The color profile, and the EXIF block without JPEG's prefix.
    orientation : int
        The EXIF orientation, from 1 to 8. `samples` is never rotated.
    dpi : tuple of float, optional
        Pixels per inch along X and Y.
    density_ratio : tuple of int, optional
        Pixels per unknown unit along X and Y, if they differ and there is no `dpi`.
    no_data_range : tuple of float, optional
        The lowest and highest of the values that mark a pixel as invalid. Such pixels are never changed.
    history : tuple of str
        One line for each operation that has changed the pixels. A format that has a field for this records them.
    format_name : str
        The format that the image was read from.
    format_metadata
        Whatever else that format's writer needs to restore the file.
    format_metadata_names : tuple of str
        Names the contents of `format_metadata`, which other formats omit.
    unsupported_metadata_names : tuple of str
        Names the metadata that every format omits.
    """

    samples: np.ndarray
    axes: str
    color_space: ColorSpace = "gray"
    packed_bit_depth: int | None = None
    alpha_channel_count: int = 0
    is_premultiplied: bool = False
    is_min_white: bool = False
    palette: np.ndarray | None = None
    role: Role = "image"
    icc_profile: bytes | None = None
    exif: bytes | None = None
    orientation: int = 1
    dpi: tuple[float, float] | None = None
    density_ratio: tuple[int, int] | None = None
    no_data_range: tuple[float, float] | None = None
    history: tuple[str, ...] = ()
    format_name: str = ""
    format_metadata: Any = None
    format_metadata_names: tuple[str, ...] = ()
    unsupported_metadata_names: tuple[str, ...] = ()

    @classmethod
    def of(cls, array: ArrayLike, channel_axis: int | None = None) -> Picture:
        """Wrap an array, without copying it.

        Parameters
        ----------
        array : array_like
            Its axes mean the same as in `condenoise.denoise`.
        channel_axis : int, optional
            The axis of the channels. Three channels on the last axis are RGB.
        """
        samples = np.asarray(array)
        axes = "" if validation.may_be_color(samples.shape) else make_gray_axes(samples.ndim)
        return cls(samples, axes).with_channel_axis(channel_axis)

    def with_channel_axis(self, channel_axis: int | None) -> Picture:
        """Return this image with `channel_axis` as its channels, if it is a stack that has none."""
        if channel_axis is None or self.samples.ndim < 3 or self._channel_letter:
            return self
        index = normalize_axis_index(channel_axis, self.samples.ndim, "channel axis")
        other_axes = make_gray_axes(self.samples.ndim - 1)
        if index < len(other_axes):
            return replace(self, axes=f"{other_axes[:index]}C{other_axes[index:]}")
        is_rgb = self.samples.shape[-1] == COLOR_CHANNEL_COUNTS["RGB"]
        return replace(self, axes=f"{other_axes}S", color_space="RGB" if is_rgb else "gray")

    @property
    def bit_depth(self) -> int:
        """The bits per sample in the file."""
        return self.packed_bit_depth or (1 if self.samples.dtype == bool else 8 * self.samples.itemsize)

    @property
    def channels_last(self) -> np.ndarray:
        """A view of `samples` with the axes (stack…, Y, X, channels), even if there is one channel."""
        if not self.axes:
            raise AmbiguousAxesError(self.samples.shape)
        sort_keys = {"Y": 1, "X": 2, self._channel_letter: 3}
        axis_order = np.argsort([sort_keys.get(letter, 0) for letter in self.axes], kind="stable")
        view = self.samples.transpose(axis_order)
        return view if self._channel_letter else view[..., None]

    @property
    def pixels(self) -> np.ndarray:
        """A view of `samples` without alpha, with the axes (stack…, Y, X) and then the channels if there are any."""
        view = self.channels_last[..., : -self.alpha_channel_count or None]
        return view[..., 0] if view.shape[-1] == 1 else view

    @property
    def channel_axis(self) -> int | None:
        """The channel axis of `pixels`: -1, or None if it has none."""
        return -1 if self.pixels.ndim == self.channels_last.ndim else None

    def with_pixels(self, pixels: np.ndarray) -> Picture:
        """Return a copy of this image with other pixels.

        Parameters
        ----------
        pixels : ndarray
            In the shape of `self.pixels`. The copy has their dtype. They are clipped to a packed bit depth. Integer
            colors are clipped to premultiplied alpha, unless this image has colors that exceed it.
        """
        packed_bit_depth = None if pixels.dtype.kind == "f" else self.packed_bit_depth
        result = replace(self, samples=copy_array(self.samples, pixels.dtype), packed_bit_depth=packed_bit_depth)
        result.pixels[...] = pixels
        if packed_bit_depth:
            result.pixels.clip(0, 2**packed_bit_depth - 1, out=result.pixels)
        if self.is_premultiplied and pixels.dtype.kind != "f" and np.less_equal(*self._get_colors_and_alpha()).all():
            colors, alpha = result._get_colors_and_alpha()
            np.minimum(colors, alpha, out=colors)
        return result

    def find_no_data(self, values: np.ndarray) -> np.ndarray:
        """Return the mask of the `values` that are within `no_data_range`."""
        mask = allocate_array(values.shape, bool)
        if self.no_data_range:
            lowest, highest = self.no_data_range
            for index in np.ndindex(values.shape[:-2]):
                mask[index] = (lowest <= values[index]) & (values[index] <= highest)
        return mask

    def convert_to_min_black(self) -> Picture:
        """Return an image of the same appearance in which higher values are lighter."""
        if not self.is_min_white:
            return self
        result = replace(self, samples=copy_array(self.samples), is_min_white=False)
        invert = np.negative if self.samples.dtype.kind == "f" else np.invert
        invert(self.pixels, out=result.pixels)
        if self.packed_bit_depth:
            np.bitwise_and(result.samples, 2**self.packed_bit_depth - 1, out=result.samples)
        return result

    def expand_palette(self) -> Picture:
        """Return this image with 8-bit RGB or RGBA colors instead of palette indices, or itself if it has none."""
        if self.palette is None:
            return self
        alpha_channel_count = int(self.has_transparent_palette)
        colors = self.palette[:, : 3 + alpha_channel_count]
        return replace(
            self,
            samples=colors[self.samples.astype(np.uint16)],
            axes=f"{self.axes}S",
            color_space="RGB",
            packed_bit_depth=None,
            alpha_channel_count=alpha_channel_count,
            palette=None,
        )

    looked_up = expand_palette  # the documented name

    @property
    def has_transparent_palette(self) -> bool:
        """Whether there is a palette with an entry whose alpha is below OPAQUE."""
        return self.palette is not None and bool(self.palette[:, 3].min() < OPAQUE)

    @property
    def _channel_letter(self) -> str:
        return next((letter for letter in "SC" if letter in self.axes), "")

    def _get_colors_and_alpha(self) -> tuple[np.ndarray, np.ndarray]:
        """Return views of the color channels and of the first alpha channel."""
        view = self.channels_last
        return view[..., : COLOR_CHANNEL_COUNTS[self.color_space]], view[..., -self.alpha_channel_count, None]


def compute_checksum(samples: np.ndarray) -> bytes:
    """Return a digest of the shape, dtype and values of `samples`, by which a writer detects that they have changed."""
    digest = hashlib.sha256(f"{samples.shape}{samples.dtype}".encode())
    digest.update(np.ascontiguousarray(samples).data)
    return digest.digest()


def compute_density_ratio(x_density: float, y_density: float) -> tuple[int, int] | None:
    """Return `Picture.density_ratio` for these pixels per unit, or None if the pixels are square or one is zero."""
    if not x_density or not y_density:
        return None
    ratio = Fraction(min(x_density, y_density) / max(x_density, y_density)).limit_denominator(MAX_DENSITY_RATIO_TERM)
    if ratio in (0, 1):
        return None
    return (ratio.numerator, ratio.denominator) if x_density < y_density else (ratio.denominator, ratio.numerator)


def get_single_image(images: Sequence[Picture], format_name: str) -> Picture:
    """Return the only image other than thumbnails, for a format that stores one."""
    full_images = [image for image in images if image.role != "thumbnail"]
    if len(full_images) != 1:
        raise UnsupportedFormatError(format_name, f"{len(full_images)} separate images")
    return full_images[0]


def get_single_plane(image: Picture, format_name: str) -> np.ndarray:
    """Return the samples as (Y, X, channels), for a format that stores one gray or color plane."""
    if image.samples.ndim < 2:
        raise UnsupportedFormatError(format_name, "a sequence", ".npy")
    *stack_shape, height, width, channel_count = image.channels_last.shape
    if math.prod(stack_shape) > 1:
        raise UnsupportedFormatError(format_name, f"a stack of {math.prod(stack_shape)} planes")
    color_channel_count = channel_count - image.alpha_channel_count
    if image.alpha_channel_count > 1 or color_channel_count != COLOR_CHANNEL_COUNTS[image.color_space]:
        raise UnsupportedFormatError(format_name, f"{channel_count} channels that are not colors")
    return image.channels_last.reshape(height, width, channel_count)


def make_gray_axes(axis_count: int) -> str:
    """Return `Picture.axes` for a plane, or a stack of planes, without channels."""
    return ("Q" * axis_count + "YX")[-axis_count:]
