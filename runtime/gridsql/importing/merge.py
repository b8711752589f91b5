"""A fresh import against the tables of an existing manifest: what to keep, and what has drifted.

The database decides which tables and columns exist. People decide the descriptions, and may add the keys,
values and types that the source does not state.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gridsql.dialects import DEFAULT_SCHEMAS, column_key, table_key
from gridsql.importing.types import canonical_type
from gridsql.resources.schema import Column, ForeignKey, Table, TableRef


def without(tables: list[Table], labels: set[str]) -> list[Table]:
    """Leaves out tables, the keys that lead to them, and their partitions, which hold their rows."""
    gone = {(t.get("schema"), t["name"]) for t in tables if label(t) in labels}

    def is_gone(reference: TableRef) -> bool:
        return (reference.get("schema"), reference["table"]) in gone

    while (
        parts := {(t.get("schema"), t["name"]) for t in tables if any(map(is_gone, t.get("parents", ())))}
        - gone
    ):
        gone |= parts
    kept = [table.copy() for table in tables if (table.get("schema"), table["name"]) not in gone]
    for table in kept:
        if keys := [key for key in table.pop("foreignKeys", []) if not is_gone(key["references"])]:
            table["foreignKeys"] = keys
    return kept


def label(table: Table) -> str:
    return f"{table['schema']}.{table['name']}" if "schema" in table else table["name"]


@dataclass(frozen=True)
class Drift:
    change: str
    """`added`, `removed` or `changed`, from the manifest to the source."""
    table: str
    column: str | None = None
    detail: str | None = None

    def __str__(self) -> str:
        what = f"column {self.table}.{self.column}" if self.column else f"table {self.table}"
        return f"{self.change} {what}" + (f": {self.detail}" if self.detail else "")


class Comparison:
    def __init__(self, dialect: str, default_schema: str | None, old: list[Table], new: list[Table]) -> None:
        self._dialect = dialect
        self._default = default_schema or DEFAULT_SCHEMAS[dialect] or ""
        self._old = {self._key(table.get("schema"), table["name"]): table for table in old}
        self._new = {self._key(table.get("schema"), table["name"]): table for table in new}

    def merged(self) -> list[Table]:
        return [
            self._merge(self._old[key], new) if key in self._old else new for key, new in self._new.items()
        ]

    def drift(self) -> Iterator[Drift]:
        yield from (Drift("removed", label(old)) for key, old in self._old.items() if key not in self._new)
        for key, new in self._new.items():
            yield from (
                self._table_drift(self._old[key], new) if key in self._old else [Drift("added", label(new))]
            )

    def _key(self, schema: str | None, name: str) -> tuple[str, str]:
        return table_key(self._dialect, schema or self._default), table_key(self._dialect, name)

    def _columns(self, table: Table | None) -> dict[str, Column]:
        return (
            {column_key(self._dialect, column["name"]): column for column in table["columns"]}
            if table
            else {}
        )

    def _has(self, table: Table | None, names: list[str]) -> bool:
        columns = self._columns(table)
        return bool(table) and all(column_key(self._dialect, name) in columns for name in names)

    def _merge(self, old: Table, new: Table) -> Table:
        before = self._columns(old)
        table: Table = {
            **new,
            "columns": [_merge_column(before.get(k), c) for k, c in self._columns(new).items()],
        }
        if "description" in old:
            table["description"] = old["description"]
        if "parents" in old:
            table.setdefault("parents", old["parents"])
        if "primaryKey" not in new and "primaryKey" in old and self._has(new, old["primaryKey"]):
            table["primaryKey"] = old["primaryKey"]
        keys = new.get("foreignKeys", [])
        stated = [key["columns"] for key in keys]
        added = [
            key
            for key in old.get("foreignKeys", [])
            if key["columns"] not in stated and self._joins(new, key)
        ]
        if added:
            table["foreignKeys"] = keys + added
        return table

    def _joins(self, table: Table, key: ForeignKey) -> bool:
        reference = key["references"]
        target = self._new.get(self._key(reference.get("schema"), reference["table"]))
        return self._has(table, key["columns"]) and self._has(target, reference.get("columns", []))

    def _table_drift(self, old: Table, new: Table) -> Iterator[Drift]:
        name, before, after = label(new), self._columns(old), self._columns(new)
        yield from (
            Drift("removed", name, column["name"]) for key, column in before.items() if key not in after
        )
        for key, column in after.items():
            if key not in before:
                yield Drift("added", name, column["name"])
            else:
                yield from (
                    Drift("changed", name, column["name"], text)
                    for text in self._changes(before[key], column)
                )
        if [key for key in before if key in after] != [key for key in after if key in before]:
            yield Drift("changed", name, detail="its columns are in another order")
        for parent in new.get("parents", []):
            if parent not in old.get("parents", []):
                yield Drift("changed", name, detail=f"it is now part of {parent['table']}")
        if "primaryKey" in old and old["primaryKey"] != new.get("primaryKey", old["primaryKey"]):
            yield Drift(
                "changed", name, detail=f"primary key was {old['primaryKey']}, is {new['primaryKey']}"
            )

    def _changes(self, old: Column, new: Column) -> Iterator[str]:
        if "type" in old and "type" in new and canonical_type(self._dialect, old["type"]) != new["type"]:
            yield f"type was {old['type']}, is {new['type']}"
        if "values" in old and "values" in new and set(old["values"]) != set(new["values"]):
            yield f"values were {old['values']}, are {new['values']}"
        if new.get("generated") and not old.get("generated"):
            yield "it is now generated"


def _merge_column(old: Column | None, new: Column) -> Column:
    if old is None:
        return new
    column: Column = {**old, **new}
    if "description" in old:
        column["description"] = old["description"]
    return column
