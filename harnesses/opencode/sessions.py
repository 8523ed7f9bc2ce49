"""A server's sessions. Each holds the conversation up to one record and is only ever forked."""

import json
import secrets
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any

from harnesses.agent import TranscriptRejected
from harnesses.errors import SessionError
from harnesses.limits import TurnLimits
from harnesses.opencode.server import Server
from harnesses.opencode.settings import PROGRAM
from harnesses.records import Entries, Transcript

KEPT_SESSIONS = 128
"""A fork copies its whole history, so only the sessions used last stay in the database."""
_ABORT_SECONDS = 10
_IDS = {"id", "parentID", "messageID"}
_ORDERED_ID_CHARACTERS = 16


class Sessions:
    def __init__(self, server: Server) -> None:
        self.server = server
        self._by_record: OrderedDict[str, str] = OrderedDict()
        self._listing = threading.Lock()
        self._importing = threading.Lock()

    def fork(self, before: Transcript | None, limits: TurnLimits) -> str:
        if before is None:
            return str(self.server.call("POST", "/session", {})["id"])
        session = self._find(before.record) or self._restore(before, limits)
        return str(self.server.call("POST", f"/session/{session}/fork", {})["id"])

    def keep(self, record: str, session: str) -> None:
        with self._listing:
            self._by_record[record] = session
            evicted = [self._by_record.pop(oldest) for oldest in list(self._by_record)[:-KEPT_SESSIONS]]
        for unused in evicted:
            self.discard(unused)

    def discard(self, session: str) -> None:
        """Hanging up does not end a turn. A server that will not abort it is stopped."""
        with suppress(SessionError):
            self.server.call("POST", f"/session/{session}/abort", timeout=_ABORT_SECONDS)
            self.server.call("DELETE", f"/session/{session}")

    def _find(self, record: str) -> str | None:
        with self._listing:
            if record in self._by_record:
                self._by_record.move_to_end(record)
            return self._by_record.get(record)

    def _restore(self, transcript: Transcript, limits: TurnLimits) -> str:
        server = self.server
        with self._importing:
            if session := self._find(transcript.record):
                return session
            session = f"ses_{secrets.token_hex(13)}"
            try:
                export = _as_export(session, transcript.entries, server.agent)
            except (KeyError, TypeError) as error:
                raise TranscriptRejected from error
            path = server.group.write("import.json", json.dumps(export))
            child = server.group.start([server.program, "import", str(path)], server.env, server.workspace)
            try:
                imported = session.encode() in b"".join(child.output(limits.check))
            finally:
                child.process.kill()
                child.process.wait()
            if not imported:
                raise TranscriptRejected
            self.keep(transcript.record, session)
            return session


def _as_export(session: str, messages: Entries, agent: str) -> dict[str, Any]:
    """An import skips ids that the database has, so they get new endings. Their beginnings give their order."""
    ending = secrets.token_hex(7)

    def renamed(item: dict[str, Any]) -> dict[str, Any]:
        ids = {key: item[key][:_ORDERED_ID_CHARACTERS] + ending for key in item.keys() & _IDS}
        return {**item, **ids, "sessionID": session}

    now = int(time.time() * 1000)
    info = {"id": session, "slug": "restored", "title": "Restored", "version": PROGRAM.oldest}
    return {
        "info": {**info, "time": {"created": now, "updated": now}},
        "messages": [
            {"info": {**renamed(message["info"]), "agent": agent}, "parts": list(map(renamed, message["parts"]))}
            for message in messages
        ],
    }
