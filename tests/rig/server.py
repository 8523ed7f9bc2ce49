"""One model server on loopback for the Anthropic Messages and OpenAI Chat Completions protocols."""

import itertools
import json
import select
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.rig.exchange import Charge, Reply, Request
from tests.rig.protocols import Anthropic, OpenAI
from tests.rig.waiting import wait_until

LM_MODEL = "openai/scripted"
CLAUDE_MODEL = "claude-sonnet-4-6"
OPENCODE_MODEL = "loopback/scripted"
PRICE = {"input": 3.0, "output": 15.0, "cached": 0.3}
"""Dollars per million tokens in the ledger, whatever the model. It is also the list price of CLAUDE_MODEL."""


def in_order(*replies):
    """A script that gives these replies one by one, and then the last one for ever."""
    remaining = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda request: next(remaining)


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script="ok"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.ledger = []
        self.active = 0
        self.most_active = 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.api_base = f"{self.url}/v1"
        self.stopping = threading.Event()
        self._counting = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    @property
    def usd(self):
        return sum(charge.usd for charge in self.ledger)

    def wait_for_requests(self, count):
        wait_until(lambda: len(self.requests) >= count, what=f"{count} model requests")

    def count_active(self, change):
        with self._counting:
            self.active += change
            self.most_active = max(self.most_active, self.active)

    def reply_to(self, request):
        self.requests.append(request)
        reply = self.script(request) if callable(self.script) else self.script
        reply = Reply(reply) if isinstance(reply, str) else reply
        return replace(reply, text="This reply") if reply.fault and not reply.text else reply


def _charge(request, reply):
    tokens_in = 1 + len(json.dumps(request.body["messages"])) // 4
    tokens_out = 1 + len(reply.text + reply.thinking) // 4
    cached = min(reply.cached_tokens, tokens_in)
    usd = (tokens_in - cached) * PRICE["input"] + cached * PRICE["cached"] + tokens_out * PRICE["output"]
    return Charge(request.model, tokens_in, tokens_out, cached, usd / 1e6)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self._send_json(404, {})

    def do_POST(self):
        size = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(size)
        route = self.path.partition("?")[0].rpartition("/")[2]
        wire = {"messages": Anthropic, "completions": OpenAI}.get(route)
        if len(raw) < size:
            raise ConnectionResetError
        if wire is None:
            return self._send_json(404, {})
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.count_active(+1)
        try:
            return self._answer(wire, Request(wire.__name__.lower(), json.loads(raw), headers, size))
        finally:
            self.server.count_active(-1)

    def _answer(self, wire, request):
        reply = self.server.reply_to(request)
        self.server.stopping.wait(reply.delay)
        if reply.gate:
            self._hold(reply.gate)
        if reply.status != 200:
            wait = {} if reply.retry_after is None else {"retry-after": f"{reply.retry_after:g}"}
            error = wire.error(reply.status, reply.text or self.responses.get(reply.status, ["Overloaded"])[0])
            return self._send_json(reply.status, error, wait | reply.headers)
        charge = _charge(request, reply)
        if request.streaming:
            return self._stream(wire, reply, charge)
        if reply.fault == "stall":
            self._hold(threading.Event())
        if reply.fault:
            raise ConnectionResetError
        self.server.ledger.append(charge)
        return self._send_json(200, wire.whole(reply, charge), reply.headers)

    def _stream(self, wire, reply, charge):
        self._begin(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | reply.headers)
        frames = wire.stream(reply, charge)
        if reply.midway or reply.fault:
            for is_text, frame in frames:
                self._chunk(frame)
                if is_text:
                    break
            if reply.midway:
                self._hold(reply.midway)
            if reply.fault:
                return self._misbehave(reply.fault, frame)
        # Charged before the last frames leave, so that a client that has its answer finds it in the ledger.
        self.server.ledger.append(charge)
        self._chunk("".join(frame for _, frame in frames))
        return self._chunk("")

    def _misbehave(self, fault, text_frame):
        if fault == "unfinished":
            return self._chunk("")
        if fault == "stall":
            self._hold(threading.Event())
        while fault == "flood" and not self.server.stopping.wait(0.005):
            self._chunk(text_frame)
        raise ConnectionResetError

    def _hold(self, event):
        """Wait for the event, but no longer than the client does."""
        while not event.wait(0.02):
            hung_up, _, _ = select.select([self.connection], [], [], 0)
            if hung_up or self.server.stopping.is_set():
                raise ConnectionResetError

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def _send_json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self._begin(status, {"content-type": "application/json", "content-length": len(data)} | (headers or {}))
        self.wfile.write(data)
