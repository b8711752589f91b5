"""A transformers model that answers questions as a role, with the server's prompts, check and repair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from gridsql._kernel import Constraint
from gridsql.errors import GridError
from gridsql.local.decoding import Decoder
from gridsql.policy import Role
from gridsql.prompting import Answer, ChatEncoder, Generation, Message, Prompter, Sampling, answer
from gridsql.prompting.answering import DEFAULT_CANDIDATES, DEFAULT_MAX_TOKENS
from gridsql.vocabulary import Vocabulary


class LocalModel:
    def __init__(self, model: str, device: str | None = None) -> None:
        """Loads a folder or a hub name, by default onto the GPU if there is one."""
        self.vocabulary = Vocabulary.from_pretrained(model)
        try:
            target = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
            torch.empty(0, device=target)
        except (AssertionError, ImportError, RuntimeError) as error:
            raise GridError(f'cannot use the device "{device}": {error}') from error
        try:
            self.encoder = ChatEncoder(AutoTokenizer.from_pretrained(model))
            # Most CPUs multiply float32 several times faster than bfloat16.
            dtype = torch.float32 if target.type == "cpu" else "auto"
            weights: Any = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)
        except (OSError, ValueError) as error:
            raise GridError(f"cannot load the model {model}: {error}") from error
        self.decoder = Decoder(weights.to(target))

    async def ask(
        self,
        role: Role,
        question: str,
        attributes: Mapping[str, Any] | None = None,
        *,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        candidates: int = DEFAULT_CANDIDATES,
        repair: bool = True,
    ) -> Answer:
        """Questions asked at the same time share forward passes. `attributes` are trusted."""
        if not question.strip():
            raise GridError("the question is empty")
        masked = MaskedModel(self, role.constraint(self.vocabulary), max_tokens)
        return await answer(
            Prompter(role), masked, question, attributes, candidates=candidates, repair=repair
        )


@dataclass(frozen=True)
class MaskedModel:
    """A `gridsql.prompting.Model`."""

    model: LocalModel
    constraint: Constraint
    max_tokens: int

    def fits(self, messages: Sequence[Message]) -> bool:
        return self.model.encoder.fits(messages, self.model.decoder.context - self.max_tokens)

    async def generate(self, messages: Sequence[Message], sampling: Sampling) -> Generation:
        matcher = self.constraint.matcher(self.max_tokens)
        steps = await self.model.decoder.decode(self.model.encoder.encode(messages), matcher, sampling)
        return Generation(
            text=self.model.vocabulary.decode(matcher.tokens).decode(),
            tokens=matcher.tokens,
            logprob=sum(step.logprob for step in steps),
            interventions=sum(step.overruled is not None for step in steps),
            complete=not matcher.closed_by_reserve,
        )
