"""The four subcommands and their options."""

import os
import re

import numpy as np
import pytest
import skimage
import tifffile

import condenoise
from condenoise import Gaussian
from tests.condenoise.cli.helpers import (
    CLEAN,
    IMSM,
    NOISY,
    compute_mse,
    load_image,
    run_subprocess,
    save_image,
)


def test_denoise_needs_only_a_noisy_file():
    noisy = Gaussian(20).corrupt(CLEAN)
    save_image("in.png", noisy)
    process = run_subprocess("denoise in.png -o out.png")
    assert (process.returncode, process.stderr) == (0, "")
    assert re.fullmatch(r"in.png: found .*sigma .*; method: .+\nin.png: wrote out.png in \d+\.\d s\n", process.stdout)
    assert compute_mse(load_image("out.png"), CLEAN) < compute_mse(noisy, CLEAN) / 3
    np.testing.assert_array_equal(load_image("in.png"), noisy)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"ome": True}, {"compression": "lzw", "predictor": True}])
def test_float_option_writes_unrounded_values(run_cli, options):
    noisy = Gaussian(20).corrupt(CLEAN[:24, :24])
    tifffile.imwrite("in.tif", noisy, **options)
    run_cli("denoise in.tif -o out.tif --noise gaussian:20 --float")
    with tifffile.TiffFile("out.tif") as tiff:
        result = tiff.asarray()
        assert "uint8" not in tiff.pages.first.description
    np.testing.assert_array_equal(result, condenoise.denoise(noisy.astype("f4"), Gaussian(20)), strict=True)
    assert (result != result.round()).any()


def test_estimate_reports_each_channel(run_cli):
    save_image("in.png", np.dstack([NOISY, Gaussian(20).corrupt(CLEAN), np.zeros_like(CLEAN)]))
    output = run_cli("estimate in.png")
    assert re.fullmatch(r"in.png: salt and .* channel 1; .*sigma .* channel 2; no noise in channel 3\n", output)


def test_corrupt_uses_the_seed_and_score_measures_the_noise(run_cli):
    save_image("clean.png", CLEAN)
    run_cli("corrupt clean.png -o noisy.tif --noise gaussian:10 --seed 3")
    noisy = Gaussian(10).corrupt(CLEAN, seed=3)
    np.testing.assert_array_equal(load_image("noisy.tif"), noisy)
    psnr = skimage.metrics.peak_signal_noise_ratio(CLEAN, noisy)
    assert f"PSNR {psnr:.2f} dB (peak 255)" in run_cli("score clean.png noisy.tif")
    assert f"PSNR {psnr + 20:.2f} dB" in run_cli("score clean.png noisy.tif --peak 2550")
    assert "PSNR inf dB" in run_cli("score clean.png clean.png")


def test_denoise_uses_the_seed(run_cli):
    save_image("in.png", NOISY[:24, :24])
    run_cli("denoise in.png -o out.png --noise gaussian:50 --method ksvd --seed 5")
    np.testing.assert_array_equal(
        load_image("out.png"), condenoise.denoise(NOISY[:24, :24], Gaussian(50), method="ksvd", seed=5)
    )


def test_omitted_metadata_is_printed(run_cli):
    save_image("in.png", NOISY, dpi=(300, 300))
    assert "in.png: left out the pixel size" in run_cli(f"denoise in.png -o out.npy {IMSM}")


@pytest.mark.parametrize(("option", "name"), [("--report", "out.png.report.png"), ("--report r.png", "r.png")])
def test_report_shows_input_result_and_difference(run_cli, option, name):
    for _ in range(2):  # a report may replace a report
        run_cli(f"denoise in.png -o out.png {IMSM} {option}")
    figure = load_image(name, "L")
    before, after, removed = (figure[30:286:4, left : left + 256 : 4] for left in (8, 272, 536))
    np.testing.assert_array_equal([before, after], [NOISY, load_image("out.png")])
    assert np.corrcoef(removed.ravel(), (before.astype(int) - after).ravel())[0, 1] > 0.99


def test_help_imports_no_slow_library():
    process = run_subprocess("denoise --help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert "--noise" in process.stdout
    assert "condenoise" in imported
    assert not imported & {"tensorflow", "keras", "scipy", "tifffile", "PIL", "joblib", "distributed"}
