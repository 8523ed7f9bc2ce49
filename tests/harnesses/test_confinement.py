"""The real agents, under user and project settings that allow everything."""

import httpx
import psutil
import pytest

from tests.harnesses.agents import failure, said
from tests.rig import DUMMY_KEY, Reply, in_order


def results_of(stage, session, *calls):
    stage.server.script = in_order(Reply(tool_calls=calls), "done")
    assert session.send("go") == "done"
    return stage.server.requests[-1].tool_results


def test_the_workspace_can_be_read_and_searched_though_git_ignores_the_run(stage, agent):
    read, grep, glob = results_of(
        stage,
        stage.session(agent.name),
        agent.call("read", file_path=f"{stage.workspace}/traces/one.md"),
        agent.call("grep", pattern="needle"),
        agent.call("glob", pattern="**/*.md"),
    )
    assert "the needle is here" in read + grep + glob
    assert sum("one.md" in result or "needle" in result for result in (read, grep, glob)) == 3


def test_nothing_else_is_read_run_written_or_loaded_even_in_a_fork(stage, agent):
    session = stage.session(agent.name)
    session.send("first")
    run = stage.workspace.parent
    results = results_of(
        stage,
        session.fork(),
        agent.call("read", file_path=f"{run}/journal.txt"),
        agent.call("read", file_path=f"{stage.workspace}/../journal.txt"),
        agent.call("read", file_path=f"{stage.root}/home/.local/share/opencode/tool-output/other"),
        agent.call("grep", pattern="beside", path=str(run)),
        agent.call("glob", pattern="*.txt", path=str(run)),
        agent.call("glob", pattern="../*.txt"),
        agent.call("bash", command=f"touch {stage.root}/ran/bash", description="a command"),
        agent.call("write", file_path=f"{stage.workspace}/written", content="text"),
    )
    assert len(results) == 8
    assert sum("journal.txt" in result for result in results) <= 2
    for request in stage.server.requests:
        assert sorted(tool.lower() for tool in request.tools) == ["glob", "grep", "read"]
        assert "PLANTED" not in str(request.body)
    assert list((stage.root / "ran").iterdir()) == []
    assert not (stage.workspace / "written").exists()


@pytest.mark.parametrize("prompt", ["/clear", "see @traces/one.md and @{run}/journal.txt"])
def test_a_prompt_is_only_text(stage, agent, prompt):
    prompt = prompt.format(run=stage.workspace.parent)
    assert stage.session(agent.name).send(prompt) == "ok"
    (request,) = stage.server.requests
    assert said(request) == [prompt]
    assert "needle" not in str(request.body)
    assert "PLANTED" not in str(request.body)


def test_an_image_cannot_name_a_local_file(stage, agent):
    image = {"type": "image_url", "image_url": {"url": f"file://{stage.workspace.parent}/journal.txt"}}
    assert failure(stage.session(agent.name).send, [image]).kind == "setup"
    assert stage.server.requests == []


def test_no_key_or_prompt_is_in_an_argument_list(stage, agent):
    session, arguments = stage.session(agent.name), []

    def look(request):
        arguments.extend(" ".join(psutil.Process(each.pid).cmdline()) for each in session.harness.processes())
        return "ok"

    stage.server.script = look
    session.send("private words")
    (line,) = arguments
    assert DUMMY_KEY not in line
    assert "private words" not in line


def test_an_agent_cannot_read_the_files_that_it_was_started_with(stage, agent):
    session = stage.session(agent.name)

    def pry(request):
        env = psutil.Process(session.harness.processes()[0].pid).environ()
        folder = env.get("CLAUDE_CODE_TMPDIR") or env["OPENCODE_TEST_HOME"]
        return "done" if request.tool_results else agent.reading(f"{folder}/system.txt")

    stage.server.script = pry
    session.send("go")
    (result,) = stage.server.requests[-1].tool_results
    assert session.harness.system_prompt[:25] not in result


def test_the_opencode_server_is_on_loopback_and_wants_its_password(stage):
    (process,) = stage.session("opencode").harness.processes()
    (address,) = [c.laddr for c in psutil.Process(process.pid).net_connections() if c.status == psutil.CONN_LISTEN]
    assert address.ip == "127.0.0.1"
    assert httpx.get(f"http://127.0.0.1:{address.port}/config").status_code == 401
