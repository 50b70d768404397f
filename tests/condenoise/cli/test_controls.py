"""`--strength`, `--mask`, `--version`, and the forms of `--noise`."""

import re
from pathlib import Path

import numpy as np
import pytest

from condenoise import Gaussian, Mixed, PoissonGaussian, Rician, SaltPepper, Symmetric, __version__, denoise
from condenoise.cli import main
from tests.condenoise.cli.helpers import (
    CLEAN,
    COLOR,
    IMPULSES,
    IMSM,
    LABELS,
    NOISY,
    compute_mse,
    denoise_with_imsm,
    load_image,
    save_image,
)


def test_version_is_that_of_the_citation(capfd):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capfd.readouterr().out == f"condenoise {__version__}\n"
    assert re.search(rf"^version: \W?{__version__}", (Path(__file__).parents[3] / "CITATION.cff").read_text(), re.M)


@pytest.mark.parametrize("strength", [0, 0.5, 2])
def test_strength_is_that_of_the_call(run_cli, strength):
    run_cli(f"denoise in.png -o out.png {IMSM} --strength {strength}")
    np.testing.assert_array_equal(load_image("out.png"), denoise_with_imsm(NOISY, strength=strength))


def test_an_invalid_strength_is_one_line(run_failing_cli):
    assert "strength must be from 0 to 10" in run_failing_cli("denoise in.png -o out.png --strength 50", exit_status=2)


def test_rician_noise_is_added_and_removed(run_cli):
    save_image("clean.png", CLEAN[:24, :24])
    run_cli("corrupt clean.png -o noisy.png --noise rician:10")
    assert "Rician noise of sigma 10" in run_cli("denoise noisy.png -o out.png --noise rician:10")
    np.testing.assert_array_equal(load_image("out.png"), denoise(Rician(10).corrupt(CLEAN[:24, :24]), Rician(10)))


def test_a_mask_file_marks_invalid_pixels(run_cli, run_failing_cli):
    noisy = Gaussian(20).corrupt(COLOR[:32, :32])
    mask = np.tri(32, k=-16, dtype=bool)
    noisy[mask] = 255
    save_image("in.png", noisy)
    save_image("mask.png", mask)
    run_cli("denoise in.png -o out.png --mask mask.png")
    np.testing.assert_array_equal(
        load_image("out.png"), denoise(noisy, channel_axis=-1, joint_channels=True, mask=mask)
    )
    save_image("mask.png", mask[:20])
    assert "mask has the shape (20, 32)" in run_failing_cli("denoise in.png -o out.png --mask mask.png")
    assert "absent.png" in run_failing_cli("denoise in.png -o out.png --mask absent.png")
    assert "mask.png" in run_failing_cli("denoise in.png -o mask.png --mask mask.png")


@pytest.mark.parametrize(
    ("clean", "noise"),
    [
        (CLEAN, PoissonGaussian(3, 4)),
        (CLEAN / 255, SaltPepper(0.2)),
        (CLEAN, Mixed(Gaussian(20), IMPULSES)),
        (LABELS, Symmetric(0.2)),
        (COLOR[:40, :40], Gaussian(20)),
    ],
)
def test_noise_accepts_the_line_that_estimate_prints(run_cli, clean, noise):
    np.save("in.npy", noisy := noise.corrupt(clean))
    options = ["--channel-axis=-1"] * (clean.ndim == 3)
    line = run_cli(" ".join(["estimate in.npy", *options]))
    assert main(["denoise", "in.npy", "-o", "out.npy", "--noise", line, *options]) == 0
    assert compute_mse(np.load("out.npy"), clean) < 0.9 * compute_mse(noisy, clean)


def test_corrupt_takes_a_model_for_each_channel(run_cli, run_failing_cli):
    save_image("clean.png", np.dstack([CLEAN] * 3))
    run_cli("corrupt clean.png -o out.png --noise gaussian:0;gaussian:5;gaussian:5")
    red, green, blue = np.unstack(load_image("out.png") - CLEAN[..., None].astype(int), axis=-1)
    assert (red.std(), green.std(), (green - blue).std()) == pytest.approx((0, 5, 7), abs=0.5)
    assert "2 noise models" in run_failing_cli("corrupt clean.png -o out.png --noise gaussian:0;gaussian:5")
