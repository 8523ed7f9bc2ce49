"""The pages about a session: one turn, the whole transcript, and the answer to a question."""

from gepa_tui import display
from gepa_tui.journal.events import TurnTaken
from gepa_tui.report.summary import reflector_name
from gepa_tui.ui import wording
from gepa_tui.ui.feed import Feed
from gepa_tui.ui.text import BLANK, Paragraph, block, heading, labelled, say
from harnesses.turns import text_of


def usage(turn: TurnTaken) -> str:
    cached = f" ({wording.tokens(turn.cached_tokens)} cached)" if turn.cached_tokens else ""
    tokens = f"{wording.tokens(turn.input_tokens)} in{cached}, {wording.tokens(turn.output_tokens)} out"
    facts = [tokens * bool(turn.input_tokens), display.duration(turn.seconds), f"cost {display.dollars(turn.cost_usd)}"]
    return " · ".join(filter(None, facts))


def _reply(feed: Feed, turn: int) -> list[Paragraph]:
    cut = [say("The token limit cut this reply off.", "warn")] * feed.turn(turn).truncated
    return heading("Reply", usage(feed.view.turns[turn])) + feed.past_stream(turn).paragraphs + cut


def _prompt(feed: Feed, turn: int, title: str = "Prompt") -> list[Paragraph]:
    prompt = text_of(feed.turn(turn).prompt)
    return heading(title, display.count(len(prompt), "character")) + block(prompt, "muted")


def exchange(feed: Feed, turn: int) -> list[Paragraph]:
    """The reply first, since prompts are long and much alike."""
    return _reply(feed, turn) + _prompt(feed, turn)


def facts(feed: Feed, session: str) -> list[Paragraph]:
    entry = feed.view.sessions[session]
    opened = entry.opened
    source = {"new": "new", "fork": f"fork of {opened.parent} at turn {opened.inherited}"}
    maker = {"user": "you", "strategy": "the strategy", "engine": "the engine"}[opened.by]
    words = [f"{source.get(opened.origin, f'reset of {opened.parent}')}, by {maker}"]
    words += [reflector_name(info) for info in feed.view.reflectors if info.label == opened.reflector] or [
        opened.harness
    ]
    words += ["without the notes"] * (not opened.notes) + [f"replaced by {entry.replaced_by}"] * bool(entry.replaced_by)
    lines = [Paragraph(((f"{session}  ", "bold"), (" · ".join(words), "muted")))]
    if entry.question is not None:
        return [*lines, labelled("question", (entry.question, "user"))]
    return lines + [labelled("hint" if opened.by == "user" else "because", (opened.reason, ""))] * bool(opened.reason)


def _in_progress(feed: Feed, session: str) -> list[Paragraph]:
    if dropped := feed.view.sessions[session].dropped:
        return [BLANK, say(f"It got no answer: {dropped}", "bad")]
    stream = feed.streaming(session)
    return heading("Reply", "in progress") + stream.paragraphs if stream else []


def turn_page(feed: Feed, session: str, place: int | None) -> list[Paragraph]:
    history, page = feed.view.history(session), facts(feed, session)
    if place is None or place >= len(history):
        page += _in_progress(feed, session)
    if not history:
        return page if len(page) > 2 else [*page, BLANK, say("No turn has finished yet.", "muted")]
    return page + exchange(feed, history[min(place or len(history), len(history)) - 1])


def answer_page(feed: Feed, session: str) -> list[Paragraph]:
    if session not in feed.view.sessions:
        return [say("The question was asked after this point of the replay.", "muted")]
    answers = feed.view.sessions[session].own_turns
    waiting = _in_progress(feed, session) or [BLANK, say("Waiting for the answer…", "muted")]
    return facts(feed, session) + (_reply(feed, answers[0]) if answers else waiting)


def transcript(feed: Feed, session: str) -> tuple[list[Paragraph], list[int]]:
    """The page, and the paragraph at which each turn starts."""
    page, starts = facts(feed, session), []
    for place, turn in enumerate(feed.view.history(session), 1):
        starts.append(len(page) + 1)
        page += _prompt(feed, turn, f"Turn {place}: prompt") + _reply(feed, turn)
    return page + _in_progress(feed, session), starts
