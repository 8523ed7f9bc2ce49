import csv
import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gepa_tui.task.judge import read_verdict
from gepa_tui.task.metrics import Contains, Exact, JsonFields, Label, Numeric, Regex
from gepa_tui.task.numerals import final_number

NAMES = ["correct", "incorrect", "card_arrival", "card", "reverted?", "C", "C++", "A", "-1", "1", "spam", "not spam"]
LABEL = Label(NAMES, NAMES[:3])


@pytest.mark.parametrize(
    ("metric", "answer", "right", "wrong"),
    [
        (Exact(), "007", ["007", " 007\n"], ["7", "007."]),
        (Exact(), ["a", "b"], ["b"], ["B", "a b"]),
        (Contains(), "4", ["It is 4.", "(4)"], ["42", "4.5", "1,4", ""]),
        (Contains(), "New York", ["in new\nyork, I think"], ["New Yorker"]),
        (Contains(), "東京", ["首都は東京です"], ["京都"]),
        (
            LABEL,
            "correct",
            ["Correct.", "**correct**", "It isn't incorrect, it is correct"],
            ["incorrect", "It is not correct"],
        ),
        (
            LABEL,
            "card_arrival",
            ["Card arrival", "A card is late.\nLabel: card_arrival", '{"x": "card-arrival"}'],
            ["card"],
        ),
        (LABEL, "card", ["I would say card here"], ["card or spam", "\n".join(NAMES[::-1][:9]), "card\nspam"]),
        (LABEL, "reverted?", ["reverted"], [""]),
        (LABEL, "C++", ["c++"], ["C"]),
        (LABEL, "A", ["a", "Option A fits"], ["It is a guess"]),
        (LABEL, "-1", ["-1"], ["1"]),
        (LABEL, "not spam", ["This is not spam."], ["spam"]),
        (
            Numeric(),
            "4",
            ["4", "4.", "10-6 is 4", "Answer: 4 (see step 2)", "\\boxed{4} of 9"],
            ["42", "-4", "0.4", "none"],
        ),
        (Numeric(), "1,200", ["$1200.00", "1{,}200", "1.2e3", "**Answer:**\n600 * 2 = 1,200"], ["200", "1.200"]),
        (Numeric(), "9 - 1 = 8\n#### 8", ["#### Step 1\nSo 8", "#### 8\nin 2 steps"], ["9"]),
        (Numeric(), "-0.75", ["−3/4", "-\\frac{3}{4}", "-$0.75", "-0,75"], ["0.75", "9" * 5000]),
        (
            Numeric(),
            "18",
            ["#### 1. Count them\nThat makes 18.", "The answer is 18, as 20 - 18 = 2"],
            ["#### 18. Go\n3"],
        ),
        (Numeric(), "18", ["She makes **$18** in 2 days.", "**Step 3:** so 18", "Answer:\n1. Add\n2. We get 18"], []),
        (Numeric(), "18", ["To get the answer: take 9, and double it to 18"], ["Answer: 9, not 18"]),
        (Numeric(), "10000000000000", ["1e13"], ["10000000000001"]),
        (Numeric(0.01), "3.14", ["3.1416"], ["3.16"]),
        (Regex(), r"^\d{3}$", ["123\n"], ["1234"]),
        (Regex(r"<a>(.*?)</a>"), "yes", ["<a>no</a> or rather <a>Yes</a>"], ["yes", "<a>no</a>"]),
        (Regex("^Dear"), None, ["Dear all"], ["Hello"]),
        (
            JsonFields(),
            '{"n": 1}',
            ['See [1].\n```json\n{"n": 1.0, "more": 2}\n```'],
            ['{"n": true}', '{"n": "1"}', "{n: 1}"],
        ),
    ],
)
def test_right_and_wrong_replies(metric, answer, right, wrong):
    scores = {reply: metric.mark(reply, answer).score for reply in right + wrong}
    assert scores == dict.fromkeys(right, 1.0) | dict.fromkeys(wrong, 0.0)


def test_json_is_scored_and_explained_field_by_field():
    answer = {"name": "Ada", "address": {"city": "Leeds", "zip": "007"}, "tags": ["a"]}
    mark = JsonFields().mark('{"name": "ada", "address": {"city": "Leeds", "zip": 7}}', answer)
    assert mark.score == 0.5
    assert mark.feedback.splitlines()[1:] == [
        'address.zip: expected "007", but got 7',
        'tags: expected ["a"], but it is missing',
    ]


def test_feedback_gives_the_reflector_what_it_lacks():
    assert LABEL.mark("no idea", "correct").feedback.endswith("Labels include: correct, incorrect, card_arrival.")
    assert "Take 1 from 9" in Numeric().mark("7", "Take 1 from 9\n#### 8").feedback
    assert "other text too" in Exact().mark("It is Paris", "Paris").feedback


@pytest.mark.parametrize(
    ("text", "score"),
    [
        ('Well. {"feedback": "ok", "score": 7}', 0.7),
        ('{"score": "8/10"}', 0.8),
        ('{"score": 11}', None),
        ('{"score": NaN}', None),
        ("7", None),
    ],
)
def test_a_verdict_is_a_grade_from_0_to_10_or_nothing(text, score):
    verdict = read_verdict(text)
    assert (verdict and verdict.score) == score


@given(
    st.integers(-(10**12), 10**12), st.sampled_from(["{:,}", "So, in 3 steps: {}.", "The answer is {:,}.00 in 2 days"])
)
def test_any_whole_number_is_found(number, form):
    assert final_number(form.format(number)) == Fraction(number)


@given(st.text("0123456789.,-/e {}[]\"':#\\\nab٣²"))
def test_no_reply_breaks_a_metric(reply):
    for metric, answer in [(LABEL, "A"), (Numeric(), "1"), (JsonFields(), "{}"), (Contains(), "a"), (Exact(), "a")]:
        assert 0 <= metric.mark(reply, answer).score <= 1


def test_the_public_datasets_match_their_own_answers_and_no_others(shared_data):
    with (shared_data / "banking77_test.csv").open(newline="", encoding="utf-8") as file:
        names = sorted({row["category"] for row in csv.DictReader(file)})
    metric = Label(names, names)
    for name in names:
        assert [other for other in names if metric.mark(f"I think {name} fits best", other).score] == [name]
    for line in (shared_data / "gsm8k_test.jsonl").read_text().splitlines():
        answer = json.loads(line)["answer"]
        assert final_number(answer) == int(answer.rpartition("####")[2].replace(",", ""))
