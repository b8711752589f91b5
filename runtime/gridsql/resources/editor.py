"""One JSON Schema for all three kinds, which editors use to complete and check manifests."""

from typing import Any

from pydantic.json_schema import models_json_schema

from gridsql.resources.policy import GridPolicy
from gridsql.resources.schema import GridSchema
from gridsql.resources.server import GridServer


def editor_schema() -> dict[str, Any]:
    """Each kind's rules apply only to documents of that kind, so other resources may share a file."""
    models = (GridSchema, GridPolicy, GridServer)
    references, definitions = models_json_schema([(model, "validation") for model in models])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "gridsql manifests",
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": model.__name__}}, "required": ["kind"]},
                "then": references[model, "validation"],
            }
            for model in models
        ],
        **definitions,
    }
