"""A survey with some columns changed, and everything derived from them changed to match."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.column import Column
from nnlogit_cli.data.formulas import Compiler, Formula
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.data.table import header_key
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.settings import Scenario, Spec
from nnlogit_cli.text import suggest


def spellings(survey: Survey, name: str, where: str) -> list[str]:
    """The names by which the spec's variables and availabilities read this column."""
    used = dict.fromkeys(c for f in survey.formulas.model_inputs() for c in f.expression.columns)
    found = [column for column in used if header_key(column) == header_key(name)]
    if not found:
        raise InputError(f"{where}: no variable reads a column {name}. {suggest(name, used)}")
    return [name] if name in found and _distinct(survey, found) else found


def _distinct(survey: Survey, names: list[str]) -> bool:
    """Whether these are columns of their own, such as GC and gc, and not one spelt two ways."""
    first, *others = (survey.cases.columns[name].numbers for name in names)
    return any(not np.array_equal(first, other, equal_nan=True) for other in others)


def with_column(
    survey: Survey, names: list[str], j: int | None, new: Column, smooth: bool = False
) -> ChoiceData:
    """The variables once a column has new values: on alternative `j`'s rows, in long data.

    With `smooth`, comparisons and rounding still see the old values.
    """
    cases, j = survey.cases, j if survey.cases.is_long else None
    rows = np.ones(cases.lines.shape, dtype=bool)
    if j is not None:
        rows &= (np.arange(len(rows)) == j)[:, None]
    changed = cases.with_columns(dict.fromkeys(names, cases.columns[names[0]].replaced(rows, new)))
    return variables.fill(
        survey.data, survey.formulas, changed, (names, j), cases if smooth else None
    )


def spread(survey: Survey, name: str) -> float:
    """The size of a typical change in a column."""
    values = survey.cases.columns[name].numbers[survey.cases.present]
    values = values[np.isfinite(values)]
    return float(values.std() or np.abs(values).max() or 1) if len(values) else 1.0


def nudged(
    survey: Survey, names: list[str], j: int | None, spread: float
) -> tuple[ChoiceData, Floats, Floats]:
    """The variables after a tiny rise in a column; the column's values; and the rise."""
    cases, column = survey.cases, survey.cases.columns[names[0]]
    own = column[j] if cases.is_long and j is not None else cases.by_case(column)
    values = np.nan_to_num(own.numbers, posinf=0, neginf=0)
    risen = (
        values
        + 1e-7 * np.minimum(np.abs(values), spread)
        + 1e-9 * spread
        + 4 * np.spacing(np.abs(values))
    )
    return with_column(survey, names, j, Column(risen), smooth=True), values, risen - values


@dataclass(frozen=True)
class World:
    """The cases under one scenario."""

    name: str
    data: ChoiceData
    added: tuple[tuple[str, int, ChoiceData], ...] = ()  # a name, what it copies, and its data
    sweep: tuple[str, float] | None = (
        None  # the scenario that it is a step of, and the step's value
    )

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, cases: Any) -> "World":
        added = tuple((name, j, data[cases]) for name, j, data in self.added)
        return replace(self, data=self.data[cases], added=added)

    @property
    def alternatives(self) -> list[str]:
        return [*self.data.alternatives, *(name for name, _, _ in self.added)]

    @property
    def available(self) -> Floats:
        return np.vstack([self.data.available, *(data.available[j] for _, j, data in self.added)])


def _formulas(spec: Spec, changes: Mapping[str, Any], *key: str) -> list[Formula]:
    compiler = Compiler(spec)
    parse = compiler.each if spec.data.layout == "long" else compiler.one
    found = [f for column, entry in changes.items() for f in parse(entry, *key, "set", column)]
    refuse(compiler.problems)
    return found


def _sets(scenario: Scenario) -> list[Mapping[str, Any]]:
    return [scenario.set, *(addition.set for addition in scenario.add.values())]


def scenario_columns(spec: Spec) -> dict[str, str]:
    """The columns that the scenarios' expressions read, each with who asks for it."""
    return {
        column: formula.where
        for name, scenario in spec.scenarios.items()
        for changes in _sets(scenario)
        for formula in _formulas(spec, changes, "scenarios", name)
        for column in formula.expression.columns
        if column not in scenario.sweep
    }


def worlds(survey: Survey, name: str, scenario: Scenario) -> list[World]:
    """One world, or one for each step of a sweep."""
    if not scenario.sweep:
        return [_world(survey, name, scenario, {})]
    [(knob, sweep)] = scenario.sweep.items()
    texts = str(_sets(scenario))
    if knob not in texts:
        raise InputError(
            f"{survey.spec.where('scenarios', name, 'sweep')}: no `set` uses {knob}. Use it."
        )
    return [
        replace(
            _world(survey, name, scenario, {knob: value}),
            name=f"{name} ({knob} {value:g})",
            sweep=(name, value),
        )
        for value in np.linspace(sweep.start, sweep.to, sweep.steps).tolist()
    ]


def _world(survey: Survey, name: str, scenario: Scenario, knobs: dict[str, float]) -> World:
    key, names = ("scenarios", name), survey.data.alternatives
    cases = _changed(survey, survey.cases, _formulas(survey.spec, scenario.set, *key), knobs)
    added = []
    for new, addition in scenario.add.items():
        j = names.index(addition.like)
        own = _formulas(survey.spec, addition.set, *key, "add", new)
        added.append((new, j, _derived(survey, _changed(survey, cases, own, knobs), key)))
    data = _derived(survey, cases, key) if scenario.set else survey.data
    kept = np.array([alternative not in scenario.remove for alternative in names])
    world = World(name, replace(data, available=data.available & kept[:, None]), tuple(added))
    if (stranded := ~world.available.any(axis=0)).any():
        raise InputError(
            f"{survey.spec.where(*key)}: it leaves {cases.name(stranded)} with no alternative. "
            "Remove fewer, or leave those cases out with data.keep."
        )
    return world


def _changed(
    survey: Survey, cases: Cases, formulas: list[Formula], knobs: dict[str, float]
) -> Cases:
    """Every expression reads the values from before the change."""
    shape, changed = cases.lines.shape, dict[str, Column]()
    before = cases.with_columns({k: Column(np.broadcast_to(v, shape)) for k, v in knobs.items()})
    for formula in formulas:
        rows = np.zeros(shape, dtype=bool)
        rows[... if formula.alternative is None else formula.alternative] = True
        for name in spellings(survey, formula.variable, formula.where):
            changed[name] = changed.get(name, cases.columns[name]).replaced(
                rows, before.by_row(formula)
            )
    return cases.with_columns(changed)


def _derived(survey: Survey, cases: Cases, key: tuple[str, str]) -> ChoiceData:
    problems: list[str] = []
    available = variables.availability(
        survey.formulas, cases, len(survey.data.alternatives), problems
    )
    problems += variables.faults(survey.formulas, cases, available, survey.levels)
    refuse([f"{survey.spec.where(*key)}: after its changes, {problem}" for problem in problems])
    return variables.fill(replace(survey.data, available=available), survey.formulas, cases)
