"""A role that may do anything, for asking the kernel's binder what a piece of SQL refers to."""

import re

from gridsql.policy import Catalog, Role
from gridsql.policy.grants import Grant

_CALL = re.compile(r"((?:\w+\.)?\w+)\s*\(")


def unrestricted_role(catalog: Catalog, texts: list[str]) -> Role:
    """Every table and verb, and every function that `texts` call."""
    grants: list[Grant] = []
    for index, table in enumerate(catalog.tables):
        every = list(range(len(table["columns"])))
        grants.append(
            {"table": index, "entry": "*", "select": None, "insert": every, "update": every, "delete": True}
        )
    called = sorted({name.lower() for text in texts for name in _CALL.findall(text)})
    return Role(
        catalog,
        {
            "name": "unrestricted",
            "users": [],
            "groups": [],
            "attributes": {},
            "maxRows": None,
            "functions": {"defaults": True, "allow": called, "deny": []},
            "grants": grants,
        },
    )
