"""The ways to answer one question. All share one prompt, and `gridsql eval`'s rule for what is right."""

import asyncio
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial

import gridsql
from bench.accuracy.baselines import Llguided, Unchecked, Unconstrained
from bench.engines import Llguidance
from gridsql.answering import Sampling
from gridsql.evaluation.local import ask_model, source_rows
from gridsql.evaluation.questions import Question
from gridsql.evaluation.scoring import Reply, Scorer
from gridsql.prompting import Prompter, Turn, questions
from gridsql.sources import Source

ARMS = ("alone", "llguidance", "greedy", "default", "source")
BASELINE_TOKENS = 128
"""Nothing else stops a baseline that loops. The gold statements are far shorter."""


@dataclass(frozen=True)
class Job:
    task: str
    policy: gridsql.Policy
    source: Source
    question: Question
    arms: Sequence[str]


class _Undated(Prompter):
    """Leaves out today's date, which is the system turn's last line, and what follows from it."""

    def periods(self, question):
        return []

    def _system(self, tables, notes):
        return super()._system(tables, notes[:-1])


class Arms:
    def __init__(self, model):
        self._model = model

    @cached_property
    def _llguidance(self):
        return Llguidance(self._model.vocabulary)

    @cached_property
    def _undated(self):
        model = copy(self._model)
        model.prompter = _Undated
        return model

    async def put(self, job):
        """Each arm's result. The arms run together, and so share the passes in which they agree."""
        checked = Scorer(job.policy, partial(source_rows, job.source))
        unchecked = Unchecked(job.policy, job.source)
        [case] = await checked.prepare([job.question], None, {})
        ours = partial(ask_model, self._model)
        arms = {
            "alone": (unchecked, self._alone),
            "llguidance": (unchecked, self._llguided),
            "greedy": (checked, partial(ours, candidates=1, repair=False)),
            "default": (checked, ours),
            "source": (checked, partial(ours, probe=job.source.probe)),
            "undated": (checked, partial(ask_model, self._undated, probe=job.source.probe)),
        }
        results = await asyncio.gather(*(scorer.put(case, ask) for scorer, ask in map(arms.get, job.arms)))
        return dict(zip(job.arms, results, strict=True))

    async def _alone(self, case):
        return await self._baseline(case, Unconstrained(self._model.vocabulary))

    async def _llguided(self, case):
        return await self._baseline(case, Llguided(self._llguidance, case.role.catalog.tables))

    async def _baseline(self, case, guide):
        question = questions.Question(case.question.entry.question, [Turn(*turn) for turn in case.history])
        prompt = self._model.encoder.encode(Prompter(case.role).messages(question))
        await self._model.decoder.decode(prompt, guide, Sampling(), BASELINE_TOKENS)
        return Reply("ok" if guide.sql else "refused", guide.sql)
