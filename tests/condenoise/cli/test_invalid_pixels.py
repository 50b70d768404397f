"""A file's no-data value, its transparent pixels and its sparse counts, through the command."""

import numpy as np
import pytest
import skimage
import tifffile
from astropy.io import fits
from PIL import Image

from condenoise import Gaussian, denoise
from condenoise.cli import main

CLEAN = skimage.data.camera()[70:150, 180:260].clip(60, 200)
NOISY = Gaussian(12).corrupt(CLEAN).clip(1)
MASK = np.hypot(*np.indices(CLEAN.shape) - 36) > 38


@pytest.mark.parametrize(("dtype", "value"), [("f4", -9999), ("i2", -32768), ("u1", 0), ("f4", np.nan), ("f4", -3e38)])
def test_the_gdal_no_data_value_marks_invalid_pixels(dtype, value, run_cli):
    image = np.where(MASK, value, NOISY.astype(float)).astype(dtype)
    tifffile.imwrite("in.tif", image, extratags=[(42113, "s", 0, str(value))])
    assert "left out" not in run_cli("denoise in.tif -o out.tif")
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages[0].tags.valueof(42113) == str(value)
        np.testing.assert_array_equal(tiff.asarray(), denoise(image, mask=MASK))
        assert np.std((tiff.asarray() - np.float64(CLEAN))[~MASK]) < 8


@pytest.mark.parametrize(
    ("dtype", "mask"), [(">f4", np.isin(np.arange(MASK.size), [0, 99, 4000]).reshape(MASK.shape)), (">f8", MASK)]
)
def test_nan_in_a_fits_file_stays_nan(dtype, mask, run_cli):
    fits.writeto("in.fits", np.where(mask, np.nan, NOISY).astype(dtype))
    run_cli("denoise in.fits -o out.fits")
    result = fits.getdata("out.fits")
    np.testing.assert_array_equal(np.isnan(result), mask)
    assert np.std((result - CLEAN)[~mask]) < 8


@pytest.mark.parametrize("hidden_color", [0, 255])
def test_the_color_of_transparent_pixels_has_no_effect(hidden_color, run_cli):
    pixels = np.dstack([np.where(MASK, hidden_color, NOISY), 255 * ~MASK]).astype(np.uint8)
    Image.fromarray(pixels).save("in.png")
    run_cli("denoise in.png -o out.png")
    result = np.array(Image.open("out.png"))
    np.testing.assert_array_equal(result[MASK], pixels[MASK])
    np.testing.assert_array_equal(result[..., 0][~MASK], denoise(NOISY, mask=MASK)[~MASK])


def test_sparse_counts_are_written_as_floats_where_the_format_can(run_cli, capfd):
    counts = np.random.default_rng(0).poisson(skimage.data.camera()[::4, ::4] / 650).astype(np.uint16)
    tifffile.imwrite("in.tif", counts)
    assert "float32" in run_cli("denoise in.tif -o out.tif")
    assert tifffile.imread("out.tif").mean() == pytest.approx(counts.mean(), rel=0.05)
    assert main(["denoise", "in.tif", "-o", "out.png"]) == 1
    assert "float" in capfd.readouterr().err


def test_the_report_and_the_score_ignore_invalid_pixels(run_cli):
    np.save("clean.npy", np.where(MASK, np.nan, CLEAN))
    np.save("in.npy", np.where(MASK, np.nan, CLEAN + 14.0))
    assert "PSNR 20.00 dB" in run_cli("score clean.npy in.npy --peak 140")
    run_cli("denoise in.npy -o out.npy --noise gaussian:5 --report report.png")
    assert np.array(Image.open("report.png")).std() > 20
