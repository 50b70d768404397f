"""Two hashes of a computation: the key of its cached result, and the fingerprint of its settings.

The fingerprint covers what a notebook decides: the jobs; the task, with the functions and values of the notebook that
it uses; and the content of each file that one of those values names. The cache key adds the definitions under lib/
that the task reaches, the data files beside them, such as weights, and the versions of the numerical packages.
Comments, docstrings and formatting are part of neither.
"""

import ast
import dis
import inspect
import io
import os
import pickle
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from importlib.metadata import distributions
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from study.definitions import hash_definitions, iterate_imports, parse_without_docstrings

SOURCE_ROOT = Path(__file__).parents[1]
NUMERICAL_PACKAGES = ("keras", "numpy", "onnxruntime", "scikit-image", "scipy", "tensorflow", "tensorflow-cpu")
NOTEBOOK_MODULE = "__main__"
LIBRARY_PACKAGES = ("condenoise", "study")


def compute_cache_keys(
    task: Callable[..., Any], jobs: Sequence[Mapping[str, Any]], source_root: Path = SOURCE_ROOT
) -> list[str]:
    """Compute the cache key of `task(**job)` for each of `jobs`.

    Parameters
    ----------
    task : function or functools.partial
        Calls with equal arguments have equal keys, whether the arguments are bound, passed or defaults. The source of
        classes that a notebook defines is not tracked.
    jobs : sequence of dict
        The keywords of each call.
    source_root : Path
        The directory of the packages whose source is tracked.
    """
    function, arguments = _bind_jobs(task, jobs)
    scanner = _DependencyScanner(function)
    scanner.dump((function, arguments))
    definition_hashes = hash_definitions(scanner.dotted_names, source_root)
    versions = [distribution.version for name in NUMERICAL_PACKAGES for distribution in distributions(name=name)]
    task_hash = joblib.hash((function.__name__, scanner.hashes, definition_hashes, versions))
    return [joblib.hash((task_hash, job_arguments)) for job_arguments in arguments]


def compute_fingerprint(task: Callable[..., Any], jobs: Sequence[Mapping[str, Any]], *functions: Any) -> str:
    """Compute the fingerprint of `task` on `jobs`, and of any further `functions` that process the results."""
    function, arguments = _bind_jobs(task, jobs)
    scanner = _DependencyScanner(function)
    scanner.dump((function, arguments, functions))
    return joblib.hash((function.__name__, scanner.hashes, [joblib.hash(item) for item in arguments]))


def _bind_jobs(task: Callable[..., Any], jobs: Sequence[Mapping[str, Any]]) -> tuple[Any, list[dict[str, Any]]]:
    """Return the function behind `task`, and all its arguments by name in each of `jobs`."""
    bound_task = partial(task)
    signature = inspect.signature(bound_task.func)
    calls = [signature.bind(*bound_task.args, **{**bound_task.keywords, **job}) for job in jobs]
    for call in calls:
        call.apply_defaults()
    return bound_task.func, [call.arguments for call in calls]


class _DependencyScanner(pickle.Pickler):
    """Visits every object that a value refers to, as pickling does, and records the code and the files that it meets.

    Attributes
    ----------
    hashes : list of str
        The hash of each function that the notebook defines, and of each file that a string names.
    dotted_names : set of str
        The names of all other functions, classes and modules.
    """

    def __init__(self, task: FunctionType) -> None:
        super().__init__(io.BytesIO())
        self.notebook_modules = {
            NOTEBOOK_MODULE,
            NOTEBOOK_MODULE if _is_in_library(task.__module__) else task.__module__,
        }
        self.hashes: list[str] = []
        self.dotted_names: set[str] = set()
        self._file_names: set[str] = set()

    def persistent_id(self, value: Any) -> None:
        if isinstance(value, str | Path) and str(value) not in self._file_names and os.path.isfile(value):
            self._file_names.add(str(value))
            self.hashes.append(joblib.hash(Path(value).read_bytes()))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.dotted_names.add(value.__name__)
            return tuple, ()
        if isinstance(value, FunctionType) and value.__module__ in self.notebook_modules:
            tree = parse_without_docstrings(textwrap.dedent(inspect.getsource(value)))
            self.dotted_names.update(dotted_name for _, dotted_name in iterate_imports(tree))
            inputs = _get_function_inputs(value)
            hashable_inputs = [item.__name__ if isinstance(item, ModuleType) else item for item in inputs]
            self.hashes.append(joblib.hash((ast.unparse(tree), hashable_inputs)))
            return list, (), None, iter(inputs)  # items are visited after the memo entry, so recursion ends
        definition = value if hasattr(value, "__qualname__") else type(value)
        self.dotted_names.add(f"{getattr(definition, '__module__', 'builtins')}.{definition.__qualname__}")
        return NotImplemented


def _get_function_inputs(function: FunctionType) -> list[Any]:
    """Get the defaults, closure variables and globals of `function`. Of a dataclass or a module, what it reads."""
    inputs = [function.__defaults__, function.__kwdefaults__]
    inputs += [cell.cell_contents for cell in function.__closure__ or ()]
    for name, attribute in sorted(set(_iterate_global_reads(function.__code__))):
        if name in function.__globals__:
            value = function.__globals__[name]
            is_field = is_dataclass(value) and attribute in [item.name for item in fields(value)]
            is_member = isinstance(value, ModuleType) and _is_in_library(value.__name__) and hasattr(value, attribute)
            inputs.append(getattr(value, attribute, value) if is_field or is_member else value)
    return inputs


def _is_in_library(module_name: str) -> bool:
    return module_name.partition(".")[0] in LIBRARY_PACKAGES


def _iterate_global_reads(code: CodeType) -> Iterator[tuple[str, str]]:
    """Yield each global name that `code` loads, with the attribute that it then reads, or "" if it reads none."""
    for instruction, following in pairwise(dis.get_instructions(code)):
        if instruction.opname == "LOAD_GLOBAL":
            yield instruction.argval, following.argval if following.opname == "LOAD_ATTR" else ""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_global_reads(constant)
