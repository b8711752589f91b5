"""Tools for grammars in Lark's syntax: token classes, a cost report and a rewriter.

`gridsql.grammar` makes the constraint itself, and `gridsql.grammars.distortion` measures it against a model.
"""

import json
from dataclasses import dataclass
from typing import Any

from gridsql import _kernel
from gridsql._kernel import Vocabulary
from gridsql.constraints import grammar_text

__all__ = ["TokenClasses", "analyze", "optimize", "token_classes"]


@dataclass(frozen=True)
class TokenClasses:
    count: int
    data: bytes
    """The stored form, for `gridsql.grammar(text, vocab, classes=data)`."""


def token_classes(text: str, vocab: Vocabulary) -> TokenClasses:
    """Groups the tokens that have the same effect on the grammar."""
    return TokenClasses(*_kernel.grammar_classes(grammar_text(text), vocab))


def analyze(text: str) -> dict[str, Any]:
    """The grammar's size, LALR(1) states and conflicts, and how its parse forest grows with each token."""
    report: dict[str, Any] = json.loads(_kernel.analyze_grammar(grammar_text(text)))
    return report


def optimize(text: str) -> dict[str, Any]:
    """The cheapest `grammar` found that has the same sentences, with the `rewrites` that led to it."""
    report: dict[str, Any] = json.loads(_kernel.optimize_grammar(grammar_text(text)))
    return report
