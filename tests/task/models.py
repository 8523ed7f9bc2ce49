"""Scripts for the loopback server: a model that knows only what its prompt says, and a reflector that teaches it."""

import re


def is_reflection(request):
    return "## Current text" in request.prompt


def current_text(request):
    return re.findall(r"## Current text\n```\n(.*?)\n```", request.prompt, re.DOTALL)[-1]


def classifier(answers):
    """It gives the right label of a text only if the system prompt has that label, which only feedback reveals."""

    def script(request):
        if is_reflection(request):
            revealed = re.findall(
                r'(?:The right label is "|^\+)([\w?]+)"?\.?(?: Labels|$)', request.prompt, re.MULTILINE
            )
            listed = re.findall(r"Labels include: (.*)\.", request.prompt)[:1]
            lines = [*current_text(request).splitlines(), *revealed, *"".join(listed).split(", ")[::2]]
            return "```\n" + "\n".join(dict.fromkeys(filter(None, lines))) + "\n```"
        label = answers[request.prompt.strip()]
        return label if label in request.system.split("\n") else "I cannot tell."

    return script


def solver(answers):
    """It is right on a quarter of the problems, and on most once it is told to work step by step."""

    def script(request):
        if is_reflection(request):
            return f"```\n{current_text(request)}\nWork step by step.\n```"
        question = next(question for question in answers if question in request.prompt)
        is_careful = "step by step" in request.system + request.prompt
        is_right = len(question) % 4 == 0 or (is_careful and len(question) % 7)
        return f"After 3 steps, it is {answers[question].rpartition('#### ')[2] if is_right else '-1'}."

    return script
