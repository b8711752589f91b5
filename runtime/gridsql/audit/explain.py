"""Answer "what else could the model have written here?" for each step of a record.

A record keeps only the digest of each mask, so the alternatives are rebuilt, and shown only when replay
has proved that they are the recorded ones.
"""

import heapq
from dataclasses import dataclass

from gridsql._kernel import Matcher, Vocabulary
from gridsql.audit.record import Generation, Record
from gridsql.audit.replay import Replay, Replayer

END = "<end>"


@dataclass(frozen=True)
class Choice:
    """One step. What cannot be rebuilt is None."""

    token: int
    blocked: int
    text: str | None = None
    allowed: int | None = None
    alternatives: list[str] | None = None


def explain(replayer: Replayer, record: Record, limit: int) -> tuple[Replay, list[list[Choice]]]:
    """The steps of each generation, with up to `limit` alternatives to each."""
    replay = replayer.replay(record)
    if not replay.ok:
        return replay, [
            [Choice(step.token, step.blocked) for step in one.steps] for one in record.generations
        ]
    return replay, [_choices(replayer, record, one, limit) for one in record.generations]


def _choices(replayer: Replayer, record: Record, generation: Generation, limit: int) -> list[Choice]:
    vocabulary = replayer.vocabulary(record)
    matcher = replayer.constraint(record).matcher(generation.max_tokens)
    choices = []
    for step in generation.steps:
        others = _alternatives(matcher, vocabulary, step.token, limit)
        text = _spell(vocabulary, step.token)
        choices.append(Choice(step.token, step.blocked, text, len(vocabulary) - step.blocked, others))
        matcher.accept(step.token)
    return choices


def _alternatives(matcher: Matcher, vocabulary: Vocabulary, chosen: int, limit: int) -> list[str]:
    """Whole words say more than their prefixes and other spellings, so those are left out.

    The end and the longest come first, unless thousands are allowed, as in a string: then the longest
    are oddities, and the lowest ids, which tokenizers give to common text, stand for them all.
    """
    spelled = {_spell(vocabulary, token): token for token in reversed(matcher.allowed()) if token != chosen}
    words = {text.strip().casefold() or " ": text for text in sorted(spelled, key=lambda t: -spelled[t])}
    order = sorted(words)
    whole = [word for word, after in zip(order, [*order[1:], ""], strict=False) if not after.startswith(word)]

    def rank(word: str) -> tuple[bool, int]:
        return word != END, spelled[words[word]] if len(whole) > 1000 else -len(word)

    return [words[word] for word in heapq.nsmallest(limit, whole, key=rank)]


def _spell(vocabulary: Vocabulary, token: int) -> str:
    return vocabulary.token(token).decode(errors="backslashreplace") or END
