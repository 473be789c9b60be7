"""The data under a scenario: columns changed, alternatives removed or added, variables remade.

Unlike a change that is made for a derivative, a scenario may change availability and groups, and
its result is checked as the data were. A "row" is a position on the axis of the J alternatives.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.changes.additions import (
    AddedAlternative,
    Partner,
    own_availability,
    placeholder_faults,
)
from nnlogit_cli.data.changes.columns import spellings
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.codes import groups_of
from nnlogit_cli.data.layout.shuffling import reordered, reordered_cases, slot_order
from nnlogit_cli.data.totals import amounts, outlying_amounts, total_columns
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Compiler, Formula, columns_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.checks.unlabelled import has_placeholder, is_slot
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class ScenarioData:
    """The cases under one scenario, or under one step of a sweep."""

    name: str
    data: ChoiceData
    added: tuple[AddedAlternative, ...] = ()
    # The changed columns that `data` was made from, and then those of each added alternative.
    columns: tuple[Cases, ...] = ()
    sweep: tuple[str, float] | None = None  # of a step: the scenario's name, and the swept value

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, cases: Any) -> "ScenarioData":
        added = tuple(new[cases] for new in self.added)
        columns = tuple(table[cases] for table in self.columns)
        return replace(self, data=self.data[cases], added=added, columns=columns)

    @property
    def scenario(self) -> str:
        """The name of its scenario in the spec, which the steps of a sweep share."""
        return self.sweep[0] if self.sweep else self.name

    @property
    def alternatives(self) -> list[str]:
        """The names of the alternatives, with the added ones last."""
        return [*self.data.alternatives, *(new.name for new in self.added)]

    @property
    def available(self) -> Bools:
        """The availability (J, N) of the alternatives, with the added ones last."""
        return np.vstack([self.data.available, *(new.available for new in self.added)])

    @property
    def without_nests(self) -> list[AddedAlternative]:
        """The added alternatives that have no nest, and are offered beside what they copy."""
        return [
            new
            for new in self.added
            if new.lambda_ is None and (new.available & new.partner.is_offered(self.data)).any()
        ]

    def with_perfect_substitutes(self) -> "ScenarioData":
        """Make each added alternative that has no nest a perfect substitute for what it copies."""
        added = tuple(replace(new, lambda_=new.lambda_ or 0.0) for new in self.added)
        return replace(self, added=added)

    def amounts(self, spec: Spec) -> Floats:
        """Return what each of the spec's T totals counts for each alternative, as (T, J, N)."""
        parts = [amounts(spec, self.columns[0], self.data)]
        for cases, new in zip(self.columns[1:], self.added, strict=True):
            parts.append(amounts(spec, cases, new.data, (new.name, new.row)))
        return np.concatenate(parts, axis=1)


def scenario_columns(spec: Spec) -> dict[str, str]:
    """Return the columns that the scenarios and the totals read, each with where it is named."""
    columns = dict(total_columns(spec))
    for name, scenario in spec.scenarios.items():
        for formula in _all_assignments(spec, name):
            for column in formula.expression.columns:
                if column not in scenario.sweep:
                    columns[column] = formula.where
        for new_name, addition in scenario.add.items():
            columns |= columns_of(own_availability(spec, name, new_name, addition.like))
    return columns


def checked_scenarios(dataset: Dataset, names: Iterable[str]) -> Iterator[ScenarioData]:
    """Yield the data under these scenarios, checking that the totals have values in each.

    A sweep gives one for each of its steps. Each may hold a copy of the data.
    """
    amounts(dataset.spec, dataset.cases, dataset.data)  # it refuses a total with no value
    refuse(outlying_amounts(dataset))
    for name in names:
        for step in _steps(dataset, name):
            try:
                step.amounts(dataset.spec)
            except InputError as error:
                raise InputError(*(f"Under {step.name}: {line}" for line in error.args)) from None
            yield step


def scenario_at(dataset: Dataset, name: str, value: float) -> ScenarioData:
    """Return the data under a scenario that has a sweep, at any value of the swept variable."""
    [variable] = dataset.spec.scenarios[name].sweep
    applied = _apply(dataset, name, {variable: value})
    return replace(applied, name=f"{name} ({variable} {value:.10g})", sweep=(name, value))


