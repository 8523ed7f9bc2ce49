"""The HTML report of one run."""

import time
from collections.abc import Iterator

from gepa_tui import display
from gepa_tui.journal.curves import Axis, axes_for, best_so_far, plotted, spent_on
from gepa_tui.journal.entities import Candidate
from gepa_tui.journal.summary import cost_text
from gepa_tui.journal.verdict import held_out
from gepa_tui.journal.view import RunView
from gepa_tui.report import figures
from gepa_tui.report.changes import changes
from gepa_tui.report.lineage import Lineage, outcomes, texts
from gepa_tui.report.markup import Content, Html, page, section, table, tag
from gepa_tui.report.summary import reflector_line

_MOST_WARNINGS = 50


def run_page(view: RunView) -> str:
    assert view.started
    lineage, began = Lineage(view), time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(view.created_at))
    order = "Lower is better." if view.started.minimise else "Higher is better."
    return page(
        f"{view.started.name}: gepa-tui report",
        tag("p.eyebrow", f"gepa-tui report · {began} · {view.status}"),
        tag("h1", view.started.name),
        tag("p.lead", view.started.objective or None),
        _verdict(view),
        tag("div.tiles", _tiles(view)),
        section(
            "Progress",
            figures.switchable(axes_for([view]), lambda axis: _chart(view, lineage, axis)),
            lead=f"Each candidate's validation score, and the best so far. {order}",
        )
        if plotted(view)
        else None,
        _best(view, view.best) if view.best else None,
        section("Tree", lineage.tree(), lead="Open a candidate for its diff, and for what else was tried from it.")
        if view.candidates
        else None,
        section("The run", table(["Setting", "Value"], _facts(view))),
        _warnings(view),
    )


def _verdict(view: RunView) -> Html:
    assert view.started
    verdict = held_out(view)
    if view.best is None:
        style, headline, detail = "unsure", "No result", "No candidate has been scored, or all are excluded."
    elif view.best.index == 0:
        style, headline, detail = "unsure", "No candidate beat the seed", str(verdict or "")
    elif verdict is None:
        why = "It comes when the run finishes." if view.started.test_size else "The task has no held-out split."
        style, headline = "unsure", f"c{view.best.index} leads on validation, with no held-out score"
        detail = f"{why} Validation flatters a candidate that was chosen on it."
    elif verdict.within_noise:
        style, headline, detail = "unsure", f"c{verdict.candidate} is within noise of the seed", str(verdict)
    else:
        is_better = (verdict.difference.mean < 0) == view.started.minimise
        style, words = ("better", "beats") if is_better else ("worse", "is worse than")
        headline, detail = f"c{verdict.candidate} {words} the seed on held-out examples", str(verdict)
    return tag(f"div.card.verdict.{style}", tag("b", headline), tag("p", detail))


def _tiles(view: RunView) -> Iterator[Html]:
    def tile(title: str, figure: str, remark: str) -> Html:
        return tag("div.card", tag("span.eyebrow", title), tag("b", figure), tag("span.muted", remark))

    assert view.started
    if verdict := held_out(view):
        yield tile("Held-out", display.score(verdict.best_score), f"seed {display.score(verdict.seed_score)}")
    if view.best:
        best, seed = (display.score(view.val_score(each)) for each in (view.best, view.candidates[0]))
        yield tile("Validation", best, f"seed {seed}")
    yield tile("Candidates", f"{len(view.candidates):,}", f"from {view.proposal_count:,} proposals")
    yield tile("Metric calls", f"{view.meter.calls:,}", f"in {display.duration(view.meter.seconds)}")
    cost, _, remark = cost_text(view).partition(" (")
    yield tile("Cost", cost, remark.rstrip(")") or f"{view.meter.tokens:,} tokens")


def _chart(view: RunView, lineage: Lineage, axis: Axis) -> Html:
    curve = best_so_far(view, axis)
    assert curve
    dots = [
        figures.Dot(
            spent_on(each, axis),
            score,
            lineage.style(each),
            f"c{each.index}: {display.score(score)}",
            f"#c{each.index}",
        )
        for each, score in plotted(view)
    ]
    dots.sort(key=lambda dot: ("other", "ancestor", "best").index(dot.style))
    return figures.chart(axis, [(curve, "arm0")], dots)


def _best(view: RunView, best: Candidate) -> Html:
    if best.index == 0:
        return section("The seed", texts(best))
    whole = tag("details.tried", tag("summary", f"The whole text of c{best.index}"), texts(best))
    diff = changes(view.components_of(0), best.components)
    return section("What changed", diff, whole, lead=f"From the seed to c{best.index}.")


def _facts(view: RunView) -> Iterator[tuple[str, str]]:
    assert view.started
    started, settings = view.started, view.settings
    yield "Status", f"{view.status}. {view.stop_reason or ''}"
    yield "Examples", f"{started.train_size:,} train, {started.val_size:,} validation, {started.test_size:,} held out"
    yield "Schedule", settings.schedule
    yield "Session strategy", settings.session_strategy
    yield "Proposals", outcomes([each for each in view.proposals.values() if each.kind != "seed"]) or "none"
    yield "Tokens", f"{view.meter.tokens:,}"
    for reflector in view.reflectors:
        yield "Reflector", reflector_line(view, reflector)


def _warnings(view: RunView) -> Content:
    warnings = list(dict.fromkeys(notice.text for _, notice in view.notices if notice.level == "warning"))
    items = [tag("li", display.one_line(text, 600)) for text in warnings[:_MOST_WARNINGS]]
    more = f"The first {_MOST_WARNINGS} of {len(warnings):,}." if warnings[_MOST_WARNINGS:] else None
    return section("Warnings", tag("ul", items), lead=more) if items else None
