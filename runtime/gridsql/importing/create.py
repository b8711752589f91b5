"""The CREATE statements that make columns: tables, views, virtual tables, and the types that columns use."""

import re
from functools import partial

from gridsql.importing.elements import is_constraint, listed_values, read_column, read_constraints, read_type
from gridsql.importing.errors import Unreadable
from gridsql.importing.queries import Columns, QueryReader
from gridsql.importing.relations import Database, Relation
from gridsql.importing.tokens import Cursor, Token, Tokens, split, tokenize
from gridsql.importing.types import describe_type
from gridsql.resources.schema import Column

_SHELL_COMMENT = re.compile(r"\n/\* (.*\)) \*/\s*\Z", re.S)


def create_table(database: Database, relation: Relation, cursor: Cursor, text: str) -> None:
    if cursor.take("PARTITION", "OF"):
        _inherit(database.get(cursor.path()), relation, keys=True)
    elif cursor.take("OF"):
        relation.arrange(column.copy() for column in database.get(cursor.path()).columns.values())
    elif cursor.take("LIKE"):
        _copy(database.get(cursor.path()), relation, everything=True)
    fixed = bool(relation.columns)
    body = cursor.group() if cursor.key() == "(" and not _is_query(cursor.peek()) else None
    if cursor.take("INHERITS"):
        for parent in split(cursor.group()):
            _inherit(database.get(Cursor(parent).path()), relation, keys=False)
    query = _read_options(relation, cursor)
    if body is None and not query and not fixed:
        raise Unreadable("it has no list of columns")
    if query and database.dialect != "mysql":
        create_view(database, relation, body or (), query, text)
        return
    _read_body(database, relation, body or ())
    if query:  # MySQL puts the query's columns after those that only the list has
        queried = _reader(database, text).columns(query, [])
        merged = [relation.find(column["name"]) or column for column in queried]
        relation.arrange([column for column in relation.columns.values() if column not in merged] + merged)


def _is_query(token: Token) -> bool:
    return token.key == "SELECT" or (token.key == "(" and Cursor(token.inner).key() == "SELECT")


def _read_options(relation: Relation, cursor: Cursor) -> Tokens:
    """Reads what follows the columns, and gives the query that fills the table, if there is one."""
    partitions = False
    while cursor and not _is_query(cursor.peek()):
        key = cursor.next().key
        partitions = partitions or key == "PARTITION"
        if key == "AS":
            break
        if key == "COMMENT" and not partitions:
            cursor.take("=")
            relation.description = cursor.next().value
    return cursor.rest()


def _read_body(database: Database, relation: Relation, body: Tokens) -> None:
    inherited = set(map(id, relation.columns.values()))
    constraints = []
    for item in split(body):
        cursor = Cursor(item)
        if is_constraint(database.dialect, cursor):
            constraints.append(cursor)
        elif database.dialect != "sqlite" and cursor.take("LIKE"):
            source = database.get(cursor.path())
            _copy(source, relation, everything=database.dialect == "mysql" or cursor.take("INCLUDING", "ALL"))
        else:
            column = read_column(database, relation, cursor)
            if (known := relation.find(column["name"])) and id(known) in inherited:
                known.update(column)
            else:
                relation.add(column)
    for cursor in constraints:
        read_constraints(database, relation, cursor)


def _inherit(parent: Relation, child: Relation, keys: bool) -> None:
    parent.children.append(child)
    for column in parent.columns.values():
        if not child.find(column["name"]):
            copy = column.copy()
            copy.pop("description", None)
            child.add(copy)
    if keys:
        child.primary_key = parent.primary_key


def _copy(source: Relation, relation: Relation, everything: bool) -> None:
    for column in source.columns.values():
        bare: Column = {"name": column["name"], "type": column.get("type", "")}
        relation.add(column.copy() if everything else bare)
    if everything:
        relation.primary_key = source.primary_key


def create_view(database: Database, relation: Relation, names: Tokens, query: Tokens, text: str) -> None:
    listed = [Cursor(item).name() for item in split(names)]
    noted = _noted_columns(text) if database.dialect == "sqlite" else []
    relation.arrange(_reader(database, text).columns(query, listed or noted))


def create_virtual_table(relation: Relation, cursor: Cursor, text: str) -> None:
    names = _noted_columns(text)
    cursor.take("USING")
    module = cursor.name().lower()
    if not names and module in ("fts3", "fts4", "fts5", "rtree", "rtree_i32"):
        arguments = split(cursor.group()) if cursor else []
        plain = [item[item[0].key == "+" :] for item in arguments if all(t.key != "=" for t in item)]
        names = [Cursor(item).name() for item in plain] or ["content"]
    if not names:
        raise Unreadable(f"only the module {module} knows its columns. Import from the database itself")
    relation.arrange({"name": name} for name in names)


def _noted_columns(text: str) -> list[str]:
    """SQLite's shell ends a view or virtual table with a comment that lists its columns."""
    note = _SHELL_COMMENT.match(text, max(text.rfind("\n/* "), 0))
    try:
        cursor = Cursor(tokenize(note[1], "sqlite") if note else ())
        cursor.path()
        return cursor.names()
    except Unreadable:
        return []


def _reader(database: Database, text: str) -> QueryReader:
    return QueryReader(database, text, partial(_columns_of, database))


def _columns_of(database: Database, path: list[str]) -> Columns:
    relation = database.find(path)
    if relation is None or not relation.columns:
        return None
    return [column for column in relation.columns.values() if column["name"] not in relation.invisible]


def create_type(database: Database, cursor: Cursor) -> None:
    """An enum, a domain, a composite type or, in DuckDB, an alias."""
    cursor.take("IF", "NOT", "EXISTS")
    made = database.new(cursor.path())
    key = database.key_of(made)
    cursor.take("AS")
    if cursor.key() == "(":
        if cursor.key(-1) == "AS":
            _read_body(database, made, cursor.group())
            database.composites[key] = made
    elif cursor.take("ENUM"):
        values = [token.value for token in cursor.group() if token.kind == "string"]
        database.types[key] = {
            "name": "",
            "type": made.name if made.dialect == "postgres" else "enum",
            "values": values,
        }
    elif cursor and cursor.key() != "RANGE":
        database.types[key] = column = describe_type(database, "", read_type(database.dialect, cursor))
        cursor.until({"CHECK"})
        if cursor.take("CHECK") and (listed := listed_values(cursor.group())):
            column["values"] = listed[1]


def alter_type(database: Database, cursor: Cursor) -> None:
    """Columns share their enum's list of values, so they see it change."""
    values = database.types.get(database.key(cursor.path()), Column(name="")).get("values", [])
    if cursor.key(1) == "ATTRIBUTE" and cursor.tokens[-1].key == "CASCADE":
        raise Unreadable("it changes the tables of that type. Import a dump of the result")
    if cursor.take("ADD", "VALUE"):
        cursor.take("IF", "NOT", "EXISTS")
        value, at = cursor.next().value, len(values)
        if cursor.take_any("BEFORE", "AFTER") and cursor.peek().value in values:
            at = values.index(cursor.peek().value) + (cursor.key(-1) == "AFTER")
        if value not in values:
            values.insert(at, value)
    elif cursor.take("RENAME", "VALUE") and (old := cursor.next().value) in values and cursor.take("TO"):
        values[values.index(old)] = cursor.next().value
