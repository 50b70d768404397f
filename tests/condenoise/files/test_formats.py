"""Conversion between formats."""

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from condenoise import files
from condenoise.files import FileError, Picture
from tests.condenoise.files.helpers import (
    PROFILE,
    assert_same_array,
    copy_file,
    make_ramp,
    make_random_array,
    read_single_image,
)


@pytest.mark.parametrize("after", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("before", [".jpg", ".png", ".tif"])
def test_orientation_profile_and_pixel_size_are_preserved(tmp_path, before, after):
    source = tmp_path / f"in{before}"
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = 6
    Image.fromarray(make_ramp(16, 24, 3)).save(source, exif=tags, icc_profile=PROFILE, dpi=(300, 150))
    with Image.open(copy_file(source, f"out{after}")) as image:
        assert image.info["icc_profile"] == PROFILE
        assert [float(dpi) for dpi in image.info["dpi"]] == pytest.approx([300, 150], abs=0.02)
        image.load()
        np.testing.assert_allclose(
            np.array(ImageOps.exif_transpose(image), int), np.rot90(make_ramp(16, 24, 3), -1), atol=6
        )


def test_omitted_metadata_is_reported(tmp_path):
    tifffile.imwrite(
        tmp_path / "in.tif", make_random_array(9, 9), iccprofile=PROFILE, resolution=(72, 72), datetime=True
    )
    images = files.read(tmp_path / "in.tif")
    assert files.write(tmp_path / "out.tif", images) == []
    assert files.write(tmp_path / "out.png", images) == ["the DateTime tag"]
    assert files.write(tmp_path / "out.npy", images) == ["the color profile", "the pixel size", "the DateTime tag"]


WITH_ALPHA = Picture(make_random_array(8, 8, 4), "YXS", "RGB", alpha_channel_count=1)


@pytest.mark.parametrize(
    ("images", "name", "expected_message"),
    [
        ([WITH_ALPHA], "a.jpg", "alpha"),
        ([WITH_ALPHA], "a.npy", "alpha"),
        ([Picture(make_random_array(8, 8), "YX", palette=make_random_array(256, 4))], "a.jpg", "alpha"),
        (
            [Picture(make_random_array(8, 8, 4), "YXS", "RGB", alpha_channel_count=1, is_premultiplied=True)],
            "a.png",
            "premultiplied",
        ),
        ([Picture(make_random_array(8, 8, 4), "YXS", "CMYK")], "a.png", "CMYK"),
        ([Picture(make_random_array(8, 8, dtype="u2"), "YX", packed_bit_depth=12)], "a.png", "12 bits"),
        ([Picture.of(make_random_array(8, 8, dtype="u2"))], "a.jpg", "16-bit"),
        ([Picture.of(make_random_array(8, 8, dtype=bool))], "a.jpg", "1-bit"),
        ([Picture.of(make_random_array(8, 8, dtype="f4"))], "a.png", "float32"),
        ([Picture.of(make_random_array(8, 8, dtype="i2"))], "a.png", "int16"),
        ([Picture.of(make_random_array(8, 8, dtype="u4"))], "a.png", "32 bits"),
        ([Picture.of(make_random_array(3, 8, 8))], "a.png", "stack of 3"),
        ([Picture.of(make_random_array(8, 8, 2), -1)], "a.png", "2 channels"),
        ([Picture.of(make_random_array(1, 70000))], "a.jpg", "65500"),
        ([Picture.of(make_random_array(80))], "a.tif", "sequence"),
        ([Picture.of(make_random_array(8, 8, 3))], "a.png", "channel_axis"),
        (2 * [Picture.of(make_random_array(8, 8))], "a.npy", "2 separate images"),
        ([Picture.of(make_random_array(8, 8))], "a.gif", "no format"),
    ],
)
def test_format_that_cannot_store_the_image_is_rejected(tmp_path, images, name, expected_message):
    for call in files.check, files.write:
        with pytest.raises(FileError, match=expected_message):
            call(tmp_path / name, images)
    assert not list(tmp_path.iterdir())


def test_replaced_file_keeps_its_mode(tmp_path):
    path = tmp_path / f"{'n' * 250}.png"
    path.touch(0o600)
    files.write(path, [Picture.of(make_random_array(8, 8))])
    assert path.stat().st_mode & 0o777 == 0o600
    assert_same_array(read_single_image(path).pixels, make_random_array(8, 8))
