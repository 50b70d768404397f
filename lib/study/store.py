"""Decides, for each result file, whether the committed one applies to the notebook's settings."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from condenoise._utils.atomic import write_atomically
from study.display import display_markdown
from study.parameters import RunParameters
from study.paths import RunPaths

MANIFEST_NAME = "fingerprints.json"
MODIFIED_NOTICE = "**These settings differ from the committed ones, so published numbers and verdicts are omitted.**"


@dataclass(frozen=True)
class FileStore:
    """The files of a run. Each is named by its path in the project, such as "results/cude/sweep.csv".

    results/cude/fingerprints.json holds the fingerprint of the settings behind each committed file of that group.

    Attributes
    ----------
    parameters : RunParameters
    paths : RunPaths
    modified_names : set of str
        The files that were last requested with other settings than the committed ones.
    computed_names : set of str
        The files that `load_or_write` last had to make.
    """

    parameters: RunParameters
    paths: RunPaths
    modified_names: set[str] = field(default_factory=set)
    computed_names: set[str] = field(default_factory=set)

    @property
    def is_reference(self) -> bool:
        """Whether all results so far have the committed settings, to which the published numbers apply."""
        return self.parameters.is_reference_run and not self.modified_names

    @property
    def is_reading(self) -> bool:
        """Whether all results so far are the committed files themselves."""
        return self.is_reference and not self.parameters.recompute

    def load_or_write(self, name: str, fingerprint: str, write_file: Callable[[Path], object]) -> Path:
        """Return the path of the committed file if it has this `fingerprint`, or else of one that `write_file` makes.

        With the parameter `recompute`, the file is always made.
        """
        manifest_path = self.paths.root / "results" / Path(name).parent.name / MANIFEST_NAME
        manifest = json.loads(manifest_path.read_text(encoding="utf-8")) if manifest_path.exists() else {}
        is_committed = manifest.get(name) == fingerprint
        self.set_modified(name, not is_committed and not self.parameters.publish)
        if is_committed and not self.parameters.recompute:
            self.computed_names.discard(name)
            return self.paths.root / name
        self.computed_names.add(name)
        path = self.write(name, write_file)
        if self.parameters.publish:
            manifest[name] = fingerprint
            current = {key: manifest[key] for key in sorted(manifest) if (self.paths.root / key).exists()}
            with write_atomically(manifest_path) as temporary_path:
                temporary_path.write_text(json.dumps(current, indent=2) + "\n", encoding="utf-8")
        return path

    def write(self, name: str, write_file: Callable[[Path], object]) -> Path:
        """Write a file atomically, under build/ unless the run publishes, and return its path."""
        path = self.paths.output_directory / name
        with write_atomically(path) as temporary_path:
            write_file(temporary_path)
        return path

    def set_modified(self, name: str, is_modified: bool) -> None:
        """Record whether the file `name` departs from the committed one, and tell the reader of the first that does."""
        if not is_modified:
            self.modified_names.discard(name)
            return
        if self.is_reference:
            display_markdown(MODIFIED_NOTICE)
        self.modified_names.add(name)
