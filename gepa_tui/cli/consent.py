"""Asks before something is overwritten or paid for."""

import sys

import typer

from gepa_tui.errors import InputError


def require_consent(question: str, option: str) -> None:
    """Returns only on a yes. `option` is how a script gives it in advance."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise InputError(f"{question} There is no terminal to ask in, so nothing was done. To agree, add {option}.")
    try:
        agreed = typer.confirm(question, err=True)
    except typer.Abort:
        print(file=sys.stderr)
        raise typer.Exit(130) from None
    if not agreed:
        print("Nothing was done.", file=sys.stderr)
        raise typer.Exit(1)
