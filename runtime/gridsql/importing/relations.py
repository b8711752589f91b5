"""The database that a script has built so far."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gridsql.dialects import DEFAULT_SCHEMAS, column_key, table_key
from gridsql.importing.errors import Unreadable
from gridsql.resources.schema import Column, ForeignKey, Reference, Table, TableRef

Key = tuple[str, str]


@dataclass
class Link:
    """A foreign key. Its target may be created later, so it is resolved at the end."""

    name: str | None
    columns: list[str]
    target: "Relation | Key"
    references: list[str]


@dataclass(eq=False)
class Relation:
    """A table, a view or a composite type."""

    dialect: str
    schema: str
    name: str
    columns: dict[str, Column] = field(default_factory=dict)
    """In order, by the key under which the dialect compares names."""
    description: str | None = None
    primary_key: list[str] = field(default_factory=list)
    primary_key_name: str | None = None
    links: list[Link] = field(default_factory=list)
    checks: dict[str, str] = field(default_factory=dict)
    """For a named CHECK that lists values, its column."""
    invisible: set[str] = field(default_factory=set)
    """The MySQL columns that `*` leaves out."""
    children: list["Relation"] = field(default_factory=list)

    def find(self, name: str) -> Column | None:
        return self.columns.get(column_key(self.dialect, name))

    def column(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            raise Unreadable(f'"{self.name}" has no column "{name}"')
        return column

    def add(self, column: Column) -> None:
        if self.columns.setdefault(column_key(self.dialect, column["name"]), column) is not column:
            raise Unreadable(f'"{self.name}" has two columns called "{column["name"]}"')

    def arrange(self, columns: Iterable[Column]) -> None:
        ordered = list(columns)
        self.columns = {}
        for column in ordered:
            self.add(column)

    def stored(self, names: Iterable[str]) -> list[str]:
        """The stored spelling of each name, or nothing if one is not a column."""
        columns = [self.find(name) for name in names]
        return [column["name"] for column in columns if column] if all(columns) else []

    def family(self) -> Iterator["Relation"]:
        """This table and all that inherit from it, once each."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (relation := waiting.pop())
            waiting += [child for child in relation.children if child not in seen]
            seen.update(relation.children)


class Database:
    """Relations and types by name, with the search path that unqualified names follow."""

    def __init__(self, dialect: str, default_schema: str | None) -> None:
        self.dialect = dialect
        self.default_schema = default_schema or DEFAULT_SCHEMAS[dialect] or ""
        self.search_path = [self.default_schema]
        self.relations: dict[Key, Relation] = {}
        self.composites: dict[Key, Relation] = {}
        self.types: dict[Key, Column] = {}
        """Enums and domains, each as what it gives to a column."""
        self.used: set[str] = set()
        """The MySQL databases that `USE` has named."""

    def key(self, path: list[str]) -> Key:
        """The key of an existing object, or else of the one that CREATE would make."""
        name = table_key(self.dialect, path[-1])
        keys = [(table_key(self.dialect, schema), name) for schema in path[-2:-1] or self.search_path]
        return next(
            (k for k in keys if k in self.relations or k in self.types or k in self.composites), keys[0]
        )

    def find(self, path: list[str]) -> Relation | None:
        return self.relations.get(self.key(path))

    def get(self, path: list[str]) -> Relation:
        relation = self.find(path) or self.composites.get(self.key(path))
        if relation is None:
            raise Unreadable(f'"{".".join(path)}" has not been created')
        return relation

    def new(self, path: list[str]) -> Relation:
        return Relation(self.dialect, path[-2] if len(path) > 1 else self.search_path[0], path[-1])

    def key_of(self, relation: Relation) -> Key:
        return self.key([relation.schema, relation.name])

    def move(self, relation: Relation, schema: str, name: str) -> None:
        self.relations.pop(self.key_of(relation), None)
        relation.schema, relation.name = schema, name
        self.relations[self.key_of(relation)] = relation

    def tables(self) -> list[Table]:
        """Every relation, sorted by schema and name so that two imports compare line by line."""
        if not self.default_schema and len(self.used) == 1:
            (self.default_schema,) = self.used
        relations = sorted(self.relations.values(), key=lambda item: (self._schema(item), item.name))
        tables = {relation: self._table(relation) for relation in relations}
        for parent in relations:
            for child in filter(tables.__contains__, dict.fromkeys(parent.children)):
                tables[child].setdefault("parents", []).append(self._reference(parent))
        return list(tables.values())

    def _reference(self, relation: Relation) -> TableRef:
        schema = self._schema(relation)
        return {"schema": schema, "table": relation.name} if schema else {"table": relation.name}

    def _schema(self, relation: Relation) -> str:
        default = table_key(self.dialect, relation.schema) == table_key(self.dialect, self.default_schema)
        return "" if default else relation.schema

    def _table(self, relation: Relation) -> Table:
        table: Table = {"name": relation.name, "columns": list(relation.columns.values())}
        if schema := self._schema(relation):
            table["schema"] = schema
        if relation.description:
            table["description"] = relation.description
        if primary_key := relation.stored(relation.primary_key):
            table["primaryKey"] = primary_key
        keys = {repr(key): key for link in relation.links if (key := self._foreign_key(relation, link))}
        if keys:
            table["foreignKeys"] = [keys[text] for text in sorted(keys)]
        return table

    def _foreign_key(self, relation: Relation, link: Link) -> ForeignKey | None:
        """None for a key whose other end is not in the database: it is no join path."""
        target = self.relations.get(
            link.target if isinstance(link.target, tuple) else self.key_of(link.target)
        )
        if target is None:
            return None
        near, far = relation.stored(link.columns), target.stored(link.references or target.primary_key)
        reference: Reference = {**self._reference(target), "columns": far}
        return {"columns": near, "references": reference} if near and len(near) == len(far) else None
