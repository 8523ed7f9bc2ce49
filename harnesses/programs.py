"""Finding an agent's program and reading its settings, without spending anything."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harnesses.errors import SessionError
from harnesses.failures import NOTHING_BILLED
from harnesses.redaction import safe_line

_PATIENCE_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Program:
    harness: str
    title: str
    command: str
    package: str
    oldest: str
    """The version whose confinement was tested. Older ones are refused."""

    def locate(self) -> str:
        if path := shutil.which(self.command):
            return str(Path(path).absolute())
        raise not_ready(f"{self.title} is not installed (no `{self.command}` on PATH): npm install -g {self.package}")

    def version(self, path: str) -> str:
        if found := re.search(r"\d+\.\d+\.\d+", self.ask([path, "--version"])):
            return found[0]
        raise not_ready(f"{path} does not report a version: reinstall it with npm install -g {self.package}")

    def require_recent(self, version: str) -> None:
        if _numbers(version) < _numbers(self.oldest):
            advice = f"npm install -g {self.package}@latest"
            raise not_ready(f"{self.title} {version} is too old ({self.oldest} or later is needed): {advice}")

    def ask(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> str:
        """The output of a quick command, run where no project's settings apply."""
        try:
            with tempfile.TemporaryDirectory() as nowhere:
                done = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    env=env,
                    cwd=nowhere,
                    timeout=_PATIENCE_SECONDS,
                )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise not_ready(f"{self.title} could not be run: {error}") from error
        return done.stdout.decode(errors="replace")


def not_ready(message: str) -> SessionError:
    return SessionError("setup", safe_line(message), usage=NOTHING_BILLED)


def not_logged_in(message: str) -> SessionError:
    return SessionError("auth", message, usage=NOTHING_BILLED)


def read_settings(path: Path) -> dict[str, Any]:
    """A damaged file is an error, since skipping it could bypass the gateway that it names."""
    try:
        return parse_settings(path.read_text(encoding="utf-8"), str(path))
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError) as error:
        raise not_ready(f"{path} cannot be read: {error}") from error


def parse_settings(text: str, source: str) -> dict[str, Any]:
    import json5

    try:
        settings = json5.loads(text.strip() or "{}")
    except ValueError as error:
        raise not_ready(f"{source} is not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise not_ready(f"{source} does not hold a JSON object")
    return settings


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
