"""A scriptable model server and a clean environment. `tests/conftest.py` shows how to use them."""

from tests.rig.environment import AGENTS_BIN, DUMMY_KEY, bare_environment, model_environment
from tests.rig.exchange import Reply, Request, ToolCall
from tests.rig.server import CLAUDE_MODEL, LM_MODEL, OPENCODE_MODEL, PRICE, ModelServer, in_order
from tests.rig.waiting import wait_until

__all__ = [
    "AGENTS_BIN",
    "CLAUDE_MODEL",
    "DUMMY_KEY",
    "LM_MODEL",
    "OPENCODE_MODEL",
    "PRICE",
    "ModelServer",
    "Reply",
    "Request",
    "ToolCall",
    "bare_environment",
    "in_order",
    "model_environment",
    "wait_until",
]
