"""PNG files are created and read back with pypng or Pillow, not with the code under test."""

import struct

import numpy as np
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.helpers import (
    PROFILE,
    SEEDS,
    SIDE_LENGTHS,
    add_noise_to_file,
    assert_same_array,
    copy_file,
    make_random_array,
    read_png,
    read_single_image,
    write_png,
)


@pytest.mark.parametrize(
    ("bits", "channels"), [(1, 1), (2, 1), (4, 1), *((bits, count) for bits in (8, 16) for count in (1, 2, 3, 4))]
)
@given(height=SIDE_LENGTHS, width=SIDE_LENGTHS, interlace=st.booleans(), seed=SEEDS)
def test_png_round_trip(directory, bits, channels, height, width, interlace, seed):
    dtype = {1: bool, 16: "u2"}.get(bits, "u1")
    samples = make_random_array(height, width, channels, maximum=2**bits - 1, dtype=dtype, seed=seed)
    kind = {"bitdepth": bits, "greyscale": channels < 3, "alpha": channels in (2, 4)}
    source = write_png(directory / "in.png", samples.astype(int), interlace=interlace, **kind)
    assert_same_array(read_single_image(source).pixels, samples[..., 0] if channels < 3 else samples[..., :3])
    np.testing.assert_equal(read_png(copy_file(source)), read_png(source))
    np.testing.assert_equal(read_png(copy_file(copy_file(source, "between.tif"), "back.png")), read_png(source))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@given(height=SIDE_LENGTHS, width=SIDE_LENGTHS, seed=SEEDS, transparent=st.booleans())
def test_palette_round_trip(directory, bits, height, width, seed, transparent):
    palette = [tuple(row) for row in make_random_array(2**bits, 3 + transparent, maximum=254, seed=seed).tolist()]
    indices = make_random_array(height, width, maximum=2**bits - 1, seed=seed)
    source = write_png(directory / "in.png", indices, bitdepth=bits, palette=palette)
    np.testing.assert_equal(read_png(copy_file(source)), read_png(source))
    as_tiff = copy_file(source, "out.tif")
    with Image.open(as_tiff) as image:
        assert_same_array(np.array(image.convert("RGBA" if transparent else "RGB")), np.array(palette, "u1")[indices])
    if not transparent:
        np.testing.assert_equal(read_png(copy_file(copy_file(as_tiff, "again.tif"), "back.png")), read_png(source))


def test_16_bit_color_png_keeps_all_bits(tmp_path):
    samples = np.arange(1000, 1012, dtype="u2").reshape(2, 2, 3)
    assert_same_array(
        read_single_image(copy_file(write_png(tmp_path / "in.png", samples, bitdepth=16, greyscale=False))).pixels,
        samples,
    )


def test_16_bit_gray_png_is_uint16(tmp_path):
    samples = 65535 * np.eye(4, dtype="u2")
    Image.fromarray(samples).save(tmp_path / "in.png")
    assert_same_array(read_single_image(tmp_path / "in.png").pixels, samples)


@pytest.mark.parametrize("key", [(7,), (7, 8, 9)])
@pytest.mark.parametrize("bits", [8, 16])
def test_color_key_stays_on_the_same_pixels(tmp_path, key, bits):
    samples = make_random_array(9, 9, len(key)) | 16
    is_transparent = np.eye(9, dtype=bool)
    samples[is_transparent] = key
    source = write_png(tmp_path / "in.png", samples, bitdepth=bits, greyscale=len(key) == 1, transparent=key)
    image = read_single_image(source)
    replacement = np.where(is_transparent[..., None], 99, key).astype(image.pixels.dtype).reshape(image.pixels.shape)
    files.write(tmp_path / "out.png", [image.with_pixels(replacement)])
    written, info = read_png(tmp_path / "out.png")
    assert info == read_png(source)[1]
    assert_same_array((written.reshape(samples.shape) == key).all(axis=-1), is_transparent)
    assert np.abs(written.reshape(samples.shape) - key).max() == 1


