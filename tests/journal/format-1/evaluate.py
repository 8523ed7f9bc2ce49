import re


def evaluate(candidate, example):
    is_known = example["word"] in candidate["words"].split()
    return float(is_known), {"Feedback": "fine" if is_known else f"missing {example['word']}"}


def reflect(request):
    prompt = request if isinstance(request, str) else request[-1]["content"]
    current = re.search(r"```\n(.*?)\n```", prompt, re.DOTALL)[1].split()
    wanted = re.findall(r"(?:missing |^\+)(w\d+)", prompt, re.MULTILINE)
    turns = 1 if isinstance(request, str) else len(request) // 2 + 1
    return f"Turn {turns}.\n```\n" + "\n".join(dict.fromkeys(current + wanted[:3])) + "\n```\n<note>Add words.</note>"
