"""A cache key changes with everything that a result depends on, and with nothing else."""

import importlib
import linecache
import sys
from functools import partial

import pytest

from study.cache_key import compute_cache_keys

FILES = {
    "toy/__init__.py": "",
    "toy/direct.py": '''
def apply(x):
    """Old docstring."""
    from toy.networks.lazy import OFFSET  # old comment
    return double(x) + OFFSET

def double(x):
    return x + x

def call_unused():
    from toy.unused import VALUE
    return VALUE + 1
''',
    "toy/networks/__init__.py": "",
    "toy/networks/lazy.py": "OFFSET = 1",
    "toy/networks/weights.npz": "weights",
    "toy/model.py": "class Model:\n    depth = 1",
    "toy/local.py": "VALUE = 1",
    "toy/member.py": "VALUE = 1",
    "toy/unused.py": "VALUE = 1",
    "toy_notebook.py": '''
from dataclasses import dataclass

from toy import member, unused
from toy.direct import apply
from toy.model import Model

@dataclass
class Run:
    crop_size: int
    scheduler_address: str

run = Run(crop_size=64, scheduler_address="first")
models = {"default": [Model()]}
default_count = 3

def recurse(x):
    return recurse(x - 1) if x else 0

def scale(x):
    return 2 * x

steps = {"scale": scale}

def task(x, count=default_count):
    """Old docstring."""
    from toy import local  # old comment
    return [apply(x) + recurse(x) + run.crop_size + member.VALUE + local.VALUE for _ in models], steps
''',
}


@pytest.fixture
def compute_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def compute(files, x=1):
        for filename, text in files.items():
            (tmp_path / filename).parent.mkdir(exist_ok=True)
            (tmp_path / filename).write_text(text)
        importlib.invalidate_caches()
        linecache.clearcache()
        try:
            return compute_cache_keys(importlib.import_module("toy_notebook").task, [{"x": x}], tmp_path)
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] in ("toy", "toy_notebook")]:
                del sys.modules[name]

    return compute


def edit_file(filename, old, new):
    assert old in FILES[filename]
    return FILES | {filename: FILES[filename].replace(old, new)}


DEPENDENCIES = {
    "task": ("toy_notebook.py", "apply(x) +", "apply(x) -"),
    "recursive function": ("toy_notebook.py", "else 0", "else 1"),
    "function in a container": ("toy_notebook.py", "2 * x", "3 * x"),
    "default argument": ("toy_notebook.py", "default_count = 3", "default_count = 4"),
    "field that is read": ("toy_notebook.py", "=64", "=32"),
    "module of a function": ("toy/direct.py", "+ OFFSET", "- OFFSET"),
    "function that a function calls": ("toy/direct.py", "x + x", "x * x"),
    "module of an instance": ("toy/model.py", "1", "2"),
    "module as a global": ("toy/member.py", "1", "2"),
    "import in the task": ("toy/local.py", "1", "2"),
    "transitive lazy import": ("toy/networks/lazy.py", "1", "2"),
    "weights": ("toy/networks/weights.npz", "weights", "retrained"),
}
NON_DEPENDENCIES = {
    "task comment": ("toy_notebook.py", "old comment", "new comment"),
    "task docstring": ("toy_notebook.py", "Old docstring", "New docstring"),
    "module comment": ("toy/direct.py", "old comment", "new comment"),
    "module docstring": ("toy/direct.py", "Old docstring", "New\n\n    docstring"),
    "field that is not read": ("toy_notebook.py", '"first"', '"second"'),
    "unused function of a used module": ("toy/direct.py", "VALUE + 1", "VALUE + 2"),
    "unused module": ("toy/unused.py", "1", "2"),
}


@pytest.mark.parametrize("edit", DEPENDENCIES.values(), ids=DEPENDENCIES)
def test_key_changes_with_a_dependency(compute_key, edit):
    assert compute_key(edit_file(*edit)) != compute_key(FILES)


@pytest.mark.parametrize("edit", NON_DEPENDENCIES.values(), ids=NON_DEPENDENCIES)
def test_key_ignores_other_edits(compute_key, edit):
    assert compute_key(edit_file(*edit)) == compute_key(FILES)


def test_key_changes_with_the_job(compute_key):
    assert compute_key(FILES, x=1) != compute_key(FILES, x=2)


def add_numbers(x, y=2):
    return x + y


def test_bound_passed_and_default_arguments_give_one_key():
    expected = compute_cache_keys(add_numbers, [{"x": 1}])
    assert compute_cache_keys(partial(add_numbers, 1), [{"y": 2}]) == expected
    assert compute_cache_keys(partial(add_numbers, y=2), [{"x": 1}]) == expected
    assert compute_cache_keys(partial(add_numbers, y=3), [{"x": 1}]) != expected
