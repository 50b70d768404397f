"""Checks that the packages of an optional extra are installed, without importing them."""

from importlib.util import find_spec


def require_papers_extra(feature: str) -> None:
    """Raise a one-line `ModuleNotFoundError` that names `feature` if TensorFlow or Keras is not installed."""
    for module_name in ("tensorflow", "keras"):
        if find_spec(module_name) is None:
            raise ModuleNotFoundError(
                f'{feature} needs TensorFlow and Keras: run pip install ".[papers]" in a clone of condenoise',
                name=module_name,
            )


def require_formats_extra(format_name: str, module_name: str) -> None:
    """Raise a one-line `ModuleNotFoundError` if `module_name`, the library of a file format, is not installed."""
    if find_spec(module_name) is None:
        raise ModuleNotFoundError(
            f'{format_name} needs {module_name}: run pip install ".[formats]" in a clone of condenoise',
            name=module_name,
        )
