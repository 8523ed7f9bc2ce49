"""Claude Code: one short-lived process for each turn, forked from the transcript of the turn before."""

import functools
import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harnesses.agent import Agent, NativeTurn
from harnesses.claude_code.settings import PROGRAM, Carried, config_folder
from harnesses.claude_code.stream import ClaudeStream
from harnesses.errors import SessionError
from harnesses.harness import AgentProcess
from harnesses.limits import TurnLimits
from harnesses.lines import json_objects, split_lines
from harnesses.prices import Price, listed_price
from harnesses.records import Entries, Transcript
from harnesses.redaction import secrets_in
from harnesses.supervisor import ProcessGroup
from harnesses.terminal import hand_over
from harnesses.turns import Content

# Needed on every launch: a resumed session does not remember them.
_CONFINED = "--restricted --safe-mode --strict-mcp-config --permission-mode dontAsk --tools Read,Grep,Glob"
_PIPED = "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages"
_SMALLEST_CONTEXT = 200_000


class ClaudeCode(Agent):
    name = PROGRAM.harness
    accepted_params = ("effort",)
    _context_limit = _SMALLEST_CONTEXT

    def context_limit(self) -> int:
        return self._context_limit

    def processes(self) -> list[AgentProcess]:
        return [process for group in list(self._groups) for process in group.processes("busy")]

    @functools.cached_property
    def _groups(self) -> set[ProcessGroup]:
        return set()

    def _prepare(self) -> None:
        self._program = PROGRAM.locate()
        PROGRAM.require_recent(PROGRAM.version(self._program))
        self._carried = Carried.from_user(self.api_base)
        self._secrets = list(secrets_in(self._carried.env))
        self.billing = self._carried.billing(self._program)
        self._config_folder = config_folder()
        self.model = self.model or self._carried.default_model

    def _list_price(self) -> Price | None:
        """An alias, or a model newer than the list, is estimated at its family's latest price."""
        model = (self.model or "opus").replace("default", "opus")
        family = re.match(r"(?:.*claude-)?(haiku|sonnet|opus|fable)", model)
        return listed_price(model) or (listed_price(f"claude-{family[1]}-latest") if family else None)

    def _stop_processes(self) -> None:
        for group in list(self._groups):
            group.close()

    def _take_turn(self, before: Transcript | None, content: Content, limits: TurnLimits) -> NativeTurn:
        # Without `client_composed`, "@path" in a prompt inlines that file and a leading "/clear" runs as a command.
        prompt = {"type": "user", "message": {"role": "user", "content": _blocks(content)}, "client_composed": True}
        stream = ClaudeStream()
        with self._session() as (group, session):
            command = [*self._command(group, session, before.entries if before else []), *self._turn_options(before)]
            stdin = group.write("prompt.jsonl", json.dumps(prompt) + "\n")
            child = group.start(command, self._env(group), self.workspace, stdin)
            with closing(child.output(limits.check)) as output:
                for event in json_objects(split_lines(output)):
                    for delta in stream.feed(event):
                        limits.show(delta)
            if stream.result is None:
                raise SessionError("unavailable", f"Claude Code {child.last_words(self._secrets)}")
            stream.raise_for_failure(stream.result)
            entries = _added_entries(self._transcripts(session), before, stream.last_uuid)
        self._context_limit = stream.context_limit or self._context_limit
        return NativeTurn(stream.reply, stream.usage, stream.truncated, entries)

    def _interact(self, before: Transcript | None, opening: str) -> None:
        with self._session() as (group, session):
            entries = before.entries if before else [_user_entry(opening)] if opening else []
            hand_over(self._command(group, session, entries), self._env(group), self.workspace)

    @contextmanager
    def _session(self) -> Iterator[tuple[ProcessGroup, str]]:
        group, session = ProcessGroup(), str(uuid.uuid4())
        self._groups.add(group)
        try:
            yield group, session
        finally:
            group.close()
            self._groups.discard(group)
            # Each fork is a whole copy of its history, and would bury the user's own sessions.
            for transcript in self._transcripts(session):
                transcript.unlink(missing_ok=True)
                shutil.rmtree(transcript.with_suffix(""), ignore_errors=True)

    def _transcripts(self, session: str) -> list[Path]:
        return list(self._config_folder.glob(f"projects/*/{session}.jsonl"))

    def _command(self, group: ProcessGroup, session: str, history: Entries) -> list[str]:
        options = {
            "--settings": group.write("settings.json", json.dumps(self._carried.settings)),
            "--system-prompt-file": group.write("system.txt", self.system_prompt),
            "--system-prompt-snapshot": "off",
            "--session-id": session,
            "--model": self.model,
            "--effort": self.params.get("effort"),
        }
        command = [self._program, *_CONFINED.split(), *_flags(options)]
        if history:
            transcript = group.write("history.jsonl", "".join(json.dumps(entry) + "\n" for entry in history))
            command += ["--resume", str(transcript), "--fork-session"]
        return command

    def _turn_options(self, before: Transcript | None) -> list[str]:
        options = {
            "--resume-session-at": before and before.entries[-1]["uuid"],
            "--thinking-display": "summarized",
            "--max-turns": self.max_steps,
            "--max-budget-usd": self.max_budget_usd,
        }
        return [*_PIPED.split(), *_flags(options)]

    def _env(self, group: ProcessGroup) -> dict[str, str]:
        return self._carried.env | {"CLAUDE_CODE_TMPDIR": str(group.folder)}


def _flags(options: dict[str, Any]) -> list[str]:
    return [f"{flag}={value}" for flag, value in options.items() if value is not None]


def _blocks(content: Content) -> Content:
    return content if isinstance(content, str) else [_block(part) for part in content]


def _block(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    url = part["image_url"]["url"]
    if inline := re.match(r"data:([^;,]+);base64,", url):
        return {"type": "image", "source": {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _user_entry(text: str) -> dict[str, Any]:
    return {
        "type": "user",
        "uuid": str(uuid.uuid4()),
        "parentUuid": None,
        "isSidechain": False,
        "sessionId": str(uuid.uuid4()),
        "timestamp": datetime.now(UTC).isoformat(),
        "message": {"role": "user", "content": text},
    }


def _added_entries(transcripts: list[Path], before: Transcript | None, last_uuid: str | None) -> Entries:
    """The messages that this turn added. Rows without a uuid are bookkeeping, among them whole copies of requests."""
    known = {entry["uuid"] for entry in before.entries} if before else set()
    added = []
    for transcript in transcripts:
        for row in json_objects(split_lines([transcript.read_bytes()])):
            if "uuid" in row and row["uuid"] not in known:
                added.append(row)
                if row["uuid"] == last_uuid:
                    return added
    return []
