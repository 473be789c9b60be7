"""The linear utility: constants, attributes, and characteristics by alternative."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.models.design import Design
from nnlogit_cli.models.utilities.parts import Forward, Inputs, columns_in_use
from nnlogit_cli.spec.selection import Request


@dataclass(frozen=True)
class Term:
    """One coefficient, and what it multiplies."""

    name: str
    source: Literal["constant", "attribute", "characteristic"]
    row: int  # in the data's attributes or characteristics
    alternative: int | None  # None: all alternatives share it

    def feature(self, data: ChoiceData) -> Feature:
        listed = data.attributes if self.source == "attribute" else data.characteristics
        return Feature("asc") if self.source == "constant" else listed[self.row]

    def values(self, data: ChoiceData) -> Floats:
        """(J, N), (N,) or one number."""
        if self.source == "attribute":
            return data.x[self.row]
        return data.z[self.row] if self.source == "characteristic" else np.array(1.0)


@dataclass(frozen=True)
class Linear:
    alternatives: int
    terms: tuple[Term, ...]
    kind: Literal["linear"] = "linear"

    @classmethod
    def build(cls, request: Request, data: ChoiceData) -> "Linear":
        settings, names = request.settings, data.alternatives
        attributes, characteristics = columns_in_use(data, settings.use)
        others = [j for j in range(len(names)) if j != request.base]
        terms = [Term(f"asc[{names[j]}]", "constant", 0, j) for j in others if settings.constants]
        for a in attributes:
            feature = data.attributes[a]
            if feature.variable in settings.specific:
                defined = np.flatnonzero(data.defined[a]).tolist()
                terms += [Term(f"{feature.name}[{names[j]}]", "attribute", a, j) for j in defined]
            else:
                terms.append(Term(feature.name, "attribute", a, None))
        for c in characteristics:
            name = data.characteristics[c].name
            terms += [Term(f"{name}[{names[j]}]", "characteristic", c, j) for j in others]
        return cls(len(names), tuple(terms))

    @property
    def size(self) -> int:
        return len(self.terms)

    @property
    def width(self) -> int:
        return self._slots.size

    @cached_property
    def _columns(self) -> list[Term]:
        """A term for each distinct column, the shared ones first."""
        distinct = {(term.source, term.row): term for term in self.terms}
        return sorted(distinct.values(), key=lambda term: term.alternative is not None)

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

    def design(self, data: ChoiceData, centred: bool) -> Design:
        """`centred` takes shared columns less the chosen one's, which keeps large values exact."""
        [columns] = self.inputs(data)
        shared = sum(term.alternative is None for term in self._columns)
        if centred:
            _, width, cases = columns.shape
            chosen = data.choice * (width * cases) + np.arange(cases)
            columns[:, :shared] -= columns.take(chosen + cases * np.arange(shared)[:, None])
        return Design(columns, self._slots, shared, self.size)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        [columns] = inputs
        padded = np.concatenate([theta, np.zeros((len(theta), 1), theta.dtype)], axis=1)
        v = padded[:, self._slots].transpose(1, 0, 2) @ columns

        def pullback(dv: Floats) -> Floats:
            slope = np.zeros((self.size + 1, len(theta)), theta.dtype)
            np.add.at(slope, self._slots, columns @ dv.transpose(1, 2, 0))
            return slope[:-1].T

        return v.transpose(1, 0, 2), pullback

    def describe(self, theta: Floats) -> dict[str, float]:
        return dict(zip((term.name for term in self.terms), theta.tolist(), strict=True))

    def slots_of(self, attribute: int) -> Ints:
        """(J,): the position of this attribute's coefficient for each alternative, or `size`."""
        found = [
            d for d, t in enumerate(self._columns) if (t.source, t.row) == ("attribute", attribute)
        ]
        return self._slots[:, found[0]] if found else np.full(self.alternatives, self.size)
