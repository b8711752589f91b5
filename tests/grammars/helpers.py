"""Small vocabularies, random grammars and walks that the grammar tests share."""

import itertools
from pathlib import Path

import numpy as np

import gridsql

EXAMPLES = Path(__file__).parents[2] / "examples" / "grammars"
BYTES = gridsql.Vocabulary([*(bytes([byte]) for byte in range(256)), b""], [256])


def example(name):
    return (EXAMPLES / f"{name}.lark").read_text()


def strings(alphabet, longest):
    for length in range(longest + 1):
        yield from map("".join, itertools.product(alphabet, repeat=length))


def words(alphabet, longest):
    """A vocabulary of every string up to a length. The empty one is its EOS."""
    return gridsql.Vocabulary([text.encode() for text in strings(alphabet, longest)], [0])


def accepts(grammar, text):
    return gridsql.grammar(grammar, BYTES).matcher().validate([*text.encode(), 256]) > len(text.encode())


def row(vocab, fill):
    words = np.empty(vocab.words, np.int32)
    fill(words)
    return words.tobytes()


def walk(matcher, vocab, random, steps):
    """Takes random tokens, yielding before each. Each first byte is as likely, so punctuation comes up."""
    while not matcher.finished and len(matcher.tokens) < steps:
        yield
        allowed = matcher.allowed()
        assert allowed, vocab.decode(matcher.tokens)
        by_first = {vocab.token(token)[:1]: token for token in random.sample(allowed, min(len(allowed), 200))}
        assert matcher.accept(random.choice(list(by_first.values())))


def random_rules(random, terminals):
    """Rules with every kind of recursion, emptiness and ambiguity."""
    names = ["start", "x", "y"][: random.randint(1, 3)]

    def item():
        return random.choice(random.choice([terminals, names])) + random.choice([*[""] * 9, "?", "*", "+"])

    def body():
        return " ".join(item() for _ in range(random.choice([0, 1, 1, 2, 2, 3])))

    return "".join(
        f"{name}: {' | '.join([random.choice(terminals), *(body() for _ in range(random.randint(1, 2)))])}\n"
        for name in names
    )
