"""The jobs that run in workers: all that reads a tenant's schema, SQL or tests.

Catalogs and artifacts pass through files, named by their digests, so that the operator's own memory does
not grow with them.
"""

import json
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gridsql.kube import Object
from gridsql.policy import Catalog, SchemaError, compile_policy, read_catalog
from gridsql.resources import GridPolicy, GridSchema
from gridsql.resources.validation import validate
from gridsql.store import digest
from gridsql_operator.status import MAX_LISTED, Finding, clip

CATALOG_VERSION = 1
MAX_CATALOG_BYTES = 32 << 20


class Summary(NamedTuple):
    revision: str
    size: int
    tables: int
    columns: int


class Compiled(NamedTuple):
    revision: str
    size: int
    findings: list[Finding]


def read_schema(schema: Object, config_maps: dict[str, dict[str, str]], folder: Path) -> Summary:
    catalog = read_catalog(validate(GridSchema, schema, lambda _: "the schema"), config_maps)
    data = json.dumps({"version": CATALOG_VERSION, "catalog": catalog.data}, sort_keys=True).encode()
    if len(data) > MAX_CATALOG_BYTES:
        raise SchemaError(f"the catalog is larger than {MAX_CATALOG_BYTES >> 20} MiB; split the schema")
    columns = sum(len(table["columns"]) for table in catalog.tables)
    return Summary(keep(data, folder), len(data), len(catalog.tables), columns)


def build_policy(policy: Object, catalog: Path, folder: Path) -> Compiled:
    compiled = compile_policy(_catalog(catalog), validate(GridPolicy, policy, lambda _: "the policy"))
    # A role that a test has disabled matters most, and must not fall off the end of the list.
    ranked = sorted(compiled.findings, key=lambda finding: finding.reason != "DenyTestFailed")
    findings = [
        Finding(
            reason=finding.reason,
            field="".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in finding.path)[
                1:500
            ],
            message=clip(finding.message),
        )
        for finding in ranked[:MAX_LISTED]
    ]
    return Compiled(keep(compiled.artifact, folder), len(compiled.artifact), findings)


def keep(data: bytes, folder: Path) -> str:
    """Write `data` into `folder` under its digest, and return that."""
    name = digest(data)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "partial").write_bytes(data)
    (folder / "partial").replace(folder / name)
    return name


@lru_cache(maxsize=2)
def _catalog(file: Path) -> Catalog:
    stored = json.loads(file.read_bytes())
    if stored["version"] != CATALOG_VERSION:
        raise SchemaError(f"the stored catalog has version {stored['version']}, not {CATALOG_VERSION}")
    return Catalog(stored["catalog"])
