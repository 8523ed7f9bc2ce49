"""How wide the pipeline runs, and whether it folds. The numbers come from `benchmarks/search.py`'s simulated tasks."""

from dataclasses import dataclass

from gepa.strategies.candidate_selector import ParetoCandidateSelector

from gepa_tui.engine.racing import lead
from gepa_tui.engine.run import Run
from gepa_tui.engine.trial import Trial
from gepa_tui.journal.settings import AGENT_LANES, LANES

FOLD_FROM = 4
FOLD_AT_MOST = 8
RACES = 2
_PARENT_DRAWS = 3
_CHEAP_VALIDATION = 8
_SPELL_OF_SINGLES = 16
_SPELL_IF_NO_FOLD_EVER_WON = 128


@dataclass
class _FoldRecord:
    has_won: bool = False
    losses: int = 0
    singles_due: int = 0


class Tactics:
    def __init__(self, run: Run) -> None:
        self._run, self._view = run, run.view
        self._record = _FoldRecord()
        run.checkpoint.keep_object("record of folds", self._record)

    @property
    def folds(self) -> bool:
        """A fold saves validations, so there is no point where one costs little more than a minibatch."""
        is_worth_it = len(self._run.val) > _CHEAP_VALIDATION and not self._record.singles_due
        return is_worth_it and self._run.problem.proposer.can_fold

    @property
    def _uses_agents(self) -> bool:
        return any(reflector.harness.reads_files for reflector in self._run.reflectors.active)

    @property
    def lanes(self) -> int:
        """Without folds, siblings mostly repeat each other's work, and an agent's work is dear."""
        lanes = AGENT_LANES if self._uses_agents else LANES
        return self._view.settings.width or (lanes if self.folds else lanes // 2)

    @property
    def backlog(self) -> int:
        """No lane starts while this many proposals wait. Until a fold has won, more would be a gamble."""
        return max(self.lanes, FOLD_FROM) if self._record.has_won else FOLD_FROM

    @property
    def draws(self) -> int:
        """How many minibatches a proposal is judged on. Its reflector sees the worst one's worth of examples.

        More rollouts keep harmful edits out of a fold, and give a dear reflection real failures to work on.
        """
        if self._run.search.batch_sampler is not None or len(self._run.train) <= self._run.search.minibatch_size:
            return 1
        return 3 if self._uses_agents else 2 if self.folds else 1

    def parent(self) -> int:
        """The best of a few Pareto draws: any member of the front can be picked, but eight lanes do not scatter."""
        selector, state = self._run.parents, self._run.pool.state
        draws = _PARENT_DRAWS if type(selector.selector) is ParetoCandidateSelector else 1
        return max((selector.select_candidate_idx(state) for _ in range(draws)), key=state.ranks.__getitem__)

    def promise(self, trial: Trial) -> float:
        """A guess at its validation score, of which a minibatch says little."""
        view, proposal = self._view, trial.proposal
        gain = view.mean(proposal.after or [0.0]) - view.mean(proposal.before or [0.0])
        return (view.candidates[proposal.parents[0]].rank if view.candidates else 0.0) + 0.1 * gain

    def note_single(self) -> None:
        self._record.singles_due = max(0, self._record.singles_due - 1)

    def note_fold(self, fold: Trial) -> None:
        """Two clear losses in a row, or one rout, start a spell of single validations, which doubles each time."""
        record, leader = self._record, self._view.candidates[fold.proposal.parents[0]]
        if fold.proposal.outcome == "cancelled":
            return
        margin = lead(self._view, fold, leader) if fold.validation else -1.5
        if margin > 0:
            record.has_won, record.losses = True, 0
        elif margin < -1:
            record.losses += 2 if margin < -2 or not record.has_won else 1
            spell = _SPELL_OF_SINGLES if record.has_won else _SPELL_IF_NO_FOLD_EVER_WON
            record.singles_due = spell * 2 ** (record.losses // 2 - 1) if record.losses >= 2 else 0
