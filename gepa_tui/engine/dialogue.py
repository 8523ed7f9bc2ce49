"""A proposal's conversation with its session."""

import asyncio
from collections import deque

from gepa_tui import display
from gepa_tui.engine.run import Run
from gepa_tui.engine.speaker import context_tokens, tokens_in
from gepa_tui.journal.entities import Proposal
from gepa_tui.journal.events import ReflectionPlanned
from gepa_tui.journal.transcripts import load_turn
from gepa_tui.reflection import briefing
from gepa_tui.reflection.replies import note_in
from harnesses.errors import SessionError
from harnesses.session import Conversation
from harnesses.turns import Content, Turn

# Every turn is billed for its whole history, so a model's million-token window is no reason to fill it.
_LONGEST_CONTEXT = 150_000
_NOTE_CHARS = 600


class ProposalDialogue:
    def __init__(self, run: Run, proposal: Proposal) -> None:
        self._run, self._proposal = run, proposal
        self._already_paid = deque(proposal.turns)
        self._one_at_a_time = asyncio.Lock()

    @property
    def _session_id(self) -> str:
        assert self._proposal.session
        return self._proposal.session

    @property
    def session(self) -> Conversation:
        return self._run.sessions.get(self._session_id)

    def select(self, parent_candidate_idx: int | None) -> Conversation:
        if not self._already_paid:
            self._move_to(self._run.sessions.select(self._proposal, parent_candidate_idx))
        return self.session

    def _move_to(self, session_id: str) -> None:
        proposal = self._proposal
        self._run.sessions.lend(proposal, session_id)
        self._run.emit(ReflectionPlanned(proposal.id, session_id, proposal.components or [], proposal.hints))

    def _reset(self, reason: str) -> None:
        notes = self._run.view.sessions[self._session_id].opened.notes
        self._move_to(self._run.sessions.register(self.session.reset(), "engine", notes=notes, reason=reason))

    async def ask(self, content: Content, *, follow_up: bool = False) -> Turn:
        if self._already_paid:
            return load_turn(self._run.recorder.journal, self._run.view, self._already_paid.popleft())
        async with self._one_at_a_time:
            turn = await (self._take(content) if follow_up else self._open_with(content))
        if self._takes_notes:
            self._run.notebook.append(display.one_line(note_in(turn.reply), _NOTE_CHARS), f"p{self._proposal.id}")
        return turn

    async def _open_with(self, content: Content) -> Turn:
        if self._proposal.turns and not self._run.is_stateful:
            self._reset("A stateless run starts each question afresh.")
        limit = min(_LONGEST_CONTEXT, 0.8 * (self.session.harness.context_limit() or 2 * _LONGEST_CONTEXT))
        if self.session.turns and context_tokens(self.session) + tokens_in(content) > limit:
            self._reset("Its context was nearly full.")
        try:
            return await self._take(self._briefed(content))
        except SessionError as error:
            if error.kind != "context" or not self.session.turns:
                raise
        self._reset("Its context overflowed.")
        return await self._take(self._briefed(content))

    async def _take(self, content: Content) -> Turn:
        return await self._run.speaker.take_turn(self._session_id, content, self._proposal.id)

    @property
    def _takes_notes(self) -> bool:
        return self._run.is_stateful and self._run.problem.proposer.takes_notes

    def _briefed(self, content: Content) -> Content:
        run, proposal, sections = self._run, self._proposal, []
        if run.is_stateful:
            sections += [] if proposal.turns else briefing.memory(run.view, proposal)
            note = run.notebook.read() if run.view.sessions[self._session_id].opened.notes else ""
            sections += briefing.notes(note, may_add=self._takes_notes)
            if self.session.harness.reads_files:
                run.workspace.refresh()
                sections += briefing.workspace()
        if not (sections := sections + briefing.guidance(proposal.hints)):
            return content
        extra = "\n\n".join(sections)
        return f"{content}\n\n{extra}" if isinstance(content, str) else [*content, {"type": "text", "text": extra}]
