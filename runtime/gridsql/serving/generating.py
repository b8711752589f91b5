"""One request's generations, between the answer logic above and an engine below.

The engine's word is not taken for anything: its tokens are replayed through a matcher of the server's own.
That replay is the audit trace, and it alone says whether the model finished or the reserve did.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from gridsql import audit
from gridsql._kernel import Constraint, Vocabulary
from gridsql.errors import GridError
from gridsql.prompting import ChatEncoder, Generation, Message, Sampling
from gridsql.prompting.answering import GREEDY
from gridsql.serving.recipes import Shelf, Ticket


class EngineError(GridError):
    """The engine failed a request, or returned tokens that the mask forbids."""


@dataclass(frozen=True)
class Order:
    ticket: Ticket
    constraint: str
    prompt: list[int]
    max_tokens: int
    budget: int | None
    """The matcher's own limit, within which its reserve closes the text."""
    salt: str
    """Only requests with the same salt share cached prefixes."""
    sampling: Sampling = GREEDY
    top_p: float = 1.0


@dataclass
class Output:
    """Grows token by token, so that a request that is cut off can still be recorded."""

    tokens: list[int] = field(default_factory=list)
    logprob: float = 0.0
    interventions: int = 0


class Engine(Protocol):
    model: str
    context: int
    encoder: ChatEncoder
    shelf: Shelf

    @property
    def vocabulary(self) -> Vocabulary: ...

    async def generate(self, order: Order, output: Output) -> None:
        """Raises `EngineError`. Cancelling it aborts the request."""

    async def warm(self, ticket: Ticket, constraint: str) -> None:
        """Returns once the engine has built the recipe."""

    async def prove(self) -> None:
        """Raises unless the guard is in place."""

    @property
    def dead(self) -> bool: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Guard:
    """One constraint, as the server and the engine each know it."""

    constraint: Constraint
    ticket: Ticket
    name: str
    salt: str


@dataclass
class _Pass:
    output: Output
    repair: bool
    trace: audit.Generation | None = None


@dataclass
class Run:
    """The model, as `gridsql.prompting` sees it."""

    engine: Engine
    guard: Guard
    max_tokens: int
    budget: int | None
    max_prompt_tokens: int
    candidates: int = 1
    top_p: float = 1.0
    prompt_tokens: int = field(default=0, init=False)
    _passes: list[_Pass] = field(default_factory=list, init=False)

    @property
    def completion_tokens(self) -> int:
        return sum(len(made.output.tokens) for made in self._passes)

    def fits(self, messages: Sequence[Message]) -> bool:
        room = min(self.max_prompt_tokens, self.engine.context - self.max_tokens)
        return self.engine.encoder.fits(messages, room)

    async def generate(self, messages: Sequence[Message], sampling: Sampling) -> Generation:
        guard, output = self.guard, Output()
        self._passes.append(made := _Pass(output, repair=len(self._passes) >= self.candidates))
        prompt = await asyncio.to_thread(self.engine.encoder.encode, messages)
        self.prompt_tokens += len(prompt)
        order = Order(
            guard.ticket, guard.name, prompt, self.max_tokens, self.budget, guard.salt, sampling, self.top_p
        )
        await self.engine.generate(order, output)
        trace = await asyncio.to_thread(self._trace, made)
        if len(trace.steps) < len(output.tokens):
            raise EngineError(f"the engine's token {len(trace.steps)} is one that the mask forbids")
        ended = any(token in self.engine.vocabulary.eos for token in output.tokens[-1:])
        complete = ended and not trace.closed_by_reserve
        return Generation(trace.text, output.tokens, output.logprob, output.interventions, complete)

    def traces(self) -> list[audit.Generation]:
        """Every generation for the record, finished or not. Blocking."""
        return [self._trace(made) for made in self._passes]

    def _trace(self, made: _Pass) -> audit.Generation:
        if made.trace is None:
            constraint, output = self.guard.constraint, made.output
            allowed = output.tokens[: constraint.matcher(self.budget).validate(output.tokens)]
            made.trace = audit.trace(
                constraint,
                self.engine.vocabulary,
                allowed,
                self.budget,
                interventions=output.interventions,
                repair=made.repair,
            )
        return made.trace
