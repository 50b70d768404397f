"""The table of equations and the estimators' example in docs/methods.md agree with the code."""

import pkgutil
import re
from pathlib import Path

TEXT = (Path(__file__).parents[2] / "docs/methods.md").read_text(encoding="utf-8")


def test_each_equation_names_functions_that_exist():
    section = TEXT.partition("\n## Equations and their functions")[2]
    rows = re.findall(r"^\| (?!Where ).*", section, re.MULTILINE)
    assert len(rows) >= 30
    for row in rows:
        names = re.findall(r"`(.*?)`", row)
        assert names, row
        for name in names:
            pkgutil.resolve_name(f"condenoise.{name}")


def test_estimator_example_runs():
    exec(re.search(r"### Estimators.*?```python\n(.*?)```", TEXT, re.DOTALL)[1], {})
