"""The printed account of a fit."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np

from complik._common import Floats


def format_number(value: float) -> str:
    """Write five significant digits."""
    return f"{value:#.5g}".rstrip(".") if value else "0"


def format_pvalue(value: float) -> str:
    """Write a p-value, without digits that an approximation cannot support."""
    return "" if math.isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.4f}"


@dataclass(frozen=True, repr=False)
class Summary:
    """A fit's facts and estimates. It prints as text, and shows as HTML in a notebook."""

    title: str
    facts: Sequence[tuple[str, str]]
    #: The header and then a row for each parameter, whose first cell is its name.
    cells: Sequence[Sequence[str]]
    notes: Sequence[str]

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.cells, strict=True)]
        header, *rows = (
            "  ".join(
                [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
            ).rstrip()
            for row in self.cells
        )
        indent = max(len(label) for label, _ in self.facts) + 2
        facts = [f"{label:<{indent}}{text}" for label, text in self.facts]
        rule = "-" * max(len(header), min(max(map(len, [self.title, *facts])), 80))
        notes = [textwrap.fill(note, max(len(rule), 72)) for note in self.notes]
        return "\n".join(
            [self.title, "=" * len(rule), *facts, "", header, rule, *rows, rule, *notes]
        )

    def _repr_html_(self) -> str:
        def row(cells: Sequence[str], tag: str, align: str) -> str:
            rest = "".join(
                f'<{tag} style="text-align:{align}">{escape(c)}</{tag}>' for c in cells[1:]
            )
            return f'<tr><th style="text-align:left">{escape(cells[0])}</th>{rest}</tr>'

        facts = "".join(row(fact, "td", "left") for fact in self.facts)
        header, rows = row(self.cells[0], "th", "right"), self.cells[1:]
        body = "".join(row(cells, "td", "right") for cells in rows)
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return (
            f"<div><p><strong>{escape(self.title)}</strong></p><table>{facts}</table>"
            f"<table><thead>{header}</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


def indefinite_note(upper: Floats) -> list[str]:
    """Return a caution if correlations, given above the diagonal, form no correlation matrix."""
    least = np.linalg.eigvalsh(upper, "U")[0]
    return [f"The correlation matrix is indefinite: its least eigenvalue is {least:.3g}."] * bool(
        least <= 0
    )
