"""The change in V that a change in the data brings, for any utility, by its forward pass.

Marginal utilities, ratios, the sign audit, surplus and elasticities all take it from here.
Coefficients come in a batch (S, P): the draws or classes of a mixture, several values of theta, or
both.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.formula.undefined import defined_utilities
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.model import Model

# A change of less than this share of V is rounding error. It counts as 0, so that it has no sign.
_ROUNDING = 2e-14


@dataclass(frozen=True)
class FiniteDifference:
    """The same cases before and after a change in the data, which may be small or large."""

    before: ChoiceData
    after: ChoiceData
    step: Floats | float = 1.0  # (J or 1, n): the size of the change, for each alternative
    alternative: int | None = None  # the only one whose marginal utility it gives
    # Maps the coefficients to `rival_weights`, where the change moves the rivals' V too.
    rivals: Callable[[Floats], Floats] | None = None

    @property
    def rows(self) -> slice:
        """The alternatives whose marginal utilities it gives."""
        j = self.alternative
        return slice(None) if j is None else slice(j, j + 1)

    @np.errstate(all="ignore")
    def utility_change(self, model: Model, coefficients: Floats, v: Floats | None = None) -> Floats:
        """Return the change in V (S, J, n). `v` is V before the change, if the caller has it.

        The result is NaN or infinite where V has no value, as with the log of a wage below 0.
        """
        utility = model.utility
        if v is None:
            if utility.is_linear:
                return utility.forward(coefficients, self._input_change(model))[0]
            v = utility.forward(coefficients, utility.inputs(self.before))[0]
        change = utility.forward(coefficients, utility.inputs(self.after))[0] - v
        rounding_error = np.abs(v)  # worked on in place, since this is the hottest path
        rounding_error += 1
        rounding_error *= _ROUNDING
        change *= np.abs(change) > rounding_error
        return change

    def quotient(self, model: Model, coefficients: Floats, v: Floats | None = None) -> Floats:
        """Return the change in V (S, J, n) for each unit of the step, net of any `rivals`."""
        change = self.utility_change(model, coefficients, v)
        if self.rivals is not None:
            change = _net_of_rivals(change, self.rivals(coefficients))
        return change / self.step

    def gradient(self, model: Model, coefficients: Floats, weights: Floats) -> Floats:
        """Return the gradient (S, P) in the coefficients of sum(weights * quotient), over `rows`.

        It is found by the utility's pullback, so it needs no pass for each parameter.
        """
        dv = np.zeros(weights.shape)
        dv[:, self.rows] = (weights / self.step)[:, self.rows]
        if self.rivals is None:
            return self._pull_back(model, coefficients, dv)
        rival_weights = self.rivals(coefficients)
        total = dv.sum(axis=1, keepdims=True)
        gradient = self._pull_back(model, coefficients, dv - rival_weights * total)
        # The rivals' weights depend on V too, as their logit probabilities do.
        net_change = _net_of_rivals(self.utility_change(model, coefficients), rival_weights)
        pullback = model.utility.forward(coefficients, model.utility.inputs(self.before))[1]
        return gradient - pullback(rival_weights * net_change * total)

    def _pull_back(self, model: Model, coefficients: Floats, dv: Floats) -> Floats:
        """Return the gradient (S, P) of sum(dv * utility_change)."""
        utility = model.utility
        if utility.is_linear:
            return utility.forward(coefficients, self._input_change(model))[1](dv)
        after, before = (
            utility.forward(coefficients, utility.inputs(data))[1](dv.copy())
            for data in (self.after, self.before)
        )
        return after - before

    def _input_change(self, model: Model) -> tuple[Floats, ...]:
        """Return the change in the inputs. A linear utility of it is the change in V."""
        pairs = zip(
            model.utility.inputs(self.after), model.utility.inputs(self.before), strict=True
        )
        return tuple(after - before for after, before in pairs)


def _net_of_rivals(change: Floats, rival_weights: Floats) -> Floats:
    return change - (rival_weights * change).sum(axis=1, keepdims=True)


def rival_weights(fit: Fit, data: ChoiceData, j: int, coefficients: Floats) -> Floats:
    """Return weights (S, J, n) for how much a rise in each rival's V takes from j's probability.

    They sum to 1. In a logit, the change in j's V less the rivals' changes, so weighted, is the
    change in j's log-odds. Where j has no rival and the utility reads rivals' attributes, j takes
    the weight itself, so that its net change is 0.
    """
    model = fit.model
    v = defined_utilities(model.utility, coefficients, data)
    mask = availability_mask(data.available)
    choices = model.kernel.forward(v, mask, fit.theta[model.kernel_part])
    is_j = (np.arange(len(data.alternatives)) == j)[:, None]
    log_p_gradient = choices.pullback(np.broadcast_to(is_j, choices.p.shape).astype(float))[0]
    from_rivals = log_p_gradient * ~is_j
    total = from_rivals.sum(axis=1, keepdims=True)
    weights = np.divide(from_rivals, total, out=np.zeros(from_rivals.shape), where=total != 0)
    if model.utility.reads_rivals:
        weights[is_j & (total == 0)] = 1
    return weights
