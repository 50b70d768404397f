"""A real Dask scheduler and two worker processes, on loopback."""

import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cloudpickle
import dask.array as da
import numpy as np
import pytest
import skimage
from distributed import Client, KilledWorker, LocalCluster, get_task_stream

from condenoise import Gaussian, Symmetric, denoise
from condenoise._utils.parallel import connect_to_scheduler, run_parallel
from condenoise.cli import main
from condenoise.registry import METHODS

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # as a notebook's tasks are sent

MANUAL_PATH = Path(__file__).parents[3] / "docs/command.md"
BITS = np.arange(2000) // 50 % 2
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture
def scheduler():
    """A new cluster, and the process ids of its workers. Nothing restarts a worker that dies."""
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, **LOOPBACK))
        options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, *options.split()]
        workers = [stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        with connect_to_scheduler(cluster.scheduler_address) as client:
            client.wait_for_workers(2, timeout=120)
        yield cluster, {worker.pid for worker in workers}


def count_errors(seed, directory):
    """If `directory` has a file named hang, the first call with seed 3 renames it after its process id, and hangs."""
    if seed == 3 and (directory / "hang").exists():
        (directory / "hang").rename(directory / f"hanging.{os.getpid()}")
        time.sleep(600)
    noisy = Symmetric(0.1).corrupt(BITS, seed)
    error_count = int((denoise(noisy, Symmetric(0.1), method="dude", k=2) != BITS).sum())
    return error_count, os.getpid()


def test_each_call_has_one_result_when_a_worker_is_killed(scheduler, tmp_path):
    cluster, worker_pids = scheduler
    calls = [partial(count_errors, seed, tmp_path) for seed in range(12)]
    expected = [(index, error_count) for index, (error_count, _) in run_parallel(calls)]
    (tmp_path / "hang").touch()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(sorted, run_parallel(calls, scheduler_address=cluster.scheduler_address))
        while not (marker_paths := list(tmp_path.glob("hanging.*"))) and not future.done():
            time.sleep(0.05)
        killed_pid = int(marker_paths[0].suffix[1:])
        assert killed_pid in worker_pids
        os.kill(killed_pid, signal.SIGKILL)
        results = future.result()
    assert [(index, error_count) for index, (error_count, _) in results] == expected
    _, (_, retry_pid) = results[3]
    assert {retry_pid} == worker_pids - {killed_pid}


def test_a_zarr_volume_is_denoised_on_two_workers(scheduler, tmp_path):
    cluster, _ = scheduler
    noisy = Gaussian(20).corrupt(np.stack([skimage.data.camera()[100 + shift :, 200:][:32, :32] for shift in range(8)]))
    da.from_array(noisy, (2, 16, 16)).to_zarr(tmp_path / "in.zarr")
    with Client(cluster) as client, get_task_stream(client) as task_stream:
        denoise(da.from_zarr(tmp_path / "in.zarr")).to_zarr(tmp_path / "out.zarr")
    assert len({task["worker"] for task in task_stream.data}) == 2
    np.testing.assert_array_equal(da.from_zarr(tmp_path / "out.zarr").compute(), denoise(noisy), strict=True)


def test_call_that_fails_or_kills_its_worker_raises(scheduler):
    cluster, _ = scheduler
    with pytest.raises(ValueError, match="invalid literal"):
        list(run_parallel([partial(int, "x")], scheduler_address=cluster.scheduler_address))
    cluster.scheduler.allowed_failures = 0
    with pytest.raises(KilledWorker):
        list(run_parallel([partial(os._exit, 1)], scheduler_address=cluster.scheduler_address))


def test_command_gives_each_file_its_local_result_and_leaves_the_cluster_unchanged(
    scheduler, tmp_path, monkeypatch, capfd
):
    cluster, _ = scheduler
    monkeypatch.chdir(tmp_path)  # which is not the workers' directory
    Path("scans").mkdir()
    Path("scans/bad.npy").write_text("text")
    sequences = [Symmetric(0.1).corrupt(BITS, seed) for seed in range(3)]
    expected = [denoise(sequence, Symmetric(0.1)) for sequence in sequences]
    for index, sequence in enumerate(sequences):
        np.save(f"scans/{index}.npy", sequence)
    (example,) = re.findall(r"^condenoise (.* --scheduler) \S+$", MANUAL_PATH.read_text(), re.MULTILINE)
    monkeypatch.setattr(METHODS["auto"], "denoise", None)  # so that the work cannot be done in this process

    with connect_to_scheduler(cluster.scheduler_address) as client:
        initial_state = client.run(get_worker_state)
        assert main([*example.split(), cluster.scheduler_address, "--noise", "symmetric:0.1"]) == 1
        calls = [partial(os.getenv, "TF_NUM_INTRAOP_THREADS")]
        assert list(run_parallel(calls, scheduler_address=cluster.scheduler_address)) == [(0, "1")]
        assert client.run(get_worker_state) == initial_state
    assert capfd.readouterr().err.count("scans/bad.npy: not a PNG") == 1
    np.testing.assert_equal([np.load(f"cleaned/{index}.npy") for index in range(3)], expected)


def get_worker_state(dask_worker):
    return sorted(dask_worker.plugins), {name: value for name, value in os.environ.items() if name.startswith("TF_")}


@pytest.mark.parametrize(
    ("is_scheduler_killed", "expected_message"),
    [(False, "the cluster has had no worker for 0.1 s"), (True, "lost the connection to the scheduler at tcp://.*")],
    ids=["no worker", "no scheduler"],
)
def test_command_prints_one_line_when_the_cluster_is_lost(tmp_path, is_scheduler_killed, expected_message):
    np.save(tmp_path / "in.npy", BITS)
    with LocalCluster(n_workers=0, **LOOPBACK) as cluster:
        script = f"""
from condenoise._utils import parallel
from condenoise.cli import main

parallel.WORKER_TIMEOUT = {600 if is_scheduler_killed else 0.1}
raise SystemExit(main("denoise in.npy -o out.npy --scheduler {cluster.scheduler_address}".split()))
"""
        with subprocess.Popen(
            [sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE, text=True
        ) as process:
            if is_scheduler_killed:
                while not cluster.scheduler.tasks and process.poll() is None:
                    time.sleep(0.05)
                cluster.close()
            _, errors = process.communicate()
    assert process.returncode == 1
    assert re.fullmatch(f"condenoise: {expected_message}\n", errors)
