"""The pages about the run as a whole, and about one evaluation."""

import time

import msgspec

from gepa_tui import display
from gepa_tui.journal.entities import Proposal
from gepa_tui.journal.events import RolloutStage
from gepa_tui.journal.summary import cost_text
from gepa_tui.journal.view import RunView
from gepa_tui.report.summary import fates, reflector_name
from gepa_tui.ui import wording
from gepa_tui.ui.actions import GROUPS, MOVES
from gepa_tui.ui.feed import Feed
from gepa_tui.ui.text import BLANK, Paragraph, block, heading, labelled, say

_BILLING = {
    "key": ", billed to an API key",
    "subscription": " at list prices, on a subscription",
    "free": ": it is free",
}


def split_of(proposal: Proposal, stage: RolloutStage) -> str:
    return stage if stage in ("val", "test") else "val" if proposal.kind == "merge" else "train"


def rollout_page(feed: Feed, proposal: Proposal, stage: RolloutStage, example: int) -> list[Paragraph]:
    split, name = split_of(proposal, stage), wording.name(proposal)
    rollouts = feed.reader.rollouts(proposal.id, stage, example)
    known = dict(feed.scores(proposal, stage))
    score = f"{name} scores {wording.score(feed.view, known[example])}" if example in known else f"{name} has no score"
    page = heading("Input", f"{split} {example}")[1:] + block(feed.reader.example(split, example) or "(not recorded)")
    if not rollouts or example not in known:
        return page + heading("Output", score) + [say("(not recorded)", "muted")] * (example in known)
    page += heading("Output", score) + block(rollouts[0].output or "(empty)")
    page += heading("Feedback") + block(rollouts[0].feedback or "(none)")
    for before in feed.reader.rollouts(proposal.id, "parent", example)[:1] if stage == "child" else []:
        page += heading("Its parent", f"c{proposal.parent} scores {wording.score(feed.view, before.score)}")
        page += block("\n".join(filter(None, (before.output, before.feedback))), "muted")
    return page


def agents_page(view: RunView) -> list[Paragraph]:
    page = heading("Reflectors")[1:]
    for info in view.reflectors:
        tally = view.tallies[info.label]
        page += [
            Paragraph(((reflector_name(info), "bold"), (f"  {display.count(tally.turns, 'turn')}", "muted"))),
            labelled("  proposals", (fates(view, info), "")),
            labelled("  cost", (display.dollars(tally.cost_usd) + _BILLING.get(info.billing, ""), "")),
        ]
    if not view.reflectors:
        page.append(
            say("None of ours: the run's proposer calls a model by itself." if view.started else "Loading.", "muted")
        )
    return page + _processes(view) + _spending(view) + _search(view)


def _processes(view: RunView) -> list[Paragraph]:
    if view.status not in ("running", "paused") or view.worker is None:
        return [*heading("Processes"), say("None: the worker is not running.", "muted")]
    agents = view.meter.agents
    memory = f"{sum(agent.memory_bytes for agent in agents) / 2**20:,.0f} MB in agents" if agents else ""
    page = [*heading("Processes", memory), say(f"{'pid':>8}  {'state':<10}{'memory':>9}  program", "muted")]
    page.append(say(f"{view.worker.pid:>8}  {view.status:<10}{'':>9}  the worker"))
    return page + [
        say(f"{agent.pid:>8}  {agent.state:<10}{agent.memory_bytes / 2**20:>6,.0f} MB  {agent.reflector}")
        for agent in agents
    ]


def _spending(view: RunView) -> list[Paragraph]:
    meter = view.meter
    calls = f"{meter.calls:,}, of which {meter.calls_in_flight} in flight and {meter.interrupted_calls} interrupted"
    cost = cost_text(view) + (
        f", of which {display.dollars(meter.evaluation_usd)} on evaluation" * bool(meter.evaluation_usd)
    )
    cost += f"; {display.dollars(meter.reserved_usd)} reserved" * bool(meter.reserved_usd)
    rows = {"calls": calls, "cost": cost, "tokens": f"{meter.tokens:,}"}
    return heading("Spent") + [labelled(label, (text, "")) for label, text in rows.items()]


def _search(view: RunView) -> list[Paragraph]:
    settings = [f"{name} {value}" for name, value in msgspec.structs.asdict(view.settings).items() if value is not None]
    page = [*heading("Search"), labelled("settings", (", ".join(settings), ""))]
    if started := view.started:
        sizes = f"{started.train_size:,} train, {started.val_size:,} validation, {started.test_size:,} held-out"
        page.append(labelled("examples", (sizes, "")))
    return page


def notes_page(view: RunView) -> list[Paragraph]:
    hints = [labelled("always" if hint.lasting else "next", (hint.text, "user")) for hint in view.hints]
    page = heading("Hints", "i adds one")[1:] + (hints or [say("None is waiting.", "muted")])
    empty = [say("Empty. Reflectors with a memory keep what they learn here.", "muted")]
    return page + heading("note.md", "N edits it") + (block(view.note) if view.note.strip() else empty)


def log_page(feed: Feed) -> list[Paragraph]:
    feed.log.read()
    return feed.log.paragraphs or [say("Nothing has been printed. The evaluator's prints appear here.", "muted")]


def warnings_page(feed: Feed) -> list[Paragraph]:
    view, page = feed.view, []
    if reason := view.refusal or view.stop_reason:
        page += heading("Could not start" if view.refusal else view.status.capitalize()) + block(reason)
    page += heading("Warnings and notices")
    for at, notice in view.notices:
        style = "warn" if notice.level == "warning" else ""
        page.append(labelled(time.strftime("%H:%M:%S", time.localtime(at)), (notice.text, style), width=10))
    page += [say("None.", "muted")] * (not view.notices) + heading("Steering")
    for answer in view.answers.values():
        page.append(
            labelled(
                "done" if answer.accepted else "refused", (answer.message, "" if answer.accepted else "bad"), width=10
            )
        )
    page += [say("None yet.", "muted")] * (not view.answers)
    if view.status in ("failed", "crashed"):
        page += heading("The end of the log") + log_page(feed)[-40:]
    return page[1:]


def help_page() -> list[Paragraph]:
    def entry(keys: str, meaning: str) -> Paragraph:
        return Paragraph(((f"{keys:>9}  ", "key"), (meaning, "")), hang=11)

    page = heading("Move")[1:] + [entry(*move) for move in MOVES]
    for title, actions in GROUPS.items():
        page += heading(title) + [entry(action.key, action.meaning) for action in actions]
    marks = "★ best  ◆ on the Pareto front  ○ in the pool  ◌ in flight  × lost  » folded  ⊘ excluded  ⚑ your mark"
    return [
        *page,
        *heading("Marks"),
        say(marks),
        say("! copies training text  ~ scored on part of the validation set"),
        BLANK,
    ]
