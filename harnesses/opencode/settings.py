"""The little of a user's OpenCode set-up that a confined agent keeps: logins, providers and the model."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from harnesses.harness import Billing
from harnesses.programs import Program, parse_settings, read_settings

PROGRAM = Program("opencode", "OpenCode", "opencode", "opencode-ai", oldest="1.19.5")
NO_LOGIN = "OpenCode has no provider: run `opencode auth login`, or set a provider's key"

_CARRIED_KEYS = ("provider", "enabled_providers", "disabled_providers", "model")
_CARRIED_VARIABLES = re.compile(r"OPENCODE_(API_KEY|AUTH_CONTENT|CONSOLE_TOKEN|MODELS_\w+|DISABLE_MODELS_FETCH)")
_SWITCHES = (
    "OPENCODE_PURE",
    "OPENCODE_DISABLE_AUTOUPDATE",
    "OPENCODE_DISABLE_PROJECT_CONFIG",
    "OPENCODE_DISABLE_CLAUDE_CODE",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS",
    "OPENCODE_DISABLE_LSP_DOWNLOAD",
    "OPENCODE_DISABLE_FFF",
    "OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER",
)
_NAMES = ("opencode.json", "opencode.jsonc")


def carried_settings() -> dict[str, Any]:
    carried: dict[str, Any] = {}
    for _, settings in _user_settings():
        carried = merged(carried, {key: settings[key] for key in _CARRIED_KEYS if key in settings})
    match read_settings(_own_folder("XDG_STATE_HOME", ".local/state") / "model.json"):
        case {"recent": [{"providerID": provider, "modelID": model}, *_]}:
            carried.setdefault("model", f"{provider}/{model}")
    return carried


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    nested = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return {**base, **changes, **nested}


def logins() -> dict[str, Billing]:
    stored = read_settings(_data_folder() / "auth.json")
    return {provider: "subscription" if login.get("type") == "oauth" else "key" for provider, login in stored.items()}


def confined_settings(agent: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Rules sit on the agent: those of a session are lost when it is forked. There is no "ask", which would block."""
    # OpenCode lets every agent read the long tool outputs of the user's other sessions, unless denied in these words.
    outside = {"*": "deny", str(_data_folder() / "tool-output" / "*"): "deny"}
    permission = {"*": "deny", "read": "allow", "grep": "allow", "glob": "allow", "external_directory": outside}
    built_in = {name: {"disable": True} for name in ("title", "build", "plan", "general", "explore")}
    return {
        "default_agent": agent,
        "agent": {**built_in, agent: {**options, "mode": "primary", "permission": permission}},
        "compaction": {"auto": False, "prune": False},
        "snapshot": False,
        "share": "disabled",
        "formatter": False,
        "lsp": False,
    }


def confined_environment(folder: Path, settings: Mapping[str, Any], password: str) -> dict[str, str]:
    inherited = {
        name: value
        for name, value in os.environ.items()
        if _CARRIED_VARIABLES.fullmatch(name) or not name.startswith(("OPENCODE", "GIT_"))
    }
    return {
        **inherited,
        **dict.fromkeys(_SWITCHES, "1"),
        # No switch stops plugins in the settings folder or in ~/.opencode from running, so both are empty here.
        "XDG_CONFIG_HOME": str(folder / "config"),
        "OPENCODE_TEST_HOME": str(folder),
        "XDG_STATE_HOME": str(folder / "state"),
        "OPENCODE_DB": str(folder / "sessions.db"),
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_SERVER_PASSWORD": password,
        "OPENCODE_LOG_LEVEL": "WARN",
        "npm_config_offline": "true",
    }


def left_behind() -> list[str]:
    """What a confined agent does without, by name."""
    notes = []
    for source, settings in _user_settings():
        if dropped := [key for key in ("plugin", "mcp", "instructions", "permission", "agent") if settings.get(key)]:
            warning = " (nor is a login that a plugin provides)" if "plugin" in dropped else ""
            notes.append(f"{', '.join(dropped)} in {source}{warning}")
    for name in _NAMES:
        if needed := [key for key in _CARRIED_KEYS if key in read_settings(Path(name))]:
            notes.append(f"{', '.join(needed)} in this folder's {name} (set OPENCODE_CONFIG to that file to use them)")
    return notes


def _own_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "opencode"


def _data_folder() -> Path:
    return _own_folder("XDG_DATA_HOME", ".local/share")


def _user_settings() -> Iterator[tuple[str, dict[str, Any]]]:
    """In OpenCode's own order, in which later ones win."""
    paths = [_own_folder("XDG_CONFIG_HOME", ".config") / name for name in ("config.json", *_NAMES)]
    paths += [Path(named) for named in [os.environ.get("OPENCODE_CONFIG")] if named]
    folders = [Path.home() / ".opencode", os.environ.get("OPENCODE_CONFIG_DIR")]
    paths += [Path(folder, name) for folder in folders if folder for name in _NAMES]
    for path in paths:
        yield str(path), _with_absolute_files(read_settings(path), path.absolute().parent)
    inline = "OPENCODE_CONFIG_CONTENT"
    yield inline, _with_absolute_files(parse_settings(os.environ.get(inline, ""), inline), Path.cwd())


def _with_absolute_files(value: Any, folder: Path) -> Any:
    """`{file:key.txt}` is relative to the settings that it stands in."""
    if isinstance(value, dict):
        return {key: _with_absolute_files(inner, folder) for key, inner in value.items()}
    if isinstance(value, str):
        return re.sub(r"\{file:([^}]+)}", lambda found: f"{{file:{folder / Path(found[1]).expanduser()}}}", value)
    return value
