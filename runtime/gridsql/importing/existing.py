"""The manifest that an import is checked against or replaces."""

import re
from pathlib import Path
from typing import Any

from gridsql.files import replace_file
from gridsql.importing.errors import ImportFailed
from gridsql.importing.gathering import gather_tables
from gridsql.resources.documents import Source
from gridsql.resources.manifests import pick_name, read_manifests

_DOCUMENT_START = re.compile(r"^(?=---(?:\s|$))", re.M)
_LEADING_COMMENTS = re.compile(r"(?:---[ \t]*(?:#.*)?\n)?(?:[ \t]*(?:#.*)?\n)*")


class Existing:
    """One GridSchema of a file or folder, with its tables."""

    def __init__(self, path: Path, name: str | None) -> None:
        manifests = read_manifests(path)
        only = len(manifests.schemas) == 1
        self.schema = manifests.schemas[pick_name("GridSchema", manifests.schemas, None if only else name)]
        self.tables = gather_tables(self.schema.spec, manifests.config_maps(self.schema))
        self.metadata = manifests.metadata[self.schema.kind, self.schema.metadata.key]

    def kept_spec(self) -> dict[str, Any]:
        """Every field but the ones that hold tables."""
        return self.schema.spec.model_dump(
            exclude_defaults=True, exclude={"tables", "ddl", "config_map_refs"}
        )

    def kept_metadata(self) -> dict[str, Any]:
        """What people write, and not what a cluster adds."""
        kept = {key: self.metadata.get(key) for key in ("name", "namespace", "labels", "annotations")}
        if isinstance(notes := kept["annotations"], dict):
            kept["annotations"] = {
                k: v for k, v in notes.items() if not k.startswith("kubectl.kubernetes.io/")
            }
        return {key: value for key, value in kept.items() if value}

    def splice(self, path: Path, text: str) -> str:
        """The file with `text` in place of this schema and its ConfigMaps. All else stays as it is."""
        pieces = []
        found = False
        for piece in _DOCUMENT_START.split(Source.from_file(path).text):
            documents = Source("piece", piece).documents()
            kind = self._own_kind(documents[0]) if documents else None
            if kind is None:
                pieces.append(piece)
            elif kind == "GridSchema":
                leading = _LEADING_COMMENTS.match(piece)
                pieces.append((leading[0] if leading and leading[0] else "---\n" * bool(any(pieces))) + text)
                found = True
        if not found:
            raise ImportFailed(
                f"{path}: the GridSchema shares a list with other resources. Use --merge instead"
            )
        return "".join(pieces)

    def _own_kind(self, document: Any) -> str | None:
        if isinstance(document, dict) and document.get("kind") == "List":
            kinds = set(map(self._own_kind, document.get("items") or []))
            return "GridSchema" if "GridSchema" in kinds and None not in kinds else None
        metadata = document.get("metadata") if isinstance(document, dict) else None
        if not isinstance(metadata, dict) or metadata.get("namespace") != self.schema.metadata.namespace:
            return None
        maps = [ref.name for ref in self.schema.spec.config_map_refs if ref.key is None]
        names = {"GridSchema": [self.schema.metadata.name], "ConfigMap": maps}.get(
            str(document.get("kind")), []
        )
        return str(document["kind"]) if metadata.get("name") in names else None


def write_manifest(path: Path, text: str) -> None:
    """A failed write leaves the old file whole."""
    try:
        if path.exists() and not path.is_file():
            raise ImportFailed(f"{path} is not a file. Give -o a file's name, as in shop/schema.yaml")
        replace_file(path.resolve(), text.encode())
    except OSError as error:
        raise ImportFailed(f"{path}: {error.strerror}") from None
