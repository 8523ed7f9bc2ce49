"""gepa's two entry points, on our engine."""

import contextlib
import dataclasses
import inspect
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from gepa.core.result import GEPAResult

from gepa_tui import keys
from gepa_tui.bridge import evaluating, takeover, venue
from gepa_tui.bridge.callbacks import Callbacks, Ranking
from gepa_tui.bridge.limits import require_a_limit
from gepa_tui.bridge.observers import Audience, ProgramTrace, ProgressBar
from gepa_tui.bridge.options import Options
from gepa_tui.bridge.problems import problem_of
from gepa_tui.bridge.reflecting import reflectors_of
from gepa_tui.bridge.run_files import RunLog, write_gepas_files
from gepa_tui.bridge.seeds import generated_seed
from gepa_tui.bridge.tracking import DeferredTracker, Tracking
from gepa_tui.engine.entry import run_problem
from gepa_tui.engine.observer import Observer
from gepa_tui.engine.reflectors import require_price
from gepa_tui.errors import RunFailed
from gepa_tui.evaluation.threads import Threads
from gepa_tui.journal.settings import LIMITS
from harnesses.turns import Usage

_SHORTCUTS = ("reflection_lm", "run_dir")


def optimize(*arguments: Any, **keywords: Any) -> GEPAResult[Any, Any]:
    """`gepa.optimize`, with the `Options` of docs/python.md as further keywords."""
    options = Options.taken_from(keywords)
    given = takeover.bound_arguments(takeover.GEPA_OPTIMIZE, arguments, keywords)
    if given.reflection_prompt_template and (given.custom_candidate_proposer or given.reflection_strategy):
        warnings.warn("reflection_prompt_template has no effect on a proposer of your own.", stacklevel=2)
    with venue.host(given, options) as place:
        call = _Call(given, place, evaluating.for_optimize)
        return takeover.through_optimize(call.as_checked(), call.logger, call.search)


def optimize_anything(*arguments: Any, **keywords: Any) -> GEPAResult[Any, Any]:
    """gepa's `optimize_anything`, with `reflection_lm`, `run_dir` and the `Options` of docs/python.md as keywords."""
    options = Options.taken_from(keywords)
    shortcuts = {name: keywords.pop(name) for name in _SHORTCUTS if name in keywords}
    direct = takeover.bound_arguments(takeover.GEPA_OPTIMIZE_ANYTHING, arguments, keywords)
    direct.config = takeover.copied_config(direct.config)
    given = SimpleNamespace(**takeover.flattened(direct.config) | vars(direct) | shortcuts)
    with venue.host(given, options) as place:
        call = _Call(given, place, evaluating.for_optimize_anything)
        return takeover.through_optimize_anything(call.as_checked(), call.logger, call.search, call.generate_seed)


class _Call:
    def __init__(self, given: Any, place: venue.Venue, choose_tier: Callable[..., evaluating.Evaluating]) -> None:
        self._given, self._venue, self._choose_tier = given, place, choose_tier
        if not any(place.settings.get(limit) for limit in LIMITS):
            require_a_limit(given, place.options)
        self.logger = given.logger or RunLog(place.files, prints=place.has_console)
        self._seed_turns: list[Usage] = []
        keys.remember(given.wandb_api_key or "")

    def as_checked(self) -> SimpleNamespace:
        """For gepa's checks, a reflector from the command line is a `reflection_lm`."""
        replaced = {"reflection_lm": self._venue.reflector} if self._venue.reflector else {}
        return SimpleNamespace(**vars(self._given) | replaced)

    def generate_seed(self) -> str:
        place = self._venue
        reflector = place.reflector or reflectors_of(self._given, place.options)[0]
        if place.options.max_usd or place.settings.get("usd") or self._given.max_reflection_cost:
            require_price(reflector.harness)
        try:
            seed = generated_seed(self._given, reflector, place.folder)
        finally:
            reflector.harness.close()
        self._seed_turns = seed.turns
        return seed.text

    def search(self, parts: Any) -> Any:
        given, place, threads = self._given, self._venue, Threads()
        problem = problem_of(given, parts, place, self._choose_tier(given, place.options))
        problem.seed_turns = self._seed_turns
        policy, tracker = (
            problem.search.validation_policy or Ranking(),
            DeferredTracker(parts.experiment_tracker, threads),
        )
        members: list[Observer] = [ProgramTrace(problem.evaluator)]
        members += [Callbacks(parts, policy)] if parts.callbacks else []
        if tracker.is_on or not (isinstance(self.logger, RunLog) and self.logger.is_silent):
            members.append(Tracking(parts, policy, tracker))
        with contextlib.ExitStack() as stack:
            stack.callback(tracker.flush)
            if parts.display_progress_bar and place.has_console:
                members.append(progress := ProgressBar(problem.settings.metric_calls))
                stack.callback(progress.bar.close)
            problem.observer = Audience(members)
            result = run_problem(
                problem,
                place.folder,
                attended=place.attended,
                lock=place.lock,
                on_accepted=place.on_accepted,
                threads=threads,
            )
        if not result.view.candidates:
            raise RunFailed("The run was stopped before its seed had been scored.")
        if place.files and place.folder:
            write_gepas_files(place.files, result.state, place.folder)
        return result.state


def _publish_signature(ours: Any, theirs: Callable[..., Any], shortcuts: tuple[str, ...] = ()) -> None:
    extra = dict.fromkeys(shortcuts) | {field.name: field.default for field in dataclasses.fields(Options)}
    added = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=value) for name, value in extra.items()]
    signature = inspect.signature(theirs)
    ours.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])


_publish_signature(optimize, takeover.GEPA_OPTIMIZE)
_publish_signature(optimize_anything, takeover.GEPA_OPTIMIZE_ANYTHING, _SHORTCUTS)
