"""Conversions between the results of jobs, tables and text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def build_table(jobs: Sequence[Mapping[str, Any]], results: Sequence[Any]) -> pd.DataFrame:
    """Join the keywords of each job to its result, which is one row (a dict) or a list of rows."""
    row_lists = [result if isinstance(result, list) else [result] for result in results]
    return pd.DataFrame([{**job, **row} for job, rows in zip(jobs, row_lists, strict=True) for row in rows])


def list_object_columns(table: pd.DataFrame) -> list[str]:
    """List the columns that have a non-scalar value, such as an image or a model."""
    return [column for column in table if not all(map(np.isscalar, table[column]))]


def format_csv(table: pd.DataFrame) -> str:
    """Format `table` as the text of a result file, with six significant digits."""
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def format_markdown(table: pd.DataFrame, digits: int) -> str:
    """Format `table` with `digits` decimal places. Columns of objects and columns without a value are omitted."""

    def format_cell(value: Any) -> Any:
        if pd.isna(value):
            return ""
        return f"{value:.{digits}f}" if isinstance(value, float) else value

    scalar_columns = table.drop(columns=list_object_columns(table)).dropna(axis="columns", how="all")
    return scalar_columns.map(format_cell).to_markdown(index=False, disable_numparse=True)
