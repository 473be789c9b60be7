"""A survey with some columns changed, and everything derived from them changed to match."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.codes import groups_of
from nnlogit_cli.data.layout.shuffling import place_order, reordered, reordered_cases
from nnlogit_cli.data.totals import amounts, doubtful_amounts, total_columns
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Compiler, Formula, columns_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.checks.unlabelled import has_placeholder, is_slot
from nnlogit_cli.spec.settings import Scenario, Spec
from nnlogit_cli.text import header_key, listing, suggest


def spellings(dataset: Dataset, name: str, where: str, further: Collection[str] = ()) -> list[str]:
    """The names by which the variables and availabilities read this column, and any of these."""
    used, key = dict.fromkeys([*dataset.formulas.input_columns, *further]), header_key(name)
    found = [column for column in used if header_key(column) == key]
    if not found:
        raise InputError(f"{where}: no variable reads a column {name}. {suggest(name, used)}")
    return [name] if name in found and _distinct(dataset, found) else found


def _distinct(dataset: Dataset, names: list[str]) -> bool:
    """Whether these are columns of their own, such as GC and gc, and not one spelt two ways."""
    first, *others = (dataset.cases.columns[name].numbers for name in names)
    return any(not np.array_equal(first, other, equal_nan=True) for other in others)


def is_bare(formula: Formula) -> bool:
    """Whether the formula is a column as it stands."""
    return isinstance(formula.expression.tree, ast.Name)


def with_columns(
    dataset: Dataset, new: Mapping[str, Column], j: int | None, smooth: bool = False
) -> ChoiceData:
    """The variables once these columns have new values: on alternative `j`'s rows, in long data.

    With `smooth`, comparisons and rounding still see the old values. Availability stays as it is.
    """
    cases, j = dataset.cases, j if dataset.cases.is_long else None
    rows = cases.rows_of(j)
    changed = cases.with_columns({n: cases.columns[n].replaced(rows, new[n]) for n in new})
    return variables.fill(
        dataset.data, dataset.formulas, changed, (list(new), j), cases if smooth else None
    )


def spread(dataset: Dataset, name: str) -> float:
    """The size of a typical change in a column."""
    return typical(dataset.cases.columns[name].numbers[dataset.cases.present])


def typical(values: Floats) -> float:
    values = values[np.isfinite(values)]
    return float(values.std() or np.abs(values).max() or 1) if len(values) else 1.0


def finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def rise(values: Floats, spread: float) -> Floats:
    """A step from each value that is small enough for a slope, and exact in floating point."""
    size = np.abs(values)
    return (values + (5e-7 * np.minimum(size, spread) + 1e-8 * spread + 1e-15 * size)) - values


def nudged(dataset: Dataset, spreads: Mapping[str, float], j: int | None) -> ChoiceData:
    """The variables after a `rise` in each of these columns."""
    old = {name: finite(dataset.cases.columns[name].numbers) for name in spreads}
    new = {name: Column(values + rise(values, spreads[name])) for name, values in old.items()}
    return with_columns(dataset, new, j, smooth=True)


@dataclass(frozen=True)
class ScenarioData:
    """The cases under one scenario."""

    name: str
    data: ChoiceData
    added: tuple[tuple[str, int, ChoiceData], ...] = ()  # a name, what it copies, and its data
    columns: tuple[Cases, ...] = ()  # behind `data`, then behind each added alternative's
    sweep: tuple[str, float] | None = None  # the scenario that it is a step of, and its value

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, cases: Any) -> "ScenarioData":
        added = tuple((name, j, data[cases]) for name, j, data in self.added)
        columns = tuple(own[cases] for own in self.columns)
        return replace(self, data=self.data[cases], added=added, columns=columns)

    @property
    def alternatives(self) -> list[str]:
        return [*self.data.alternatives, *(name for name, _, _ in self.added)]

    @property
    def available(self) -> Floats:
        return np.vstack([self.data.available, *(data.available[j] for _, j, data in self.added)])

    def amounts(self, spec: Spec) -> Floats:
        """(T, J, N): what each of the spec's totals counts for each alternative."""
        parts = [(self.data, None), *((data, (name, j)) for name, j, data in self.added)]
        pairs = zip(self.columns, parts, strict=True)
        return np.concatenate([amounts(spec, cases, *part) for cases, part in pairs], axis=1)


