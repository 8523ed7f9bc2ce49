"""The little of a user's Claude Code set-up that a confined agent keeps: login, gateway, provider and model."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harnesses.harness import Billing
from harnesses.programs import Program, not_logged_in, not_ready, read_settings

PROGRAM = Program("claude_code", "Claude Code", "claude", "@anthropic-ai/claude-code", oldest="2.1.358")

_CARRIED_KEYS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "modelOverrides",
    "model",
)
_CARRIED_VARIABLE = re.compile(
    r"(ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|VERTEX|DISABLE_PROMPT)_\w+|(?i:\w+_PROXY)|CLAUDE_CONFIG_DIR"
    r"|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|API_TIMEOUT_MS|MAX_THINKING_TOKENS"
    r"|CLAUDE_CODE_(USE_(BEDROCK|VERTEX|FOUNDRY|MANTLE|GATEWAY\w*|ANTHROPIC_\w+)|SKIP_\w+_AUTH|(OAUTH|CLIENT|PROXY)_\w+"
    r"|CERT_STORE|API_KEY_HELPER_TTL_MS|MAX_(OUTPUT|CONTEXT)_TOKENS|DISABLE_EXPERIMENTAL_BETAS|EXTRA_BODY)"
)
_ALWAYS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",
    # Not 0: only the notice of a retry says how long the provider wants us to wait, and a retry renews a stale login.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    "DISABLE_AUTO_COMPACT": "1",
}


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


@dataclass(frozen=True, slots=True, repr=False)
class Carried:
    env: dict[str, str]
    settings: dict[str, Any]

    @classmethod
    def from_user(cls, api_base: str | None = None) -> "Carried":
        user = read_settings(config_folder() / "settings.json")
        # Other CLAUDE* variables load plugins, or tie the agent to a Claude Code session that started us.
        inherited = {n: v for n, v in os.environ.items() if _carried(n) or not n.startswith(("CLAUDE", "GIT_"))}
        env = inherited | {name: str(value) for name, value in user.get("env", {}).items() if _carried(name)} | _ALWAYS
        if api_base:
            env["ANTHROPIC_BASE_URL"] = api_base.rstrip("/").removesuffix("/v1")
        return cls(env, {key: user[key] for key in _CARRIED_KEYS if key in user})

    @property
    def default_model(self) -> str | None:
        return self.env.get("ANTHROPIC_MODEL") or self.settings.get("model")

    def billing(self, path: str) -> Billing:
        """Raises `SessionError` if there is no login."""
        try:
            status = json.loads(PROGRAM.ask([path, "auth", "status"], self.env))
        except ValueError:
            raise not_ready("Claude Code did not say whether it is logged in: try `claude auth status`") from None
        if not status.get("loggedIn"):
            raise not_logged_in("Claude Code is not logged in: run `claude auth login`, or set ANTHROPIC_API_KEY")
        if (
            status.get("apiKeySource")
            or self.env.get("ANTHROPIC_AUTH_TOKEN")
            or status.get("apiProvider") != "firstParty"
        ):
            return "key"
        return "subscription" if status.get("authMethod") in ("claude.ai", "oauth_token") else "unknown"


def left_behind() -> list[str]:
    """What a confined agent does without, by name."""
    path = config_folder() / "settings.json"
    user = read_settings(path)
    dropped = [key for key in ("hooks", "enabledPlugins", "permissions") if user.get(key)]
    dropped += [f"env.{name}" for name in user.get("env", {}) if not _carried(name)]
    notes = [f"{', '.join(dropped)} in {path}"] if dropped else []
    for project in (Path(".claude/settings.json"), Path(".claude/settings.local.json")):
        settings = {} if project.resolve() == path.resolve() else read_settings(project)
        needed = [key for key in _CARRIED_KEYS if key in settings] + list(filter(_carried, settings.get("env", {})))
        if needed:
            notes.append(f"{', '.join(needed)} in this folder's {project} (move them to {path})")
    return notes


def _carried(variable: str) -> bool:
    return bool(_CARRIED_VARIABLE.fullmatch(variable))
