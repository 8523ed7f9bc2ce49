"""A user's login, gateway and provider settings reach the confined agents, and `doctor` says what it finds."""

import json
import os
from contextlib import closing

import pytest
import typer
from typer.testing import CliRunner

from gepa_tui.cli.doctor import doctor
from harnesses import ClaudeCodeSession, OpenCodeSession
from harnesses.discovery import KNOWN_KEYS, find_agents
from harnesses.opencode.settings import carried_settings
from harnesses.prices import listed_price
from tests.harnesses.agents import failure
from tests.harnesses.permissive import write
from tests.rig import CLAUDE_MODEL, DUMMY_KEY, Reply


def forget(*variables):
    for variable in variables:
        del os.environ[variable]


def run_doctor():
    app = typer.Typer()
    app.command()(doctor)
    result = CliRunner().invoke(app, catch_exceptions=False)
    assert result.exit_code == 0
    return result.output


def test_claude_code_keeps_the_users_gateway_key_helper_and_model(claude_code, server, home):
    forget("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
    env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_CUSTOM_HEADERS": "x-team: blue"}
    write(home / ".claude/settings.json", {"apiKeyHelper": "echo helped", "env": env, "model": "claude-haiku-4-5"})
    session = ClaudeCodeSession(params={"effort": "low"})
    session.send("go")
    (request,) = server.requests
    assert (request.headers["x-api-key"], request.headers["x-team"]) == ("helped", "blue")
    assert (request.model, session.harness.model) == ("claude-haiku-4-5",) * 2
    assert session.harness.billing == "key"


def test_claude_code_on_a_gateways_own_model_has_no_price(claude_code, server):
    forget("ANTHROPIC_BASE_URL")
    session = ClaudeCodeSession("qwen", api_base=server.api_base)
    session.send("go")
    assert (session.turns[0].usage.cost_usd, session.harness.estimate_usd(1, 1)) == (None, None)
    assert not session.harness.reports_cost
    assert "set price" in str(failure(ClaudeCodeSession("qwen", api_base=server.url, max_budget_usd=1).send, "go"))


def test_a_claude_alias_has_an_estimate_and_learns_its_context_limit(claude_code, server):
    session = ClaudeCodeSession("sonnet", params={"effort": "low"})
    assert session.harness.estimate_usd(1000, 1000) > 0
    session.send("go")
    assert session.harness.context_limit() == 1_000_000
    assert server.requests[0].body["output_config"]["effort"] == "low"


def test_opencode_keeps_the_users_login_and_takes_a_gateway(opencode, server, home):
    (home / ".config/opencode/opencode.json").unlink()
    write(home / ".local/share/opencode/auth.json", {"mine": {"type": "api", "key": "stored-login"}})
    session = OpenCodeSession("mine/qwen", api_base=server.api_base, params={"top_p": 0.25})
    with closing(session.harness):
        session.send("go")
        server.script = Reply("stored-login is wrong", status=401)
        assert "stored-login" not in str(failure(session.send, "again"))
    request = server.requests[0]
    assert (request.headers["authorization"], request.model) == ("Bearer stored-login", "qwen")
    assert request.body["top_p"] == 0.25
    assert (session.turns[0].usage.cost_usd, session.harness.billing) == (None, "key")


def test_opencode_settings_merge_in_its_own_order_and_keep_only_providers(home):
    folder = home / ".config/opencode"
    write(folder / "opencode.json", {"model": "a/one", "provider": {"a": {"options": {"apiKey": "{file:key}"}}}})
    write(folder / "opencode.jsonc", '{"provider": {"a": {"npm": "x"}}, /* mine */ "plugin": ["p"],}')
    os.environ["OPENCODE_CONFIG_CONTENT"] = json.dumps({"model": "a/two"})
    provider = {"options": {"apiKey": f"{{file:{folder}/key}}"}, "npm": "x"}
    assert carried_settings() == {"model": "a/two", "provider": {"a": provider}}


def test_without_a_login_nothing_starts(agent, tmp_path):
    session = {"claude_code": ClaudeCodeSession, "opencode": OpenCodeSession}[agent.name]()
    error = failure(session.harness.open, tmp_path / "workspace", tmp_path / "store")
    assert error.kind == "auth"
    assert f"`{agent.program} auth login`" in str(error)
    assert session.harness.processes() == []


@pytest.mark.parametrize(("model", "kind"), [("loopback/typo", "setup"), ("bare", "setup"), ("other/model", "auth")])
def test_an_unknown_opencode_model_is_named(stage, model, kind):
    stage.session("opencode")
    error = failure(OpenCodeSession(model).harness.open, stage.workspace, stage.store)
    assert error.kind == kind
    assert model.partition("/")[0] in str(error)


@pytest.mark.parametrize("session", [ClaudeCodeSession, OpenCodeSession])
def test_a_missing_program_says_how_to_get_it(session, tmp_path):
    os.environ["PATH"] = str(tmp_path)
    error = failure(session().send, "go")
    assert (error.kind, error.usage.cost_usd) == ("setup", 0)
    assert "npm install -g" in str(error)


def test_damaged_settings_are_not_skipped(claude_code, home):
    write(home / ".claude/settings.json", '{"env": ')
    assert "settings.json is not valid JSON" in str(failure(ClaudeCodeSession(CLAUDE_MODEL).send, "go"))


def test_doctor_names_what_is_found_and_what_stays_behind(claude_code, opencode, home, tmp_path, monkeypatch):
    write(home / ".claude/settings.json", {"hooks": {"Stop": []}, "env": {"MY_VARIABLE": "private"}})
    write(home / ".config/opencode/opencode.jsonc", {"plugin": ["some-login"]})
    write(tmp_path / ".claude/settings.local.json", {"env": {"ANTHROPIC_BASE_URL": "private"}})
    monkeypatch.chdir(tmp_path)
    output = run_doctor()
    assert "ready    Claude Code 2." in output
    assert "ready    OpenCode 1." in output
    for words in ("billed to a key", "hooks, env.MY_VARIABLE", "ANTHROPIC_BASE_URL in this folder", "plugin in"):
        assert words in output
    assert "OPENAI_API_KEY is set" in output
    assert DUMMY_KEY not in output
    assert "private" not in output.replace(str(home), "")


def test_doctor_says_what_to_do_about_missing_and_old_programs(tmp_path):
    write(tmp_path / "claude", "#!/bin/sh\necho '2.1.9 (Claude Code)'")
    (tmp_path / "claude").chmod(0o755)
    os.environ["PATH"] = str(tmp_path)
    assert [(found.version, found.ready) for found in find_agents()] == [("2.1.9", False), (None, False)]
    output = run_doctor()
    assert "too old" in output
    assert "npm install -g opencode-ai" in output
    assert "No reflector is ready" in output


@pytest.mark.parametrize("key", KNOWN_KEYS, ids=lambda key: key.provider)
def test_each_suggested_model_is_one_that_litellm_lists(key):
    assert listed_price(key.model)
