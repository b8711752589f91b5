"""A transformers model and a prompt, as the `Model` whose distortion is measured. Needs the `ask` extra."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from gridsql.errors import GridError
from gridsql.grammars.distortion import Logs, Model
from gridsql.local.tree import TokenTree
from gridsql.prompting import ChatEncoder

PREFIXES_PER_PASS = 128


class Predictor:
    def __init__(self, model: str) -> None:
        """Loads a folder or a hub name in float32, since half precision would blur small distances."""
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(model)
            weights: Any = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
        except (OSError, ValueError) as error:
            raise GridError(f"cannot load the model {model}: {error}") from error
        self._tree = TokenTree(
            weights.requires_grad_(False).to("cuda" if torch.cuda.is_available() else "cpu")
        )

    def encode(self, prompt: str, *, raw: bool = False) -> list[int]:
        """The prompt is a user's message, unless `raw` is set or the model has no chat template.

        An empty text is an EOS, as between two documents.
        """
        if self._tokenizer.chat_template and not raw:
            return ChatEncoder(self._tokenizer).encode([{"role": "user", "content": prompt}])
        return list(self._tokenizer.encode(prompt)) or [self._tokenizer.eos_token_id or 0]

    def after(self, prompt: Sequence[int]) -> Model:
        start = self._tree.root.then(*prompt)

        def predict(prefixes: Sequence[tuple[int, ...]]) -> Iterator[Logs]:
            if len(prompt) + max(map(len, prefixes)) > self._tree.context:
                raise GridError(
                    f"the prompt and the answer do not fit the model's {self._tree.context} tokens"
                )
            nodes = [start.then(*prefix) for prefix in prefixes]
            for first in range(0, len(nodes), PREFIXES_PER_PASS):
                for row in self._tree.predict(nodes[first : first + PREFIXES_PER_PASS]):
                    yield row.cpu().double().log_softmax(-1).numpy()

        return predict
