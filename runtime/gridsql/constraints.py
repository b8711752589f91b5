"""Constraints that need no policy."""

import functools
import json
from collections.abc import Iterable
from typing import Any

from gridsql import _kernel
from gridsql._kernel import Constraint, Vocabulary
from gridsql.errors import ConstraintError


def choice(values: Iterable[str], vocab: Vocabulary) -> Constraint:
    """Allows exactly one of `values`, under any tokenisation."""
    if isinstance(values, str | bytes):
        raise ConstraintError("choice takes a list of strings, not one string")
    return _kernel.choice(list(values), vocab)


def grammar(text: str, vocab: Vocabulary, *, classes: bool | bytes = True) -> Constraint:
    """Allows exactly the sentences of a grammar in Lark's syntax, under any tokenisation.

    Token classes are found now, unless `classes` holds stored ones. With `classes=False` every token is
    tried, which gives the same masks slowly. The last few grammars are kept, with their classes and masks.
    """
    return _grammar(grammar_text(text), vocab, classes)


@functools.lru_cache(maxsize=8)
def _grammar(text: str, vocab: Vocabulary, classes: bool | bytes) -> Constraint:
    return _kernel.grammar(text, vocab, classes is not False, None if isinstance(classes, bool) else classes)


def grammar_text(text: object) -> str:
    """`text`, if the kernel can read it as a grammar's."""
    if not isinstance(text, str):
        raise ConstraintError(f"a grammar is given as its text, not as {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ConstraintError(f"the grammar is not Unicode text: {error}") from None
    return text


def json_schema(schema: dict[str, Any] | bool | str | bytes, vocab: Vocabulary) -> Constraint:
    """Allows the JSON texts that are valid under `schema`, which is given parsed or as JSON text.

    A schema that a mask cannot enforce in full is declined, with the keyword and its place.
    """
    try:
        if isinstance(schema, bytes):
            schema = schema.decode("utf-8-sig")
        text = schema.removeprefix("\ufeff") if isinstance(schema, str) else _encode(schema)
        text.encode()
    except (TypeError, ValueError, RecursionError) as cause:
        raise ConstraintError(f"the schema is not usable JSON: {cause}") from None
    return _kernel.json_schema(text, vocab)


_encode = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":")).encode
