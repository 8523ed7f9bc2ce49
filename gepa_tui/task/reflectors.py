"""Builds the reflectors that a task file describes."""

from gepa_tui.errors import InputError
from gepa_tui.task.schema import Reflector, Task
from gepa_tui.task.usercode import UserCode
from harnesses.function import FunctionHarness
from harnesses.registry import create_harness
from harnesses.session import Conversation
from harnesses.sessions import as_conversation


def build_reflectors(task: Task, code: UserCode) -> list[Conversation]:
    sessions = []
    for number, settings in enumerate(task.reflector, 1):
        key = f"reflector.{number}" if len(task.reflector) > 1 else "reflector"
        try:
            sessions.append(_session(settings, key, code))
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(f"{key}: {str(error).rstrip('.')}.") from error
    return sessions


def _session(settings: Reflector, key: str, code: UserCode) -> Conversation:
    if settings.python is None:
        assert settings.harness
        return Conversation(create_harness(settings.harness, settings.model, **settings.harness_options()))
    own = code.load(f"{key}.python", settings.python, settings.params)
    if settings.price:
        if not callable(own):
            raise ValueError("price is for a function. A session or a harness reports its own costs")
        own = FunctionHarness(own, price=settings.price.model_dump())
    return as_conversation(own)
