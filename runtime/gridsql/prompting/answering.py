"""Candidates, the check, one repair pass and the ranking: what turns generations into an answer."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from gridsql._kernel import REFUSAL
from gridsql.policy import Problem, Role, Verdict
from gridsql.prompting.prompts import Message, Prompter, PromptTooLong, repair_turns

DEFAULT_MAX_TOKENS = 256
DEFAULT_CANDIDATES = 1
CANDIDATE_TEMPERATURE = 0.7

Status = Literal["ok", "refused", "failed"]

INCOMPLETE = Problem("incomplete", 0, 0, "the statement did not end within max_tokens")


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    seed: int | None = 0


GREEDY = Sampling()


@dataclass(frozen=True)
class Generation:
    text: str
    tokens: Sequence[int]
    """With the EOS, if there was one."""
    logprob: float
    """Of all the tokens, under the model's own distribution before the mask."""
    interventions: int
    """The steps at which the mask blocked the model's first choice."""
    complete: bool
    """The model chose to end here. False if the reserve closed the text, or it was cut off."""


class Model(Protocol):
    """A language model under one role's mask, with a budget of tokens for each generation."""

    def fits(self, messages: Sequence[Message]) -> bool:
        """Whether the context holds these messages and the budget. Called on a worker thread."""

    async def generate(self, messages: Sequence[Message], sampling: Sampling) -> Generation:
        """Calls for one question's candidates overlap, so an engine can batch them."""


@dataclass(frozen=True)
class Attempt:
    generation: Generation
    status: Status
    verdict: Verdict
    repair: bool


@dataclass(frozen=True)
class Answer:
    chosen: Attempt
    attempts: list[Attempt]

    @property
    def status(self) -> Status:
        return self.chosen.status

    @property
    def sql(self) -> str | None:
        """The secured statement. Set only when the status is `ok`."""
        return self.chosen.verdict.sql

    @property
    def problems(self) -> list[Problem]:
        return self.chosen.verdict.problems

    @property
    def interventions(self) -> int:
        return self.chosen.generation.interventions


async def answer(
    prompter: Prompter,
    model: Model,
    question: str,
    attributes: Mapping[str, Any] | None = None,
    *,
    candidates: int = DEFAULT_CANDIDATES,
    repair: bool = True,
    sampling: Sampling = GREEDY,
) -> Answer:
    """The likeliest of `candidates` generations that did not fail, or else the outcome of one repair."""

    async def attempt(messages: list[Message], how: Sampling, repairing: bool) -> Attempt:
        generation = await model.generate(messages, how)
        status, verdict = await asyncio.to_thread(_judge, prompter.role, generation, attributes)
        return Attempt(generation, status, verdict, repairing)

    async def attempts(after: Sequence[Message]) -> list[Attempt]:
        messages = await asyncio.to_thread(prompter.messages, question, model.fits, after)
        tasks = [
            asyncio.create_task(attempt(messages, how, bool(after))) for how in _vary(sampling, candidates)
        ]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    made = await attempts(())
    best = _best(made)
    if best.status == "failed" and repair:
        rejected = best.generation.text if best.generation.complete else None
        try:
            repaired = await attempts(repair_turns(rejected, best.verdict.problems))
        except PromptTooLong:
            return Answer(best, made)
        made += repaired
        best = _best(repaired)
    return Answer(best, made)


def _vary(first: Sampling, count: int) -> list[Sampling]:
    """The first candidate is sampled as asked, greedily by default, and the others explore."""
    temperature = max(first.temperature, CANDIDATE_TEMPERATURE)
    seeds = (None if first.seed is None else first.seed + number for number in range(1, count))
    return [first, *(Sampling(temperature, seed) for seed in seeds)]


def _judge(
    role: Role, generation: Generation, attributes: Mapping[str, Any] | None
) -> tuple[Status, Verdict]:
    if not generation.complete:
        return "failed", Verdict(False, None, [INCOMPLETE], [])
    if generation.text.strip() == REFUSAL:
        return "refused", Verdict(False, None, [], [])
    verdict = role.check(generation.text, attributes)
    return "ok" if verdict.allowed else "failed", verdict


def _best(attempts: list[Attempt]) -> Attempt:
    """A refusal is short, so likelier than most statements. It beats only one that the mask overruled."""
    statement = max((attempt for attempt in attempts if attempt.status == "ok"), key=_merit, default=None)
    if statement and not statement.generation.interventions:
        return statement
    return max(attempts, key=_merit)


def _merit(attempt: Attempt) -> tuple[bool, bool, float]:
    """Of failures, a whole one is easier to repair."""
    return attempt.status != "failed", attempt.generation.complete, attempt.generation.logprob
