"""A linear utility in willingness-to-pay space (Train and Weeks, 2005).

V = b (cost - the sum of each other term times its WTP). Where money is received, V = b (wage + that
sum). Either way a gain has a WTP above 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.reference_levels import references
from nnlogit_cli.errors import InputError
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.linear.linear import Linear, Term
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, LinearForm, Restrictions, Utility
from nnlogit_cli.models.protocols.transform import Transform, TransformPullback
from nnlogit_cli.models.protocols.utility import ColumnRanges
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class WtpSpace(Utility):
    """It has a parameter for each of the linear utility's, in the same order.

    Arrays of parameters have them on the last axis.
    """

    linear: Linear
    money: int  # the position of the cost's coefficient
    money_sign: int = -1  # 1 where money is received
    kind: ClassVar[str] = "wtp space"
    reads_rivals: ClassVar[bool] = False
    family: ClassVar[str] = "linear"
    complexity: ClassVar[float] = 0
    has_hessian: ClassVar[bool] = True
    has_terms: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "WtpSpace":
        linear = Linear.build(request, data)
        money = request.money
        names = [term.name for term in linear.terms]
        if money is None:
            problem = "it needs the cost attribute. Name that with `money:`."
        elif money not in names or linear.terms[names.index(money)].source != "attribute":
            problem = (
                f"it needs one coefficient of {money} for all alternatives. Make {money} an "
                "attribute that the model uses, and leave it out of `specific`."
            )
        elif request.settings.fixed.get(money) == 0 and money not in request.settings.random:
            problem = f"with {money} fixed at 0, nothing has a price. Free it."
        else:
            sign = request.signs.get(money) or -1
            return cls(_against_references(linear, data), names.index(money), sign)
        raise InputError(f"{request.where}.space: {problem}")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            parameter if p == self.money else replace(parameter, name=f"wtp[{parameter.name}]")
            for p, parameter in enumerate(self.linear.parameters)
        )

    @property
    def attributes(self) -> tuple[int, ...]:
        return self.linear.attributes

    @property
    def characteristics(self) -> tuple[int, ...]:
        return self.linear.characteristics

    @property
    def width(self) -> int:
        return self.linear.width

    @property
    def linear_form(self) -> LinearForm:
        return LinearForm(self.linear, self.to_linear, self._from_linear)

    def _in_money(self, theta: Floats) -> Floats:
        """Return the coefficients of V / b."""
        coefficients = self.money_sign * theta
        coefficients[..., self.money] = 1
        return coefficients

    def to_linear(self, theta: Floats) -> Floats:
        """Return the coefficients in preference space."""
        return self._in_money(theta) * theta[..., self.money, None]

    def _from_linear(self, beta: Floats) -> Floats:
        theta = self.money_sign * beta / (beta[self.money] or 1)
        theta[self.money] = beta[self.money]
        return theta

    def pulled_back(self, theta: Floats, linear_gradient: Floats) -> Floats:
        """Turn a gradient in the linear coefficients into the gradient in theta."""
        gradient = linear_gradient * (self.money_sign * theta[..., self.money, None])
        gradient[..., self.money] = (linear_gradient * self._in_money(theta)).sum(axis=-1)
        return gradient

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        return self.linear.inputs(data, dtype)

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        return self.linear.centred(inputs, choice)

    def column_ranges(self, data: ChoiceData) -> ColumnRanges:
        """V / b is linear in the WTPs, so every column but that of money can be centred."""
        ranges = self.linear.column_ranges(data)
        is_wtp = ranges.positions != self.money
        return replace(ranges, is_present=ranges.is_present & is_wtp[:, None])

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        v, pullback = self.linear.forward(self.to_linear(theta), inputs)
        return v, lambda dv: self.pulled_back(theta, pullback(dv))

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        design = self.linear.jacobian(theta, inputs)
        columns = design.columns * (self.money_sign * theta[self.money])
        columns[design.slots == self.money] = design.forward(self._in_money(theta)[None])[0][0]
        return replace(design, columns=columns)

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats:
        half = np.zeros((self.size, self.size))
        half[self.money] = self.money_sign * self.linear.jacobian(theta, inputs).total(dv)
        half[self.money, self.money] = 0
        return half + half.T

    def transformed(
        self, inputs: Inputs, people: int, positions: list[int]
    ) -> tuple[Utility, Inputs, Transform]:
        every_position = list(range(self.size))  # all coefficients differ if that of money does
        inner_positions = every_position if self.money in positions else positions
        return self.linear, inputs, _ToPreferenceSpace(self, positions, inner_positions)

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        return (self.linear.terms[position].name, *self.linear.names_of(position, data))

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        return self.linear.shared_effects(data)

    def restrictions(self, data: ChoiceData) -> Restrictions:
        """They match no linear utility's, since to fix a WTP is not to fix a coefficient."""
        pairs = zip(self.linear.terms, self.parameters, strict=True)
        wtp_names = {term.name: parameter.name for term, parameter in pairs}
        return {
            (self.kind, effect): (wtp_names[str(name)], null_value)
            for effect, (name, null_value) in self.linear.restrictions(data).items()
        }

    def with_more_slots(self, data: ChoiceData) -> "WtpSpace":
        return replace(self, linear=self.linear.with_more_slots(data))

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        cost = self.linear.terms[self.money]
        summands = [[cost.name if has_cost else "0"] for has_cost in data.defined[cost.row]]
        for term, parameter in zip(self.linear.terms, self.parameters, strict=True):
            if term is cost:
                continue
            times = "" if term.source == "constant" else f" * {term.feature(data).name}"
            for j in term.alternatives(data):
                summands[j].append(parameter.name + times)
        sign = " + " if self.money_sign > 0 else " - "
        sums = zip(data.alternatives, map(sign.join, summands), strict=True)
        return {name: f"b[{cost.name}] * ({total})" for name, total in sums}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        money = names[self.money]
        form = "{} * {}" if self.money_sign > 0 else "-({} * {})"
        products = [name if name == money else form.format(money, name) for name in names]
        return self.linear.utility_terms(self.to_linear(beta), products, data, j)


