import csv
import json
import math
import re
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

import pytest
from gepa.core.result import GEPAResult

from gepa_tui.engine.entry import run_problem
from gepa_tui.evaluation.functions import CandidateCrashed, FunctionEvaluator
from gepa_tui.journal import events as e
from gepa_tui.journal.commands import Exclude
from gepa_tui.journal.folder import RunFolder
from gepa_tui.report import lineage, sheets
from gepa_tui.report.run_page import run_page
from tests.engine import toy
from tests.report.driving import append, write_run

MARKUP = "</style></title><script>alert(1)</script><img src=\"x\" onerror='y'> &amp; 日本"
FILES = ["best/text.txt", "candidates.csv", "events.jsonl", "report.html", "result.json", "scores.csv"]


def with_objectives(candidate, example):
    score, side_info = toy.evaluate(candidate, example)
    return score, side_info | {"scores": {"right": score, "short": -len(candidate["text"])}}


def minimised(candidate, example):
    if example["id"] == "val-row-0" and len(candidate["text"].split()) % 2:
        raise CandidateCrashed("It crashed.")
    score, side_info = toy.evaluate(candidate, example)
    return 5 - score, side_info


PROBLEMS = {
    "plain": lambda: toy.problem(test=8),
    "objectives": lambda: toy.problem(with_objectives, search={"frontier_type": "hybrid"}),
    "crashes": lambda: toy.problem(
        FunctionEvaluator(minimised, workers=2, minimise=True), search={"perfect_score": None}, parts={"minimise": True}
    ),
}


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize("excluding", [False, True])
@pytest.mark.parametrize("kind", PROBLEMS)
def test_the_result_is_what_the_engines_state_gives(cli, kind, excluding):
    ran = run_problem(PROBLEMS[kind](), RunFolder("run"))
    if excluding:
        toy.queue("run", Exclude(ran.view.best.index))
        ran = run_problem(PROBLEMS[kind](), RunFolder("run"))
    with closing(sqlite3.connect("run/journal.db")) as database, database:
        database.executescript("UPDATE rollouts SET pickle = x'00'; UPDATE checkpoints SET pickle = x'00'")
    assert cli("export", "run").code == 0
    exported = json.loads(Path("run-export/result.json").read_text(), parse_constant=pytest.fail)
    expected = json.loads(json.dumps(GEPAResult.from_state(ran.state).to_dict()))
    result = GEPAResult.from_dict(exported)
    assert result == GEPAResult.from_dict(expected)
    assert len(result.candidates) > 2 and (-math.inf in result.val_aggregate_scores) == excluding
    assert (result.objective_pareto_front is not None) == (kind == "objectives")
    assert result.best_candidate["text"] == Path("run-export/best/text.txt").read_text()


def test_the_files_hold_the_run(cli):
    toy.run("run", test=8)
    view = toy.read("run")
    cli("export", "run", "--to", "out")
    assert files("out") == FILES
    events = [json.loads(line) for line in Path("out/events.jsonl").read_text().splitlines()]
    assert events[-1] == {
        "seq": view.seq,
        "at": view.updated_at,
        "event": "RunEnded",
        "status": "finished",
        "reason": view.stop_reason,
    }
    scores = rows("out/scores.csv")
    assert len(scores) == 12 * len(view.candidates) + 2 * 8
    held_out = [row for row in scores if row["split"] == "test" and int(row["candidate"]) == view.best.index]
    assert [float(row["score"]) for row in held_out] == view.held_out[view.best.index]
    assert "test-row-3" in held_out[3]["input"] and held_out[3]["feedback"]
    assert [float(row["val_score"]) for row in rows("out/candidates.csv")] == [each.rank for each in view.candidates]


def test_scores_are_in_the_users_units_and_a_crash_is_empty(cli):
    write_run(
        "run", {"p": "a"}, [{"p": "b"}], scores=[[-3.0, 2.0], [-1.0, None]], more=[e.FailureScoreSet(-9)], minimise=True
    )
    cli("export", "run")
    assert [row["score"] for row in rows("run-export/scores.csv")] == ["3.0", "-2.0", "1.0", ""]
    assert [row["val_score"] for row in rows("run-export/candidates.csv")] == ["0.5", ""]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_on(delimiter):
    texts = ["=1+1", " \t+A1", "-2+3", "@SUM(A1)", "a;=1", 'a;"=1', "a\n=1", "a\r=1", "a\t=1", "a,=1", "＝1"]
    data = b"".join(sheets.encode([0, text, text] for text in texts)).decode("utf-8-sig")
    cells = [cell for row in csv.reader(data.splitlines(), delimiter=delimiter) for cell in row]
    assert len(cells) >= len(texts) and not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@＝"))]


