"""Two tenants' manifests and their callers. Every name that a role must not see contains `secret`."""

import json

from gridsql.resources.common import API_VERSION

KEYS = [
    {"key": "support-key", "user": "sam", "groups": ["support"], "claims": {"tenant": 7}},
    {"key": "unclaimed-key", "user": "una", "groups": ["support"]},
    {"key": "both-key", "user": "bo", "groups": ["support", "finance"], "claims": {"tenant": 7}},
    {"key": "finance-key", "user": "fin", "groups": ["finance"]},
    {"key": "clinic-key", "user": "cleo", "groups": ["nurses"]},
    {"key": "base-key", "user": "bea"},
]


def resource(kind, name, spec):
    namespace, _, name = name.rpartition("/")
    metadata = {"name": name, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def table(name, *columns, **fields):
    typed = [{"name": column, "type": "integer" if column.endswith("id") else "text"} for column in columns]
    return {"name": name, "columns": typed, **fields}


def role(name, group, *tables, **fields):
    return {"name": name, "subjects": [{"kind": "Group", "name": group}], "tables": list(tables), **fields}


def policy(name, *roles, **fields):
    return resource(
        "GridPolicy", name, {"schemaRef": {"name": name.rpartition("/")[2]}, "roles": roles, **fields}
    )


def shop_schema():
    key = {"columns": ["secret_id"], "references": {"table": "secret_ledger", "columns": ["id"]}}
    orders = table(
        "orders",
        "id",
        "tenant_id",
        "status",
        "city",
        "secret_card",
        "secret_id",
        description="One for each sale. Paid with secret_card.",
        primaryKey=["id"],
        foreignKeys=[key],
    )
    examples = [
        {"question": "How many orders are paid?", "sql": "SELECT count(*) FROM orders WHERE status = 'paid'"},
        {"question": "List the secret cards.", "sql": "SELECT secret_card FROM orders"},
    ]
    spec = {"dialect": "postgres", "tables": [orders, table("secret_ledger", "id")], "examples": examples}
    return resource("GridSchema", "acme/shop", spec)


def shop_policy(*revoked, **fields):
    orders = {
        "name": "orders",
        "select": ["*"],
        "except": ["secret_card", "secret_id", *revoked],
        "rowFilter": "tenant_id = :tenant",
    }
    attributes = {"tenant": {"type": "integer", "claim": "tenant"}}
    support = role("support", "support", orders, attributes=attributes, maxRows=50)
    return policy("acme/shop", support, role("finance", "finance", {"name": "*", "select": ["*"]}), **fields)


def clinic():
    schema = resource(
        "GridSchema", "care/clinic", {"dialect": "sqlite", "tables": [table("beds", "id", "ward")]}
    )
    return [schema, policy("care/clinic", role("nurse", "nurses", {"name": "beds", "select": ["*"]}))]


def wide(name, tables, columns, group="finance"):
    listed = [
        table(f"table_{number}", *(f"field_{number}_{column}" for column in range(columns)))
        for number in range(tables)
    ]
    schema = resource("GridSchema", name, {"dialect": "postgres", "tables": listed})
    return [schema, policy(name, role("reader", group, {"name": "*", "select": ["*"]}))]


def save(path, content):
    """Replaces the file in one step. JSON is YAML too."""
    (partial := path.with_name(".partial")).write_text(json.dumps(content))
    partial.replace(path)


def write_all(folder):
    """Returns the folder of manifests and the file of keys."""
    (manifests := folder / "manifests").mkdir()
    save(manifests / "schema.yaml", shop_schema())
    save(manifests / "policy.yaml", shop_policy())
    save(manifests / "clinic.yaml", clinic())
    save(folder / "keys.yaml", KEYS)
    return manifests, folder / "keys.yaml"
