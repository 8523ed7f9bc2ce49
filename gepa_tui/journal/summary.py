"""A run in brief: its cost in words, and the JSON of `show --json`."""

from typing import Any

import msgspec

from gepa_tui import display
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.verdict import held_out
from gepa_tui.journal.view import RunView


def cost_text(view: RunView) -> str:
    meter = view.meter
    if view.cost_usd is None:
        return f"unknown (at least {display.dollars(meter.usd)})" if meter.usd else "unknown"
    remarks = ["reflection only"] if view.cost_is_reflection_only else []
    if meter.estimated_usd:
        remarks.append(f"{display.dollars(meter.estimated_usd)} estimated")
    return display.dollars(view.cost_usd) + (f" ({', '.join(remarks)})" if remarks else "")


def _candidate(view: RunView, candidate: Candidate) -> dict[str, Any]:
    return {
        "index": candidate.index,
        "parents": candidate.parents,
        "components": candidate.components,
        "val_score": view.val_score(candidate),
        "session": candidate.session,
        "proposal": candidate.proposal.id,
        "excluded": candidate.excluded,
    }


def summary_json(view: RunView) -> dict[str, Any]:
    verdict = held_out(view)
    return {
        "name": view.started and view.started.name,
        "status": view.status,
        "stop_reason": view.stop_reason,
        "worker_pid": view.worker_pid if view.worker_is_live else None,
        "metric_calls": view.meter.calls,
        "interrupted_calls": view.meter.interrupted_calls,
        "cost_usd": view.cost_usd,
        "estimated_usd": view.meter.estimated_usd,
        "cost_is_reflection_only": view.cost_is_reflection_only,
        "tokens": view.meter.tokens,
        "seconds": view.meter.seconds,
        "settings": msgspec.structs.asdict(view.settings),
        "best": view.best and _candidate(view, view.best),
        "held_out": verdict and msgspec.to_builtins(verdict),
        "candidates": [_candidate(view, candidate) for candidate in view.candidates],
        "proposals": [
            {
                "id": proposal.id,
                "kind": proposal.kind,
                "by": proposal.by,
                "parent": proposal.parent,
                "sources": proposal.sources,
                "session": proposal.session,
                "outcome": proposal.outcome,
                "reason": proposal.reason,
                "candidate": proposal.candidate,
                "copied": proposal.copied,
            }
            for proposal in view.proposals.values()
            if proposal.kind != "seed"
        ],
        "sessions": [
            {
                "id": entry.id,
                "parent": entry.opened.parent,
                "origin": entry.opened.origin,
                "by": entry.opened.by,
                "harness": entry.opened.harness,
                "turns": entry.turn_count,
                "cost_usd": entry.cost_usd,
            }
            for entry in view.sessions.values()
        ],
        "reflectors": [
            msgspec.structs.asdict(reflector) | msgspec.to_builtins(view.tallies[reflector.label])
            for reflector in view.reflectors
        ],
        "warnings": [notice.text for _, notice in view.notices if notice.level == "warning"],
    }
