"""Decides whether proposals that passed their minibatch are folded together or validated one by one."""

from dataclasses import dataclass

from gepa_tui.engine.racing import P, lead, paired
from gepa_tui.engine.trial import Trial
from gepa_tui.journal.view import RunView


@dataclass
class FoldRecord:
    losses: int = 0
    singles_due: int = 0

    def note(self, fold: Trial, view: RunView) -> None:
        if fold.proposal.outcome == "cancelled":
            return
        scores = {example: rollout.score for example, rollout in fold.validation.items()}
        margin = lead(view, *paired(scores, view.candidates[fold.proposal.parents[0]])) if scores else -1.5
        if margin > 0:
            self.losses = 0
        elif margin < -1:
            self.losses += 2 if margin < -P.get("rout", 2) else 1
            if self.losses >= 2:
                self.singles_due = P.get("spell", 4) * 2 ** min(self.losses - 2, 6)
