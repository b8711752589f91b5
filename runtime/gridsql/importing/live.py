"""Reads a live database's catalog, read-only and without touching a row.

Each database is asked for its definitions as DDL, which then goes through the reader of dumps. So a dump and
its database give the same manifest. Views are described as tables, with the columns that it reports.
"""

import contextlib
import io
import os
import sqlite3
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from gridsql.dialects import quote_name
from gridsql.importing.ddl import DdlReader
from gridsql.importing.errors import ImportFailed

WAIT_SECONDS = 15
"""For a connection, and for a lock that a migration holds."""

_SCHEMES = {"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql"}
_DRIVERS = {"postgres": "psycopg", "mysql": "pymysql", "duckdb": "duckdb", "sqlite": "sqlite3"}
_MYSQL_UNREADABLE = (1142, 1143, 1356, 1449)
"""No privilege on a table or a column; a view that has lost its source or its definer."""
_MYSQL_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")

_POSTGRES = """
WITH relations AS (
    SELECT c.oid, format('%I.%I', n.nspname, c.relname) AS name
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
        AND NOT EXISTS (SELECT FROM pg_depend d
                        WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
), columns AS (
    SELECT r.name, a.* FROM relations r JOIN pg_attribute a ON a.attrelid = r.oid
    WHERE a.attnum > 0 AND NOT a.attisdropped
)
SELECT 1, enumtypid::bigint, format('CREATE TYPE %s AS ENUM (%s)', enumtypid::regtype,
                                    string_agg(quote_literal(enumlabel), ',' ORDER BY enumsortorder))
FROM pg_enum GROUP BY enumtypid
UNION ALL
SELECT 2, t.oid::bigint, format('CREATE DOMAIN %s AS %s %s',
    t.oid::regtype, format_type(typbasetype, typtypmod),
    (SELECT string_agg(pg_get_constraintdef(oid), ' ' ORDER BY conname)
     FROM pg_constraint WHERE contypid = t.oid))
FROM pg_type t WHERE typtype = 'd'
UNION ALL
SELECT 3, r.oid::bigint, format('CREATE TABLE %s (%s)', r.name, string_agg(
    quote_ident(attname) || ' ' || format_type(atttypid, atttypmod)
    || CASE WHEN attgenerated <> '' OR attidentity = 'a' THEN ' GENERATED ALWAYS AS IDENTITY' ELSE '' END,
    ',' ORDER BY attnum))
FROM relations r LEFT JOIN columns ON attrelid = r.oid GROUP BY r.oid, r.name
UNION ALL
SELECT 4, k.oid::bigint, format('ALTER TABLE %s ADD %s', r.name, pg_get_constraintdef(k.oid))
FROM relations r JOIN pg_constraint k ON k.conrelid = r.oid
WHERE contype IN ('p', 'c') OR (contype = 'f' AND conparentid = 0)
UNION ALL
SELECT 5, 0, format('COMMENT ON TABLE %s IS %L', name, obj_description(oid, 'pg_class'))
FROM relations WHERE obj_description(oid, 'pg_class') IS NOT NULL
UNION ALL
SELECT 5, 0, format('COMMENT ON COLUMN %s.%I IS %L', name, attname, col_description(attrelid, attnum))
FROM columns WHERE col_description(attrelid, attnum) IS NOT NULL
UNION ALL
SELECT 6, 0, format('ALTER TABLE %s INHERIT %s', child.name, parent.name)
FROM pg_inherits JOIN relations child ON child.oid = inhrelid JOIN relations parent ON parent.oid = inhparent
ORDER BY 1, 2
"""
_OWN = "database_name = current_database() AND NOT internal"


def url_dialect(url: str) -> str:
    """A driver suffix, as in `postgresql+psycopg://`, is ignored."""
    scheme = url.partition("://")[0].partition("+")[0].lower()
    if _SCHEMES.get(scheme, scheme) not in _DRIVERS:
        raise ImportFailed(f"{scheme}:// is not one of postgresql://, mysql://, sqlite:// and duckdb://")
    return _SCHEMES.get(scheme, scheme)


def read_database(url: str, reader: DdlReader) -> None:
    dialect = url_dialect(url)
    try:
        driver = import_module(_DRIVERS[dialect])
    except ImportError:
        raise ImportFailed(f"this URL needs a driver. Run: pip install 'gridsql[{dialect}]'") from None
    describe = {"postgres": _postgres, "mysql": _mysql, "sqlite": _sqlite, "duckdb": _duckdb}[dialect]
    try:
        for statement in describe(driver, url.partition("://")[2], reader):
            reader.read(f"{dialect} database", io.StringIO(statement))
    except (driver.Error, ValueError, OSError) as error:
        raise ImportFailed(
            f"cannot read the {dialect} database: {_without_password(str(error), url)}"
        ) from None


def _without_password(message: str, url: str) -> str:
    """Drivers quote the parts of a URL that they cannot parse."""
    credentials = url.partition("://")[2].rpartition("@")[0]
    password = credentials.partition(":")[2]
    if password and any(char in password for char in "@/?#[]% ") and unquote(password) == password:
        return "the password holds characters that a URL must percent-encode"
    for secret in filter(
        None, (password, unquote(password), url.partition("password=")[2].partition("&")[0])
    ):
        message = message.replace(secret, "***")
    return " ".join(message.split())


