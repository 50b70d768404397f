"""The command on directories and several inputs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from condenoise.cli import main
from condenoise.files.formats import UNKNOWN_FORMAT_MESSAGE
from tests.condenoise.cli.helpers import (
    IMSM,
    NOISY,
    denoise_with_imsm,
    load_image,
    run_subprocess,
    save_image,
)


def test_batch_continues_after_an_invalid_file(capfd):
    valid_names = ["B.PNG", "deep/c.tiff", "wrong.png"]
    for name in valid_names:
        save_image(f"scans/{name}", NOISY, format="PNG" if name == "B.PNG" else "TIFF")
    for name in ("A.png", "notes.txt", "._B.PNG"):
        Path("scans", name).write_text("text")
    os.symlink("..", "scans/deep/up")
    for _ in range(2):  # the second run must not take the first one's outputs for inputs
        assert main(f"denoise scans -o scans/out {IMSM}".split()) == 1
        out, err = capfd.readouterr()
        assert err == f"condenoise: scans/A.png: {UNKNOWN_FORMAT_MESSAGE}\n"
        assert out.endswith("3 of 4 files done; ignored 1 without the suffix of an image\n")
        assert sorted(Path("scans/out").rglob("*.*")) == [Path("scans/out", name) for name in valid_names]
    for name in valid_names:
        np.testing.assert_array_equal(load_image(f"scans/out/{name}"), denoise_with_imsm(NOISY))


def test_parent_directory_with_undecodable_names_is_read(run_cli, monkeypatch):
    name = os.fsdecode(b"caf\xe9.png")
    save_image(f"scans/here/{name}", NOISY)
    monkeypatch.chdir("scans/here")
    assert r"caf\udce9.png" in run_cli(f"denoise .. -o ../../out {IMSM}")
    assert os.listdir("../../out/here") == [name]


def test_conflicting_outputs_are_rejected(capfd):
    for name in ("a/x.png", "b/x.png", "a/y.png", "out/y.png"):
        save_image(name, NOISY)
    assert main(f"denoise a b out/y.png in.png in.png -o out {IMSM}".split()) == 1
    err = capfd.readouterr().err
    assert (err.count("more than one result"), err.count("overwrite the input")) == (2, 2)
    assert sorted(os.listdir("out")) == ["in.png", "y.png"]
    np.testing.assert_array_equal(load_image("out/y.png"), NOISY)


def test_batch_continues_after_standard_output_is_closed():
    for name in "abc":
        save_image(f"scans/{name}.png", NOISY)
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "w") as pipe:
        process = run_subprocess("denoise scans -o out --noise gaussian:0", stdout=pipe)
    assert (process.returncode, process.stderr) == (0, "")
    assert len(os.listdir("out")) == 3


def test_skip_existing_resumes_a_killed_run_and_removes_its_partial_file(run_cli):
    for name in "abc":
        save_image(f"scans/{name}.png", NOISY)
    command_line = "denoise scans -o out --noise gaussian:0"
    script = f"""
import os
from condenoise.cli import main
from condenoise.files.formats import UNKNOWN_FORMAT_MESSAGE

os.fsync = lambda _: os.path.exists("out/a.png") and os._exit(9)
main({command_line.split()})
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 9
    assert len(list(Path("out").glob(".*.partial"))) == 1
    Path("out/.of.another-program.partial").touch()
    first_inode = os.stat("out/a.png").st_ino
    assert run_cli(f"{command_line} --skip-existing").endswith("2 of 2 files done; skipped 1 whose output exists\n")
    assert sorted(os.listdir("out")) == [".of.another-program.partial", "a.png", "b.png", "c.png"]
    assert os.stat("out/a.png").st_ino == first_inode
    assert run_cli(f"{command_line} --skip-existing") == "0 of 0 files done; skipped 3 whose output exists\n"


def test_batch_continues_after_an_input_is_replaced_while_it_is_read(monkeypatch, capfd):
    for name in "ab":
        np.save(f"{name}.npy", NOISY)

    def truncate_and_allocate(*arguments):
        np.save("a.npy", NOISY[:1])
        return np.zeros(*arguments)

    monkeypatch.setattr("condenoise.files.npy.allocate_array", truncate_and_allocate)
    assert main(["denoise", "a.npy", "b.npy", "-o", "out", "--noise", "gaussian:0"]) == 1
    assert capfd.readouterr().err == "condenoise: a.npy: the file changed while it was being read; try again\n"
    assert os.listdir("out") == ["b.npy"]
