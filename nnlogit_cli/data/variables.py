"""Fills `ChoiceData`'s arrays from the spec's formulas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.faults import value_faults
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.formulas import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.reading.numerals import literal_number
from nnlogit_cli.text import fold, listing

Levels = Mapping[str, Sequence[str]]


def availability(formulas: Formulas, cases: Cases, count: int, problems: list[str]) -> Bools:
    """An alternative whose flag is faulty counts as unavailable, so nothing more is asked of it."""
    present = np.broadcast_to(cases.present, (count, len(cases)))
    problems += value_faults(cases, [(f, present[f.alternative]) for f in formulas.availability])
    available, reported = present.copy(), set()
    for formula in formulas.availability:
        offered, text = available[formula.alternative], formula.expression.text
        flags = cases.evaluate(formula).numbers
        odd = offered & np.isfinite(flags) & (flags != 0) & (flags != 1)
        if odd.any() and text not in reported:
            reported.add(text)
            problems.append(
                f"{formula.where}: {text} is {flags[odd][0]:g}, not 1 or 0, in "
                f"{cases.name(odd, formula.alternative)} of {cases.source}. Write a comparison, "
                f"such as {text} == 1."
            )
        offered &= flags == 1
    return available


def find_levels(formulas: Formulas, cases: Cases, available: Bools) -> dict[str, list[str]]:
    spellings: dict[str, dict[float | str, str]] = {}
    for formula in formulas.variables():
        if formula.expression.is_category:
            known = spellings.setdefault(formula.variable, {})
            for level in cases.evaluate(formula)[_needed(formula, available)].levels():
                number = literal_number(level)
                known.setdefault(fold(level) if np.isnan(number) else number, level)
            if len(known) > limits.CATEGORY_LEVELS:
                raise InputError(
                    f"{formula.where}: {len(known):,} levels are past the limit of "
                    f"{limits.CATEGORY_LEVELS}. Group them, or use the column as a number."
                )
    return {variable: list(known.values()) for variable, known in spellings.items()}


def features(formulas: Sequence[Formula], levels: Levels) -> tuple[Feature, ...]:
    variables = dict.fromkeys(formula.variable for formula in formulas)
    return tuple(Feature(name, level) for name in variables for level in levels.get(name, [None]))


def faults(formulas: Formulas, cases: Cases, available: Bools, levels: Levels) -> Iterator[str]:
    yield from value_faults(cases, needs(formulas, available))
    for variable, known in levels.items():
        rows, new = np.zeros(len(cases), dtype=bool), []
        for formula in formulas.variables():
            if formula.variable == variable and formula.expression.is_category:
                values, where = cases.evaluate(formula), formula.where
                unknown = _needed(formula, available) & ~values.missing
                for level in known:
                    unknown &= ~values.holds(level)
                rows |= unknown
                new += values[unknown].levels()
        if new:
            yield (
                f"{where}: the level {listing(dict.fromkeys(new))} is new, in {cases.name(rows)} "
                f"of {cases.source}. The model knows {listing(known)}: recode it, or fit again."
            )


def fill(
    data: ChoiceData,
    formulas: Formulas,
    cases: Cases,
    changed: tuple[Sequence[str], int | None] | None = None,
    steps: Cases | None = None,
) -> ChoiceData:
    """The data with its variables worked out from `cases`.

    `changed` is a column's names and, in long data, an alternative: only its readers are redone.
    """

    names = set(changed[0] if changed else ())

    def stale(formula: Formula) -> bool:
        return changed is None or (
            not names.isdisjoint(formula.expression.columns)
            and (None in (changed[1], formula.alternative) or changed[1] == formula.alternative)
        )

    def values(formula: Formula, level: str | None, column: Column) -> Floats:
        numbers = column.numbers if level is None else column.holds(level)
        j = formula.alternative
        if j is None or data.available[j].all():
            return numbers
        return np.where(data.available[j], numbers, 0.0)

    def refilled(old: Floats, listed: Sequence[Feature], sources: Sequence[Formula]) -> Floats:
        sources = [formula for formula in sources if stale(formula)]
        new = np.zeros(old.shape) if changed is None else old.copy() if sources else old
        for formula in sources:
            column = cases.evaluate(formula, steps)
            for row, feature in enumerate(listed):
                if feature.variable == formula.variable:
                    place = row if formula.alternative is None else (row, formula.alternative)
                    new[place] = values(formula, feature.level, column)
        return new

    def summed(listed: Sequence[Formula]) -> Floats:
        totals: dict[str, Floats] = {}
        for f in listed:
            totals[f.variable] = totals.get(f.variable, 0.0) + values(
                f, None, cases.evaluate(f, steps)
            )
        return np.array(list(totals.values()))

    return replace(
        data,
        x=refilled(data.x, data.attributes, formulas.attributes),
        z=refilled(data.z, data.characteristics, formulas.characteristics),
        inputs={
            model: summed(listed) if any(map(stale, listed)) else data.inputs[model]
            for model, listed in formulas.inputs.items()
        },
    )


def needs(formulas: Formulas, available: Bools) -> list[tuple[Formula, Bools]]:
    """Each variable's formula, and the cases that need its value."""
    return [(formula, _needed(formula, available)) for formula in formulas.variables()]


def _needed(formula: Formula, available: Bools) -> Bools:
    j = formula.alternative
    return np.ones(available.shape[1], dtype=bool) if j is None else available[j]