def _against_references(linear: Linear, data: ChoiceData) -> Linear:
    """Recode effects-coded levels, so that each coefficient is against the reference level.

    Where the constants or a main effect make up for it, that is dummy coding. Otherwise the dummies
    are centred, which keeps the levels' mean at 0 as effects coding does. The model is the same.
    """
    constants = [term.alternative or 0 for term in linear.terms if term.source == "constant"]
    rows_used = linear.attributes, linear.characteristics
    absorbed = {
        reference.variable
        for reference in references(data, rows_used, constants)
        if reference.is_absorbed
    }

    def recoded(term: Term) -> Term:
        feature = term.feature(data)
        if not feature.is_effects_coded:
            return term
        features = data.attributes if term.source == "attribute" else data.characteristics
        levels = {
            row: level
            for row, level in enumerate(features)
            if (level.variable, level.stretch) == (feature.variable, feature.stretch)
        }
        if feature.variable in absorbed:
            added = [(row, 1.0) for row, level in levels.items() if level.is_base]
        else:
            added = [(row, -1 / len(levels)) for row, level in levels.items() if not level.is_base]
        return replace(term, added=tuple(added))

    return replace(linear, terms=tuple(map(recoded, linear.terms)))


@dataclass
class _ToPreferenceSpace(Transform):
    """Turns the parameters at each node into the linear utility's coefficients."""

    utility: WtpSpace
    positions: list[int]
    inner_positions: list[int]
    changes_units = True

    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Floats, TransformPullback]:
        utility = self.utility
        people, _, nodes = values.shape
        sets = np.empty(
            (people, len(theta), nodes), theta.dtype
        ).mT  # (G, R, P), with the nodes contiguous
        sets[:] = theta
        sets[..., self.positions] = values.mT

        def pullback(d_inner: Floats, inner_scores: Floats) -> tuple[Floats, Floats]:
            d_linear = np.zeros((len(d_inner), len(theta), nodes), theta.dtype)
            d_linear[:, self.inner_positions] = d_inner
            d_sets = utility.pulled_back(sets, d_linear.mT).mT
            scores = d_sets.sum(axis=-1) + utility.pulled_back(theta, inner_scores)
            scores[:, self.positions] = 0
            return d_sets[:, self.positions], scores

        inner_values = utility.to_linear(sets).mT[:, self.inner_positions]
        return utility.to_linear(theta), inner_values, pullback
