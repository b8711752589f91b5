"""Execution accuracy on Spider's dev set, for any model by name. Refusals and failures count as wrong."""

import argparse
import asyncio
import math
from collections import defaultdict
from pathlib import Path

from rich.progress import Progress

from bench.accuracy import tasks
from bench.accuracy.stored import append_line, read_lines
from bench.report import table


async def run(options, folder, path):
    from bench.accuracy.arms import Arms

    arms = Arms(options, folder / "generations.jsonl")
    first, rest = tasks.answerable(options.half)
    rounds = [("answerable", first), ("hidden", tasks.hidden(options.half)), ("answerable", rest)]
    groups = [(task, group) for task, found in rounds for group in found]

    async def put(task, group, question):
        outcomes = await arms.put(group, question, baselines=task == "answerable")
        append_line(path, {"task": task, "id": question["id"], "arms": outcomes})
        progress.advance(bar)

    with Progress(transient=True) as progress:
        bar = progress.add_task("questions", total=sum(len(group.questions) for _, group in groups))
        await asyncio.gather(*(put(task, group, q) for task, group in groups for q in group.questions))


def _share(outcomes, test):
    return f"{sum(map(test, outcomes)) / len(outcomes):.1%}" if outcomes else "-"


def _status(name):
    return lambda outcome: outcome["status"] == name


def _right(outcomes):
    """With the half-width of its 95% interval."""
    share = sum(outcome["right"] for outcome in outcomes) / max(len(outcomes), 1)
    return f"{share:.1%} ± {196 * math.sqrt(share * (1 - share) / max(len(outcomes), 1)):.1f}"


def report(path):
    found = defaultdict(lambda: defaultdict(list))
    for line in {(line["task"], line["id"]): line for line in read_lines(path)}.values():
        for arm, outcome in line["arms"].items():
            found[line["task"]][arm].append(outcome)
    rows, trust = [], []
    for arm, outcomes in found["answerable"].items():
        answers = list(filter(_status("ok"), outcomes))
        shares = [_share(outcomes, _status(name)) for name in ("refused", "failed", "ok")]
        made = sum(outcome.get("generations", 1) for outcome in outcomes) / len(outcomes)
        rows.append(
            [arm, len(outcomes), made, *shares, _share(answers, lambda o: o["executes"]), _right(outcomes)]
        )
        if "interventions" in outcomes[0]:
            trust.append(
                [arm, *(_right([o for o in answers if bool(o["interventions"]) == b]) for b in (0, 1))]
            )
    table(
        "Accuracy",
        ["arm", "questions", "generations", "refused", "failed", "answered", "answers that execute", "right"],
        rows,
    )
    table("Answers that are right", ["arm", "with no intervention", "with some"], trust)
    tests = {name: _status(name) for name in ("refused", "failed")} | {
        "answered": _status("ok"),
        "answered with no intervention": lambda o: o["status"] == "ok" and not o["interventions"],
    }
    rows = [
        [arm, len(outcomes), *(_share(outcomes, test) for test in tests.values())]
        for arm, outcomes in found["hidden"].items()
    ]
    table("Questions that need a hidden column", ["arm", "questions", *tests], rows)


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.accuracy", description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--device")
    parser.add_argument("--half", choices=["report", "tune"], default="report", help="of the databases")
    parser.add_argument("--candidates", type=int, nargs="+", default=[4, 8])
    parser.add_argument("--max-tokens", type=int, default=96)
    parser.add_argument("--results", type=Path, default=Path("target/accuracy"), help="kept between runs")
    parser.add_argument("--table", action="store_true", help="only print the results so far")
    options = parser.parse_args()
    folder = options.results / f"{Path(options.model).name}-{options.max_tokens}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{options.half}.jsonl"
    if not options.table:
        asyncio.run(run(options, folder, path))
    report(path)


if __name__ == "__main__":
    main()
