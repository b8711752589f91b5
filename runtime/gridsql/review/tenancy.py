"""A guess at the row filters that keep tenants apart, from column names and foreign keys."""

from gridsql.dialects import quote_name
from gridsql.policy import Catalog

MAX_JOINS = 3

_OWNERS = {
    "tenant_id": ("tenant",),
    "org_id": ("org", "organization", "organisation"),
    "organization_id": ("organization",),
    "organisation_id": ("organisation",),
    "workspace_id": ("workspace",),
}
"""Each column that marks a tenant's rows, and what the table of tenants is then called."""


class Tenancy:
    """`column` is None in a schema that shows no sign of tenants. `filters` are by table."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        tables = range(len(catalog.tables))
        self.column = next(
            (name for name in _OWNERS if any(name in catalog.column_indexes(at) for at in tables)), None
        )
        self.filters: dict[int, str] = {}
        if self.column is None:
            return
        marked = [at for at in tables if self.column in catalog.column_indexes(at)]
        for at in tables:
            name = catalog.tables[at]["name"].removesuffix("s")
            if name in _OWNERS[self.column] and "id" in catalog.column_indexes(at):
                self.filters[at] = f"id = :{self.column}"
        for at in marked:
            for near, target, far in self._keys(at):
                if near == self.column:
                    self.filters[target] = f"{self._quote(far)} = :{self.column}"
        self.filters |= dict.fromkeys(marked, f"{self.column} = :{self.column}")
        for _ in range(MAX_JOINS):
            self.filters |= {
                at: text for at in tables if at not in self.filters and (text := self._joined(at))
            }

    @property
    def type(self) -> str:
        """The attribute type that fits the column."""
        columns = (column for table in self._catalog.tables for column in table["columns"])
        written = next(column.get("type", "") for column in columns if column["name"] == self.column).lower()
        return (
            "integer" if "int" in written or "serial" in written else "uuid" if "uuid" in written else "text"
        )

    def _joined(self, table: int) -> str | None:
        """The rows that belong to a row of a table with a filter."""
        for near, target, far in self._keys(table):
            if target in self.filters:
                rows = f"FROM {self._catalog.sql_name(target)} WHERE {self.filters[target]}"
                return f"{self._quote(near)} IN (SELECT {self._quote(far)} {rows})"
        return None

    def _keys(self, table: int) -> list[tuple[str, int, str]]:
        """Each foreign key of one column: that column, the table that it points at, and the column there."""
        keys = []
        for key in self._catalog.tables[table].get("foreignKeys", []):
            reference = key["references"]
            target = self._catalog.lookup(reference.get("schema"), reference["table"])
            if target is not None:
                far = reference.get("columns") or self._catalog.tables[target].get("primaryKey", [])
                if len(key["columns"]) == len(far) == 1:
                    keys.append((key["columns"][0], target, far[0]))
        return keys

    def _quote(self, name: str) -> str:
        return quote_name(self._catalog.dialect, name)
