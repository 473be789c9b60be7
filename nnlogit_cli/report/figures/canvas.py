"""What all figures share: their style, their panels, labels and legends, and their files."""

import io
import math
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import font_manager, style
from matplotlib.figure import Figure

from nnlogit_cli.analysis.curves.results import Grid, Observed
from nnlogit_cli.report.table import shortened, wrapped
from nnlogit_cli.text import printable, unused_name

Styles = dict[str, dict[str, Any]]  # matplotlib's keywords for each model's line
LegendEntry = tuple[Any, str]  # an artist, and its label

WIDTH = 7.2  # inches
_TITLE_CHARACTERS = 84  # on one line
_TITLE_LINE_HEIGHT = 0.2  # inches
INK = "#1c2530"
GREY = "#66707c"
PALE = "#d9dee4"
BLUE = "#0072b2"
RED = "#d55e00"
_COLOURS = (BLUE, RED, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#8c6d31", GREY)
_DASHES = ("--", "-", "-.", ":")
_FALLBACK_FONTS = (  # for the characters that DejaVu Sans lacks, where they are installed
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
    "svg.hashsalt": "nnlogit",  # else the ids in an SVG file differ from run to run
    "pdf.fonttype": 42,  # TrueType
}
# Files carry no date, so the same figure always gives the same bytes.
_UNDATED_METADATA: dict[str, Any] = {
    "png": {},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn only when it is asked for."""

    name: str
    section: str  # what the HTML report selects it by
    title: str
    caption: str
    draw: Callable[[Figure], None]

    def untitled_figure(self) -> Figure:
        """Draw the figure with no title, for a page that gives it one."""
        with _our_style():
            figure = Figure(layout="constrained")
            self.draw(figure)
        return figure

    def figure(self, subtitle: str | None) -> Figure:
        """Draw the figure with its title. The subtitle, the spec's title, names the data."""
        figure = self.untitled_figure()
        titles = [fit_label(title, _TITLE_CHARACTERS) for title in (self.title, subtitle) if title]
        with _our_style():
            figure.suptitle("\n".join(titles), fontsize=10.5, color=INK, linespacing=1.4)
        extra_lines = sum(title.count("\n") for title in titles)
        figure.set_figheight(figure.get_figheight() + _TITLE_LINE_HEIGHT * extra_lines)
        return figure


@contextmanager
def _our_style() -> Iterator[None]:
    """Apply our matplotlib style, and restore the user's afterwards."""
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *(name for name in _FALLBACK_FONTS if name in installed)]
    with style.context(["default", _STYLE, {"font.family": fonts}]):
        yield


def image(figure: Figure, image_format: str, notes: list[str]) -> bytes:
    """Return a figure as a PNG, SVG or PDF file's bytes. Add to `notes` if a glyph is missing."""
    file = io.BytesIO()
    with _our_style(), warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        if engine := figure.get_layout_engine():  # left to savefig, this costs a second drawing
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(file, format=image_format, dpi=150, metadata=_UNDATED_METADATA[image_format])
    if any(str(warning.message).startswith("Glyph") for warning in caught):
        notes.append(
            "No installed font has all the letters of the names, so figures show boxes for some. "
            "Install Noto Sans CJK, or rename them."
        )
    return file.getvalue()


def with_file_names(charts: Iterable[Chart]) -> list[Chart]:
    """Return the charts, renamed so that their names are safe and distinct on any file system."""
    renamed: dict[str, Chart] = {}
    for chart in charts:
        ascii_name = unicodedata.normalize("NFKD", chart.name).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^a-z0-9_]+", "-", ascii_name.lower())[:60].strip("-")
        name = unused_name(stem, renamed, "-")
        renamed[name] = replace(chart, name=name)
    return list(renamed.values())


def fit_label(text: str, width: int, max_lines: int = 2) -> str:
    """Wrap a text to `width` characters, cutting out its middle if it needs too many lines."""
    for length in range(width * max_lines, width - 1, -1):
        lines = wrapped(shortened(printable(text), length), width)
        if len(lines) <= max_lines:
            break
    return "\n".join(lines)


def _panels_across(count: int) -> int:
    return 2 if count == 4 else min(count, 3)


