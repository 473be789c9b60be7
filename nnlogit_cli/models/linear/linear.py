"""The linear utility: constants, attributes, and characteristics by alternative."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Restrictions, Utility
from nnlogit_cli.models.variables import rows_in_use, with_constants
from nnlogit_cli.spec.model_settings import LinearSettings
from nnlogit_cli.spec.selection import ModelRequest

CONSTANT = "constant"  # of an ordered model


@dataclass(frozen=True)
class Term:
    """One coefficient, and what it multiplies."""

    name: str
    source: Literal["constant", "attribute", "characteristic"]
    row: int  # in the data's attributes or characteristics
    alternative: int | None  # None: all alternatives share it
    is_level: bool = False
    added: tuple[tuple[int, float], ...] = ()  # further rows, with weights, that recode a level

    def feature(self, data: ChoiceData) -> Feature:
        listed = data.attributes if self.source == "attribute" else data.characteristics
        return Feature("asc") if self.source == "constant" else listed[self.row]

    def values(self, data: ChoiceData) -> Floats:
        """(J, N), (N,) or one number."""
        if self.source == "constant":
            return np.array(1.0)
        rows = data.x if self.source == "attribute" else data.z
        values = rows[self.row]
        for row, weight in self.added:
            values = values + weight * rows[row]
        return values

    def alternatives(self, data: ChoiceData) -> list[int]:
        """Those whose utility it is part of."""
        if self.alternative is not None:
            return [self.alternative]
        return np.flatnonzero(data.defined[self.row]).tolist()


@dataclass(frozen=True)
class Linear(Utility):
    alternatives: int
    terms: tuple[Term, ...]
    kind: ClassVar[str] = "linear"
    reads_rivals: ClassVar[bool] = False
    family: ClassVar[str] = "linear"
    complexity: ClassVar[float] = 0
    is_linear: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Linear":
        settings, names = request.settings_as(LinearSettings), data.alternatives
        constants = with_constants(settings.has_constants, names, request.base)
        attributes, characteristics = rows_in_use(data, settings, constants=constants)
        terms = [Term(f"asc[{names[j]}]", "constant", 0, j) for j in constants]
        for a in attributes:
            name, is_level = data.attributes[a].name, data.attributes[a].level is not None
            if data.attributes[a].variable in settings.specific:
                defined = np.flatnonzero(data.defined[a]).tolist()
                terms += [Term(f"{name}[{names[j]}]", "attribute", a, j, is_level) for j in defined]
            else:
                terms.append(Term(name, "attribute", a, None, is_level))
        others = with_constants(True, names, request.base)
        for c in characteristics:
            name, is_level = data.characteristics[c].name, data.characteristics[c].level is not None
            own = {f"{name}[{names[j]}]": j for j in others}
            own = {name: len(names) - 1} if settings.ordered else own
            terms += [Term(label, "characteristic", c, j, is_level) for label, j in own.items()]
        linear = cls(len(names), tuple(terms))
        is_random = settings.ordered and CONSTANT in settings.random
        return linear.with_ordered_constant() if is_random else linear

    def with_ordered_constant(self) -> "Linear":
        """For an ordered model in which people differ by a constant. The cuts take the place of its
        mean, so the mixture holds that at 0. A variable of that name serves as it is."""
        if any(term.name == CONSTANT for term in self.terms):
            return self
        constant = Term(CONSTANT, "constant", 0, self.alternatives - 1)
        return replace(self, terms=(*self.terms, constant))

    @property
    def has_ordered_constant(self) -> bool:
        return any(term.name == CONSTANT and term.source == "constant" for term in self.terms)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(term.name, is_level=term.is_level) for term in self.terms)

    @cached_property
    def attributes(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(t.row for t in self.terms if t.source == "attribute"))

    @cached_property
    def characteristics(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(t.row for t in self.terms if t.source == "characteristic"))

    @property
    def width(self) -> int:
        return self._slots.size

    @cached_property
    def _columns(self) -> list[Term]:
        """A term for each distinct column, the shared ones first."""
        distinct = {(term.source, term.row): term for term in self.terms}
        return sorted(distinct.values(), key=lambda term: term.alternative is not None)

    @cached_property
    def _shared(self) -> int:
        return sum(term.alternative is None for term in self._columns)

    @cached_property
    def _slots(self) -> Ints:
        position = {(term.source, term.row): d for d, term in enumerate(self._columns)}
        slots = np.full((self.alternatives, len(position)), self.size)
        for p, term in enumerate(self.terms):
            rows = slice(None) if term.alternative is None else term.alternative
            slots[rows, position[term.source, term.row]] = p
        return slots

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        columns = np.empty((*self._slots.shape, len(data)), dtype)
        for d, term in enumerate(self._columns):
            columns[:, d] = term.values(data)
        return (columns,)

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        Design(inputs[0], self._slots, self._shared, self.size).centre(choice)
        return inputs

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        return self.jacobian(theta, inputs).forward(theta)

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        return Design(inputs[0], self._slots, self._shared, self.size)

    def widened(self, data: ChoiceData) -> "Linear":
        return replace(self, alternatives=len(data.alternatives))

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        return (self.terms[position].feature(data).variable,)

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return [data.defined[term.row] for term in self.terms if term.alternative is None]

    def restrictions(self, data: ChoiceData) -> Restrictions:
        return {(t.source, t.row, j): (t.name, 0) for t in self.terms for j in t.alternatives(data)}

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        parts: list[list[str]] = [[] for _ in data.alternatives]
        for term in self.terms:
            product = f"b[{term.name}] * {term.feature(data).name}"
            for j in term.alternatives(data):
                parts[j].append(term.name if term.source == "constant" else product)
        return {name: " + ".join(parts[j]) or "0" for j, name in enumerate(data.alternatives)}
