"""How utility answers to a change in the data, for any utility: by its forward pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.changes.source_columns import SourceColumn
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.models.formula.undefined import defined_utilities
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.model import Model

_ROUNDING = 2e-14  # of a utility


@dataclass(frozen=True)
class FiniteDifference:
    """The same cases before and after a change."""

    low: ChoiceData
    high: ChoiceData
    size: Floats | float = 1.0  # (J, n): of the change, for each alternative
    alternative: int | None = None  # the only one whose slope it gives
    # From coefficients (S, P) to the weights (S, J, n) of the changes in V that count against them.
    rivals: Callable[[Floats], Floats] | None = None

    @property
    def rows(self) -> slice:
        j = self.alternative
        return slice(None) if j is None else slice(j, j + 1)

    def gain(self, model: Model, coefficients: Floats, before: Floats | None = None) -> Floats:
        """(S, J, n): the change in V. `before` is V at `low`, if that is known."""
        utility = model.utility
        if utility.is_linear and before is None:
            return utility.forward(coefficients, self._difference(model))[0]
        if before is None:
            before = utility.forward(coefficients, utility.inputs(self.low))[0]
        gain = utility.forward(coefficients, utility.inputs(self.high))[0] - before
        return gain * (np.abs(gain) > _ROUNDING * (1 + np.abs(before)))

    def slopes(self, model: Model, coefficients: Floats) -> Floats:
        """(S, J, n), of which only `rows` have a meaning."""
        gain = self.gain(model, coefficients)
        if self.rivals is not None:
            gain = gain - (self.rivals(coefficients) * gain).sum(axis=1, keepdims=True)
        return gain / self.size

    def gradient(self, model: Model, coefficients: Floats, weights: Floats) -> Floats:
        """(S, P): of the sum of `weights` times the slopes of `rows`, in the coefficients."""
        utility, dv = model.utility, np.zeros(weights.shape)
        dv[:, self.rows] = (weights / self.size)[:, self.rows]
        if self.rivals is None:
            return self._pulled_back(model, coefficients, dv)
        rivals, total = self.rivals(coefficients), dv.sum(axis=1, keepdims=True)
        gradient = self._pulled_back(model, coefficients, dv - rivals * total)
        # The rivals' weights move with V too, as their logit probabilities do.
        gain = self.gain(model, coefficients)
        spread = rivals * (gain - (rivals * gain).sum(axis=1, keepdims=True))
        pullback = utility.forward(coefficients, utility.inputs(self.low))[1]
        return gradient - pullback(spread * total)

    def _pulled_back(self, model: Model, coefficients: Floats, dv: Floats) -> Floats:
        """(S, P): the gradient of the sum of `dv` times the gain."""
        utility = model.utility
        if utility.is_linear:
            return utility.forward(coefficients, self._difference(model))[1](dv)
        high, low = (
            utility.forward(coefficients, utility.inputs(data))[1](dv.copy())
            for data in (self.high, self.low)
        )
        return high - low

    def _difference(self, model: Model) -> tuple[Floats, ...]:
        high, low = model.utility.inputs(self.high), model.utility.inputs(self.low)
        return tuple(after - before for after, before in zip(high, low, strict=True))


class Effect(Protocol):
    """Something whose worth in utility can be asked for: one side of a ratio."""

    @property
    def alternatives(self) -> Bools:
        """(J,): those that have it."""

    @property
    def is_uniform(self) -> bool:
        """It is known to be worth the same in every case, so that one case gives it."""

    def shifts(self, dataset: Dataset) -> Iterator[FiniteDifference]: ...


def blank(data: ChoiceData) -> ChoiceData:
    """The first case, with every variable at 0 and every alternative on offer."""
    one = data[:1]
    zeros = {"x": np.zeros(one.x.shape), "z": np.zeros(one.z.shape)}
    return replace(one, available=np.ones_like(one.available), **zeros)  # type: ignore[arg-type]


def rival_weights(fit: Fit, data: ChoiceData, j: int, coefficients: Floats) -> Floats:
    """(S, J, n): how much a gain of each rival takes from j's probability, against one of j's own.

    In a logit, j's gain less its rivals' so weighted is the change in its log-odds.
    """
    model = fit.model
    v = defined_utilities(model.utility, coefficients, data)
    choices = model.kernel.forward(
        v, availability_mask(data.available), fit.theta[model.kernel_part]
    )
    own = (np.arange(len(data.alternatives)) == j)[:, None]
    pull = choices.pullback(np.broadcast_to(own, choices.p.shape).astype(float))[0] * ~own
    total = pull.sum(axis=1, keepdims=True)
    weights = np.divide(pull, total, out=np.zeros(pull.shape), where=total != 0)
    return weights + (own * (total == 0) if model.utility.reads_rivals else 0)


@dataclass(frozen=True, eq=False)
class TotalDerivative:
    """Of one unit more of an attribute, with all that follows it. A dummy goes from 0 to 1."""

    fit: Fit
    lever: Perturbation
    levels: tuple[str | float, str | float] | None = None  # a whole step instead: from and to

    @property
    def alternatives(self) -> Bools:
        return self.lever.alternatives

    @cached_property
    def followers(self) -> list[tuple[SourceColumn, Formula]]:
        """Those that the model reads."""
        utility, data, lever = self.fit.model.utility, self.lever.dataset.data, self.lever
        read = {data.attributes[a].variable for a in utility.attributes}
        read |= {data.characteristics[c].variable for c in utility.characteristics}
        pairs = lever.readers if lever.is_lone else [pair[:2] for pair in lever.followers]
        return [
            (handle, formula)
            for handle, formula in pairs
            if (utility.own_inputs if lever.is_input(formula) else formula.variable in read)
        ]

    @cached_property
    def reaches_rivals(self) -> bool:
        """One alternative's attribute moves another's utility."""
        spills = any(handle.alternative != f.alternative for handle, f in self.followers)
        return spills or self.fit.model.reads_rivals(self.fit.theta, self.lever.dataset.data)

    @cached_property
    def is_uniform(self) -> bool:
        alone = all(formula is handle.formula for handle, formula in self.followers)
        plain = Feature(self.lever.name) in self.lever.dataset.data.attributes
        plain &= not self.lever.is_column
        return self.fit.model.utility.is_linear and alone and (plain or bool(self.levels))

    def shifts(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        if not self.reaches_rivals:
            yield self._shift(dataset, self.lever.handles)
            return
        for handle in self.lever.handles:
            j = handle.alternative
            is_ordered = self.fit.model.kernel.is_ordered  # it has one V, and so no rivals
            rivals = None if is_ordered else partial(rival_weights, self.fit, dataset.data, j)
            yield replace(self._shift(dataset, [handle]), alternative=j, rivals=rivals)

    @cached_property
    def _unit(self) -> FiniteDifference:
        low = blank(self.lever.dataset.data)
        high = replace(low, x=low.x.copy())
        high.x[low.attribute(self.lever.name)] = 1
        return FiniteDifference(low, high)

    def _shift(self, dataset: Dataset, handles: Sequence[SourceColumn]) -> FiniteDifference:
        lever = self.lever
        if self.is_uniform and not self.levels:
            return self._unit
        if self.is_uniform:
            dataset = replace(dataset, data=blank(dataset.data))
        if self.levels or lever.is_dummy:
            low, high = (lever.set_to(dataset, handles, end) for end in self.levels or (0.0, 1.0))
            return FiniteDifference(low, high)
        return FiniteDifference(dataset.data, *lever.nudged(dataset, handles))
