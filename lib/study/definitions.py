"""Hashes the library definitions that are reachable from given names, by static analysis of their source."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import joblib

ALWAYS_EXECUTED = ""  # the key of the top-level statements that bind no single name


@dataclass
class _Module:
    """The top level of a source file: the statements that bind each name, and the dotted name behind each import."""

    statements: dict[str, list[ast.stmt]] = field(default_factory=lambda: defaultdict(list))
    imports: dict[str, str] = field(default_factory=dict)


def hash_definitions(dotted_names: Iterable[str], source_root: Path) -> dict[str, str]:
    """Hash the definitions with these names, those that they use transitively, and the data files beside them.

    Parameters
    ----------
    dotted_names : iterable of str
        Such as "study.markov.sample_chain". The name of a module stands for all its definitions. Names that are not
        under `source_root` are ignored.
    source_root : Path
        The directory of the packages.

    Returns
    -------
    hashes : dict
        A hash for each definition and data file. Comments, docstrings and formatting do not affect it.
    """
    modules: dict[Path, _Module] = {}
    hashes: dict[str, str] = {}
    directories = set()
    pending_names = set(dotted_names)
    visited_names = set()
    while pending_names:
        dotted_name = pending_names.pop()
        visited_names.add(dotted_name)
        if not (location := _find_source(dotted_name, source_root)):
            continue
        path, module_name, attributes = location
        if path not in modules:
            modules[path] = _parse_module(path)
        module = modules[path]
        if attributes and attributes[0] in module.imports:
            pending_names |= {".".join([module.imports[attributes[0]], *attributes[1:]])} - visited_names
            continue
        directories.add(path.parent)
        is_defined = attributes and attributes[0] in module.statements
        for name in [ALWAYS_EXECUTED, attributes[0]] if is_defined else list(module.statements):
            statements = module.statements[name]
            hashes[f"{module_name}.{name}"] = joblib.hash([ast.unparse(statement) for statement in statements])
            for statement in statements:
                pending_names |= set(_iterate_references(statement, module, module_name)) - visited_names
    for directory in directories:
        for path in directory.glob("[!.]*"):
            if path.is_file() and path.suffix != ".py":
                hashes[path.relative_to(source_root).as_posix()] = joblib.hash(path.read_bytes())
    return hashes


def parse_without_docstrings(source: str) -> ast.Module:
    """Parse `source`, and remove every statement that is only a string."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [item for item in node.body if not _is_docstring(item)]
    return tree


def iterate_imports(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Yield the local name and the dotted name of all that `tree` imports. The project has no relative imports."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.asname or alias.name, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _parse_module(path: Path) -> _Module:
    module = _Module()
    for statement in parse_without_docstrings(path.read_text(encoding="utf-8")).body:
        match statement:
            case ast.Import() | ast.ImportFrom():
                module.imports.update(iterate_imports(statement))
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                pass
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
                | ast.TypeAlias(name=ast.Name(id=name))
            ):
                module.statements[name].append(statement)
            case _:
                module.statements[ALWAYS_EXECUTED].append(statement)
    return module


def _iterate_references(statement: ast.stmt, module: _Module, module_name: str) -> Iterator[str]:
    """Yield the dotted name of each global that `statement` reads, with the attribute that it reads of it, if any."""
    yield from (dotted_name for _, dotted_name in iterate_imports(statement))
    attributes = {id(node.value): node.attr for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and (node.id in module.imports or node.id in module.statements):
            suffix = f".{attributes[id(node)]}" if id(node) in attributes else ""
            yield module.imports.get(node.id, f"{module_name}.{node.id}") + suffix


def _find_source(dotted_name: str, source_root: Path) -> tuple[Path, str, list[str]] | None:
    """Split `dotted_name` into the file and the name of a module, and the attributes. None if it is third-party."""
    parts = dotted_name.split(".")
    for length in range(len(parts), 0, -1):
        stem = source_root.joinpath(*parts[:length])
        for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if path.is_file():
                return path, ".".join(parts[:length]), parts[length:]
    return None
