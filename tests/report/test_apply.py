import codecs
import os
from pathlib import Path

import pexpect
import pytest

from gepa_tui.journal import events as e
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.launcher import save
from gepa_tui.journal.records import Launch
from gepa_tui.task.sources import parse_source
from gepa_tui.task.spec import EXAMPLES
from tests.report.driving import write_run

MARKED = "import os\n# EVOLVE-BLOCK-START\n{}# EVOLVE-BLOCK-END\nprint('é')\n"


def run_on(files, *children, inline=None, **options):
    """A run whose components are these files, by name, as they are now."""
    sources = {name: parse_source(Path(name).read_bytes(), str(Path(name).absolute())) for name in files}
    seed = {name: source.seed for name, source in sources.items()} | (inline or {})
    write_run("run", seed, children, sources={name: source.record for name, source in sources.items()}, **options)


@pytest.fixture
def prompt(cli):
    (file := Path("prompt")).write_text("old words\n")
    run_on(["prompt"], {"prompt": "middle words\n"}, {"prompt": "new words\n"})
    return file


def test_it_shows_the_diff_and_the_path_but_does_not_guess_without_a_terminal(cli, prompt):
    refused = cli("apply", "run")
    assert refused.code == 2 and "--yes" in refused.err
    assert f"prompt -> {prompt.resolve()}\n" in refused.out and "- old words\n+ new words\n" in refused.out
    assert prompt.read_text() == "old words\n"
    assert cli("apply", "run", "--yes").code == 0
    assert prompt.read_text() == "new words\n"
    assert "there already" in cli("apply", "run").out


@pytest.mark.parametrize(
    ("answer", "meanwhile", "code", "text"),
    [("y", None, 0, "new words\n"), ("", None, 1, "old words\n"), ("y", "mine\n", 2, "mine\n")],
)
def test_it_asks_in_a_terminal(prompt, answer, meanwhile, code, text):
    child = pexpect.spawn("gepa-tui", ["apply", "run"], timeout=60)
    child.expect_exact("[y/N]")
    if meanwhile:
        prompt.write_text(meanwhile)
    child.sendline(answer)
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, prompt.read_text()) == (code, text)


def test_a_changed_file_is_refused_even_after_an_earlier_apply(cli, prompt):
    for text in ("old words, edited\n", "middle words\n\n"):
        prompt.write_text(text)
        refused = cli("apply", "run", "--yes")
        assert refused.code == 2 and "has changed since the run began" in refused.err
        assert prompt.read_text() == text


def test_a_chosen_candidate_can_follow_another_and_c0_undoes(cli, prompt):
    for name, text in (("c1", "middle words\n"), ("2", "new words\n"), ("c0", "old words\n")):
        assert cli("apply", "run", "-y", "--candidate", name).code == 0
        assert prompt.read_text() == text
    assert "c0 to c2" in cli("apply", "run", "-y", "--candidate", "c3").err


@pytest.mark.parametrize(
    ("encoding", "newline", "mark"),
    [
        ("utf-8", "\r\n", b""),
        ("utf-8", "\n", codecs.BOM_UTF8),
        ("utf-16-le", "\r\n", codecs.BOM_UTF16_LE),
        ("cp1252", "\r\n", b""),
    ],
)
def test_only_the_region_changes_and_the_file_keeps_its_encoding_mode_and_link(cli, encoding, newline, mark):
    def saved(region):
        return mark + MARKED.format(region).replace("\n", newline).encode(encoding)

    (real := Path("real.py")).write_bytes(saved("x = 'café crème, déjà prêt'\n"))
    real.chmod(0o751)
    Path("code").symlink_to(real)
    run_on(["code"], {"code": "x = 'thé'\ny = 2"})
    applied = cli("apply", "run", "-y")
    assert f"{real.resolve()} (by the link" in applied.out
    assert real.read_bytes() == saved("x = 'thé'\ny = 2\n")
    assert Path("code").is_symlink() and real.stat().st_mode & 0o777 == 0o751
    assert sorted(os.listdir()) == ["code", "real.py", "run"]  # noqa: PTH208


