"""A program that follows the docs of an earlier release keeps working."""

import re
from pathlib import Path

import pytest

EXAMPLES = {
    f"{path.stem} {page}": code
    for path in sorted(Path(__file__).parent.glob("examples-*.txt"))
    for page, code in re.findall(r"## (\S+)\n\n```python\n(.*?)```", path.read_text(encoding="utf-8"), re.DOTALL)
}


def test_all_examples_are_collected():
    assert sum(name.startswith("examples-0.1.0") for name in EXAMPLES) == 5


@pytest.mark.parametrize("name", EXAMPLES)
def test_released_example_runs_unchanged(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[name], {})
