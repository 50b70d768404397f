"""The comparison figure."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from condenoise import files
from condenoise.files import FileError, Picture
from tests.condenoise.files.helpers import (
    make_random_array,
    read_single_image,
)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_crop_is_positioned_in_the_displayed_image(tmp_path, orientation):
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    Image.fromarray(make_random_array(24, 32)).save(tmp_path / "in.png", exif=tags)
    with Image.open(tmp_path / "in.png") as stored:
        displayed = Picture.of(np.array(ImageOps.exif_transpose(stored)))
    image = read_single_image(tmp_path / "in.png")
    top_right = {"zoom": 4, "center": (0, 1)}
    assert files.comparison(image, image, **top_right) == files.comparison(displayed, displayed, **top_right)


def test_min_is_white_is_drawn_as_it_appears():
    min_white = Picture(make_random_array(16, 16), "YX", is_min_white=True)
    min_black = Picture.of(255 - min_white.samples)
    assert files.comparison(min_white, min_white) == files.comparison(min_black, min_black)


def test_sequence_is_rejected():
    sequence = Picture.of(np.arange(9))
    with pytest.raises(FileError, match="not a sequence"):
        files.comparison(sequence, sequence)
