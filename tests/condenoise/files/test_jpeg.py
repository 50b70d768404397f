"""JPEG files keep their mode and their metadata."""

import re
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from condenoise import Gaussian, files
from condenoise.files import FileError
from tests.condenoise.files.helpers import (
    add_noise_to_file,
    assert_same_array,
    copy_file,
    make_ramp,
    make_random_array,
    read_single_image,
)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_mode_and_segments_are_preserved(tmp_path, mode):
    source = tmp_path / "in.jpg"
    tags = Image.Exif()
    tags[ExifTags.Base.Make] = "a camera"
    caption = b"\xff\xed\x00\x10Photoshop 3.0\x00"
    original = Image.fromarray(make_ramp(16, 24, 3)).convert(mode)
    original.save(source, exif=tags, xmp=b"<x/>", comment="hello", extra=caption, progressive=True)
    with Image.open(source) as before, Image.open(add_noise_to_file(source)[0]) as after:
        assert (after.mode, sorted(after.applist)) == (mode, sorted(before.applist))
        np.testing.assert_allclose(np.array(after, int), np.array(before), atol=12)


XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"


def make_segment(marker, data):
    return bytes([0xFF, marker]) + (len(data) + 2).to_bytes(2) + data


def make_box_segment(instance, sequence, box_type, payload):
    return make_segment(0xEB, b"JP" + struct.pack(">HII", instance, sequence, 99) + box_type + payload)


def read_segments(path):
    with Image.open(path) as image:
        return image.applist


@pytest.mark.parametrize("options", [{"quality": 30}, {"quality": 75, "progressive": True}])
def test_unchanged_pixels_are_not_encoded_again(tmp_path, options):
    source = tmp_path / "in.jpg"
    Image.fromarray(make_random_array(32, 40, 3)).save(source, **options)
    files.write(tmp_path / "out.jpg", [files.denoise(read_single_image(source), Gaussian(0))])
    assert (tmp_path / "out.jpg").read_bytes() == source.read_bytes()


def test_pixels_that_are_changed_in_place_are_written(tmp_path):
    Image.fromarray(make_ramp(16, 24, 3)).save(tmp_path / "in.jpg")
    image = read_single_image(tmp_path / "in.jpg")
    image.pixels[...] = 200
    files.write(tmp_path / "out.jpg", [image])
    assert np.unique(read_single_image(tmp_path / "out.jpg").pixels) == [200]


@pytest.mark.parametrize(("channel_count", "color_space"), [(1, "GRAY"), (3, "RGB"), (4, "CMYK")])
def test_lossless_jpeg_stays_lossless(tmp_path, channel_count, color_space):
    samples = make_random_array(16, 24, channel_count)
    data = imagecodecs.jpeg8_encode(samples, lossless=True, colorspace=color_space, outcolorspace=color_space)
    (tmp_path / "in.jpg").write_bytes(data)
    result = files.corrupt(read_single_image(tmp_path / "in.jpg"), Gaussian(5))
    files.write(tmp_path / "out.jpg", [result])
    with Image.open(tmp_path / "out.jpg") as image:
        assert_same_array(np.array(image), result.pixels)


def test_every_segment_and_the_trailer_are_preserved(tmp_path):
    source = tmp_path / "in.jpg"
    segments = [
        make_segment(0xE1, XMP_PREFIX + b'<x GCamera:MicroVideoOffset="20"/>'),
        make_segment(0xE1, b"http://ns.adobe.com/xmp/extension/\0" + bytes(40) + b"<extended/>"),
        make_box_segment(1, 1, b"jumb", b"a panorama"),
        make_segment(0xE5, b"a vendor's data \xff\xd9"),
        make_segment(0xFE, b"first comment"),
        make_segment(0xFE, b"second comment"),
    ]
    video = b"\0\0\0\x18ftypmp42\xff\xd9\xff\xe1\xff\xd8\0\0"
    Image.fromarray(make_ramp(16, 24, 3)).save(source, extra=b"".join(segments), progressive=True)
    source.write_bytes(source.read_bytes() + video)
    output, omitted_names = add_noise_to_file(source)
    assert (read_segments(output), omitted_names) == (read_segments(source), [])
    assert output.read_bytes().endswith(b"\xff\xd9" + video)
    assert (read_single_image(output).pixels != read_single_image(source).pixels).any()
    omitted_names = ", ".join(add_noise_to_file(source, "out.png")[1])
    assert re.fullmatch("XMP, the APP11 segment, the APP5 segment, the comment, the data after .*", omitted_names)


def test_secondary_image_can_still_be_located(tmp_path):
    gain_map = Image.fromarray(make_random_array(8, 8))
    options = {"save_all": True, "append_images": [gain_map], "quality": 20}
    Image.fromarray(make_ramp(32, 40, 3)).save(tmp_path / "in.jpg", "MPO", **options)
    output, omitted_names = add_noise_to_file(tmp_path / "in.jpg")
    assert omitted_names == []
    with Image.open(tmp_path / "in.jpg") as before, Image.open(output) as after:
        assert sum(entry["Size"] for entry in after.mpinfo[0xB002]) == output.stat().st_size
        before.seek(1)
        after.seek(1)
        assert_same_array(np.array(after), np.array(before))


def test_segments_that_describe_the_old_pixels_are_reported_and_no_longer_listed(tmp_path):
    segments = [
        make_segment(0xE1, XMP_PREFIX + b'<x a="1" dcterms:provenance="self#jumbf=/c2pa/1"/>'),
        make_box_segment(1, 1, b"jumb", b"\0\0\0\x1ejumdc2pa"),
        make_box_segment(1, 2, b"jumb", b"the rest of the manifest"),
        make_box_segment(1, 1, b"RESI", b"residual"),
    ]
    Image.fromarray(make_ramp(16, 24, 3)).save(tmp_path / "in.jpg", extra=b"".join(segments))
    output, omitted_names = add_noise_to_file(tmp_path / "in.jpg")
    assert re.fullmatch(".*C2PA.*;.*JPEG XT.*", ";".join(omitted_names))
    assert read_segments(output)[1:] == [("APP1", XMP_PREFIX + b'<x a="1"/>')]


def test_exif_of_over_64_kb_is_written_in_several_segments(tmp_path):
    tags = Image.Exif()
    tags[ExifTags.Base.ImageDescription] = "long " * 30000
    Image.fromarray(make_ramp(16, 24, 3)).save(tmp_path / "in.png", exif=tags)
    first_output = copy_file(tmp_path / "in.png", "first.jpg")
    for path in first_output, add_noise_to_file(first_output)[0]:
        with Image.open(path) as image:
            assert dict(image.getexif()) == dict(tags)


@pytest.mark.parametrize("dpi", [(254_000, 127_000), (2.5, 0.25)])
def test_pixel_size_that_jfif_cannot_store_is_written_to_exif(tmp_path, dpi):
    tifffile.imwrite(tmp_path / "in.tif", make_random_array(8, 8), resolution=dpi)
    output = copy_file(tmp_path / "in.tif", "out.jpg")
    with Image.open(output) as image:
        assert (image.getexif()[ExifTags.Base.XResolution], image.getexif()[ExifTags.Base.YResolution]) == dpi
    assert read_single_image(output).dpi == dpi


def test_12_bit_jpeg_is_reported_as_unsupported(tmp_path):
    (tmp_path / "in.jpg").write_bytes(imagecodecs.jpeg8_encode(make_random_array(8, 8, dtype="u2")))
    with pytest.raises(FileError, match="12 bits per sample is not supported"):
        files.read(tmp_path / "in.jpg")
