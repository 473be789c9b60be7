"""The tables of `benchmarks.answers`, from the lines of its file."""

import math
from collections import Counter
from collections.abc import Callable
from statistics import fmean, median
from typing import Any

from benchmarks import markdown

Json = dict[str, Any]
Statistic = Callable[[list[Json]], str]  # from some figures to a cell

KINDS = ("shares", "totals", "elasticities", "ratios")
NOTHING = "-"


def bounds(figure: Json, source: str) -> tuple[float, float] | None:
    """Return a source's interval, whose ends may be infinite, or None if it gives none."""
    given = figure.get(source)
    if not given:
        return None
    low, high = given.get("low"), given.get("high")
    is_unbounded = given.get("measured") is False or given.get("interval") == "unbounded"
    if None in (low, high) and not is_unbounded:
        return None
    return -math.inf if low is None else low, math.inf if high is None else high


def coverage(source: str) -> Statistic:
    """The share of the source's intervals that hold the truth."""

    def cell(figures: list[Json]) -> str:
        pairs = [(figure["truth"], bounds(figure, source)) for figure in figures]
        held = [ends[0] <= truth <= ends[1] for truth, ends in pairs if ends]
        return f"{fmean(held):.1%}" if held else NOTHING

    return cell


def relative_width(source: str) -> Statistic:
    """The median of each interval's width over that of the clustered linear logit."""

    def cell(figures: list[Json]) -> str:
        pairs = [(bounds(figure, source), bounds(figure, "linear")) for figure in figures]
        ratios = [
            (ends[1] - ends[0]) / (linear[1] - linear[0])
            for ends, linear in pairs
            if ends and linear and 0 < linear[1] - linear[0] < math.inf
        ]
        return f"{median(ratios):.2f}x" if ratios else NOTHING

    return cell


def relative_error(model: str | None) -> Statistic:
    """A model's root mean square error, over that of the linear logit. None: the recommended one.

    Shares are in the same units everywhere, so their errors are pooled as they are. Where a model
    gives no forecast, since it leaves the attribute out, it is charged with one of no change.
    """

    def estimate(answer: Json) -> float:
        return (answer["models"].get(model) if model else answer["estimate"]) or 0.0

    def cell(figures: list[Json]) -> str:
        estimates = [
            (figure["truth"], estimate(figure["answers"]), figure["answers"]["models"]["linear"])
            for figure in figures
            if figure["kind"] == "shares" and "answers" in figure
        ]
        if not estimates:
            return NOTHING
        truth, chosen, linear = zip(*estimates, strict=True)
        points = [100 * math.dist(truth, each) / len(truth) ** 0.5 for each in (chosen, linear)]
        return f"{points[0] / points[1]:.2f} ({points[0]:.2f} / {points[1]:.2f})"

    return cell


def by_survey(lines: list[Json], statistic: Statistic, columns: dict[str, Callable]) -> str:
    """A table with a row for each survey and for all. A column picks figures by kind and truth."""
    rows = []
    for survey in (*dict.fromkeys(line["survey"] for line in lines), "all"):
        figures = [
            (figure, line["truth"])
            for line in lines
            if survey in ("all", line["survey"])
            for figure in line["figures"].values()
        ]
        cells = [
            statistic([figure for figure, truth in figures if picks(figure["kind"], truth)])
            for picks in columns.values()
        ]
        rows.append([survey, *cells])
    return markdown.table(["survey", *columns], rows)


def samples_table(lines: list[Json], sources: list[str]) -> str:
    """A table of the samples, their verdicts, and the figures that got no finite interval."""
    rows = []
    for survey, truth in sorted({(line["survey"], line["truth"]) for line in lines}):
        samples = [line for line in lines if (line["survey"], line["truth"]) == (survey, truth)]
        verdicts = Counter(str(line.get("verdict")) for line in samples)
        figures = [figure for line in samples for figure in line["figures"].values()]
        intervals = [(source, bounds(figure, source)) for source in sources for figure in figures]
        absent = Counter(source for source, ends in intervals if not ends)
        unbounded = Counter(
            source for source, ends in intervals if ends and ends[1] - ends[0] == math.inf
        )
        problems = sum(bool(line["problems"]) for line in samples)
        counts = [len(samples), problems, len(figures)]
        rows.append([survey, truth, *map(str, counts), *map(_tally, (absent, unbounded, verdicts))])
    header = ["survey", "truth", "samples", "with problems", "figures"]
    return markdown.table([*header, "no interval", "unbounded", "verdicts"], rows)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or NOTHING


def summary(lines: list[Json]) -> str:
    """All the tables, each under a heading with its targets. The lines are all quick, or none."""
    if not lines:
        return "There are no samples yet."
    everything = {"all": lambda kind, truth: True}
    kinds = {name: lambda kind, truth, name=name: kind == name for name in KINDS}
    truths = {
        name: lambda kind, truth, name=name: truth == name
        for name in dict.fromkeys(line["truth"] for line in lines)
    }
    columns = kinds | everything | truths
    models = [] if lines[0]["quick"] else ["improved", "monotone"]
    tables = {
        "Samples": samples_table(lines, ["answers", "linear", *models]),
        "Coverage of answers (floor 90%, goal 93 to 97%)": by_survey(
            lines, coverage("answers"), columns
        ),
        "Median width of answers, over the clustered linear logit's (floor 2.3x, goal 1.6x)": (
            by_survey(lines, relative_width("answers"), columns)
        ),
        "Coverage of the clustered linear logit": by_survey(lines, coverage("linear"), columns),
    }
    for model in models:
        heading = f"Coverage of {model} (floor 90%, goal 93%)"
        tables[heading] = by_survey(lines, coverage(model), columns)
        tables[f"Median width of {model}"] = by_survey(lines, relative_width(model), columns)
    if models:
        heading = (
            "The recommended model's error in changes of share, over the linear logit's, and both "
            "in points (non-linear: floor 0.8, goal 0.6; all, on the worst survey: 1.25 and 1.0)"
        )
        non_linear = {"non-linear": lambda kind, truth: truth != "linear"}
        columns = non_linear | everything | truths
        tables[heading] = by_survey(lines, relative_error(None), columns)
        tables["The same for improved"] = by_survey(lines, relative_error("improved"), columns)
    return "\n\n".join(f"{heading}\n\n{table}" for heading, table in tables.items())
