import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from gepa_tui.reflection.fences import fence
from gepa_tui.reflection.proposer import BadReply
from gepa_tui.reflection.replies import NoText, Truncated, note_in, proposed_text

F = "```"
SKILL = f"# Deploy\nRun:\n{F}sh\nmake\n{F}\nThen wait."
BARE = f"Answer like this:\n{F}\n42\n{F}\nBe brief."
LONG = "Think it through. " * 20 + "Done."


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (f"Was:\n{F}\nold\n{F}\nNow:\n{F}\nnew\n{F}", "new"),
        (f"Was:\n{F}\nother\n{F}\n\nNow:\n\n{F}text\nnew\n{F}\nEnjoy.", "new"),
        (f"{F}\nnew\n{F}\nIt replaces:\n{F}\nold\n{F}", "new"),
        (f"{F}\nold\n{F}\nbecomes\n{F}\nnew\n{F}", "new"),
        (f"<think>try {F} a {F}</think>\n{F}\nnew\n{F}", "new"),
        (f"<think>\n{F}\ndraft\n</think>{F}\nnew\n{F}", "new"),
        (f"maybe\n{F}\ndraft\n{F}\n</think>\n{F}\nnew\n{F}", "new"),
        (f"{F}\nReason in <think>tags</think>\nfirst.\n{F}", "Reason in <think>tags</think>\nfirst."),
        (f"I added a <think> tag.\n{F}\nOpen with <think>\n{F}", "Open with <think>"),
        (f"`{F}\n{BARE}\n`{F}", BARE),
        (f"{F}\n{SKILL}\n{F}", SKILL),
        (f"{F}markdown\n{SKILL}\n{F}\nThat is all.", SKILL),
        (f"{F}\n{BARE}\n{F}", BARE),
        (f"{F}\nEnd with:\n{F}\n42\n{F}\n{F}", f"End with:\n{F}\n42\n{F}"),
        (f"{F}python\r\nx=1\r\n{F}", "x=1"),
        (f"{F}\n    indented\nflush\n{F}", "    indented\nflush"),
        (f"{F}new{F}", "new"),
        (f"Here: {F}\nnew{F}", "new"),
        (f"Here it is: {F}new text{F} as asked.", "new text"),
        (f"{F}Be brief.\nBe kind.\n{F}", "Be brief.\nBe kind."),
        (f"I put it in {F} blocks, as asked.\n{F}\nnew\n{F}", "new"),
        (f"{F}\n{LONG}\n{F}\nUse it as:\n{F}\nask()\n{F}", LONG),
        (f"{F}\nnew\n{F}\n<note>Avoid {F} here.</note>", "new"),
        (f"{F}\nWrap asides in <note>like this</note>.\n{F}", "Wrap asides in <note>like this</note>."),
        (f"{F}\n[/bold] list[int] \x1b[31m → 漢字\n{F}", "[/bold] list[int] \x1b[31m → 漢字"),
    ],
)
def test_the_proposed_text_is_found(reply, expected):
    assert proposed_text(reply, "old") == expected


@pytest.mark.parametrize(
    "reply",
    [f"Here:\n{F}python\ndef f():", "<think>hmm", f"{F}\nold\n{F}\nNow:\n{F}\nne", f"{F}\nRun:\n{F}sh\nls\n{F}"],
)
def test_an_unfinished_reply_is_truncated(reply):
    with pytest.raises(Truncated):
        proposed_text(reply, "old")


@pytest.mark.parametrize("reply", ["", f"{F}\n\n{F}", "Sorry, I cannot help.", f"<think>{F}\na\n{F}</think>"])
def test_a_reply_with_no_text_is_worth_asking_again(reply):
    with pytest.raises(NoText):
        proposed_text(reply, "old")


def edit(search, replacement):
    return f"<<<<<<< SEARCH\n{search}\n=======\n{replacement}\n>>>>>>> REPLACE\n"


def test_edits_change_only_what_they_name():
    current = "Title\n=======\none two\nthree\nthree more\n"
    reply = "Why.\n" + edit("Title\n=======", "# Title") + fence(edit("two", "2") + edit("three", "3"))
    assert proposed_text(reply, current, accepts_edits=True) == "# Title\none 2\n3\nthree more"


@pytest.mark.parametrize(
    ("reply", "error", "cause"),
    [
        (edit("absent", "x"), NoText, "not in the current text"),
        (edit("same", "x"), NoText, "more than one place"),
        (edit("last", "x").replace(">>>>>>> REPLACE", ""), Truncated, "truncated"),
    ],
)
def test_an_edit_that_does_not_fit_changes_nothing(reply, error, cause):
    with pytest.raises(error, match=cause):
        proposed_text(reply, "same\nsame\nlast\n", accepts_edits=True)


def test_notes_come_from_the_prose_alone():
    assert note_in(f"<think><note>no</note></think>{F}\n<note>nor this</note>\n{F}\n<note> yes </note>") == "yes"


pieces = st.sampled_from([F, f"`{F}", "\n", "\n", "sh", " ", "a:", "<think>", "</think>", "<note>", "</note>", "é"])
texts = st.lists(pieces, max_size=14).map("".join)


@given(texts)
def test_any_text_survives_a_long_enough_fence(text):
    text = f"x{text}x"
    assert proposed_text(f"Here:\n{fence(text)}\nBye.", "old") == text


@given(st.lists(pieces | st.sampled_from(edit("old", "new").splitlines(keepends=True)), max_size=25).map("".join))
def test_any_reply_gives_a_text_or_a_reason(reply):
    try:
        text = proposed_text(reply, "old", accepts_edits=True)
    except BadReply as reason:
        assert str(reason)
    else:
        assert text.strip()


@given(st.lists(st.text("abc ", min_size=1), min_size=2, unique=True), st.text("xyz\n"), st.data())
def test_an_edit_of_one_line_leaves_the_rest(lines, replacement, data):
    target = data.draw(st.sampled_from(lines))
    assume(target.strip())
    expected = "\n".join(replacement if line == target else line for line in lines).rstrip()
    assume(expected.strip())
    assert proposed_text(edit(target, replacement), "\n".join(lines), accepts_edits=True) == expected
