"""A compiled policy and its artifact.

The artifact is canonical JSON of what decides a verdict or a prompt. Tests and findings stay out of it, so
the revision changes only when behaviour can. It is built on first use: generating in process never needs it.
"""

import json
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json
from typing_extensions import TypedDict

from gridsql.errors import GridError
from gridsql.policy.catalog import Catalog, CatalogData
from gridsql.policy.findings import Finding
from gridsql.policy.role import Role, RoleData
from gridsql.resources.schema import Table
from gridsql.resources.validation import did_you_mean
from gridsql.store import digest

ARTIFACT_VERSION = 1


class ArtifactError(GridError):
    """Bytes that are not an artifact which this release can load."""


class UnknownRole(GridError):
    """The policy has no role of that name."""


class _Artifact(TypedDict):
    version: int
    name: str
    catalog: CatalogData
    roles: list[RoleData]


class Policy:
    """The roles of one GridPolicy over its catalog."""

    def __init__(
        self, name: str, catalog: Catalog, roles: Iterable[Role], findings: Sequence[Finding] = ()
    ) -> None:
        self.name = name
        self.catalog = catalog
        self.dialect = catalog.dialect
        self.roles = {role.name: role for role in roles}
        self.findings = list(findings)

    def __repr__(self) -> str:
        return f"Policy({self.name!r}, roles={list(self.roles)})"

    def role(self, name: str) -> Role:
        if name not in self.roles:
            hint = (
                did_you_mean(str(name), self.roles) or f" Its roles are: {', '.join(self.roles) or 'none'}."
            )
            raise UnknownRole(f'policy "{self.name}" has no role "{name}".{hint}')
        return self.roles[name]

    def roles_for(self, user: str, groups: Iterable[str] = ()) -> list[Role]:
        """The roles that a verified caller holds. A service account is `system:serviceaccount:NS:NAME`."""
        held = {groups} if isinstance(groups, str) else set(groups)
        return [
            role
            for role in self.roles.values()
            if user in role.data["users"] or not held.isdisjoint(role.data["groups"])
        ]

    @cached_property
    def artifact(self) -> bytes:
        content: _Artifact = {
            "version": ARTIFACT_VERSION,
            "name": self.name,
            "catalog": {**self.catalog.data, "tables": list(map(_without_parents, self.catalog.tables))},
            "roles": [role.data for role in self.roles.values()],
        }
        return json.dumps(content, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()

    @cached_property
    def revision(self) -> str:
        """The BLAKE2b-256 digest of the artifact, in hexadecimal."""
        return digest(self.artifact)

    @classmethod
    def from_artifact(cls, artifact: bytes) -> "Policy":
        content = _parse(artifact)
        try:
            catalog = Catalog(content["catalog"])
            policy = cls(content["name"], catalog, [Role(catalog, role) for role in content["roles"]])
        except GridError as error:
            raise ArtifactError(f"the artifact is damaged: {error}") from None
        policy.artifact = artifact
        return policy


def _without_parents(table: Table) -> Table:
    """They have done their work once the grants are resolved."""
    if "parents" in table:
        table = table.copy()
        del table["parents"]
    return table


@cache
def _adapter() -> TypeAdapter[_Artifact]:
    return TypeAdapter(_Artifact)


def _parse(artifact: bytes) -> _Artifact:
    try:
        content = from_json(artifact)
    except ValueError as error:
        raise ArtifactError(f"the artifact is not JSON: {error}") from None
    version = content.get("version") if isinstance(content, dict) else None
    if version != ARTIFACT_VERSION:
        raise ArtifactError(
            f"the artifact has version {version!r:.20}, and this release reads version {ARTIFACT_VERSION}"
        )
    try:
        return _adapter().validate_python(content, extra="forbid")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise ArtifactError(f"the artifact is damaged: {where}: {first['msg']}") from None
