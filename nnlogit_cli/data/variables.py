"""Works out the availability, category levels and arrays of `ChoiceData` from the formulas."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import Need, value_faults
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.data.joins.shared_formulas import shared_formulas
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.arguments import level_key
from nnlogit_cli.expressions.categories import Coding
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import listing, suggest

Levels = Mapping[str, Sequence[str]]  # the levels of each category
Changed = tuple[Sequence[str], int | None]  # a column's names and, in long data, an alternative

# With this many cases, a loop over the alternatives costs nothing and saves memory.
_CASES_FOR_LOOP = 10_000


def availability(
    formulas: Formulas, cases: Cases, alternative_count: int, problems: list[str]
) -> Bools:
    """Return which alternatives are available (J, N), and add any faults to `problems`.

    An alternative whose flag is faulty counts as unavailable, so nothing more is asked of it.
    """
    present = np.broadcast_to(cases.present, (alternative_count, len(cases)))
    flag_needs = [(formula, present[formula.alternative]) for formula in formulas.availability]
    problems += value_faults(cases, flag_needs)
    available = present.copy()
    reported = set()
    for formula in formulas.availability:
        text = formula.expression.text
        flags = cases.evaluate(formula).numbers
        invalid = available[formula.alternative] & np.isfinite(flags) & (flags != 0) & (flags != 1)
        if invalid.any() and text not in reported:
            reported.add(text)
            problems.append(
                f"{formula.where}: {text} is {flags[invalid][0]:g}, not 1 or 0, in "
                f"{cases.name(invalid, formula.alternative)} of {cases.source}. Write a "
                f"comparison, such as {text} == 1."
            )
        available[formula.alternative] &= flags == 1
    return available


def find_levels(formulas: Formulas, cases: Cases, available: Bools) -> dict[str, list[str]]:
    """Return the levels of each category that occur in the cases, with a stated base first."""
    categories: dict[str, list[Formula]] = {}
    for formula in formulas.variables():
        if formula.expression.is_category:
            categories.setdefault(formula.variable, []).append(formula)
    return {
        variable: _category_levels(category, cases, available)
        for variable, category in categories.items()
    }


def _category_levels(formulas: list[Formula], cases: Cases, available: Bools) -> list[str]:
    """Return the levels of one category, which may have a formula for each alternative."""
    levels: dict[float | str, str] = {}  # the first spelling of each, by `level_key`
    base = (formulas[0].coding or Coding()).base
    base_keys: set[float | str] = set()
    for formula in formulas:
        column = cases.evaluate(formula)[_cases_needing(formula, available)]
        for level in column.levels():
            levels.setdefault(level_key(level), level)
        if len(levels) > limits.CATEGORY_LEVELS:
            raise InputError(
                f"{formula.where}: {len(levels):,} levels are past the limit of "
                f"{limits.CATEGORY_LEVELS}. Group them, or use the column as a number."
            )
        if base is not None and not base_keys:
            base_keys.update(map(level_key, column[column.equals(base)].levels()))
    if base is not None and levels and not base_keys:
        raise InputError(
            f"{formulas[0].where}: the base {base} is not a level in the cases of "
            f"{cases.source}. {suggest(base, (level[:60] for level in levels.values()))}"
        )
    base_first = sorted(levels, key=lambda key: key not in base_keys)
    return [levels[key] for key in base_first]


def features(formulas: Sequence[Formula], levels: Levels) -> tuple[Feature, ...]:
    """Return a feature for each variable or stretch, or for each of its levels if it has any."""
    one_formula_each = {(formula.variable, formula.stretch): formula for formula in formulas}
    listed = []
    for formula in one_formula_each.values():
        feature = Feature(formula.variable, None, formula.stretch)
        if not formula.coding:
            listed.append(feature)
            continue
        feature = replace(
            feature,
            base=formula.coding.base_among(levels[formula.variable]),
            is_effects_coded=formula.coding.is_effects,
            is_product=not formula.expression.is_category,
        )
        listed += [replace(feature, level=level) for level in levels[formula.variable]]
    return tuple(listed)


def input_features(formulas: Sequence[Formula]) -> list[Feature]:
    """Return a feature for each of a formula model's own inputs."""
    return [Feature(name) for name in dict.fromkeys(formula.variable for formula in formulas)]


