"""The shell examples of docs/command.md and docs/formats.md."""

import re
import shlex
from pathlib import Path

import pytest

from condenoise import Gaussian
from tests.condenoise.cli.helpers import (
    CLEAN,
    COLOR,
    NOISY,
    save_image,
)
from tests.condenoise.files.examples import write_example

DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"


@pytest.mark.parametrize("page_name", ["command.md", "formats.md"])
def test_shell_examples_run(run_cli, page_name):
    """The examples for a cluster are run by test_parallel.py, on free ports."""
    save_image("photo.jpg", Gaussian(15).corrupt(COLOR[:32, :32]))
    save_image("scans/page.png", NOISY[:32, :32])
    save_image("clean.png", CLEAN[:48, :48])
    for name in ("m51.fits", "bold.nii.gz", "ct/1.dcm"):
        write_example(Path(name), Gaussian(15).corrupt(CLEAN[None, :32, :32].astype("i2")))
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS_DIRECTORY / page_name).read_text(), re.DOTALL)
    lines = [line for block in blocks if "dask" not in block for line in block.splitlines()]
    assert len(lines) >= 3
    for line in lines:
        program, *arguments = shlex.split(line, comments=True)
        assert program == "condenoise"
        run_cli(" ".join(arguments))
