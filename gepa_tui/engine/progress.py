"""Notices a search that has stopped getting anywhere."""

from dataclasses import dataclass

from gepa_tui.engine.control import Control, SearchOver
from gepa_tui.journal.entities import Proposal

BARREN_LIMIT = 20
ERROR_LIMIT = 3


class Converged(SearchOver):
    """It stays so, across a resume too, until the user steers or changes a setting."""


@dataclass
class Progress:
    barren: int = 0
    """Proposals in a row with no child to evaluate."""
    faulty: int = 0
    """How many of those were neither duplicates nor perfect minibatches."""
    errors: int = 0
    """Exceptions in a row."""
    cause: str = ""

    def note(self, proposal: Proposal, raised: bool) -> None:
        if proposal.outcome == "cancelled":
            return
        if proposal.after is not None or proposal.outcome in ("accepted", "raced"):
            self.reset()
            return
        self.barren += 1
        self.errors += raised
        if proposal.outcome not in ("duplicate", "skipped"):
            self.faulty += 1
            self.cause = proposal.reason
        if proposal.outcome == "duplicate":
            self.errors = 0

    def reset(self) -> None:
        self.barren = self.faulty = self.errors = 0

    async def check(self, control: Control) -> None:
        if self.errors >= ERROR_LIMIT:
            control.fault(f"{self.errors} proposals in a row failed. The last: {self.cause}")
        elif self.barren < BARREN_LIMIT:
            return
        elif self.faulty * 4 > self.barren:
            control.fault(f"{self.barren} proposals in a row gave nothing to evaluate. The last: {self.cause}")
        else:
            raise Converged(f"Converged: {self.barren} proposals in a row were duplicates or had perfect minibatches.")
        self.reset()
        await control.running()
