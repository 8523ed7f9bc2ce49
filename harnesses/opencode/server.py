"""One password-protected `opencode serve`, and the events that it reports."""

import json
import queue
import re
import secrets
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from harnesses.errors import SessionError
from harnesses.failures import NOTHING_BILLED
from harnesses.limits import TurnLimits
from harnesses.lines import json_objects, split_lines
from harnesses.opencode.settings import confined_environment, confined_settings
from harnesses.programs import not_ready
from harnesses.redaction import secrets_in
from harnesses.supervisor import ProcessGroup
from harnesses.turns import Watch

START_SECONDS = 120
ANSWER_SECONDS = 60
"""OpenCode sends a heartbeat every 10 s, so this much silence means that it hangs."""

Inbox = queue.Queue[Mapping[str, Any] | SessionError]


class Server:
    """Its database is private and temporary. What must last is in the run's records."""

    def __init__(
        self, program: str, workspace: Path, settings: Mapping[str, Any], system_prompt: str, params: Mapping[str, Any]
    ) -> None:
        self.program, self.workspace = program, workspace
        self.agent = f"reflector-{secrets.token_hex(4)}"
        self.group = ProcessGroup()
        self.alive = True
        self._inboxes: dict[str, Inbox] = {}
        # A connection that the server closes just as we reuse it would look like the server's death.
        self._client = httpx.Client(trust_env=False, timeout=ANSWER_SECONDS, headers={"connection": "close"})
        try:
            # In a file, because OpenCode expands {env:...} and {file:...} in its settings.
            prompt = f"{{file:{self.group.write('system.txt', system_prompt)}}}"
            password = secrets.token_urlsafe(24)
            confined = {**settings, **confined_settings(self.agent, {**params, "prompt": prompt})}
            self.env = confined_environment(self.group.folder, confined, password)
            self.secrets = [password, *secrets_in(settings)]
            self._client.auth = ("opencode", password)
            self._start()
        except BaseException:
            self.stop()
            raise

    def call(self, method: str, route: str, body: Any = None, timeout: float = ANSWER_SECONDS) -> Any:
        content = None if body is None else json.dumps(body)
        headers = {"content-type": "application/json"}
        try:
            response = self._client.request(method, self.url + route, content=content, headers=headers, timeout=timeout)
        # RuntimeError is how httpx says that another thread has closed the client.
        except (httpx.TransportError, RuntimeError) as error:
            self.stop()
            raise SessionError("unavailable", f"OpenCode stopped answering: {error}", usage=NOTHING_BILLED) from error
        if response.is_error:
            message = f"OpenCode answered {response.status_code}: {response.text}"
            raise SessionError("setup" if response.status_code == 400 else "unavailable", message, usage=NOTHING_BILLED)
        return response.json() if response.content else None

    @contextmanager
    def events_of(self, session: str) -> Iterator[Inbox]:
        inbox = self._inboxes[session] = Inbox()
        try:
            yield inbox
        finally:
            del self._inboxes[session]

    @property
    def state(self) -> str:
        return "busy" if self._inboxes else "idle"

    def stop(self) -> None:
        self.alive = False
        self.group.close()
        self._client.close()

    def _start(self) -> None:
        command = [self.program, "serve", "--hostname", "127.0.0.1", "--port", "0"]
        self._child = self.group.start(command, self.env, self.workspace)
        starting = TurnLimits(Watch(), START_SECONDS)
        listening = threading.Event()
        lines = split_lines(self._child.output(lambda: None if listening.is_set() else starting.check()))
        address = next(filter(None, (re.search(rb"listening on (http://\S+)", line) for line in lines)), None)
        if address is None:
            raise not_ready(f"OpenCode {self._child.last_words(self.secrets)}")
        listening.set()
        self.url = address[1].decode()
        threading.Thread(target=deque, args=(lines, 0), name="opencode-output", daemon=True).start()
        root = self.call("GET", "/path", timeout=START_SECONDS)["worktree"]
        if root not in ("/", str(self.workspace)):
            raise not_ready(f"OpenCode could read all of {root}, not only {self.workspace}")
        with self.events_of("") as inbox:
            threading.Thread(target=self._listen, name="opencode-events", daemon=True).start()
            if isinstance(first := starting.next_from(inbox), SessionError):
                raise first

    def _listen(self) -> None:
        with (
            suppress(httpx.HTTPError, SessionError, RuntimeError),
            self._client.stream("GET", f"{self.url}/event") as feed,
        ):
            for event in json_objects(line.removeprefix(b"data:") for line in split_lines(feed.iter_bytes())):
                if inbox := self._inboxes.get(event.get("properties", {}).get("sessionID", "")):
                    inbox.put(event)
        self.alive = False
        last_words = self._child.last_words(self.secrets)
        self.stop()
        for inbox in list(self._inboxes.values()):
            inbox.put(SessionError("unavailable", f"OpenCode {last_words}"))
