"""A weighted sum of plain terms: logs, knots, steps and products of the spec's variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.design_matrix import Design, Layout
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.linear.terms import Factor, FactorValues, Term, Terms, Variable, is_line
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class Improved(Utility):
    alternatives: int
    terms: Terms
    names: tuple[str, ...]
    kind: ClassVar[str] = "improved"
    reads_rivals: ClassVar[bool] = False
    family: ClassVar[str] = "improved"
    complexity: ClassVar[float] = 10
    method: ClassVar[str] = "specification search"
    is_linear_in_parameters: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Improved":
        """The model that the search starts from."""
        linear = Linear.build(request.starting_model(), data)
        terms = [
            Term(
                () if term.source == "constant" else (Factor(Variable(term.source, term.row)),),
                tuple(term.alternatives(data)),
            )
            for term in linear.terms
        ]
        return cls(linear.alternatives, tuple(terms), tuple(term.name for term in linear.terms))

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

    @property
    def width(self) -> int:
        return max(self._layout.slots.size, self.alternatives)

    @cached_property
    def _layout(self) -> Layout:
        return Layout([term.alternatives for term in self.terms], self.alternatives)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        values = FactorValues(data, dtype)
        columns = np.zeros((*self._layout.slots.shape, len(data)), dtype)
        for term, column in zip(self.terms, self._layout.columns.tolist(), strict=True):
            if len(term.alternatives) == self.alternatives:
                columns[:, column] = values.product(term.product, None)
            else:
                for j in term.alternatives:
                    columns[j, column] = values.product(term.product, j)
        return (columns,)

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        return self._layout.design(inputs[0])

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        return self.jacobian(theta, inputs).forward(theta)

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        self.jacobian(np.zeros(self.size), inputs).centre(choice)
        return inputs

    def widened(self, data: ChoiceData) -> "Improved | None":
        """A new row takes the terms that all share. None where one has a slope of its own."""
        terms = []
        for term in self.terms:
            if rows := [variable.row for variable in term.variables if variable.is_attribute]:
                own = np.flatnonzero(data.defined[rows].all(axis=0)).tolist()
                if term.alternatives != tuple(j for j in own if j < self.alternatives):
                    return None
                term = Term(term.product, tuple(own))
            terms.append(term)
        return Improved(len(data.alternatives), tuple(terms), self.names)

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        everyone = range(self.alternatives)
        return [np.isin(everyone, self.terms[p].alternatives) for p in self._layout.shared]

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return {"": f"a search for plain terms, from a logit on {self.variables_in_words(data)}"}
