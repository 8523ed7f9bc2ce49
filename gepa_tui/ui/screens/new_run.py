"""The form for a new run. It answers with the task file that it saved."""

import asyncio
import os
from itertools import count
from pathlib import Path
from typing import ClassVar, get_args

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.suggester import SuggestFromList
from textual.timer import Timer
from textual.widgets import Input

from gepa_tui import display
from gepa_tui.errors import InputError
from gepa_tui.journal.events import Settings
from gepa_tui.journal.settings import LIMITS, changed
from gepa_tui.task.columns import as_text
from gepa_tui.task.drafting import DEFAULT_MODEL, TaskDraft
from gepa_tui.task.forecast import forecast_from_list_prices
from gepa_tui.task.guesses import guess_columns
from gepa_tui.task.schema import MetricName
from gepa_tui.task.tables import SUFFIXES, Table, read_table
from gepa_tui.ui import wording
from gepa_tui.ui.screens.dialogs import FIELD_KEYS, Dialog, Field, Values, values_of
from gepa_tui.ui.text import Line, Paragraph, fit, say
from gepa_tui.ui.widgets.document import Document
from gepa_tui.ui.widgets.fields import Switcher
from gepa_tui.ui.widgets.lines import Lines
from harnesses.discovery import find_agents, find_provider_keys

_SCORERS = {"model": "a model's replies, by a metric", "command": "a command", "python": "a Python function"}
_ONLY_FOR: dict[str, tuple[str, ...]] = dict.fromkeys(("model", "api_base", "metric", "input", "answer"), ("model",))
_ONLY_FOR |= {"command": ("command",), "python": ("python",), "direction": ("command", "python")}
_NO_COLUMN = {"": "(choose the data first)"}
_BETWEEN_COLUMNS = "\t"


def _fields(files: list[str], model: str) -> list[Field]:
    data = next((name for name in files if Path(name).suffix.lower() in SUFFIXES), "")
    prompt = next((name for name in files if "prompt" in name.lower() and name.endswith((".md", ".txt"))), "")
    task = next(name for number in count(1) if not Path(name := f"task{f'-{number}' * (number > 1)}.toml").exists())
    return [
        Field("data", "Data", data, "a CSV, JSONL or spreadsheet file"),
        Field("candidate", "Improve", prompt, "a file, or a first prompt; empty makes one up"),
        Field("scorer", "Score with", options=_SCORERS),
        Field("input", "Input column", options=_NO_COLUMN),
        Field("answer", "Answer column", options=_NO_COLUMN),
        Field("metric", "Metric", options={name: name for name in get_args(MetricName)}),
        Field("model", "Model", model, "a litellm name"),
        Field("api_base", "Its address", "", "only for your own server"),
        Field("command", "Command", "", "prints a score. It runs model-written code as you"),
        Field("python", "Function", "", "evaluate.py:evaluate"),
        Field("direction", "Better is", options={"higher": "higher", "lower": "lower"}),
        Field("reflector", "Reflector", options={"lm": "a model (looking for agents…)"}),
        Field("reflector_model", "Its model", "", "empty: the agent's own, or the model above"),
        Field("objective", "Objective", "", "optional: what to aim for"),
        Field("metric_calls", "Metric calls", "2000", "no limit"),
        Field("usd", "Dollars", "", "no limit"),
        Field("path", "Save as", task),
    ]


def _candidate(text: str) -> dict[str, str | Path]:
    if os.path.isfile(path := os.path.expanduser(text)):  # noqa: PTH111, PTH113 (pathlib raises on a long prompt)
        return {Path(path).stem: Path(path)}
    if " " not in text and Path(text).suffix:
        raise InputError(f"There is no file {text}.")
    return {"prompt": text} if text else {}


def draft_from(values: Values, fallback_model: str) -> TaskDraft:
    scorer = values["scorer"]
    values = {name: text if scorer in _ONLY_FOR.get(name, (scorer,)) else "" for name, text in values.items()}
    needed = {"model": ("data", "model"), "command": ("candidate", "command"), "python": ("candidate", "python")}[
        scorer
    ]
    for name in needed:
        if not values[name]:
            raise InputError(f"Say what {'to improve' if name == 'candidate' else f'{name} to use'}.")
    limits = changed(Settings(), {name: values[name] for name in LIMITS if name in values})
    model = values["reflector_model"] or (values["model"] or fallback_model) * (values["reflector"] == "lm")
    return TaskDraft(
        candidate=_candidate(values["candidate"]),
        data={"path": _path(values["data"])} if values["data"] else {},
        input=values["input"].split(_BETWEEN_COLUMNS) if values["input"] else [],
        minimise=values["direction"] == "lower",
        reflector=values["reflector"] + f":{model}" * bool(model),
        objective=values["objective"],
        budget={name: limit for name in LIMITS if (limit := getattr(limits, name))},
        answer=values["answer"] or None,
        model=values["model"] or None,
        api_base=values["api_base"] or None,
        metric=values["metric"] or None,
        command=values["command"] or None,
        python=values["python"] or None,
    )


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (pathlib raises on a half-typed ~name)


