"""Keys that a script holds in its own text, where the environment cannot tell us of them."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence

_KEY_NAME = re.compile(r"(api.?key|secret|password|token|authorization)$", re.IGNORECASE)
_KEY_SHAPE = re.compile(r"sk-[\w-]{12,}")


def keys_in(source: bytes, arguments: Sequence[str]) -> list[str]:
    """A word without a digit is taken for no key, since masking it could change a candidate."""
    named = [*_named_texts(ast.parse(source)), *itertools.pairwise(arguments)]
    named += [argument.partition("=")[::2] for argument in arguments]
    texts = [text.removeprefix("Bearer ") for name, text in named if _KEY_NAME.search(name)]
    found = [text for text in texts if re.fullmatch(r"\S*\d\S*", text) or _KEY_SHAPE.fullmatch(text)]
    return found + re.findall(r"""(?<=["'])sk-[\w-]{20,}(?=["'])""", source.decode(errors="replace"))


def _named_texts(tree: ast.AST) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        pairs: list[tuple[ast.expr | str | None, ast.expr | None]] = []
        match node:
            case ast.keyword():
                pairs = [(node.arg, node.value)]
            case ast.Assign():
                pairs = [(target, node.value) for target in node.targets]
            case ast.AnnAssign():
                pairs = [(node.target, node.value)]
            case ast.Dict():
                pairs = list(zip(node.keys, node.values, strict=True))
        for name, value in pairs:
            if name and isinstance(value, ast.Constant) and isinstance(value.value, str):
                yield (name if isinstance(name, str) else ast.unparse(name).rstrip("'\"]")), value.value
