"""The few facts about each dialect's names that Python needs. The kernel holds the rest."""

import string

DEFAULT_SCHEMAS = {"postgres": "public", "mysql": None, "sqlite": "main", "duckdb": "main"}

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def ascii_lower(name: str) -> str:
    """Folds as PostgreSQL, SQLite and DuckDB do: `Ä` stays as it is."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


def table_key(dialect: str, name: str) -> str:
    """Equal for two stored table or schema names that the database takes for one."""
    return name if dialect in ("postgres", "mysql") else ascii_lower(name)


def column_key(dialect: str, name: str) -> str:
    """Equal for two stored column names that the database takes for one."""
    return name.lower() if dialect == "mysql" else table_key(dialect, name)


def quote_name(dialect: str, name: str) -> str:
    mark = "`" if dialect == "mysql" else '"'
    return mark + name.replace(mark, mark * 2) + mark
