"""Which agents, logins and provider keys this machine has. No key's value leaves this module."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from harnesses.claude_code import settings as claude_code
from harnesses.errors import SessionError
from harnesses.harness import Billing
from harnesses.opencode import settings as opencode
from harnesses.programs import Program, not_logged_in


@dataclass(frozen=True, slots=True)
class ProviderKey:
    provider: str
    variable: str
    model: str
    """A litellm name that this key serves, to start from."""


KNOWN_KEYS = (
    ProviderKey("Anthropic", "ANTHROPIC_API_KEY", "anthropic/claude-sonnet-4-6"),
    ProviderKey("OpenAI", "OPENAI_API_KEY", "openai/gpt-4.1-mini"),
    ProviderKey("Google", "GEMINI_API_KEY", "gemini/gemini-flash-latest"),
    ProviderKey("OpenRouter", "OPENROUTER_API_KEY", "openrouter/deepseek/deepseek-v4-flash"),
    ProviderKey("DeepSeek", "DEEPSEEK_API_KEY", "deepseek/deepseek-chat"),
    ProviderKey("Groq", "GROQ_API_KEY", "groq/openai/gpt-oss-120b"),
    ProviderKey("Mistral", "MISTRAL_API_KEY", "mistral/mistral-large-latest"),
)


@dataclass(frozen=True, slots=True)
class FoundAgent:
    harness: str
    title: str
    path: str | None = None
    version: str | None = None
    billing: Billing = "unknown"
    problem: str | None = None
    """Why it cannot be used, and what to do about that."""
    notes: tuple[str, ...] = ()

    @property
    def ready(self) -> bool:
        return self.problem is None


def find_provider_keys() -> list[ProviderKey]:
    return [key for key in KNOWN_KEYS if os.environ.get(key.variable)]


def find_agents() -> list[FoundAgent]:
    """Runs each program, which takes about a second."""
    with ThreadPoolExecutor() as threads:
        found = [
            threads.submit(_examine, claude_code.PROGRAM, _claude_code_billing, _claude_code_notes),
            threads.submit(_examine, opencode.PROGRAM, _opencode_billing, _opencode_notes),
        ]
    return [agent.result() for agent in found]


def _examine(program: Program, billing: Callable[[str], Billing], notes: Callable[[], list[str]]) -> FoundAgent:
    found = FoundAgent(program.harness, program.title)
    try:
        found = replace(found, path=(path := program.locate()))
        found = replace(found, version=(version := program.version(path)))
        program.require_recent(version)
        found = replace(found, notes=tuple(notes()))
        return replace(found, billing=billing(path))
    except SessionError as error:
        return replace(found, problem=str(error))


def _claude_code_billing(path: str) -> Billing:
    return claude_code.Carried.from_user().billing(path)


def _claude_code_notes() -> list[str]:
    return [f"Not carried over: {setting}" for setting in claude_code.left_behind()]


def _opencode_billing(path: str) -> Billing:
    """From files alone: only a running server knows every provider, and a run asks it."""
    settings, logins = opencode.carried_settings(), opencode.logins()
    keys = find_provider_keys() or os.environ.get("OPENCODE_API_KEY")
    if not (logins or keys or settings.get("provider") or settings.get("model")):
        raise not_logged_in(opencode.NO_LOGIN)
    if billing := logins.get(settings.get("model", "").partition("/")[0]):
        return billing
    kinds = set(logins.values())
    if keys:
        kinds.add("key")
    return kinds.pop() if len(kinds) == 1 else "unknown"


def _opencode_notes() -> list[str]:
    notes = [f"Not carried over: {setting}" for setting in opencode.left_behind()]
    return (
        notes if shutil.which("rg") else [*notes, "ripgrep is not on PATH: OpenCode downloads it at its first search"]
    )
