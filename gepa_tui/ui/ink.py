"""Themes, and what each style name looks like under one."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from rich.style import Style
from textual.color import Color
from textual.content import Content
from textual.style import Style as ContentStyle
from textual.theme import Theme

from gepa_tui.ui.text import Line, fit, width_of

DARK = Theme(
    "gepa-dark",
    primary="#7aa2f7",
    secondary="#56c7d6",
    accent="#c49bf5",
    success="#8fd18a",
    warning="#e8b866",
    error="#f7808f",
    foreground="#d5dae6",
    background="#14161f",
    surface="#1d2130",
    panel="#272c3f",
)
LIGHT = Theme(
    "gepa-light",
    primary="#2458c5",
    secondary="#0b7285",
    accent="#7a3ec2",
    success="#1c7430",
    warning="#935c00",
    error="#c2253c",
    foreground="#22262e",
    background="#fbfbf9",
    surface="#f0f1f3",
    panel="#e1e4ea",
    dark=False,
)
# Under NO_COLOR, Textual strips every colour from a theme that uses the terminal's own.
COLOURLESS = Theme(
    "colourless",
    primary="ansi_default",
    secondary="ansi_default",
    accent="ansi_default",
    success="ansi_default",
    warning="ansi_default",
    error="ansi_default",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    boost="ansi_default",
    ansi=True,
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "block-cursor-text-style": "reverse",
        "input-cursor-text-style": "reverse",
        "button-focus-text-style": "reverse",
    },
)

_WITHOUT_BLENDS = {
    "muted": "none",
    "faint": "dim",
    "title": "bold blue",
    "key": "bold blue",
    "good": "green",
    "bad": "red",
    "warn": "yellow",
    "info": "cyan",
    "user": "magenta",
    "cursor": "reverse",
    "linked": "underline",
    "match": "reverse",
    "caret": "bold underline",
    "selected": "reverse",
    "badge": "bold reverse",
    "added": "green",
    "removed": "red",
    "added-word": "bold reverse",
    "removed-word": "strike reverse",
    "copied": "underline",
}


def _blended(theme: Theme) -> dict[str, str]:
    colours = theme.to_color_system().generate()
    paper = Color.parse(colours["background"])

    def tint(name: str, strength: float = 1.0) -> str:
        return paper.blend(Color.parse(colours[name]), strength, alpha=1).hex6

    return {
        "muted": tint("foreground", 0.62 if theme.dark else 0.7),
        "faint": tint("foreground", 0.3),
        "title": f"bold {tint('primary')}",
        "key": f"bold {tint('primary')}",
        "good": tint("success"),
        "bad": tint("error"),
        "warn": tint("warning"),
        "info": tint("secondary"),
        "user": tint("accent"),
        "cursor": f"bold on {tint('primary', 0.28 if theme.dark else 0.18)}",
        "linked": f"on {tint('foreground', 0.09)}",
        "match": f"{paper.hex6} on {tint('warning')}",
        "caret": f"bold {paper.hex6} on {tint('foreground')}",
        "selected": f"on {tint('primary', 0.4)}",
        "badge": "bold reverse",
        "added": f"on {tint('success', 0.12)}",
        "removed": f"on {tint('error', 0.12)}",
        "added-word": f"bold on {tint('success', 0.34)}",
        "removed-word": f"bold on {tint('error', 0.34)}",
        "copied": f"underline {tint('warning')}",
    }


class Ink:
    def __init__(self, theme: Theme) -> None:
        self._definitions = _WITHOUT_BLENDS if theme.ansi else _blended(theme)
        self.style = lru_cache(1024)(self._style)

    def _style(self, names: str) -> Style:
        style = Style()
        for name in names.split():
            is_action = name.startswith("@")
            style += Style(meta={"action": name[1:]}) if is_action else Style.parse(self._definitions.get(name, name))
        return style

    def content(self, line: Line) -> Content:
        """For Textual's own widgets and border titles, which would read a plain string as markup."""
        spans = fit(line, width_of(line))
        return Content.assemble(*((text, ContentStyle.from_rich_style(self.style(names))) for text, names in spans))


_inks: dict[str, Ink] = {}


def ink_for(theme: Theme) -> Ink:
    if theme.name not in _inks:
        _inks[theme.name] = Ink(theme)
    return _inks[theme.name]


def _theme_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gepa-tui" / "theme"


def preferred_theme() -> str:
    """The one last chosen, or the one that suits the background that the terminal reports."""
    with suppress(OSError):
        return _theme_file().read_text(errors="replace").strip()
    return LIGHT.name if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK.name


def remember_theme(name: str) -> None:
    with suppress(OSError):
        _theme_file().parent.mkdir(parents=True, exist_ok=True)
        _theme_file().write_text(name + "\n")