def _formulas(spec: Spec, changes: Mapping[str, Any], *key: str) -> list[Formula]:
    """One that stands for all rows, or for a name with no row of its own, has no `alternative`."""
    compiler, found = Compiler(spec), list[Formula]()
    has_rows = spec.alternatives and not any(map(is_slot, spec.alternatives))
    for column, entry in changes.items():
        is_each = isinstance(entry, dict) or (has_placeholder(entry) and spec.data.layout == "long")
        if is_each and isinstance(entry, str) and not has_rows:
            raise InputError(
                f"{spec.where(*key, 'set', column)}: {{alt}} and {{code}} are not filled in here. "
                "Use the column that names the alternatives."
            )
        found += (compiler.each if is_each else compiler.one)(entry, *key, "set", column)
    refuse(compiler.problems)
    return found


def _sets(scenario: Scenario) -> list[Mapping[str, Any]]:
    return [scenario.set, *(addition.set for addition in scenario.add.values())]


def scenario_columns(spec: Spec) -> dict[str, str]:
    """The columns that the scenarios and the totals read, each with who asks for it."""
    return total_columns(spec) | {
        column: formula.where
        for name, scenario in spec.scenarios.items()
        for changes in _sets(scenario)
        for formula in _formulas(spec, changes, "scenarios", name)
        for column in formula.expression.columns
        if column not in scenario.sweep
    }


def checked_worlds(dataset: Dataset, names: Iterable[str]) -> Iterator[ScenarioData]:
    """These scenarios', once the totals are known to have a value in it."""
    amounts(dataset.spec, dataset.cases, dataset.data)
    refuse(doubtful_amounts(dataset))
    for world in (w for name in names for w in worlds(dataset, name, dataset.spec.scenarios[name])):
        try:
            world.amounts(dataset.spec)
        except InputError as error:
            raise InputError(*(f"Under {world.name}: {line}" for line in error.args)) from None
        yield world


def worlds(dataset: Dataset, name: str, scenario: Scenario) -> Iterator[ScenarioData]:
    """One world, or one for each step of a sweep. Each may hold a copy of the data."""
    if not scenario.sweep:
        yield _world(dataset, name, scenario, {})
        return
    [(variable, sweep)] = scenario.sweep.items()
    key = ("scenarios", name)
    formulas = [f for changes in _sets(scenario) for f in _formulas(dataset.spec, changes, *key)]
    if not any(variable in formula.expression.columns for formula in formulas):
        raise InputError(f"{dataset.spec.where(*key, 'sweep')}: no `set` uses {variable}. Use it.")
    for value in np.linspace(sweep.start, sweep.to, sweep.steps).tolist():
        yield world_at(dataset, name, value)


def world_at(dataset: Dataset, name: str, value: float) -> ScenarioData:
    """The scenario of this name, at any value of its sweep."""
    [variable] = (scenario := dataset.spec.scenarios[name]).sweep
    world = _world(dataset, name, scenario, {variable: value})
    return replace(world, name=f"{name} ({variable} {value:.10g})", sweep=(name, value))


def _world(
    dataset: Dataset, name: str, scenario: Scenario, swept: dict[str, float]
) -> ScenarioData:
    key = ("scenarios", name)
    cases = _changed(dataset, dataset.cases, _formulas(dataset.spec, scenario.set, *key), swept)
    added, columns = [], [cases]
    where = dataset.spec.where(*key)
    removed = _rows_named(dataset.data, scenario.remove, f"{where}.remove")
    data = _derived(dataset, cases, key, removed)
    for new, addition in scenario.add.items():
        if new in dataset.data.named.names:
            raise InputError(f"{where}.add.{new}: this alternative exists. Choose another name.")
        changed = replace(dataset, cases=cases, data=replace(dataset.data, groups=data.groups))
        j, source = _in_one_row(changed, addition.like, f"{where}.add.{new}.like")
        own = _formulas(dataset.spec, addition.set, *key, "add", new)
        refuse(list(_unread(dataset, own, j, addition.like)))
        copied = _changed(source, source.cases, own, swept)
        columns.append(copied)
        others = ~_rows_named(source.data, [addition.like], where)
        added.append((new, j, _derived(source, copied, key, others)))
    world = ScenarioData(name, data, tuple(added), tuple(columns))
    if (stranded := ~world.available.any(axis=0)).any():
        raise InputError(
            f"{dataset.spec.where(*key)}: it leaves {cases.name(stranded)} with no alternative. "
            "Remove fewer, or leave those cases out with data.keep."
        )
    return world


