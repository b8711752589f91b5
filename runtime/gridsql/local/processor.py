"""A constraint as a logits processor for transformers' `generate`.

Rows are known by their tokens, not by their place in the batch, so beam search and drafts that are taken
back need nothing special. That costs a pass over each row's tokens a step.
"""

import torch
from transformers import LogitsProcessor

from gridsql._kernel import Constraint, Matcher
from gridsql.errors import GridError
from gridsql.local.masks import DeviceMasks


class ConstraintLogitsProcessor(LogitsProcessor):
    """Make one for each call of `generate`. The text is the model's own: pass it through `role.check`."""

    def __init__(self, constraint: Constraint, max_tokens: int | None = None) -> None:
        """Give `generate` the same number as `max_new_tokens`, and every sequence ends whole."""
        self._start = constraint.matcher(max_tokens)
        self._matchers: dict[tuple[int, ...], Matcher] = {}
        self._prompts: torch.Tensor | None = None

    def closed_by_reserve(self, tokens: list[int]) -> bool:
        """Whether the budget, not the model, ended these generated tokens."""
        return self._matcher(tuple(tokens)).closed_by_reserve

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if self._prompts is None:
            self._prompts = input_ids.clone()
            self._masks = DeviceMasks(scores.shape[-1], scores.device)
        length = self._prompts.shape[1]
        if not torch.equal(input_ids[:, :length], self._prompts):
            raise GridError("this logits processor began on other prompts; make one for each generate()")
        generated = [tuple(row) for row in input_ids[:, length:].tolist()]
        self._matchers = {tokens: self._matcher(tokens) for tokens in generated}
        for tokens, row in zip(generated, self._masks.rows(len(generated)), strict=True):
            self._matchers[tokens].fill(row)
        masked = scores.clone()
        self._masks.apply(masked)
        return masked

    def _matcher(self, tokens: tuple[int, ...]) -> Matcher:
        """A refused token is passed over: it is padding after the end, or in a beam that is already lost."""
        parent = self._matchers.get(tokens[:-1])
        matcher = (parent or self._start).fork()
        for token in tokens[-1:] if parent else tokens:
            matcher.accept(token)
        return matcher
