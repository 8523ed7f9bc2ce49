"""Journalled turns, as harnesses take them."""

from gepa_tui.journal.reader import JournalReader
from gepa_tui.journal.view import RunView
from harnesses.turns import Turn, Usage


def load_turn(journal: JournalReader, view: RunView, turn: int) -> Turn:
    record, taken = journal.turn(turn), view.turns[turn]
    usage = Usage(taken.input_tokens, taken.output_tokens, taken.cached_tokens, taken.cost_usd, taken.context_tokens)
    return Turn(record.prompt, record.reply, usage, record.truncated, record.anchor)