def add_panels(figure: Figure, count: int, height: float = 2.3, **shared_axes: Any) -> list[Any]:
    """Size a figure for a grid of `count` panels, at most three across, and return their axes.

    `height` is that of a row of three panels, in inches. Wider panels are taller too.
    """
    across = _panels_across(count)
    down = math.ceil(count / across)
    stretch = {1: 1.4, 2: 1.15, 3: 1}[across]
    figure.set_size_inches(WIDTH, down * height * stretch + 1.1)
    axes = list(figure.subplots(down, across, squeeze=False, **shared_axes).flat)
    for unused in range(count, len(axes)):
        axes[unused].remove()
        axes[unused - across].tick_params(labelbottom=True)  # the panel above is now the lowest
    for panel in axes[:count]:
        panel.locator_params(nbins=5)
    return axes[:count]


def characters_per_panel(count: int) -> int:
    """Return the number of characters that fit across one of `count` panels."""
    return {1: 70, 2: 38, 3: 24}[_panels_across(count)]


def label_panel(panel: Any, count: int, x_label: str, y_label: str = "") -> None:
    """Label one of `count` panels, and add its grid. Only the leftmost get the shared y label."""
    panel.set_xlabel(fit_label(x_label, characters_per_panel(count)))
    panel.grid(axis="y", alpha=0.25)
    if y_label and panel.get_subplotspec().is_first_col():
        panel.set_ylabel(fit_label(y_label, 28))


def percent_tick(share: float, _position: object) -> str:
    """Format a share as the label of a tick, with the signature of a matplotlib formatter."""
    return f"{100 * share:z.4g}%"


def set_x_ticks(panel: Any, values: Grid, characters: int) -> Any:
    """Set the ticks for a variable's values, and return the x coordinate of each.

    A category's levels stand one unit apart. Their names are slanted if they need more than the
    `characters` that fit across the panel.
    """
    if not isinstance(values[0], str):
        if len(values) == 2:  # as of a dummy, which has no values between them
            panel.set_xticks(values)
        return values
    labels = [fit_label(str(level), 16, max_lines=1) for level in values]
    is_crowded = (max(map(len, labels)) + 1) * len(labels) > characters
    slant = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    panel.set_xticks(range(len(values)), labels, parse_math=False, **slant)
    panel.set_xlim(-0.5, len(values) - 0.5)
    return np.arange(len(values))


def plot_observed(panel: Any, x: Any, observed: Observed) -> Any:
    """Plot observed shares as points with their intervals, and return the artist for a legend."""
    errors = [observed.share - observed.low, observed.high - observed.share]
    options = {"color": INK, "markersize": 4, "elinewidth": 0.8, "zorder": 5, "clip_on": False}
    return panel.errorbar(x, observed.share, errors, fmt="o", **options)


def line_styles(names: Iterable[str], best: str | None) -> Styles:
    """Return a line style for each model, with the best one's solid, thick and on top.

    Colours and dashes go by position in `names`, so a model looks the same in all figures that
    list the same models. The dashes help to tell the lines apart without colour.
    """
    return {
        name: {
            "color": _COLOURS[index % len(_COLOURS)],
            "linestyle": "-" if name == best else _DASHES[index % len(_DASHES)],
            "linewidth": 2.4 if name == best else 1.3,
            "zorder": 4 if name == best else 3,
        }
        for index, name in enumerate(names)
    }


def model_legend_entries(figure: Figure, styles: Styles, names: Iterable[str]) -> list[LegendEntry]:
    """Return a legend's entry for each of these models, made from an empty line in its style."""
    entries = []
    for name in names:
        [line] = figure.axes[0].plot([], [], **styles[name])
        entries.append((line, name))
    return entries


def add_legend(figure: Figure, entries: Sequence[LegendEntry]) -> None:
    """Add a legend below the panels, in as few rows as fit, and make the figure taller for it."""
    artists = [artist for artist, _ in entries]
    labels = [fit_label(label, 36) for _, label in entries]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    # About 88 characters fit across the figure, and an entry's sample of its line takes 8.
    max_columns = min(len(labels), max(88 // (longest + 8), 2))
    rows = math.ceil(len(labels) / max_columns)
    figure.legend(artists, labels, loc="outside lower center", ncols=math.ceil(len(labels) / rows))
    figure.set_figheight(figure.get_figheight() + 0.25 * rows)
