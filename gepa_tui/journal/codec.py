"""Records to JSON and back."""

import functools
import json
import operator
from typing import Any

import msgspec

from gepa_tui import keys
from gepa_tui.journal.commands import Command
from gepa_tui.journal.events import Event

_encoder = msgspec.json.Encoder()


def encode(record: Any) -> bytes:
    try:
        data = _encoder.encode(record)
    except UnicodeEncodeError:
        # A model can emit half of a surrogate pair, which UTF-8 cannot hold.
        data = json.dumps(msgspec.to_builtins(record), ensure_ascii=False).encode(errors="replace")
    return keys.mask_bytes(data)


def _decoder(base: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(functools.reduce(operator.or_, base.__subclasses__()))


decode_event = _decoder(Event).decode
decode_command = _decoder(Command).decode
