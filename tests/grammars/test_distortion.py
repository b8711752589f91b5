"""The distortion report against a plain enumeration, on made-up models and on a real one."""

import itertools
import math
import zlib

import numpy as np
import pytest

import gridsql
from gridsql.grammars.distortion import divergence, follow
from tests.grammars.helpers import words
from tests.vocabularies import SMOLLM2, vocabulary


def made_up(seed, size):
    def predict(prefixes):
        for prefix in prefixes:
            logits = 2 * np.random.default_rng([seed, zlib.crc32(bytes(prefix))]).normal(size=size)
            yield logits - np.logaddexp.reduce(logits)

    return predict


def spellings(text, ids):
    """Every tokenisation."""
    if not text:
        yield ()
    for end in range(1, len(text) + 1):
        for token in ids.get(text[:end], ()):
            yield from ((token, *rest) for rest in spellings(text[end:], ids))


def enumerated(sentences, vocab, logs_along):
    """KL and total variation by their definitions, with no matcher and no survival probabilities."""
    ids = {}
    for token in range(len(vocab)):
        ids.setdefault(vocab.token(token), []).append(token)
    paths = [
        (*path, eos) for text in sentences for path in spellings(text.encode(), ids) for eos in vocab.eos
    ]
    true, masked = [], []
    for path in paths:
        rows = np.exp(logs_along(path))
        allowed = [list({other[at] for other in paths if other[:at] == path[:at]}) for at in range(len(path))]
        true.append(math.prod(row[token] for row, token in zip(rows, path, strict=True)))
        masked.append(
            true[-1] / math.prod(row[tokens].sum() for row, tokens in zip(rows, allowed, strict=True))
        )
    true, masked = np.array(true) / sum(true), np.array(masked)
    return float(np.sum(true * np.log(true / masked))), float(np.abs(true - masked).sum() / 2)


@pytest.mark.parametrize("seed", range(10))
def test_distances_equal_the_enumeration_and_stay_within_their_bounds(seed):
    vocab = words("ab", 2)
    model, constraint = made_up(seed, len(vocab)), gridsql.grammar('start: "a"~1..3 ["b" | "ba"]', vocab)
    sentences = {"a" * count + tail for count, tail in itertools.product((1, 2, 3), ("", "b", "ba"))}
    report = divergence(model, constraint, vocab, 1000)
    expected = enumerated(sentences, vocab, lambda path: list(model([path[:at] for at in range(len(path))])))
    assert (report.kl, report.total_variation) == pytest.approx(expected, rel=1e-9)
    assert 0 < report.kl <= report.kl_bound
    assert 0 < report.total_variation <= report.total_variation_bound
    assert {sentence.text for sentence in report.sentences} == sentences
    assert sum(sentence.masked for sentence in report.sentences) == pytest.approx(1)


def uniform(prefixes):
    return [np.full(3, -math.log(3)) for _ in prefixes]


def test_equal_survival_means_no_distortion():
    vocab = words("ab", 1)
    report = divergence(uniform, gridsql.grammar('start: ("a" | "b")~2', vocab), vocab, 100)
    assert (report.kl, report.kl_bound, report.language_probability) == pytest.approx((0, 0, 4 / 27))


def test_a_large_language_has_steps_but_no_distances():
    vocab = words("ab", 1)
    constraint = gridsql.grammar('start: "b" "a"+ "b"', vocab)
    assert divergence(uniform, constraint, vocab, 50) is None
    path = follow(uniform, constraint, vocab, max_tokens=3)
    assert (path.text, path.finished) == ("baa", False)
    assert [step.removed for step in path.steps] == pytest.approx([2 / 3, 2 / 3, 1 / 3])
    assert len({follow(uniform, constraint, vocab, 20, seed).text for seed in range(9)}) > 1


def test_distances_on_a_real_model_equal_plain_forward_passes():
    import torch
    from transformers import AutoModelForCausalLM

    from gridsql.grammars.predictor import Predictor

    vocab, predictor = vocabulary("smollm2"), Predictor(SMOLLM2)
    prompt = predictor.encode("Is 7 odd?\n", raw=True)
    report = divergence(predictor.after(prompt), gridsql.grammar('start: "Yes" | "No"', vocab), vocab, 100)
    plain = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32).requires_grad_(False)

    def logs_along(path):
        logits = plain(torch.tensor([[*prompt, *path[:-1]]])).logits[0, -len(path) :]
        return logits.double().log_softmax(-1).numpy()

    assert (report.kl, report.total_variation) == pytest.approx(
        enumerated(["Yes", "No"], vocab, logs_along), abs=1e-4
    )
    assert 0.001 < report.kl <= report.kl_bound
    assert report.total_variation <= report.total_variation_bound
