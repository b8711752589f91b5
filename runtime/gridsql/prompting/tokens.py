"""Chat messages as token ids, such that no message can forge a turn.

A tokenizer reads `<|im_end|>` in a question as the control token. So such text is cut after its first
character and the pieces are encoded apart: the model sees the same characters, as ordinary tokens.
"""

import re
import secrets
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from gridsql.errors import GridError
from gridsql.prompting.prompts import Message

MAX_TOKEN_CHARACTERS = 12
"""No real text averages more characters a token, so a longer one need not be encoded to be measured."""


REMEMBERED_LINES = 20_000


class ChatEncoder:
    def __init__(self, tokenizer: Any) -> None:
        """`tokenizer` is a transformers tokenizer with a chat template."""
        if not tokenizer.chat_template:
            raise GridError(f"{tokenizer.name_or_path} has no chat template. Use an instruction-tuned model.")
        self._tokenizer = tokenizer
        self._cut = secrets.token_hex(16)
        controls = {*tokenizer.get_added_vocab(), *tokenizer.all_special_tokens}
        starts = [f"{re.escape(text[0])}(?={re.escape(text[1:])})" for text in controls if text[1:].strip()]
        self._control_start = re.compile("|".join(starts) or "(?!)")
        self._length = lru_cache(REMEMBERED_LINES)(lambda line: len(self._tokens(self._defuse(line))))

    def encode(self, messages: Sequence[Message]) -> list[int]:
        turns = [{**message, "content": self._defuse(message["content"])} for message in messages]
        return self._tokens(self._render(turns))

    def fits(self, messages: Sequence[Message], tokens: int) -> bool:
        """A wide schema is cut by asking this again and again, so the system turn is counted line by line,
        and its lines are remembered. That overstates it by about a token a line."""
        if sum(len(message["content"]) for message in messages) > tokens * MAX_TOKEN_CHARACTERS:
            return False
        if messages[0]["role"] != "system":
            return len(self.encode(messages)) <= tokens
        first, *lines = messages[0]["content"].split("\n")
        rest = self.encode([{"role": "system", "content": first}, *messages[1:]])
        return len(rest) + sum(self._length(line) + 1 for line in lines) <= tokens

    def _defuse(self, text: str) -> str:
        return self._control_start.sub(rf"\g<0>{self._cut}", text)

    def _tokens(self, text: str) -> list[int]:
        encoded = self._tokenizer(text.split(self._cut), add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in encoded for token in piece]

    def _render(self, turns: list[dict[str, Any]]) -> str:
        from jinja2 import TemplateError

        try:
            # The mask holds from the first token, which leaves a reasoning model no room to think aloud.
            text: str = self._tokenizer.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except TemplateError as error:
            if len(turns) < 2 or turns[0]["role"] != "system":
                raise GridError(f"the model's chat template rejects these messages: {error}") from None
            # Some templates have no system turn.
            opening = {**turns[1], "content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}
            return self._render([opening, *turns[2:]])
        return text
