"""The tables of a GridSchema, from its list, its DDL and its ConfigMaps."""

from collections.abc import Mapping
from functools import partial

from gridsql.resources.common import ManifestError, Model
from gridsql.resources.documents import Source
from gridsql.resources.schema import SchemaSpec, Table
from gridsql.resources.validation import validate

ConfigMaps = Mapping[str, Mapping[str, str]]


class _Tables(Model):
    tables: list[Table]


def gather_tables(spec: SchemaSpec, config_maps: ConfigMaps) -> list[Table]:
    tables = list(spec.tables)
    scripts = [("ddl", spec.ddl)] if spec.ddl else []
    for ref in spec.config_map_refs:
        data = config_maps.get(ref.name)
        if data is None:
            raise ManifestError(f'ConfigMap "{ref.name}" was not found in its namespace')
        if ref.key and ref.key not in data:
            raise ManifestError(f'ConfigMap "{ref.name}" has no key "{ref.key}"')
        for key in [ref.key] if ref.key else sorted(data):
            if key.endswith((".sql", ".ddl")) or key == "ddl":
                scripts.append((f"{ref.name}/{key}", data[key]))
            else:
                tables += _listed_tables(Source(f"{ref.name}/{key}", data[key]))
    if scripts:
        from gridsql.importing.ddl import read_ddl  # its patterns take longer to compile than a policy does

        tables += read_ddl(scripts, spec.dialect, spec.default_schema)
    return tables


def _listed_tables(source: Source) -> list[Table]:
    tables = []
    for index, document in enumerate(source.documents()):
        wrapped = document if isinstance(document, dict) else {"tables": document}
        tables += validate(_Tables, wrapped, partial(source.locate, index)).tables
    return tables
