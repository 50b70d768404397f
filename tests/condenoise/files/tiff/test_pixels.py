"""The pixels, axes and pages of a TIFF file survive a round trip."""

import json
import re
import zlib

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from condenoise import Gaussian, Symmetric, files
from condenoise.files import FileError, Picture
from tests.condenoise.files.helpers import (
    add_noise_to_file,
    assert_same_array,
    copy_file,
    make_ramp,
    make_random_array,
    read_single_image,
)


@given(
    dtype=st.sampled_from(["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "f2", "f4", "f8"]),
    stack=st.lists(st.integers(1, 4), max_size=2),
    height=st.integers(2, 19),
    width=st.integers(2, 19),
    compression=st.sampled_from([None, "lzw", "zlib", "packbits", "zstd", "lzma"]),
    photometric=st.sampled_from(["minisblack", "miniswhite"]),
    byteorder=st.sampled_from("<>"),
    bigtiff=st.booleans(),
)
def test_tiff_round_trip(directory, dtype, stack, height, width, **options):
    samples = make_random_array(*stack, height, width, maximum=1 if dtype == "?" else 99, dtype=dtype)
    tifffile.imwrite(directory / "in.tif", samples, **options)
    assert read_single_image(directory / "in.tif").pixels.shape == samples.shape
    with tifffile.TiffFile(directory / "in.tif") as before, tifffile.TiffFile(copy_file(directory / "in.tif")) as after:
        assert_same_array(after.asarray(), samples)
        assert (after.byteorder, after.is_bigtiff) == (before.byteorder, before.is_bigtiff)
        assert [page.hash for page in after.pages[:1]] == [page.hash for page in before.pages[:1]]
        assert len(after.pages) == len(before.pages)


RGB = {"photometric": "rgb"}
PLANAR = {"photometric": "rgb", "planarconfig": "separate"}
GRAY = {"photometric": "minisblack"}


@pytest.mark.parametrize(
    ("samples", "options", "shape", "channel_axis"),
    [
        (make_random_array(3, 10, 11), GRAY, (3, 10, 11), None),
        (make_random_array(4, 10, 11), GRAY | {"metadata": None}, (4, 10, 11), None),
        (make_random_array(5, 10, 3), GRAY, (5, 10, 3), None),
        (make_random_array(10, 11, 3), RGB, (10, 11, 3), -1),
        (make_random_array(3, 10, 11), PLANAR, (10, 11, 3), -1),
        (make_random_array(2, 4, 10, 11), PLANAR | {"extrasamples": ["unassalpha"]}, (2, 10, 11, 3), -1),
        (make_random_array(10, 11, 2), GRAY | {"extrasamples": ["unassalpha"]}, (10, 11), None),
        (make_random_array(10, 11, 5), GRAY | {"planarconfig": "contig"}, (10, 11, 5), -1),
        (make_random_array(10, 11, 4), {"photometric": "separated"}, (10, 11, 4), -1),
        (make_random_array(5, 2, 10, 11), {"imagej": True, "metadata": {"axes": "ZCYX"}}, (5, 10, 11, 2), -1),
        (make_random_array(5, 10, 11, 3), {"imagej": True, "metadata": {"axes": "TYXS"}}, (5, 10, 11, 3), -1),
        (
            make_random_array(5, 10, 11),
            {"imagej": True, "truncate": True, "metadata": {"axes": "ZYX"}},
            (5, 10, 11),
            None,
        ),
        (make_random_array(5, 10, 11), {"truncate": True}, (5, 10, 11), None),
        (make_random_array(2, 5, 10, 11), {"ome": True, "metadata": {"axes": "CTYX"}}, (5, 10, 11, 2), -1),
        (make_random_array(10, 11, 6), GRAY | {"metadata": {"axes": "YXZ"}}, (6, 10, 11), None),
        (make_random_array(10, 11, 1), {}, (1, 10, 11), None),
        (make_random_array(40, 50), {"tile": (16, 32), "compression": "zlib", "predictor": True}, (40, 50), None),
        (make_random_array(10, 11, dtype="f4"), {"compression": "zlib", "predictor": True}, (10, 11), None),
        (make_random_array(5, 16, 16), {"volumetric": True, "tile": (2, 16, 16)}, (5, 16, 16), None),
        (make_random_array(10, 11, maximum=4095, dtype="u2"), {"bitspersample": 12}, (10, 11), None),
        (make_random_array(10, 11, maximum=15), {"bitspersample": 4, "photometric": "miniswhite"}, (10, 11), None),
    ],
)
def test_axes_are_read_from_the_file_and_written_back(tmp_path, samples, options, shape, channel_axis):
    source = tmp_path / "in.tif"
    tifffile.imwrite(source, samples, **options)
    assert (read_single_image(source).pixels.shape, read_single_image(source).channel_axis) == (shape, channel_axis)
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(copy_file(source)) as after:
        assert_same_array(after.asarray(), samples)
        assert [(series.kind, series.axes) for series in after.series] == [
            (series.kind, series.axes) for series in before.series
        ]
        assert after.pages.first.hash == before.pages.first.hash


@pytest.mark.parametrize("suffix", [".tif", ".png"])
@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
@pytest.mark.parametrize("dtype", [bool, "u1"])
def test_both_polarities_keep_their_appearance(tmp_path, dtype, photometric, suffix):
    source = tmp_path / "in.tif"
    tifffile.imwrite(source, np.eye(8, dtype=dtype), photometric=photometric)
    with Image.open(source) as before, Image.open(copy_file(source, f"out{suffix}")) as after:
        assert_same_array(read_single_image(source).pixels, np.eye(8, dtype=dtype))
        assert_same_array(np.array(after), np.array(before))


@pytest.mark.parametrize(
    ("mode", "compression"), [("1", "group4"), ("1", "group3"), ("RGB", "jpeg"), ("YCbCr", "jpeg"), ("P", "tiff_lzw")]
)
def test_libtiff_compressions_keep_their_appearance(tmp_path, mode, compression):
    source = tmp_path / "in.tif"
    Image.fromarray(make_ramp(32, 40, 3)).convert(mode).save(source, compression=compression)
    with Image.open(source) as before, Image.open(copy_file(source)) as after:
        np.testing.assert_allclose(np.array(after.convert("RGB"), int), np.array(before.convert("RGB")), atol=1)


def test_different_pages_keep_their_order_and_tags(tmp_path):
    pages = [
        make_random_array(*shape, seed=seed)
        for seed, shape in enumerate([(16, 16), (16, 16), (8, 9, 3), (16, 16), (8, 8)])
    ]
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        for index, page in enumerate(pages):
            tags = [(285, "s", 0, f"page {index}", True), (286, "2I", 1, (index, 7), True)]
            writer.write(page, metadata=None, resolution=(100 + index, 72), description="é".encode(), extratags=tags)
    assert [image.pixels.shape for image in files.read(tmp_path / "in.tif")] == [
        (2, 16, 16),
        *(page.shape for page in pages[2:]),
    ]
    with tifffile.TiffFile(copy_file(tmp_path / "in.tif")) as tiff:
        for index, (page, samples) in enumerate(zip(tiff.pages, pages, strict=True)):
            assert_same_array(page.asarray(), samples)
            actual = page.tags[285].value, page.tags[286].value, page.resolution, page.description
            assert actual == (f"page {index}", (index, 7), (100 + index, 72), "é")


def test_mask_is_copied_and_requires_tiff(tmp_path):
    mask = make_random_array(9, 9, maximum=1, dtype=bool)
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        writer.write(make_random_array(9, 9))
        writer.write(mask, subfiletype=4)
    images = [files.corrupt(image, Symmetric(0.5)) for image in files.read(tmp_path / "in.tif")]
    files.write(tmp_path / "out.tif", images)
    assert_same_array(tifffile.imread(tmp_path / "out.tif", key=1), mask)
    with pytest.raises(FileError, match="2 separate images"):
        files.write(tmp_path / "out.png", images)


def test_stale_shape_description_is_ignored(tmp_path):
    samples = make_random_array(9, 9)
    tifffile.imwrite(tmp_path / "in.tif", samples, metadata=None, description=json.dumps({"shape": [20, 20]}))
    assert_same_array(read_single_image(tmp_path / "in.tif").pixels, samples)


@pytest.mark.parametrize(
    ("shape", "axis", "axes"),
    [((9, 8, 3), -1, "YXS"), ((2, 9, 8), 0, "CYX"), ((9, 8, 2), 2, "YXS"), ((5, 9, 8), None, "QYX")],
)
def test_array_is_written_with_its_axes(tmp_path, shape, axis, axes):
    array = make_random_array(*shape, dtype=">u2")[::-1]
    files.write(tmp_path / "out.tif", [Picture.of(array, axis)])
    with tifffile.TiffFile(tmp_path / "out.tif") as tiff:
        assert tiff.series[0].axes == axes
        assert_same_array(tiff.asarray(), array.astype("u2"))


def test_short_strip_is_rejected_instead_of_padded(tmp_path, monkeypatch):
    monkeypatch.setattr(tifffile.TIFF, "MAXWORKERS", 4)  # as on a machine with many cores
    strips = [zlib.compress(make_random_array(rows, 2048).tobytes()) for rows in [256] * 7 + [100]]
    layout = {"shape": (2048, 2048), "dtype": np.uint8, "rowsperstrip": 256, "compression": "zlib"}
    tifffile.imwrite(tmp_path / "in.tif", iter(strips), **layout)
    with pytest.raises(FileError, match="damaged"):
        files.read(tmp_path / "in.tif")


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_colors_above_premultiplied_alpha_are_preserved(tmp_path, dtype):
    samples = np.dstack([make_random_array(16, 16, 3) // 2 + 50, np.ones((16, 16))]).astype(dtype)
    tifffile.imwrite(tmp_path / "in.tif", samples, photometric="rgb", extrasamples=["assocalpha"])
    assert_same_array(files.denoise(read_single_image(tmp_path / "in.tif"), Gaussian(0)).samples, samples)
    np.testing.assert_allclose(
        tifffile.imread(add_noise_to_file(tmp_path / "in.tif")[0]).astype(float), samples, atol=10
    )


@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
def test_bands_after_alpha_are_processed_and_stay_in_their_order(tmp_path, planarconfig):
    axis = -1 if planarconfig == "contig" else 0
    bands = make_random_array(6, 16, 16)
    options = {"planarconfig": planarconfig, "extrasamples": ["unassalpha", "unspecified", "unspecified"]}
    tifffile.imwrite(tmp_path / "in.tif", np.moveaxis(bands, 0, axis), photometric="rgb", **options)
    result = np.moveaxis(tifffile.imread(add_noise_to_file(tmp_path / "in.tif")[0]), axis, 0)
    assert (result != bands).any(axis=(1, 2)).tolist() == [True, True, True, False, True, True]
    np.testing.assert_allclose(result.astype(int), bands, atol=10)


@pytest.mark.parametrize("name", ["out.tif", "out.npy"])
@pytest.mark.parametrize("as_float", [False, True])
def test_min_is_white_keeps_its_units(tmp_path, name, as_float):
    samples = 100 + make_random_array(16, 16, dtype="u2")
    tifffile.imwrite(tmp_path / "in.tif", samples, photometric="miniswhite")
    output, omitted_names = add_noise_to_file(tmp_path / "in.tif", name, as_float=as_float)
    result = read_single_image(output)
    np.testing.assert_allclose(result.samples.astype(float), samples, atol=10)
    assert result.is_min_white or omitted_names == ["the polarity (min-is-white)"]


STALE_DESCRIPTIONS = {
    "shaped": json.dumps({"shape": [3, 2, 9, 9], "axes": "ZCYX", "unit": "um"}),
    "imagej": tifffile.imagej_description((3, 2, 9, 9), "ZCYX", unit="um"),
}


@pytest.mark.parametrize("kind", STALE_DESCRIPTIONS)
@pytest.mark.parametrize("page_count", [1, 2, 3, 5])
@pytest.mark.parametrize("compression", ["raw", "packbits"])
def test_stack_with_removed_pages_has_the_pages_of_the_file(tmp_path, kind, page_count, compression):
    stack = make_random_array(page_count, 9, 9)
    first, *others = map(Image.fromarray, stack)
    options = {"description": STALE_DESCRIPTIONS[kind], "compression": compression}
    first.save(tmp_path / "in.tif", save_all=True, append_images=others, **options)
    (omitted_name,) = files.write(tmp_path / "out.tif", files.read(tmp_path / "in.tif"))
    assert "do not match the pages" in omitted_name
    with tifffile.TiffFile(tmp_path / "out.tif") as tiff:
        assert len(tiff.pages) == page_count
        assert_same_array(tiff.asarray(), stack.squeeze())
        assert re.search(r"unit\W+um", tiff.pages.first.description)


def test_truncated_stack_with_one_ifd_is_rejected(tmp_path):
    path = tmp_path / "in.tif"
    tifffile.imwrite(path, make_random_array(5, 16, 16), imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(FileError, match="truncated: its 5 planes"):
        files.read(path)


def test_undecodable_old_style_jpeg_is_reported_as_unsupported(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", make_random_array(16, 16))
    with tifffile.TiffFile(tmp_path / "in.tif", mode="r+") as tiff:
        tiff.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.OJPEG)
    with pytest.raises(FileError, match=r"^this variant of old-style JPEG"):
        files.read(tmp_path / "in.tif")


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize(("limit", "page_count"), [(30_000, 5), (10_000, 1)], ids=["over 2 GiB", "over 4 GiB"])
def test_large_imagej_stack_is_contiguous_classic_tiff(tmp_path, monkeypatch, byteorder, limit, page_count):
    monkeypatch.setattr("condenoise.files.tiff.writer.MAX_CLASSIC_BYTE_COUNT", limit)
    stack = make_random_array(5, 48, 48, maximum=9999, dtype="u2")
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, byteorder=byteorder, compression="zlib")
    with tifffile.TiffFile(copy_file(tmp_path / "in.tif")) as tiff:
        assert (tiff.is_bigtiff, len(tiff.pages)) == (False, page_count)
        assert tiff.series[0].dataoffset
        assert_same_array(tiff.asarray(), stack)
