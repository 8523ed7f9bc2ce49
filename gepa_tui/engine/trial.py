"""A proposal in flight: its journalled state, and the live objects that go with it."""

from dataclasses import dataclass, field
from typing import Any

from gepa.proposer.base import CandidateProposal, SubsampleEvaluation

from gepa_tui.evaluation.evaluator import ReflectiveDataset, Rollout
from gepa_tui.journal.entities import Proposal
from gepa_tui.reflection.proposer import Draft


@dataclass(eq=False)
class Trial:
    proposal: Proposal
    parent: dict[str, str]
    example_ids: list[Any] = field(default_factory=list)
    """The minibatch, by the data loader's own ids."""
    examples: list[Any] = field(default_factory=list)
    before: list[Rollout] = field(default_factory=list)
    dataset: ReflectiveDataset = field(default_factory=dict)
    draft: Draft | None = None
    after: list[Rollout] = field(default_factory=list)
    validation: dict[int, Rollout] = field(default_factory=dict)
    """By position in the validation split."""
    requested: int = 0
    """How many validation examples have been asked for."""

    @property
    def child(self) -> dict[str, str]:
        return self.parent | (self.proposal.texts or {})

    @property
    def is_open(self) -> bool:
        return self.proposal.outcome is None

    def changes(self, texts: dict[str, str]) -> dict[str, str]:
        return {name: text for name, text in texts.items() if text != self.parent[name]}

    def for_gepa(self, failure_score: float) -> CandidateProposal[Any]:
        """As acceptance criteria and selection strategies expect it."""
        before, after = summarise(self.before, failure_score), summarise(self.after, failure_score)
        metadata: dict[str, Any] = {"proposal_id": str(self.proposal.id)}
        if draft := self.draft:
            metadata |= draft.metadata
            metadata |= {f"prompt:{name}": draft.prompts.get(name, "") for name in draft.texts}
            metadata |= {f"raw_lm_output:{name}": draft.replies.get(name, "") for name in draft.texts}
        return CandidateProposal(
            self.child,
            self.proposal.parents,
            self.example_ids,
            before.scores,
            after.scores,
            before,
            after,
            "reflective_mutation",
            metadata,
        )


def summarise(rollouts: list[Rollout], failure_score: float) -> SubsampleEvaluation:
    has_objectives = any(rollout.objectives is not None for rollout in rollouts)
    return SubsampleEvaluation(
        scores=[failure_score if rollout.score is None else rollout.score for rollout in rollouts],
        outputs=[rollout.output for rollout in rollouts],
        objective_scores=[rollout.objectives or {} for rollout in rollouts] if has_objectives else None,
        trajectories=[trace for rollout in rollouts for trace in rollout.traces],
    )
