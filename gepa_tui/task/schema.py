"""What a task file may say. docs/task-file.md explains each key."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr, model_validator

from gepa_tui import keys
from gepa_tui.errors import InputError, unknown
from gepa_tui.journal.settings import MOST_LANES, SAMPLING, SELECTION, SESSION_STRATEGIES

HARNESS_NAMES = ("lm", "claude_code", "opencode")
CANDIDATE_SELECTORS = ("pareto", "current_best", "epsilon_greedy", "top_k_pareto")
EVALUATOR_KINDS = ("model", "python", "batch", "adapter", "command")


def is_reference(value: object) -> bool:
    """Whether this names the user's own code, as `file.py:object` or `package.module:object`."""
    return isinstance(value, str) and ":" in value and value.rpartition(":")[2].replace(".", "_").isidentifier()


def _reference(value: str) -> str:
    if not is_reference(value):
        raise ValueError(f'expected "file.py:object", not {value!r}')
    return value


def _name_or_reference(*names: str) -> AfterValidator:
    def check(value: str) -> str:
        if value not in names and not is_reference(value):
            raise unknown("value", value, [*names, "file.py:object"])
        return value

    return AfterValidator(check)


def _variable(value: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", value):
        raise ValueError("expected the name of an environment variable, in capitals")
    return value


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


def _sampling(value: Any) -> Any:
    if isinstance(value, dict):
        if strays := value.keys() - {"parents", "mutations"}:
            raise unknown("key", min(strays), ["parents", "mutations"])
        value = f"{value.get('parents', 1)}x{value.get('mutations', 1)}"
    if not (is_reference(value) or SAMPLING.fullmatch(str(value))):
        raise ValueError(f'expected {{ parents = 2, mutations = 2 }} or "file.py:object", not {value!r}')
    return value


def _selection(value: Any) -> Any:
    if isinstance(value, dict) and list(value) == ["top"]:
        value = f"top{value['top']}"
    if not (is_reference(value) or SELECTION.fullmatch(str(value))):
        raise unknown("value", str(value), ["all", "best", "{ top = 2 }", "file.py:object"])
    return value


Reference = Annotated[str, AfterValidator(_reference)]
Count = Annotated[int, BeforeValidator(_number), Field(gt=0)]
Amount = Annotated[float, BeforeValidator(_number), Field(gt=0)]
Names = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
MetricName = Literal["exact", "label", "numeric", "contains", "regex", "json", "judge"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    def _one_of(self, *names: str) -> str:
        given = [key for key in names if getattr(self, key) is not None]
        if len(given) != 1:
            found = f", but it has {' and '.join(given)}" if given else ""
            raise ValueError(f"expected exactly one of {', '.join(names)}{found}")
        return given[0]

    def _given(self, *names: str) -> list[str]:
        return [key for key in names if key in self.model_fields_set]


class Component(Section):
    text: str | None = None
    file: str | None = None
    kind: Literal["instruction", "code", "text"] | None = None
    region: bool | None = None
    """Whether only the marked region evolves. By default it does if the file has one."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"text": value}

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self._one_of("text", "file")
        return self


class Data(Section):
    path: str | None = None
    train: str | None = None
    val: str | None = None
    test: str | None = None
    input: Names = []
    answer: str | None = None
    seed: int = 0
    train_size: Count | None = None
    val_size: Count | None = None
    test_size: Annotated[int, BeforeValidator(_number), Field(ge=0)] | None = None
    sheet: str | None = None
    encoding: str | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        self._one_of("path", "train")
        return self

    @property
    def files(self) -> dict[str, str]:
        """By split. Training rows are what remains of the first file when the missing splits have been drawn."""
        named = {"train": self.path or self.train, "val": self.val, "test": self.test}
        return {split: name for split, name in named.items() if name is not None}


class Price(Section):
    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached: Annotated[float, Field(ge=0)] | None = None


class ModelSettings(Section):
    model: Annotated[str, Field(min_length=1)] | None = None
    api_base: str | None = None
    api_key_env: Annotated[str, AfterValidator(_variable)] | None = None
    params: dict[str, Any] = {}
    price: Price | None = None

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(include=ModelSettings.model_fields.keys() - {"model"}, exclude_defaults=True)

    def harness_options(self) -> dict[str, Any]:
        """`options`, with the key that `api_key_env` names."""
        options = self.options
        if variable := options.pop("api_key_env", None):
            if not (key := os.environ.get(variable)):
                raise InputError(f"{self.model} needs a key: set {variable}.")
            keys.remember(key)
            options["params"] = self.params | {"api_key": key}
        return options


_KEYS_OF_EVALUATORS = {
    ("model",): ("api_base", "api_key_env", "params", "price", "metric", "pattern", "tolerance", "rubric", "judge"),
    ("command",): ("score", "files", "pass_env"),
    ("python",): ("executor",),
    ("python", "batch", "adapter", "command"): ("minimise",),
}
_KEYS_OF_METRICS = {"pattern": "regex", "tolerance": "numeric", "rubric": "judge", "judge": "judge"}


class Evaluation(ModelSettings):
    metric: MetricName | None = None
    pattern: str | None = None
    tolerance: Annotated[float, Field(ge=0)] = 0
    rubric: str | None = None
    judge: ModelSettings | None = None
    python: Reference | None = None
    batch: Reference | None = None
    adapter: Reference | None = None
    executor: Literal["threads", "processes", "ray"] = "threads"
    command: Any = None
    score: Literal["auto", "exit", "output"] = "auto"
    files: Names | None = None
    pass_env: Names = []
    minimise: bool = False
    workers: Annotated[Count, Field(le=1024)] | None = None
    timeout: Amount | None = None

    @property
    def kind(self) -> str:
        return self._one_of(*EVALUATOR_KINDS)

    @property
    def lanes(self) -> int:
        """`workers`, or its default. Commands share the machine, and the user's Python may not be thread-safe."""
        cores = min(os.cpu_count() or 1, 8)
        is_apart = self.command is not None or self.executor != "threads"
        return self.workers or (16 if self.model else cores if is_apart else 1)

    @property
    def time_limit(self) -> float:
        """For a model or a command. The user's Python has none unless the task gives one."""
        return self.timeout or 120.0

    @property
    def models(self) -> list[ModelSettings]:
        """The task's model, then its judge, which is the same model unless it names another."""
        if self.metric != "judge":
            return [self] if self.model else []
        judge = self.judge or ModelSettings()
        return [self, judge if judge.model else ModelSettings(model=self.model, **self.options | judge.options)]

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        for kinds, names in _KEYS_OF_EVALUATORS.items():
            if self.kind not in kinds and (strays := self._given(*names)):
                raise ValueError(f"{strays[0]} goes with {' or '.join(kinds)}, and has no effect on {self.kind}")
        if self.kind == "model" and self.metric is None:
            raise ValueError("a model needs a metric: exact, label, numeric, contains, regex, json or judge")
        for key in self._given(*_KEYS_OF_METRICS):
            if self.metric != _KEYS_OF_METRICS[key]:
                raise ValueError(f'{key} goes with metric = "{_KEYS_OF_METRICS[key]}"')
        if self.metric == "judge" and not self.rubric:
            raise ValueError('metric = "judge" needs a rubric that says what a good reply is')
        if self.kind == "command":
            self._check_command()
        return self

    def _check_command(self) -> None:
        words = self.command if isinstance(self.command, list) else [self.command]
        if not (words and all(isinstance(word, str) and "\0" not in word for word in words) and words[0].strip()):
            raise ValueError(f"command must be a line for the shell or a list of words in quotes, not {self.command!r}")
        if self.minimise and self.score == "exit":
            raise ValueError('minimise needs a printed score: with score = "exit" it would reward failure')


class Reflector(ModelSettings):
    harness: Literal["lm", "claude_code", "opencode"] | None = None
    python: Reference | None = None
    system_prompt: str | None = None
    timeout: Amount | None = None
    max_budget_usd: Amount | None = None
    max_steps: Count | None = None
    max_processes: Count | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.model and not (self.harness or self.python):
            self.harness = "lm"
        self._one_of("harness", "python")
        if self.harness == "lm" and not self.model:
            raise ValueError('the lm harness needs a model, such as "openai/gpt-4.1"')
        if self.python and (strays := self.model_fields_set - {"python", "params", "price"}):
            raise ValueError(f"{min(strays)} has no effect on a python reflector, which takes params and price")
        return self

    @property
    def options(self) -> dict[str, Any]:
        return self.model_dump(exclude={"harness", "python", "model"}, exclude_defaults=True)


class Merge(Section):
    limit: Count = 5
    overlap_floor: Count = 5


class Searching(Section):
    schedule: Literal["pipeline", "rounds"] | None = None
    session_strategy: Annotated[str, _name_or_reference(*SESSION_STRATEGIES)] = "parent_linked"
    seed: int = 0
    sampling: Annotated[str, BeforeValidator(_sampling)] | None = None
    selection: Annotated[str, BeforeValidator(_selection)] | None = None
    width: Annotated[Count, Field(le=MOST_LANES)] | None = None
    minibatch: Count = 3
    candidate_selector: Annotated[str, _name_or_reference(*CANDIDATE_SELECTORS)] = "pareto"
    component_selector: Annotated[str, _name_or_reference("round_robin", "all")] = "round_robin"
    acceptance: Annotated[str, _name_or_reference("strict_improvement", "improvement_or_equal")] = "strict_improvement"
    batch_sampler: Reference | None = None
    validation_policy: Reference | None = None
    stoppers: Annotated[list[Reference], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)] = []
    frontier: Literal["instance", "objective", "hybrid", "cartesian"] = "instance"
    merge: Annotated[
        Merge | None, BeforeValidator(lambda value: ({} if value else None) if isinstance(value, bool) else value)
    ] = None
    cache: bool = False
    perfect_score: float | None = None
    track_best_outputs: bool = False

    @property
    def effective_schedule(self) -> str:
        return self.schedule or ("rounds" if self.sampling or self.selection else "pipeline")


class Reflecting(Section):
    template: Component | None = None
    placeholders: Annotated[list[str] | None, BeforeValidator(lambda value: [] if value is False else value)] = None
    max_chars: Count | None = None


class Budget(Section):
    metric_calls: Count | None = None
    usd: Amount | None = None
    minutes: Amount | None = None
    proposals: Count | None = None
    reflection_usd: Amount | None = None

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if not self._given("metric_calls", "usd", "minutes", "proposals"):
            raise ValueError("expected at least one of metric_calls, usd, minutes, proposals")
        return self


class Task(Section):
    name: str | None = None
    objective: str = ""
    background: str = ""
    candidate: Annotated[dict[str, Component], Field(min_length=1)]
    data: Data | None = None
    evaluator: Evaluation
    reflector: Annotated[
        list[Reflector], BeforeValidator(lambda one: [one] if isinstance(one, dict) else one), Field(min_length=1)
    ]
    reflection: Reflecting = Field(default_factory=Reflecting)
    search: Searching = Field(default_factory=Searching)
    budget: Budget
    _path: Path = PrivateAttr()

    @classmethod
    def at(cls, path: Path, document: dict[str, Any]) -> Self:
        task = cls.model_validate(document)
        task._path = path
        return task

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent

    def locate(self, name: str) -> Path:
        """A path in the task file, which may have been written on Windows."""
        return self.folder / Path(name.replace("\\", "/")).expanduser()

    @model_validator(mode="after")
    def _model_has_data(self) -> Self:
        metric = self.evaluator.metric
        needs_answer = metric not in (None, "judge") and not self.evaluator.pattern
        if needs_answer and not (self.data and self.data.answer):
            raise ValueError(f'metric = "{metric}" needs [data] with answer, the column of right answers')
        if self.data and self.data.answer in self.data.input:
            raise ValueError(f"{self.data.answer!r} is both data.input and data.answer, which gives the answer away")
        return self
