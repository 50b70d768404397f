"""FITS, checked by astropy."""

import numpy as np
import pytest
from astropy.io import fits

from condenoise import files
from condenoise.files import FileError
from tests.condenoise.files.examples import round_trip
from tests.condenoise.files.helpers import add_noise_to_file, assert_same_array, make_random_array, read_single_image

PLANE = make_random_array(20, 30, maximum=9999, dtype="i2")


def assert_same_fits(actual_path, expected_path):
    difference = fits.FITSDiff(actual_path, expected_path)
    assert difference.identical, difference.report()


def write_extensions(path, **options):
    table = fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1, 2])], name="CATALOG")
    arrays = [fits.ImageHDU(PLANE, name=name) for name in ("SCI", "ERR", "SCI", "DQ")]
    fits.HDUList([fits.PrimaryHDU(), *arrays, table]).writeto(path, **options)
    return path


def write_scaled(path):
    hdu = fits.PrimaryHDU(np.where(PLANE < 500, -1, PLANE))
    hdu.header.update(BSCALE=0.5, BZERO=100.0, BLANK=-1)
    hdu.writeto(path)
    return path


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "f4", "f8"])
def test_pixels_and_header_round_trip(tmp_path, dtype):
    header = fits.Header({"CRVAL1": 202.4, "CTYPE1": "RA---TAN", "HIERARCH ESO DET GAIN": 2.5, "OBJECT": 90 * "x"})
    fits.writeto(tmp_path / "in.fits", PLANE.astype(dtype), header)
    assert_same_array(read_single_image(tmp_path / "in.fits").samples, PLANE.astype(dtype))
    output = round_trip(tmp_path / "in.fits")
    assert_same_fits(output, tmp_path / "in.fits")


def test_unchanged_file_keeps_its_checksum_cards(tmp_path):
    hdu = fits.PrimaryHDU(PLANE)
    hdu.add_checksum("computed in 2001")
    hdu.writeto(tmp_path / "in.fits")
    assert round_trip(tmp_path / "in.fits").read_bytes() == (tmp_path / "in.fits").read_bytes()


def test_scaling_and_blank_pixels_are_preserved(tmp_path):
    source = write_scaled(tmp_path / "in.fits")
    assert_same_fits(round_trip(source), source)
    output, _ = add_noise_to_file(source)
    assert_same_array(np.isnan(fits.getdata(output)), PLANE < 500)
    assert {"the scaling (BSCALE and BZERO)", "the no-data value"} < set(add_noise_to_file(source, "out.tif")[1])


def test_float_output_has_the_physical_values(tmp_path):
    fits.writeto(tmp_path / "unsigned.fits", PLANE.astype("u2"))
    for source in (tmp_path / "unsigned.fits", write_scaled(tmp_path / "scaled.fits")):
        output = round_trip(source, "--float")
        assert fits.getheader(output)["BITPIX"] == -32
        np.testing.assert_array_equal(fits.getdata(output), fits.getdata(source))


def test_non_finite_pixels_are_read_and_written(tmp_path):
    array = np.array([[1, np.nan], [np.inf, 2]], ">f4")
    fits.writeto(tmp_path / "in.fits", array)
    files.write(tmp_path / "out.fits", files.read(tmp_path / "in.fits"))
    assert_same_array(fits.getdata(tmp_path / "out.fits"), array)


def test_only_science_extensions_change_and_checksums_are_updated(tmp_path):
    source = write_extensions(tmp_path / "in.fits", checksum=True)
    output, omitted_names = add_noise_to_file(source)
    assert omitted_names == []
    with fits.open(source) as before, fits.open(output) as after:
        assert [(hdu.verify_checksum(), hdu.verify_datasum()) for hdu in after] == 6 * [(1, 1)]
        changed_names = [a.name for a, b in zip(before, after, strict=True) if not fits.HDUDiff(a, b).identical]
    assert changed_names == ["SCI", "SCI"]
    assert "condenoise: added" in str(fits.getheader(output, "SCI")["HISTORY"])
    assert "the extension CATALOG" in add_noise_to_file(source, "out.tif")[1]


@pytest.mark.parametrize("removed_byte_count", [100, 2880, 4000])
def test_truncated_last_extension_is_rejected(tmp_path, removed_byte_count):
    path = write_extensions(tmp_path / "in.fits")
    path.write_bytes(path.read_bytes()[:-removed_byte_count])
    with pytest.raises(FileError, match="damaged"):
        files.read(path)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("hdu_class", [fits.PrimaryHDU, fits.ImageHDU])
def test_tile_compression_is_read_and_named_as_omitted(tmp_path, dtype, hdu_class):
    stack = np.stack([PLANE, PLANE[::-1]]).astype(dtype)
    fits.CompImageHDU(stack, hdu_class(stack).header).writeto(tmp_path / "in.fits")
    assert files.write(tmp_path / "out.fits", files.read(tmp_path / "in.fits")) == ["the tile compression"]
    with fits.open(tmp_path / "out.fits") as hdus:
        hdus.verify("exception")
        np.testing.assert_array_equal(hdus[1].data, fits.getdata(tmp_path / "in.fits"))


def test_separate_images_become_extensions(tmp_path):
    files.write(tmp_path / "out.fits", [files.Picture.of(PLANE), files.Picture.of(PLANE.T.astype("u2"))])
    with fits.open(tmp_path / "out.fits") as hdus:
        hdus.verify("exception")
        np.testing.assert_array_equal(hdus[1].data, hdus[0].data.T)


def test_file_without_an_image_is_rejected(tmp_path):
    fits.writeto(tmp_path / "in.fits", np.zeros(9))
    with pytest.raises(FileError, match="no image"):
        files.read(tmp_path / "in.fits")
