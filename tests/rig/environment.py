"""Environments built from nothing, so that no test can reach this machine's keys, logins or agents."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.rig.server import OPENCODE_MODEL, PRICE

ROOT = Path(__file__).parents[2]
AGENTS_BIN = ROOT / ".agents" / "node_modules" / ".bin"
DUMMY_KEY = "sk-dummy-key-for-the-loopback-server"

_KEPT = ("CI", "LANG", "TMPDIR", "USER", "LOGNAME", "PYTHONHASHSEED", "PYTHONPYCACHEPREFIX", "TEXTUAL_SNAPSHOT_TEMPDIR")
_AGENTS = {"claude", "opencode"}
_OFFLINE = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # in any other mode litellm loads the nearest .env file
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "npm_config_offline": "true",
}


def _link_system_programs(folder):
    """The system's folders cannot go on PATH themselves: an agent may be installed there."""
    programs = {path.name: path for system in ("/usr/bin", "/bin") for path in Path(system).iterdir()}
    programs |= {name: Path(found).resolve() for name in ("git", "node", "npm") if (found := shutil.which(name))}
    # OpenCode downloads ripgrep unless it is on PATH. Claude Code's program is ripgrep when it runs under that name.
    programs["rg"] = AGENTS_BIN / "claude"
    folder.mkdir(parents=True)
    for name in programs.keys() - _AGENTS:
        (folder / name).symlink_to(programs[name])


def bare_environment(scratch):
    """A scratch HOME and a PATH of this Python, the project's agents and the system's tools. It has no keys."""
    _link_system_programs(scratch / "bin")
    (scratch / "home").mkdir()
    kept = {name: value for name, value in os.environ.items() if name in _KEPT or name.startswith("PYTEST_")}
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, AGENTS_BIN, scratch / "bin")))
    return kept | _OFFLINE | {"HOME": str(scratch / "home"), "PATH": path, "TERM": "xterm-256color"}


def model_environment(server, home):
    """The variables, and the OpenCode settings under `home`, that send every harness to `server`."""
    provider, model = OPENCODE_MODEL.split("/")
    description = {
        "limit": {"context": 200_000, "output": 8000},
        "cost": {"input": PRICE["input"], "output": PRICE["output"], "cache_read": PRICE["cached"]},
        "modalities": {"input": ["text", "image"], "output": ["text"]},
    }
    gateway = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": server.api_base, "apiKey": "{env:OPENAI_API_KEY}"},
        "models": {model: description},
    }
    settings = Path(home) / ".config" / "opencode" / "opencode.json"
    settings.parent.mkdir(parents=True, exist_ok=True)
    config = {"model": OPENCODE_MODEL, "enabled_providers": [provider], "provider": {provider: gateway}}
    settings.write_text(json.dumps(config))
    return {
        "HOME": str(home),
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BASE_URL": server.url,
        "OPENAI_API_KEY": DUMMY_KEY,
        "OPENAI_BASE_URL": server.api_base,
    }
