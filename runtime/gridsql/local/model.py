"""A transformers model that answers questions as a role, with the server's prompts, check and repair."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from gridsql._kernel import Constraint
from gridsql.answering import Answer, Budget, Generation, Step, Task, answer
from gridsql.answering.generations import ANY_TEXT
from gridsql.answering.hints import Hinter
from gridsql.answering.search import DEFAULT_CANDIDATES, Probe
from gridsql.constraints import grammar
from gridsql.drafting import Drafter, Drafts
from gridsql.errors import GridError
from gridsql.linear import packed
from gridsql.local.decoding import Decoder
from gridsql.policy import Role
from gridsql.prompting import ChatEncoder, Prompter
from gridsql.tokenizer import load_tokenizer
from gridsql.vocabulary import Vocabulary

CPU_PROMPT_TOKENS = 2_048
"""A wider schema is cut, since a CPU takes minutes to read a full context."""
REMEMBERED_ROLES = 64


class LocalModel:
    def __init__(self, model: str, device: str | None = None, *, drafts: bool = True) -> None:
        """Loads a folder or a hub name, by default onto the GPU if there is one."""
        self.vocabulary = Vocabulary.from_pretrained(model)
        try:
            target = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
            torch.empty(0, device=target)
        except (AssertionError, ImportError, RuntimeError) as error:
            raise GridError(f'cannot use the device "{device}": {error}') from error
        try:
            self.encoder = ChatEncoder(load_tokenizer(model))
            dtype = torch.bfloat16 if target.type == "cpu" and _multiplies_bfloat16() else "auto"
            weights: Any = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
        except (OSError, ValueError) as error:
            raise GridError(f"cannot load the model {model}: {error}") from error
        if target.type == "cpu" and dtype == "auto":
            _to_float32(weights)
        self.decoder = Decoder(weights.to(target))
        self.drafts = drafts
        self.drafter = lru_cache(REMEMBERED_ROLES)(partial(Drafter, vocab=self.vocabulary))
        self.prompt_tokens = CPU_PROMPT_TOKENS if target.type == "cpu" else self.decoder.context
        self.prompter = lru_cache(REMEMBERED_ROLES)(Prompter)

    async def ask(
        self,
        role: Role,
        question: str,
        attributes: Mapping[str, Any] | None = None,
        *,
        history: Iterable[tuple[str, str | None]] = (),
        time_zone: str | None = None,
        max_tokens: int | None = None,
        max_thought_tokens: int | None = None,
        candidates: int = DEFAULT_CANDIDATES,
        repair: bool = True,
        probe: Probe | None = None,
    ) -> Answer:
        """Questions asked at the same time share forward passes. `attributes` are trusted.

        `history` has the earlier questions, oldest first, each with its answer's `unsecured_sql`.
        """
        if not question.strip():
            raise GridError("the question is empty")
        if candidates < 1 or (max_tokens is not None and max_tokens < 1):
            raise GridError("max_tokens and candidates must be at least 1")
        if (max_thought_tokens or 0) < 0:
            raise GridError("max_thought_tokens cannot be negative")
        budget = Budget(self.decoder.context, self.prompt_tokens, max_tokens, max_thought_tokens)
        return await answer(
            self.prompter(role),
            _Masked(self, role, budget),
            question,
            attributes,
            history=history,
            time_zone=time_zone,
            candidates=candidates,
            repair=repair,
            probe=probe,
        )


def _multiplies_bfloat16() -> bool:
    """bfloat16 is the faster where the processor multiplies it natively, and elsewhere far the slower."""
    # An older torch cannot say which instructions there are.
    has: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(has.get("avx512_bf16") or has.get("amx_bf16"))


def _to_float32(model: torch.nn.Module) -> None:
    """Layer by layer, so that the weights that stay at 16 bits are never all held at 32."""
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and (product := packed(layer.weight.detach(), layer.bias)):
            vars(layer)["forward"] = product
            layer.weight = torch.nn.Parameter(torch.empty(0), requires_grad=False)
    model.float()


class _Masked:
    """One question's `gridsql.answering.Model`."""

    def __init__(self, model: LocalModel, role: Role, budget: Budget) -> None:
        self.vocabulary, self.encoder, self.budget = model.vocabulary, model.encoder, budget
        self._decoder = model.decoder
        self.constraint = lru_cache(2)(
            lambda profile: role.constraint(model.vocabulary, late_names=profile == "late_names")
        )
        self._drafter = model.drafter(role) if model.drafts else None
        self._hinter = Hinter(self._drafter.learn if self._drafter else lambda _: None)
        self._held: list[object] = []
        """Any generation so far may be branched from."""

    async def think(self, task: Task) -> Sequence[Step]:
        return (await self._decode(task, grammar(ANY_TEXT, self.vocabulary), self.budget.thought)).steps

    async def generate(self, task: Task) -> Generation:
        most = self.budget.statement(len(task.prompt))
        generation = await self._decode(task, self.constraint(task.profile), most, self._drafter)
        self._hinter.note(generation)
        return generation

    async def _decode(
        self, task: Task, constraint: Constraint, most: int, drafter: Drafter | None = None
    ) -> Generation:
        # No budget: the reserve would take over early, and what it closes is never released.
        matcher = constraint.matcher()
        drafts = Drafts(drafter, matcher, self._hinter.hints(task)) if drafter else None
        steps = await self._decoder.decode(
            task.prompt, matcher, task.sampling, most, task.start, task.hopeless, drafts
        )
        self._held.append(self._decoder.hold([*task.prompt, *matcher.tokens]))
        text = self.vocabulary.decode(matcher.tokens).decode(errors="replace")
        return Generation(text, steps, complete=matcher.finished and not matcher.closed_by_reserve)
