"""The command line. Each command imports what it needs when it runs, so that `--help` stays quick."""

import typer

app = typer.Typer(no_args_is_help=True)


def main() -> None:
    app()