def _steps(dataset: Dataset, name: str) -> Iterator[ScenarioData]:
    """Yield the data under a scenario: once, or for each step of its sweep."""
    spec = dataset.spec
    scenario = spec.scenarios[name]
    if not scenario.sweep:
        yield _apply(dataset, name, {})
        return
    [(variable, sweep)] = scenario.sweep.items()
    if variable not in columns_of(_all_assignments(spec, name)):
        where = spec.where("scenarios", name, "sweep")
        raise InputError(f"{where}: no `set` uses {variable}. Use it.")
    for value in np.linspace(sweep.start, sweep.to, sweep.steps).tolist():
        yield scenario_at(dataset, name, value)


def _assignments(spec: Spec, entries: Mapping[str, Any], *key: str) -> list[Formula]:
    """Compile the entries of a `set`. Each formula's `variable` is the column that it assigns.

    A formula has no `alternative` if it is for all rows, or for a name with no row of its own.
    """
    compiler = Compiler(spec)
    has_own_rows = spec.alternatives and not any(map(is_slot, spec.alternatives))
    formulas: list[Formula] = []
    for column, entry in entries.items():
        is_template = has_placeholder(entry) and spec.data.layout == "long"
        if is_template and isinstance(entry, str) and not has_own_rows:
            raise InputError(
                f"{spec.where(*key, 'set', column)}: {{alt}} and {{code}} are not filled in here. "
                "Use the column that names the alternatives."
            )
        if is_template or isinstance(entry, dict):
            formulas += compiler.each(entry, *key, "set", column)
        else:
            formulas += compiler.one(entry, *key, "set", column)
    refuse(compiler.problems)
    return formulas


def _all_assignments(spec: Spec, name: str) -> list[Formula]:
    """Compile a scenario's own `set`, and those of the alternatives that it adds."""
    scenario = spec.scenarios[name]
    assignments = _assignments(spec, scenario.set, "scenarios", name)
    for new_name, addition in scenario.add.items():
        assignments += _assignments(spec, addition.set, "scenarios", name, "add", new_name)
    return assignments


def _apply(dataset: Dataset, name: str, swept: dict[str, float]) -> ScenarioData:
    """Return the data under a scenario, with this value for its swept variable if it has one."""
    spec = dataset.spec
    scenario = spec.scenarios[name]
    where = spec.where("scenarios", name)
    cases = _assign(dataset, _assignments(spec, scenario.set, "scenarios", name), swept)
    removed = _rows_named(dataset.data, scenario.remove, f"{where}.remove")
    data = _remake(dataset, cases, removed, where)

    added = []
    columns = [cases]
    # A copy starts from the scenario's columns, but may be of an alternative that it removes.
    changed = replace(dataset, cases=cases, data=replace(dataset.data, groups=data.groups))
    for new_name in scenario.add:
        new, new_cases = _add(changed, name, new_name, swept)
        added.append(new)
        columns.append(new_cases)

    applied = ScenarioData(name, data, tuple(added), tuple(columns))
    has_no_alternative = ~applied.available.any(axis=0)
    if has_no_alternative.any():
        raise InputError(
            f"{where}: it leaves {cases.name(has_no_alternative)} with no alternative. "
            "Remove fewer, or leave those cases out with data.keep."
        )
    return applied


def _add(
    dataset: Dataset, scenario: str, name: str, swept: dict[str, float]
) -> tuple[AddedAlternative, Cases]:
    """Return one of a scenario's new alternatives, and the columns that it is made from."""
    spec = dataset.spec
    addition = spec.scenarios[scenario].add[name]
    scenario_where = spec.where("scenarios", scenario)
    where = f"{scenario_where}.add.{name}"
    if name in dataset.data.alternative_of_cell.names:
        raise InputError(f"{where}: this alternative exists. Choose another name.")
    row, template = _in_one_row(dataset, addition.like, f"{where}.like")
    assignments = _assignments(spec, addition.set, "scenarios", scenario, "add", name)
    refuse(list(_unread_columns(dataset, assignments, row, addition.like)))
    cases = _assign(template, assignments, swept)
    if availability := own_availability(spec, scenario, name, dataset.data.alternatives[row]):
        formulas = replace(template.formulas, availability=tuple(availability))
        template = replace(template, formulas=formulas)
    other_rows = ~_rows_named(template.data, [addition.like], scenario_where)
    new = AddedAlternative(
        name,
        row,
        data=_remake(template, cases, removed=other_rows, where=scenario_where),
        constant=addition.constant,
        partner=Partner.named(dataset, addition.partner, f"{where}.nest.with"),
        lambda_=addition.nest.lambda_ if addition.nest else None,
    )
    if availability:
        refuse(list(placeholder_faults(template, cases, new, f"{where}.available")))
    return new, cases


