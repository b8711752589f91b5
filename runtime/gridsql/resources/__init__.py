"""The `gridsql.dev` resources as pydantic models, and the reading of manifests that hold them.

The CRDs are generated from these models, so they check only what a structural schema can. Mistakes of
meaning are left to the compiler, which narrows access instead of rejecting the object.
"""

from gridsql.resources.common import API_VERSION, GROUP, VERSION, ManifestError, Metadata, Model
from gridsql.resources.policy import GridPolicy
from gridsql.resources.schema import GridSchema

__all__ = [
    "API_VERSION",
    "GROUP",
    "VERSION",
    "GridPolicy",
    "GridSchema",
    "ManifestError",
    "Metadata",
    "Model",
]
