"""A role's view of the catalog. Prompts are built from it, so nothing hidden may be in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from gridsql.policy.catalog import Catalog
from gridsql.policy.grants import Grant
from gridsql.policy.mentions import Hidden
from gridsql.resources.schema import Example


@dataclass(frozen=True)
class ColumnView:
    name: str
    type: str | None
    description: str | None
    values: tuple[str, ...]
    """Empty for a masked column."""
    enforce: bool
    select: bool
    insert: bool
    update: bool
    masked: bool


@dataclass(frozen=True)
class Join:
    """A foreign key whose two ends the role may read."""

    columns: tuple[str, ...]
    schema: str | None
    table: str
    references: tuple[str, ...]


@dataclass(frozen=True)
class TableView:
    schema: str | None
    """None for the default schema."""
    name: str
    description: str | None
    columns: tuple[ColumnView, ...]
    primary_key: tuple[str, ...]
    foreign_keys: tuple[Join, ...]
    delete: bool
    filtered: bool


@dataclass(frozen=True)
class ExampleView:
    question: str
    sql: str


def view_tables(catalog: Catalog, grants: Sequence[Grant]) -> tuple[TableView, ...]:
    hidden = _hidden(catalog, grants)
    columns = {grant["table"]: tuple(_columns(catalog, grant, hidden)) for grant in grants}
    readable = {table: {column.name for column in shown if column.select} for table, shown in columns.items()}
    views = []
    for grant in grants:
        index = grant["table"]
        table = catalog.tables[index]
        views.append(
            TableView(
                schema=_schema(catalog, index),
                name=table["name"],
                description=hidden.without(table.get("description")),
                columns=columns[index],
                primary_key=_if_readable(catalog, index, table.get("primaryKey", []), readable),
                foreign_keys=tuple(_joins(catalog, index, readable)),
                delete=grant["delete"],
                filtered="rowFilter" in grant,
            )
        )
    return tuple(views)


def view_examples(
    catalog: Catalog, grants: Sequence[Grant], runnable: Iterable[Example]
) -> tuple[ExampleView, ...]:
    """Those of the examples that a role may run which name nothing hidden from it."""
    hidden = _hidden(catalog, grants)
    return tuple(
        ExampleView(**pair)
        for pair in runnable
        if not hidden.named_in(pair["question"]) and not hidden.named_in_sql(pair["sql"])
    )


def _hidden(catalog: Catalog, grants: Sequence[Grant]) -> Hidden:
    shown = {}
    for grant in grants:
        columns = catalog.tables[grant["table"]]["columns"]
        select = range(len(columns)) if grant["select"] is None else grant["select"]
        shown[grant["table"]] = {columns[at]["name"] for at in (*select, *grant["insert"], *grant["update"])}
    return Hidden(catalog, shown)


def _schema(catalog: Catalog, index: int) -> str | None:
    schema = catalog.schema_of(index)
    return None if schema == catalog.default_schema else schema


def _columns(catalog: Catalog, grant: Grant, hidden: Hidden) -> Iterator[ColumnView]:
    columns = catalog.tables[grant["table"]]["columns"]
    select = range(len(columns)) if grant["select"] is None else set(grant["select"])
    insert, update, masks = set(grant["insert"]), set(grant["update"]), dict(grant.get("masks", []))
    for at, column in enumerate(columns):
        if at in select or at in insert or at in update:
            yield ColumnView(
                name=column["name"],
                type=column.get("type"),
                description=hidden.without(column.get("description")),
                values=() if at in masks else tuple(column.get("values", ())),
                enforce=column.get("enforce", False) and at not in masks,
                select=at in select,
                insert=at in insert,
                update=at in update,
                masked=at in masks,
            )


def _if_readable(
    catalog: Catalog, table: int, names: list[str], readable: dict[int, set[str]]
) -> tuple[str, ...]:
    """The stored spelling of the columns of a key, or nothing if any of them is hidden."""
    columns = catalog.tables[table]["columns"]
    stored = tuple(columns[at]["name"] for name in names for at in catalog.match_columns(table, name))
    return stored if len(stored) == len(names) and readable[table].issuperset(stored) else ()


def _joins(catalog: Catalog, index: int, readable: dict[int, set[str]]) -> Iterator[Join]:
    for key in catalog.tables[index].get("foreignKeys", []):
        reference = key["references"]
        target = catalog.lookup(reference.get("schema"), reference["table"])
        if target is None or target not in readable:
            continue
        names = reference.get("columns") or catalog.tables[target].get("primaryKey", [])
        near = _if_readable(catalog, index, key["columns"], readable)
        far = _if_readable(catalog, target, names, readable)
        if near and len(near) == len(far):
            yield Join(near, _schema(catalog, target), catalog.tables[target]["name"], far)
