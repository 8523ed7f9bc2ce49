"""The files that an agent may search: training feedback and aggregate scores, never a validation or test example."""

from pathlib import Path

from gepa_tui import display
from gepa_tui.evaluation.evaluator import ReflectiveDataset
from gepa_tui.files import file_names, write_text
from gepa_tui.journal.view import RunView
from gepa_tui.reflection import briefing
from gepa_tui.reflection.prompts import render_records

# The agents' Read tools refuse a file over 256 KB and cut lines at 2,000 characters.
_PART_BYTES = 200_000
_LINE_CHARS = 1_900


class Workspace:
    def __init__(self, path: Path, view: RunView) -> None:
        self._path = path
        self._view = view
        self._candidates = 0
        self._attempts: set[int] = set()

    def refresh(self) -> None:
        view = self._view
        for candidate in view.candidates[self._candidates :]:
            for name, file in file_names(candidate.components).items():
                self._write(f"candidates/c{candidate.index}/{file}", candidate.components[name])
        self._candidates = len(view.candidates)
        for proposal in view.proposals.values():
            if proposal.outcome in ("rejected", "raced") and proposal.id not in self._attempts:
                self._attempts.add(proposal.id)
                heading = f"# p{proposal.id}, from c{proposal.parent}, {briefing.fate(proposal)}"
                self._write(
                    f"attempts/p{proposal.id}.md", f"{heading}\n\n{briefing.changes_of(view, proposal, 50_000)}"
                )
        ranked = sorted((each for each in view.candidates if not each.excluded), key=lambda each: -each.rank)
        rows = [
            f"| c{each.index} | {display.score(view.val_score(each))} | {' '.join(f'c{p}' for p in each.parents)} |"
            for each in ranked
        ]
        self._write(
            "scores.md", "\n".join(["| Candidate, best first | Validation | Parents |", "|---|---|---|", *rows])
        )

    def add_traces(self, proposal: int, dataset: ReflectiveDataset) -> str:
        folder = f"traces/p{proposal}/"
        for name, file in file_names(dataset).items():
            for number, part in enumerate(_parts(render_records(dataset[name])[0]), 1):
                self._write(f"{folder}{number:03}-{file}", part)
        return folder

    def _write(self, name: str, text: str) -> None:
        write_text(self._path / name, text)


def _parts(text: str) -> list[str]:
    parts: list[list[str]] = [[]]
    size = 0
    for line in text.split("\n"):
        for start in range(0, len(line) or 1, _LINE_CHARS):
            piece = line[start : start + _LINE_CHARS]
            piece_size = len(piece.encode(errors="replace")) + 1
            if size + piece_size > _PART_BYTES:
                parts.append([])
                size = 0
            parts[-1].append(piece)
            size += piece_size
    return ["\n".join(part) for part in parts]
