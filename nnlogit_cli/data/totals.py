"""What a forecast sums: each case's weight, and what each total counts for each alternative."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.missing_values import value_faults
from nnlogit_cli.data.checks.values import read_weights, unlisted_far_cells
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Compiler, Formula, columns_of
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.settings import Spec


def _forecast_weight(spec: Spec) -> list[Formula]:
    compiler = Compiler(spec)
    found = compiler.one(spec.data.forecast_weight, "data", "forecast_weight", name="weight")
    refuse(compiler.problems)
    return found


def weight_columns(spec: Spec) -> dict[str, str]:
    """The columns of the forecast weight, each with who asks for it."""
    return columns_of(_forecast_weight(spec))


def total_columns(spec: Spec) -> dict[str, str]:
    """The columns that the totals read, likewise."""
    compiler, found = Compiler(spec), list[Formula]()
    added = [(new, a.like) for own in spec.scenarios.values() for new, a in own.add.items()]
    for total, entry in spec.totals.items():
        if isinstance(entry, str):
            parse = compiler.each if spec.alternatives else compiler.one
            found += parse(entry, "totals", total)
            continue
        for name, text in entry.items():
            for owner in [like for new, like in added if new == name] or [name]:
                known = owner if owner in spec.alternatives else ""
                found += compiler.one(text, "totals", total, name, alternative=known)
    refuse(compiler.problems)
    return columns_of(found)


def population(dataset: Dataset, rows: Bools) -> tuple[Dataset, Bools]:
    """Those of these cases that stand for anyone, with their weights as the spec gives them."""
    formula = next(iter(_forecast_weight(dataset.spec)), dataset.formulas.rules.get("weight"))
    problems: list[str] = []
    weight = read_weights(formula, dataset.cases, problems) * dataset.data.count
    if formula and dataset.spec.data.forecast_weight and not problems:
        far = unlisted_far_cells(dataset.spec, dataset.cases, [(formula, np.True_)])
        problems += (cells.refusal() for cells in far)
    refuse(problems)
    if not (rows := rows & (weight > 0)).any():
        cases = "every case of a segment" if weight.any() else "every case"
        raise InputError(
            f"{dataset.spec.where('data', 'forecast_weight')}: it is 0 in {cases}. Correct it, or "
            "leave those out with data.keep."
        )
    weighted = replace(dataset, data=replace(dataset.data, weight=weight))
    return weighted if rows.all() else weighted[np.flatnonzero(rows)], rows


def amounts(
    spec: Spec, cases: Cases, data: ChoiceData, copy: tuple[str, int] | None = None
) -> Floats:
    """(T, J, N): what each total counts where a case takes each alternative. With `copy`, the name
    of an added alternative and the row that it copies, (T, 1, N) for that one."""
    found = np.zeros((len(spec.totals), *data.available.shape))
    needs = [list(_terms(spec, total, data, copy)) for total in spec.totals]
    refuse(list(value_faults(cases, [need for own in needs for need in own])))
    for values, own in zip(found, needs, strict=True):
        for formula, needed in own:
            values[formula.alternative, needed] += cases.evaluate(formula).numbers[needed]
    return found if copy is None else found[:, [copy[1]]]


def doubtful_amounts(dataset: Dataset) -> list[str]:
    """A code such as 9999, in a column that only a total reads, would swamp it."""
    spec, data = dataset.spec, dataset.data
    read = set(columns_of(dataset.formulas.all()))
    needs = [
        (formula, needed)
        for total in spec.totals
        for formula, needed in _terms(spec, total, data, None)
        if not read.issuperset(formula.expression.columns)
    ]
    found = unlisted_far_cells(spec, dataset.cases, needs)
    return [far.refusal() for far in found if far.column not in read]


def _terms(
    spec: Spec, total: str, data: ChoiceData, copy: tuple[str, int] | None
) -> Iterator[tuple[Formula, Bools]]:
    """A total's formula for each row of the alternatives' axis, with the cases that it counts."""
    compiler, entry = Compiler(spec), spec.totals[total]
    if isinstance(entry, str):
        for formula in compiler.each(entry, "totals", total):
            if copy is None or copy[1] == formula.alternative:
                yield formula, data.available[formula.alternative]
    else:
        for name, cells in _cells(spec, total, entry, data, copy):
            for j in np.flatnonzero(cells.any(axis=1)):
                key, owner = ("totals", total, name), data.alternatives[j]
                formulas = compiler.one(entry[name], *key, name=total, alternative=owner)
                yield from ((formula, cells[j]) for formula in formulas)
    refuse(compiler.problems)


def _cells(
    spec: Spec, total: str, entry: Mapping[str, str], data: ChoiceData, copy: tuple[str, int] | None
) -> Iterator[tuple[str, Bools]]:
    """(J, N) for each name: where that alternative, or that group of rows, is on offer. A copy
    counts under its own name if the total has that, and otherwise under its group's."""
    added = [new for scenario in spec.scenarios.values() for new in scenario.add]
    known = dict.fromkeys([*data.named.names, *data.reported.names, *added])
    refuse(list(unknown(spec.where("totals", total), entry, "alternative", known)))
    for name in entry:
        grouping = data.named if name in data.named.names else data.reported
        offered = data.available
        if copy:
            offered = offered & (np.arange(len(offered)) == copy[1])[:, None]
        is_copys_group = copy and grouping is data.groups and copy[0] not in entry
        if copy and name == copy[0]:
            yield name, offered
        elif name in grouping.names and (not copy or is_copys_group):
            yield name, offered & grouping.rows(grouping.names.index(name))
