"""The metadata of a TIFF file survives a round trip."""

import json
import struct

import numpy as np
import pytest
import skimage
import tifffile
from PIL import ExifTags, Image

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.helpers import (
    PROFILE,
    add_noise_to_file,
    assert_same_array,
    copy_file,
    make_ramp,
    make_random_array,
    read_single_image,
)


@pytest.mark.parametrize("byteorder", "<>")
def test_imagej_calibration_is_preserved(tmp_path, byteorder):
    source = tmp_path / "in.tif"
    samples = make_random_array(2, 3, 32, 32, dtype="u2")
    metadata = {"axes": "TZYX", "unit": "um", "spacing": 1.5, "finterval": 0.2, "Labels": list("abcdef"), "Info": "µ"}
    tifffile.imwrite(source, samples, imagej=True, resolution=(4, 4), metadata=metadata, byteorder=byteorder)
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(copy_file(source)) as after:
        assert after.imagej_metadata == before.imagej_metadata
        assert (after.pages.first.resolution, after.pages.first.resolutionunit) == ((4, 4), 1)
        assert_same_array(after.asarray(), samples)
        assert after.series[0].dataoffset, "ImageJ reads the planes as one block"


def test_imagej_lookup_table_is_not_a_palette(tmp_path):
    table = np.outer([257, 100, 0], np.arange(256)).astype("u2")
    tifffile.imwrite(
        tmp_path / "in.tif", make_random_array(5, 9, 9), imagej=True, colormap=table, metadata={"axes": "ZYX"}
    )
    assert read_single_image(tmp_path / "in.tif").palette is None
    with tifffile.TiffFile(copy_file(tmp_path / "in.tif")) as tiff:
        assert_same_array(tiff.pages.first.colormap, table)


