"""The table of answers, and the notes on what other tables' intervals assume."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from nnlogit_cli.analysis.answers.judging import DISAGREEMENT, NEGLIGIBLE_CHANGE, ROUGHNESS
from nnlogit_cli.analysis.answers.results import Answer
from nnlogit_cli.analysis.form_intervals import BY_FLEXIBLE_LOGIT, allows_for_form
from nnlogit_cli.analysis.ratios.results import UNBOUNDED
from nnlogit_cli.report.number_formats import (
    BLANK,
    fixed_point,
    interval,
    is_finite,
    percentage_points,
    signed,
    significant,
)
from nnlogit_cli.report.table import Column, Table, as_one_note, tabulate
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing

_MOST_ROWS = 40
_SHORT_STATUS = {"depends on the model": "depends", "not measured": "unmeasured"}
_LEGENDS = {
    "rough": f"Rough: the interval reaches more than {ROUGHNESS:.0%} from the estimate.",
    "depends on the model": (
        f"Depends: the flexible logit and the models that obey the signs differ by more than "
        f"{DISAGREEMENT:.0%}."
    ),
    "not measured": (
        "Unmeasured: the interval is unbounded, goes against `signs`, or holds 0. Where `signs` "
        f"gives no direction, a change that stays within {NEGLIGIBLE_CHANGE:.0%} is still settled."
    ),
}


def shown_answers(answers: Sequence[Answer]) -> list[Answer]:
    """Return as many answers as a table has room for, preferring the principal and the large."""

    def priority(answer: Answer) -> tuple[bool, float]:
        return not answer.is_principal, -abs(answer.estimate) if answer.kind == "share" else 0

    kept = {answer.name for answer in sorted(answers, key=priority)[:_MOST_ROWS]}
    return [answer for answer in answers if answer.name in kept]


def answers_tables(result: FitResult) -> Iterator[Table]:
    """Yield the recommended model's answers with their intervals, and then each model's figures."""
    answers = result.answers or []
    rows = shown_answers(answers)
    columns: list[Column[Answer]] = [
        ("answer", lambda row: row.name),
        (result.best or BY_FLEXIBLE_LOGIT, lambda row: _cell(row.estimate, row)),
        ("95% interval", _interval_cell),
        ("status", lambda row: _SHORT_STATUS.get(row.status, row.status)),
    ]
    sentences = [*_interval_sentences(rows, str(result.best))]
    if any(row.scenario for row in rows):
        sentences.append("A scenario's figures are changes: in points of share, or in a total.")
    sentences += [text for status, text in _LEGENDS.items() if status in {r.status for r in rows}]
    if len(rows) < len(answers):
        sentences.append(f"These are {len(rows)} of {len(answers):,}: JSON and CSV have all.")
    yield tabulate("answers", "Answers", rows, columns, notes=as_one_note(sentences))

    def model_column(model: str) -> Column[Answer]:
        return model, lambda row: _cell(row.models.get(model), row)

    models = list(dict.fromkeys(model for row in rows for model in row.models))
    columns = [columns[0], *map(model_column, models)]
    if result.best and not any(model.utility == "flexible" for model in result.models):
        columns.append((BY_FLEXIBLE_LOGIT, lambda row: _cell(row.flexible, row)))
    table = tabulate("answers", "Each model's answers", rows, columns)
    if len(table.header) > 2 or (models and not result.best):
        yield table


def _cell(value: float | None, answer: Answer) -> str:
    if not is_finite(value):
        return BLANK
    if answer.kind == "share":
        return percentage_points(value, 2)
    if answer.kind == "elasticity":
        return fixed_point(value, 2)
    if answer.kind == "total" and abs(answer.base or 0) >= 1000:
        return f"{value:+z,.0f}"
    return signed(value, 2) if answer.kind == "total" else significant(value, 3)


def _interval_cell(answer: Answer) -> str:
    if answer.interval and not is_finite(answer.low):
        return UNBOUNDED
    return interval(answer.low, answer.high, lambda value: _cell(value, answer))


def _interval_sentences(rows: list[Answer], best: str) -> Iterator[str]:
    assuming = [row.name for row in rows if row.interval not in (None, BY_FLEXIBLE_LOGIT)]
    if any(row.interval == BY_FLEXIBLE_LOGIT for row in rows):
        yield "The intervals allow for the form of the utility, by way of a flexible logit."
        if assuming:
            yield f"Those of {listing(assuming, 3)} assume that {best} is right."
    elif assuming:
        yield f"The intervals assume that {best} is right."


class ModelInterval(NamedTuple):
    """One model's interval for a figure, in another table."""

    figure: str
    model: str
    low: float | None
    high: float | None
    method: str | None


def assumption_notes(rows: Sequence[ModelInterval]) -> Iterator[str]:
    """Yield sentences on what these intervals assume, and on where the models disagree."""
    allowing = dict.fromkeys(row.model for row in rows if allows_for_form(row.method))
    if allowing:
        yield f"The data chose the form of {listing(allowing)}, and the intervals allow for that."
    if any(row.method and row.model not in allowing for row in rows):
        subject = "Any other model's" if allowing else "A model's"
        yield f"{subject} interval assumes that model; `compare` gives intervals that do not."
    if disputed := _disputed_figures(rows):
        yield f"The models disagree by more than their intervals on {listing(disputed, 4)}."


def _disputed_figures(rows: Sequence[ModelInterval]) -> list[str]:
    """Return the figures for which two models' intervals do not overlap."""
    ends: dict[str, list[tuple[float, float]]] = {}
    for row in rows:
        if is_finite(row.low) and is_finite(row.high):
            ends.setdefault(row.figure, []).append((row.low, row.high))
    return [
        figure
        for figure, intervals in ends.items()
        if any(first[1] < second[0] for first, second in combinations(sorted(intervals), 2))
    ]
