"""Runs the real commands, and makes journals of a given shape."""

import signal
import sys
from dataclasses import dataclass
from unittest import mock

import pytest

from gepa_tui.cli.app import main
from gepa_tui.journal import events as e
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.writer import JournalWriter
from tests.engine import toy


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def command(capsys, *arguments):
    capsys.readouterr()
    handler = signal.getsignal(signal.SIGTERM)
    with mock.patch.object(sys, "argv", ["gepa-tui", *map(str, arguments)]), pytest.raises(SystemExit) as ending:
        main()
    signal.signal(signal.SIGTERM, handler)
    return Outcome(ending.value.code, *capsys.readouterr())


def write_run(path, seed, children=(), *, scores=None, held_out=None, more=(), ended=True, **started):
    """Each child changes the one before it. By default it also scores higher."""
    scores = scores or [[float(index)] * 2 for index in range(len(children) + 1)]
    sizes = {"train_size": 4, "val_size": len(scores[0]), "test_size": len(held_out[0]) if held_out else 0}
    events = [e.RunStarted(**{"name": "made", "seed": seed, "fingerprint": {"data": "d"}} | sizes | started)]
    for index, texts in enumerate([None, *children]):
        events.append(e.ProposalStarted(index, "mutation" if index else "seed", [index - 1] if index else []))
        events += [e.ProposalDrafted(index, texts)] if texts else []
        events += [
            e.Metered(calls=10 * (index + 1), seconds=index + 1.0),
            e.CandidateAdded(index, index, scores[index], 0),
        ]
        events.append(e.ProposalFinished(index, "accepted", ""))
    events += [e.HeldOutScored(index, each) for index, each in (held_out or {}).items()]
    append(path, *events, *more, *[e.RunEnded("finished", "Done.")] * ended)
    return toy.read(path)


def append(path, *events):
    folder = RunFolder(path)
    folder.create()
    with JournalWriter(folder) as journal:
        for event in events:
            journal.append(event)
        journal.commit()
