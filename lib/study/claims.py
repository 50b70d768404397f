"""Claims with their verdicts, as the notebooks display them and the report lists them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from study.display import display_markdown
from study.results import ResultStore
from study.verdicts import MIN_DRAW_COUNT, Bounds, compute_confidence_interval, decide_verdict

type Variant = Literal["as described", "with our changes", "our own question"]


@dataclass(frozen=True)
class ClaimRecorder:
    """Stores each claim as a table of one row: "cude/3_fig2" as results/cude/claims/3_fig2.csv.

    A run with other settings than the committed ones has no verdicts.
    """

    results: ResultStore

    def record_claim(
        self,
        name: str,
        claim: str,
        *,
        variant: Variant,
        quantity: str,
        samples: ArrayLike,
        bounds: Bounds,
        published: str = "no data",
        digits: int = 2,
    ) -> None:
        """Display a claim of one of the two works with the verdict of `decide_verdict`, and save or verify it.

        Parameters
        ----------
        name : str
        claim : str
            The statement under test.
        variant : str
            Whether the method is the one that the work describes, or has our changes; or the claim is not the work's.
        quantity : str
            What is measured, with its unit, such as "CUDE − DUDE, dB".
        samples : array_like of shape (draws,), or float
            The quantity on each draw of the noise, or its exact value if it is not random. It is NaN if it needs a
            published number that does not apply.
        bounds : Bounds
            Where the claim says that the quantity lies.
        published : str
            The work's own value of the quantity.
        digits : int
            The number of decimal places to display.
        """
        values = np.asarray(samples, float)
        if not self.results.files.is_reference:
            if values.size and np.isfinite(values).all():
                display_markdown(f"> {quantity} ({variant}): {_format_samples(values, digits)}.")
            return
        row = {
            "claim": claim,
            "variant": variant,
            "quantity": quantity,
            "published": published,
            "claimed range": str(bounds),
            "measured": _format_samples(values, digits),
            "verdict": decide_verdict(values, bounds),
        }
        self._save_row(name, row)
        basis = f"over {len(values)} draws" if values.ndim else "exactly"
        display_markdown(
            f"> **{claim}** ({variant}): **{row['verdict']}.** {quantity}: {row['measured']} {basis}. "
            f"Claimed: {bounds}. Published: {published}."
        )

    def record_target(self, name: str, target: str, *, published: str, measured: str, is_met: bool) -> None:
        """Display a target of our own methods, with the `published` and the `measured` evidence; save or verify it."""
        if self.results.files.is_reference:
            outcome = "met" if is_met else "missed"
            self._save_row(name, {"target": target, "published": published, "measured": measured, "outcome": outcome})
            display_markdown(f"> **{target}: {outcome}.** Published: {published}. Here: {measured}.")

    def _save_row(self, name: str, row: dict[str, str]) -> None:
        self.results.save_or_verify_table(name.replace("/", "/claims/"), pd.DataFrame([row]))


def _format_samples(values: np.ndarray, digits: int) -> str:
    """Format the mean, followed by its confidence interval if there are enough draws."""
    if values.size < MIN_DRAW_COUNT:
        return f"{values.mean():z.{digits}f}"
    interval = compute_confidence_interval(values)
    return f"{values.mean():z.{digits}f} [{interval.low:z.{digits}f}, {interval.high:z.{digits}f}]"