class _Preview(Lines):
    def __init__(self) -> None:
        super().__init__("preview", "pane")
        self.table: Table | None = None
        self.roles: dict[str, str] = {}

    def draw(self, width: int, height: int) -> list[Line]:
        if self.table is None:
            return [[("The first rows of the data appear here.", "muted")]]
        names = sorted(self.table.columns, key=lambda name: name not in self.roles)[: max(2, width // 14)]
        heads = [f"{name} ({self.roles[name]})" if name in self.roles else name for name in names]
        rows = [
            [display.one_line(as_text(row.get(name)), width) for name in names] for row in self.table.rows[: height - 1]
        ]
        widths = [max(map(cell_len, column)) for column in zip(heads, *rows, strict=True)]
        while sum(widths) + 2 * len(widths) - 2 > width:
            widths[widths.index(max(widths))] -= 1
        styles = ["" if name in self.roles else "muted" for name in names]

        def line(cells: list[str], style: str) -> Line:
            columns = zip(cells, widths, styles, strict=True)
            return [span for cell, room, own in columns for span in (*fit([(cell, own or style)], room), ("  ", ""))][
                :-1
            ]

        return [line(heads, "title"), *(line(row, "") for row in rows)]


class NewRun(Dialog[Path]):
    BINDINGS: ClassVar[list[BindingType]] = [*FIELD_KEYS, Binding("ctrl+s", "submit")]
    AUTO_FOCUS = ".field"

    def __init__(self) -> None:
        hints = [("enter", "save", "submit"), ("↑↓", "field", "app.focus_next"), ("←→", "choose", "app.focus_next")]
        super().__init__("New run", hints, classes="whole")
        self._files = sorted(path.name for path in Path().iterdir() if path.is_file() and path.name[0] not in ".~")
        self._models = [key.model for key in find_provider_keys()] or [DEFAULT_MODEL]
        self._rows = {field.name: field.row() for field in _fields(self._files, self._models[0])}
        self.preview, self.outlook = _Preview(), Document("outlook")
        self.outlook.can_focus = False
        self._read_name = ""
        self._pause: Timer | None = None

    def body(self) -> ComposeResult:
        yield VerticalScroll(*self._rows.values(), id="fields", can_focus=False)
        yield from (self.preview, self.outlook)

    def on_mount(self) -> None:
        for name in ("data", "candidate", "model", "reflector_model"):
            self._rows[name].query_one(Input).suggester = SuggestFromList(
                self._models if "model" in name else self._files
            )
        self.run_worker(self._offer_agents())
        self._reconsider()

    def _switcher(self, name: str) -> Switcher:
        return self._rows[name].query_one(Switcher)

    async def _offer_agents(self) -> None:
        agents = sorted(await asyncio.to_thread(find_agents), key=lambda agent: not agent.ready)
        ready = {a.harness: f"{a.title} {a.version}{wording.billing(a.billing)}" for a in agents if a.ready}
        keys = ", ".join(key.provider for key in find_provider_keys())
        options = ready | {"lm": f"a model, through litellm ({f'keys found: {keys}' if keys else 'no key found'})"}
        options |= {agent.harness: f"{agent.title}: {agent.problem}" for agent in agents if not agent.ready}
        self._switcher("reflector").offer(options, "")
        self._reconsider()

    def on_input_changed(self) -> None:
        self._reconsider()

    def on_switcher_changed(self) -> None:
        self._reconsider()

    def _reconsider(self) -> None:
        scorer = self._switcher("scorer").value
        for name, scorers in _ONLY_FOR.items():
            self._rows[name].display = scorer in scorers
        if self._pause:
            self._pause.stop()
        # A thread cannot be cancelled, so none starts until the typing pauses.
        self._pause = self.set_timer(0.2, lambda: self.run_worker(self._look_ahead(), group="outlook", exclusive=True))

    async def _look_ahead(self) -> None:
        try:
            await self._read_data(values_of(self)["data"])
            values = values_of(self)
            self._show_preview(values)
            task = draft_from(values, self._models[0]).task(_path(values["path"]))
            buys = await asyncio.to_thread(forecast_from_list_prices, task)
            page = [Paragraph((("The budget buys ", "muted"), (f"{buys}.", "good")))]
        except InputError as error:
            page = [say(str(error), "warn")]
        warnings = self.preview.table.warnings if self.preview.table else []
        self.outlook.show(None, page + [say(warning, "warn") for warning in warnings])

    async def _read_data(self, name: str) -> None:
        if name == self._read_name and self.preview.table:
            return
        self.preview.table = None
        self._show_preview({})
        if not name:
            return
        table = await asyncio.to_thread(read_table, _path(name))
        guess, columns = guess_columns(table), {column: column for column in table.columns}
        inputs = _BETWEEN_COLUMNS.join(guess.input)
        self._switcher("input").offer({inputs: " + ".join(guess.input)} | columns, inputs)
        self._switcher("answer").offer(columns | {"": "none"}, guess.answer or "")
        self._switcher("metric").offer(self._switcher("metric").options, guess.metric)
        self._read_name, self.preview.table = name, table

    def _show_preview(self, values: Values) -> None:
        table, roles = self.preview.table, {}
        if values.get("scorer") == "model":
            roles = dict.fromkeys(values["input"].split(_BETWEEN_COLUMNS), "input") | {values["answer"]: "answer"}
        size = (
            f" {display.count(len(table.rows), 'row')}, {display.count(len(table.columns), 'column')}" if table else ""
        )
        self.preview.roles = roles
        self.preview.entitle([(table.name if table else "Data", "title"), (size, "muted")])
        self.preview.redraw()

    async def action_submit(self) -> None:
        await self.footer.reporting(self._save())

    async def _save(self) -> None:
        await self._read_data(values_of(self)["data"])
        values = values_of(self)
        draft, path = draft_from(values, self._models[0]), _path(values["path"])
        await asyncio.to_thread(forecast_from_list_prices, draft.task(path))
        draft.save(path)
        self.answer(path)
