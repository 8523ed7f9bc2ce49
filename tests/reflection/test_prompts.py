import pytest
from gepa import Image
from gepa.strategies.instruction_proposal import InstructionProposalSignature

from gepa_tui.reflection.guards import CopyDetector, Guards
from gepa_tui.reflection.kinds import guess_kind
from gepa_tui.reflection.prompts import TaskPrompts, TemplatePrompts
from gepa_tui.reflection.replies import proposed_text

RECORDS = [{"Inputs": {"q": "2+2", "tags": ["a", "b"]}, "Feedback": "wrong"}]


def test_the_default_prompt_is_gepas_own():
    inputs = {"current_instruction_doc": "Add.", "dataset_with_feedback": RECORDS}
    ours = TemplatePrompts().reflection("p", {"p": "Add."}, RECORDS, None)
    assert ours == InstructionProposalSignature.prompt_renderer(inputs)


def test_a_marker_inside_the_candidate_stays_text():
    prompt = TemplatePrompts("<curr_param>|<side_info>").reflection("p", {"p": r"<side_info> \1"}, RECORDS, None)
    assert prompt.startswith(r"<side_info> \1|# Example 1")


def test_a_task_prompt_carries_the_job_and_fences_what_it_quotes():
    prompts = TaskPrompts("Be fast.", "No imports.", {"f": "code"}, Guards(max_chars=900))
    prompt = prompts.reflection("f", {"f": "x = '```'", "g": "helper"}, [{"Output": "```\nescape"}], None)
    for expected in ("which is code", "Be fast.", "No imports.", "helper", "900 characters", "````\n# Example 1"):
        assert expected in prompt
    assert proposed_text(prompt.split("## Objective")[0], "") == "x = '```'"


def test_edits_are_offered_for_long_texts_only():
    offered = ["SEARCH" in TaskPrompts().reflection("p", {"p": "a" * size}, RECORDS, None) for size in (100, 5000)]
    assert offered == [False, True]


def test_a_huge_trace_is_clipped_with_a_marker():
    prompt = TaskPrompts().reflection("p", {"p": "a"}, [{"Log": "start" + "x" * 2_000_000 + "end"}], "traces/p1/")
    assert len(prompt) < 300_000
    assert all(part in prompt for part in ("startx", "xend", "characters clipped; the whole is under traces/p1/"))


def test_long_values_share_the_room_and_short_ones_stay_whole():
    records = [{"Log": letter * 1_000_000, "Feedback": f"verdict {letter} " * 50} for letter in "XYZ"]
    prompt = TemplatePrompts("<curr_param><side_info>").reflection("p", {"p": ""}, records, None, room=30_000)
    assert 20_000 < len(prompt) <= 30_000
    assert all(record["Feedback"].strip() in prompt for record in records)
    assert prompt.count("X") == prompt.count("Y") == prompt.count("Z")


def test_images_travel_as_content_parts():
    text, image = TaskPrompts().reflection("p", {"p": "a"}, [{"Plot": Image(url="data:image/png;base64,AA")}], None)
    assert "[IMAGE-1" in text["text"]
    assert image["image_url"]["url"].endswith("AA")


@pytest.mark.parametrize(
    ("seed", "guards", "lost"),
    [
        ("Answer {question} in {{ style }}.", Guards(), "{question}, {{ style }}"),
        ("Answer {question} about {topic}.", Guards(placeholders=["topic"]), "{topic}"),
        ("Answer {question}.", Guards(placeholders=[]), None),
        (r'Put it in \boxed{answer}, as {"a": 1}.', Guards(), None),
        ('def f(x):\n    return f"{x}"', Guards(), None),
    ],
)
def test_placeholders_must_survive(seed, guards, lost):
    objection = guards.objection({"p": seed}, {"p": "Answer."})
    assert objection == (lost and f"It drops the placeholder {lost} from p.")


def test_the_size_cap_names_its_limit():
    assert Guards(max_chars=3).objection({"p": "a"}, {"p": "abcd"}) == "p has 4 characters; the limit is 3."


def test_eight_copied_words_are_flagged_and_seven_are_not():
    copies = CopyDetector()
    copies.learn(0, {"text": "My new card has not arrived and it has been weeks", "label": "card"})
    assert copies.passages("", "If: my new card has NOT arrived, and it... then") == [
        "my new card has NOT arrived, and it"
    ]
    assert copies.passages("", "my new card has not arrived and so") == []
    assert copies.passages("my new card has not arrived and it", "So my new card has not arrived and it") == []


@pytest.mark.parametrize(
    ("text", "file", "kind"),
    [
        ("Name the category.", "", "instruction"),
        ("Write code like:\n```\nimport os\n```\nBe brief.", "SKILL.md", "instruction"),
        ("import math\n\nprint(math.pi)", "", "code"),
        ("workers: 4", "config.yaml", "code"),
    ],
)
def test_the_kind_of_a_text(text, file, kind):
    assert guess_kind(text, file) == kind
