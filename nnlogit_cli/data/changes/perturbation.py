"""Changes an attribute, and with it every variable that depends on it.

An attribute is changed through the column that it is made of, so every variable that reads the
column changes too. Where it is flat in that column, it is changed directly, along with the
variables that are built on it. To allow both, the dependent formulas are rewritten to read two
placeholder columns for each alternative: one for the attribute, and one for its column. A change to
the attribute is then an ordinary change to columns, which `columns.with_columns` makes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.columns import (
    column_spread,
    finite_or_zero,
    is_dummy,
    small_step,
    spellings,
    spread_of,
    with_columns,
)
from nnlogit_cli.data.changes.source_columns import (
    SourceColumn,
    bare_expression,
    column_as_attribute,
    find_sources,
)
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.arguments import level_key
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import header_key, suggest


class Dependent(NamedTuple):
    """A formula that changes with one alternative's attribute. The attribute's own is one."""

    source: SourceColumn
    formula: Formula
    rewritten: Formula  # to read the source's placeholders


@dataclass(frozen=True, eq=False)
class Perturbation:
    """The means to change an attribute or a data column that `signs`, `ratios` or `money` names.

    A method that takes a dataset works on those cases, which are some of `self.dataset` or the same
    under a scenario.
    """

    dataset: Dataset  # all the cases, which set the size of a step
    name: str
    sources: tuple[SourceColumn, ...]  # one for each alternative that has the attribute
    is_column: bool  # it is measured in a column's units, not an attribute's
    fixed: tuple[str, ...] = ()  # variables that keep their values

    @classmethod
    def named(cls, dataset: Dataset, name: str) -> "Perturbation":
        """Make the perturbation of the attribute with this name or, failing that, of the column."""
        formulas = [f for f in dataset.formulas.attributes if f.variable == name]
        is_column = not formulas
        if is_column:
            formulas = list(column_as_attribute(dataset.spec, dataset.formulas, name))
        one_each = list({formula.alternative: formula for formula in formulas}.values())
        return cls(dataset, name, find_sources(dataset, one_each), is_column)

    def in_column_units(self) -> "Perturbation":
        """Return the perturbation of the columns that the attribute is made of."""

        def as_column(source: SourceColumn) -> SourceColumn:
            if not source.column:
                return source
            formula = replace(source.formula, expression=bare_expression(source.column))
            return replace(source, formula=formula)

        return replace(self, sources=tuple(map(as_column, self.sources)), is_column=True)

    def without_column(self, *fixed: str) -> "Perturbation":
        """Return one that changes the attribute but not its column, nor the `fixed` variables."""
        sources = tuple(replace(source, column=None) for source in self.sources)
        return replace(self, sources=sources, fixed=fixed)

    def shares_a_column(self, other: "Perturbation") -> bool:
        """Return whether, for some alternative, both attributes are made of the same column."""
        columns = {(source.alternative, source.column) for source in self.sources if source.column}
        return any((source.alternative, source.column) in columns for source in other.sources)

    @cached_property
    def alternatives(self) -> Bools:
        """A mask (J,) of the alternatives that have the attribute."""
        mask = np.zeros(len(self.dataset.data.alternatives), dtype=bool)
        mask[[source.alternative for source in self.sources]] = True
        return mask

    @cached_property
    def observed(self) -> Floats:
        """The attribute's values wherever its alternatives are available, in one flat array."""
        available = self.dataset.data.available
        values = [
            source.attribute_values(self.dataset)[available[source.alternative]]
            for source in self.sources
        ]
        return finite_or_zero(np.concatenate(values))

    @cached_property
    def is_dummy(self) -> bool:
        return is_dummy(self.observed)

    # What depends on the attribute.

    @cached_property
    def readers(self) -> list[tuple[SourceColumn, Formula]]:
        """The formulas that may depend on each source, since they read one of its columns."""
        by_column: dict[str, list[Formula]] = {}
        # A local source need not look through the formulas of thousands of rivals.
        by_alternative: dict[tuple[str, int | None], list[Formula]] = {}
        for formula in self.dataset.formulas.variables():
            if formula.variable not in self.fixed:
                for key in map(header_key, formula.expression.columns):
                    by_column.setdefault(key, []).append(formula)
                    by_alternative.setdefault((key, formula.alternative), []).append(formula)

        def candidates(source: SourceColumn) -> Iterator[Formula]:
            if not source.formula.expression.columns:
                yield source.formula
            for key in map(header_key, source.formula.expression.columns):
                if source.is_local:
                    yield from by_alternative.get((key, source.alternative), [])
                    yield from by_alternative.get((key, None), [])
                else:
                    yield from by_column.get(key, [])

        pairs = []
        for source in self.sources:
            distinct = {id(formula): formula for formula in candidates(source)}.values()
            pairs += [(source, formula) for formula in distinct if self._reaches(source, formula)]
        return pairs

    def _reaches(self, source: SourceColumn, formula: Formula) -> bool:
        """A local source reaches only its own alternative's formulas, and models' own inputs."""
        if formula.alternative == source.alternative or not source.is_local:
            return True
        return formula.alternative is None and self.is_own_input(formula)

    @cached_property
    def changes_only_itself(self) -> bool:
        """Whether no other variable reads the attribute's columns."""
        return all(formula is source.formula for source, formula in self.readers)

    @cached_property
    def dependents(self) -> list[Dependent]:
        """The `readers` that do read the attribute or its source column."""
        columns = {source.column for source in self.sources if source.column}
        spellings_of = {name: spellings(self.dataset, name, self.name) for name in columns}
        dependents = []
        for source, formula in self.readers:
            names = []
            if source.column and formula is not source.formula:
                names = spellings_of[source.column]
            rewritten = source.with_placeholders(formula, names)
            if rewritten is not formula:
                dependents.append(Dependent(source, formula, rewritten))
        return dependents

    def is_own_input(self, formula: Formula) -> bool:
        """Return whether the formula is one of a model's own inputs, not a variable of the spec."""
        return id(formula) in self._model_input_ids

    @cached_property
    def _model_input_ids(self) -> set[int]:
        return {id(f) for inputs in self.dataset.formulas.inputs.values() for f in inputs}

    # Changing the attribute.

    def after_small_step(
        self, dataset: Dataset, sources: Sequence[SourceColumn]
    ) -> tuple[ChoiceData, Floats]:
        """Return the variables after a small step in these sources, and the attribute's steps.

        The steps are (J, n), with 1 for the other alternatives.
        """
        new_columns = {}
        steps = np.ones(dataset.data.available.shape)
        for source in sources:
            attribute = finite_or_zero(source.attribute_values(dataset))
            step = small_step(attribute, self._attribute_spread)
            if source.column:
                column_step, resulting_step = self._steps_through_column(dataset, source)
                is_flat = resulting_step == 0
                step = np.where(is_flat, step, resulting_step)
                column = source.column_values(dataset) + np.where(is_flat, 0, column_step)
                new_columns[source.column_placeholder] = Column(column)
            new_columns[source.attribute_placeholder] = Column(attribute + step)
            steps[source.alternative] = step
        return self._remade(dataset, sources, new_columns, for_derivative=True), steps

    def set_to(
        self, dataset: Dataset, sources: Sequence[SourceColumn], value: float | str
    ) -> ChoiceData:
        """Return the variables with these sources at this number or level in every case."""
        new_columns = {}
        for source in sources:
            if isinstance(value, str):
                new_columns[source.attribute_placeholder] = Column.of_text(value, ())
                continue
            new_columns[source.attribute_placeholder] = Column(np.array(value))
            if source.column:
                column = source.solve_for_column(dataset, value, self._spreads[source.column])
                new_columns[source.column_placeholder] = Column(column)
        return self._remade(dataset, sources, new_columns)

    def position(self, dataset: Dataset) -> Floats:
        """Return the attribute and its column (2, J, n), with 0 where an alternative has none."""
        position = np.zeros((2, *dataset.data.available.shape))
        for source in self.sources:
            position[0, source.alternative] = source.attribute_values(dataset)
            if source.column:
                position[1, source.alternative] = source.column_values(dataset)
        return finite_or_zero(position)

    def direction(self, dataset: Dataset) -> Floats:
        """Return the derivative (2, J, n) of the `position` in the attribute."""
        direction = np.zeros((2, *dataset.data.available.shape))
        direction[0] = 1
        for source in self.sources:
            if source.column:
                column_step, step = self._steps_through_column(dataset, source)
                np.divide(column_step, step, out=direction[1, source.alternative], where=step != 0)
        return direction

    def moved_to(self, dataset: Dataset, position: Floats) -> ChoiceData:
        """Return the variables at another `position`."""
        new_columns = {}
        for source in self.sources:
            new_columns[source.attribute_placeholder] = Column(position[0, source.alternative])
            if source.column:
                new_columns[source.column_placeholder] = Column(position[1, source.alternative])
        return self._remade(dataset, self.sources, new_columns)

    @cached_property
    def _attribute_spread(self) -> float:
        return spread_of(self.observed)

    @cached_property
    def _spreads(self) -> dict[str, float]:
        columns = {source.column for source in self.sources if source.column}
        return {name: column_spread(self.dataset, name) for name in columns}

    def _steps_through_column(
        self, dataset: Dataset, source: SourceColumn
    ) -> tuple[Floats, Floats]:
        values = finite_or_zero(source.column_values(dataset))
        return source.steps(dataset, values, self._spreads[str(source.column)])

    def _remade(
        self,
        dataset: Dataset,
        sources: Sequence[SourceColumn],
        new_columns: Mapping[str, Column],
        for_derivative: bool = False,
    ) -> ChoiceData:
        """Add these sources' placeholders to the data, change them, and return the variables."""
        cases = dataset.cases
        placeholders = {}
        for source in sources:
            placeholders[source.attribute_placeholder] = cases.evaluate(source.formula)
            if source.column:
                lookup = cases.lookup(source.alternative)
                placeholders[source.column_placeholder] = lookup(source.column)
        if cases.is_long:
            on_every_row = partial(np.broadcast_to, shape=cases.lines.shape)
            placeholders = {name: c.changed(on_every_row) for name, c in placeholders.items()}
        rewired = replace(
            dataset,
            formulas=self._rewritten_formulas(sources),
            cases=cases.with_columns(placeholders),
        )
        return with_columns(rewired, new_columns, for_derivative=for_derivative).data

    def _rewritten_formulas(self, sources: Sequence[SourceColumn]) -> Formulas:
        """Return the formulas, with those that depend on these sources reading the placeholders.

        Where several sources change at once, each reaches only its own alternative.
        """
        changing = {source.alternative for source in sources}
        replacements = {
            id(formula): rewritten
            for source, formula, rewritten in self.dependents
            if source.alternative in changing
            and (len(changing) == 1 or formula.alternative == source.alternative)
        }

        def swapped(formulas: Sequence[Formula]) -> tuple[Formula, ...]:
            return tuple(replacements.get(id(formula), formula) for formula in formulas)

        formulas = self.dataset.formulas
        return replace(
            formulas,
            attributes=swapped(formulas.attributes),
            characteristics=swapped(formulas.characteristics),
            inputs={model: swapped(inputs) for model, inputs in formulas.inputs.items()},
        )


