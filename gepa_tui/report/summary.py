"""A run in a few lines, for `show`, the end of a log and the home screen."""

from gepa_tui import display
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.events import ReflectorInfo
from gepa_tui.journal.summary import cost_text
from gepa_tui.journal.verdict import held_out
from gepa_tui.journal.view import RunView


def reflector_name(info: ReflectorInfo) -> str:
    name = info.label.removesuffix(f":{info.model}")
    return f"{name} ({info.model})" if info.model and info.model not in name else name


def fates(view: RunView, reflector: ReflectorInfo) -> str:
    """What became of its proposals. A folded one is no success yet: the fold that took it in may lose."""
    tally = view.tallies[reflector.label]
    lost = tally.proposals - tally.accepted - tally.folded
    counts = {"accepted": tally.accepted, "folded": tally.folded, "lost": lost}
    return ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count) or "no proposal has ended"


def reflector_line(view: RunView, reflector: ReflectorInfo) -> str:
    tally = view.tallies[reflector.label]
    cost = f", cost {display.dollars(tally.cost_usd)}" if tally.turns and tally.cost_usd != 0 else ""
    billing = f", billed to a {reflector.billing}" if reflector.billing in ("key", "subscription") else ""
    return f"{reflector_name(reflector)}: {fates(view, reflector)}{cost}{billing}"


def _standing(view: RunView, best: Candidate) -> str:
    score, seed = (display.score(view.val_score(each)) for each in (best, view.candidates[0]))
    if best.index == 0:
        return f"No candidate has beaten the seed, which scores {seed} on validation."
    return f"Best on validation: c{best.index} scores {score}; the seed scores {seed}."


def summary_lines(view: RunView) -> list[str]:
    name, limit = view.started.name if view.started else "run", view.settings.metric_calls
    spent = [
        f"{view.meter.calls:,}{f'/{limit:,}' if limit else ''} metric calls",
        display.count(view.proposal_count, "proposal"),
        display.count(len(view.candidates), "candidate"),
        display.duration(view.meter.seconds),
        f"cost {cost_text(view)}",
    ]
    lines = [f"{name}: {view.status}" + (f". {view.stop_reason}" if view.stop_reason else ""), ", ".join(spent)]
    lines += [f"Reflector {reflector_line(view, reflector)}" for reflector in view.reflectors]
    if view.best:
        lines.append(_standing(view, view.best))
    if verdict := held_out(view):
        lines.append(str(verdict))
    return [display.sanitise(line) for line in lines]
