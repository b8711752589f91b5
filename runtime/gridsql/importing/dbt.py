"""Reads dbt's artifacts: columns from `catalog.json`, descriptions and keys from `manifest.json`.

The manifest alone will not do. It lists only the columns that someone has documented.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from gridsql.importing.errors import ImportFailed, Unreadable
from gridsql.importing.relations import Database, Link, Relation
from gridsql.importing.tokens import tokenize
from gridsql.importing.types import describe_type

_BUILT = ("model", "seed", "snapshot", "source")


class DbtProject:
    """`path` is the project, its target folder, or either artifact."""

    def __init__(self, path: Path) -> None:
        folder = path if path.is_dir() else path.parent
        self._folder = folder / "target" if (folder / "target" / "manifest.json").exists() else folder
        self._manifest = self._read("manifest")
        self._catalog = self._read("catalog")
        self.adapter: str | None = self._manifest["metadata"].get("adapter_type")
        self.name: str | None = self._manifest["metadata"].get("project_name")
        self.warnings: list[str] = []
        """The nodes that the database did not have when the catalog was made."""

    def read_into(self, database: Database) -> list[str]:
        """Adds the relations, and returns a problem for each that it has to leave out."""
        try:
            return list(self._read_into(database))
        except (KeyError, TypeError, AttributeError, IndexError, Unreadable) as error:
            raise ImportFailed(
                f"{self._folder}: the artifacts are not as dbt writes them: {error!r}"
            ) from None

    def _read(self, kind: str) -> dict[str, Any]:
        path = self._folder / f"{kind}.json"
        try:
            content = from_json(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise ImportFailed(f"{path}: {error.strerror}. `dbt docs generate` writes it.") from None
        except ValueError as error:
            raise ImportFailed(f"{path}: not JSON in UTF-8: {error}") from None
        if not isinstance(content, dict) or not isinstance(content.get("metadata"), dict):
            raise ImportFailed(f"{path}: not a dbt {kind}")
        return content

    def _read_into(self, database: Database) -> Iterator[str]:
        nodes = self._manifest["nodes"] | self._manifest.get("sources", {})
        relations: dict[str, Relation] = {}
        homes: dict[Relation, str | None] = {}
        for identifier, entry in (self._catalog["nodes"] | self._catalog.get("sources", {})).items():
            relation = _relation(database, entry)
            relation = database.relations.setdefault(database.key_of(relation), relation)
            home = entry["metadata"].get("database")
            if homes.setdefault(relation, home) != home:
                yield f"{self._folder}: {identifier} has the name of a relation in another database."
            relations[identifier] = relation
            _document(relation, nodes.get(identifier, {}))
        for identifier, node in nodes.items():
            if node["resource_type"] == "test":
                _apply_test(node, relations)
            elif node["resource_type"] in _BUILT and identifier not in relations:
                path = [node["schema"], node.get("alias") or node.get("identifier") or node["name"]]
                if node.get("config", {}).get("materialized") != "ephemeral" and not database.find(path):
                    self.warnings.append(
                        f"{identifier} is not in catalog.json, so it is left out. "
                        "Run `dbt build` and `dbt docs generate` to add it."
                    )
        for error in self._catalog.get("errors") or []:
            yield f"{self._folder / 'catalog.json'}: dbt could not read the whole database: {error}"
        if database.dialect == "mysql":
            database.used = {relation.schema for relation in relations.values()}


def _relation(database: Database, entry: dict[str, Any]) -> Relation:
    relation = database.new([entry["metadata"]["schema"], entry["metadata"]["name"]])
    relation.description = entry["metadata"].get("comment")
    for found in sorted(entry["columns"].values(), key=lambda found: found["index"]):
        column = describe_type(database, found["name"], tokenize(found["type"], database.dialect))
        if found.get("comment"):
            column["description"] = found["comment"]
        relation.add(column)
    return relation


def _stored(relation: Relation, written: str) -> str:
    """dbt does not quote column names, so their case in the manifest says nothing."""
    name = written.strip('"`')
    return name if relation.find(name) else name.lower()


def _document(relation: Relation, node: dict[str, Any]) -> None:
    relation.description = (node.get("description") or "").strip() or relation.description
    relation.primary_key = [
        _stored(relation, name) for name in node.get("primary_key") or relation.primary_key
    ]
    for name, documented in node.get("columns", {}).items():
        column = relation.find(_stored(relation, name))
        if column and (text := (documented.get("description") or "").strip()):
            column["description"] = text


def _apply_test(node: dict[str, Any], relations: dict[str, Relation]) -> None:
    """`accepted_values` gives values, and `relationships` a foreign key, unless the test is partial."""
    test, parents = node.get("test_metadata") or {}, node.get("depends_on", {}).get("nodes", [])
    if not parents or not node.get("column_name") or node.get("config", {}).get("where"):
        return
    owner = node.get("attached_node") or parents[-1]
    relation = relations.get(owner)
    column = relation.find(_stored(relation, node["column_name"])) if relation else None
    if relation is None or column is None:
        return
    arguments = test.get("kwargs", {})
    if test.get("name") == "accepted_values" and isinstance(arguments.get("values"), list):
        column["values"] = [str(v).lower() if isinstance(v, bool) else str(v) for v in arguments["values"]]
    elif test.get("name") == "relationships":
        target = relations.get(next((parent for parent in parents if parent != owner), owner))
        if target:
            relation.links.append(Link(None, [column["name"]], target, [_stored(target, arguments["field"])]))