def test_ome_keeps_every_series_and_drops_the_input_filename(tmp_path):
    source = tmp_path / "in.ome.tif"
    stacks = [make_random_array(2, 9, 9, dtype="u2"), make_random_array(5, 8, 7, seed=1)]
    with tifffile.TiffWriter(source) as writer:
        for stack in stacks:
            writer.write(stack, metadata={"axes": "ZYX", "PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "µm"})
    xml = tifffile.tiffcomment(source)
    link = '<UUID FileName="in.ome.tif">{}</UUID>'.format(tifffile.xml2dict(xml)["OME"]["UUID"])
    replacement = "".join(f'<TiffData FirstZ="{z}" IFD="{1 - z}" PlaneCount="1">{link}</TiffData>' for z in (0, 1))
    tifffile.tiffcomment(source, xml.replace('<TiffData IFD="0" PlaneCount="2"/>', replacement).encode())
    with tifffile.TiffFile(copy_file(source)) as tiff:
        np.testing.assert_equal([series.asarray() for series in tiff.series], [stacks[0][::-1], stacks[1]])
        assert "in.ome.tif" not in tiff.ome_metadata
        assert tiff.ome_metadata.count('PhysicalSizeX="0.25" PhysicalSizeXUnit="µm"') == 2


def test_one_file_of_an_ome_set_is_read_alone(tmp_path):
    source = tmp_path / "in.ome.tif"
    samples = make_random_array(2, 9, 9)
    tifffile.imwrite(source, samples, metadata={"axes": "ZYX"})
    parts = "".join(f'<TiffData FirstZ="{z}"><UUID FileName="{z}.tif">urn:uuid:{z}</UUID></TiffData>' for z in (0, 1))
    tifffile.tiffcomment(source, tifffile.tiffcomment(source).replace('<TiffData IFD="0" PlaneCount="2"/>', parts))
    assert files.write(tmp_path / "out.tif", files.read(source)) == ["OME metadata that spans several files"]
    assert_same_array(tifffile.imread(tmp_path / "out.tif"), samples)


def read_subifd_levels(path):
    with tifffile.TiffFile(path) as tiff:
        planes = [[level.asarray() for level in (page, *page.aspage().pages)] for page in tiff.pages]
    return [np.stack(level_planes) for level_planes in zip(*planes, strict=True)]


@pytest.mark.parametrize("options", [{"ome": True}, {}, {"shaped": False}])
@pytest.mark.parametrize(
    ("shape", "page_options", "as_float"),
    [
        ((32, 48), {}, False),
        ((2, 5, 32, 48), {"tile": (16, 16), "compression": "zlib"}, True),
        ((2, 32, 48, 3), {"photometric": "rgb"}, False),
    ],
)
def test_subifd_pyramid_is_computed_from_the_new_pixels(tmp_path, options, shape, page_options, as_float):
    source = tmp_path / "in.tif"
    samples = make_random_array(*shape)
    color_index = (slice(None),) * ("photometric" in page_options)
    with tifffile.TiffWriter(source, **options) as writer:
        writer.write(samples, subifds=2, **page_options)
        for step in (2, 4):
            writer.write(samples[..., ::step, ::step, *color_index], subfiletype=1, **page_options)
    np.testing.assert_equal(read_subifd_levels(copy_file(source)), read_subifd_levels(source))
    output, omitted_names = add_noise_to_file(source, as_float=as_float)
    full, half, quarter = read_subifd_levels(output)
    assert 0 < np.abs(full.reshape(shape) - samples.astype(float)).max() < 12
    assert_same_array(half, full[:, ::2, ::2])
    assert_same_array(quarter, full[:, ::4, ::4])
    assert omitted_names == []
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(output) as after:
        assert [level.shape for level in after.series[0].levels] == [level.shape for level in before.series[0].levels]
    assert "the pyramid of reduced images" in add_noise_to_file(source, "out.npy")[1]


def test_subifd_that_is_not_an_overview_is_reported(tmp_path):
    samples = make_random_array(32, 32)
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        writer.write(samples, subifds=1)
        writer.write(make_random_array(8, 8, 3), subfiletype=1)
    assert files.write(tmp_path / "out.tif", files.read(tmp_path / "in.tif")) == ["the pyramid of reduced images"]
    assert_same_array(tifffile.imread(tmp_path / "out.tif"), samples)


def test_imagej_indexed_color_is_denoised_as_a_palette_png(tmp_path):
    quantized = Image.fromarray(skimage.data.astronaut()[60:92, 180:212]).quantize(256, Image.Quantize.FASTOCTREE)
    quantized.save(tmp_path / "in.png")
    quantized.save(tmp_path / "in.tif", description="ImageJ=1.53t\n")
    actual, expected = (add_noise_to_file(tmp_path / name)[0] for name in ("in.tif", "in.png"))
    with Image.open(actual) as tiff_image, Image.open(expected) as png_image:
        assert_same_array(np.array(tiff_image.convert("RGB")), np.array(png_image.convert("RGB")))


def test_imagej_calibration_is_applied_to_floats(tmp_path):
    samples = 32000 + make_random_array(16, 16, dtype="u2")
    description = "ImageJ=1.53t\ncf=0\nc0=-32768.0\nc1=1.0\nvunit=HU\nmin=32000.0\nmax=32255.0\n"
    tifffile.imwrite(tmp_path / "in.tif", samples, description=description, metadata=None)
    with tifffile.TiffFile(add_noise_to_file(tmp_path / "in.tif", as_float=True)[0]) as tiff:
        np.testing.assert_allclose(tiff.asarray(), samples - 32768.0, atol=10)
        assert tiff.imagej_metadata == {"ImageJ": "1.53t", "vunit": "HU", "min": -768, "max": -513}
    tifffile.tiffcomment(tmp_path / "in.tif", description.replace("cf=0", "cf=4"))
    with pytest.raises(FileError, match="nonlinear ImageJ calibration"):
        add_noise_to_file(tmp_path / "in.tif", as_float=True)


def test_both_descriptions_are_preserved(tmp_path):
    samples = make_random_array(2, 3, 5, 16, 16)
    tifffile.imwrite(tmp_path / "in.tif", samples, description="notes", metadata={"axes": "TCZYX"})
    with tifffile.TiffFile(copy_file(tmp_path / "in.tif")) as tiff:
        assert (tiff.pages.first.description, tiff.series[0].axes) == ("notes", "TCZYX")
        assert_same_array(tiff.asarray(), samples)


@pytest.mark.parametrize("kind", ["shaped", "imagej"])
@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"bigtiff": True}])
def test_later_pages_of_a_series_keep_their_tags(tmp_path, kind, options):
    stack = make_random_array(3, 9, 9)
    description = json.dumps({"shape": stack.shape}) if kind == "shaped" else "ImageJ=1.53t\nimages=3\nslices=3\n"
    with tifffile.TiffWriter(tmp_path / "in.tif", shaped=False, **options) as writer:
        for index, plane in enumerate(stack):
            writer.write(
                plane,
                description=f"frame {index}" if index else description,
                resolution=(100 + index, 72),
                iccprofile=PROFILE,
                extratags=[(65000, "d", 2, (index, 0.5), True)],
            )
    with tifffile.TiffFile(copy_file(tmp_path / "in.tif")) as tiff:
        actual = [(page.description, page.resolution, page.iccprofile, page.tags[65000].value) for page in tiff.pages]
        descriptions = [description.strip(), "frame 1", "frame 2"]
        assert actual == [(descriptions[index], (100 + index, 72), PROFILE, (index, 0.5)) for index in range(3)]
        assert tiff.series[0].kind == kind
        assert_same_array(tiff.asarray(), stack)


