"""Live sessions and their journalled selves. Any session can be rebuilt from the journal, so few stay in memory."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from gepa_tui.engine.recorder import Recorder
from gepa_tui.engine.reflectors import Reflectors
from gepa_tui.journal.entities import Candidate, Proposal
from gepa_tui.journal.events import Actor, SessionOpened, TurnTaken
from gepa_tui.journal.records import TurnRecord
from gepa_tui.journal.transcripts import load_turn
from gepa_tui.reflection.manager import SessionManager
from harnesses import as_conversation
from harnesses.session import Conversation, Origin
from harnesses.turns import Turn


class Sessions:
    def __init__(self, recorder: Recorder, reflectors: Reflectors) -> None:
        self._recorder, self._view, self._reflectors = recorder, recorder.view, reflectors
        self._ids: WeakKeyDictionary[Conversation, str] = WeakKeyDictionary()
        self._live: WeakValueDictionary[str, Conversation] = WeakValueDictionary()
        self._lent: dict[int, Conversation] = {}
        self.manager = SessionManager(self.create, "none")
        self.manager.iteration = sum(each.components is not None for each in self._view.proposals.values())
        loaded: dict[int, Turn] = {}
        for candidate in self._view.candidates if reflectors.active else []:
            self.bind(candidate, loaded)

    def create(self) -> Conversation:
        prototype = self._reflectors.deal().prototype
        session = prototype.fork()
        session.origin, session.parent = "new", None
        return session

    def id_of(self, session: Conversation) -> str | None:
        return self._ids.get(session)

    def get(self, session_id: str, loaded: dict[int, Turn] | None = None) -> Conversation:
        if session := self._live.get(session_id):
            return session
        loaded = {} if loaded is None else loaded
        history = self._view.history(session_id)
        loaded |= {turn: load_turn(self._recorder.journal, self._view, turn) for turn in history if turn not in loaded}
        label = self._view.sessions[session_id].opened.reflector
        session = (self._reflectors.by_label.get(label) or self._reflectors.active[0]).prototype.reset()
        session.turns, session.parent = tuple(loaded[turn] for turn in history), None
        self._ids[session], self._live[session_id] = session_id, session
        return session

    def register(
        self, session: Conversation, by: Actor, *, notes: bool = True, replaces: bool = False, reason: str = ""
    ) -> str:
        if session not in self._ids:
            if chosen := self._reflectors.chosen:
                session.harness = chosen.harness
            parent, origin = self._known_ancestor(session)
            entry = self._view.sessions[self._ids[parent]] if parent else None
            shared = _shared_turns(session.turns, parent.turns[: entry.turn_count]) if parent and entry else 0
            notes = notes and (origin != "fork" or entry is None or entry.opened.notes)
            reflector, session_id = self._reflectors.of(session), f"s{len(self._view.sessions) + 1}"
            self._recorder.emit(
                SessionOpened(
                    session_id,
                    origin,
                    by,
                    reflector.label,
                    session.harness.name,
                    entry.id if entry else None,
                    shared,
                    notes,
                    replaces,
                    reason,
                )
            )
            self._ids[session], self._live[session_id] = session_id, session
            session.parent = None  # The journal keeps the lineage now; this link would keep every ancestor in memory.
        session_id = self._ids[session]
        for turn in session.turns[self._view.sessions[session_id].turn_count :]:  # Taken before it reached the run.
            self.record_turn(session_id, None, turn, 0.0, [])
        return session_id

    def _known_ancestor(self, session: Conversation) -> tuple[Conversation | None, Origin]:
        origin, ancestor = session.origin, session.parent
        while ancestor and ancestor not in self._ids:
            origin = "reset" if ancestor.origin == "reset" else origin
            ancestor = ancestor.parent
        return ancestor, origin if ancestor else "new"

    def record_turn(
        self, session_id: str, proposal: int | None, turn: Turn, seconds: float, activity: list[tuple[str, str]]
    ) -> None:
        number, usage = len(self._view.turns) + 1, turn.usage
        self._recorder.journal.add_turn(
            number, TurnRecord(turn.prompt, turn.reply, activity, turn.truncated, dict(turn.anchor))
        )
        tokens = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.context_tokens)
        self._recorder.emit(TurnTaken(number, session_id, proposal, round(seconds, 3), *tokens, usage.cost_usd))

    def select(self, proposal: Proposal, parent: int | None) -> str:
        chosen: Any = self.manager.select(parent)
        self.manager.observe(None, False, session=chosen)
        session, wanted = as_conversation(chosen), self._reflectors.chosen
        is_elsewhere = wanted and session in self._ids and session.harness is not wanted.harness
        if is_elsewhere or session in self._lent.values():
            session = session.fork()
        return self.lend(proposal, self.register(session, "strategy"))

    def lend(self, proposal: Proposal, session_id: str) -> str:
        """Keep the session in memory, and away from other proposals, until this one ends."""
        self._lent[proposal.id] = self.get(session_id)
        return session_id

    def release(self, proposal: Proposal) -> None:
        self._lent.pop(proposal.id, None)

    def bind(self, candidate: Candidate, loaded: dict[int, Turn] | None = None) -> None:
        """Make the strategy's store agree with the view. A candidate that no session made goes on from its parent's."""
        inherited = self.manager.record(candidate.parents[0]) if candidate.parents else None
        session = self.get(candidate.session, loaded) if candidate.session else inherited and inherited.session
        if session and not candidate.excluded:
            self.manager.observe(candidate.index, True, candidate.rank, session)
        else:
            self.manager.forget(candidate.index)


def _shared_turns(ours: Sequence[Turn], theirs: Sequence[Turn]) -> int:
    count = min(len(ours), len(theirs))
    while count and ours[count - 1] != theirs[count - 1]:
        count -= 1
    return count
