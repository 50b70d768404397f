"""A Sphinx extension that renders mathematics as MathML at build time, so that a page needs no script for it."""

import re
from typing import Any, NoReturn

from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

# Equivalent LaTeX for what the converter lacks, or renders in a way that browsers ignore.
SUBSTITUTIONS = {
    r"\\(arg|exp|log)(?![A-Za-z])": r"\\operatorname{\1}",
    r"\\(mathbb|mathbf|mathcal|mathrm) +([A-Za-z])": r"\\\1{\2}",
    r"\{aligned\}": "{align*}",
}

logger = logging.getLogger(__name__)


def visit_math(translator: HTML5Translator, node: nodes.math | nodes.math_block) -> NoReturn:
    """Write `node` as MathML. An unsupported LaTeX command is a warning, since the converter would print it as text."""
    is_block = isinstance(node, nodes.math_block)
    latex = node.astext()
    for pattern, replacement in SUBSTITUTIONS.items():
        latex = re.sub(pattern, replacement, latex)
    markup = convert(latex, display="block" if is_block else "inline")
    for command in re.findall(r"\\[A-Za-z]+", markup):
        logger.warning("unsupported LaTeX command %s in %r", command, node.astext(), location=node)
    translator.body.append(f'<div class="math">{markup}</div>' if is_block else markup)
    raise nodes.SkipNode


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_html_math_renderer("mathml", (visit_math, None), (visit_math, None))
    return {"parallel_read_safe": True, "parallel_write_safe": True}
