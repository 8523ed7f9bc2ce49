from hypothesis import given
from hypothesis import strategies as st

from gepa_tui.diffs import counts, diff, hunks

texts = st.lists(st.text("ab c.\t語", max_size=8), max_size=12).map("\n".join)


def marked(lines, kind):
    return [text for line in lines if line.kind == kind for text, changed in line.pieces if changed]


@given(texts, texts)
def test_both_texts_can_be_read_back(old, new):
    lines = diff(old, new)
    ending = "\n" if old.endswith("\n") and new.endswith("\n") else ""
    assert "\n".join(line.text for line in lines if line.kind != "added") + ending == old
    assert "\n".join(line.text for line in lines if line.kind != "removed") + ending == new
    assert (counts(lines) == (0, 0)) == (old == new)


def test_only_the_changed_words_of_an_edited_line_are_marked():
    lines = diff("Be kind.\nGive the answer in words.", "Be kind.\nThink first!\nGive the final answer in digits.")
    assert [line.kind for line in lines] == ["same", "removed", "added", "added"]
    assert marked(lines, "removed") == ["words"]
    assert marked(lines, "added") == ["final", "digits"]


def test_a_long_text_with_every_other_line_edited():
    old = [f"value_{n} = compute({n})" for n in range(2000)]
    new = [line + "  # checked" * (n % 2) for n, line in enumerate(old)]
    lines = diff("\n".join(old), "\n".join(new))
    assert counts(lines) == (1000, 1000)
    assert {text.strip() for text in marked(lines, "added")} == {"# checked"}


def test_hunks_keep_their_context_and_line_numbers():
    old = [f"line {n}" for n in range(1, 31)]
    new = ["top", *old[:19], *old[20:]]
    found = hunks(diff("\n".join(old), "\n".join(new)), context=1)
    assert [[(line.kind, line.number) for line in hunk] for hunk in found] == [
        [("added", 1), ("same", 2)],
        [("same", 20), ("removed", 20), ("same", 21)],
    ]