def test_an_edit_outside_the_region_is_a_change(cli):
    Path("code").write_text(MARKED.format("x = 1\n"))
    run_on(["code"], {"code": "x = 2\n"})
    Path("code").write_text(MARKED.format("x = 1\n") + "more()\n")
    assert "has changed" in cli("apply", "run", "-y").err


@pytest.mark.parametrize("trouble", ["changed", "deleted", "disk"])
def test_all_components_or_none(cli, monkeypatch, trouble):
    for name in "ab":
        Path(name).write_text("old\n")
    run_on("ab", {"a": "new\n", "b": "new\n"})
    replace = Path.replace

    def fail_on_b(draft, target):
        if target.name == "b" and draft.read_text() == "new\n":
            raise OSError("The disk is gone")
        return replace(draft, target)

    {
        "changed": lambda: Path("b").write_text("mine\n"),
        "deleted": Path("b").unlink,
        "disk": lambda: monkeypatch.setattr(Path, "replace", fail_on_b),
    }[trouble]()
    assert cli("apply", "run", "-y").code != 0
    assert Path("a").read_text() == "old\n" and not list(Path().glob(".gepa-tui-*"))


def test_inline_text_needs_a_file_and_the_task_is_not_one(cli):
    Path("a").write_text("old\n")
    Path("task.toml").write_text("the task")
    run_on("a", {"a": "new\n", "hint": "better"}, inline={"hint": "plain", "same": "same"})
    save(RunFolder("run"), Launch(str(Path("task.toml").absolute()), "."))
    assert "--to hint=FILE" in cli("apply", "run", "-y").err
    assert "the task itself" in cli("apply", "run", "-y", "--to", "task.toml").err
    assert "the same file" in cli("apply", "run", "-y", "--to", "a").err
    assert "Did you mean 'hint'" in cli("apply", "run", "-y", "--to", "hnit=x").err
    assert Path("a").read_text() == "old\n"
    assert cli("apply", "run", "-y", "--to", "out/hint.txt").code == 0
    assert (Path("a").read_text(), Path("out/hint.txt").read_text()) == ("new\n", "better")


def test_a_run_from_someone_else_cannot_make_or_show_a_file_or_drive_the_terminal(cli):
    Path("private").write_text("my diary")
    for number, name in enumerate(["private", "absent"]):
        source = e.SourceFile(str(Path(name).absolute()), "0" * 64)
        write_run(f"run{number}", {"p": "x"}, [{"p": "\x1b[2Jhidden"}], sources={"p": source})
        refused = cli("apply", f"run{number}", "-y")
        assert refused.code == 2 and "my diary" not in refused.out + refused.err
    assert Path("private").read_text() == "my diary" and not Path("absent").exists()
    assert "+ ␛[2Jhidden" in cli("apply", "run0", "--to", "mine").out


def test_the_demo_does_not_write_into_the_installed_package(cli):
    run_on([name := str(EXAMPLES / "demo/rulebook.txt")], {name: "new"})
    assert "a part of gepa-tui itself" in cli("apply", "run").err


def test_a_masked_key_is_not_written_over_the_real_one(cli):
    Path("p").write_text("key = sk-0123456789abc\n")
    record = parse_source(Path("p").read_bytes(), str(Path("p").absolute())).record
    write_run("run", {"p": f"key = {'*' * 16}\n"}, [{"p": f"key = {'*' * 16}\nmore\n"}], sources={"p": record})
    assert "holds a key" in cli("apply", "run", "-y").err


def test_an_excluded_candidate_is_not_the_best(cli):
    Path("p").write_text("old\n")
    run_on("p", {"p": "cheat\n"}, more=[e.CandidateExcluded(1, True)])
    assert "nothing to apply" in cli("apply", "run", "-y").out
    assert Path("p").read_text() == "old\n"
    assert "was excluded" in cli("apply", "run", "--candidate", "1").out


def test_it_says_that_a_finished_run_needs_its_seed_to_go_on(cli, prompt):
    assert "--candidate c0" in cli("apply", "run", "--yes").out
    assert "--candidate c0" not in cli("apply", "run", "--yes", "--candidate", "c0").out
