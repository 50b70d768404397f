"""The arguments of the `condenoise` command. The libraries for files are imported only after they are parsed."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from condenoise import __version__
from condenoise._utils import validation
from condenoise.noise_text import NOISE_SYNTAX, parse_channel_noise
from condenoise.registry import METHODS
from condenoise.strength import MAX_STRENGTH, check_strength

USAGE_EXIT_STATUS = 2
INTERRUPT_EXIT_STATUS = 130  # 128 + SIGINT, as in a shell


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name. By default, those of the process.

    Returns
    -------
    exit_status : int
        0 if every file succeeded, 1 if one failed, and 130 after Ctrl-C. Invalid arguments raise `SystemExit(2)`.
    """
    arguments = _build_parser().parse_args(argv)
    try:
        from condenoise.commands import run_command

        return run_command(arguments)
    except KeyboardInterrupt:
        print("condenoise: interrupted", file=sys.stderr)
        return INTERRUPT_EXIT_STATUS


class _OneLineErrorParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_EXIT_STATUS, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _build_parser() -> argparse.ArgumentParser:
    parser = _OneLineErrorParser(prog="condenoise", description="Denoise image files, stacks and volumes.")
    parser.add_argument("--version", action="version", version=f"condenoise {__version__}")
    parser.set_defaults(output=None, report=False, scheduler=None, skip_existing=False)
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in [
        ("denoise", "remove noise; it need not be known", _add_denoise_arguments),
        ("estimate", "estimate the noise of an image", _add_input_arguments),
        ("corrupt", "add noise to a clean image", _add_corrupt_arguments),
        ("score", "compare an image with the clean one", _add_score_arguments),
    ]:
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_arguments(subparser)
        subparser.add_argument("--channel-axis", metavar="N", type=int, help="for a stack whose file names no channels")
    return parser


def _add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="IN", nargs="+", type=Path, help="files or directories")


def _add_processing_arguments(parser: argparse.ArgumentParser, *, is_noise_required: bool) -> None:
    _add_input_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        required=True,
        help="a file, whose suffix gives the format, or a directory for several inputs",
    )
    parser.add_argument(
        "--noise",
        type=_wrap_argument_type(parse_channel_noise),
        required=is_noise_required,
        help=f"in the file's own units: {NOISE_SYNTAX}" + ("" if is_noise_required else " (default: estimated)"),
    )
    parser.add_argument("--seed", metavar="N", type=_wrap_argument_type(_parse_seed), default=0, help="(default: 0)")
    parser.add_argument("--float", action="store_true", help="write float32 in the input's units, unrounded")
    parser.add_argument("--skip-existing", action="store_true", help="skip each input whose output already exists")


def _add_denoise_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--strength",
        metavar="S",
        type=_wrap_argument_type(_parse_strength),
        default=1.0,
        help=f"from 0, which keeps the input, to {MAX_STRENGTH}; above 1 smooths more (default: 1, the best estimate)",
    )
    parser.add_argument(
        "--mask", metavar="FILE", type=_parse_absolute_path, help="an image that is not 0 where a pixel is invalid"
    )
    parser.add_argument(
        "--joint-channels",
        action=argparse.BooleanOptionalAction,
        help="whether the channels help each other (default: only colors do)",
    )
    parser.add_argument(
        "--use-neighbors",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="whether the planes of a stack help each other (default: they do)",
    )
    _add_processing_arguments(parser, is_noise_required=False)
    parser.add_argument("--method", choices=list(METHODS), default="auto", help="(default: auto)")
    parser.add_argument(
        "--report",
        metavar="PNG",
        nargs="?",
        type=Path,
        const=True,
        help="write an image of before, after and what was removed (default name: OUT.report.png)",
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="distribute the files over this Dask cluster")


def _add_corrupt_arguments(parser: argparse.ArgumentParser) -> None:
    _add_processing_arguments(parser, is_noise_required=True)


def _add_score_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clean", metavar="CLEAN", type=Path)
    parser.add_argument("other", metavar="OTHER", type=Path)
    parser.add_argument(
        "--peak",
        type=_wrap_argument_type(_parse_peak),
        help="for PSNR (default: the range of CLEAN's bit depth, or of its floats)",
    )


def _parse_seed(text: str) -> int:
    return validation.check_integer("the seed", int(text), 0)


def _parse_strength(text: str) -> float:
    return check_strength(float(text))


def _parse_absolute_path(text: str) -> Path:
    return Path(text).absolute()  # a worker of a cluster has another working directory


def _parse_peak(text: str) -> float:
    return validation.check_float("the peak", float(text))


def _wrap_argument_type[T](parse: Callable[[str], T]) -> Callable[[str], T]:
    """Convert a `ValueError` to `ArgumentTypeError`, the only exception whose message argparse shows."""

    def parse_argument(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(error) from error

    return parse_argument
