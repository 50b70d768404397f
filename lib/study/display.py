"""Text output of notebook cells."""

import pandas as pd
from IPython.display import Markdown, display

from study.tables import format_markdown


def display_markdown(text: str) -> None:
    """Display `text` as Markdown."""
    display(Markdown(text))


def display_table(table: pd.DataFrame, digits: int = 2) -> None:
    """Display `table` with `digits` decimal places.

    Empty columns are omitted, as the published numbers are in a run on the bundled images.
    """
    display_markdown(format_markdown(table, digits))
