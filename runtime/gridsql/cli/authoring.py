"""Commands for writing manifests: `init`, `validate` and `editor-schema`."""

from pathlib import Path
from typing import Annotated

import typer

from gridsql.cli.options import Json, print_json
from gridsql.errors import GridError

_Files = Annotated[
    list[Path] | None,
    typer.Option("-f", "--file", metavar="PATH", help="A manifest file or a folder. Repeatable."),
]
_Paths = Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help="The same as -f.")]


def init(
    paths: _Paths = None,
    files: _Files = None,
    name: Annotated[str | None, typer.Option("--name", help="The schema, where there are several.")] = None,
    as_json: Json = False,
) -> None:
    """Print a starter GridPolicy for a schema.

    Its one role only reads, lists each column by name, leaves out whatever looks sensitive, and is held by
    nobody until you add subjects.

    \b
    Example:
      gridsql init -f shop/schema.yaml > shop/policy.yaml
    """
    from gridsql.policy.loading import Loader, pick_name
    from gridsql.resources.documents import Source
    from gridsql.resources.manifests import read_manifests
    from gridsql.resources.policy import GridPolicy
    from gridsql.review.starter import starter_policy

    manifests = read_manifests(_sources(paths, files))
    schema = manifests.schemas[pick_name("GridSchema", manifests.schemas, name)]
    text = starter_policy(schema.metadata, Loader(manifests).catalog(schema))
    if as_json:
        policy = GridPolicy.model_validate(Source("policy", text).documents()[0])
        print_json(policy.model_dump(exclude_unset=True))
    else:
        typer.echo(text, nl=False)


def validate(paths: _Paths = None, files: _Files = None, as_json: Json = False) -> None:
    """Compile manifests and run their tests. Print each problem with its file and line, and exit 1 on any.

    \b
    Examples:
      gridsql validate -f examples/shop
      gridsql validate -f schema.yaml -f policy.yaml --json
    """
    from gridsql.review.validate import validate_manifests

    report = validate_manifests(_sources(paths, files))
    if as_json:
        print_json(report.as_data())
    else:
        typer.echo("\n".join([*report.problems, report.summary()]))
    raise typer.Exit(1 if report.problems else 0)


def editor_schema(as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print one JSON Schema for GridSchema, GridPolicy and GridServer, for completion in an editor.

    \b
    Example:
      gridsql editor-schema > gridsql.schema.json
      # and as the first line of a manifest:
      # yaml-language-server: $schema=gridsql.schema.json
    """
    from gridsql.resources.editor import editor_schema

    print_json(editor_schema())


def _sources(paths: list[Path] | None, files: list[Path] | None) -> list[Path]:
    if not paths and not files:
        raise GridError("name a manifest file or a folder with -f PATH")
    return [*(files or []), *(paths or [])]
