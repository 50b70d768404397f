"""Timing of calls, and the tables that record it."""

import time
from collections.abc import Callable
from statistics import median
from typing import Any

import pandas as pd

from condenoise._utils.atomic import write_atomically
from study.paths import find_project_root

WARM_UP_SIZE = 64  # pixels; a first call on a crop of this size loads and compiles a method


def time_call[T](call: Callable[[], T], repeat_count: int = 3) -> tuple[T, float]:
    """Return the result of `call`, and the median of its wall-clock time in seconds over `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        result = call()
        durations.append(time.perf_counter() - start_time)
    return result, median(durations)


def save_benchmark(name: str, rows: list[dict[str, Any]], digits: int = 2) -> None:
    """Print `rows`, and write them to results/benchmarks/`name`.csv with `digits` decimal places."""
    table = pd.DataFrame(rows)
    print(table.to_string(index=False, float_format="{:.2f}".format, max_rows=80))
    with write_atomically(find_project_root() / "results" / "benchmarks" / f"{name}.csv") as temporary_path:
        table.to_csv(temporary_path, index=False, float_format=f"%.{digits}f")
