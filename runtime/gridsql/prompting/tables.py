"""A role's view as text. A table is DDL, the form in which models have seen most schemas."""

import re

from gridsql.dialects import lowers_names, quote_name, schema_parts
from gridsql.policy import ColumnView, Join, TableView
from gridsql.policy.view import TermView

MAX_VALUES = 12
MAX_NOTE = 300

_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Reserved words that schemas often use as names. Quoting is only a hint here: the mask has the full list.
_RESERVED = re.compile(
    "all|case|check|column|default|desc|end|from|group|index|limit|order|select|table|to|user|values",
    re.IGNORECASE,
)


def describe_table(table: TableView, dialect: str) -> str:
    references = {key.columns: _reference(key, dialect) for key in table.foreign_keys}
    parts = []
    for column in table.columns:
        primary = "PRIMARY KEY" if table.primary_key == (column.name,) else None
        words = (spell_name(column.name, dialect), column.type, primary, references.get((column.name,)))
        parts.append(" ".join(filter(None, words)) + _note(column.description, _values(column)))
    if len(table.primary_key) > 1:
        parts.append(f"PRIMARY KEY ({_list(table.primary_key, dialect)})")
    parts += [f"FOREIGN KEY ({_list(key, dialect)}) {to}" for key, to in references.items() if len(key) > 1]
    name = spell_table(table.schema, table.name, dialect)
    return f"CREATE TABLE {name} ({', '.join(parts)});{_note(table.description, _writes(table, dialect))}"


def describe_term(term: TermView) -> str:
    """Told only what a term means, a small model adds its condition to statements that do not need it."""
    return f"Only if a question asks about {_names(term)}, use{_place(term)}: {_meaning(term)}"


def recall_term(term: TermView) -> str:
    """For the end of a question that uses it."""
    return f"The term {_names(term)} means{_place(term)}: {_meaning(term)}"


def _names(term: TermView) -> str:
    return " or ".join(f'"{name}"' for name in (term.name, *term.synonyms))


def _place(term: TermView) -> str:
    return f" in the table {term.table}" if term.table else ""


def _meaning(term: TermView) -> str:
    return term.sql.strip() + _note(term.description)


def spell_name(name: str, dialect: str) -> str:
    folded = lowers_names(dialect) and name != name.lower()
    bare = _PLAIN.fullmatch(name) and not folded and not _RESERVED.fullmatch(name)
    return name if bare else quote_name(dialect, name)


def _list(names: tuple[str, ...], dialect: str) -> str:
    return ", ".join(spell_name(name, dialect) for name in names)


def spell_table(schema: str | None, name: str, dialect: str) -> str:
    return ".".join(spell_name(part, dialect) for part in (*schema_parts(dialect, schema), name))


def _reference(key: Join, dialect: str) -> str:
    return f"REFERENCES {spell_table(key.schema, key.table, dialect)}({_list(key.references, dialect)})"


def _values(column: ColumnView) -> str:
    shown = ["'" + value.replace("'", "''") + "'" for value in column.values[:MAX_VALUES]]
    return ", ".join([*shown, "..."] if len(column.values) > MAX_VALUES else shown)


def _writes(table: TableView, dialect: str) -> str:
    columns = {
        "INSERT": tuple(column.name for column in table.columns if column.insert),
        "UPDATE": tuple(column.name for column in table.columns if column.update),
    }
    verbs = [
        verb if len(names) == len(table.columns) else f"{verb} ({_list(names, dialect)})"
        for verb, names in columns.items()
        if names
    ]
    if table.delete:
        verbs.append("DELETE")
    return f"also allowed: {', '.join(verbs)}" if verbs else ""


def _note(*texts: str | None) -> str:
    """A comment on one line, which its own text cannot close."""
    note = " ".join(" ".join(text.split())[:MAX_NOTE] for text in texts if text)
    return f" /* {note.replace('*/', '* /')} */" if note else ""
