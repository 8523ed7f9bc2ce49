"""Loads the objects that a task file names as `file.py:object` or `package.module:object`."""

import hashlib
import importlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from gepa_tui.errors import InputError, unknown
from gepa_tui.task.schema import Task
from gepa_tui.task.texts import read_text


class UserCode:
    """Each file runs once for a task, so that its objects can share state, and afresh for the next task."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._modules: dict[str, ModuleType] = {}

    def load(self, key: str, reference: str, arguments: Mapping[str, Any] | None = None) -> Any:
        """A class stands for an instance of it, and `arguments` go to a class or a factory."""
        place, _, name = reference.rpartition(":")
        found: Any = self.module(key, reference)
        for part in name.split("."):
            if not hasattr(found, part):
                public = [other for other in dir(found) if not other.startswith("_")]
                raise InputError(f"{key}: {unknown(f'name in {place}:', part, public)}")
            found = getattr(found, part)
        with _blaming(key, place):
            return found(**(arguments or {})) if arguments or inspect.isclass(found) else found

    def module(self, key: str, reference: str) -> ModuleType:
        place = reference.rpartition(":")[0]
        if place not in self._modules:
            with _blaming(key, place):
                if place.endswith(".py"):
                    self._modules[place] = _run_file(self._task.locate(place))
                else:
                    _make_importable(self._task.folder)
                    self._modules[place] = importlib.import_module(place)
        return self._modules[place]


def _run_file(path: Path) -> ModuleType:
    import cloudpickle

    source = read_text(path).text
    # Its own stem could be the name of an installed package, as `evaluate` is.
    module = ModuleType(f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _make_importable(path.parent)
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)
    cloudpickle.register_pickle_by_value(module)
    return module


def _make_importable(folder: Path) -> None:
    # Last, so that a user's file cannot shadow one of the imports that we have yet to make.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@contextmanager
def _blaming(key: str, place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from error
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(place)]
        where = f"{place}, line {lines[-1]}," if lines else place
        raise InputError(f"{key}: {where} raised {type(error).__name__}: {error}") from error
