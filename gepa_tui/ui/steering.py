"""Each steering action: what it asks the user, and the command that it becomes. `gepa-tui steer` sends the same."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from textual.app import App

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.files import file_names
from gepa_tui.journal import commands as c
from gepa_tui.journal.entities import Candidate, Proposal, SessionEntry
from gepa_tui.journal.settings import SCHEDULES, SESSION_STRATEGIES
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed, Subject
from gepa_tui.ui.helm import Helm, changes_in, limit_fields, setting_text
from gepa_tui.ui.pages.session import answer_page
from gepa_tui.ui.screens.dialogs import Choice, Field, Form, Reader, Values
from gepa_tui.ui.terminal import hand_over
from gepa_tui.ui.text import plain
from gepa_tui.ui.widgets.footer import Footer
from gepa_tui.ui.widgets.turns import turn_of, turn_result

_HINT = Field("hint", "Hint", placeholder="optional: what to try")


def _filled(name: str) -> Callable[[Values], None]:
    def check(values: Values) -> None:
        if not values[name]:
            raise InputError(f"The {name} is empty.")

    return check


class Steering:
    """Each coroutine is the action of that name, and raises InputError to refuse."""

    def __init__(self, app: App[Any], feed: Feed, footer: Footer) -> None:
        self._app, self._feed, self._footer = app, feed, footer
        self.helm = Helm(app, feed, footer)
        self._drafts: dict[tuple[int, str], str] = {}

    def _proposal(self, subject: Subject) -> Proposal:
        if subject.proposal is None or subject.proposal not in self._feed.live.proposals:
            raise InputError("Put the cursor on a candidate first.")
        return self._feed.live.proposals[subject.proposal]

    def candidate(self, subject: Subject) -> Candidate:
        proposal = self._proposal(subject)
        if (candidate := wording.candidate_of(self._feed.live, proposal)) is None:
            why = f"it was {proposal.outcome}" if proposal.outcome else "it has not been validated yet"
            raise InputError(f"{wording.name(proposal)} is not in the pool: {why}.")
        return candidate

    def _session(self, subject: Subject) -> SessionEntry:
        view = self._feed.live
        if subject.session:
            return view.sessions[subject.session]
        if view.sessions:
            raise InputError("This proposal has no session yet. Press 2 to pick one.")
        if view.started and not view.reflectors:
            raise InputError("This run has no sessions: its proposer calls a model by itself.")
        raise InputError("There is no session yet. One opens with the first reflection.")

    def _turn_field(self, entry: SessionEntry, subject: Subject) -> Field:
        history = self._feed.view.history(entry.id) if entry.id in self._feed.view.sessions else []
        turns = {
            str(place): f"turn {place}  {plain(turn_result(self._feed, turn))}" for place, turn in enumerate(history, 1)
        }
        chosen = turn_of(self._feed, subject) if history else 0
        return Field("turn", "Keep up to", str(chosen), options={"0": "no turns"} | turns, shows_place=False)

    @staticmethod
    def _turn(entry: SessionEntry, values: Values) -> int | None:
        return None if int(values["turn"]) == entry.turn_count else int(values["turn"])

    async def fork(self, subject: Subject) -> None:
        entry = self._session(subject)
        text = f"A copy of its history makes the next proposal. {entry.id} stays as it is."
        form = Form(f"Fork {entry.id}", text, [_HINT, self._turn_field(entry, subject)], "fork")
        if values := await self._app.push_screen_wait(form):
            await self.helm.send(c.Fork(entry.id, self._turn(entry, values), values["hint"]), f"Forking {entry.id}")

    async def reset(self, subject: Subject) -> None:
        entry = self._session(subject)
        text = f"An empty session takes its place and makes the next proposal. {entry.id} stays readable."
        notes = Field("notes", "Notes", options={"keep": "give it note.md", "drop": "leave note.md out"})
        if values := await self._app.push_screen_wait(Form(f"Reset {entry.id}", text, [_HINT, notes], "reset")):
            await self.helm.send(c.Reset(entry.id, values["notes"] == "keep", values["hint"]), f"Resetting {entry.id}")

    async def ask(self, subject: Subject) -> None:
        entry = self._session(subject)
        text = "A throw-away fork answers. It is paid from the budget, and does not affect the search."
        fields = [Field("question", "Question", placeholder="Why did you…"), self._turn_field(entry, subject)]
        if values := await self._app.push_screen_wait(
            Form(f"Ask {entry.id}", text, fields, "ask", _filled("question"))
        ):
            screen = self._app.screen
            answer = await self.helm.send(
                c.Ask(entry.id, values["question"], self._turn(entry, values)), f"Asking {entry.id}"
            )
            if answer and (fork := answer.session) and screen.is_active:
                self._app.push_screen(
                    Reader(f"{entry.id} answers", lambda: answer_page(self._feed, fork), is_live=True).add_class(
                        "short"
                    )
                )

    async def take_over(self, subject: Subject) -> None:
        entry = self._session(subject)
        command = [sys.executable, "-P", "-m", "gepa_tui", "steer", str(self._feed.folder.path), "take-over", entry.id]
        finished = hand_over(self._app, command + ["--turn", str(subject.turn)] * bool(subject.turn), subprocess.PIPE)
        if finished.returncode:
            raise InputError(
                display.without_escapes(finished.stderr).strip() or f"It exited with code {finished.returncode}."
            )
        self._footer.tell(f"Back from a throw-away fork of {entry.id}, which is unchanged.")

    async def cancel(self, subject: Subject) -> None:
        proposal = self._proposal(subject)
        if proposal.outcome or proposal.kind == "seed":
            raise InputError(f"{wording.name(proposal)} is not a proposal in progress.")
        options = {"y": f"Cancel p{proposal.id}", "n": "Let it go on"}
        if (
            await self._app.push_screen_wait(
                Choice(f"Cancel p{proposal.id}?", options, "What it has cost stays spent.")
            )
            == "y"
        ):
            await self.helm.send(c.Cancel(proposal.id), f"Cancelling p{proposal.id}")

    async def propose(self, subject: Subject) -> None:
        index = self.candidate(subject).index
        form = Form(f"Propose from c{index}", "It is the parent of the next proposal.", [_HINT], "propose")
        if values := await self._app.push_screen_wait(form):
            await self.helm.send(c.Propose(index, values["hint"]), f"Proposing from c{index}")

    async def exclude(self, subject: Subject) -> None:
        candidate = self.candidate(subject)
        doing = f"{'Taking back' if candidate.excluded else 'Excluding'} c{candidate.index}"
        await self.helm.send(c.Exclude(candidate.index, undo=candidate.excluded), doing)

    async def _component(self, components: dict[str, str]) -> str | None:
        if len(components) == 1:
            return next(iter(components))
        field = Field("name", "Component", options={name: name for name in components})
        values = await self._app.push_screen_wait(Form("Which component?", "", [field], "choose"))
        return values["name"] if values else None

    def _file_name(self, component: str) -> str:
        started = self._feed.live.started
        source = started.sources.get(component) if started else None
        return Path(file_names([component])[component]).stem + (Path(source.path).suffix if source else ".txt")

    async def _edited(
        self, title: str, text: str, file_name: str, outside: bool, draft: str | None = None
    ) -> str | None:
        from gepa_tui.ui.screens.editor import Editor, edit_outside  # A text area takes long to import.

        if outside or not Editor.can_show(text if draft is None else draft):
            return edit_outside(self._app, text if draft is None else draft, file_name)
        return await self._app.push_screen_wait(Editor(title, text, file_name, draft))

    async def edit(self, subject: Subject, outside: bool = False) -> None:
        """A proposal that lost can be edited too: the result descends from its parent. A refused text is kept."""
        proposal, view = self._proposal(subject), self._feed.live
        is_draft = proposal.candidate is None and proposal.texts is not None and proposal.parent is not None
        parent = proposal.parents[0] if is_draft else self.candidate(subject).index
        texts = view.child_of(proposal)
        if (name := await self._component(texts)) is None:
            return
        title, key = f"Edit {wording.name(proposal)}: {name}", (proposal.id, name)
        text = await self._edited(title, texts[name], self._file_name(name), outside, self._drafts.pop(key, None))
        if text is None:
            return
        changes = {each: new for each, new in (texts | {name: text}).items() if new != view.components_of(parent)[each]}
        if not changes:
            raise InputError("Nothing was changed, so nothing was submitted.")
        self._drafts[key] = text
        if (answer := await self.helm.send(c.Edit(parent, changes), "Submitting your text")) and answer.accepted:
            self._drafts.pop(key, None)

    async def edit_outside(self, subject: Subject) -> None:
        await self.edit(subject, outside=True)

    async def write(self, subject: Subject) -> None:
        proposal = self._proposal(subject)
        texts, label = self._feed.live.child_of(proposal), wording.name(proposal)
        if proposal.texts is None and proposal.parents:
            raise InputError(f"{label} has no text.")
        if (name := await self._component(texts)) is None:
            return

        def save(values: Values) -> None:
            try:
                with Path(values["path"]).expanduser().open("xb") as file:
                    file.write(texts[name].encode())
            except (OSError, RuntimeError) as error:
                raise InputError(f"Not written: {error}") from error

        field = Field("path", "File", f"{label}-{self._file_name(name)}")
        form = Form(f"Write {label}: {name}", "An existing file is never overwritten.", [field], "write", save)
        if values := await self._app.push_screen_wait(form):
            self._footer.tell(f"Wrote {values['path']}.")

    async def note(self, subject: Subject) -> None:
        note = self._feed.live.note
        if (text := await self._edited("Edit note.md", note, "note.md", outside=False)) not in (None, note):
            await self.helm.send(c.SetNote(text or ""), "Saving the note")

    async def hint(self, subject: Subject) -> None:
        waiting = display.count(len(self._feed.live.hints), "hint")
        reach = Field("reach", "For", options={"next": "the next reflection", "all": "every later reflection"})
        text = "Guidance that is added to the reflector's prompt."
        text += f" Leave it empty to clear the {waiting} in force." * bool(self._feed.live.hints)
        check = len if self._feed.live.hints else _filled("hint")
        form = Form("Give a hint", text, [Field("hint", "Hint", placeholder="what to try"), reach], "give", check)
        if values := await self._app.push_screen_wait(form):
            await self.helm.send(c.Hint(values["hint"], values["reach"] == "all"), "Giving the hint")

    async def _configure(self, title: str, text: str, fields: list[Field]) -> None:
        settings = self._feed.live.settings
        form = Form(title, text, fields, "change", lambda values: changes_in(values, settings))
        if (values := await self._app.push_screen_wait(form)) and (changes := changes_in(values, settings)):
            await self.helm.send(c.Configure(changes), "Changing the settings")

    async def budget(self, subject: Subject) -> None:
        if not self.helm.is_running:
            return await self.carry_on(subject)
        text = "The first limit reached ends the run. +500 adds to a limit, and an empty field removes it."
        return await self._configure("Budget", text, limit_fields(self._feed.live.settings))

    async def settings(self, subject: Subject) -> None:
        settings = self._feed.live.settings

        def field(name: str, label: str, placeholder: str = "", options: tuple[str, ...] = ()) -> Field:
            value = setting_text(settings, name)
            return Field(
                name, label, value, placeholder, {each: each for each in (*options, value)} if options else None
            )

        fields = [
            field("session_strategy", "Sessions", options=SESSION_STRATEGIES),
            field("schedule", "Schedule", options=SCHEDULES),
            field("width", "Width", "automatic; or how many proposals at once"),
            field("reflector", "Reflector", "the task's; or claude_code, opencode, lm:MODEL"),
            field("sampling", "Sampling", "PARENTSxMUTATIONS"),
            field("selection", "Selection", "all, best or topK"),
        ]
        await self._configure(
            "Search settings", "Width is the pipeline's. Sampling and selection switch to rounds.", fields
        )

    def _require_worker(self) -> None:
        if not self.helm.is_running:
            raise InputError(f"The run has {self._feed.live.status}. Press c to carry on.")

    async def pause(self, subject: Subject) -> None:
        if not self.helm.is_running:
            await self.carry_on(subject)
        elif self._feed.live.pause:
            await self.helm.send(c.Continue(), "Continuing")
        else:
            await self.helm.send(c.Pause(), "Pausing")

    async def step(self, subject: Subject) -> None:
        await self.helm.send(c.Step(), "Taking one step")

    async def carry_on(self, subject: Subject) -> None:
        if self.helm.is_running:
            await self.helm.send(c.Continue(), "Continuing")
        else:
            await self.helm.carry_on()

    async def finish(self, subject: Subject) -> None:
        options = {"y": "Finish now", "n": "Go on searching"}
        text = "The search ends, and the best candidate is scored on the held-out split, if there is one."
        if await self._app.push_screen_wait(Choice("Finish the run?", options, text)) == "y":
            await self.helm.send(c.Finish(), "Finishing")

    async def stop(self, subject: Subject) -> None:
        self._require_worker()
        options = {"y": "Stop the run", "n": "Let it go on"}
        if (
            await self._app.push_screen_wait(
                Choice("Stop the run?", options, "Finished work is saved, and c resumes it.")
            )
            == "y"
        ):
            self._require_worker()
            await self.helm.send(c.Stop(), "Stopping")
