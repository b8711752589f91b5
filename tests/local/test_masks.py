import numpy as np
import pytest
import torch

import gridsql
from gridsql.local import ConstraintLogitsProcessor, DeviceMasks
from tests.vocabularies import vocabulary

VOCAB = vocabulary("synthetic")
VALUES = ["name", "name of orders", "status", "日本", "x"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("width", [33, 8208])
def test_exactly_the_blocked_logits_change_as_the_batch_grows_and_shrinks(device, dtype, width):
    masks, rng, results = DeviceMasks(width, device), np.random.default_rng(0), []
    for count in (1, 7, 7, 3, 20):
        logits = torch.randn(count, width + 16, dtype=dtype, device=device)
        expected, rows = logits.clone(), masks.rows(count)
        rows[:] = rng.integers(-(2**31), 2**31, rows.shape)
        rows[:, 1::3], rows[:, 2::3] = 0, -1
        blocked = rows[:, np.arange(width) // 32] >> (np.arange(width) % 32) & 1 == 0
        expected[:, :width][torch.from_numpy(blocked)] = -torch.inf
        masks.apply(logits[:, :width])
        results.append((logits, expected))
    assert all(torch.equal(*pair) for pair in results)


def test_a_tensor_can_be_a_row():
    matcher, rows = gridsql.choice(["!"], VOCAB).matcher(), torch.ones(2, VOCAB.words, dtype=torch.int32)
    matcher.fill(rows[1])
    assert rows[1].tolist() == [0, 2] + [0] * (VOCAB.words - 2)


@pytest.mark.parametrize(
    "search",
    [{}, {"do_sample": True, "num_return_sequences": 6}, {"num_beams": 4, "num_return_sequences": 2}],
)
def test_generate_writes_only_values_under_the_processor(tiny, device, search):
    model, prompts = tiny(), torch.tensor([[1, 2, 3], [4, 5, 6]], device=device)

    def texts(*processors):
        ids = model.generate(prompts, logits_processor=list(processors), max_new_tokens=6, **search)
        return {VOCAB.decode(row[row < len(VOCAB)].tolist()).decode(errors="replace") for row in ids[:, 3:]}

    processor = ConstraintLogitsProcessor(gridsql.choice(VALUES, VOCAB), max_tokens=6)
    assert texts(processor) <= set(VALUES)
    assert not texts() & set(VALUES)
    prompts += 1
    with pytest.raises(gridsql.GridError, match="other prompts"):
        texts(processor)