def _rows_named(data: ChoiceData, names: Sequence[str], where: str) -> Bools:
    """(J, N or 1): those of these alternatives, or groups."""
    rows, wanted = np.zeros((len(data.alternatives), 1), dtype=bool), set(names)
    for grouping in (data.named, data.reported):
        marked = np.array([name in wanted for name in grouping.names])
        rows = rows | (marked[:, None] if grouping.index is None else marked[grouping.index])
        wanted.difference_update(grouping.names)
    known = [*data.named.names, *data.reported.names] if wanted else []
    refuse(list(unknown(where, sorted(wanted), "alternative", known)))
    return rows


def _in_one_row(dataset: Dataset, name: str, where: str) -> tuple[int, Dataset]:
    """An alternative's row. One that stands in places is moved to the first of them."""
    data = dataset.data
    refuse(list(unknown(where, [name], "alternative", data.named.names)))
    if name in data.alternatives:
        return data.alternatives.index(name), dataset
    order = place_order(data, ~_rows_named(data, [name], where))
    moved = replace(
        dataset, data=reordered(data, order), cases=reordered_cases(dataset.cases, order)
    )
    return int(data.is_slot.argmax()), moved


def _unread(dataset: Dataset, formulas: list[Formula], j: int, like: str) -> Iterator[str]:
    """A copy of alternative `j` would silently ignore a column that `j` does not read."""
    inputs = [f for f in dataset.formulas.model_inputs() if f.alternative in (None, j)]
    read, of_models = columns_of(inputs), dataset.formulas.input_columns
    others = [*total_columns(dataset.spec), *_group_columns(dataset)]
    counted = [column for column in others if column not in of_models]
    for formula in formulas:
        if {*read, *counted}.isdisjoint(
            spellings(dataset, formula.variable, formula.where, counted)
        ):
            yield (
                f"{formula.where}: {like}, which it copies, does not read "
                f"{formula.variable}. Set one of {listing(read, 16)}."
            )


def _changed(
    dataset: Dataset, cases: Cases, formulas: list[Formula], swept: dict[str, float]
) -> Cases:
    """Every expression reads the values from before the change."""
    shape, changed = cases.lines.shape, dict[str, Column]()
    before = cases.with_columns({k: Column(np.broadcast_to(v, shape)) for k, v in swept.items()})
    counted = [*total_columns(dataset.spec), *_group_columns(dataset)]
    for formula in formulas:
        rows = cases.rows_of(formula.alternative)
        if formula.owner and formula.alternative is None:
            rows = _rows_named(dataset.data, [formula.owner], formula.where)
        for name in spellings(dataset, formula.variable, formula.where, counted):
            old = changed.get(name, cases.columns[name])
            changed[name] = old.replaced(rows, before.by_row(formula))
    return cases.with_columns(changed)


def _derived(dataset: Dataset, cases: Cases, key: tuple[str, str], removed: Bools) -> ChoiceData:
    names, problems = dataset.data.alternatives, list[str]()
    available = variables.availability(dataset.formulas, cases, len(names), problems)
    available &= ~removed
    problems += variables.faults(dataset.formulas, cases, available, dataset.levels)
    refuse([f"{dataset.spec.where(*key)}: after its changes, {problem}" for problem in problems])
    data, group = replace(dataset.data, available=available), dataset.formulas.rules.get("group")
    is_moved = (cases.columns[c] is not dataset.cases.columns[c] for c in _group_columns(dataset))
    if data.groups and any(is_moved):
        data = replace(data, groups=groups_of(cases, group, data.groups.names))
    return variables.fill(data, dataset.formulas, cases)


def _group_columns(dataset: Dataset) -> list[str]:
    group = dataset.formulas.rules.get("group")
    columns = group.expression.columns if group else ()
    return [name for name in columns if name in dataset.cases.columns]
