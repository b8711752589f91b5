"""Small manifests for tests of policies and of the commands around them."""

from pathlib import Path

import yaml

import gridsql

SHOP = Path(__file__).parents[1] / "examples" / "shop"
TABLES = {
    "orders": "id tenant_id customer_id status card_last4",
    "order_items": "order_id tenant_id qty",
    "customers": "id tenant_id name email",
    "hr.employees": "id name salary",
}
TENANT = {"tenant_id": {"type": "integer", "claim": "tenant"}}


def resource(kind, spec, name="shop", **metadata):
    return {
        "apiVersion": "gridsql.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def table(label, columns):
    schema, _, name = label.rpartition(".")
    typed = [{"name": c, "type": "integer" if c.endswith("id") else "text"} for c in columns.split()]
    return {"name": name, "columns": typed} | ({"schema": schema} if schema else {})


def schema(tables=TABLES, dialect="postgres", **spec):
    return resource(
        "GridSchema", {"dialect": dialect, "tables": [table(*item) for item in tables.items()], **spec}
    )


def policy(*entries, tests=(), **role):
    """A policy whose one role is called `r`."""
    roles = [{"name": "r", "attributes": TENANT, "tables": list(entries), **role}]
    return resource("GridPolicy", {"schemaRef": {"name": "shop"}, "roles": roles, "tests": list(tests)})


def compiled(*entries, **options):
    return gridsql.load([schema(), policy(*entries, **options)])


def visible(role):
    """The readable columns of each table, as one string."""
    return {
        ".".join(filter(None, (view.schema, view.name))): " ".join(c.name for c in view.columns if c.select)
        for view in role.tables
    }


def write(path, *documents):
    path.write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return path
