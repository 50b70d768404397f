"""The Sphinx configuration of `make docs`. The source directory is the project's root, so relative links work as on a
git host. The site loads nothing from the network, and shows the notebooks' committed outputs.
"""

import re
import sys
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

import condenoise

SITE_DIRECTORY = Path(__file__).with_name("site")
sys.path.insert(0, str(SITE_DIRECTORY))

project = "condenoise"
release = condenoise.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "mathml"]

root_doc = "docs/report/article"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "notebooks/**"]
exclude_patterns = [".*", "build", "env", "**/.ipynb_checkpoints", "docs/site"]

myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 4

nb_execution_mode = "off"
nb_render_markdown_format = "myst"  # CommonMark has no tables
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]  # a widget needs a kernel

default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types
napoleon_google_docstring = False
napoleon_use_ivar = True

templates_path = ["site"]
html_theme = "furo"
html_title = project
html_math_renderer = "mathml"
html_static_path = ["site/style.css"]
html_css_files = ["style.css"]
html_additional_pages = {"index": "redirect.html"}
html_show_search_summary = False  # a browser cannot fetch the excerpts from file://
html_copy_source = False
html_show_copyright = False


def append_contents(app: Sphinx, docname: str, source: list[str]) -> None:
    """Append the table of contents to the root page, whose own file must stay plain Markdown."""
    if docname == root_doc:
        source[0] += f"\n```{{eval-rst}}\n{(SITE_DIRECTORY / 'contents.rst').read_text(encoding='utf-8')}```\n"


def escape_formulas(app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Escape what reStructuredText would misread in a docstring's formulas: `sigma`², and the bars of |x|."""
    for index, line in enumerate(lines):
        lines[index] = re.sub(r"`(?=[²³])", r"`\\ ", re.sub(r"(?<=\s)\|(?=\S)", r"\\|", line))


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_contents)
    app.connect("autodoc-process-docstring", escape_formulas)
