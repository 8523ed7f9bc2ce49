"""Fixtures for every test.

No test inherits anything from this machine: `os.environ` is rebuilt with a scratch HOME, no keys, and a PATH whose only
agents are the project's own. Ask for `clean_env` to add dummy keys and base URLs that lead to `server`:

    from tests.rig import LM_MODEL, PRICE, Reply, ToolCall, in_order

    def test_something(server, clean_env):
        server.script = "always this"
        server.script = in_order(Reply(status=429, retry_after=1), Reply(fault="break"), "then always this")
        server.script = lambda request: Reply("text", thinking="hmm") if "improve" in request.prompt else "label"
        LiteLLM(LM_MODEL, price=Price(**PRICE)).chat(...)      # in this process,
        subprocess.run(["gepa-tui", ...], env=clean_env)       # or in another
        server.requests[-1].messages                           # also .prompt .text .system .tools .tool_results .model
        server.ledger, server.usd                              # completed replies, at PRICE

`Reply` (tests/rig/exchange.py) has tool calls, truncation, delays, gates and faults. Scripts run on many threads.
Any `openai/...` or `anthropic/...` name reaches the server; LM_MODEL has no known price. For a real agent ask for
`claude_code` or `opencode`, which imply `clean_env` and give the model's name. Agents wrap the prompt in text of their
own, so look for it with `in`. `tests.rig.wait_until(condition)` waits; `shared_data` is the folder of public datasets.
"""

import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests.rig import AGENTS_BIN, CLAUDE_MODEL, OPENCODE_MODEL, ModelServer, bare_environment, model_environment
from tests.rig.environment import ROOT

settings.register_profile(
    "quick", max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure(config):
    # Before collection, so that imports and fixtures of wider scope are covered too.
    scratch = Path(tempfile.mkdtemp(prefix="gepa-tui-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    environment = bare_environment(scratch)
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """An empty HOME. Whatever the test does to the environment is undone."""
    folder = tmp_path_factory.mktemp("home")
    with mock.patch.dict(os.environ, HOME=str(folder)):
        yield folder


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def clean_env(server, home):
    """Point this process's environment at `server`, and give a copy of it for subprocesses."""
    os.environ.update(model_environment(server, home))
    return dict(os.environ)


def require_agent(program):
    if (AGENTS_BIN / program).exists():
        return
    if shutil.which("npm") or os.environ.get("CI"):
        pytest.fail(f"The project's copy of {program} is not installed: run `just agents`")
    pytest.skip(f"npm is missing, so {program} could not be installed")


@pytest.fixture
def claude_code(clean_env):
    require_agent("claude")
    return CLAUDE_MODEL


@pytest.fixture
def opencode(clean_env):
    require_agent("opencode")
    return OPENCODE_MODEL


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("The public datasets are not at ../shared/data")
    return folder
