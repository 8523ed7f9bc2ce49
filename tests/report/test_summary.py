from gepa_tui.journal import events as e
from gepa_tui.task.spec import EXAMPLES
from tests.report.driving import write_run
from tests.ui.story import conclude, tell

SEED, CHILD = {"prompt": "old"}, {"prompt": "new"}


def test_a_folded_proposal_is_not_counted_as_a_success(cli, tmp_path):
    conclude(tell(tmp_path / "run"))
    line = "claude_code (sonnet): 4 accepted, 1 folded, 1 lost, cost $1.47, billed to a subscription"
    assert line in cli("show", "run").out
    cli("export", "run")
    assert line in (tmp_path / "run-export/report.html").read_text()


def test_the_demos_reflector_is_named_as_on_the_screen(cli):
    log = cli("demo", "--set", "budget.proposals=1").out
    assert "reflector heuristic (not a language model)\n" in log
    assert "Reflector heuristic (not a language model): 1 " in log


def test_a_run_that_has_only_its_seed_says_so(cli):
    write_run("run", SEED)
    shown = cli("show", "run").out
    assert "1 candidate," in shown and "No candidate has beaten the seed, which scores 0.000" in shown


def test_the_log_ends_on_apply_only_where_there_is_something_to_apply(cli):
    from_file = {"prompt": e.SourceFile("prompt.md", "digest")}
    write_run(".gepa-tui/runs/better", SEED, [CHILD], sources=from_file)
    write_run("same", SEED, sources=from_file)
    write_run("inline", SEED, [CHILD])
    write_run("example", SEED, [CHILD], sources={"prompt": e.SourceFile(str(EXAMPLES / "demo/rulebook.txt"), "digest")})
    assert cli("open", "better").out.endswith("gepa-tui apply better\n")
    assert not any("gepa-tui apply" in cli("open", run).out for run in ("same", "inline", "example"))
