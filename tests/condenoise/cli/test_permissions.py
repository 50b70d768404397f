"""The command treats links and permissions as cp does."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from condenoise.cli import main
from tests.condenoise.cli.helpers import (
    CLEAN,
    NOISY,
    load_image,
    save_image,
)

NOBODY_USER_ID = 65534
COPY = "--noise gaussian:0"


@pytest.fixture
def drop_privileges(run_cli, monkeypatch):
    """A context manager in which permissions apply, even if the tests run as root."""
    run_cli(f"denoise in.png -o out.png {COPY}")  # imports the modules, which another user may be unable to read

    @contextmanager
    def switch_user():
        user_id = os.geteuid()
        os.seteuid(user_id or NOBODY_USER_ID)
        try:
            yield
        finally:
            os.seteuid(user_id)

    with tempfile.TemporaryDirectory() as directory:  # the parents of tmp_path are private
        os.chmod(directory, 0o777)
        monkeypatch.chdir(directory)
        yield switch_user


@pytest.fixture(autouse=True)
def set_umask():
    previous_umask = os.umask(0o022)
    yield
    os.umask(previous_umask)


def get_mode(path):
    return os.stat(path).st_mode & 0o777


@pytest.mark.parametrize(("input_mode", "expected"), [(0o600, 0o600), (0o666, 0o644), (0o440, 0o440)])
def test_new_outputs_and_their_partial_files_have_the_mode_of_the_input(run_cli, monkeypatch, input_mode, expected):
    partial_modes = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: partial_modes.append(get_mode(descriptor)))
    os.chmod("in.png", input_mode)
    run_cli(f"denoise in.png -o out.png --report r.png {COPY}")
    assert [get_mode("out.png"), get_mode("r.png")] == [expected] * 2
    assert partial_modes == [expected | 0o600] * 2


def test_symbolic_link_is_written_through(run_cli):
    save_image("elsewhere/target.png", CLEAN)
    os.chmod("elsewhere/target.png", 0o660)
    os.symlink("elsewhere/target.png", "out.png")
    run_cli(f"denoise in.png -o out.png {COPY}")
    assert Path("out.png").is_symlink()
    assert get_mode("out.png") == 0o660
    np.testing.assert_array_equal(load_image("elsewhere/target.png"), NOISY)


def test_dangling_link_and_special_file_are_not_replaced(run_failing_cli):
    os.symlink("missing.png", "link.png")
    os.mkfifo("pipe.png")
    assert "does not exist" in run_failing_cli("denoise in.png -o link.png")
    assert "not a regular file" in run_failing_cli("denoise in.png -o pipe.png")


def test_read_only_output_is_not_replaced(drop_privileges, run_failing_cli):
    with drop_privileges():
        save_image("in.png", NOISY)
        save_image("out.png", CLEAN)
        os.chmod("out.png", 0o444)
        assert run_failing_cli("denoise in.png -o out.png").endswith("out.png: Permission denied")


def test_batch_continues_after_an_unreadable_directory(drop_privileges, capfd):
    with drop_privileges():
        for name in ("a.png", "private/b.png", "z.png"):
            save_image(f"scans/{name}", NOISY)
        os.chmod("scans/private", 0)
        assert main(f"denoise scans -o out {COPY}".split()) == 1
    assert capfd.readouterr().err == "condenoise: scans/private: Permission denied\n"
    assert sorted(os.listdir("out")) == ["a.png", "z.png"]
