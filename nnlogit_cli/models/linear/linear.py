"""The linear utility: constants, attributes, and characteristics by alternative."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.expressions import writing
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, leaf
from nnlogit_cli.models.design_matrix import Layout
from nnlogit_cli.models.linear.base import ColumnValues, LinearInParameters
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Restrictions
from nnlogit_cli.models.variables import alternatives_with_constants, rows_in_use
from nnlogit_cli.spec.model_settings import LinearSettings
from nnlogit_cli.spec.selection import ModelRequest

CONSTANT = "constant"  # the name of an ordered model's constant


@dataclass(frozen=True)
class Term:
    """One coefficient of a linear utility, and the variable that it multiplies."""

    name: str
    source: Literal["constant", "attribute", "characteristic"]
    row: int  # in the data's attributes or characteristics
    alternative: int | None  # None: all alternatives share it
    is_level: bool = False  # the variable is one level of a category
    added: tuple[tuple[int, float], ...] = ()  # further rows, with weights, that recode a level

    def feature(self, data: ChoiceData) -> Feature:
        if self.source == "constant":
            return Feature("asc")
        features = data.attributes if self.source == "attribute" else data.characteristics
        return features[self.row]

    def values(self, data: ChoiceData) -> Floats:
        """Return (J, N) for an attribute, (N,) for a characteristic, and 1 for a constant."""
        if self.source == "constant":
            return np.array(1.0)
        rows = data.x if self.source == "attribute" else data.z
        values = rows[self.row]
        for row, weight in self.added:
            values = values + weight * rows[row]
        return values

    def tree(self) -> ast.expr:
        """Return `values` as an expression."""
        if self.source == "constant":
            return writing.constant(1)
        return writing.added(
            writing.multiplied([writing.constant(weight), leaf(self.source, row)])
            for row, weight in [(self.row, 1.0), *self.added]
        )

    def alternatives(self, data: ChoiceData) -> list[int]:
        """Return the alternatives whose utility has this term."""
        if self.alternative is not None:
            return [self.alternative]
        return np.flatnonzero(data.defined[self.row]).tolist()

    def is_in_utility_of(self, j: int, data: ChoiceData) -> bool:
        if self.alternative is not None:
            return self.alternative == j
        return bool(data.defined[self.row, j])


@dataclass(frozen=True)
class Linear(LinearInParameters):
    """`utility: linear`, in which each coefficient multiplies 1 or one of the spec's variables."""

    alternatives: int
    terms: tuple[Term, ...]
    kind: ClassVar[str] = "linear"
    family: ClassVar[str] = "linear"
    complexity: ClassVar[float] = 0
    is_linear: ClassVar[bool] = True
    has_terms: ClassVar[bool] = True
    fills_every_cell: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Linear":
        settings = request.settings_as(LinearSettings)
        names = data.alternatives
        constants = alternatives_with_constants(settings.has_constants, names, request.base)
        attributes, characteristics = rows_in_use(data, settings, constants=constants)
        terms = [Term(f"asc[{names[j]}]", "constant", 0, j) for j in constants]
        for row in attributes:
            terms += _attribute_terms(row, settings, data)
        for row in characteristics:
            terms += _characteristic_terms(row, request, data)
        linear = cls(len(names), tuple(terms))
        if settings.ordered and CONSTANT in settings.random:
            return linear.with_ordered_constant()
        return linear

    def with_ordered_constant(self) -> "Linear":
        if any(term.name == CONSTANT for term in self.terms):
            return self  # a variable of that name serves as it is
        constant = Term(CONSTANT, "constant", 0, self.alternatives - 1)
        return replace(self, terms=(*self.terms, constant))

    @property
    def has_ordered_constant(self) -> bool:
        return any(term.name == CONSTANT and term.source == "constant" for term in self.terms)

    @property
    def linear_terms(self) -> tuple[Term, ...]:
        return self.terms

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(term.name, is_level=term.is_level) for term in self.terms)

    @cached_property
    def attributes(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(t.row for t in self.terms if t.source == "attribute"))

    @cached_property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(t.row for t in self.terms if t.source == "characteristic"))

    @cached_property
    def _column_terms(self) -> list[Term]:
        """One term for each variable, with the shared ones first."""
        by_variable = {(term.source, term.row): term for term in self.terms}
        return sorted(by_variable.values(), key=lambda term: term.alternative is not None)

    @cached_property
    def layout(self) -> Layout:
        """Each variable has one column for all alternatives, so that one copy fills it."""
        column_of = {(term.source, term.row): d for d, term in enumerate(self._column_terms)}
        slots = np.full((self.alternatives, len(column_of)), self.size)
        for p, term in enumerate(self.terms):
            rows = slice(None) if term.alternative is None else term.alternative
            slots[rows, column_of[term.source, term.row]] = p
        shared = sum(term.alternative is None for term in self._column_terms)
        return Layout(slots, shared, self.size)

    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        for column, term in enumerate(self._column_terms):
            yield ColumnValues(slice(None), column, term.values(data))

    def with_more_slots(self, data: ChoiceData) -> "Linear":
        return replace(self, alternatives=len(data.alternatives))

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        return (self.terms[position].feature(data).variable,)

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return [data.defined[term.row] for term in self.terms if term.alternative is None]

    def restrictions(self, data: ChoiceData) -> Restrictions:
        return {
            (term.source, term.row, j): (term.name, 0)
            for term in self.terms
            for j in term.alternatives(data)
        }

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        summands: list[list[str]] = [[] for _ in data.alternatives]
        for term in self.terms:
            product = f"b[{term.name}] * {term.feature(data).name}"
            for j in term.alternatives(data):
                summands[j].append(term.name if term.source == "constant" else product)
        return {name: " + ".join(summands[j]) or "0" for j, name in enumerate(data.alternatives)}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        for term, name, value in zip(self.terms, names, beta.tolist(), strict=True):
            if term.is_in_utility_of(j, data):
                description = term.feature(data).name if term.added else None
                yield UtilityTerm(name, value, term.tree(), description)


def _attribute_terms(row: int, settings: LinearSettings, data: ChoiceData) -> list[Term]:
    """Return one shared term or, if the attribute is `specific`, one for each alternative."""
    feature = data.attributes[row]
    is_level = feature.level is not None
    if feature.variable not in settings.specific:
        return [Term(feature.name, "attribute", row, None, is_level)]
    return [
        Term(f"{feature.name}[{data.alternatives[j]}]", "attribute", row, j, is_level)
        for j in np.flatnonzero(data.defined[row]).tolist()
    ]


def _characteristic_terms(row: int, request: ModelRequest, data: ChoiceData) -> list[Term]:
    """Return a term for each alternative but the base, or one for an ordered model's V."""
    feature = data.characteristics[row]
    is_level = feature.level is not None
    if request.settings.ordered:
        return [Term(feature.name, "characteristic", row, len(data.alternatives) - 1, is_level)]
    return [
        Term(f"{feature.name}[{data.alternatives[j]}]", "characteristic", row, j, is_level)
        for j in alternatives_with_constants(True, data.alternatives, request.base)
    ]
