"""`make reproduce`: executes the study's notebooks through papermill."""

import argparse
import logging
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
import papermill
from traitlets.config import Config

from condenoise._utils.atomic import write_atomically
from condenoise._utils.parallel import connect_to_scheduler, run_parallel
from study import images, report
from study.parameters import CHOICES, RunParameters
from study.paths import RunPaths, find_project_root

NOTEBOOK_GROUPS = ("cude", "mcgsm", "beyond")
CELL_TIMEOUT_SECONDS = 6 * 3600


def execute_notebook(path: Path, output_path: Path, parameters: dict[str, Any]) -> None:
    """Execute the notebook at `path` with `parameters`, and write it to `output_path` if every cell succeeds."""
    notebook = papermill.execute_notebook(
        path,
        None,
        parameters,
        kernel_name="python3",
        cwd=path.parent,
        execution_timeout=CELL_TIMEOUT_SECONDS,
        progress_bar=False,
        stderr_file=sys.stderr,  # the progress bars of the sweeps
        shutdown_kernel="immediate",
        config=Config({"KernelManager": {"transport_encryption": "auto"}}),
    )
    # Timestamps, paths and the version of Python would change the file in every run.
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.tags} if cell.metadata.get("tags") else {}
    with write_atomically(output_path) as temporary_path:
        nbformat.write(nbformat.from_dict(notebook), temporary_path)


def reproduce_study(parameters: RunParameters, path_filter: str = "", allow_fallback_images: bool = True) -> None:
    """Execute the notebooks. The reference run also updates the committed notebooks and the docs' tables.

    Parameters
    ----------
    parameters : RunParameters
        Passed to every notebook.
    path_filter : str
        Only the notebooks whose path under notebooks/ contains this text are executed.
    allow_fallback_images : bool
        Whether to use the bundled images if the papers' are unavailable, instead of raising ImagesUnavailableError.
    """
    notebook_directory = find_project_root() / "notebooks"
    relative_paths = _list_notebooks(notebook_directory, path_filter)
    if parameters.images == "paper":
        try:
            images.fetch_all_files()
        except images.ImagesUnavailableError as error:
            if not allow_fallback_images:
                raise
            print(f"{error}.\nRunning on scikit-image's bundled images instead, which the papers did not use.")
            parameters = replace(parameters, images="bundled")
    parameters = replace(parameters, publish=parameters.is_reference_run)
    calls = [partial(_reproduce_notebook, notebook_directory, path, parameters) for path in relative_paths]
    # In the quick profile a notebook runs its jobs in its own process, so each core takes a notebook.
    is_parallel = parameters.profile == "quick" and len(calls) > 1
    list(run_parallel(calls, process_count=-1 if is_parallel else 1))
    if parameters.publish:
        report.update_pages()
    print(f"The results, figures and notebooks are under {RunPaths.from_parameters(parameters).output_directory}")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="make reproduce")
    parser.add_argument("--profile", choices=CHOICES["profile"], default="full")
    parser.add_argument("--images", choices=CHOICES["images"], default="paper")
    parser.add_argument("--only", default="", help="execute only the notebooks whose path contains this text")
    parser.add_argument("--no-fallback-images", action="store_true", help="fail if the papers' images are unavailable")
    parser.add_argument("--scheduler", default="", help="run the sweeps on the Dask cluster at this address")
    arguments = parser.parse_args(argv)
    logging.getLogger("papermill").setLevel(logging.ERROR)  # it would warn that no notebook declares `publish`
    parameters = RunParameters(
        arguments.profile, arguments.images, recompute=True, scheduler_address=arguments.scheduler or None
    )
    try:
        if parameters.scheduler_address:
            with connect_to_scheduler(parameters.scheduler_address):
                pass  # a wrong address fails here, not inside a notebook
        reproduce_study(parameters, arguments.only, allow_fallback_images=not arguments.no_fallback_images)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The same command resumes.")


def _reproduce_notebook(directory: Path, relative_path: Path, parameters: RunParameters) -> None:
    """Execute the notebook at `relative_path` under `directory`, and print its duration."""
    print(relative_path, flush=True)
    start_time = time.monotonic()
    path = directory / relative_path
    injected = {name: value for name, value in asdict(parameters).items() if name != "crop_size"}
    execute_notebook(path, RunPaths.from_parameters(parameters).build_directory / "notebooks" / relative_path, injected)
    if parameters.publish:
        execute_notebook(path, path, {})  # without parameters, as readers and nbval execute it
    print(f"{relative_path} took {time.monotonic() - start_time:.0f} s", flush=True)


def _list_notebooks(directory: Path, path_filter: str) -> list[Path]:
    """List the notebooks whose path contains `path_filter`, relative to `directory` and in execution order."""
    paths = [path for group in NOTEBOOK_GROUPS for path in sorted(directory.glob(f"{group}/[0-9]*.ipynb"))]
    relative_paths = [path.relative_to(directory) for path in paths]
    if matching_paths := [path for path in relative_paths if path_filter in path.as_posix()]:
        return matching_paths
    raise ValueError(f"no notebook has {path_filter!r} in its path")


if __name__ == "__main__":
    main()
