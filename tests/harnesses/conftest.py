"""OpenCode takes seconds to start, so most tests share one model server and one opened harness of each kind."""

import os
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from harnesses import Conversation, Harness, create_harness
from tests.conftest import require_agent
from tests.harnesses.agents import AGENTS
from tests.harnesses.permissive import permit_everything
from tests.rig import LM_MODEL, PRICE, ModelServer, model_environment, wait_until


@dataclass
class Stage:
    """A user with permissive settings, whose run folder lies in a git repository and ignores itself."""

    server: ModelServer
    root: Path
    env: dict
    harnesses: dict[str, Harness]

    @property
    def workspace(self):
        return self.root / "project" / "run" / "workspace"

    @property
    def store(self):
        return self.workspace.with_name("store")

    def open(self, name, **options):
        if name in AGENTS:
            require_agent(AGENTS[name].program)
            harness = create_harness(name, AGENTS[name].model, **options)
        else:
            harness = create_harness(name, LM_MODEL, price=PRICE, **options)
        harness.open(self.workspace, self.store)
        self.harnesses[name, repr(options)] = harness
        return harness

    def session(self, name, **options):
        return Conversation(self.harnesses.get((name, repr(options))) or self.open(name, **options))


@pytest.fixture(scope="package")
def shared_stage(tmp_path_factory):
    root = tmp_path_factory.mktemp("stage").resolve()
    with ModelServer() as server:
        stage = Stage(server, root, model_environment(server, root / "home"), {})
        permit_everything(root, stage.workspace)
        yield stage
        for harness in stage.harnesses.values():
            harness.close()


@pytest.fixture
def stage(shared_stage, home):
    server = shared_stage.server
    server.script, server.most_active = "ok", 0
    server.requests.clear()
    server.ledger.clear()
    with mock.patch.dict(os.environ, shared_stage.env):
        yield shared_stage
    wait_until(lambda: server.active == 0, what="the test's requests to end")


@pytest.fixture(params=AGENTS)
def agent(request):
    require_agent(AGENTS[request.param].program)
    return AGENTS[request.param]
