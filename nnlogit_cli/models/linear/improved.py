"""The utility that `improve` finds: logs, knots, steps and products of the spec's variables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Layout
from nnlogit_cli.models.linear.base import ColumnValues, LinearInParameters
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.linear.terms import (
    Factor,
    FactorValues,
    ProductTerm,
    Terms,
    Variable,
    is_line,
)
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class Improved(LinearInParameters):
    """`utility: improved`, in which each coefficient multiplies a product of `Factor`s."""

    alternatives: int
    terms: Terms
    names: tuple[str, ...]  # of the terms' coefficients
    kind: ClassVar[str] = "improved"
    family: ClassVar[str] = "improved"
    complexity: ClassVar[float] = 10
    method: ClassVar[str] = "specification search"
    has_terms: ClassVar[bool] = True
    is_chosen_by_data: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Improved":
        """Return the linear utility that the search starts from."""
        linear = Linear.build(request.starting_model(), data)
        terms = []
        for term in linear.terms:
            product = (
                () if term.source == "constant" else (Factor(Variable(term.source, term.row)),)
            )
            terms.append(ProductTerm(product, tuple(term.alternatives(data))))
        return cls(linear.alternatives, tuple(terms), tuple(term.name for term in linear.terms))

    @property
    def product_terms(self) -> Terms:
        return self.terms

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(map(Parameter, self.names))

    @cached_property
    def _variables(self) -> list[Variable]:
        return sorted({variable for term in self.terms for variable in term.variables})

    @cached_property
    def attributes(self) -> tuple[int, ...]:
        return tuple(variable.row for variable in self._variables if variable.is_attribute)

    @cached_property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(variable.row for variable in self._variables if not variable.is_attribute)

    @cached_property
    def is_linear(self) -> bool:
        return all(is_line(term.product) for term in self.terms if term.product)

    @cached_property
    def layout(self) -> Layout:
        return Layout.packed([term.alternatives for term in self.terms], self.alternatives)

    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        values = FactorValues(data, dtype)
        for term, column in zip(self.terms, self.layout.column_of.tolist(), strict=True):
            if len(term.alternatives) == self.alternatives:
                yield ColumnValues(slice(None), column, values.product(term.product, None))
            else:
                for j in term.alternatives:
                    yield ColumnValues(j, column, values.product(term.product, j))

    def with_more_slots(self, data: ChoiceData) -> "Improved | None":
        """Give the new rows the terms that all alternatives share.

        Return None if some alternative has a coefficient of its own on an attribute.
        """
        terms = []
        for term in self.terms:
            if term.attribute_rows:
                having = np.flatnonzero(data.defined[term.attribute_rows].all(axis=0)).tolist()
                if term.alternatives != tuple(j for j in having if j < self.alternatives):
                    return None
                term = ProductTerm(term.product, tuple(having))
            terms.append(term)
        return Improved(len(data.alternatives), tuple(terms), self.names)

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        rows = range(self.alternatives)
        return [np.isin(rows, self.terms[p].alternatives) for p in self.layout.shared_positions]

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return {"": f"a search for plain terms, from a logit on {self.variables_in_words(data)}"}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        for term, name, value in zip(self.terms, names, beta.tolist(), strict=True):
            if j in term.alternatives and value:
                yield UtilityTerm(name, value, term.tree(), term.formula(data) or None)
