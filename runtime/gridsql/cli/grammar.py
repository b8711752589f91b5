"""`gridsql grammar`: what a grammar costs, a cheaper form of it, and how far its mask bends a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from gridsql.cli.options import Json, print_json
from gridsql.errors import ConstraintError, GridError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Analyse and optimise a grammar.")

GrammarFile = Annotated[Path, typer.Argument(metavar="FILE", help="A grammar in Lark's syntax.")]
SENTENCES_SHOWN = 10


@app.command()
def analyze(
    file: GrammarFile,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Count token classes for this model.")
    ] = None,
    save_classes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Store the token classes. Needs --model.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Report states, conflicts, token classes and the cost of ambiguity."""
    from gridsql import Vocabulary, grammars

    if save_classes and not model:
        raise GridError("--save-classes needs --model, since classes belong to a vocabulary")
    vocab = Vocabulary.from_pretrained(model) if model else None
    with _grammar(file) as text:
        report = grammars.analyze(text) | {"tokens": None, "token_classes": None}
        if vocab and (save_classes or not report["refusal"]):
            classes = grammars.token_classes(text, vocab)
            report |= {"tokens": len(vocab), "token_classes": classes.count}
            if save_classes:
                _write(save_classes, classes.data)
    if as_json:
        print_json(report)
    else:
        typer.echo("\n".join(_describe(report)))


@app.command()
def optimize(
    file: GrammarFile,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write the grammar here.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a cheaper grammar with the same sentences."""
    from gridsql import grammars

    with _grammar(file) as text:
        report = grammars.optimize(text)
    if output:
        _write(output, report["grammar"].encode())
    if as_json:
        print_json(report)
        return
    notes = report["rewrites"] or ["no rewrite makes this grammar cheaper"]
    notes += [] if report["exhaustive"] else ["the search stopped at its budget; run it again to go on"]
    notes += [f"{when}: {_cost(report[when])}" for when in ("before", "after")]
    typer.echo("\n".join(notes), err=True)
    if not output:
        typer.echo(report["grammar"], nl=False)


@app.command()
def distortion(
    file: GrammarFile,
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="A model's folder or hub name.")],
    prompt: Annotated[list[str] | None, typer.Option(metavar="TEXT", help="A prompt. Repeatable.")] = None,
    prompts: Annotated[Path | None, typer.Option(metavar="FILE", help="More prompts, one a line.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Do not apply the model's chat template.")] = False,
    max_tokens: Annotated[int, typer.Option(min=1, help="The most steps to decode.")] = 64,
    seed: Annotated[int | None, typer.Option(min=0, help="Sample with this seed, not greedily.")] = None,
    max_prefixes: Annotated[int, typer.Option(min=0, help="The most token prefixes to enumerate.")] = 2000,
    as_json: Json = False,
) -> None:
    """Measure how far the grammar's mask bends a model."""
    import gridsql

    texts = [*(prompt or []), *(filter(str.strip, _read(prompts).splitlines()) if prompts else [])]
    vocab = gridsql.Vocabulary.from_pretrained(model)
    with _grammar(file) as text:
        constraint = gridsql.grammar(text, vocab)

    try:
        from gridsql.grammars.distortion import divergence, follow
        from gridsql.grammars.predictor import Predictor
    except ModuleNotFoundError as error:
        raise GridError(f"measuring distortion needs {error.name}: pip install 'gridsql[ask]'") from None

    predictor, reports = Predictor(model), []
    for text in texts or [""]:
        prompted = predictor.after(predictor.encode(text, raw=raw))
        path = follow(prompted, constraint, vocab, max_tokens, seed)
        exact = divergence(prompted, constraint, vocab, max_prefixes)
        reports.append({"prompt": text, **asdict(path), "exact": exact and asdict(exact)})
        if not as_json:
            typer.echo("\n".join(_describe_distortion(reports[-1], max_prefixes)))
    if as_json:
        print_json({"model": model, "prompts": reports})


def _describe(report: dict[str, Any]) -> Iterator[str]:
    yield "size       rules {rules}, productions {productions}, terminals {terminals}".format(**report)
    if report["states"] is None:
        yield "LALR(1)    too many states to count"
    else:
        yield f"LALR(1)    states {report['states']}, conflicts {report['conflicts']}"
        yield from (f"           {example}" for example in report["conflict_examples"])
    if report["reserved"]:
        yield f"reserved   {' '.join(report['reserved'])}"
    if report["token_classes"] is not None:
        yield f"classes    {report['token_classes']:,} for {report['tokens']:,} tokens"
    elif not report["refusal"]:
        yield "classes    give --model to count them"
    cost = report["cost"]
    yield f"cost       {_cost(cost)}"
    yield f"           worst in rule {cost['rule']}, on texts like {cost['example']!r}"
    yield f"           {'terminals':>9}  {'forest nodes':>12}  {'nodes a token':>13}"
    for sample in cost["samples"]:
        yield "           {tokens:>9,}  {forest_nodes:>12,}  {nodes_per_token:>13,.1f}".format(**sample)
    if not report["exhaustive"]:
        yield "           the measurement stopped at its budget, so the cost may be higher"
    if report["refusal"]:
        yield f"refused    {report['refusal']}"


def _cost(cost: dict[str, Any]) -> str:
    last = cost["samples"][-1]
    return f"{cost['growth']} a token ({last['nodes_per_token']:,.1f} forest nodes at t = {last['tokens']})"


def _describe_distortion(report: dict[str, Any], max_prefixes: int) -> Iterator[str]:
    yield f"prompt  {report['prompt']!r}"
    yield f"answer  {report['text']!r}{'' if report['finished'] else ' (cut at --max-tokens)'}"
    yield f"  {'step':>4}  {'allowed':>7}  {'removed':>7}  token"
    for number, step in enumerate(report["steps"], 1):
        token = repr(step["text"]) if step["text"] else "EOS"
        yield f"  {number:>4}  {step['allowed']:>7,}  {step['removed']:>7.2%}  {token}"
    if not (exact := report["exact"]):
        yield f"no exact distances: the language has over {max_prefixes:,} token prefixes (--max-prefixes)\n"
        return
    yield f"KL               {exact['kl']:.4f} nats, bound {exact['kl_bound']:.4f}"
    yield f"total variation  {exact['total_variation']:.4f}, bound {exact['total_variation_bound']:.4f}"
    yield f"  {'true':>7}  {'masked':>7}  sentence"
    for sentence in exact["sentences"][:SENTENCES_SHOWN]:
        yield f"  {sentence['true']:>7.2%}  {sentence['masked']:>7.2%}  {sentence['text']!r}"
    yield ""


@contextmanager
def _grammar(file: Path) -> Iterator[str]:
    """The file's text. A mistake in it is reported with the file's name."""
    try:
        yield _read(file)
    except ConstraintError as error:
        raise ConstraintError(f"{file}: {error}") from None


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise GridError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise GridError(f"{file} is not UTF-8 text; save it as UTF-8") from None


def _write(file: Path, data: bytes) -> None:
    try:
        file.write_bytes(data)
    except OSError as error:
        raise GridError(f"cannot write {file}: {error.strerror}") from None
