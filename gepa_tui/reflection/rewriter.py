"""The built-in proposer: one prompt for each component, and one more if the reply holds no text."""

from collections.abc import Callable, Sequence
from functools import partial

from gepa_tui.reflection.fitting import LEAST_ROOM, MOST_ROOM, ROOM_BESIDE_FILES, room_in
from gepa_tui.reflection.prompts import Prompts
from gepa_tui.reflection.proposer import BadReply, Dialogue, Draft, Proposer, Reflection, Sibling
from gepa_tui.reflection.replies import NoText, Truncated, proposed_text
from harnesses.errors import SessionError
from harnesses.turns import Content, Turn, text_of

Writer = Callable[[int], Content]
"""Writes a prompt whose evidence takes at most this many characters."""


async def _ask_until_it_fits(dialogue: Dialogue, write: Writer, room: int) -> tuple[Content, Turn]:
    """A window may be unknown, and some text takes a token for each character, so the provider has the last word."""
    while True:
        prompt = write(room)
        try:
            return prompt, await dialogue.ask(prompt)
        except SessionError as error:
            room = min(room, len(text_of(prompt))) // 3
            if error.kind != "context" or room < LEAST_ROOM or write(room) == prompt:
                raise


class Rewriter(Proposer):
    can_fold = True
    takes_notes = True

    def __init__(self, prompts: Prompts) -> None:
        self._prompts = prompts

    async def propose(self, reflection: Reflection) -> Draft:
        assert reflection.dialogue
        draft = Draft({})
        for name in reflection.components:
            if records := reflection.dataset.get(name):
                write = partial(self._prompts.reflection, name, reflection.candidate, records, reflection.trace_file)
                most = ROOM_BESIDE_FILES if reflection.trace_file else MOST_ROOM
                await self._rewrite(draft, name, reflection.candidate[name], write, reflection.dialogue, most)
        if not draft.texts:
            raise BadReply(f"The evaluator gave no feedback on {', '.join(reflection.components)}.")
        return draft

    async def fold(self, leader: dict[str, str], siblings: Sequence[Sibling], dialogue: Dialogue) -> Draft:
        draft = Draft({})
        for name, current in leader.items():
            editors = [sibling for sibling in siblings if sibling.before[name] != sibling.after[name]]
            if len(editors) == 1 and editors[0].before[name] == current:
                draft.texts[name] = editors[0].after[name]
            elif editors:
                await self._rewrite(draft, name, current, partial(self._prompts.fold, name, leader, editors), dialogue)
        return draft

    async def _rewrite(
        self, draft: Draft, name: str, current: str, write: Writer, dialogue: Dialogue, most: int = MOST_ROOM
    ) -> None:
        room = min(most, room_in(dialogue.session.harness.context_limit()))
        prompt, turn = await _ask_until_it_fits(dialogue, write, room)
        try:
            text = self._text_of(turn, current)
        except NoText as problem:
            turn = await dialogue.ask(
                f"{problem} Reply again, with the whole new text in one ``` block.", follow_up=True
            )
            text = self._text_of(turn, current)
        draft.texts[name], draft.replies[name] = text, turn.reply
        draft.prompts[name] = prompt if isinstance(prompt, str) else [{"role": "user", "content": prompt}]

    def _text_of(self, turn: Turn, current: str) -> str:
        if turn.truncated:
            raise Truncated("at the model's token limit. Raise the reflector's max_tokens")
        text = proposed_text(turn.reply, current, accepts_edits=self._prompts.accepts_edits(current))
        return self._prompts.tidy(text, current)
