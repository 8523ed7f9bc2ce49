"""gepa's arguments, as a `Problem` for our engine."""

import random
import warnings
from typing import Any

import msgspec
from gepa.core.data_loader import ListDataLoader
from gepa.strategies import proposal_sampling as sampling
from gepa.strategies import proposal_selection as selection
from gepa.strategies.eval_policy import FullEvaluationPolicy

from gepa_tui.bridge.evaluating import Evaluating
from gepa_tui.bridge.limits import Limits, limits_of
from gepa_tui.bridge.options import Options
from gepa_tui.bridge.reflecting import Reflecting, reflecting_for
from gepa_tui.bridge.venue import Venue
from gepa_tui.engine.problem import Merging, Problem, Search
from gepa_tui.errors import InputError
from gepa_tui.evaluation.digests import code_digest, digest
from gepa_tui.journal.events import Settings
from gepa_tui.journal.settings import SAMPLING, SELECTION
from gepa_tui.reflection.guards import Guards
from gepa_tui.reflection.strategies import resolve_session_strategy, strategy_name

_PLAIN_MODELS = ("lm", "function", "dspy")
_ROLES = {"sampling": ("sample_tasks", "1x1", SAMPLING), "selection": ("select", "all", SELECTION)}
_SHAPES: dict[type, str] = {
    sampling.SingleMutationSampling: "1x1",
    sampling.SameParentSampling: "1x{0.n}",
    sampling.IndependentSampling: "{0.n}x1",
    sampling.PxNSampling: "{0.p}x{0.n}",
    selection.AllImprovements: "all",
    selection.BestImprovement: "best",
    selection.TopKImprovements: "top{0.k}",
}


def problem_of(given: Any, parts: Any, venue: Venue, evaluating: Evaluating) -> Problem:
    """`given` holds the call's own arguments, and `parts` what gepa made of them."""
    options, proposer = venue.options, parts.reflective_proposer
    _require_text(parts.seed_candidate)
    reflecting = reflecting_for(given, options, proposer.reflection_prompt_template, venue.reflector)
    sessions = _session_strategy(options, reflecting)
    settings, limits = _settings(given, venue, sessions, bool(reflecting.reflectors))
    search = _search(given, parts, limits)
    search.session_strategy = None if isinstance(sessions, str) else sessions
    if venue.is_over:
        search.stoppers = [ItsEarlierEnding()]
    return Problem(
        name=venue.name,
        seed=dict(parts.seed_candidate),
        train=proposer.trainset,
        val=parts.valset,
        evaluator=evaluating.evaluator,
        proposer=reflecting.proposer,
        reflectors=reflecting.reflectors,
        settings=settings,
        fingerprint=_fingerprint(parts, evaluating) if venue.folder else {},
        search=search,
        guards=Guards(options.placeholders, options.max_chars),
        objective=getattr(given, "objective", None) or "",
    )


def _settings(given: Any, venue: Venue, sessions: Any, has_reflectors: bool) -> tuple[Settings, Limits]:
    options = venue.options
    names: dict[str, Any] = {role: _name(role, getattr(given, f"{role}_strategy")) for role in _ROLES}
    if options.schedule == "pipeline" and (given.sampling_strategy or given.selection_strategy):
        raise InputError("sampling_strategy and selection_strategy shape a round, and schedule='pipeline' has none.")
    limits = limits_of(given, options, has_reflectors, (names | venue.settings)["sampling"] == "1x1")
    settings = Settings(
        limits.metric_calls,
        options.max_usd,
        options.max_minutes,
        limits.proposals,
        options.schedule,
        sessions if isinstance(sessions, str) else strategy_name(sessions),
        width=options.width,
        **names,
    )
    settings = msgspec.structs.replace(settings, **venue.settings)
    if settings.usd is not None and not has_reflectors:
        _review_blind_cap(settings)
    return settings, limits


def _review_blind_cap(settings: Settings) -> None:
    problem = "The dollar cap (max_usd) does not see what a proposer spends on a model of its own."
    if not (settings.metric_calls or settings.minutes or settings.proposals):
        raise InputError(f"{problem} Let it take a `reflection_lm` parameter, or add a limit such as max_metric_calls.")
    warnings.warn(problem, stacklevel=2)


class ItsEarlierEnding:
    def __call__(self, state: Any) -> bool:
        return True


def _require_text(seed: Any) -> None:
    if not isinstance(seed, dict) or not seed:
        raise InputError(f"seed_candidate must be a dict of named texts, not {seed!r:.80}.")
    for name, text in seed.items():
        if not isinstance(name, str) or not isinstance(text, str):
            raise InputError(f"seed_candidate must map names to text, but {name!r} holds {type(text).__name__}.")


def _search(given: Any, parts: Any, limits: Limits) -> Search:
    proposer, merger, policy = parts.reflective_proposer, parts.merge_proposer, parts.val_evaluation_policy
    is_own_sampler = given.batch_sampler != "epoch_shuffled"
    return Search(
        rng=random.Random(given.seed),
        seed=given.seed or 0,
        candidate_selector=given.candidate_selection_strategy,
        batch_sampler=proposer.batch_sampler if is_own_sampler else None,
        minibatch_size=getattr(proposer.batch_sampler, "minibatch_size", 1),
        component_selector=proposer.module_selector,
        acceptance=parts.acceptance_criterion,
        validation_policy=None if type(policy) is FullEvaluationPolicy else policy,
        frontier_type=parts.frontier_type,
        merging=merger and Merging(merger.max_merge_invocations, merger.val_overlap_floor),
        sampling=given.sampling_strategy,
        selection=given.selection_strategy,
        perfect_score=parts.perfect_score if proposer.skip_perfect_score else None,
        stoppers=limits.stoppers,
        reflection_usd=limits.reflection_usd,
        cache=given.cache_evaluation,
        track_best_outputs=parts.track_best_outputs,
    )


def _session_strategy(options: Options, reflecting: Reflecting) -> Any:
    """An agent or a session is passed for its memory, and a plain model is stateless as in gepa."""
    strategy = options.session_strategy or "none"
    if strategy == "auto":
        remembers = any(each.harness.name not in _PLAIN_MODELS or each.turns for each in reflecting.reflectors)
        return "parent_linked" if remembers else "none"
    resolve_session_strategy(strategy)
    return strategy


def _name(role: str, strategy: Any) -> str:
    """As `Settings` has it, so that the screen shows a round's shape and the user can change it."""
    method, default, valid = _ROLES[role]
    if strategy is None:
        return default
    if isinstance(strategy, type) or not callable(getattr(strategy, method, None)):
        raise InputError(f"{role}_strategy must be an object with a {method} method, not {strategy!r:.80}.")
    if type(strategy) not in _SHAPES:
        return type(strategy).__name__
    if not valid.fullmatch(name := _SHAPES[type(strategy)].format(strategy)):
        raise InputError(f"{role}_strategy needs counts from 1 to 999, not {name}.")
    return name


def _fingerprint(parts: Any, evaluating: Evaluating) -> dict[str, str]:
    """Fetching from a loader of the user's own may be slow or have effects, so only its ids count."""
    loaders = (parts.reflective_proposer.trainset, parts.valset)
    data = [each.items if type(each) is ListDataLoader else [type(each), list(each.all_ids())] for each in loaders]
    return {"seed": digest(parts.seed_candidate), "data": digest(data), "evaluator": code_digest(*evaluating.code)}
