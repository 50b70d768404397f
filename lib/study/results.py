"""The result tables of a run: loaded if the committed ones have the same settings, and otherwise computed."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from study.cache_key import compute_fingerprint
from study.paths import find_project_root
from study.store import FileStore
from study.sweep import Job, Task, run_sweep
from study.tables import build_table, format_csv, list_object_columns

DIGEST_LENGTH = 12  # hexadecimal digits


@dataclass(frozen=True)
class ResultStore:
    """The CSV files of a run. A table's name is its path under results/ without the suffix, such as "cude/sweep"."""

    files: FileStore

    def compute_table(self, task: Task, jobs: Sequence[Job], label: str = "") -> pd.DataFrame:
        """Run `task` on `jobs` in parallel, through the cache. The table keeps objects, such as images and models.

        Parameters
        ----------
        task : callable
            Takes the keywords of a job, and returns one row (a dict) or a list of rows.
        jobs : sequence of dict
            The keywords of each call. They become the first columns.
        label : str
            The label of the progress bar.
        """
        parameters = self.files.parameters
        process_count = 1 if parameters.profile == "quick" else -1  # starting workers takes longer than quick jobs do
        cache_directory = self.files.paths.cache_directory
        results = run_sweep(task, jobs, cache_directory, parameters.scheduler_address, label, process_count)
        return build_table(jobs, results)

    def load_or_compute_table(self, name: str, task: Task, jobs: Sequence[Job]) -> pd.DataFrame:
        """Return the scalar columns of `compute_table(task, jobs)`, rounded as in their file, and print its digest."""

        def write_table(path: Path) -> None:
            table = self.compute_table(task, jobs, name)
            path.write_text(format_csv(table.drop(columns=list_object_columns(table))), encoding="utf-8")

        path = self.files.load_or_write(f"results/{name}.csv", compute_fingerprint(task, jobs), write_table)
        return _load_and_print_digest(path, name)

    def save_or_verify_table(self, name: str, table: pd.DataFrame) -> pd.DataFrame:
        """Save `table`, which derives from other results, and return it rounded as in its file.

        A run that reads the committed results compares it with the committed file instead. A difference displays the
        notice of modified settings, on which nbval fails.
        """
        file_name = f"results/{name}.csv"
        text = format_csv(table)
        self.files.set_modified(file_name, False)
        if self.files.is_reading:
            path = self.files.paths.root / file_name
            self.files.set_modified(file_name, not path.exists() or path.read_text(encoding="utf-8") != text)
        if not self.files.is_reading:
            self.files.write(file_name, lambda path: path.write_text(text, encoding="utf-8"))
        return pd.read_csv(io.StringIO(text))


def load_benchmark(name: str) -> pd.DataFrame:
    """Load a table of `make bench`, and print its digest. Every run reads the committed one, and needs no baseline."""
    return _load_and_print_digest(find_project_root() / f"results/benchmarks/{name}.csv", f"benchmarks/{name}")


def _load_and_print_digest(path: Path, name: str) -> pd.DataFrame:
    """The printed digest makes nbval detect a change even in a number that no cell displays."""
    text = path.read_text(encoding="utf-8")
    table = pd.read_csv(io.StringIO(text))
    digest = hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]
    print(f"{name}.csv: {len(table)} rows, SHA-256 {digest}")
    return table
