"""OpenCode: one server for the run, and a native fork for each turn."""

import json
import mimetypes
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from harnesses.agent import Agent, NativeTurn
from harnesses.errors import SessionError
from harnesses.harness import AgentProcess
from harnesses.limits import TurnLimits
from harnesses.opencode.server import START_SECONDS, Server
from harnesses.opencode.sessions import Sessions
from harnesses.opencode.settings import NO_LOGIN, PROGRAM, carried_settings, logins, merged
from harnesses.opencode.stream import OpenCodeStream
from harnesses.prices import Price
from harnesses.programs import not_logged_in, not_ready
from harnesses.records import Transcript
from harnesses.redaction import safe_line, secrets_in
from harnesses.terminal import hand_over
from harnesses.turns import Content, Watch, parts_of


class _SharedServer:
    """Reflectors of one run that differ only in their model share a server. One that has died is started again."""

    def __init__(self, start: Callable[[], Server]) -> None:
        self.users: weakref.WeakSet[OpenCode] = weakref.WeakSet()
        self.current: Sessions | None = None
        self._start = start
        self._starting = threading.Lock()

    def sessions(self, user: "OpenCode") -> Sessions:
        with self._starting:
            self.users.add(user)
            if self.current is None or not self.current.server.alive:
                self.current = Sessions(self._start())
                weakref.finalize(self.current, self.current.server.stop)
            return self.current

    def leave(self, user: "OpenCode") -> None:
        with self._starting:
            self.users.discard(user)
            if self.current and not self.users:
                self.current.server.stop()


_servers: weakref.WeakValueDictionary[str, _SharedServer] = weakref.WeakValueDictionary()


class OpenCode(Agent):
    name = PROGRAM.harness
    accepted_params = ("temperature", "top_p", "variant", "options")
    _shared: _SharedServer | None = None
    _price: Price | None = None
    _context_limit: int | None = None

    def context_limit(self) -> int | None:
        return self._context_limit

    def processes(self) -> list[AgentProcess]:
        sessions = self._shared.current if self._shared else None
        return sessions.server.group.processes(sessions.server.state) if sessions else []

    def _prepare(self) -> None:
        self._stop_processes()
        program, settings = PROGRAM.locate(), self._settings()
        launch = (program, self.workspace, settings, self.system_prompt, self.params)
        self._shared = _servers.setdefault(json.dumps(launch, default=str), _SharedServer(lambda: Server(*launch)))
        self._secrets = list(secrets_in(settings))
        try:
            server = self._sessions().server
            PROGRAM.require_recent(server.call("GET", "/global/health")["version"])
            self._choose_model(server.call("GET", "/config/providers"), settings)
        except SessionError as error:
            self._stop_processes()
            raise SessionError(error.kind, safe_line(str(error), self._secrets), usage=error.usage) from None

    def _settings(self) -> dict[str, Any]:
        settings = carried_settings()
        if not self.api_base:
            return settings
        provider, _, model = (self.model or settings.get("model", "")).partition("/")
        if not model:
            raise not_ready("With api_base, OpenCode needs a model written as PROVIDER/MODEL, such as local/qwen3")
        gateway = {provider: {"options": {"baseURL": self.api_base}, "models": {model: {}}}}
        return merged(settings, {"provider": gateway, "enabled_providers": [provider]})

    def _choose_model(self, catalogue: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        providers = {provider["id"]: provider for provider in catalogue["providers"]}
        # OpenCode's free public models need no login, and nobody's data should go there unasked.
        own = [name for name, provider in providers.items() if provider["options"].get("apiKey") != "public"]
        wanted = self.model or settings.get("model") or next((f"{p}/{catalogue['default'][p]}" for p in own), None)
        if wanted is None:
            raise not_logged_in(NO_LOGIN)
        name, _, model = wanted.partition("/")
        if model and name not in providers:
            raise not_logged_in(f"OpenCode has no login for {name}: run `opencode auth login`, or set its key")
        if not model or model not in providers[name]["models"]:
            raise not_ready(f"OpenCode has no model {wanted}: `opencode models` lists them, as PROVIDER/MODEL")
        provider, facts = providers[name], providers[name]["models"][model]
        self.model, self._model_id = wanted, {"providerID": name, "modelID": model}
        self._context_limit = facts["limit"].get("input") or facts["limit"]["context"] or None
        self._secrets += secrets_in(provider)
        cost = facts["cost"]
        # A model whose price OpenCode does not know is listed at 0.
        stated = "cost" in settings.get("provider", {}).get(name, {}).get("models", {}).get(model, {})
        known = stated or cost["input"] or cost["output"]
        self._price = Price(cost["input"], cost["output"], cost["cache"]["read"]) if known else None
        has_key = provider.get("key") or provider["options"].get("apiKey")
        self.billing = logins().get(name, "key" if has_key and name in own else "unknown")
        if self._price and self._price.free:
            self.billing = "free"

    def _list_price(self) -> Price | None:
        return self._price

    def _stop_processes(self) -> None:
        if self._shared:
            self._shared.leave(self)

    def _sessions(self) -> Sessions:
        assert self._shared
        return self._shared.sessions(self)

    def _take_turn(self, before: Transcript | None, content: Content, limits: TurnLimits) -> NativeTurn:
        limits.set_clock(START_SECONDS)
        limits.check()
        sessions = self._sessions()
        session = sessions.fork(before, limits)
        limits.set_clock(self.timeout)
        stream = OpenCodeStream(self.max_steps, self.max_budget_usd, self.given_price, self._price is not None)
        try:
            with sessions.server.events_of(session) as inbox:
                limits.check()
                sessions.server.call("POST", f"/session/{session}/prompt_async", self._prompt(sessions, content))
                while not stream.finished:
                    if isinstance(event := limits.next_from(inbox), SessionError):
                        raise event
                    for delta in stream.feed(event):
                        limits.show(delta)
        except BaseException:
            sessions.discard(session)
            raise

        def on_saved(record: str | None) -> None:
            if record and not stream.retried_midway:
                sessions.keep(record, session)
            else:
                sessions.discard(session)

        return NativeTurn(stream.reply, stream.usage, stream.truncated, stream.entries, on_saved)

    def _interact(self, before: Transcript | None, opening: str) -> None:
        sessions = self._sessions()
        server, session = sessions.server, sessions.fork(before, TurnLimits(Watch(), START_SECONDS))
        try:
            if opening:
                server.call("POST", f"/session/{session}/message", {**self._prompt(sessions, opening), "noReply": True})
            hand_over([server.program, "attach", server.url, "--session", session], server.env, self.workspace)
        finally:
            sessions.discard(session)

    def _prompt(self, sessions: Sessions, content: Content) -> dict[str, Any]:
        variant = {"variant": self.params["variant"]} if "variant" in self.params else {}
        parts = [_part(part) for part in parts_of(content)]
        return {"agent": sessions.server.agent, "model": self._model_id, "parts": parts, **variant}


def _part(part: dict[str, Any]) -> dict[str, Any]:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    url = part["image_url"]["url"]
    return {"type": "file", "url": url, "mime": mimetypes.guess_type(url)[0] or "image/png"}
