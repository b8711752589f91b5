"""Constraints that need no policy."""

from collections.abc import Iterable

from gridsql import _kernel
from gridsql._kernel import Constraint, Vocabulary
from gridsql.errors import ConstraintError


def choice(values: Iterable[str], vocab: Vocabulary) -> Constraint:
    """Allows exactly one of `values`, under any tokenisation."""
    if isinstance(values, str | bytes):
        raise ConstraintError("choice takes a list of strings, not one string")
    return _kernel.choice(list(values), vocab)
