"""The two agents' names for the same things."""

from dataclasses import dataclass

import psutil
import pytest

from harnesses import SessionError
from tests.rig import CLAUDE_MODEL, OPENCODE_MODEL, Reply, ToolCall


@dataclass(frozen=True)
class AgentFacts:
    name: str
    program: str
    model: str

    def call(self, tool, **arguments):
        if self.name == "claude_code":
            return ToolCall(tool.title(), arguments)
        return ToolCall(tool, {name.replace("file_path", "filePath"): value for name, value in arguments.items()})

    def reading(self, path, text=""):
        return Reply(text, tool_calls=[self.call("read", file_path=str(path))])


AGENTS = {
    "claude_code": AgentFacts("claude_code", "claude", CLAUDE_MODEL),
    "opencode": AgentFacts("opencode", "opencode", OPENCODE_MODEL),
}


def failure(action, *arguments):
    with pytest.raises(SessionError) as caught:
        action(*arguments)
    return caught.value


def said(request):
    """The messages of a request, without the notes that Claude Code puts before a prompt."""
    return [text.rpartition("</system-reminder>")[2].strip() for _, text in request.messages]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
