"""What a task's model is sent: the candidate, with an example's inputs."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from gepa_tui.task.columns import PLACEHOLDER, as_text, find_column, placeholders

USUAL_REPLY_TOKENS = 300


def inputs_text(example: Mapping[str, Any], inputs: Sequence[str]) -> str:
    if len(inputs) == 1:
        return as_text(example[inputs[0]])
    return "\n\n".join(f"{name}: {as_text(example[name])}" for name in inputs)


def task_messages(
    candidate: Mapping[str, str], example: Mapping[str, Any], inputs: Sequence[str]
) -> list[dict[str, Any]]:
    """A component with `{column}` in it is a template for the user's message. The others are the system prompt.

    Only inputs are filled in, so a candidate cannot ask for the answer. Inputs that no template takes follow it.
    """

    def fill(match: re.Match[str]) -> str:
        column = find_column(match[1] or match[2], inputs)
        return match[0] if column is None else as_text(example[column])

    system, user, unused = [], [], list(inputs)
    for text in candidate.values():
        if taken := {find_column(name, inputs) for name in placeholders(text)} - {None}:
            user.append(PLACEHOLDER.sub(fill, text))
            unused = [name for name in unused if name not in taken]
        else:
            system.append(text)
    user += [inputs_text(example, unused)] if unused else []
    parts = {"system": system, "user": user} if user else {"user": system}
    return [{"role": role, "content": "\n\n".join(texts)} for role, texts in parts.items() if "".join(texts).strip()]
