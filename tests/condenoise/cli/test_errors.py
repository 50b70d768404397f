"""A failure prints one line and changes no file."""

import os
import re
import resource
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from condenoise.cli import main
from tests.condenoise.cli.helpers import (
    CLEAN,
    COLOR,
    IMSM,
    run_subprocess,
    save_image,
    snapshot_files,
)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--noise gauss:25", "not one of gaussian:SIGMA"),
        ("--noise gaussian", "not one of"),
        ("--noise gaussian:1,2", "not one of"),
        ("--noise symmetric:0.1+gaussian:2", "not one of"),
        ("--noise gaussian:-1", "sigma must be"),
        ("--noise gaussian:nan", "sigma must be"),
        ("--noise salt-pepper:30", "rate must be from 0 to 1"),
        ("--seed -1", "at least 0"),
        ("--method bm3d", "invalid choice"),
    ],
)
def test_invalid_arguments_print_one_line(run_failing_cli, options, expected_message):
    assert expected_message in run_failing_cli(f"denoise in.png -o out.png {options}", exit_status=2)


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("denoise missing.png -o out.png", "missing.png: No such file"),
        ("denoise cut.png -o old.png", "cut.png: damaged"),
        ("denoise nan.npy -o out.npy --method ksvd", "1 non-finite"),
        ("denoise rgba.png -o new/out.jpg", "JPEG cannot hold alpha"),
        ("denoise in.png -o out.png --float", "PNG cannot hold float32"),
        ("denoise rgba.png -o out.tif --float", "cannot be written as floats"),
        ("denoise in.png -o out", "no format"),
        ("denoise in.png -o old.png/out.png", "Not a directory"),
        ("denoise in.png rgba.png -o out.png", "must be a directory"),
        ("denoise empty -o out", "no file ending in"),
        ("denoise in.png -o in.png", "overwrite the input"),
        ("denoise in.png -o .", "overwrite the input"),
        ("denoise in.png -o new/../in.png", "overwrite the input"),
        ("denoise in.png -o soft.png", "overwrite the input"),
        ("denoise soft.png -o in.png", "overwrite the input"),
        ("corrupt in.png -o hard.png --noise gaussian:5", "overwrite the input"),
        ("denoise in.png -o out.png --report in.png", "overwrite the input"),
        ("denoise in.png -o out.png --report out.png", "more than one result"),
        ("denoise --report old.png in.png -o out.png", "is not a report"),
        ("denoise in.png rgba.png -o out --report report.png", "takes no name"),
        ("score in.png rgba.png", "differ in shape"),
        ("score in.png deep.png", "differ in depth"),
        ("score in.png cut.png", "cut.png: damaged"),
        ("score in.png missing.png", "missing.png: No such file"),
    ],
)
def test_error_is_one_line_that_names_the_cause(run_failing_cli, command_line, expected_message):
    save_image("old.png", CLEAN)
    save_image("deep.png", CLEAN.astype("u2"))
    save_image("rgba.png", np.dstack([COLOR, CLEAN]))
    np.save("nan.npy", np.array([[1, np.nan]]))
    Path("cut.png").write_bytes(Path("in.png").read_bytes()[:-99])
    Path("empty").mkdir()
    os.symlink("in.png", "soft.png")
    os.link("in.png", "hard.png")
    assert expected_message in run_failing_cli(command_line)


def test_full_disk_keeps_the_previous_output():
    save_image("out.tif", CLEAN[:8])
    before = snapshot_files()
    process = run_subprocess(
        f"denoise in.png -o out.tif {IMSM}", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    )
    assert process.returncode == 1
    assert re.fullmatch(r"condenoise: in.png: .*out.tif: File too large\n", process.stderr)
    assert snapshot_files() == before


def test_interrupt_prints_one_line(monkeypatch, capfd):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    assert main(f"denoise in.png -o out.png {IMSM}".split()) == 130
    assert capfd.readouterr().err == "condenoise: interrupted\n"
    assert os.listdir() == ["in.png"]


def test_full_temporary_directory_is_reported():
    tifffile.imwrite("stack.tif", np.zeros((40, 1024, 1024), "u1"), compression="zlib")
    process = run_subprocess(
        "denoise stack.tif -o out.tif", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
    )
    assert process.returncode == 1
    assert re.fullmatch(r"condenoise: stack.tif: no space for a working copy .* set TMPDIR .*\n", process.stderr)


def test_run_failing_cli_detects_that_denoising_started(run_failing_cli):
    with pytest.raises(pytest.fail.Exception, match="denoising started"):
        run_failing_cli(f"denoise in.png -o out.png {IMSM}")


def test_plane_that_cannot_fit_in_memory_is_refused(run_failing_cli, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**12))
    assert "not enough memory: a plane of 4,096 pixels needs at least" in run_failing_cli("denoise in.png -o out.png")