def defined(
    attributes: Sequence[Feature], formulas: Sequence[Formula], alternative_count: int
) -> Bools:
    """Return a mask (A, J) of the alternatives that have a formula for each attribute."""
    stated = {(formula.variable, formula.stretch, formula.alternative) for formula in formulas}
    flags = [
        [(attribute.variable, attribute.stretch, j) in stated for j in range(alternative_count)]
        for attribute in attributes
    ]
    return np.array(flags, dtype=bool).reshape(len(attributes), alternative_count)


def faults(formulas: Formulas, cases: Cases, available: Bools, levels: Levels) -> Iterator[str]:
    """Yield a message for each cause of unusable values, and for levels not among `levels`."""
    yield from value_faults(cases, needs(formulas, available))
    for variable, known in levels.items():
        faulty = np.zeros(len(cases), dtype=bool)
        new_levels = []
        for formula in formulas.variables():
            if formula.variable == variable and formula.expression.is_category:
                where = formula.where
                values = cases.evaluate(formula)
                is_new = _cases_needing(formula, available) & ~values.missing
                for level in known:
                    is_new &= ~values.equals(level)
                faulty |= is_new
                new_levels += values[is_new].levels()
        if new_levels:
            yield (
                f"{where}: the level {listing(dict.fromkeys(new_levels))} is new, in "
                f"{cases.name(faulty)} of {cases.source}. The model knows {listing(known)}: "
                "recode it, or fit again."
            )


def fill(
    data: ChoiceData,
    formulas: Formulas,
    cases: Cases,
    changed: Changed | None = None,
    steps: Cases | None = None,
) -> ChoiceData:
    """Return the data with `x`, `z` and `inputs` worked out from `cases`.

    With `changed`, only the formulas that read that column are worked out again. Comparisons and
    rounding read `steps` if it is given, as in `Cases.by_row`.
    """
    filler = _Filler(data.available, cases, changed, steps)
    x = filler.feature_array(data.x, data.attributes, formulas.attributes)
    z = filler.feature_array(data.z, data.characteristics, formulas.characteristics)
    inputs = {}
    for model, input_formulas in formulas.inputs.items():
        if not any(map(filler.is_stale, input_formulas)):
            inputs[model] = data.inputs[model]
        elif model in formulas.compiled_utilities:
            rows = input_features(input_formulas)
            blank = np.broadcast_to(0.0, (len(rows), *data.available.shape))
            inputs[model] = filler.feature_array(
                data.inputs.get(model, blank), rows, input_formulas
            )
        else:
            inputs[model] = filler.network_inputs(input_formulas)
    return replace(data, x=x, z=z, inputs=inputs)


