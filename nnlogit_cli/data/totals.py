"""What a forecast sums: each case's weight, and the amounts of the spec's `totals`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import Need, value_faults
from nnlogit_cli.data.checks.outliers import find_outliers
from nnlogit_cli.data.checks.values import read_weights, without_genuine
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Compiler, Formula, columns_of
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.settings import Spec

Copy = tuple[
    str, int
]  # the name of an alternative that a scenario adds, and the row that it copies


def _forecast_weight(spec: Spec) -> list[Formula]:
    """Compile `data.forecast_weight`. The list is empty if the spec has none."""
    compiler = Compiler(spec)
    formulas = compiler.one(spec.data.forecast_weight, "data", "forecast_weight", name="weight")
    refuse(compiler.problems)
    return formulas


def weight_columns(spec: Spec) -> dict[str, str]:
    """Return the columns that the forecast weight reads, each with the key that asks for it."""
    return columns_of(_forecast_weight(spec))


def total_columns(spec: Spec) -> dict[str, str]:
    """Return the columns that the totals read, each with the key that asks for it."""
    compiler = Compiler(spec)
    formulas: list[Formula] = []
    for total, entry in spec.totals.items():
        if isinstance(entry, str):
            compile_entry = compiler.each if spec.alternatives else compiler.one
            formulas += compile_entry(entry, "totals", total)
            continue
        for name, text in entry.items():
            # An added alternative reads the columns of the one that it copies.
            for owner in _originals(spec, name) or [name]:
                alternative = owner if owner in spec.alternatives else ""
                formulas += compiler.one(text, "totals", total, name, alternative=alternative)
    refuse(compiler.problems)
    return columns_of(formulas)


def _originals(spec: Spec, name: str) -> list[str]:
    """Return the alternatives that scenarios copy to add one of this name."""
    return [scenario.add[name].like for scenario in spec.scenarios.values() if name in scenario.add]


def population(dataset: Dataset, rows: Bools) -> tuple[Dataset, Bools]:
    """Return those of these cases that have a positive forecast weight, and their mask (N,).

    The weights are `data.forecast_weight`, or else `data.weight`, and are not rescaled.
    """
    spec = dataset.spec
    stated = _forecast_weight(spec)
    formula = stated[0] if stated else dataset.formulas.rules.get("weight")
    problems: list[str] = []
    weight = read_weights(formula, dataset.cases, problems) * dataset.data.count
    if formula and spec.data.forecast_weight and not problems:
        outliers = without_genuine(spec, find_outliers(dataset.cases, [(formula, np.True_)]))
        problems += (far.refusal() for far in outliers)
    refuse(problems)
    rows = rows & (weight > 0)
    if not rows.any():
        cases = "every case of a segment" if weight.any() else "every case"
        raise InputError(
            f"{spec.where('data', 'forecast_weight')}: it is 0 in {cases}. Correct it, or "
            "leave those out with data.keep."
        )
    weighted = replace(dataset, data=replace(dataset.data, weight=weight))
    if not rows.all():
        weighted = weighted[np.flatnonzero(rows)]
    return weighted, rows


def amounts(spec: Spec, cases: Cases, data: ChoiceData, copy: Copy | None = None) -> Floats:
    """Return what each of the T totals gains (T, J, N) if a case takes each alternative.

    With `copy`, return the amounts (T, 1, N) of that added alternative alone.
    """
    values = np.zeros((len(spec.totals), *data.available.shape))
    terms_by_total = [list(_terms(spec, total, data, copy)) for total in spec.totals]
    refuse(list(value_faults(cases, [term for terms in terms_by_total for term in terms])))
    for total_values, terms in zip(values, terms_by_total, strict=True):
        for formula, needed in terms:
            total_values[formula.alternative, needed] += cases.evaluate(formula).numbers[needed]
    if copy is None:
        return values
    _, copied_row = copy
    return values[:, [copied_row]]


def outlying_amounts(dataset: Dataset) -> list[str]:
    """Return a message for the outliers of each column that only a total reads.

    A code such as 9999 would swamp the total. Other columns were checked when they were read.
    """
    spec = dataset.spec
    checked = set(columns_of(dataset.formulas.all()))
    needs = [
        (formula, needed)
        for total in spec.totals
        for formula, needed in _terms(spec, total, dataset.data, None)
        if not checked.issuperset(formula.expression.columns)
    ]
    outliers = without_genuine(spec, find_outliers(dataset.cases, needs))
    return [far.refusal() for far in outliers if far.column not in checked]


def _terms(spec: Spec, total: str, data: ChoiceData, copy: Copy | None) -> Iterator[Need]:
    """Yield a total's formula for each row of the alternatives' axis, with the cases it counts."""
    compiler = Compiler(spec)
    entry = spec.totals[total]
    if isinstance(entry, str):
        for formula in compiler.each(entry, "totals", total):
            if copy is None or copy[1] == formula.alternative:
                yield formula, data.available[formula.alternative]
    else:
        for name, cells in _cells_by_name(spec, total, entry, data, copy):
            for j in np.flatnonzero(cells.any(axis=1)):
                formulas = compiler.one(
                    entry[name], "totals", total, name, name=total, alternative=data.alternatives[j]
                )
                for formula in formulas:
                    yield formula, cells[j]
    refuse(compiler.problems)


def _cells_by_name(
    spec: Spec, total: str, entry: Mapping[str, str], data: ChoiceData, copy: Copy | None
) -> Iterator[tuple[str, Bools]]:
    """Yield each alternative or group that a total names, with where (J, N) it is available.

    A copy counts under its own name if the total has that, and otherwise under its group's.
    """
    added = [name for scenario in spec.scenarios.values() for name in scenario.add]
    known = dict.fromkeys([*data.alternative_of_cell.names, *data.reported_groups.names, *added])
    refuse(list(unknown(spec.where("totals", total), entry, "alternative", known)))
    available = data.available
    if copy:
        copy_name, copied_row = copy
        available = available & (np.arange(len(available)) == copied_row)[:, None]
        if copy_name in entry:
            yield copy_name, available
            return
    for name in entry:
        grouping = (
            data.alternative_of_cell
            if name in data.alternative_of_cell.names
            else data.reported_groups
        )
        if name in grouping.names and (not copy or grouping is data.groups):
            yield name, available & grouping.rows(grouping.names.index(name))
