"""The directories that a run reads and writes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from study.parameters import RunParameters


def find_project_root() -> Path:
    """Find the root of the checkout that contains the working directory."""
    for directory in (Path.cwd(), *Path.cwd().parents):
        if (directory / "pyproject.toml").exists() and (directory / "notebooks").is_dir():
            return directory
    raise FileNotFoundError(f"the working directory {Path.cwd()} is not inside a checkout of condenoise")


@dataclass(frozen=True)
class RunPaths:
    """The directories of one run.

    Attributes
    ----------
    root : Path
        The checkout, which contains the committed results/ and figures/.
    build_directory : Path
        Contains the notebooks as they were executed.
    output_directory : Path
        Receives results/ and figures/. It is `root` in a run that publishes, and `build_directory` otherwise.
    """

    root: Path
    build_directory: Path
    output_directory: Path

    @classmethod
    def from_parameters(cls, parameters: RunParameters) -> Self:
        """Select the directories of the run with these `parameters`, in the current checkout."""
        root = find_project_root()
        build_directory = root / "build" / parameters.build_name
        return cls(root, build_directory, root if parameters.publish else build_directory)

    @property
    def cache_directory(self) -> Path:
        """Holds the result of each finished job, for all runs."""
        return self.root / "build" / "cache"
