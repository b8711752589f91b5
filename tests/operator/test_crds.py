import re
from pathlib import Path
from typing import get_args

import pytest

from gridsql.assignment import Failure
from gridsql.policy.findings import Reason
from gridsql.resources.server import VARIABLES, VLLM_OPTIONS
from gridsql_operator import crds

FOLDER = Path(__file__).parents[2] / "crds"


def fields(node, path=""):
    for name, child in node.get("properties", {}).items():
        yield f"{path}.{name}", child
        yield from fields(child, f"{path}.{name}")
    for keyword in ("items", "additionalProperties"):
        if keyword in node:
            yield from fields(node[keyword], path)


def root(definition):
    return definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def test_the_files_are_what_the_models_generate():
    on_disk = {file.name: file.read_text() for file in FOLDER.iterdir()}
    assert on_disk == crds.files(), "run `python -m gridsql_operator.crds`"


@pytest.mark.parametrize("definition", crds.definitions().values(), ids=crds.definitions())
def test_kubectl_explain_describes_every_field(definition):
    bare = {path for path, node in fields(root(definition)) if not node.get("description")}
    assert bare == {".apiVersion", ".kind", ".metadata"}


def test_the_api_server_adds_nothing_to_a_spec_but_the_replica_count():
    found = [
        path for each in crds.definitions().values() for path, node in fields(root(each)) if "default" in node
    ]
    assert {path for path in found if path.startswith(".spec")} == {".spec.replicas"}


def test_the_docs_have_every_reason_and_every_field_of_a_server_and_a_status():
    sources = "".join(file.read_text() for file in Path(crds.__file__).parent.glob("*.py"))
    reasons = set(re.findall(r'Outcome\(\s*"\w+",\s*"(\w+)"', sources)) | {
        *get_args(Reason),
        *get_args(Failure),
    }
    status, server = ((FOLDER.parent / "docs" / name).read_text() for name in ("status.md", "gridserver.md"))
    assert len(reasons) > 30
    assert [reason for reason in reasons if f"`{reason}`" not in status] == []
    for definition in crds.definitions().values():
        names = root(definition)["properties"]["status"]["properties"].keys() - {"conditions"}
        assert [name for name in names if f"{name}`" not in status] == []
    spec = root(crds.definitions()["gridservers.gridsql.dev"])["properties"]["spec"]["properties"]
    names = [*spec, *spec["pod"]["properties"], *VLLM_OPTIONS, *VARIABLES]
    assert [name for name in names if not re.search(rf"[`.-]{name}[`.]", server)] == []