def test_only_chunks_that_are_safe_to_copy_are_preserved(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("Title", "Zoë")
    text.add(b"gAMA", struct.pack(">I", 45455))
    text.add(b"idOT", bytes(28))
    Image.fromarray(make_random_array(8, 8, 3)).save(
        tmp_path / "in.png", pnginfo=text, icc_profile=PROFILE, dpi=(300, 150)
    )
    source = tmp_path / "in.png"
    before, after = (dict(png.Reader(bytes=path.read_bytes()).chunks()) for path in (source, copy_file(source)))
    assert set(before) - set(after) == {b"idOT"}
    assert all(after[name] == before[name] for name in (b"iTXt", b"gAMA", b"iCCP", b"pHYs"))


def read_chunks(path):
    return list(png.Reader(bytes=path.read_bytes()).chunks())


def insert_chunks(path, leading=(), trailing=()):
    *header, data, end = read_chunks(path)
    with path.open("wb") as file:
        png.write_chunks(file, [*header, *leading, data, *trailing, end])
    return path


def test_standard_chunks_are_preserved_on_their_side_of_the_data(tmp_path):
    source = write_png(tmp_path / "in.png", make_random_array(8, 16, 3), greyscale=False)
    leading = [(b"cLLI", bytes(8)), (b"sPLT", b"name\0\x08" + bytes(6)), (b"sTER", b"\0")]
    insert_chunks(source, leading, [(b"prVt", b"private")])
    output, omitted_names = add_noise_to_file(source)
    before, after = (
        [(name, name != b"IDAT" and data) for name, data in read_chunks(path)] for path in (source, output)
    )
    assert (after, omitted_names) == (before, [])


def test_histogram_counts_the_new_pixels(tmp_path):
    source = write_png(tmp_path / "in.png", np.eye(8, dtype="u1"), palette=[(0, 0, 0), (9, 9, 9), (99, 99, 99)])
    image = read_single_image(insert_chunks(source, [(b"hIST", struct.pack(">3H", 56, 8, 0))]))
    files.write(tmp_path / "out.png", [image.with_pixels(2 * image.pixels)])
    assert dict(read_chunks(tmp_path / "out.png"))[b"hIST"] == struct.pack(">3H", 56, 0, 8)


def test_unknown_chunk_is_reported_if_unsafe_to_copy_and_rejected_if_critical(tmp_path):
    source = insert_chunks(write_png(tmp_path / "in.png", make_random_array(8, 8)), [(b"caBX", b"signature")])
    assert add_noise_to_file(source)[1] == ["the caBX chunk"]
    with pytest.raises(FileError, match=r"the CrIT chunk is unknown.*critical"):
        files.read(insert_chunks(source, [(b"CrIT", b"")]))


@pytest.mark.parametrize("bit_depth", [2, 8])
def test_high_bits_of_a_color_key_are_ignored(tmp_path, bit_depth):
    samples = make_random_array(8, 8, maximum=3)
    source = insert_chunks(write_png(tmp_path / "in.png", samples, bitdepth=bit_depth), [(b"tRNS", b"\xff\x02")])
    assert_same_array(read_single_image(source).samples[..., 1] == 0, samples == 2)
    assert_same_array(read_png(add_noise_to_file(source)[0])[0] == 2, samples == 2)


@pytest.mark.parametrize("name", ["out.tif", "out.jpg"])
def test_aspect_ratio_without_a_unit_is_preserved(tmp_path, name):
    density = (b"pHYs", struct.pack(">IIB", 3, 2, 0))
    source = insert_chunks(write_png(tmp_path / "in.png", make_random_array(8, 8)), [density])
    assert density in read_chunks(copy_file(copy_file(source, name), "back.png"))
    assert add_noise_to_file(source, "out.npy")[1] == ["the aspect ratio of the pixels"]
