"""Runs a task on many jobs, on all cores or on a cluster. Each result is cached when its job ends, so a run resumes."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import joblib
from tqdm import tqdm

from condenoise._utils.atomic import write_atomically
from condenoise._utils.parallel import run_parallel
from study.cache_key import compute_cache_keys

type Job = dict[str, Any]
type Task = Callable[..., Any]


def make_grid(**choices: Iterable[Any]) -> list[Job]:
    """Make one job for each combination of `choices`. The first keyword varies slowest.

    Examples
    --------
    >>> make_grid(k=[1, 2], seed=[0])
    [{'k': 1, 'seed': 0}, {'k': 2, 'seed': 0}]
    """
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def run_sweep(
    task: Task,
    jobs: Sequence[Job],
    cache_directory: Path,
    scheduler_address: str | None = None,
    label: str = "",
    process_count: int = -1,
) -> list[Any]:
    """Compute `[task(**job) for job in jobs]` in parallel, and reuse cached results.

    Parameters
    ----------
    task : function
        Deterministic, apart from any time that it measures.
    jobs : sequence of dict
        The keywords of each call.
    cache_directory : Path
        May be shared with other sweeps, which then reuse each other's results.
    scheduler_address : str, optional
        The address of a Dask scheduler.
    label : str
        The label of the progress bar.
    process_count : int
        Without a scheduler: 1 for this process alone, or -1 for one process for each core.
    """
    cache_paths = [cache_directory / f"{key}.pkl" for key in compute_cache_keys(task, jobs)]
    pending_jobs = {path: job for path, job in zip(cache_paths, jobs, strict=True) if not path.exists()}
    pending_paths = list(pending_jobs)
    calls = [partial(task, **job) for job in pending_jobs.values()]
    with (
        tqdm(desc=label, total=len(jobs), initial=len(jobs) - len(calls), mininterval=2, smoothing=0.02) as progress,
        warnings.catch_warnings(),
    ):
        # joblib replaces a worker whose memory has grown, as it does with each compiled function. No job is lost.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        if calls:
            for index, result in run_parallel(calls, scheduler_address=scheduler_address, process_count=process_count):
                with write_atomically(pending_paths[index]) as temporary_path:
                    joblib.dump(result, temporary_path)
                progress.update()
    return [joblib.load(path) for path in cache_paths]
