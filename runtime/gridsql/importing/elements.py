"""The items between a table's parentheses: column definitions and constraints."""

from gridsql.importing.errors import Unreadable
from gridsql.importing.relations import Database, Link, Relation
from gridsql.importing.tokens import Cursor, Tokens, keywords, leaves
from gridsql.importing.types import describe_type
from gridsql.resources.schema import Column

_CONSTRAINTS = {"CONSTRAINT", "PRIMARY", "FOREIGN", "UNIQUE", "CHECK"}
_MYSQL_INDEXES = {"KEY", "INDEX", "FULLTEXT", "SPATIAL"}
_AFTER_TYPE = _CONSTRAINTS | {"NOT", "NULL", "DEFAULT", "REFERENCES", "COLLATE", "GENERATED", "AS"}
_TYPE_WORDS = keywords(
    "( [ . VARYING PRECISION WITH WITHOUT TIME ZONE UNSIGNED SIGNED ZEROFILL ARRAY CHAR VARCHAR VARBINARY "
    "YEAR MONTH DAY HOUR MINUTE SECOND TO"
)
_BEFORE_A_NAME = keywords("DEFAULT CONSTRAINT REFERENCES COLLATE AFTER")
_COMMON_TYPES = keywords(
    "INT INTEGER BIGINT SMALLINT TINYINT SERIAL TEXT VARCHAR CHAR NUMERIC DECIMAL REAL FLOAT DOUBLE BOOL "
    "BOOLEAN DATE DATETIME TIMESTAMP TIMESTAMPTZ UUID JSON JSONB BLOB BYTEA"
)


def is_constraint(dialect: str, cursor: Cursor) -> bool:
    """Whether a constraint or index comes next. `key` and `exclude` can be columns in PostgreSQL."""
    first, second = cursor.key(), cursor.key(1)
    if dialect == "mysql":
        return first in _CONSTRAINTS or first in _MYSQL_INDEXES or second in ("FOR", "KEY", "INDEX")
    if dialect == "postgres" and (first == "NOT" or (first == "EXCLUDE" and second in ("USING", "("))):
        return True
    return first in _CONSTRAINTS


def read_type(dialect: str, cursor: Cursor) -> Tokens:
    """The tokens of a type. SQLite takes any run of words, or none."""
    if dialect == "sqlite":
        return cursor.until(_AFTER_TYPE)
    start = cursor.at
    if cursor and cursor.key() not in _AFTER_TYPE and not cursor.take("WITH", "OPTIONS"):
        cursor.path()
        while cursor.key() in _TYPE_WORDS and cursor.key(1) not in ("SET", "SYSTEM"):
            cursor.next()
        return cursor.tokens[start : cursor.at]
    return ()


def read_column(database: Database, relation: Relation, cursor: Cursor) -> Column:
    """Reads a definition to its end. Its keys go to `relation`; placing the column is up to the caller."""
    name = cursor.name()
    if database.dialect != "sqlite":
        _refuse_missing_comma(cursor.tokens[cursor.at :])
    column = describe_type(database, name, read_type(database.dialect, cursor))
    read_constraints(database, relation, cursor, column)
    return column


def _refuse_missing_comma(tokens: Tokens) -> None:
    """In `a int b text` the second column would pass for an option of the first."""
    for at in range(2, len(tokens)):
        before = tokens[at - 1]
        stray = before.is_name and before.key not in _BEFORE_A_NAME
        if tokens[at].key in _COMMON_TYPES and stray and tokens[at - 2].kind != "mark":
            rest = Cursor(tokens[at + 1 :])
            if not rest or rest.key() == "(" or rest.key() in _AFTER_TYPE:
                raise Unreadable(f'a comma is missing before "{before.value}"', before.start)


def read_constraints(
    database: Database, relation: Relation, cursor: Cursor, column: Column | None = None
) -> None:
    """Picks keys, comments and value lists out of a column's options, or out of table constraints."""
    label = None
    columns = [column["name"]] if column else []
    while cursor:
        key = cursor.next().key
        if key == "CONSTRAINT" and cursor and cursor.key() not in _CONSTRAINTS:
            label = cursor.name()
        elif key == "PRIMARY" and cursor.take("KEY"):
            relation.primary_key = columns if column else _key_columns(cursor)
            relation.primary_key_name = label
        elif key == "FOREIGN" and cursor.take("KEY"):
            columns = _key_columns(cursor)
        elif key == "REFERENCES":
            path = cursor.path()
            if database.dialect != "postgres" and len(path) == 1:
                path = [relation.schema, *path]
            references = cursor.names() if cursor.key() == "(" else []
            relation.links.append(Link(label, columns, database.find(path) or database.key(path), references))
        elif key == "CHECK" and cursor.key() == "(":
            _read_check(relation, column, label, cursor.group())
        elif column is None:
            continue
        elif key == "COMMENT" and cursor and cursor.peek().kind in ("string", "quoted"):
            if text := cursor.next().value:
                column["description"] = text
        elif key == "INVISIBLE":
            relation.invisible.add(column["name"])
        elif key == "AS" and (cursor.key() == "(" or cursor.key(-2) == "ALWAYS"):
            column["generated"] = True


def _key_columns(cursor: Cursor) -> list[str]:
    cursor.until({"("})
    return cursor.names() if cursor else []


def _read_check(relation: Relation, column: Column | None, label: str | None, condition: Tokens) -> None:
    if listed := listed_values(condition):
        name, values = listed
        target = column if column and column["name"].lower() == name.lower() else relation.find(name)
        if target is not None:
            target["values"] = values
            relation.checks[label or f"{relation.name}_{name}_check"] = name


def listed_values(condition: Tokens) -> tuple[str, list[str]] | None:
    """The column and values of `c IN ('a', 'b')`, also as pg_dump writes it: `c = ANY (ARRAY[...])`."""
    tokens = Cursor(list(leaves(condition)))
    if not tokens or not tokens.peek().is_name:
        return None
    name = tokens.name()
    _pass_casts(tokens)
    if not (tokens.take("IN") or tokens.take("=", "ANY", "ARRAY")):
        return None
    values = []
    while tokens and tokens.peek().kind in ("string", "number"):
        values.append(tokens.next().value)
        _pass_casts(tokens)
        if not tokens.take(","):
            break
    return (name, values) if values and not tokens else None


def _pass_casts(cursor: Cursor) -> None:
    while cursor.take("::"):
        cursor.path()
        cursor.take("VARYING")
