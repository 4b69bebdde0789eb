"""A result as blocks of text, tables and charts. The terminal, HTML files, notebooks and the dashboard all draw these."""

import importlib.util
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import singledispatch
from typing import TYPE_CHECKING, Any, Literal, Self
from urllib.parse import urlencode

from walkgate.core.findings import Finding
from walkgate.core.results import Result

if TYPE_CHECKING:
    from walkgate.project.project import Project

Tone = Literal["good", "bad", "unsure", "plain"]


@dataclass(frozen=True)
class Headline:
    """The conclusion: a word or two, and the sentence behind it."""

    word: str
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Facts:
    """A few named figures."""

    items: Sequence[tuple[str, str]]


class Link(str):
    """A table cell that leads to a page of the dashboard; elsewhere it is only its text."""

    href: str

    def __new__(cls, text: str, path: str, **query: str) -> Self:
        link = super().__new__(cls, text)
        link.href = f"{path}?{urlencode(query)}" if query else path
        return link


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    """A name that starts with ">" is aligned to the right."""
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Findings:
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Series:
    """`low` and `high` make a band around a line, or whiskers on points. Spans run from `low` to `high` at each `y`."""

    name: str
    kind: Literal["line", "points", "bars", "spans"]
    x: Sequence[Any]
    y: Sequence[Any]
    low: Sequence[Any] = ()
    high: Sequence[Any] = ()


@dataclass(frozen=True)
class Chart:
    """Drawn in HTML only, so nothing may stand in a chart alone."""

    title: str
    meaning: str
    series: Sequence[Series]
    y_title: str = ""
    x_title: str = ""
    levels: Sequence[tuple[str, float]] = ()
    """Named horizontal lines, such as the floor."""
    y_range: tuple[float, float] | None = None


Block = Headline | Heading | Text | Facts | Table | Findings | Chart


@dataclass(frozen=True)
class Page:
    """A page of the dashboard. A package adds its own through the entry point group `walkgate.pages`."""

    path: str
    title: str
    blocks: Callable[["Project", Mapping[str, str]], Iterable[Block]]
    """From the project and the query string."""
    applies: Callable[["Project"], bool] = lambda project: True
    in_menu: bool = True


@singledispatch
def layout(result: Result) -> Iterable[Block]:
    """Each kind of result registers its own layout here. This one, for the rest, lists the plain fields."""
    yield Facts([(name.replace("_", " "), str(value)) for name, value in result.to_dict().items()])


def blocks_of(result: Result) -> list[Block]:
    # Layouts load with their layer, so that an audit imports no database.
    _, layer, kit, *_ = *type(result).__module__.split("."), "", ""
    if layer in ("evaluation", "project", "live"):
        importlib.import_module(f"walkgate.reports.{layer}")
    elif layer == "kits" and importlib.util.find_spec(layouts := f"walkgate.kits.{kit}.layouts"):
        importlib.import_module(layouts)
    return list(layout(result))


def figure(value: float | None, spec: str = ".3f") -> str:
    return format(value, spec) if value is not None and math.isfinite(value) else "-"


def span(low: float, high: float, spec: str = ".3f") -> str:
    return f"{figure(low, spec)} to {figure(high, spec)}" if math.isfinite(low) and math.isfinite(high) else "-"


def day(moment: datetime | None, *, clock: bool = False) -> str:
    return "-" if moment is None else moment.strftime("%Y-%m-%d %H:%M" if clock else "%Y-%m-%d")
