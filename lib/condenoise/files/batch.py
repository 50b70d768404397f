"""Plans a batch: the files to read, and the output paths of each."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condenoise.files.dicom import series
from condenoise.files.errors import FileError, format_error
from condenoise.files.formats import FORMATS_BY_SUFFIX, get_suffix

REPORT_SUFFIX = ".report.png"

type FileId = tuple[int, int] | str
"""The device and inode of a file, or its normalized path if it does not exist."""


@dataclass(frozen=True)
class Job:
    """The paths for one input file. A job with an `error_message` must not run.

    The job of a DICOM series has the paths of its first file, and in `slices` a job for each of its files.
    """

    input_path: Path
    output_path: Path | None = None
    report_path: Path | None = None
    error_message: str = ""
    slices: tuple[Job, ...] = ()

    @property
    def output_paths(self) -> list[Path]:
        """The result's path and then the report's, where they are set."""
        return [path for path in (self.output_path, self.report_path) if path]

    def is_complete(self) -> bool:
        """Return whether an earlier run has written every output of this job."""
        paths = (path for job in (self, *self.slices) for path in job.output_paths)
        return not self.error_message and all(path.is_file() for path in paths)

    def resolve_paths(self, directory: Path) -> Job:
        """Return this job with its relative paths joined to `directory`."""
        return replace(
            self,
            input_path=directory / self.input_path,
            output_path=self.output_path and directory / self.output_path,
            report_path=self.report_path and directory / self.report_path,
            slices=tuple(job.resolve_paths(directory) for job in self.slices),
        )


@dataclass(frozen=True)
class _Entry:
    """A file with its path relative to the output directory, or a directory that cannot be listed."""

    path: Path
    relative_path: Path
    error_message: str = ""


def plan_jobs(inputs: Sequence[Path], output: str | None = None, report: Path | bool = False) -> tuple[list[Job], int]:
    """Create a job for each input file.

    Parameters
    ----------
    inputs : sequence of Path
        Files, and directories to search recursively.
    output : str, optional
        A file for one input file, and otherwise a directory. A trailing slash also makes it a directory.
    report : Path or bool, optional
        The path of the report, or True for one beside each output.

    Returns
    -------
    jobs : list of Job
    ignored_count : int
        The number of files in the directories that lack the suffix of an image.
    """
    excluded_ids = {_get_file_id(Path(output))} if output else set()
    explicit_paths = set(inputs)
    entries = list(dict.fromkeys(entry for path in inputs for entry in _walk_files(path, excluded_ids)))
    image_entries = [
        entry
        for entry in entries
        if entry.error_message
        or entry.path in explicit_paths
        or get_suffix(entry.path) in FORMATS_BY_SUFFIX
        or series.has_signature(entry.path)
    ]
    ignored_count = len(entries) - len(image_entries)
    if not image_entries:
        raise FileError(f"no file ending in {', '.join(FORMATS_BY_SUFFIX)} is in {', '.join(map(str, inputs))}")
    if output is None:
        return _group_series(
            [Job(entry.path, error_message=entry.error_message) for entry in image_entries]
        ), ignored_count

    is_output_directory = _is_output_directory(inputs, output)
    if isinstance(report, Path) and len(image_entries) > 1:
        raise FileError("with several inputs, the report takes no name: each report goes beside its output")
    jobs = []
    for entry in image_entries:
        output_path = Path(output, entry.relative_path) if is_output_directory else Path(output)
        jobs.append(Job(entry.path, output_path, _get_report_path(report, output_path), entry.error_message))
    jobs = _reject_conflicts(jobs)
    return _group_series(jobs) if is_output_directory else jobs, ignored_count


def _group_series(jobs: list[Job]) -> list[Job]:
    """Merge the jobs of the DICOM files that share a directory and a series."""
    groups: dict[object, list[Job]] = defaultdict(list)
    for index, job in enumerate(jobs):
        series_uid = None if job.error_message else series.read_series_uid(job.input_path)
        groups[(job.input_path.parent, series_uid) if series_uid else index].append(job)
    for key, group in groups.items():
        if not isinstance(key, int):
            group[0] = replace(group[0], slices=tuple(replace(job, report_path=None) for job in group))
    return [group[0] for group in groups.values()]


def _is_output_directory(inputs: Sequence[Path], output: str) -> bool:
    path = Path(output)
    if path.is_dir():
        return True
    needs_directory = len(inputs) > 1 or inputs[0].is_dir() or output.endswith(("/", os.sep))
    if needs_directory and (path.exists() or get_suffix(path) in FORMATS_BY_SUFFIX):
        raise FileError(f"the output {path} must be a directory, to hold a file for each input")
    return needs_directory


def _get_report_path(report: Path | bool, output_path: Path) -> Path | None:
    if isinstance(report, Path):
        return report
    return output_path.with_name(output_path.name + REPORT_SUFFIX) if report else None


def _walk_files(path: Path, excluded_ids: set[FileId]) -> Iterator[_Entry]:
    """Yield each file other than hidden ones and reports.

    `excluded_ids` are the output directory, and the ancestors of `path`, to which a symbolic link may lead back.
    """
    if not path.is_dir():
        yield _Entry(path, Path(path.name))
        return
    try:
        children = sorted(path.iterdir())
    except OSError as error:
        yield _Entry(path, Path(), format_error(error, path))
        return
    excluded_ids = excluded_ids | {_get_file_id(path)}
    for child in children:
        if child.name.startswith(".") or child.name.endswith(REPORT_SUFFIX):
            continue
        if not child.is_dir():
            yield _Entry(child, Path(child.name))
        elif _get_file_id(child) not in excluded_ids:
            for entry in _walk_files(child, excluded_ids):
                yield replace(entry, relative_path=child.name / entry.relative_path)


def _reject_conflicts(jobs: list[Job]) -> list[Job]:
    """Set the `error_message` of each job that would overwrite an input or the output of another job."""
    input_paths = {_get_file_id(job.input_path): job.input_path for job in jobs}
    writer_counts = Counter(_get_file_id(path) for job in jobs for path in job.output_paths)

    def describe_conflict(job: Job) -> str:
        for path in job.output_paths:
            if input_path := input_paths.get(_get_file_id(path)):
                return f"writing {path} would overwrite the input {input_path}; choose another output"
            if writer_counts[_get_file_id(path)] > 1:
                return f"more than one result would be written to {path}; give each an output of its own"
        return ""

    return [replace(job, error_message=job.error_message or describe_conflict(job)) for job in jobs]


def _get_file_id(path: Path) -> FileId:
    """Return a key that is equal for all paths of one file, including links, whether or not it exists."""
    real_path = os.path.realpath(path)
    try:
        status = os.stat(real_path)
    except OSError:
        return os.path.normcase(real_path)
    return status.st_dev, status.st_ino
