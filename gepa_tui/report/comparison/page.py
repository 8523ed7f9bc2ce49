"""A comparison as an HTML page."""

from collections.abc import Iterator

from gepa_tui import display
from gepa_tui.journal.curves import Axis, Curve, axes_for, curves_of, mean_curve, plotted
from gepa_tui.report import figures
from gepa_tui.report.comparison import tables
from gepa_tui.report.comparison.findings import LETTERS, Arm, Findings
from gepa_tui.report.markup import Content, Html, page, section, table, tag

_COLOURS = 6


def comparison_page(findings: Findings) -> str:
    verdicts = (
        tag(f"div.card.verdict.{'better' if each.better else 'unsure'}", tag("b", each.headline), tag("p", each.detail))
        for each in findings.differences
    )
    rows = ([_key(arm), *tables.cells(findings, arm)] for arm in findings.arms)
    return page(
        f"{findings.title}: gepa-tui comparison",
        tag("p.eyebrow", "gepa-tui comparison"),
        tag("h1", findings.title),
        tag("p.lead.legend", (tag("span", _key(arm), arm.label) for arm in findings.arms)),
        tag("div.verdicts", verdicts),
        (tag("p.caution", caution) for caution in findings.cautions()),
        section(
            "Results",
            table(["Arm", *tables.header(findings)], rows),
            tag("p.muted", tables.spending(findings)),
            lead=f"{'Lower' if findings.minimise else 'Higher'} is better. {findings.method}",
        ),
        _progress(findings),
        section("Runs", table(["Arm", "Run", "Status", findings.basis, "Cost"], _runs(findings))),
    )


def _style(arm: Arm) -> str:
    return f"arm{LETTERS.index(arm.letter) % _COLOURS}"


def _key(arm: Arm) -> Html:
    return tag(f"b.key.{_style(arm)}", arm.letter)


def _progress(findings: Findings) -> Content:
    if not any(map(plotted, findings.views)):
        return None
    seeds = " A thick line is the mean of an arm's runs." * any(len(arm.runs) > 1 for arm in findings.arms)
    charts = figures.switchable(axes_for(findings.views), lambda axis: _chart(findings, axis))
    legend = tag("p.legend", (tag("span", _key(arm), arm.label) for arm in findings.arms))
    return section("Progress", charts, legend, lead=f"The best validation score so far.{seeds}")


def _chart(findings: Findings, axis: Axis) -> Html:
    thin: list[tuple[Curve, str]] = []
    thick: list[tuple[Curve, str]] = []
    for arm in findings.arms:
        if curves := curves_of(arm.runs.values(), axis):
            thin += [(curve, f"{_style(arm)}.faint") for curve in curves]
            thick.append((mean_curve(curves), _style(arm)))
    return figures.chart(axis, thin + thick)


def _runs(findings: Findings) -> Iterator[list[Content]]:
    for arm in findings.arms:
        for path, view in arm.runs.items():
            score = display.score(view.shown_mean(findings.final_scores(view) or []))
            yield [_key(arm), tag("code", path.name), view.status, score, display.dollars(view.cost_usd)]
