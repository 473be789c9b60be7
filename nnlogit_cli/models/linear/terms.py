"""The terms of an improved model: products of simple functions of one variable each."""

import ast
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.expressions.writing import from_pattern, multiplied
from nnlogit_cli.models.algebra.utility_terms import leaf
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.spec.checks.unlabelled import display_name

Source = Literal["attribute", "characteristic"]
Form = Literal[
    "linear",
    "log",
    "sqrt",
    "boxcox",
    "inverse",
    "decay",
    "square",
    "above",
    "below",
    "under",
    "between",
    "hump",
    "logistic",
    "over",
    "equals",
    "any",
]

_LARGEST_EXPONENT = 30  # a hump or a decay stops at exp(-30): smaller numbers slow arithmetic down


class _Function(NamedTuple):
    """All that defines one form of `Factor`."""

    values: Callable[[Floats, float, float], Floats]  # of x, `at` and `reach`
    text: str  # for people and specs. `Factor.formula` fills in its fields
    exact: str | None = None  # for export, where `text` leaves out a margin or a floor


def _log(x: Floats, shift: float, floor: float) -> Floats:
    return np.log(np.maximum(x + shift, floor)) + np.minimum(x + (shift - floor), 0) / floor


def _sqrt(x: Floats, _: float, floor: float) -> Floats:
    return np.sqrt(np.maximum(x, floor)) + np.minimum(x - floor, 0) / (2 * floor**0.5)


def _decay(x: Floats, scale: float, _: float) -> Floats:
    return np.exp(-np.clip(x / scale, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))


def _hump(x: Floats, peak: float, width: float) -> Floats:
    return np.exp(-np.minimum(((x - peak) / width) ** 2, _LARGEST_EXPONENT))


def _logistic(x: Floats, middle: float, scale: float) -> Floats:
    return (1 + np.tanh((x - middle) / (2 * scale))) / 2


# The search no longer tries `decay`, `under` or `between`, but saved fits hold them.
_FUNCTIONS: dict[Form, _Function] = {
    "linear": _Function(lambda x, at, reach: x, "{x}"),
    "log": _Function(
        _log, "log({x_plus_at})", "log(max(x + at, reach)) + min(x + at - reach, 0) / reach"
    ),
    "sqrt": _Function(
        _sqrt, "sqrt({x})", "sqrt(max(x, reach)) + min(x - reach, 0) / (2 * sqrt(reach))"
    ),
    # It rises from 0 to 1, and is a half where x is `at`.
    "boxcox": _Function(
        lambda x, at, reach: x / (np.maximum(x, 0) + at),
        "boxcox(1 + {x} / {at}, -1)",
        "x / (max(x, 0) + at)",
    ),
    "inverse": _Function(
        lambda x, at, reach: 1 / np.maximum(x, reach), "1 / {x}", "1 / max(x, reach)"
    ),
    "decay": _Function(_decay, "exp(-{x} / {at})"),
    "square": _Function(lambda x, at, reach: np.maximum(x - at, 0) ** 2, "max({x_less_at}, 0)**2"),
    "above": _Function(lambda x, at, reach: np.maximum(x - at, 0), "max({x_less_at}, 0)"),
    "below": _Function(lambda x, at, reach: np.minimum(x, at), "min({x}, {at})"),
    "under": _Function(lambda x, at, reach: np.maximum(at - x, 0), "max({at_less_x}, 0)"),
    "between": _Function(
        lambda x, at, reach: np.minimum(np.maximum(x, at), reach), "min(max({x}, {at}), {reach})"
    ),
    "hump": _Function(_hump, "exp(-({bracketed_x_less_at} / {reach})**2)"),
    "logistic": _Function(
        _logistic,
        "(1 / (1 + exp(-{bracketed_x_less_at} / {reach})))",
        "1 / (1 + exp((at - x) / reach))",
    ),
    "over": _Function(
        lambda x, at, reach: (x > at + reach).astype(x.dtype), "({x} > {at})", "x > at + reach"
    ),
    # For a variable that is often 0.
    "any": _Function(lambda x, at, reach: (x > reach).astype(x.dtype), "({x} > 0)"),
    "equals": _Function(
        lambda x, at, reach: (np.abs(x - at) <= reach).astype(x.dtype),
        "({x} == {at})",
        "abs(x - at) <= reach",
    ),
}


class Variable(NamedTuple):
    """One of the data's attributes or characteristics."""

    source: Source
    row: int  # in `data.x` or `data.z`

    @property
    def is_attribute(self) -> bool:
        return self.source == "attribute"

    def feature(self, data: ChoiceData) -> Feature:
        return (data.attributes if self.is_attribute else data.characteristics)[self.row]

    def values(self, data: ChoiceData) -> Floats:
        """Return (J, N) for an attribute, and (N,) for a characteristic."""
        return (data.x if self.is_attribute else data.z)[self.row]


