"""Imports follow the layers of docs/architecture.md, including those inside functions."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE_PATHS = sorted((ROOT / "lib").rglob("*.py"))


def read_layers():
    """The index of the row of the architecture table that lists each top-level module."""
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("## Layers")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
    return {name: index for index, cell in enumerate(cells) for name in re.findall(r"`(\w+)`", cell)}


LAYERS = read_layers()


def get_component(module_name):
    """The name under which the table lists a module, or None for a third-party one."""
    package, *submodules = module_name.split(".")
    if package in ("study", "training"):
        return package
    if package != "condenoise":
        return None
    return submodules[0] if submodules and submodules[0] in LAYERS else "__init__"


def list_imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "relative imports are not checked"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def find_upward_imports(component, source):
    imported = {get_component(name) for name in list_imported_modules(source)} - {None, component}
    return sorted(name for name in imported if LAYERS[name] <= LAYERS[component])


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=lambda path: str(path.relative_to(ROOT / "lib")))
def test_module_imports_only_lower_layers(path):
    package, name, *_ = path.relative_to(ROOT / "lib").with_suffix("").parts
    component = name if package == "condenoise" else package
    assert component in LAYERS, "add it to the table in docs/architecture.md"
    assert find_upward_imports(component, path.read_text(encoding="utf-8")) == []


def test_upward_imports_are_detected():
    source = "import numpy, study.images\nfrom condenoise import noise, denoise\ndef f():\n import condenoise.cli"
    assert find_upward_imports("core", source) == ["__init__", "cli", "study"]
