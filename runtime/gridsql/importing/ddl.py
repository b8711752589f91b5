"""Replays a SQL script, as far as tables and columns go.

A statement that could make or change a table is either understood or reported with its line. Nothing
in a script is ever run.
"""

import io
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import TextIO

from gridsql.importing.alter import alter_table
from gridsql.importing.create import alter_type, create_table, create_type, create_view, create_virtual_table
from gridsql.importing.errors import ImportFailed, Unreadable
from gridsql.importing.relations import Database, Relation
from gridsql.importing.statements import Splitter, Statement
from gridsql.importing.tokens import Cursor, keywords, split, tokenize
from gridsql.resources.schema import Table
from gridsql.text import printable

MAX_PROBLEMS = 100
MAX_TOTAL_COLUMNS = 2_000_000

_HARMLESS = keywords(
    "ABORT ANALYZE ATTACH BEGIN CALL CHECKPOINT CLUSTER COMMIT COPY DEALLOCATE DELETE DETACH END EXECUTE "
    "EXPLAIN FLUSH GRANT INSTALL LOAD LOCK MERGE NOTIFY OPTIMIZE PRAGMA PREPARE REFRESH REINDEX RELEASE "
    "RETURN REVOKE ROLLBACK SAVEPOINT SECURITY SHOW START TRUNCATE UNLOCK UPDATE VACUUM VALUES WITH CHANGE "
    "INSERT REPLACE RESET STOP"
)
_OBJECTS = keywords(
    "TABLE VIEW TYPE DOMAIN SCHEMA DATABASE INDEX SEQUENCE TRIGGER FUNCTION PROCEDURE EVENT MACRO RULE "
    "POLICY PUBLICATION EXTENSION AGGREGATE OPERATOR CAST COLLATION SERVER STATISTICS ROLE USER "
    "LANGUAGE SUBSCRIPTION CONVERSION TRANSFORM ACCESS DATA GROUP SECRET LIBRARY PACKAGE SPATIAL "
    "TABLESPACE TEXT GRAPH"
)
_MAKES_COLUMNS = re.compile(
    r"\bCREATE\s+(?:\w+\s+){0,3}(?:TABLE|VIEW)\b|\b(?:ADD|DROP|RENAME)\s+COLUMN\b", re.I
)
_RULE_PIECE = re.compile(
    r"\)|(?:CREATE\s+(?:OR\s+REPLACE\s+)?RULE|NOTIFY|UPDATE|DELETE|WITH|SELECT(?!.*\bINTO\b))\b", re.I | re.S
)
"""A rule's actions stand in parentheses with semicolons between them, so its pieces do not balance."""
_INCLUDE = re.compile(r"(?:\\(?:ir?|include|include_relative|\.)|\.read|source)\s", re.I)
_CONNECT = re.compile(r"\\c(?:onnect)?\s+(.*)")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_ddl(
    scripts: Iterable[tuple[str, str]], dialect: str, default_schema: str | None = None
) -> list[Table]:
    """The tables that named scripts create. Raises if any statement about a table cannot be read."""
    reader = DdlReader(dialect, default_schema)
    for name, text in scripts:
        reader.read(name, io.StringIO(text, newline=None))
    tables = reader.finish()
    if reader.problems:
        raise ImportFailed("\n".join(reader.problems))
    return tables


