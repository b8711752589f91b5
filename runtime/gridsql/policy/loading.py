"""Compiles the policies in a set of manifests, each against the schema that it names."""

from gridsql.policy.catalog import Catalog, SchemaError, read_catalog
from gridsql.policy.compile import compile_policy
from gridsql.policy.policy import Policy
from gridsql.resources.common import ManifestError
from gridsql.resources.manifests import Manifests, ManifestSource, pick_name, read_manifests
from gridsql.resources.policy import GridPolicy
from gridsql.resources.schema import GridSchema
from gridsql.resources.validation import did_you_mean


def load(source: ManifestSource, name: str | None = None) -> Policy:
    """Compiles one policy from a file, a folder or a list of dictionaries.

    `name` picks among several policies. A mistake in a policy narrows it and is listed in `findings`.
    """
    return Loader(read_manifests(source)).pick(name)


def load_all(source: ManifestSource) -> dict[str, Policy]:
    """Compiles every policy, by name."""
    loader = Loader(read_manifests(source))
    return {name: loader.compile(policy) for name, policy in loader.manifests.policies.items()}


class Loader:
    """Reads each schema once, however many policies use it."""

    def __init__(self, manifests: Manifests) -> None:
        self.manifests = manifests
        self._catalogs: dict[str, Catalog] = {}

    def pick(self, name: str | None) -> Policy:
        policies = self.manifests.policies
        return self.compile(policies[pick_name("GridPolicy", policies, name)])

    def catalog(self, schema: GridSchema) -> Catalog:
        key = schema.metadata.key
        if key not in self._catalogs:
            try:
                self._catalogs[key] = read_catalog(schema, self.manifests.config_maps(schema))
            except SchemaError as error:
                raise SchemaError(f"{self.manifests.locate(schema, ('spec',))}: {error}") from None
        return self._catalogs[key]

    def compile(self, policy: GridPolicy) -> Policy:
        namespace, name = policy.metadata.namespace, policy.spec.schema_ref.name
        key = f"{namespace}/{name}" if namespace else name
        if key not in self.manifests.schemas:
            where = self.manifests.locate(policy, ("spec", "schemaRef"))
            hint = did_you_mean(key, self.manifests.schemas) or " Give its file too, or a folder with both."
            raise ManifestError(f'{where}: GridSchema "{key}" is not among the manifests.{hint}')
        return compile_policy(self.catalog(self.manifests.schemas[key]), policy)
