"""One execution of a notebook: its parameters, and the parts that it works with."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from study.checks import RowVerifier
from study.claims import ClaimRecorder
from study.data import QUICK_CROP_SIZE, RunData
from study.display import display_markdown
from study.figures import FigureStore
from study.parameters import RunParameters, check_injected_names
from study.paths import RunPaths
from study.plots import apply_style
from study.results import ResultStore
from study.store import FileStore

BUNDLED_NOTICE = "**This run uses scikit-image's bundled images, so it has no published numbers and no verdicts.**"
QUICK_NOTICE = "**This is the quick profile: small crops and few settings, with no published numbers and no verdicts.**"
PUBLISHED_DIRECTORY = Path(__file__).with_name("published")


@dataclass(frozen=True)
class Run:
    """The parts that a notebook works with.

    A task or a function that draws images must use only `data`: each part that it names is in its fingerprint.
    """

    parameters: RunParameters
    data: RunData
    files: FileStore
    results: ResultStore
    figures: FigureStore
    checks: RowVerifier
    claims: ClaimRecorder

    def select_by_profile[T](self, full: T, quick: T) -> T:
        """Return `full` in the full profile, and `quick` in the quick one."""
        return full if self.parameters.profile == "full" else quick

    def load_published(self, name: str) -> pd.DataFrame:
        """Load a table of published numbers. It has no rows unless all results so far have the committed settings."""
        table = pd.read_csv(PUBLISHED_DIRECTORY / f"{name}.csv")
        return table if self.files.is_reference else table.iloc[:0]


def create_run(namespace: Mapping[str, Any]) -> Run:
    """Validate a notebook's parameters, apply the plot style, and create the parts of its run.

    Parameters
    ----------
    namespace : mapping
        The notebook's `globals()`, from which the fields of `RunParameters` are read.
    """
    check_injected_names(namespace.get("In", ()))
    names = [field.name for field in fields(RunParameters) if field.name in namespace]
    parameters = RunParameters(**{name: namespace[name] for name in names})
    if parameters.images == "bundled":
        display_markdown(BUNDLED_NOTICE)
    if parameters.profile == "quick":
        display_markdown(QUICK_NOTICE)
    apply_style()

    files = FileStore(parameters, RunPaths.from_parameters(parameters))
    results = ResultStore(files)
    crop_size = parameters.crop_size if parameters.profile == "full" else min(parameters.crop_size, QUICK_CROP_SIZE)
    return Run(
        parameters=parameters,
        data=RunData(parameters.images, crop_size),
        files=files,
        results=results,
        figures=FigureStore(results),
        checks=RowVerifier(files),
        claims=ClaimRecorder(results),
    )