class DdlReader:
    """Reads scripts in order. `problems` names each statement that it had to leave out."""

    def __init__(self, dialect: str, default_schema: str | None = None) -> None:
        self.database = Database(dialect, default_schema)
        self.problems: list[str] = []
        self._dialect = dialect
        self._source = ""
        self._subject = ""
        self._columns = 0
        self._connection = ""
        self._home: str | None = None
        self._late_views: list[tuple[str, Statement, Relation, Callable[[], None]]] = []

    def read(self, name: str, stream: TextIO) -> None:
        self._source = name
        for statement in Splitter(name, stream, self._dialect):
            self._subject = f"`{' '.join(statement.text[:200].split()):.50}`"
            try:
                self._statement(statement)
            except Unreadable as error:
                self._report(name, statement, self._subject, error)
            except (RecursionError, UnicodeError) as error:
                cause = "it nests too deeply" if isinstance(error, RecursionError) else "it is not UTF-8 text"
                self._report(name, statement, self._subject, Unreadable(cause))

    def finish(self) -> list[Table]:
        """SQLite binds a view when it is used, so its views are read last, until no more of them resolve."""
        waiting = [
            view for view in self._late_views if view[2] is self.database.find([view[2].schema, view[2].name])
        ]
        while waiting:
            failed = []
            for view in waiting:
                try:
                    view[3]()
                    self._count(view[2])
                except (Unreadable, RecursionError) as error:
                    failed.append((view, error if isinstance(error, Unreadable) else Unreadable(str(error))))
            if len(failed) == len(waiting):
                for (name, statement, relation, _), cause in failed:
                    self._report(name, statement, f'view "{relation.name}"', cause)
                    self.database.relations.pop(self.database.key_of(relation), None)
                break
            waiting = [view for view, _ in reversed(failed)]
        return self.database.tables()

    def _report(self, name: str, statement: Statement, subject: str, error: Unreadable) -> None:
        line = statement.line + statement.text.count("\n", 0, error.offset)
        self.problems.append(f"{name}:{line}: cannot read {printable(f'{subject}: {error}')}.")
        if len(self.problems) == MAX_PROBLEMS:
            raise ImportFailed(
                "\n".join([*self.problems, f"{name}: giving up. Is it a {self._dialect} script?"])
            )

    def _statement(self, statement: Statement) -> None:
        text = statement.text
        if statement.command:
            if _INCLUDE.match(text):
                raise Unreadable("it includes another file. Pass that file too, and remove this line")
            if connect := _CONNECT.match(text):
                self._connection = connect[1]
            return
        if self._dialect == "postgres" and _RULE_PIECE.match(text) and not _MAKES_COLUMNS.search(text):
            return
        cursor = Cursor(tokenize(text, self._dialect))
        if not cursor:
            return
        verb = cursor.next().key
        if verb == "CREATE":
            self._create(cursor, statement)
            return
        _refuse_missing_semicolon(cursor)
        if verb in ("ALTER", "COMMENT"):
            _refuse_bad_bytes(text)
        if verb == "ALTER":
            self._alter(cursor, statement)
        elif verb == "DROP":
            self._drop(cursor)
        elif verb == "COMMENT":
            self._comment(cursor)
        elif verb == "RENAME" and cursor.take_any("TABLE", "TABLES"):
            for pair in split(cursor.rest()):
                old, new = (Cursor(side).path() for side in [*split(pair, "TO"), [], []][:2])
                self.database.move(self.database.get(old), self.database.new(new).schema, new[-1])
        elif verb in ("SET", "USE", "SELECT"):
            self._session(verb, cursor)
        elif verb == "INSERT" and self._dialect == "sqlite":  # how .dump writes a virtual table
            for token in cursor.tokens[-1].inner[-1:]:
                self._statement(Statement(token.value, statement.line))
        elif verb == "IMPORT" or (verb == "DO" and _MAKES_COLUMNS.search(text)):
            raise Unreadable("only the database can tell which columns it makes. Import a dump of the result")
        elif verb not in _HARMLESS and verb != "DO":
            _refuse_bad_bytes(text)
            raise Unreadable(f"it is not a {self._dialect} statement")

    def _create(self, cursor: Cursor, statement: Statement) -> None:
        words = {token.key for token in cursor.until(_OBJECTS)}
        if "DEFINER" in words and cursor.key(-1) == "=":  # a user called `user` or `data`
            cursor.next()
            cursor.until(_OBJECTS)
        if not cursor:
            raise Unreadable("it creates nothing that the dialect has")
        kind = cursor.next().key
        if kind == "SCHEMA" and any(token.key == "CREATE" for token in cursor.tokens[1:]):
            raise Unreadable("it holds other statements. End each with a semicolon")
        if kind not in ("FUNCTION", "PROCEDURE", "TRIGGER", "EVENT", "PACKAGE"):
            _refuse_missing_semicolon(cursor)
        if kind in ("TYPE", "DOMAIN"):
            _refuse_bad_bytes(statement.text)
            create_type(self.database, cursor)
        elif kind in ("TABLE", "VIEW") and not words & {"TEMP", "TEMPORARY"}:
            self._relation(kind, words, cursor, statement)

    def _relation(self, kind: str, words: set[str], cursor: Cursor, statement: Statement) -> None:
        optional = cursor.take("IF", "NOT", "EXISTS")
        relation = self.database.new(cursor.path())
        self._subject = f'{kind.lower()} "{relation.name}"'
        _refuse_bad_bytes(statement.text)
        if self._home not in (None, self._connection):
            raise Unreadable("it is in a second database. Dump each database by itself")
        self._home = self._connection
        key = self.database.key_of(relation)
        existing = self.database.relations.get(key)
        if (existing and optional) or (self._dialect == "sqlite" and key[1].startswith("sqlite_")):
            return
        if existing and "REPLACE" not in words:
            raise Unreadable("it has already been created")
        if "VIRTUAL" in words:
            create_virtual_table(relation, cursor, statement.text)
        elif kind == "TABLE":
            create_table(self.database, relation, cursor, statement.text)
        else:
            names = cursor.group() if cursor.key() == "(" else ()
            cursor.until({"AS"})
            cursor.next()
            read = partial(create_view, self.database, relation, names, cursor.rest(), statement.text)
            if self._dialect == "sqlite":
                self._late_views.append((self._source, statement, relation, read))
            else:
                read()
            if existing:
                _keep_descriptions(existing, relation)
        self.database.relations[key] = relation
        self._count(relation)

    def _count(self, relation: Relation) -> None:
        """LIKE, INHERITS and `*` let a short script describe any number of columns."""
        self._columns += len(relation.columns)
        if self._columns > MAX_TOTAL_COLUMNS:
            raise ImportFailed(f"{self._source}: more than {MAX_TOTAL_COLUMNS:,} columns in all")

    def _alter(self, cursor: Cursor, statement: Statement) -> None:
        cursor.until(_OBJECTS | {"DEFAULT"})
        if self._dialect == "mysql" and cursor.take("VIEW"):
            self._relation("VIEW", {"REPLACE"}, cursor, statement)
        elif cursor.take_any("TABLE", "VIEW"):
            alter_table(self.database, cursor)
        elif cursor.take("TYPE"):
            alter_type(self.database, cursor)
        elif cursor.take("SCHEMA") and cursor.key(1) == "RENAME":
            old, new = cursor.name(), cursor.rest()[-1].value
            for relation in [item for item in self.database.relations.values() if item.schema == old]:
                self.database.move(relation, new, relation.name)

    def _drop(self, cursor: Cursor) -> None:
        cursor.take_any("MATERIALIZED", "FOREIGN")
        kind = cursor.next().key
        cursor.take("IF", "EXISTS")
        relations = self.database.relations
        if kind in ("TABLE", "TABLES", "VIEW"):
            for item in split(cursor.rest()):
                dropped = self.database.find(Cursor(item).path())
                for relation in dropped.family() if dropped else []:
                    if relations.get(key := self.database.key_of(relation)) is relation:
                        del relations[key]
        elif kind == "SCHEMA" or (kind == "DATABASE" and self._dialect == "mysql"):
            schemas = {item[0].value for item in split(cursor.rest())}
            self.database.relations = {
                key: item for key, item in relations.items() if item.schema not in schemas
            }

    def _comment(self, cursor: Cursor) -> None:
        cursor.take("ON")
        cursor.take_any("MATERIALIZED", "FOREIGN")
        kind = cursor.next().key
        if kind not in ("TABLE", "VIEW", "COLUMN"):
            return
        path = cursor.path()
        text = "".join(token.value for token in cursor.rest() if token.kind == "string")
        relation = self.database.find(path[:-1] if kind == "COLUMN" and path[1:] else path)
        if relation and kind != "COLUMN":
            relation.description = text
        elif relation and (column := relation.find(path[-1])):
            column["description"] = text
            if not text:
                del column["description"]

    def _session(self, verb: str, cursor: Cursor) -> None:
        """Statements that move unqualified names to another schema."""
        database = self.database
        cursor.take_any("SESSION", "LOCAL")
        if verb == "USE":
            database.search_path = cursor.path()[-1:]
            database.used.update(database.search_path)
        elif verb == "SET" and cursor.take_any("SEARCH_PATH", "SCHEMA"):
            cursor.take_any("=", "TO")
            names = [token.value for token in cursor.rest() if token.key not in (",", "DEFAULT")]
            database.search_path = [name for name in names if name not in ("", "$user")] or [
                database.default_schema
            ]
        elif verb == "SELECT" and self._dialect == "postgres" and cursor.until({"INTO"}) and cursor:
            raise Unreadable("SELECT INTO makes a table. Write it as CREATE TABLE AS")


def _refuse_missing_semicolon(cursor: Cursor) -> None:
    """The statement that follows would pass for options of this one."""
    tokens = cursor.tokens
    for at in range(1, len(tokens) - 2 if tokens[0].key not in ("GRANT", "REVOKE", "SHOW") else 0):
        if tokens[at].key in ("CREATE", "ALTER") and tokens[at + 1].key in ("TABLE", "VIEW", "OR"):
            raise Unreadable("a semicolon is missing before this line", tokens[at].start)


def _refuse_bad_bytes(text: str) -> None:
    if bad := _NOT_TEXT.search(text):
        raise Unreadable("it is not UTF-8 text. Save the file as UTF-8", bad.start())


def _keep_descriptions(old: Relation, new: Relation) -> None:
    """pg_dump comments on a stand-in view, and replaces it further down."""
    new.description = old.description
    for column in old.columns.values():
        if kept := new.find(column["name"]):
            kept.update({**column, **kept})
