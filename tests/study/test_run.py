"""The parts of a run, without a notebook. Each test works in an empty checkout."""

import shutil
import subprocess
import sys
from functools import partial

import matplotlib as mpl
import pandas as pd
import PIL.Image
import pytest

from study import sweep
from study.run import create_run
from study.verdicts import POSITIVE

DEFAULTS = {"profile": "full", "images": "paper", "recompute": False, "scheduler_address": None}
PUBLISH = {"recompute": True, "publish": True}
JOBS = sweep.make_grid(x=[1, 2])


def compute_square(x, offset=0):
    return {"square": x**2 + offset, "factors": [x, x]}


def compute_mean(data, image):
    return {"mean": data.load_image(image).mean()}


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def empty_checkout(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "pyproject.toml").touch()
    monkeypatch.chdir(tmp_path / "notebooks")
    with mpl.rc_context():
        yield


@pytest.fixture
def scheduler_addresses(monkeypatch):
    """Run sweeps in this process, and record the scheduler address of each."""
    addresses = []

    def run_serially(calls, scheduler_address, process_count):
        addresses.append(scheduler_address)
        return enumerate(call() for call in calls)

    monkeypatch.setattr(sweep, "run_parallel", run_serially)
    return addresses


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"profile": "fast"}, "profile must be 'full' or 'quick'; got 'fast'"),
        ({"recompute": "false"}, "recompute must be False or True; got 'false'"),
        ({"recompute": 1}, "recompute must be False or True; got 1"),
        ({"scheduler_address": 8786}, "scheduler_address must be a string or None; got 8786"),
        ({"crop_size": 0}, "crop_size"),
        (PUBLISH | {"profile": "quick"}, "publish needs recompute, the full profile"),
    ],
)
def test_invalid_parameter_raises_value_error(overrides, message):
    with pytest.raises(ValueError, match=message):
        create_run(DEFAULTS | overrides)


@pytest.mark.parametrize(
    ("overrides", "expected_directory"),
    [
        (PUBLISH, "."),
        ({"recompute": True}, "build/full"),
        ({"profile": "quick"}, "build/quick"),
        ({"images": "bundled"}, "build/full-bundled"),
    ],
)
def test_only_a_run_that_publishes_writes_outside_build(tmp_path, overrides, expected_directory):
    create_run(DEFAULTS | overrides).results.save_or_verify_table("table", pd.DataFrame({"x": [1]}))
    assert list(tmp_path.rglob("*.csv")) == [tmp_path / expected_directory / "results/table.csv"]


def test_committed_table_is_loaded_without_running_a_job(tmp_path, scheduler_addresses):
    run = create_run(DEFAULTS | PUBLISH | {"scheduler_address": "address"})
    run.results.load_or_compute_table("cude/squares", compute_square, JOBS)
    shutil.rmtree(tmp_path / "build")
    run = create_run(DEFAULTS)
    table = run.results.load_or_compute_table("cude/squares", compute_square, JOBS)
    assert table.to_dict("list") == {"x": [1, 2], "square": [1, 4]}
    assert scheduler_addresses == ["address"]
    assert not run.load_published("cude_fig3").empty


@pytest.mark.usefixtures("scheduler_addresses")
@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize(
    ("task", "jobs", "expected"),
    [
        (compute_square, sweep.make_grid(x=[3]), [9]),
        (partial(compute_square, offset=1), JOBS, [2, 5]),
        (lambda x: {"square": -x}, JOBS, [-1, -2]),
    ],
    ids=["jobs", "bound argument", "task"],
)
def test_other_settings_are_computed_under_build_without_verdicts(tmp_path, task, jobs, expected, recompute):
    create_run(DEFAULTS | PUBLISH).results.load_or_compute_table("cude/squares", compute_square, JOBS)
    committed_files = read_files(tmp_path / "results")
    run = create_run(DEFAULTS | {"recompute": recompute})
    assert list(run.results.load_or_compute_table("cude/squares", task, jobs).square) == expected
    run.claims.record_claim("cude/claim", "x", variant="as described", quantity="x", samples=1, bounds=POSITIVE)
    assert not list(tmp_path.rglob("claim.csv"))
    assert run.load_published("cude_fig3").empty
    assert read_files(tmp_path / "results") == committed_files

    run.results.load_or_compute_table("cude/squares", compute_square, JOBS)
    assert not run.load_published("cude_fig3").empty


@pytest.mark.usefixtures("scheduler_addresses")
def test_changed_image_file_is_read_again(tmp_path):
    run = create_run(DEFAULTS)
    path = tmp_path / "own.png"
    for value in (10, 20):
        PIL.Image.new("L", (20, 30), value).save(path)
        table = run.results.load_or_compute_table("cude/own", partial(compute_mean, run.data), [{"image": str(path)}])
        assert table["mean"].item() == value


def test_changed_derived_table_ends_the_reference_run():
    create_run(DEFAULTS | PUBLISH).results.save_or_verify_table("table", pd.DataFrame({"psnr": [30.0]}))
    run = create_run(DEFAULTS)
    run.results.save_or_verify_table("table", pd.DataFrame({"psnr": [30.0]}))
    assert run.files.is_reference
    assert run.results.save_or_verify_table("table", pd.DataFrame({"psnr": [30.01]})).psnr.item() == 30.01
    assert not run.files.is_reference


def test_rows_are_verified_within_the_tolerance():
    stored = pd.DataFrame({"x": [1, 2], "square": [1.0, 4.1]})
    checks = create_run(DEFAULTS).checks
    checks.verify_rows(stored, lambda x: {"square": x**2.0}, JOBS, square=0.2)
    with pytest.raises(AssertionError, match=r"square of \{'x': 2\}"):
        checks.verify_rows(stored, lambda x: {"square": x**2.0}, JOBS, square=0.05)


def test_import_leaves_rcparams_unchanged():
    script = """
import matplotlib
expected = matplotlib.rcParams.copy()
import study.run
assert matplotlib.rcParams["font.size"] == expected["font.size"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
