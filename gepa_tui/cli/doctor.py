"""`gepa-tui doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from harnesses.discovery import FoundAgent

_BILLING = {"key": "billed to a key", "subscription": "billed to a subscription"}


def doctor() -> None:
    """Show which coding agents, logins and keys are ready. It says what to do about the others."""
    from harnesses.discovery import KNOWN_KEYS, find_agents, find_provider_keys

    agents, keys = find_agents(), find_provider_keys()
    typer.secho("Coding agents", bold=True)
    for agent in agents:
        _row(agent.ready, *_describe(agent))
    typer.secho("\nProvider keys", bold=True)
    for key in keys:
        _row(True, f"{key.provider}: {key.variable} is set", f"--reflector lm:{key.model}")
    if unset := [key.variable for key in KNOWN_KEYS if key not in keys]:
        _row(False, *(", ".join(unset[start : start + 3]) for start in range(0, len(unset), 3)))
    usable = [agent.harness for agent in agents if agent.ready] + [f"lm:{key.model}" for key in keys]
    if usable:
        typer.echo(f"\nTry: gepa-tui demo --reflector {usable[0]}")
    else:
        typer.echo("\nNo reflector is ready: set up any one of these. `gepa-tui demo` needs none.")


def _describe(agent: "FoundAgent") -> Iterator[str]:
    yield " ".join(filter(None, [agent.title, agent.version, agent.path and f"({agent.path})"]))
    yield agent.problem or f"--reflector {agent.harness}, {_BILLING.get(agent.billing, 'billing unknown')}"
    yield from agent.notes


def _row(ready: bool, first: str, *more: str) -> None:
    mark = typer.style("ready  ", fg="green") if ready else typer.style("missing", fg="yellow")
    typer.echo(f"  {mark}  {first}")
    for line in more:
        typer.echo(f"{'':11}{line}")
