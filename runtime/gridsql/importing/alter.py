"""`ALTER TABLE`: the actions that change names, columns or keys. Others are passed over."""

from gridsql.dialects import column_key
from gridsql.importing.elements import is_constraint, read_column, read_constraints, read_type
from gridsql.importing.relations import Database, Relation
from gridsql.importing.tokens import Cursor, Tokens, split
from gridsql.importing.types import describe_type
from gridsql.resources.schema import Column

_MYSQL_NOT_COLUMNS = ("INDEX", "KEY", "PARTITION")


def alter_table(database: Database, cursor: Cursor) -> None:
    optional = cursor.take("IF", "EXISTS")
    cursor.take("ONLY")
    path = cursor.path()
    cursor.take("*")
    relation = database.find(path)
    for tokens in split(cursor.rest()):
        action = Cursor(tokens)
        if relation is not None:
            _Alteration(database, relation, action).apply()
        elif not optional and action.take("ADD") and not is_constraint(database.dialect, action):
            database.get(path)  # raises: the column would be lost. Dumps also alter sequences this way.


def rename_column(database: Database, relation: Relation, old: str, new: str) -> None:
    def renamed(names: list[str]) -> list[str]:
        return [new if column_key(database.dialect, name) == key else name for name in names]

    key = column_key(database.dialect, old)
    for member in relation.family():
        member.column(old)["name"] = new
        member.arrange(member.columns.values())
        member.primary_key = renamed(member.primary_key)
        for link in member.links:
            link.columns = renamed(link.columns)
    for other in database.relations.values():
        for link in other.links:
            if link.target in (relation, database.key_of(relation)):
                link.references = renamed(link.references)


class _Alteration:
    def __init__(self, database: Database, relation: Relation, cursor: Cursor) -> None:
        self._database = database
        self._relation = relation
        self._cursor = cursor
        self._mysql = database.dialect == "mysql"

    def apply(self) -> None:
        cursor, relation = self._cursor, self._relation
        verb = cursor.next().key
        if self._mysql and (cursor.key() in _MYSQL_NOT_COLUMNS or cursor.key(1) in ("VERSIONING", "FOR")):
            return
        if verb == "ADD":
            self._add()
        elif verb == "DROP":
            self._drop()
        elif verb == "RENAME":
            self._rename()
        elif verb == "ALTER" and cursor.key() not in ("CONSTRAINT", "CHECK"):
            self._alter_column()
        elif verb in ("MODIFY", "CHANGE"):
            self._redefine(renames=verb == "CHANGE")
        elif verb == "SET" and cursor.take("SCHEMA"):
            self._database.move(relation, cursor.name(), relation.name)
        elif verb == "COMMENT":
            cursor.take("=")
            relation.description = cursor.next().value
        elif verb == "INHERIT" and (parent := self._database.find(cursor.path())):
            parent.children.append(relation)
        elif verb == "NO" and cursor.take("INHERIT") and (parent := self._database.find(cursor.path())):
            parent.children = [child for child in parent.children if child is not relation]
        elif verb in ("ATTACH", "DETACH") and cursor.take("PARTITION"):
            child = self._database.find(cursor.path())
            if child and verb == "ATTACH":
                relation.children.append(child)
            elif child in relation.children:
                relation.children.remove(child)

    def _add(self) -> None:
        cursor = self._cursor
        if not cursor.take("COLUMN") and is_constraint(self._database.dialect, cursor):
            read_constraints(self._database, self._relation, cursor)
            return
        optional = cursor.take("IF", "NOT", "EXISTS")
        for tokens in split(cursor.group()) if cursor.key() == "(" else [cursor.rest()]:
            column = read_column(self._database, self._relation, Cursor(tokens))
            for member in self._relation.family():
                if not member.find(column["name"]) or (member is self._relation and not optional):
                    member.add(column.copy())
            self._place(column["name"], tokens)

    def _drop(self) -> None:
        cursor, relation = self._cursor, self._relation
        if cursor.take("PRIMARY", "KEY"):
            relation.primary_key = []
            return
        constraint = cursor.take_any("CONSTRAINT", "CHECK") or cursor.take("FOREIGN", "KEY")
        cursor.take("COLUMN")
        optional = cursor.take("IF", "EXISTS")
        name = cursor.name()
        if constraint:
            relation.links = [link for link in relation.links if link.name != name]
            if name == (relation.primary_key_name or f"{relation.name}_pkey"):
                relation.primary_key = []
            if name in relation.checks and (column := relation.find(relation.checks.pop(name))):
                column.pop("values", None)
        elif not optional or relation.find(name):
            relation.column(name)
            for member in relation.family():
                member.columns.pop(column_key(member.dialect, name), None)

    def _rename(self) -> None:
        cursor, relation = self._cursor, self._relation
        if cursor.take_any("TO", "AS") or (self._mysql and cursor.key() != "COLUMN"):
            path = cursor.path()
            self._database.move(relation, path[-2] if len(path) > 1 else relation.schema, path[-1])
        elif not cursor.take("CONSTRAINT"):
            cursor.take("COLUMN")
            old = cursor.name()
            cursor.take("TO")
            rename_column(self._database, relation, old, cursor.name())

    def _alter_column(self) -> None:
        cursor = self._cursor
        cursor.take("COLUMN")
        name = cursor.name()
        if cursor.take("TYPE") or cursor.take("SET", "DATA", "TYPE"):
            retyped = describe_type(self._database, name, read_type(self._database.dialect, cursor))
            for member in self._relation.family():
                column = member.column(name)
                column.update({**retyped, "name": column["name"]})
        elif cursor.take("ADD", "GENERATED", "ALWAYS") or cursor.take("SET", "GENERATED", "ALWAYS"):
            self._relation.column(name)["generated"] = True
        elif cursor.take("SET", "GENERATED") or (
            cursor.take("DROP") and cursor.take_any("IDENTITY", "EXPRESSION")
        ):
            self._relation.column(name).pop("generated", None)

    def _redefine(self, renames: bool) -> None:
        """MySQL's MODIFY and CHANGE replace the whole definition."""
        cursor, relation = self._cursor, self._relation
        cursor.take("COLUMN")
        old = cursor.name() if renames else cursor.peek().value
        column: Column = read_column(self._database, relation, cursor)
        if old != column["name"]:
            rename_column(self._database, relation, old, column["name"])
        replaced = relation.column(column["name"])
        relation.arrange(column if other is replaced else other for other in relation.columns.values())
        self._place(column["name"], cursor.tokens)

    def _place(self, name: str, definition: Tokens) -> None:
        """MySQL's FIRST and AFTER."""
        after = len(definition) > 3 and definition[-2].key == "AFTER"
        if self._mysql and (after or definition[-1].key == "FIRST"):
            relation, column = self._relation, self._relation.column(name)
            others = [other for other in relation.columns.values() if other is not column]
            anchor = relation.column(definition[-1].value) if after else None
            others.insert(next((at + 1 for at, other in enumerate(others) if other is anchor), 0), column)
            relation.arrange(others)