def write_tiff_with_exif(path):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.LensModel] = "a long lens"
    tags.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 30.0, 15.5)
    tags.load(tags.tobytes())
    Image.fromarray(make_ramp(16, 24, 3)).save(path, exif=tags)
    return path


@pytest.mark.parametrize("classic_limit", [2**31, 0], ids=["classic", "BigTIFF"])
def test_exif_and_gps_are_preserved(tmp_path, monkeypatch, classic_limit):
    monkeypatch.setattr("condenoise.files.tiff.writer.MAX_CLASSIC_BYTE_COUNT", classic_limit)
    source = write_tiff_with_exif(tmp_path / "in.tif")
    output, omitted_names = add_noise_to_file(source)
    with tifffile.TiffFile(output) as tiff:
        assert tiff.pages.first.tags["ExifTag"].value == {"LensModel": "a long lens"}
        assert tiff.pages.first.tags["GPSTag"].value == {"GPSLatitude": (48, 1, 30, 1, 31, 2)}
    assert omitted_names == []
    assert add_noise_to_file(source, "out.npy")[1] == ["EXIF", "the GPS position"]


def test_damaged_exif_is_reported(tmp_path):
    source = write_tiff_with_exif(tmp_path / "in.tif")
    lens_entry = struct.pack("<HHI", ExifTags.Base.LensModel, 2, 12)
    source.write_bytes(source.read_bytes().replace(lens_entry, lens_entry[:4] + struct.pack("<I", 10**6)))
    assert add_noise_to_file(source)[1] == ["EXIF, which is damaged"]


@pytest.mark.parametrize("as_float", [False, True])
@pytest.mark.parametrize(
    "reduce",
    [
        lambda array: array[::2, ::2],
        lambda array: array[1::2, 1::2],
        lambda array: np.rint(skimage.transform.downscale_local_mean(array.astype(float), 2)).astype(array.dtype),
    ],
    ids=["corner", "center", "average"],
)
def test_geotiff_overview_is_computed_from_the_new_pixels(tmp_path, reduce, as_float):
    samples = make_random_array(32, 48)
    with tifffile.TiffWriter(tmp_path / "in.tif", shaped=False) as writer:
        writer.write(samples, extratags=[(33550, "d", 3, (30, 30, 0), True)])
        writer.write(reduce(samples), subfiletype=1)
    with tifffile.TiffFile(add_noise_to_file(tmp_path / "in.tif", as_float=as_float)[0]) as tiff:
        full, overview = (page.asarray() for page in tiff.pages)
        assert (tiff.pages[1].is_reduced, overview.dtype) == (True, full.dtype)
    np.testing.assert_allclose(overview, reduce(full), atol=0.5)
    assert (overview != reduce(samples)).any()


def test_statistics_are_preserved_only_for_unchanged_pixels(tmp_path):
    xml = '<GDALMetadata><Item name="UNIT">m</Item><Item name="STATISTICS_MEAN" sample="0">9</Item></GDALMetadata>'
    tags = [(42112, "s", 0, xml, True), (341, "B", 1, 255, True)]
    tifffile.imwrite(tmp_path / "in.tif", make_random_array(9, 9), extratags=tags)
    with tifffile.TiffFile(copy_file(tmp_path / "in.tif")) as tiff:
        assert tiff.pages.first.tags[42112].value == xml
    output, omitted_names = add_noise_to_file(tmp_path / "in.tif")
    assert omitted_names == ["the statistics of the old pixels"]
    with tifffile.TiffFile(output) as tiff:
        assert tiff.pages.first.tags[42112].value == '<GDALMetadata><Item name="UNIT">m</Item></GDALMetadata>'
        assert 341 not in tiff.pages.first.tags
