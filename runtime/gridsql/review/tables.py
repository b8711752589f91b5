"""Rows of text as a table. A name cannot break out of its cell, or pass for another line of the report."""

import re

from rich.cells import cell_len

from gridsql.text import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~@#$!]|(?<![^\W_])_|_(?![^\W_])")


def text_table(rows: list[list[str]]) -> str:
    """The first row is the heading."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    padded = ([cell + " " * (widths[at] - cell_len(cell)) for at, cell in enumerate(row)] for row in cells)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def markdown_table(rows: list[list[str]]) -> str:
    cells = [[_MARKUP.sub(r"\\\g<0>", printable(cell)) for cell in row] for row in rows]
    cells.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
