"""From resources to a compiled `Policy`, whose roles check SQL and constrain generation."""

from gridsql.policy.attributes import AttributeDenied
from gridsql.policy.catalog import Catalog, SchemaError, read_catalog
from gridsql.policy.compile import compile_policy
from gridsql.policy.findings import Finding
from gridsql.policy.loading import load, load_all
from gridsql.policy.policy import ARTIFACT_VERSION, ArtifactError, Policy, UnknownRole
from gridsql.policy.role import Problem, Role, Use, Verdict
from gridsql.policy.view import ColumnView, ExampleView, Join, TableView

__all__ = [
    "ARTIFACT_VERSION",
    "ArtifactError",
    "AttributeDenied",
    "Catalog",
    "ColumnView",
    "ExampleView",
    "Finding",
    "Join",
    "Policy",
    "Problem",
    "Role",
    "SchemaError",
    "TableView",
    "UnknownRole",
    "Use",
    "Verdict",
    "compile_policy",
    "load",
    "load_all",
    "read_catalog",
]
