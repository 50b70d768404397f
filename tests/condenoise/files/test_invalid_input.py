"""Damaged, oversized and unsupported files raise FileError."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import png
import pytest
import tifffile
from PIL import Image

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.helpers import (
    assert_same_array,
    make_random_array,
    read_single_image,
    write_png,
)


def encode_example(kind):
    buffer = io.BytesIO()
    stack = make_random_array(5, 24, 24)
    if kind in ("png", "jpeg"):
        Image.fromarray(stack[0]).save(buffer, kind)
    elif kind == "npy":
        np.save(buffer, stack)
    elif kind == "libtiff":
        first, *others = map(Image.fromarray, stack)
        first.save(buffer, "tiff", save_all=True, append_images=others, compression="tiff_lzw")
    else:
        tifffile.imwrite(buffer, stack, **{"shaped": {}, "imagej": {"imagej": True}, "ome": {"ome": True}}[kind])
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["png", "jpeg", "npy", "libtiff", "shaped", "imagej", "ome"])
def test_truncated_file_is_rejected_unless_its_pixels_are_complete(tmp_path, kind, capfd, caplog):
    data = encode_example(kind)
    path = tmp_path / "in"
    path.write_bytes(data)
    expected = read_single_image(path).pixels
    error_count = 0
    lengths = range(0, len(data), len(data) // 97)
    for length in lengths:
        path.write_bytes(data[:length])
        try:
            assert_same_array(read_single_image(path).pixels, expected)
        except FileError:
            error_count += 1
    assert error_count > 0.9 * len(lengths)
    assert (capfd.readouterr().err, caplog.text) == ("", "")


def test_png_checksum_error_is_rejected(tmp_path):
    data = bytearray(encode_example("png"))
    data[100] ^= 1
    (tmp_path / "in.png").write_bytes(data)
    with pytest.raises(FileError, match=r"damaged.*Checksum"):
        files.read(tmp_path / "in.png")


def write_oversized_header(kind, path, side_length):
    """Write a small file whose header declares that it is `side_length` pixels high and wide."""
    if kind == "png":
        header = struct.pack(">IIBBBBB", side_length, side_length, 8, 0, 0, 0, 0)
        with path.open("wb") as file:
            png.write_chunks(file, [(b"IHDR", header), (b"IDAT", zlib.compress(bytes(99))), (b"IEND", b"")])
    elif kind == "jpeg":
        path.write_bytes(
            encode_example(kind).replace(b"\x08\x00\x18\x00\x18", struct.pack(">BHH", 8, side_length, side_length), 1)
        )
    elif kind == "npy":
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "u1", "fortran_order": False, "shape": (side_length, side_length)}
            )
    else:
        tifffile.imwrite(path, make_random_array(8, 8), compression=kind or None)
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for name in ("ImageWidth", "ImageLength"):
                tiff.pages.first.tags[name].overwrite(side_length)


@pytest.mark.parametrize("kind", ["png", "jpeg", "npy", "", "zlib"])
def test_header_over_the_size_limit_is_rejected(tmp_path, kind):
    write_oversized_header(kind, tmp_path / "in", 60000)
    with pytest.raises(FileError, match=r"too large.*60000 x 60000"):
        files.read(tmp_path / "in")


@pytest.mark.parametrize("kind", ["png", "npy", "", "zlib"])
def test_header_larger_than_the_data_is_rejected(tmp_path, kind):
    write_oversized_header(kind, tmp_path / "in", 2000)
    with pytest.raises(FileError, match="damaged"):
        files.read(tmp_path / "in")


def test_size_limit_counts_every_plane(tmp_path):
    with (tmp_path / "in.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (10**6, 999, 999)})
    with pytest.raises(FileError, match="limit is 16 GiB"):
        files.read(tmp_path / "in.npy")


@pytest.mark.parametrize(
    ("create_file", "expected_message"),
    [
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: Image.new("L", (8, 8)).save(path, "GIF"), "not a PNG, TIFF, JPEG, .* file"),
        (lambda path: path.write_bytes(imagecodecs.apng_encode(make_random_array(2, 8, 8, 3))), "animated"),
        (lambda path: np.save(path, np.array([print], object)), "object .* not an image"),
        (lambda path: np.save(path, np.zeros((0, 5))), "not an image"),
        (
            lambda path: tifffile.imwrite(path, make_random_array(8, 8), extratags=[(34362, "d", 8, [0] * 8, True)]),
            "FluoView",
        ),
        (lambda path: Image.new("LAB", (8, 8)).save(path, "TIFF"), "CIELAB"),
        (lambda path: write_png(path, make_random_array(8, 8), palette=[(0, 0, 0)] * 2), "outside the palette"),
    ],
)
def test_unsupported_content_is_named_in_the_error(tmp_path, create_file, expected_message):
    create_file(tmp_path / "in.npy")
    with pytest.raises(FileError, match=expected_message):
        files.read(tmp_path / "in.npy")