def _rows_named(data: ChoiceData, names: Sequence[str], where: str) -> Bools:
    """Return a mask (J, N or 1) of the rows of these alternatives or groups."""
    rows = np.zeros((len(data.alternatives), 1), dtype=bool)
    unmatched = set(names)
    for grouping in (data.alternative_of_cell, data.reported_groups):
        is_named = np.array([name in unmatched for name in grouping.names])
        rows = rows | (is_named[:, None] if grouping.index is None else is_named[grouping.index])
        unmatched.difference_update(grouping.names)
    if unmatched:
        known = [*data.alternative_of_cell.names, *data.reported_groups.names]
        refuse(list(unknown(where, sorted(unmatched), "alternative", known)))
    return rows


def _in_one_row(dataset: Dataset, name: str, where: str) -> tuple[int, Dataset]:
    """Return an alternative's row, and a dataset in which it has that row in every case.

    An alternative that stands in slots is moved to the first of them.
    """
    data = dataset.data
    refuse(list(unknown(where, [name], "alternative", data.alternative_of_cell.names)))
    if name in data.alternatives:
        return data.alternatives.index(name), dataset
    is_other = ~_rows_named(data, [name], where)
    order = slot_order(data, priority=is_other)  # False sorts first
    moved = replace(
        dataset, data=reordered(data, order), cases=reordered_cases(dataset.cases, order)
    )
    return int(data.is_slot.argmax()), moved


def _unread_columns(
    dataset: Dataset, assignments: list[Formula], row: int, like: str
) -> Iterator[str]:
    """Yield an error for each assignment that a copy of the alternative in `row` would ignore."""
    read = columns_of(f for f in dataset.formulas.model_inputs() if f.alternative in (None, row))
    model_columns = dataset.formulas.input_columns
    report_only = [name for name in _report_columns(dataset) if name not in model_columns]
    for formula in assignments:
        names = spellings(dataset, formula.variable, formula.where, report_only)
        if {*read, *report_only}.isdisjoint(names):
            yield (
                f"{formula.where}: {like}, which it copies, does not read "
                f"{formula.variable}. Set one of {listing(read, 16)}."
            )


def _assign(dataset: Dataset, assignments: list[Formula], swept: dict[str, float]) -> Cases:
    """Return the columns after the assignments, each of which reads the values from before."""
    cases = dataset.cases
    before = cases.with_columns(
        {name: Column(np.broadcast_to(value, cases.lines.shape)) for name, value in swept.items()}
    )
    report_columns = _report_columns(dataset)
    changed: dict[str, Column] = {}
    for formula in assignments:
        if formula.owner and formula.alternative is None:  # for a group, or a name in slots
            rows = _rows_named(dataset.data, [formula.owner], formula.where)
        else:
            rows = cases.rows_of(formula.alternative)
        for name in spellings(dataset, formula.variable, formula.where, report_columns):
            column = changed.get(name, cases.columns[name])
            changed[name] = column.replaced(rows, before.by_row(formula))
    return cases.with_columns(changed)


def _remake(dataset: Dataset, cases: Cases, removed: Bools, where: str) -> ChoiceData:
    """Work out and check the availability, groups and variables from the changed columns."""
    formulas = dataset.formulas
    problems: list[str] = []
    available = variables.availability(formulas, cases, len(dataset.data.alternatives), problems)
    available &= ~removed
    problems += variables.faults(formulas, cases, available, dataset.levels)
    refuse([f"{where}: after its changes, {problem}" for problem in problems])
    data = replace(dataset.data, available=available)
    groups_changed = any(
        cases.columns[name] is not dataset.cases.columns[name] for name in _group_columns(dataset)
    )
    if data.groups and groups_changed:
        groups = groups_of(cases, formulas.rules.get("group"), data.groups.names)
        data = replace(data, groups=groups)
    return variables.fill(data, formulas, cases)


def _report_columns(dataset: Dataset) -> list[str]:
    """Return the columns of the totals and of data.group, which a scenario may set too."""
    return [*total_columns(dataset.spec), *_group_columns(dataset)]


def _group_columns(dataset: Dataset) -> list[str]:
    group = dataset.formulas.rules.get("group")
    columns = group.expression.columns if group else ()
    return [name for name in columns if name in dataset.cases.columns]
