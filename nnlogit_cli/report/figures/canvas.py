"""What all figures share: their style, their panels, users' text, and their files."""

import io
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from nnlogit_cli.report.table import shortened, wrapped
from nnlogit_cli.text import printable, unused_name

Styles = dict[str, dict[str, Any]]  # matplotlib's keywords for each model's line

WIDTH = 7.2  # inches
INK, GREY, PALE = "#1c2530", "#66707c", "#d9dee4"
BLUE, RED = "#0072b2", "#d55e00"
_COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c6d31", GREY)
_DASHES = ("--", "-", "-.", ":")
_WIDE_FONTS = (  # for what DejaVu Sans lacks, where they are installed
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Yu Gothic",
    "Microsoft YaHei",
    "Arial Unicode MS",
    "Droid Sans Fallback",
)
_STYLE = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titley": 1.0,  # else each drawing measures the axes to find it
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 5),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.frameon": False,
    "svg.hashsalt": "nnlogit",
    "pdf.fonttype": 42,
}
_UNDATED: dict[str, Any] = {
    "png": {},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn when it is asked for."""

    name: str
    section: str  # what the report finds it by
    title: str
    caption: str
    draw: Callable[[Figure], None]

    def bare(self) -> Figure:
        """With no title, for a page that gives it one."""
        with _styled():
            self.draw(figure := Figure(layout="constrained"))
        return figure

    def figure(self, source: str | None) -> Figure:
        """`source` is the spec's title, which says what the data are."""
        figure, lines = self.bare(), [text(line, 84, 2) for line in (self.title, source) if line]
        with _styled():
            figure.suptitle("\n".join(lines), fontsize=10.5, color=INK, linespacing=1.4)
        added = "".join(lines).count("\n")
        figure.set_figheight(figure.get_figheight() + 0.2 * added)
        return figure


@contextmanager
def _styled() -> Iterator[None]:
    """Our style in place of the user's, which is theirs again afterwards."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]
    with style.context(["default", _STYLE, {"font.family": fonts}]):
        yield


def image(figure: Figure, kind: str, notes: list[str]) -> bytes:
    """The file's content. What the user should know of it is added to `notes`."""
    with _styled(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        if engine := figure.get_layout_engine():  # left to savefig, this costs a second drawing
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(file := io.BytesIO(), format=kind, dpi=150, metadata=_UNDATED[kind])
    if any(str(warning.message).startswith("Glyph") for warning in caught):
        notes.append(
            "No installed font has all the letters of the names, so figures show boxes for some. "
            "Install Noto Sans CJK, or rename them."
        )
    return file.getvalue()


def with_file_names(charts: Iterable[Chart]) -> list[Chart]:
    """Names that are safe and distinct on any file system."""
    named: dict[str, Chart] = {}
    for chart in charts:
        letters = unicodedata.normalize("NFKD", chart.name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^a-z0-9_]+", "-", letters.lower())[:60].strip("-")
        name = unused_name(stem, named, "-")
        named[name] = replace(chart, name=name)
    return list(named.values())


def text(words: str, width: int, lines: int = 2) -> str:
    """Users' text in so many lines. What is too long loses its middle."""
    for room in range(width * lines, width - 1, -1):
        if len(parts := wrapped(shortened(printable(words), room), width)) <= lines:
            break
    return "\n".join(parts)


def panels(figure: Figure, count: int, height: float = 2.3, **shared: Any) -> list[Any]:
    """So many axes, at most three across."""
    across = 2 if count == 4 else min(count, 3)
    down = math.ceil(count / across)
    figure.set_size_inches(WIDTH, down * height * {1: 1.4, 2: 1.15, 3: 1}[across] + 1.1)
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for index in range(count, len(axes)):
        axes[index].remove()
        axes[index - across].tick_params(labelbottom=True)
    for panel in axes[:count]:
        panel.locator_params(nbins=5)
    return axes[:count]


def as_percent(share: float, _position: object) -> str:
    return f"{100 * share:z.4g}%"


def room(count: int) -> int:
    """The letters that fit across one of so many panels."""
    return 70 if count == 1 else 38 if count in (2, 4) else 24


def label_panel(panel: Any, count: int, x: str, y: str = "") -> None:
    """One of `count` panels. Only those on the left say what they all show."""
    panel.set_xlabel(text(x, room(count)))
    panel.grid(axis="y", alpha=0.25)
    if y and panel.get_subplotspec().is_first_col():
        panel.set_ylabel(text(y, 28))


def line_styles(names: Iterable[str], best: str | None) -> Styles:
    """A model looks the same in every figure, and can be told without colour."""
    return {
        name: {
            "color": _COLOURS[index % len(_COLOURS)],
            "linestyle": "-" if name == best else _DASHES[index % len(_DASHES)],
            "linewidth": 2.4 if name == best else 1.3,
            "zorder": 4 if name == best else 3,
        }
        for index, name in enumerate(names)
    }


def model_keys(figure: Figure, styles: Styles, names: Iterable[str]) -> list[tuple[Any, str]]:
    """Their entries in a legend."""
    return [(figure.axes[0].plot([], [], **styles[name])[0], name) for name in names]


def legend(figure: Figure, entries: Sequence[tuple[Any, str]]) -> None:
    labels = [text(label, 36) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    across = min(len(labels), max(88 // (longest + 8), 2))
    down = math.ceil(len(labels) / across)
    handles = [handle for handle, _ in entries]
    figure.legend(handles, labels, loc="outside lower center", ncols=math.ceil(len(labels) / down))
    figure.set_figheight(figure.get_figheight() + 0.25 * down)
