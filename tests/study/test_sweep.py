import os
import signal
import subprocess
import sys
import time

TIMEOUT_SECONDS = 120
SCRIPT = """
import time
from pathlib import Path
from study.sweep import make_grid, run_sweep

factor = {factor}

def task(n):
    while n >= 4 and Path("block").exists():
        time.sleep(0.05)
    with open("calls", "a") as calls:
        print(n, file=calls)
    return n * factor

print(run_sweep(task, make_grid(n=range(8)), Path("cache")))
"""


def start_sweep(directory, factor):
    (directory / "script.py").write_text(SCRIPT.format(factor=factor))
    (directory / "calls").write_text("")
    command = [sys.executable, "script.py"]
    return subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True, start_new_session=True)


def complete_sweep(directory, factor):
    """Return the printed results, and the jobs that were not cached."""
    stdout, _ = start_sweep(directory, factor).communicate(timeout=TIMEOUT_SECONDS)
    return stdout.strip(), sorted(map(int, (directory / "calls").read_text().split()))


def test_killed_sweep_resumes(tmp_path):
    (tmp_path / "block").touch()
    with start_sweep(tmp_path, factor=2) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(list(tmp_path.glob("cache/*.pkl"))) < 4 and time.monotonic() < deadline:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    (tmp_path / "block").unlink()
    assert complete_sweep(tmp_path, factor=2) == ("[0, 2, 4, 6, 8, 10, 12, 14]", [4, 5, 6, 7])


def test_only_a_changed_setting_runs_the_jobs_again(tmp_path):
    all_jobs = list(range(8))
    assert complete_sweep(tmp_path, factor=2)[1] == all_jobs
    assert complete_sweep(tmp_path, factor=2)[1] == []
    assert complete_sweep(tmp_path, factor=1) == (str(all_jobs), all_jobs)
