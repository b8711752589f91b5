import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest

import gridsql
from gridsql import REFUSAL
from gridsql.prompting import Generation, Prompter, answer

ROLE = gridsql.load(Path(__file__).parents[2] / "examples" / "shop").role("analyst")
NAME, PRICE, HIDDEN = (
    "SELECT name FROM products",
    "SELECT price FROM products",
    "SELECT card_last4 FROM orders",
)


@pytest.mark.parametrize(
    ("candidates", "chosen"),
    [
        ([(NAME, -5, 0), (PRICE, -4, 1), (HIDDEN, -1, 0)], PRICE),
        ([(NAME, -5, 0), (REFUSAL, -2, 0)], NAME),
        ([(NAME, -5, 1), (REFUSAL, -2, 0)], REFUSAL),
        ([(NAME, -5, 1), (REFUSAL, -9, 0)], NAME),
    ],
)
def test_the_likeliest_statement_wins_unless_it_was_overruled_and_a_refusal_is_likelier(candidates, chosen):
    script = iter(candidates)

    async def generate(messages, sampling):
        text, logprob, interventions = next(script)
        return Generation(text, [], logprob, interventions, complete=True)

    model = SimpleNamespace(fits=lambda messages: True, generate=generate)
    result = asyncio.run(answer(Prompter(ROLE), model, "?", candidates=len(candidates)))
    assert result.chosen.generation.text == chosen
