"""Plain functions of one variable, and the terms that are their products."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.spec.checks.unlabelled import spoken

Source = Literal["attribute", "characteristic"]
Form = Literal[
    "linear",
    "log",
    "sqrt",
    "decay",
    "square",
    "above",
    "below",
    "under",
    "between",
    "hump",
    "over",
    "equals",
    "any",
]


class Variable(NamedTuple):
    source: Source
    row: int  # in the data's attributes or characteristics

    @property
    def is_attribute(self) -> bool:
        return self.source == "attribute"

    def feature(self, data: ChoiceData) -> Feature:
        return (data.attributes if self.is_attribute else data.characteristics)[self.row]

    def values(self, data: ChoiceData) -> Floats:
        """(J, N) or (N,)"""
        return (data.x if self.is_attribute else data.z)[self.row]


class Factor(NamedTuple):
    """A function of one variable. `at` is a knot, a level, a shift or a decay's scale.

    `reach` is the upper knot of `between`, and the width of a hump. For a step it is a margin,
    so that a nudge of the variable makes no jump. For a log or a root it is a floor under the
    data, below which the curve goes on straight and so stays finite.
    """

    variable: Variable
    form: Form = "linear"
    at: float = 0.0
    reach: float = 0.0

    @property
    def is_step(self) -> bool:
        return self.form in ("over", "equals", "any")

    @property
    def is_never_flat(self) -> bool:
        return self.form in ("linear", "log", "sqrt")

    @property
    def knots(self) -> tuple[float, ...]:
        """The values that it singles out. A line or a curve has none."""
        if self.form == "between":
            return self.at, self.reach
        return () if self.is_never_flat or self.form in ("decay", "square") else (self.at,)

    @property
    def corners(self) -> tuple[float, ...]:
        """The values at which it changes from one expression to another."""
        if self.form in ("log", "sqrt"):
            return (self.reach - self.at,)
        return self.at, self.reach, self.at - self.reach, self.at + self.reach

    def of(self, x: Floats) -> Floats:
        return _VALUES[self.form](x, self.at, self.reach)

    def formula(self, name: str) -> str:
        """As an expression of a spec, safe to multiply."""
        at, reach, less = (
            format_number(self.at),
            format_number(self.reach),
            _shifted(name, -self.at),
        )
        return {
            "linear": name,
            "log": f"log({_shifted(name, self.at)})",
            "sqrt": f"sqrt({name})",
            "decay": f"exp(-{name} / {at})",
            "square": f"max({less}, 0)**2",
            "above": f"max({less}, 0)",
            "below": f"min({name}, {at})",
            "under": f"max({at} - {name}, 0)" if self.at else f"max(-{name}, 0)",
            "between": f"min(max({name}, {at}), {reach})",
            "hump": f"exp(-({f'({less})' if self.at else name} / {reach})**2)",
            "over": f"({name} > {at})",
            "any": f"({name} > 0)",
            "equals": f"({name} == {at})",
        }[self.form]


def _log(x: Floats, shift: float, floor: float) -> Floats:
    return np.log(np.maximum(x + shift, floor)) + np.minimum(x + (shift - floor), 0) / floor


def _sqrt(x: Floats, _: float, floor: float) -> Floats:
    return np.sqrt(np.maximum(x, floor)) + np.minimum(x - floor, 0) / (2 * floor**0.5)


_FLAT = 30  # a hump or a decay stops at exp(-30): smaller numbers slow the arithmetic down
_VALUES: dict[Form, Callable[[Floats, float, float], Floats]] = {
    "linear": lambda x, at, reach: x,
    "log": _log,
    "sqrt": _sqrt,
    "decay": lambda x, at, reach: np.exp(-np.clip(x / at, -_FLAT, _FLAT)),
    "square": lambda x, at, reach: np.maximum(x - at, 0) ** 2,
    "above": lambda x, at, reach: np.maximum(x - at, 0),
    "below": lambda x, at, reach: np.minimum(x, at),
    "under": lambda x, at, reach: np.maximum(at - x, 0),
    "between": lambda x, at, reach: np.minimum(np.maximum(x, at), reach),
    "hump": lambda x, at, reach: np.exp(-np.minimum(((x - at) / reach) ** 2, _FLAT)),
    "over": lambda x, at, reach: (x > at + reach).astype(x.dtype),
    "any": lambda x, at, reach: (x > reach).astype(x.dtype),  # of a variable that is often 0
    "equals": lambda x, at, reach: (np.abs(x - at) <= reach).astype(x.dtype),
}

Product = tuple[Factor, ...]  # sorted; empty for a constant


def is_line(product: Product) -> bool:
    return [factor.form for factor in product] == ["linear"]


class Term(NamedTuple):
    """What one coefficient multiplies, and in which alternatives' utilities."""

    product: Product
    alternatives: tuple[int, ...]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(factor.variable for factor in self.product)

    def formula(self, data: ChoiceData) -> str:
        """Its product, in the names of the variables."""
        return " * ".join(f.formula(f.variable.feature(data).name) for f in self.product)

    def is_general(self, data: ChoiceData) -> bool:
        """It has attributes, and is for all the alternatives that have them."""
        rows = [variable.row for variable in self.variables if variable.is_attribute]
        return bool(rows) and len(self.alternatives) == data.defined[rows].all(axis=0).sum()

    def owners(self, data: ChoiceData) -> list[str]:
        return list(dict.fromkeys(spoken(data.alternatives[j]) for j in self.alternatives))

    def name(self, data: ChoiceData) -> str:
        if self.is_general(data):
            return self.formula(data)
        return f"{self.formula(data) or 'asc'}[{','.join(self.owners(data))}]"


Terms = tuple[Term, ...]


class FactorValues(dict[tuple[Factor, int | None], Floats]):
    """Each factor's values on some cases, for one alternative or all, worked out once."""

    def __init__(self, data: ChoiceData, dtype: Any = float) -> None:
        self.data, self.dtype = data, dtype

    def __missing__(self, key: tuple[Factor, int | None]) -> Floats:
        factor, j = key
        if factor.form == "linear":
            values = factor.variable.values(self.data)
            found = (values if j is None else values[j]).astype(self.dtype, copy=False)
        else:
            found = factor.of(self[Factor(factor.variable), j])
        return self.setdefault(key, found)

    def factor(self, factor: Factor, j: int | None) -> Floats:
        return self[factor, j if factor.variable.is_attribute else None]

    def product(self, product: Product, j: int | None) -> Any:
        values = self.factor(product[0], j) if product else 1.0
        for factor in product[1:]:
            values = values * self.factor(factor, j)
        return values


def _shifted(name: str, shift: float) -> str:
    return f"{name} {'+' if shift > 0 else '-'} {format_number(abs(shift))}" if shift else name