class _Filler:
    """Evaluates formulas into arrays, with 0 for an unavailable alternative. See `fill`."""

    def __init__(
        self, available: Bools, cases: Cases, changed: Changed | None, steps: Cases | None
    ) -> None:
        self.available = available
        self.cases = cases
        self.steps = steps
        self.fills_all = changed is None
        names, self.changed_alternative = changed or ((), None)
        self.changed_columns = set(names)

    def is_stale(self, formula: Formula) -> bool:
        """Return whether the formula must be worked out, because it reads changed cells."""
        if self.fills_all:
            return True
        if self.changed_columns.isdisjoint(formula.expression.columns):
            return False
        j = self.changed_alternative
        return j is None or formula.alternative in (None, j)

    def feature_array(
        self, old: Floats, features: Sequence[Feature], formulas: Sequence[Formula]
    ) -> Floats:
        """Return `old`, which is (F, J, N) or (F, N), with its stale values worked out anew."""
        stale = [formula for formula in formulas if self.is_stale(formula)]
        if self.fills_all:
            values = np.zeros(old.shape)
        elif stale:
            values = old.copy()
        else:
            return old
        has_many_alternatives = old.ndim == 3 and old.shape[1] > MANY_ALTERNATIVES
        if self.cases.is_long and has_many_alternatives and len(self.cases) < _CASES_FOR_LOOP:
            self._fill_together(values, features, stale)
        else:
            self._fill_in_turn(values, features, stale)
        return values

    def network_inputs(self, formulas: Sequence[Formula]) -> Floats:
        """Return an ANN's own inputs (I, N). Each is the sum of its formulas."""
        totals: dict[str, Floats] = {}
        for formula in formulas:
            numbers = self.cases.evaluate(formula, self.steps).numbers
            numbers = self._where_available(formula, numbers)
            totals[formula.variable] = totals.get(formula.variable, 0.0) + numbers
        return np.array(list(totals.values()))

    def _fill_in_turn(
        self, values: Floats, features: Sequence[Feature], formulas: Sequence[Formula]
    ) -> None:
        """Evaluate each alternative's formula by itself."""
        rows = rows_by_formula(features)
        for formula in formulas:
            column = self.cases.evaluate(formula, self.steps)
            for row in rows[formula.variable, formula.stretch, formula.level]:
                index = row if formula.alternative is None else (row, formula.alternative)
                values[index] = self._where_available(
                    formula, feature_values(features[row], column)
                )

    def _fill_together(
        self, values: Floats, features: Sequence[Feature], formulas: Sequence[Formula]
    ) -> None:
        """Evaluate each formula once for all the alternatives that share it."""
        rows = rows_by_formula(features)
        steps = self.steps.lookup(None) if self.steps else None
        for shared in shared_formulas(formulas, values.shape[1]):
            column = shared.evaluate(self.cases.lookup(None), steps)
            available = self.available[shared.rows]
            formula = shared.formula
            for row in rows[formula.variable, formula.stretch, formula.level]:
                numbers = feature_values(features[row], column)
                values[row, shared.rows] = np.where(available, numbers, 0.0)

    def _where_available(self, formula: Formula, numbers: Floats) -> Floats:
        j = formula.alternative
        if j is None or self.available[j].all():
            return numbers
        return np.where(self.available[j], numbers, 0.0)


def fill_characteristics(data: ChoiceData, formulas: Formulas, cases: Cases) -> Floats:
    """Return the characteristics (C, N) alone, worked out from `cases`."""
    filler = _Filler(data.available, cases, changed=None, steps=None)
    return filler.feature_array(data.z, data.characteristics, formulas.characteristics)


def rows_by_formula(features: Sequence[Feature]) -> dict[tuple[str | None, ...], list[int]]:
    """Return the rows that each formula fills, keyed by its variable, stretch and level.

    A category's one formula fills all its levels. A product has a formula for each.
    """
    rows: dict[tuple[str | None, ...], list[int]] = {}
    for row, feature in enumerate(features):
        level = feature.level if feature.is_product else None
        rows.setdefault((feature.variable, feature.stretch, level), []).append(row)
    return rows


def feature_values(feature: Feature, column: Column) -> Floats:
    """Turn a formula's value into a feature's: the numbers, or a level's dummy or effects code."""
    if feature.level is None or feature.is_product:
        return column.numbers
    if feature.is_effects_coded and not feature.is_base:
        return column.equals(feature.level).astype(float) - column.equals(str(feature.base))
    return column.equals(feature.level)


def needs(formulas: Formulas, available: Bools) -> list[Need]:
    """Pair each variable's formula with the cases that need its value."""
    return [(formula, _cases_needing(formula, available)) for formula in formulas.variables()]


def _cases_needing(formula: Formula, available: Bools) -> Bools:
    j = formula.alternative
    return np.ones(available.shape[1], dtype=bool) if j is None else available[j]
