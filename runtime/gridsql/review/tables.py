"""Rows of text as a table. A name cannot break out of its cell, or pass for another line of the report."""

import re

from rich.cells import cell_len

from gridsql.text import printable

_MARKUP = re.compile(r"[\\`*\[\]<>|&~@#$!]|(?<![^\W_])_|_(?![^\W_])")


def text_table(rows: list[list[str]]) -> str:
    """The first row is the heading."""
    columns = []
    for column in zip(*rows, strict=True):
        texts = {cell: printable(cell) for cell in set(column)}
        width = max(map(cell_len, texts.values()))
        padded = {cell: text + " " * (width - cell_len(text)) for cell, text in texts.items()}
        columns.append([padded[column[0]], "-" * width, *map(padded.__getitem__, column[1:])])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def markdown_table(rows: list[list[str]]) -> str:
    cells = [[_MARKUP.sub(r"\\\g<0>", printable(cell)) for cell in row] for row in rows]
    cells.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
