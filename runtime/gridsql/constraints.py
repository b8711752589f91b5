"""Constraints that need no policy."""

import functools
from collections.abc import Iterable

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

    Token classes are found now, unless `classes` holds stored ones. With `classes=False` every token is tried,
    which gives the same masks slowly. The last few grammars are kept, with their classes and masks.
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