def _postgres(driver: Any, address: str, reader: DdlReader) -> Iterator[str]:
    timeout = {} if "connect_timeout=" in address else {"connect_timeout": WAIT_SECONDS}
    with driver.connect(f"postgresql://{address}", client_encoding="utf8", **timeout) as connection:
        connection.read_only = True
        connection.execute("SET LOCAL search_path = ''")  # so that every name comes back qualified
        connection.execute("SET LOCAL standard_conforming_strings = on")
        connection.execute(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'")
        for row in connection.execute(_POSTGRES):
            yield row[2]


def _mysql(driver: Any, address: str, reader: DdlReader) -> Iterator[str]:
    parts = urlsplit(f"mysql://{address}")
    database, options = unquote(parts.path[1:]), dict(parse_qsl(parts.query))
    if not database:
        raise ValueError("the URL names no database, as in mysql://user@host/shop")
    if unknown := options.keys() - {*_MYSQL_OPTIONS, "charset"}:
        raise ValueError(f"the URL has the option {min(unknown)}, and may have {', '.join(_MYSQL_OPTIONS)}")
    verified = {"ssl_verify_cert": True, "ssl_verify_identity": True} if "ssl_ca" in options else {}
    connection = driver.connect(
        host=parts.hostname,
        port=parts.port or 3306,
        user=unquote(parts.username or "") or None,
        password=(unquote(parts.password or "") or os.environ.get("MYSQL_PWD", "")).encode(),
        database=database,
        connect_timeout=WAIT_SECONDS,
        **{**options, **verified, "charset": "utf8mb4"},
    )
    with connection, connection.cursor() as cursor:
        cursor.execute(f"SET sql_mode = '', sql_quote_show_create = 1, lock_wait_timeout = {WAIT_SECONDS}")
        cursor.execute("SHOW FULL TABLES")
        yield f"USE {quote_name('mysql', database)};"
        for name, kind in cursor.fetchall():
            try:
                if kind == "VIEW":
                    cursor.execute(f"SHOW COLUMNS FROM {quote_name('mysql', name)}")
                    yield _as_table("mysql", [name], (row[:2] for row in cursor.fetchall()))
                else:  # fails for a user who sees only some of the columns, which a listing would hide
                    cursor.execute(f"SHOW CREATE TABLE {quote_name('mysql', name)}")
                    yield cursor.fetchone()[1]
            except driver.Error as error:
                if error.args[0] not in _MYSQL_UNREADABLE:
                    raise
                reader.problems.append(f'mysql database: cannot read "{name}": {error.args[1]}.')


def _sqlite(driver: Any, address: str, reader: DdlReader) -> Iterator[str]:
    uri = f"{_database_file(address).as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
        listing = "SELECT name, rootpage, sql FROM sqlite_master WHERE type IN ('table', 'view')"
        for name, stored, sql in connection.execute(listing).fetchall():
            try:
                query = "SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1"
                yield sql if stored else _as_table("sqlite", [name], connection.execute(query, [name]))
            except sqlite3.OperationalError as error:
                reader.problems.append(f'sqlite database: cannot read "{name}": {error}.')


def _duckdb(driver: Any, address: str, reader: DdlReader) -> Iterator[str]:
    settings = {"enable_external_access": False, "autoinstall_known_extensions": False}
    with driver.connect(str(_database_file(address)), read_only=True, config=settings) as connection:
        relations = connection.execute(
            f"SELECT schema_name, table_name, sql, comment FROM duckdb_tables() WHERE {_OWN} UNION ALL "
            f"SELECT schema_name, view_name, NULL, comment FROM duckdb_views() WHERE {_OWN}"
        ).fetchall()
        rows = connection.execute(
            "SELECT schema_name, table_name, column_name, data_type, comment "
            f"FROM duckdb_columns() WHERE {_OWN} ORDER BY 1, 2, column_index"
        ).fetchall()
    columns = {key: [row[2:] for row in group] for key, group in groupby(rows, lambda row: row[:2])}
    for schema, name, sql, comment in relations:
        own = columns.get((schema, name), [])
        yield sql or _as_table("duckdb", [schema, name], (column[:2] for column in own))
        comments = [
            ("TABLE", [schema, name], comment),
            *(("COLUMN", [schema, name, c[0]], c[2]) for c in own),
        ]
        for kind, path, text in comments:
            if text:
                literal = text.replace("'", "''")
                yield f"COMMENT ON {kind} {_qualified('duckdb', path)} IS '{literal}'"


def _database_file(address: str) -> Path:
    """As in SQLAlchemy, `///a.db` is relative and `////srv/a.db` absolute. `///srv/a.db` works too."""
    written = unquote(address.partition("?")[0])
    for path in (Path(written.removeprefix("/")), Path(written)):
        if path.is_file():
            return path.resolve()
    raise ValueError(f"{written.removeprefix('/')} is not a file")


def _qualified(dialect: str, path: list[str]) -> str:
    return ".".join(quote_name(dialect, part) for part in path)


def _as_table(dialect: str, path: list[str], columns: Iterable[tuple[str, str]]) -> str:
    definitions = ", ".join(f"{quote_name(dialect, name)} {kind}" for name, kind in columns)
    return f"CREATE TABLE {_qualified(dialect, path)} ({definitions})"