def unknown_perturbations(dataset: Dataset) -> Iterator[str]:
    """Yield an error for each name in `signs`, `ratios` or `money` that cannot be perturbed.

    Such a name is neither an attribute nor a column of one. `wtp` with no cost is an error too.
    """
    spec, formulas = dataset.spec, dataset.formulas
    keys_and_names: list[tuple[tuple[str, ...], str]] = [(("signs", n), n) for n in spec.signs]
    for ratio_name, ratio in spec.ratios.items():
        keys_and_names += [(("ratios", ratio_name), name) for name in (ratio.variable, ratio.per)]
    if spec.money:
        keys_and_names.append((("money",), spec.money))
    columns = [c for formula in formulas.attributes for c in formula.expression.smooth_columns]
    for key, name in keys_and_names:
        if name not in spec.attributes and not any(column_as_attribute(spec, formulas, name)):
            yield (
                f"{spec.where(*key)}: there is no attribute {name}, and none is worked out from a "
                f"column of that name. {suggest(name, dict.fromkeys([*spec.attributes, *columns]))}"
            )
    for ratio_name, ratio in spec.ratios.items():
        levels = dataset.levels.get(ratio.variable, ())
        if ratio.level and level_key(ratio.level) not in map(level_key, levels):
            advice = suggest(ratio.level, levels) if levels else "It is no category."
            where = spec.where("ratios", ratio_name, "of")
            yield f"{where}: {ratio.variable} has no level {ratio.level}. {advice}"
    if spec.wtp and not spec.cost():
        yield (
            f"{spec.where('wtp')}: it needs the cost attribute. Name that with `money:`, or write "
            "importance: true in its place."
        )
