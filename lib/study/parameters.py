"""The parameters that every notebook has, and their validation."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from condenoise._utils import validation
from study.data import FULL_CROP_SIZE

CHOICES: dict[str, tuple[Any, ...]] = {
    "profile": ("full", "quick"),
    "images": ("paper", "bundled"),
    "recompute": (False, True),
    "publish": (False, True),
}
MIN_CROP_SIZE = 16
INJECTED_CELL_HEADER = "# Parameters\n"  # the first line of the cell that papermill injects


@dataclass(frozen=True)
class RunParameters:
    """The parameters of one execution of a notebook.

    Attributes
    ----------
    profile : {"full", "quick"}
        "quick" uses small crops and few settings.
    images : {"paper", "bundled"}
        The papers' images, or the sample data of scikit-image.
    recompute : bool
        Whether to compute a table or a figure even if the committed one has the same settings.
    publish : bool
        Whether the results replace the committed ones. Only `make reproduce` sets it, and no notebook declares it.
    crop_size : int
        The maximum height and width of a test image, in pixels.
    scheduler_address : str or None
        The address of the Dask scheduler that runs the sweeps. None uses all local cores.
    """

    profile: str = "full"
    images: str = "paper"
    recompute: bool = False
    publish: bool = False
    crop_size: int = FULL_CROP_SIZE
    scheduler_address: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            if value not in choices or type(value) is not type(choices[0]):
                raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}; got {value!r}")
        validation.check_integer("crop_size", self.crop_size, MIN_CROP_SIZE)
        if self.publish and not (self.recompute and self.is_reference_run):
            raise ValueError("publish needs recompute, the full profile and the papers' images")
        if not isinstance(self.scheduler_address, str | None):
            raise ValueError(f"scheduler_address must be a string or None; got {self.scheduler_address!r}")

    @property
    def is_reference_run(self) -> bool:
        """Whether these are the profile and the images of the committed results."""
        return self.profile == "full" and self.images == "paper"

    @property
    def build_name(self) -> str:
        """The name of this run's directory under build/."""
        return self.profile if self.images == "paper" else f"{self.profile}-bundled"


def convert_to_list(value: Any) -> list[Any]:
    """Convert a parameter that is one value, a sequence of values or None to a list. None gives an empty one."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def check_injected_names(cell_sources: Iterable[str]) -> None:
    """Raise ValueError if papermill injected a name that no earlier cell assigns. papermill itself only warns."""
    declared_names: list[str] = []
    for source in cell_sources:
        if not source.startswith(INJECTED_CELL_HEADER):
            declared_names += re.findall(r"^(\w+) = ", source, re.MULTILINE)
            continue
        injected_names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        if unknown_names := sorted(injected_names.difference(declared_names, ["publish"])):
            raise ValueError(
                f"unknown notebook parameter {unknown_names[0]!r}; the parameters are {', '.join(declared_names)}"
            )
