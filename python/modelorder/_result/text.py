"""Sentences and tables, as plain text or as HTML."""

from __future__ import annotations

import math
from html import escape
from typing import Any, NamedTuple

import numpy as np

_MOST_ROWS = 20


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def _number(value: Any, error: float | None = None) -> str:
    if not isinstance(value, float | complex | np.inexact):
        return str(value)
    size = math.hypot(value.real, value.imag)
    if error is None or not 0 < error < math.inf or not 0 < size < math.inf:
        return f"{value:.6g}"
    digits = math.floor(math.log10(size)) - math.floor(math.log10(error)) + 2
    return f"{value:#.{min(max(digits, 2), 12)}g}".rstrip(".") + f" ± {error:.2g}"


def component_table(columns: dict[str, Any]) -> Table:
    """A column named "x error" holds the errors of column "x"."""
    header = [name for name in columns if not name.endswith(" error")]
    count = len(columns[header[0]])
    rows = [
        [
            _number(
                columns[name][i],
                columns[f"{name} error"][i] if f"{name} error" in columns else None,
            )
            for name in header
        ]
        for i in range(min(count, _MOST_ROWS))
    ]
    if count > _MOST_ROWS:
        rows.append([f"({count - _MOST_ROWS} more)"] + [""] * (len(header) - 1))
    return Table(header, rows)


def as_text(parts: list[str | Table]) -> str:
    lines = []
    for part in parts:
        if isinstance(part, str):
            lines.append(part)
        elif part.rows:
            widths = [max(map(len, column)) for column in zip(part.header, *part.rows, strict=True)]
            lines += [
                "  " + "  ".join(map(str.rjust, row, widths)).rstrip()
                for row in (part.header, *part.rows)
            ]
    return "\n".join(lines)


def as_html(parts: list[str | Table]) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    title, *parts = parts
    html = [f"<p><strong>{escape(str(title))}</strong></p>"]
    for part in parts:
        if isinstance(part, str):
            html.append(f"<p>{escape(part)}</p>")
        elif part.rows:
            html.append(
                "<table>"
                + row(part.header, "th")
                + "".join(row(cells, "td") for cells in part.rows)
                + "</table>"
            )
    # The classes keep a notebook from reading dollar signs in users' labels as mathematics.
    return '<div class="tex2jax_ignore mathjax_ignore">' + "".join(html) + "</div>"
