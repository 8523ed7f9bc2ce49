"""The state that events do not hold: random state, and that of strategy objects. Only this run's worker reads it."""

import io
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from gepa_tui.engine.recorder import Recorder
from gepa_tui.journal.events import Noticed
from harnesses.session import Conversation


class Checkpoint:
    """Saved in the same commit as the events that changed it, so the two never disagree."""

    def __init__(
        self,
        recorder: Recorder,
        shared: dict[str, Any],
        session_id: Callable[[Conversation], str | None],
        session: Callable[[str], Conversation],
    ) -> None:
        self._recorder = recorder
        self._shared = shared
        self._shared_names = {id(thing): name for name, thing in shared.items()}
        self._session_id, self._session = session_id, session
        self._parts: dict[str, Callable[[], Any]] = {}
        self._saved: dict[str, int] = {}
        self._is_stale = False
        recorder.before_commit.append(self._save)

    def keep(self, name: str, save: Callable[[], Any], restore: Callable[[Any], object]) -> None:
        """Restore this part now if it was saved, and save it from here on."""
        if not self._recorder.durable:
            return
        self._parts[name] = save
        if data := self._recorder.journal.checkpoint(name):
            unpickler = _Unpickler(io.BytesIO(data))
            unpickler.find = lambda key: self._shared[key] if key in self._shared else self._session(key)
            try:
                state = unpickler.load()
            except Exception as error:
                self._recorder.emit(Noticed(f"The {name} cannot be restored ({error!r}), so it starts afresh."))
                return
            if state is not None:
                restore(state)

    def keep_object(self, role: str, thing: Any) -> None:
        """In place, because its owner may hold it too. Another class in the same role starts afresh."""
        # gepa's sampling and selection strategies hold only their settings, which a resumed run may change.
        if hasattr(thing, "__dict__") and not type(thing).__module__.startswith("gepa.strategies.proposal_"):
            self.keep(f"{role} {type(thing).__qualname__}", lambda: vars(thing), vars(thing).update)

    def touch(self) -> None:
        self._is_stale = True
        self._recorder.commit_soon()

    def _save(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        for name, save in list(self._parts.items()):
            try:
                data = self._dump(save())
            except Exception as error:
                del self._parts[name]
                self._recorder.emit(Noticed(f"The {name} cannot be saved ({error}), so resume will start it afresh."))
                continue
            if self._saved.get(name) != hash(data):
                self._saved[name] = hash(data)
                self._recorder.journal.save_checkpoint(name, data)

    def _dump(self, state: Any) -> bytes:
        file = io.BytesIO()
        pickler = _Pickler(file)
        pickler.name = self._name
        pickler.dump(state)
        return file.getvalue()

    def _name(self, thing: Any) -> str | None:
        return self._session_id(thing) if isinstance(thing, Conversation) else self._shared_names.get(id(thing))


def _refer(name: str) -> Any:
    """Stands in a pickle for an object that the run owns. The unpickler replaces it with a look-up."""
    raise pickle.UnpicklingError(f"{name} belongs to a run")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    name: Callable[[Any], str | None]

    def reducer_override(self, thing: Any) -> Any:
        # Unlike persistent_id, this is not called for every number in a list.
        return (_refer, (name,)) if (name := self.name(thing)) else super().reducer_override(thing)


class _Unpickler(pickle.Unpickler):
    find: Callable[[str], Any]

    def find_class(self, module: str, name: str) -> Any:
        return self.find if (module, name) == (__name__, _refer.__name__) else super().find_class(module, name)
