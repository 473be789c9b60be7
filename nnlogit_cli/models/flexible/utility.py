"""The flexible utility: a sum of smooth curves and interactions, shared and by alternative."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.expressions.writing import multiplied
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Layout
from nnlogit_cli.models.flexible.basis import BasisFunction
from nnlogit_cli.models.flexible.terms import CONSTANTS, FlexibleTerm, flexible_terms
from nnlogit_cli.models.linear.base import ColumnValues, LinearInParameters
from nnlogit_cli.models.linear.many_constants import ManyConstants
from nnlogit_cli.models.linear.terms import Variable
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.spec.model_settings import FlexibleSettings
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class Flexible(LinearInParameters):
    """`utility: flexible`. No one coefficient has a meaning, so they are one block of weights."""

    alternatives: int
    terms: tuple[FlexibleTerm, ...]
    left_out: tuple[str, ...] = ()  # the groups of terms for which there was no room
    kind: ClassVar[str] = "flexible"
    family: ClassVar[str] = "flexible"
    complexity: ClassVar[float] = 90
    method: ClassVar[str] = "smoothing"
    counts_parameters: ClassVar[bool] = False
    has_terms: ClassVar[bool] = True
    keeps_inputs: ClassVar[bool] = False  # they would take many times the data's memory

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Flexible":
        terms, left_out = flexible_terms(request.settings_as(FlexibleSettings), data)
        return cls(len(data.alternatives), tuple(terms), tuple(left_out))

    @property
    def reads_rivals(self) -> bool:  # type: ignore[override]
        return any(term.rival is not None for term in self.terms)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("weights", shape=(len(self.terms),)),)

    @cached_property
    def _variables(self) -> list[Variable]:
        return sorted({each.factor.variable for term in self.terms for each in term.functions})

    @cached_property
    def attributes(self) -> tuple[int, ...]:
        return tuple(variable.row for variable in self._variables if variable.is_attribute)

    @cached_property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(variable.row for variable in self._variables if not variable.is_attribute)

    @cached_property
    def layout(self) -> Layout:
        return Layout.packed([term.alternatives for term in self.terms], self.alternatives)

    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        @cache
        def values_of(function: BasisFunction) -> Floats:
            """Return the values (J, n), which for a characteristic are the same in each row."""
            factor = function.factor
            values = factor.evaluate(factor.variable.values(data))
            standardised = (values - function.centre) / function.scale
            return np.broadcast_to(standardised, data.available.shape)

        for term, column in zip(self.terms, self.layout.column_of.tolist(), strict=True):
            rows: Any = list(term.alternatives)
            if len(rows) == self.alternatives:
                rows = slice(None)
            elif len(rows) == 1:
                [rows] = rows
            owners = rows if term.rival is None else term.rival
            values: Any = 1.0 if term.rival is None else data.available[term.rival]
            for function in term.functions:
                values = values * values_of(function)[owners]
            yield ColumnValues(rows, column, values)

    def with_more_slots(self, data: ChoiceData) -> "Flexible":
        """Give the new rows the terms of the last slot."""
        last = self.alternatives - 1
        added = tuple(range(self.alternatives, len(data.alternatives)))
        terms = [
            term._replace(alternatives=term.alternatives + added)
            if last in term.alternatives
            else term
            for term in self.terms
        ]
        return replace(self, alternatives=len(data.alternatives), terms=tuple(terms))

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return [data.defined[row] for row in self.attributes]

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return {"": f"smooth curves and interactions of {self.variables_in_words(data)}"}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        for position, (term, value) in enumerate(zip(self.terms, beta.tolist(), strict=True)):
            if j in term.alternatives:
                tree = multiplied(function.tree() for function in term.functions)
                yield UtilityTerm(f"weight[{position + 1}]", value, tree)


@dataclass(frozen=True)
class LabelledFlexible(ManyConstants):
    """The flexible utility of slots that look their alternatives' constants up."""

    linear: Flexible  # type: ignore[assignment]
    kind: ClassVar[str] = "labelled flexible"
    family: ClassVar[str] = Flexible.family
    complexity: ClassVar[float] = Flexible.complexity
    method: ClassVar[str] = Flexible.method
    counts_parameters: ClassVar[bool] = False
    is_linear: ClassVar[bool] = False
    keeps_inputs: ClassVar[bool] = False
    fills_every_cell: ClassVar[bool] = False
    inner_class: ClassVar[Any] = Flexible

    @property
    def terms(self) -> tuple[FlexibleTerm, ...]:
        """A term for each coefficient. The constants belong to labels, and so to no one row."""
        return (FlexibleTerm((), (), CONSTANTS),) * (len(self.labels) - 1) + self.linear.terms

    @cached_property
    def layout(self) -> Layout:
        """The constants' design needs every term to have a column that all the rows share."""
        size = self.linear.size
        return Layout(np.tile(np.arange(size), (self.linear.alternatives, 1)), size, size)

    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        for position, values in enumerate(self.linear.column_values(data, dtype)):
            yield values._replace(column=position)

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.linear.left_out

    def restrictions(self, data: ChoiceData) -> None:  # type: ignore[override]
        return None
