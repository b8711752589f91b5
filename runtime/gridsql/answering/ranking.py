"""Which candidate is the best so far, and which branches could still beat it."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from gridsql._kernel import Matcher
from gridsql.answering.answers import Attempt
from gridsql.answering.branches import END, Aim, Branch, reading
from gridsql.answering.coverage import Coverage
from gridsql.answering.generations import GREEDY, Generation, Hopeless, Model, Profile, Step, Task
from gridsql.answering.writing import Written
from gridsql.prompting import Prompter, Question

AT_ONCE = 3
"""Branches to a round. Each round starts from what the last one found."""
OMISSION = 4.0
"""What a term of the question is worth, as a log-probability."""
DOUBT = 8.0
"""A term is worth at most this many times what the first statement cost, so a sure model is left alone."""
POOR = -16.0
"""After a generation that ran on, a branch is given up once it is less likely than both that and this."""
FORCED = 3
"""A branch is given up once the mask has overruled it more often than this."""
RULED_OUT = -7.0
"""A statement that passes the check is not left for a token that is less likely than this."""

_WRITE = re.compile(r"(?is)(?:\s|--[^\n]*+|#[^\n]*+|/\*.*?\*/)*+(insert|update|delete)")


def writes(attempt: Attempt) -> bool:
    if attempt.status == "ok":
        return any(use.verb != "select" for use in attempt.verdict.uses)
    return bool(_WRITE.match(attempt.generation.text))


@dataclass(slots=True)
class _Parent:
    task: Task
    """For its branches."""
    matcher: Matcher
    """Of that task's profile, after `length` of its steps."""
    length: int

    def allows(self, branch: Branch) -> bool:
        """Under late names, the tokens that a model passed over include names that do not exist."""
        matcher = self.matcher.fork()
        matcher.rollback(self.length - branch.position)
        return matcher.allows(branch.token)


class Ranking:
    """The candidates of one prompt."""

    def __init__(self, model: Model, question: Question, prompter: Prompter, margin: float) -> None:
        """A branch is followed while it could come within `margin` of the best."""
        self._margin = margin
        self._model, self._question, self._prompter = model, question, prompter
        self._reading = reading(model.vocabulary)
        self._best: Attempt | None = None
        self._score, self._worth = -math.inf, OMISSION
        self._branches: list[tuple[Branch, _Parent]] = []
        self.scored: list[tuple[float, Attempt]] = []
        """The rivals that pass the check, with their scores."""

    @property
    def best(self) -> Attempt:
        assert self._best is not None
        return self._best

    @property
    def _floor(self) -> float:
        return self._score - self._margin

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage(self._question, self._prompter)

    def add(self, made: Sequence[tuple[Task, Written, Attempt]], left: int) -> list[Task]:
        """Ranks one round, and gives the tasks of the next: at most `left`. This blocks."""
        if self._best is None and not self._start(made[0][2], left):
            return []
        aims = [self._rank(attempt) for _, _, attempt in made]
        if not left:
            return []
        rarest = RULED_OUT if self.best.status == "ok" else -math.inf
        for (task, written, _), aim in zip(made, aims, strict=True):
            # The first token says whether to answer at all, and that stays the model's decision.
            steps, since = written.generation.steps, max(len(task.start), 1)
            if found := list(self._reading.branches(steps, since, self._floor, rarest, aim)):
                parent = self._parent(written)
                self._branches += [(branch, parent) for branch in found]
        return self._next_round(min(AT_ONCE, left))

    def _start(self, first: Attempt, left: int) -> bool:
        """Whether the first candidate is to have rivals."""
        self._best = first
        # A search may prefer a statement for being short, and a write that drops a condition loses data.
        if first.status == "refused" or not left or writes(first):
            return False
        likelihood = sum(self._reading.costs(first.generation.steps))
        if first.status == "ok":
            self._worth = min(OMISSION, -DOUBT * likelihood)
        elif not first.generation.complete:
            self._score = min(likelihood, POOR)
        return self._worth > 0

    def _rank(self, attempt: Attempt) -> Aim:
        """Makes it the best if it is."""
        generation = attempt.generation
        if writes(attempt) or attempt.status == "refused":
            return Aim(self._worth)
        if attempt.status == "failed":
            if generation.complete and not self.best.generation.complete:
                self._best = attempt
            return Aim(self._worth)
        fit = self._coverage.fit(generation.text, attempt.verdict.uses)
        score = self._likelihood(generation) - self._worth * fit.charge
        self.scored.append((score, attempt))
        if score > self._score or self.best.status != "ok":
            self._best, self._score = attempt, score
        return Aim(self._worth, set().union(*fit.omitted), [*fit.unasked, *fit.strays])

    def _likelihood(self, generation: Generation) -> float:
        """A statement that only stops short of an earlier one also pays for that one's ending. A model that
        is sure of a condition may doubt how to spell it, which is no reason to drop the condition."""
        costs, words = self._reading.costs(generation.steps), generation.text.rstrip().rstrip(END).split()
        for _, earlier in self.scored:
            longer = earlier.generation
            if not longer.interventions and longer.text.split()[: len(words)] == words:
                return sum(costs) + sum(self._reading.costs(longer.steps)[len(costs) :])
        return sum(costs)

    def _parent(self, written: Written) -> _Parent:
        """Its branches go on under known names, unless the model has shown that it needs late ones."""
        tokens = [step.token for step in written.generation.steps]
        profiles: tuple[Profile, ...] = "known_names", "late_names"
        for profile in profiles:
            matcher = self._model.constraint(profile).matcher()
            if all(map(matcher.accept, tokens)):
                break
        return _Parent(replace(written.task, profile=profile, sampling=GREEDY), matcher, len(tokens))

    def _next_round(self, count: int) -> list[Task]:
        hopeful = (one for one in self._branches if one[0].bound > self._floor)
        self._branches, tasks = sorted(hopeful, key=lambda one: one[0].promise), list[Task]()
        while self._branches and len(tasks) < count:
            branch, parent = self._branches.pop()
            if parent.allows(branch):
                tasks.append(replace(parent.task, start=branch.start, hopeless=self._hopeless(branch)))
        return tasks

    def _hopeless(self, branch: Branch) -> Hopeless:
        counted, logprob, floor, cost = branch.position + 1, branch.bound, self._floor, self._reading.cost
        forced = 0

        def hopeless(steps: Sequence[Step]) -> bool:
            nonlocal counted, logprob, forced
            while counted < len(steps):
                logprob += cost(steps, counted)
                forced += steps[counted].overruled is not None
                counted += 1
            return (logprob < floor or forced > FORCED) and not self._reading.has_ended(steps)

        return hopeless
