"""Each test of the command runs in a new directory that contains the noisy image in.png."""

import sys

import pytest

from condenoise.cli import main
from condenoise.registry import METHODS
from tests.condenoise.cli.helpers import (
    NOISY,
    save_image,
    snapshot_files,
)


@pytest.fixture(autouse=True)
def enter_test_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_image("in.png", NOISY)


@pytest.fixture
def run_cli(capfd):
    """Run a command line that must succeed with an empty stderr, and return what it printed."""

    def run(command_line):
        exit_status = main(command_line.split())
        out, err = capfd.readouterr()
        assert (exit_status, err) == (0, "")
        return out

    return run


@pytest.fixture
def run_failing_cli(capfd, monkeypatch):
    """Run a command line that must fail with one line, before any denoising and with no file changed."""

    def run(command_line, exit_status=1):
        before = snapshot_files()
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as exit_info:  # noqa: PT012
            # Every call creates a denoiser from this table, however `denoise` was imported.
            for denoiser_class in METHODS.values():
                patch.setattr(denoiser_class, "denoise", lambda *_: pytest.fail("denoising started"))
            sys.exit(main(command_line.split()))
        (message,) = capfd.readouterr().err.splitlines()
        assert (exit_info.value.code, snapshot_files()) == (exit_status, before)
        return message

    return run
