"""The front end for notebooks. Its dependencies are in the extra `study`."""

try:
    from condenoise.widget.controls import DenoiserWidget
except ModuleNotFoundError as error:
    message = f'the widget needs {error.name}: run pip install ".[study]" in a clone of condenoise'
    raise ModuleNotFoundError(message, name=error.name) from None

__all__ = ["DenoiserWidget"]
