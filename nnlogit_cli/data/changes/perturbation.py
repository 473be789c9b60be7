"""What moves when an attribute moves.

An attribute is moved through the column that it is made of, so every variable that reads the column
follows. Where it has no slope in a column, it moves itself, and the variables built on it follow.
For that, the formulas that follow are rewritten to read two stand-in columns of each alternative:
one for the attribute, and one for its column.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes import scenarios as changes
from nnlogit_cli.data.changes.source_columns import SourceColumn, bare, column_formulas, handles_of
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import header_key, suggest

_NEWTON_STEPS = 40


@dataclass(frozen=True, eq=False)
class Perturbation:
    """An attribute or a data column, as `signs`, `ratios` and `money` name it."""

    dataset: Dataset  # all the cases, which set the size of a step
    name: str
    handles: tuple[SourceColumn, ...]
    is_column: bool  # it is measured in a column's units, and no attribute's
    held: tuple[str, ...] = ()  # variables that do not follow

    @classmethod
    def named(cls, dataset: Dataset, name: str) -> "Perturbation":
        own = [f for f in dataset.formulas.attributes if f.variable == name]
        is_column = not own
        own = own or list(column_formulas(dataset.spec, dataset.formulas, name))
        own = list({formula.alternative: formula for formula in own}.values())
        return cls(dataset, name, handles_of(dataset, own), is_column)

    def by_column(self) -> "Perturbation":
        """In the units of the columns that it is made of."""
        handles = (
            replace(h, formula=replace(h.formula, expression=bare(h.column))) if h.column else h
            for h in self.handles
        )
        return replace(self, handles=tuple(handles), is_column=True)

    def alone(self, *held: str) -> "Perturbation":
        """Moved by itself, and not through its column."""
        handles = tuple(replace(handle, column=None) for handle in self.handles)
        return replace(self, handles=handles, held=held)

    @cached_property
    def alternatives(self) -> Bools:
        """(J,): those that have it."""
        own = [handle.alternative for handle in self.handles]
        return np.array([j in own for j in range(len(self.dataset.data.alternatives))])

    def shares_a_column(self, other: "Perturbation") -> bool:
        own = {(handle.alternative, handle.column) for handle in self.handles if handle.column}
        return any((handle.alternative, handle.column) in own for handle in other.handles)

    @cached_property
    def followers(self) -> list[tuple[SourceColumn, Formula, Formula]]:
        """Each formula that follows a handle: as it is, and on that handle's stand-ins."""
        found = [
            (handle, formula, handle.rewritten(formula, self._spellings(handle, formula)))
            for handle, formula in self.readers
        ]
        return [(handle, old, new) for handle, old, new in found if new is not old]

    @cached_property
    def readers(self) -> list[tuple[SourceColumn, Formula]]:
        """The formulas that may follow each handle, since they read one of its columns."""
        reading: dict[str, list[Formula]] = {}
        for formula in self.dataset.formulas.variables():
            for column in () if formula.variable in self.held else formula.expression.columns:
                reading.setdefault(header_key(column), []).append(formula)
        near: dict[tuple[str, int | None], list[Formula]] = {}
        for key, listed in reading.items():
            for formula in listed:
                near.setdefault((key, formula.alternative), []).append(formula)

        def of_column(key: str, handle: SourceColumn) -> list[Formula]:
            """A local handle need not look through the formulas of thousands of rivals."""
            if not handle.is_local:
                return reading.get(key, [])
            return near.get((key, handle.alternative), []) + near.get((key, None), [])

        found = []
        for handle in self.handles:
            columns = handle.formula.expression.columns
            own = [f for column in columns for f in of_column(header_key(column), handle)]
            distinct = {id(f): f for f in (own if columns else [handle.formula])}.values()
            found += [(handle, f) for f in distinct if self._reaches(handle, f)]
        return found

    @cached_property
    def is_lone(self) -> bool:
        """Nothing follows it."""
        return all(formula is handle.formula for handle, formula in self.readers)

    def _spellings(self, handle: SourceColumn, formula: Formula) -> list[str]:
        if not handle.column or formula is handle.formula:
            return []
        return self._columns[handle.column]

    @cached_property
    def _columns(self) -> dict[str, list[str]]:
        """The spellings of each handle's column."""
        columns = {handle.column for handle in self.handles if handle.column}
        return {name: changes.spellings(self.dataset, name, self.name) for name in columns}

    def _reaches(self, handle: SourceColumn, formula: Formula) -> bool:
        if formula.alternative == handle.alternative or not handle.is_local:
            return True
        return formula.alternative is None and self.is_input(formula)

    def is_input(self, formula: Formula) -> bool:
        """One of a model's own inputs, and no variable of the spec."""
        return id(formula) in self._inputs

    @cached_property
    def _inputs(self) -> set[int]:
        return {id(formula) for own in self.dataset.formulas.inputs.values() for formula in own}

    def _formulas(self, handles: Sequence[SourceColumn]) -> Formulas:
        """Where several handles move at once, each reaches only its own alternative."""
        moving = {handle.alternative for handle in handles}
        rewritten = {
            id(old): new
            for handle, old, new in self.followers
            if handle.alternative in moving
            and (len(moving) == 1 or old.alternative == handle.alternative)
        }

        def swapped(listed: Sequence[Formula]) -> tuple[Formula, ...]:
            return tuple(rewritten.get(id(formula), formula) for formula in listed)

        formulas = self.dataset.formulas
        return replace(
            formulas,
            attributes=swapped(formulas.attributes),
            characteristics=swapped(formulas.characteristics),
            inputs={model: swapped(listed) for model, listed in formulas.inputs.items()},
        )

    def values(
        self, dataset: Dataset, handle: SourceColumn, source: Floats | None = None
    ) -> Floats:
        """(n,): the attribute as it stands, or with these values in its column."""
        lookup = dataset.cases.lookup(handle.alternative)

        def moved(name: str) -> Column:
            return Column(source) if source is not None and name == handle.column else lookup(name)

        found = handle.formula.expression.evaluate(moved, lookup)
        return np.broadcast_to(found.numbers, len(dataset))

    def sources(self, dataset: Dataset, handle: SourceColumn) -> Floats:
        """(n,): the column that it is made of."""
        return dataset.cases.lookup(handle.alternative)(str(handle.column)).numbers

    @cached_property
    def observed(self) -> Floats:
        """Its values wherever its alternatives are on offer."""
        dataset, available = self.dataset, self.dataset.data.available
        found = [self.values(dataset, h)[available[h.alternative]] for h in self.handles]
        return changes.finite(np.concatenate(found))

    @cached_property
    def is_dummy(self) -> bool:
        return bool(((self.observed == 0) | (self.observed == 1)).all())

    @cached_property
    def _spreads(self) -> dict[str | None, float]:
        """Of each column, and under None of the attribute."""
        columns = {handle.column for handle in self.handles if handle.column}
        return {
            name: changes.spread(self.dataset, name) if name else changes.typical(self.observed)
            for name in (None, *columns)
        }

    def column_step(
        self, dataset: Dataset, handle: SourceColumn, source: Floats
    ) -> tuple[Floats, Floats]:
        """A small rise in the column, and the attribute's gain from it: 0 where it has no slope."""
        rise = changes.rise(source, self._spreads[handle.column])
        with np.errstate(invalid="ignore"):
            gain = self.values(dataset, handle, source + rise)
            return rise, changes.finite(gain - self.values(dataset, handle, source))

    def nudged(
        self, dataset: Dataset, handles: Sequence[SourceColumn]
    ) -> tuple[ChoiceData, Floats]:
        """The variables after a small move of these handles, and each attribute's gain (J, n)."""
        new, gains = dict[str, Column](), np.ones(dataset.data.available.shape)
        for handle in handles:
            old, gain = changes.finite(self.values(dataset, handle)), np.zeros(len(dataset))
            if handle.column:
                source = self.sources(dataset, handle)
                rise, gain = self.column_step(dataset, handle, changes.finite(source))
                new[handle.source] = Column(source + rise * (gain != 0))
            gain = np.where(gain != 0, gain, changes.rise(old, self._spreads[None]))
            new[handle.own], gains[handle.alternative] = Column(old + gain), gain
        return self._moved(dataset, handles, new, smooth=True), gains

    def set_to(
        self, dataset: Dataset, handles: Sequence[SourceColumn], value: float | str
    ) -> ChoiceData:
        """The variables with the attribute at this number or level in every case."""
        if isinstance(value, str):
            new = {handle.own: Column.of_text(value, ()) for handle in handles}
        else:
            new = {handle.own: Column(np.array(value)) for handle in handles}
            new |= {h.source: Column(self._solved(dataset, h, value)) for h in handles if h.column}
        return self._moved(dataset, handles, new)

    def position(self, dataset: Dataset) -> Floats:
        """(2, J, n): the attribute and its column, with 0 where an alternative has none."""
        found = np.zeros((2, *dataset.data.available.shape))
        for handle in self.handles:
            found[0, handle.alternative] = self.values(dataset, handle)
            if handle.column:
                found[1, handle.alternative] = self.sources(dataset, handle)
        return changes.finite(found)

    def direction(self, dataset: Dataset) -> Floats:
        """(2, J, n): how the `position` changes when the attribute rises by one unit."""
        found = np.zeros((2, *dataset.data.available.shape))
        found[0] = 1
        for handle in (handle for handle in self.handles if handle.column):
            source = changes.finite(self.sources(dataset, handle))
            rise, gain = self.column_step(dataset, handle, source)
            np.divide(rise, gain, out=found[1, handle.alternative], where=gain != 0)
        return found

    def moved_to(self, dataset: Dataset, position: Floats) -> ChoiceData:
        """The variables at another `position`."""
        new = {h.own: Column(position[0, h.alternative]) for h in self.handles}
        new |= {h.source: Column(position[1, h.alternative]) for h in self.handles if h.column}
        return self._moved(dataset, self.handles, new)

    def _solved(self, dataset: Dataset, handle: SourceColumn, value: float) -> Floats:
        """(n,): the column that gives the attribute this value, by Newton's method."""
        if changes.is_bare(handle.formula):
            return np.array(value)
        source, spread = changes.finite(self.sources(dataset, handle)), self._spreads[handle.column]
        for _ in range(_NEWTON_STEPS):
            rise, gain = self.column_step(dataset, handle, source)
            gap = changes.finite(value - self.values(dataset, handle, source))
            step = np.divide(gap * rise, gain, out=np.zeros(len(gap)), where=gain != 0)
            if np.abs(step).max() < 1e-11 * spread:
                break
            is_defined = np.isfinite(self.values(dataset, handle, source + step))
            source = np.where(is_defined, source + step, source / 2)
        return source.round(9 - int(np.log10(spread)))  # so that a comparison sees a whole number

    def _moved(
        self,
        dataset: Dataset,
        handles: Sequence[SourceColumn],
        new: Mapping[str, Column],
        smooth: bool = False,
    ) -> ChoiceData:
        """The variables once these stand-ins have new values."""
        cases, at_rest = dataset.cases, {}
        for handle in handles:
            at_rest[handle.own] = cases.evaluate(handle.formula)
            if handle.column:
                at_rest[handle.source] = cases.lookup(handle.alternative)(handle.column)
        if cases.is_long:
            spread = partial(np.broadcast_to, shape=cases.lines.shape)
            at_rest = {name: column.changed(spread) for name, column in at_rest.items()}
        wired = replace(
            dataset, formulas=self._formulas(handles), cases=cases.with_columns(at_rest)
        )
        return changes.with_columns(wired, new, None, smooth)


def unknown_levers(spec: Spec, formulas: Formulas) -> Iterator[str]:
    """The names in `signs`, `ratios` and `money` that are neither attributes nor their columns."""
    asked = [(("signs", name), name) for name in spec.signs]
    asked += [(("ratios", key), name) for key, r in spec.ratios.items() for name in (r.of, r.per)]
    columns = [c for f in formulas.attributes for c in f.expression.smooth_columns]
    for key, name in [*asked, *([(("money",), spec.money)] if spec.money else [])]:
        if name not in spec.attributes and not any(column_formulas(spec, formulas, name)):
            yield (
                f"{spec.where(*key)}: there is no attribute {name}, and none is worked out from a "
                f"column of that name. {suggest(name, dict.fromkeys([*spec.attributes, *columns]))}"
            )
    if spec.wtp and not spec.cost():
        yield f"{spec.where('wtp')}: it needs the cost attribute. Name that with `money:`."
