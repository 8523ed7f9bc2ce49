"""HTML in which every string is text unless it was built here."""

import html
from collections.abc import Iterable
from importlib import resources

from gepa_tui import display

# The pages need no script and no request, so the browser is told to allow none.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
_VOID = ("meta", "input")


class Html(str):
    __slots__ = ()


Content = str | None | Iterable["Content"]


def _render(content: Content) -> str:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return html.escape(display.sanitise(content))
    return "".join(map(_render, content or ()))


def tag(name: str, /, *content: Content, **attributes: object) -> Html:
    """`name` may carry classes, as in `div.card.wide`. An attribute that is None is left out."""
    name, *classes = name.split(".")
    pairs = {"class": " ".join(filter(None, classes)) or None} | attributes
    given = "".join(
        f' {key.replace("_", "-")}="{_render(str(value))}"' for key, value in pairs.items() if value is not None
    )
    return Html(f"<{name}{given}>" if name in _VOID else f"<{name}{given}>{_render(content)}</{name}>")


def section(title: str, *content: Content, lead: Content = None) -> Html:
    return tag("section", tag("h2", title), lead and tag("p.muted", lead), content)


def table(header: Iterable[str], rows: Iterable[Iterable[Content]]) -> Html:
    body = (tag("tr", (tag("td", cell) for cell in row)) for row in rows)
    return tag("div.card.scrolls", tag("table", tag("tr", (tag("th", name) for name in header)), body))


def page(title: str, *content: Content) -> str:
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(resources.files(__package__).joinpath("report.css").read_text("utf-8"))),
    ]
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', tag('main', content)), lang='en')}\n"
