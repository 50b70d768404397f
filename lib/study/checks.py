"""Live checks: a sample of the stored results is recomputed and compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from study.store import FileStore
from study.sweep import Job, Task
from study.tables import build_table


@dataclass(frozen=True)
class RowVerifier:
    """Compares committed rows with recomputed ones. It does nothing in a run that computes its own results."""

    files: FileStore

    def verify_rows(self, table: pd.DataFrame, task: Task, jobs: Sequence[Job], **tolerances: float) -> None:
        """Run `task` on `jobs` in this process, without the cache, and assert that `table` has the same values.

        Parameters
        ----------
        table : DataFrame
            The stored results, with a column for each keyword of a job.
        task, jobs
            As in `ResultStore.load_or_compute_table`.
        **tolerances : float
            The maximum absolute difference in each column to compare, in that column's units.
        """
        if self.files.computed_names or not self.files.parameters.is_reference_run:
            return
        for job in jobs:
            stored = table[(table[list(job)] == pd.Series(job)).all(axis="columns")]
            recomputed = build_table([job], [task(**job)])
            for column, tolerance in tolerances.items():
                np.testing.assert_allclose(
                    recomputed[column],
                    stored[column],
                    rtol=0,
                    atol=tolerance,
                    err_msg=f"{column} of {job}",
                    strict=True,
                )
        print(f"Recomputed {len(jobs)} of the runs; they agree with the stored results within {tolerances}.")
