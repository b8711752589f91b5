"""From the kernel's and the checker's results to a record's fields.

Recording and replaying both go through here, so they cannot drift apart.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gridsql.audit.record import AuditError, Generation, Step, Use

if TYPE_CHECKING:
    from gridsql._kernel import Constraint, Vocabulary
    from gridsql.policy.role import Verdict


def trace(
    constraint: "Constraint",
    vocabulary: "Vocabulary",
    tokens: Sequence[int],
    max_tokens: int | None,
    *,
    interventions: int | None = None,
    repair: bool = False,
) -> Generation:
    """Rebuild the mask of each step. This blocks, so keep it off the decode thread and the event loop.

    `tokens` are those that were accepted, EOS included, by a matcher made with `max_tokens`.
    """
    matcher = constraint.matcher(max_tokens)
    for position, token in enumerate(tokens):
        if not 0 <= token < len(vocabulary) or not matcher.accept(token):
            raise AuditError(f"the mask blocks token {token} at step {position}")
    traced = matcher.trace()
    return Generation(
        text=vocabulary.decode(tokens).decode(errors="replace"),
        max_tokens=max_tokens,
        steps=[
            Step(token, f"{state:016x}", mask.hex(), blocked)
            for _, state, mask, token, blocked in traced.steps
        ],
        chain=traced.chain,
        closed_by_reserve=matcher.closed_by_reserve,
        interventions=interventions,
        repair=repair,
    )


def uses(verdict: "Verdict") -> list[Use]:
    """Each table and column once, in order of appearance."""
    return list(dict.fromkeys(Use(use.verb, use.table, use.column, use.grant) for use in verdict.uses))
