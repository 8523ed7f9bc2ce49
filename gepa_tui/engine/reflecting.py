"""The step from a parent's rollouts to a checked draft of its child."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable, Mapping

from gepa_tui import display
from gepa_tui.engine.budget import OutOfBudget
from gepa_tui.engine.dialogue import ProposalDialogue
from gepa_tui.engine.run import Run
from gepa_tui.engine.trial import Trial, summarise
from gepa_tui.engine.trials import Trials
from gepa_tui.journal import events as e
from gepa_tui.reflection.guards import CopyDetector
from gepa_tui.reflection.proposer import BadReply, Draft, Reflection, Sibling


class Reflecting:
    def __init__(self, run: Run, trials: Trials) -> None:
        self._run, self._trials, self._view = run, trials, run.view
        self._copies = CopyDetector()
        seen = sorted(
            {row for each in run.view.proposals.values() if each.kind == "mutation" for row in each.minibatch}
        )
        self._learn(seen)

    def _learn(self, positions: list[int]) -> None:
        for position, example in zip(positions, self._run.train.fetch(positions) if positions else [], strict=True):
            self._copies.learn(position, example)

    async def prepare(self, trial: Trial, most: int | None = None) -> None:
        """Choose what to rewrite and in which session, and gather the feedback; or end a proposal that has none.

        The feedback is on the `most` worst examples, where the evaluator's traces can be told apart by example.
        """
        run, proposal = self._run, trial.proposal
        before = summarise(trial.before, self._view.failure_score)
        if proposal.components is None:
            perfect = run.perfect_score
            if not before.trajectories:
                return self._trials.finish(trial, "failed", "The evaluator gave no trajectories to reflect on.")
            if proposal.by != "user" and perfect is not None and min(before.scores) >= perfect:
                return self._trials.finish(trial, "skipped", "The parent is perfect on this minibatch.")
            chosen = run.choose_components(
                run.pool.state, before.trajectories, before.scores, proposal.parents[0], trial.parent
            )
            self._plan(trial, list(chosen))
        self._learn(proposal.minibatch)
        rollouts = [
            dataclasses.replace(rollout, score=score)
            for rollout, score in zip(trial.before, before.scores, strict=True)
        ]
        if most and all(len(rollout.traces) == 1 for rollout in rollouts):
            worst = sorted(range(len(rollouts)), key=before.scores.__getitem__)[:most]
            rollouts = [rollouts[index] for index in sorted(worst)]
        try:
            components = proposal.components or []
            trial.dataset = await run.problem.evaluator.reflective_dataset(
                trial.parent, rollouts, components, run.threads
            )
        except Exception as error:
            return self._trials.fail([trial], error)
        finally:
            for usage in run.problem.evaluator.take_feedback_costs():
                run.budget.charge_feedback(usage)
        run.checkpoint.touch()
        if trial.is_open:
            run.observer.reflecting(trial)
        return None

    def _plan(self, trial: Trial, components: list[str]) -> None:
        run, proposal = self._run, trial.proposal
        session = proposal.session
        if session is None and run.reflectors.active:
            session = run.sessions.select(proposal, proposal.parent)
        # A hint for the next reflection is meant for one that can act on it, which a fold cannot.
        hints = [hint.text for hint in self._view.hints if hint.lasting or proposal.kind != "fold"]
        run.emit(e.ReflectionPlanned(proposal.id, session, components, proposal.hints + hints))
        run.checkpoint.touch()

    async def reflect(self, trial: Trial) -> None:
        run, proposal = self._run, trial.proposal
        dialogue = ProposalDialogue(run, proposal) if proposal.session and run.reflectors.active else None
        reads_files = dialogue and dialogue.session.harness.reads_files and run.is_stateful

        def propose() -> Awaitable[Draft]:
            traces = run.workspace.add_traces(proposal.id, trial.dataset) if reads_files else None
            reflection = Reflection(
                trial.parent, trial.dataset, proposal.components or [], dialogue, run.threads, traces
            )
            return run.problem.proposer.propose(reflection)

        await self._draft(trial, propose)

    async def fold(self, trial: Trial) -> None:
        view, proposal = self._view, trial.proposal
        sources = [view.proposals[source] for source in proposal.sources]
        if proposal.components is None:
            self._plan(trial, list(dict.fromkeys(name for source in sources for name in source.texts or {})))
        siblings = [
            Sibling(
                view.components_of(source.parent),
                view.child_of(source),
                minibatch_result(self._run, source.before, source.after),
            )
            for source in sources
        ]
        dialogue = ProposalDialogue(self._run, proposal)
        await self._draft(trial, lambda: self._run.problem.proposer.fold(trial.parent, siblings, dialogue))

    async def _draft(self, trial: Trial, propose: Callable[[], Awaitable[Draft]]) -> None:
        """In a task of its own, so that the user can cancel it without cancelling its round."""
        if not trial.is_open:
            return
        self._trials.advance(trial, "reflecting")
        task = self._trials.tasks[trial.proposal.id] = asyncio.create_task(self._write(trial, propose))
        try:
            await task
        except asyncio.CancelledError:
            if (waiter := asyncio.current_task()) and waiter.cancelling():
                raise
        finally:
            del self._trials.tasks[trial.proposal.id]

    async def _write(self, trial: Trial, propose: Callable[[], Awaitable[Draft]]) -> None:
        try:
            await self._run.control.running()
            self._check(trial, await propose())
        except BadReply as problem:
            self._trials.finish(trial, "failed", display.one_line(str(problem), 400))
        except OutOfBudget:
            raise
        except Exception as error:
            self._trials.fail([trial], error)
        self._run.checkpoint.touch()

    def _check(self, trial: Trial, draft: Draft) -> None:
        run = self._run
        if not isinstance(draft.texts, Mapping) or not draft.texts:
            raise BadReply("The proposer returned no new text.")
        for name, text in draft.texts.items():
            if name not in trial.parent or not isinstance(text, str):
                raise TypeError(
                    f"The proposer must return text for some of {list(trial.parent)}; got {name!r}: {text!r:.80}"
                )
        trial.draft, texts = draft, trial.changes(draft.texts)
        copied = [
            passage for name, text in texts.items() for passage in self._copies.passages(trial.parent[name], text)
        ]
        run.emit(e.ProposalDrafted(trial.proposal.id, texts, copied))
        run.observer.drafted(trial)
        self._trials.drop_if_twin(trial)
        if objection := run.problem.guards.objection(run.problem.seed, texts):
            self._trials.finish(trial, "rejected", objection)


def minibatch_result(run: Run, before: e.Scores | None, after: e.Scores | None) -> str:
    old, new = (run.view.shown_mean(scores or []) for scores in (before, after))
    words = ["a crash" if mean is None else display.score(mean) for mean in (old, new)]
    crashes = (after or []).count(None) if new is not None else 0
    return f"minibatch {words[0]} → {words[1]}" + (f", with {crashes} crashed or timed out" if crashes else "")