class Factor(NamedTuple):
    """A function of one variable. `at` is a knot, a level, a log's shift or a curve's scale.

    `reach` is the upper knot of `between`, and the width of a hump or a logistic curve. For a step
    it is a margin, so that a small change in the variable makes no jump. For a log, a root or an
    inverse it is a floor under the data. Below it the first two go on as straight lines and the
    inverse is level, so that all stay finite.
    """

    variable: Variable
    form: Form = "linear"
    at: float = 0.0
    reach: float = 0.0

    @property
    def is_step(self) -> bool:
        return self.form in ("over", "equals", "any")

    @property
    def is_curve(self) -> bool:
        """Whether it is of the Box-Cox family, and so rises ever more slowly but never stops."""
        return self.form in ("log", "sqrt", "boxcox")

    @property
    def is_never_flat(self) -> bool:
        return self.form == "linear" or self.is_curve

    @property
    def knots(self) -> tuple[float, ...]:
        """The values of the variable that it singles out. A line or a smooth curve has none."""
        if self.form == "between":
            return self.at, self.reach
        if self.is_never_flat or self.form in ("inverse", "decay", "square"):
            return ()
        return (self.at,)

    @property
    def corners(self) -> tuple[float, ...]:
        """The values of the variable at which it may change from one expression to another."""
        if self.form in ("log", "sqrt", "inverse"):
            return (self.reach - self.at,)
        return self.at, self.reach, self.at - self.reach, self.at + self.reach

    def evaluate(self, x: Floats) -> Floats:
        return _FUNCTIONS[self.form].values(x, self.at, self.reach)

    def formula(self, name: str) -> str:
        """Write it as a spec would, for a variable of this name. It is safe to multiply."""
        at = format_number(self.at)
        x_less_at = _plus(name, -self.at)
        return _FUNCTIONS[self.form].text.format(
            x=name,
            at=at,
            reach=format_number(self.reach),
            x_plus_at=_plus(name, self.at),
            x_less_at=x_less_at,
            bracketed_x_less_at=f"({x_less_at})" if self.at else name,
            at_less_x=f"{at} - {name}" if self.at else f"-{name}",
        )

    def tree(self) -> ast.expr:
        """Return it as an expression, with the margins and floors that `formula` leaves out."""
        pattern = _FUNCTIONS[self.form].exact or self.formula("x")
        return from_pattern(pattern, x=leaf(*self.variable), at=self.at, reach=self.reach)


def _plus(name: str, number: float) -> str:
    """Write `name + 2`, `name - 2`, or for 0 just the name."""
    if not number:
        return name
    sign = "+" if number > 0 else "-"
    return f"{name} {sign} {format_number(abs(number))}"


Product = tuple[Factor, ...]  # sorted; empty for a constant


def is_line(product: Product) -> bool:
    """Whether the product is just one variable, untransformed."""
    return [factor.form for factor in product] == ["linear"]


def is_quotient(product: Product) -> bool:
    return any(factor.form == "inverse" for factor in product)


def product_formula(product: Product, name_of: Callable[[Factor], str]) -> str:
    """Write a product as a spec would, given the name of each factor's variable."""
    numerator = " * ".join(f.formula(name_of(f)) for f in product if f.form != "inverse")
    return " / ".join([numerator, *(name_of(f) for f in product if f.form == "inverse")])


class ProductTerm(NamedTuple):
    """What one coefficient multiplies, and in which alternatives' utilities."""

    product: Product
    alternatives: tuple[int, ...]

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(factor.variable for factor in self.product)

    @property
    def attribute_rows(self) -> list[int]:
        """The rows of `data.x` that it reads."""
        return [variable.row for variable in self.variables if variable.is_attribute]

    def formula(self, data: ChoiceData) -> str:
        """Write its product in the names of the variables. A constant gives no text."""
        return product_formula(self.product, lambda factor: factor.variable.feature(data).name)

    def tree(self) -> ast.expr:
        return multiplied(factor.tree() for factor in self.product)

    def is_general(self, data: ChoiceData) -> bool:
        """Whether it reads attributes, and is shared by all the alternatives that have them."""
        rows = self.attribute_rows
        return bool(rows) and len(self.alternatives) == data.defined[rows].all(axis=0).sum()

    def owners(self, data: ChoiceData) -> list[str]:
        """Return the names of its alternatives, with one name for all the slots."""
        return list(dict.fromkeys(display_name(data.alternatives[j]) for j in self.alternatives))

    def name(self, data: ChoiceData) -> str:
        """Return its coefficient's name, such as `log(cost)`, `income[bus,car]` or `asc[bus]`."""
        if self.is_general(data):
            return self.formula(data)
        return f"{self.formula(data) or 'asc'}[{','.join(self.owners(data))}]"


Terms = tuple[ProductTerm, ...]


class FactorValues(dict[tuple[Factor, int | None], Floats]):
    """A cache of factors' values on some cases, for alternative j or, with None, for all."""

    def __init__(self, data: ChoiceData, dtype: Any = float) -> None:
        self.data = data
        self.dtype = dtype

    def __missing__(self, key: tuple[Factor, int | None]) -> Floats:
        factor, j = key
        if factor.form == "linear":
            raw = factor.variable.values(self.data)
            values = (raw if j is None else raw[j]).astype(self.dtype, copy=False)
        else:
            values = factor.evaluate(self[Factor(factor.variable), j])
        return self.setdefault(key, values)

    def factor(self, factor: Factor, j: int | None) -> Floats:
        return self[factor, j if factor.variable.is_attribute else None]

    def product(self, product: Product, j: int | None) -> Any:
        """Return the product of the factors' values, which for a constant is the number 1."""
        values = self.factor(product[0], j) if product else 1.0
        for factor in product[1:]:
            values = values * self.factor(factor, j)
        return values
