"""The names that `make bench ONLY=` takes."""

import subprocess
from pathlib import Path

import pytest

import benchmarks
from benchmarks.__main__ import main


@pytest.fixture
def executed_modules(monkeypatch):
    modules = []
    monkeypatch.setattr(subprocess, "call", lambda command: modules.append(command[-1]))
    return modules


@pytest.mark.parametrize("name", ["gaussian", "grain"])
def test_name_or_alias_runs_only_its_benchmark(executed_modules, name):
    main([name])
    assert executed_modules == ["benchmarks.gaussian"]


def test_the_default_and_quality_together_run_every_benchmark_once(executed_modules):
    main([])
    assert "benchmarks.formats" in executed_modules
    assert "benchmarks.real_noise" not in executed_modules
    main(["quality"])
    scripts = Path(benchmarks.__file__).parent.glob("[a-z]*.py")
    expected = [f"benchmarks.{path.stem}" for path in scripts if '"__main__"' in path.read_text(encoding="utf-8")]
    assert sorted(executed_modules) == sorted(expected)


def test_unknown_name_is_rejected_before_any_benchmark_runs(executed_modules, capsys):
    with pytest.raises(SystemExit):
        main(["gaussian", "gausian"])
    assert "invalid choice: 'gausian'" in capsys.readouterr().err
    assert executed_modules == []
