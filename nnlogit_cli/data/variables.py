"""Fills `ChoiceData`'s arrays from the spec's formulas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import value_faults
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.data.joins.shared_formulas import shared_formulas
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.arguments import level_key
from nnlogit_cli.expressions.categories import Coding
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import listing, suggest

Levels = Mapping[str, Sequence[str]]

_LONG_ROWS = 10_000  # cases, from which a loop over the alternatives costs nothing and saves memory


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
    """Each category's levels, with a stated base first."""
    readers: dict[str, list[Formula]] = {}
    for formula in formulas.variables():
        if formula.expression.is_category:
            readers.setdefault(formula.variable, []).append(formula)
    return {variable: _levels(own, cases, available) for variable, own in readers.items()}


def _levels(formulas: list[Formula], cases: Cases, available: Bools) -> list[str]:
    known: dict[float | str, str] = {}
    stated, bases = (formulas[0].coding or Coding()).base, set[float | str]()
    for formula in formulas:
        column = cases.evaluate(formula)[_needed(formula, available)]
        for level in column.levels():
            known.setdefault(level_key(level), level)
        if len(known) > limits.CATEGORY_LEVELS:
            raise InputError(
                f"{formula.where}: {len(known):,} levels are past the limit of "
                f"{limits.CATEGORY_LEVELS}. Group them, or use the column as a number."
            )
        if stated is not None and not bases:
            bases.update(map(level_key, column[column.holds(stated)].levels()))
    if stated is not None and known and not bases:
        raise InputError(
            f"{formulas[0].where}: the base {stated} is not a level in the cases of "
            f"{cases.source}. {suggest(stated, (level[:60] for level in known.values()))}"
        )
    return [known[key] for key in sorted(known, key=lambda key: key not in bases)]


def features(formulas: Sequence[Formula], levels: Levels) -> tuple[Feature, ...]:
    found = []
    for formula in {(f.variable, f.stretch): f for f in formulas}.values():
        feature = Feature(formula.variable, None, formula.stretch)
        if not formula.coding:
            found.append(feature)
            continue
        feature = replace(
            feature,
            base=formula.coding.base_among(levels[formula.variable]),
            is_effects_coded=formula.coding.is_effects,
            is_product=not formula.expression.is_category,
        )
        found += [replace(feature, level=level) for level in levels[formula.variable]]
    return tuple(found)


def defined(features: Sequence[Feature], formulas: Sequence[Formula], count: int) -> Bools:
    """(A, J): which of the `count` alternatives have each attribute."""
    given = {(formula.variable, formula.stretch, formula.alternative) for formula in formulas}
    flags = [[(f.variable, f.stretch, j) in given for j in range(count)] for f in features]
    return np.array(flags, dtype=bool).reshape(len(features), count)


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

    def where_available(formula: Formula, numbers: Floats) -> Floats:
        j = formula.alternative
        if j is None or data.available[j].all():
            return numbers
        return np.where(data.available[j], numbers, 0.0)

    def refilled(old: Floats, listed: Sequence[Feature], sources: Sequence[Formula]) -> Floats:
        sources = [formula for formula in sources if stale(formula)]
        new = np.zeros(old.shape) if changed is None else old.copy() if sources else old
        rows = rows_by_formula(listed)
        if cases.is_long and old.ndim == 3 and old.shape[1] > MANY and len(cases) < _LONG_ROWS:
            for shared in shared_formulas(sources, old.shape[1]):
                column = shared.evaluate(cases.lookup(None), steps.lookup(None) if steps else None)
                offered, f = data.available[shared.rows], shared.formula
                for row in rows[f.variable, f.stretch, f.level]:
                    new[row, shared.rows] = np.where(offered, numbers_of(listed[row], column), 0.0)
            return new
        for formula in sources:
            column = cases.evaluate(formula, steps)
            for row in rows[formula.variable, formula.stretch, formula.level]:
                place = row if formula.alternative is None else (row, formula.alternative)
                new[place] = where_available(formula, numbers_of(listed[row], column))
        return new

    def summed(listed: Sequence[Formula]) -> Floats:
        totals: dict[str, Floats] = {}
        for f in listed:
            numbers = where_available(f, cases.evaluate(f, steps).numbers)
            totals[f.variable] = totals.get(f.variable, 0.0) + numbers
        return np.array(list(totals.values()))

    def own_inputs(model: str, listed: Sequence[Formula]) -> Floats:
        if model not in formulas.written:
            return summed(listed)
        rows = [Feature(name) for name in dict.fromkeys(f.variable for f in listed)]
        blank = np.broadcast_to(0.0, (len(rows), *data.available.shape))
        return refilled(data.inputs.get(model, blank), rows, listed)

    return replace(
        data,
        x=refilled(data.x, data.attributes, formulas.attributes),
        z=refilled(data.z, data.characteristics, formulas.characteristics),
        inputs={
            model: own_inputs(model, listed) if any(map(stale, listed)) else data.inputs[model]
            for model, listed in formulas.inputs.items()
        },
    )


def fill_characteristics(data: ChoiceData, formulas: Formulas, cases: Cases) -> Floats:
    alone = replace(formulas, attributes=(), inputs={})
    return fill(replace(data, attributes=(), x=data.x[:0]), alone, cases).z


def rows_by_formula(features: Sequence[Feature]) -> dict[tuple[str | None, ...], list[int]]:
    """A category's one formula fills all its levels. A product has a formula for each."""
    rows: dict[tuple[str | None, ...], list[int]] = {}
    for row, f in enumerate(features):
        rows.setdefault((f.variable, f.stretch, f.level if f.is_product else None), []).append(row)
    return rows


def numbers_of(feature: Feature, column: Column) -> Floats:
    if feature.level is None or feature.is_product:
        return column.numbers
    if feature.is_effects_coded and not feature.is_base:
        return column.holds(feature.level).astype(float) - column.holds(str(feature.base))
    return column.holds(feature.level)


def needs(formulas: Formulas, available: Bools) -> list[tuple[Formula, Bools]]:
    """Each variable's formula, and the cases that need its value."""
    return [(formula, _needed(formula, available)) for formula in formulas.variables()]


def _needed(formula: Formula, available: Bools) -> Bools:
    j = formula.alternative
    return np.ones(available.shape[1], dtype=bool) if j is None else available[j]