def test_one_format_and_no_silent_overwriting(cli):
    write_run("run", {"text": "a"}, [{"text": "b"}])
    cli("export", "run", "--to", "out", "--format", "html")
    assert files("out") == ["report.html"]
    Path("out/report.html").write_text("mine")
    refused = cli("export", "run", "--to", "out")
    assert refused.code == 2 and "report.html in out?" in refused.err and "--force" in refused.err
    assert files("out") == ["report.html"] and Path("out/report.html").read_text() == "mine"
    assert cli("export", "run", "--to", "out", "--force").code == 0 and files("out") == FILES
    assert "is a file" in cli("export", "run", "--to", "out/report.html").err


def test_a_components_name_cannot_lead_out_of_the_folder(cli):
    write_run("run", {"../../escape": "a"})
    cli("export", "run", "--to", "out", "--format", "text")
    assert files("out") == ["best/_.._escape.txt"]


def test_a_live_run_exports_what_it_has(cli):
    with toy.live(Path("run").absolute(), toy.problem()) as cockpit:
        cockpit.wait(lambda view: view.pause)
        exported = cli("export", "run")
    assert exported.code == 0 and "unfinished (paused)" in exported.out
    append("early", e.RunStarted("early", {"p": "a"}, 1, 1, 0, {}))
    assert "none yet" in cli("export", "early").out and "No result" in Path("early-export/report.html").read_text()
    assert cli("export", "early", "--format", "json").code == 2


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


def test_the_page_keeps_text_as_text_and_loads_nothing(tmp_path):
    more = [
        e.ProposalStarted(2, "mutation", [1], hint=MARKUP),
        e.ProposalDrafted(2, {MARKUP: f"other {MARKUP}"}, [MARKUP]),
        e.ProposalFinished(2, "rejected", MARKUP),
        e.Noticed(MARKUP),
        e.SettingsChanged(e.Settings(session_strategy=MARKUP), [e.ReflectorInfo(MARKUP, "lm")]),
    ]
    html = run_page(write_run(tmp_path, {MARKUP: "a"}, [{MARKUP: MARKUP}], more=more, name=MARKUP, objective=MARKUP))
    page = Page(html)
    assert page.text.count(MARKUP) >= 12 and {"svg", "details"} <= page.tags
    assert not page.tags & {"script", "img", "link", "iframe"} and not re.search(r"url\(|@import|https?:", html)
    assert not [
        name
        for name, value in page.attributes
        if name.startswith(("on", "src")) or (name == "href" and value[0] != "#")
    ]


@pytest.mark.parametrize(
    ("after", "minimise", "headline"),
    [
        ([1.0] * 9 + [0.0], False, "c1 beats the seed"),
        ([1.0] * 9 + [0.0], True, "c1 beats the seed"),
        ([-1.0] * 9 + [0.0], True, "c1 is worse than the seed"),
        ([1.0] + [0.0] * 9, False, "c1 is within noise"),
        (None, False, "with no held-out score"),
    ],
)
def test_the_verdict(tmp_path, after, minimise, headline):
    held_out = after and {0: [0.0] * 10, 1: after}
    assert headline in run_page(write_run(tmp_path, {"p": "a"}, [{"p": "b"}], held_out=held_out, minimise=minimise))


def test_a_long_run_keeps_every_row_and_the_diffs_nearest_the_best(tmp_path, monkeypatch):
    monkeypatch.setattr(lineage, "ROOM_FOR_DIFFS", 50_000)
    html = run_page(write_run(tmp_path, {"p": "a"}, [{"p": f"text{number}x"} for number in range(1500)]))
    assert html.count('class="row"') == 1501 and "no room for this diff" in html
    assert "text1490x" in html and "text10x" not in html


def test_the_question_before_overwriting_names_the_folder_once(cli):
    write_run("run", {"prompt": "old"})
    cli("export", "run")
    assert cli("export", "run").err.count("run-export") == 1
