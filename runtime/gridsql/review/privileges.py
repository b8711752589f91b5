"""The database's own grants for a role, as a second line of defence.

Secured statements read the columns of row filters and masks, so the database role must hold those too, even
where the policy hides them. Row filters themselves stay with gridsql: the database does not know the caller.
"""

from collections.abc import Iterator
from functools import partial

from gridsql.dialects import quote_name
from gridsql.errors import GridError
from gridsql.importing.tokens import leaves, tokenize
from gridsql.policy import Catalog, Role
from gridsql.review.access import VERBS, role_access
from gridsql.review.probe import unrestricted_role

_NAME_LIMITS = {"postgres": 63, "mysql": 32}
_RESERVED = ("public", "none", "postgres", "root")

# Inserting into a serial column draws from its sequence, which has privileges of its own.
_SEQUENCES = """DECLARE name text; BEGIN
  FOR name IN SELECT pg_get_serial_sequence({table}, attname) FROM pg_attribute
      WHERE attrelid = {table}::regclass AND attnum > 0 AND NOT attisdropped LOOP
    IF name IS NOT NULL THEN EXECUTE format('GRANT USAGE ON SEQUENCE %s TO %I', name, {role}); END IF;
  END LOOP;
END"""


def grant_script(catalog: Catalog, roles: list[Role], prefix: str) -> list[str]:
    """Statements that leave each database role with exactly the role's privileges on the catalog."""
    if catalog.dialect not in _NAME_LIMITS:
        raise GridError(f"{catalog.dialect} has no grants. Open the database read-only instead")
    statements = [line for role in roles for line in _Script(role, prefix + role.name).statements()]
    return (
        ["BEGIN", *statements, "COMMIT"]
        if catalog.dialect == "postgres"
        else ["SET NAMES utf8mb4", *statements]
    )


class _Script:
    def __init__(self, role: Role, name: str) -> None:
        self._role = role
        self._catalog = role.catalog
        self._name = name
        self._quote = partial(quote_name, role.dialect)
        self._indexes = {role.catalog.label(at): at for at in range(len(role.catalog.tables))}
        if name in _RESERVED or name.startswith(("pg_", "mysql.")):
            raise GridError(f'the database has its own use for the role name "{name}". Pass --prefix')
        if len(name.encode()) > _NAME_LIMITS[role.dialect]:
            raise GridError(f'the role name "{name}" is longer than {_NAME_LIMITS[role.dialect]} bytes')

    def statements(self) -> Iterator[str]:
        tables, grantee = role_access(self._role).tables, self._quote(self._name)
        needed = self._needed_by_restrictions()
        labels = sorted({*tables, *needed}, key=self._indexes.__getitem__)
        yield from self._reset(labels)
        for label in labels:
            access = tables.get(label)
            columns = {verb: set(access.columns[verb] if access else ()) for verb in VERBS}
            columns["select"] -= set(access.masks if access else ())
            columns["select"] |= needed.get(label, set())
            order = [column["name"] for column in self._catalog.tables[self._indexes[label]]["columns"]]
            if not columns["select"] and (label in needed or (access and access.masks)):
                columns["select"] = set(order[:1])  # counting rows takes a privilege on any one column
            privileges = [
                f"{verb.upper()} ({', '.join(self._quote(name) for name in order if name in names)})"
                for verb, names in columns.items()
                if names
            ] + ["DELETE"] * bool(access and access.delete)
            if privileges:
                yield f"GRANT {', '.join(privileges)} ON {self._table(label)} TO {grantee}"
            if columns["insert"] and self._catalog.dialect == "postgres":
                yield _do(_SEQUENCES.format(table=_literal(self._table(label)), role=_literal(self._name)))

    def _reset(self, labels: list[str]) -> Iterator[str]:
        grantee = self._quote(self._name)
        if self._catalog.dialect == "mysql":
            yield f"CREATE ROLE IF NOT EXISTS {grantee}"
            yield f"REVOKE ALL PRIVILEGES, GRANT OPTION FROM {grantee}"
            return
        missing = f"NOT EXISTS (SELECT FROM pg_roles WHERE rolname = {_literal(self._name)})"
        yield _do(f"BEGIN IF {missing} THEN CREATE ROLE {grantee} NOLOGIN; END IF; END")
        used = {self._catalog.schema_of(self._indexes[label]) for label in labels}
        for schema in sorted({self._catalog.schema_of(at) or "" for at in self._indexes.values()}):
            yield f"REVOKE ALL ON ALL TABLES IN SCHEMA {self._quote(schema)} FROM {grantee}"
            yield f"REVOKE ALL ON ALL SEQUENCES IN SCHEMA {self._quote(schema)} FROM {grantee}"
            if schema in used:
                yield f"GRANT USAGE ON SCHEMA {self._quote(schema)} TO {grantee}"

    def _needed_by_restrictions(self) -> dict[str, set[str]]:
        """The columns that the role's filters and masks read, by table."""
        queries = [
            f"SELECT ({self._without_attributes(expression)}\n) FROM {self._table(label)}"
            for label, access in role_access(self._role).tables.items()
            for expression in (access.row_filter, *access.masks.values())
            if expression
        ]
        needed: dict[str, set[str]] = {}
        probe = unrestricted_role(self._catalog, queries)
        for query in queries:
            verdict = probe.check(query)
            if not verdict.allowed:
                raise GridError(f"cannot tell which columns `{query}` reads: {verdict.problems[0]}")
            for use in verdict.uses:
                needed.setdefault(use.table, set()).update([use.column] if use.column else [])
        return needed

    def _without_attributes(self, expression: str) -> str:
        tokens = list(leaves(tokenize(expression, self._catalog.dialect)))
        for at in reversed(range(len(tokens) - 1)):
            start, end = tokens[at].end, tokens[at + 1].end
            if tokens[at].key == ":" and expression[start:end] in self._role.data["attributes"]:
                expression = f"{expression[: start - 1]} NULL{expression[end:]}"
        return expression

    def _table(self, label: str) -> str:
        index = self._indexes[label]
        parts = (self._catalog.schema_of(index), self._catalog.tables[index]["name"])
        return ".".join(self._quote(part) for part in parts if part)


def _literal(text: str) -> str:
    """An E-string means the same whatever `standard_conforming_strings` says."""
    return "E" * ("\\" in text) + "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def _do(body: str) -> str:
    tag = "$$"
    while tag in body:
        tag = f"$_{tag[1:]}"
    return f"DO {tag} {body} {tag}"
