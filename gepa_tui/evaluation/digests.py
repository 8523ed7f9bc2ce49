"""Digests of examples and code that are the same in every process."""

import ast
import copyreg
import functools
import hashlib
import inspect
import textwrap
import types
from collections.abc import Callable, Mapping
from typing import Any

_PLAIN = (str, bytes, int, float, complex, type(None))
_DEEPEST = 40


def digest(value: Any, unique: bool = False) -> str:
    """Of a value's content. A part with none to read, such as a lock, counts by type, or by identity if `unique`."""
    hasher = hashlib.sha256()
    _Walk(hasher.update, unique).visit(value)
    return hasher.hexdigest()[:32]


class _Walk:
    """A pickle would depend on the order of sets and on which equal strings are shared; a repr abridges arrays."""

    def __init__(self, write: Callable[[bytes], None], unique: bool) -> None:
        self._write, self._unique = write, unique
        self._path: set[int] = set()

    def visit(self, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self._write(ascii(value).encode() + b",")
        elif id(value) not in self._path and len(self._path) < _DEEPEST:
            self._path.add(id(value))
            self._write(b"(")
            for part in self._parts(value):
                self.visit(part)
            self._write(b")")
            self._path.remove(id(value))

    def _parts(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, Mapping):
            return sorted(value.items(), key=lambda item: item[0] if isinstance(item[0], str) else digest(item[0]))
        if isinstance(value, set | frozenset):
            return sorted(digest(member, self._unique) for member in value)
        if isinstance(value, type | types.ModuleType | types.FunctionType | types.BuiltinFunctionType):
            return [getattr(value, "__qualname__", value.__name__)]
        try:
            reduced = copyreg.dispatch_table.get(type(value), lambda each: each.__reduce_ex__(4))(value)
            rest: Any = [] if isinstance(reduced, str) else reduced[1:]
            return [type(value), *(list(part) if hasattr(part, "__next__") else part for part in rest)]
        except Exception:
            return [type(value), id(value) if self._unique else None]


def code_digest(*owners: Any) -> str:
    """Of these functions or these objects' classes, comments apart. What they call or close over is not followed."""
    return digest([_source(owner) for owner in owners])


def _source(owner: Any) -> Any:
    if isinstance(owner, _PLAIN):
        return owner
    if isinstance(owner, functools.partial):
        settings = [each for each in (*owner.args, *owner.keywords.values()) if isinstance(each, _PLAIN)]
        return [_source(owner.func), settings]
    code = owner if inspect.isroutine(owner) or inspect.isclass(owner) else type(owner)
    try:
        # A lambda's source is its whole line, which may also hold the budget.
        if code.__name__ != "<lambda>":
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(code))))
    except (OSError, TypeError, SyntaxError):
        pass
    functions = vars(code).values() if inspect.isclass(code) else [code]
    return [code.__name__, *(_instructions(each.__code__) for each in functions if hasattr(each, "__code__"))]


def _instructions(code: types.CodeType) -> Any:
    constants = [_instructions(each) if isinstance(each, types.CodeType) else each for each in code.co_consts]
    return [code.co_code, code.co_names, constants]
