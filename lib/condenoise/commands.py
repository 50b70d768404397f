"""The subcommands of `condenoise`: what each does with a file, and what it prints."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from condenoise import files, registry
from condenoise._utils.atomic import remove_partial_files
from condenoise._utils.parallel import run_parallel
from condenoise.denoiser import ModelCache
from condenoise.files import FileError, Picture, pipeline, report
from condenoise.files.batch import Job, plan_jobs
from condenoise.files.dicom import series
from condenoise.files.errors import AmbiguousAxesError, format_error
from condenoise.files.processing import convert_to_float
from condenoise.files.scoring import score_images
from condenoise.noise_text import format_noise

type JobHandler = Callable[[Job, Namespace], list[str]]
"""Processes one file, and returns the lines to print."""


@dataclass(frozen=True)
class JobResult:
    lines: list[str]
    is_error: bool = False


def run_command(arguments: Namespace) -> int:
    """Run the subcommand that `cli` has parsed. Return 0 if it succeeded for every file, and otherwise 1."""
    try:
        if arguments.command == "score":
            _print_status(_score_files(arguments))
            return 0
        return _run_batch(_select_handler(arguments), arguments)
    except Exception as error:
        _print_status(format_error(error), is_error=True)
        return 1


def _select_handler(arguments: Namespace) -> JobHandler:
    if arguments.command == "denoise":
        registry.get_denoiser_class(arguments.method)  # a missing extra is reported once, not for each file
        # On a cluster the order of the files is not deterministic, so they share no models.
        return partial(_denoise_file, model_cache=None if arguments.scheduler else {})
    return _estimate_file if arguments.command == "estimate" else _corrupt_file


def _run_batch(handler: JobHandler, arguments: Namespace) -> int:
    all_jobs, ignored_count = plan_jobs(arguments.inputs, arguments.output, arguments.report)
    remove_partial_files(path for job in all_jobs for part in job.slices or [job] for path in part.output_paths)
    jobs = [job for job in all_jobs if not (arguments.skip_existing and job.is_complete())]
    skipped_count = len(all_jobs) - len(jobs)
    # A worker of a cluster has another working directory.
    calls = [partial(_run_job, handler, job.resolve_paths(Path.cwd()), arguments) for job in jobs]
    failure_count = 0
    with tqdm(total=len(jobs), unit="file", leave=False, disable=len(jobs) <= 1 or None) as progress_bar:
        for index, result in run_parallel(calls, scheduler_address=arguments.scheduler):
            for line in result.lines:
                _print_status(f"{jobs[index].input_path}: {line}", is_error=result.is_error)
            failure_count += result.is_error
            progress_bar.update()
    if len(jobs) > 1 or skipped_count or ignored_count:
        summary = f"{len(jobs) - failure_count} of {len(jobs)} files done"
        if skipped_count:
            summary += f"; skipped {skipped_count} whose output exists"
        if ignored_count:
            summary += f"; ignored {ignored_count} without the suffix of an image"
        _print_status(summary)
    return int(failure_count > 0)


def _print_status(line: str, *, is_error: bool = False) -> None:
    """Print above the progress bar, with escapes for the characters that the stream cannot encode."""
    stream = sys.stderr if is_error else sys.stdout
    text = f"condenoise: {line}" if is_error else line
    encoding = stream.encoding or "utf-8"
    try:
        tqdm.write(text.encode(encoding, "backslashreplace").decode(encoding), stream)
        stream.flush()
    except BrokenPipeError:
        # The reader has exited, as `head` does. The remaining files are processed, and their lines are discarded.
        with open(os.devnull, "w") as null_device:
            os.dup2(null_device.fileno(), stream.fileno())


def _run_job(handler: JobHandler, job: Job, arguments: Namespace) -> JobResult:
    """Return an exception as a result, so that the failure of one file does not stop the others."""
    if job.error_message:
        return JobResult([job.error_message], is_error=True)
    try:
        return JobResult(handler(job, arguments))
    except AmbiguousAxesError as error:
        return JobResult([error.describe("pass --channel-axis=-1")], is_error=True)
    except Exception as error:
        return JobResult([format_error(error, job.input_path)], is_error=True)


def _denoise_file(job: Job, arguments: Namespace, model_cache: ModelCache | None) -> list[str]:
    start_time = time.perf_counter()
    images = _read_and_check_output(job, arguments)
    mask = _read_mask(arguments.mask, job) if arguments.mask else None
    report_index = pipeline.get_image_indices(images)[0]
    if job.report_path:
        report.check_report(job.report_path, images[report_index])
    results, summaries = pipeline.denoise_images(
        images,
        arguments.noise,
        method=arguments.method,
        as_float=arguments.float,
        strength=arguments.strength,
        mask=mask,
        joint_channels=arguments.joint_channels,
        use_neighbors=arguments.use_neighbors,
        seed=arguments.seed,
        model_cache=model_cache,
        progress=sys.stderr.isatty() and not arguments.scheduler,
    )
    if job.report_path:
        report.write_report(job.report_path, images[report_index], results[report_index], mode=_get_input_mode(job))
    return [*summaries, *_write_output(job, results, start_time)]


def _estimate_file(job: Job, arguments: Namespace) -> list[str]:
    images = _read_series(job) if job.slices else files.read(job.input_path, arguments.channel_axis)
    return pipeline.describe_noise(images)


def _corrupt_file(job: Job, arguments: Namespace) -> list[str]:
    start_time = time.perf_counter()
    images = _read_and_check_output(job, arguments)
    results = pipeline.corrupt_images(images, arguments.noise, arguments.seed, as_float=arguments.float)
    return [f"added {format_noise(arguments.noise)}", *_write_output(job, results, start_time)]


def _read_and_check_output(job: Job, arguments: Namespace) -> list[Picture]:
    """Read the input, and raise an exception now if the result could not be written."""
    images = _read_series(job) if job.slices else pipeline.read_valid_images(job.input_path, arguments.channel_axis)
    output_images = [convert_to_float(image) for image in images] if arguments.float else images
    if job.slices:
        series.check_series(_map_slice_paths(job), output_images)
    else:
        files.check(job.output_paths[0], output_images)
    return images


def _read_mask(path: Path, job: Job) -> np.ndarray:
    """Return where the first image at `path` is not 0 in any channel, with the axes (stack…, Y, X)."""
    image = _read_with_path_in_errors(path, None)[0]
    if any(output.exists() and output.samefile(path) for output in job.output_paths):
        raise FileError(f"the output would replace the mask, {path}")
    return image.pixels.any(axis=-1) if image.channel_axis is not None else image.pixels != 0


def _read_series(job: Job) -> list[Picture]:
    return series.read_series([part.input_path for part in job.slices])


def _map_slice_paths(job: Job) -> dict[Path, Path]:
    return {part.input_path: part.output_paths[0] for part in job.slices}


def _get_input_mode(job: Job) -> int:
    """Return the permission bits of the input, which a new output gets, as with `cp`."""
    return job.input_path.stat().st_mode & 0o777


def _write_output(job: Job, images: list[Picture], start_time: float) -> list[str]:
    if job.slices:
        omitted_names = series.write_series(_map_slice_paths(job), images, _get_input_mode(job))
    else:
        omitted_names = files.write(job.output_paths[0], images, mode=_get_input_mode(job))
    file_names = " and ".join(path.name for path in job.output_paths)
    if len(job.slices) > 1:
        file_names += f" and the other {len(job.slices) - 1} files of the series"
    lines = [f"wrote {file_names} in {time.perf_counter() - start_time:.1f} s"]
    if omitted_names:
        lines.append(f"left out {', '.join(omitted_names)}")
    return lines


def _score_files(arguments: Namespace) -> str:
    references = _read_with_path_in_errors(arguments.clean, arguments.channel_axis)
    estimates = _read_with_path_in_errors(arguments.other, arguments.channel_axis)
    score = score_images(references, estimates, arguments.peak)
    return f"PSNR {score.psnr:.2f} dB (peak {score.peak:g}); {score.error_rate:.2%} of the values differ"


def _read_with_path_in_errors(path: Path, channel_axis: int | None) -> list[Picture]:
    try:
        return files.read(path, channel_axis)
    except FileError as error:
        raise FileError(f"{path}: {error}") from error
