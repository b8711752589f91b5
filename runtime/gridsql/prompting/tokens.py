"""Chat messages as token ids, such that no message can forge a turn.

A tokenizer reads `<|im_end|>` in a question as the control token. So such text is cut after its first
character and the pieces are encoded apart: the model sees the same characters, as ordinary tokens.
"""

import re
import secrets
from collections.abc import Sequence
from typing import Any

from gridsql.errors import GridError
from gridsql.prompting.prompts import Message

MAX_TOKEN_CHARACTERS = 12
"""No real text averages more characters a token, so a longer one need not be encoded to be measured."""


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

    def encode(self, messages: Sequence[Message]) -> list[int]:
        turns = [
            {**message, "content": self._control_start.sub(rf"\g<0>{self._cut}", message["content"])}
            for message in messages
        ]
        pieces = self._render(turns).split(self._cut)
        encoded = self._tokenizer(pieces, add_special_tokens=False, verbose=False)["input_ids"]
        return [token for piece in encoded for token in piece]

    def fits(self, messages: Sequence[Message], tokens: int) -> bool:
        characters = sum(len(message["content"]) for message in messages)
        return characters <= tokens * MAX_TOKEN_CHARACTERS and len(self.encode(messages)) <= tokens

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
