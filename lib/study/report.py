"""Fills the generated tables of the README and the docs from results/.

A table lies between the lines `<!-- results/PATTERN -->` and `<!-- end -->`, and has the rows of the matching files.
"""

import re
from pathlib import Path

import pandas as pd

from condenoise._utils.atomic import write_atomically
from study.paths import find_project_root

TABLE_PATTERN = re.compile(r"(?P<start><!-- (?P<glob>results/\S+) -->\n).*?(?P<end><!-- end -->)", re.DOTALL)


def list_pages(root: Path) -> list[Path]:
    """List the Markdown files under the project `root` that may contain a generated table."""
    return [root / "README.md", *sorted(root.glob("docs/**/*.md"))]


def fill_tables(text: str, root: Path) -> str:
    """Return `text` with each generated table rebuilt from the results under the project `root`."""

    def format_table(match: re.Match[str]) -> str:
        paths = sorted(root.glob(match["glob"]))
        table = pd.concat(pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths)
        headings = [column.replace("_", " ") for column in table]
        rows = [list(map(_capitalize_heading, headings)), ["---"] * len(headings), *table.to_numpy()]
        return match["start"] + "".join(f"| {' | '.join(row)} |\n" for row in rows) + match["end"]

    return TABLE_PATTERN.sub(format_table, text)


def _capitalize_heading(heading: str) -> str:
    """Capitalize the first word, unless it has capitals of its own, as "iDUDE" does."""
    return heading[0].upper() + heading[1:] if heading.split()[0].islower() else heading


def update_pages() -> None:
    """Rewrite the generated tables of every page."""
    root = find_project_root()
    for page in list_pages(root):
        with write_atomically(page) as temporary_path:
            temporary_path.write_text(fill_tables(page.read_text(encoding="utf-8"), root), encoding="utf-8")


if __name__ == "__main__":
    update_pages()
