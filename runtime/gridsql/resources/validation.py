"""Validation whose errors say what is wrong, where, and what to do."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gridsql.resources.common import FieldPath, ManifestError

MAX_REPORTED = 50

_M = TypeVar("_M", bound=BaseModel)


def validate(model: type[_M], document: Any, locate: Callable[[FieldPath], str]) -> _M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        details = error.errors(include_url=False)
    lines = [f"{locate(detail['loc'])}: {_describe(model, detail)}" for detail in details[:MAX_REPORTED]]
    if len(details) > MAX_REPORTED:
        lines.append(f"{locate(())}: and {len(details) - MAX_REPORTED} more problems")
    raise ManifestError("\n".join(lines))


def closest(word: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `word` most likely is a slip for."""
    lowered = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(word.lower(), lowered, n=1, cutoff=0.65)
    return lowered[matches[0]] if matches else None


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing."""
    match = closest(word, candidates)
    return f' Did you mean "{match}"?' if match else ""


def _describe(model: type[BaseModel], detail: ErrorDetails) -> str:
    path, value = detail["loc"], detail["input"]
    if detail["type"] == "extra_forbidden":
        fields = _fields(model, path[:-1])
        hint = did_you_mean(str(path[-1]), fields) or f" The fields are {', '.join(fields)}."
        return f'{_dotted(path[:-1])} has an unknown field "{path[-1]}".{hint}'
    if detail["type"] == "missing":
        return f'{_dotted(path[:-1])} needs the field "{path[-1]}".'
    if detail["type"] == "string_type" and not isinstance(value, list | dict):
        return f"{_dotted(path)} must be text, not {'null' if value is None else value}. Put it in quotes."
    if detail["type"] in ("model_type", "dict_type"):
        return f"{_dotted(path)} must be a mapping of fields, not {value!r:.60}."
    if detail["type"] == "list_type":
        return f"{_dotted(path)} must be a list, as in [a, b] or [], not {value!r:.60}."
    return f"{_dotted(path)} is {value!r:.60}. {detail['msg']}."


def _dotted(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".") or "the manifest"


@cache
def _json_schema(model: type[BaseModel]) -> dict[str, Any]:
    return model.model_json_schema()


def _fields(model: type[BaseModel], path: FieldPath) -> list[str]:
    """The fields of the object at `path`."""
    root = node = _json_schema(model)
    for step in path:
        if isinstance(step, int):
            node = node["items"]
        else:
            node = node["properties"][step] if "properties" in node else node["additionalProperties"]
        node = node.get("anyOf", [node])[0]
        if "$ref" in node:
            node = root["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node["properties"])
