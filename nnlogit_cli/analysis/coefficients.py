"""Coefficients with their errors, and whether they fit with utility maximisation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis import Z95
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.utilities import Ann, Linear
from nnlogit_cli.records import Omitted, record


@record
class Coefficient:
    name: str
    estimate: float | None
    se: float | None
    se_classic: float | None
    se_robust: float | None
    se_clustered: float | None
    t: float | None
    fixed: bool
    estimable: bool
    t_against_1: Omitted[float] = None  # of a lambda; NaN where it has no error
    p_value: float | None = None  # two-sided, against 0
    low: float | None = None  # the 95% interval
    high: float | None = None
    interval: str | None = None  # its method


def delta_steps(covariance: Floats) -> Floats:
    """A small share of each standard error, which suits any units."""
    return 1e-5 * np.sqrt(np.abs(np.diag(covariance)))


def standard_errors(slopes: Floats, covariance: Floats) -> Floats:
    return np.sqrt(np.abs(np.vecdot(slopes @ covariance, slopes)))


def delta_errors(statistic: Callable[[Floats], Floats], fit: Fit, covariance: Floats) -> Floats:
    """The delta method, by forward differences."""
    steps, centre = delta_steps(covariance), statistic(fit.theta)
    slopes = np.zeros((*centre.shape, len(steps)))
    for p in np.flatnonzero(steps):
        moved = fit.theta.copy()
        moved[p] += steps[p]
        slopes[..., p] = (statistic(moved) - centre) / steps[p]
    return standard_errors(slopes, covariance)


def _errors(fit: Fit, covariance: Floats) -> dict[str, float]:
    model = fit.model
    errors = {name: float(np.sqrt(abs(covariance[p, p]))) for name, p in model.positions.items()}
    if mixing := model.mixing:
        start = model.lambdas.stop
        found = delta_errors(
            lambda t: np.array([*mixing.describe(t[start:]).values()]), fit, covariance
        )
        errors |= dict(zip(mixing.describe(fit.theta[start:]), found.tolist(), strict=True))
    return {n: e for n, e in errors.items() if n not in model.fixed and n not in fit.not_estimable}


def coefficients(fit: Fit, weighted: bool) -> list[Coefficient]:
    """Under sampling weights the classical error is not an error of the estimate, so it is None."""
    kinds = [kind for kind in fit.covariances if not (weighted and kind == "classic")]
    errors, found = {kind: _errors(fit, fit.covariances[kind]) for kind in kinds}, []
    for name, estimate in fit.model.describe(fit.theta).items():
        own = {kind: named.get(name) for kind, named in errors.items()}
        se, estimable = own.get(fit.error_kind or ""), name not in fit.not_estimable
        against_1 = (estimate - 1) / se if se else math.nan
        coefficient = Coefficient(
            name=name,
            estimate=estimate if estimable else None,
            se=se,
            se_classic=own.get("classic"),
            se_robust=own.get("robust"),
            se_clustered=own.get("clustered"),
            t=estimate / se if se else None,
            fixed=name in fit.model.fixed,
            estimable=estimable,
            t_against_1=against_1 if name in fit.model.kernel.names else None,
        )
        found.append(with_wald_test(coefficient))
    return found


def with_wald_test(coefficient: Coefficient) -> Coefficient:
    estimate, se = coefficient.estimate, coefficient.se
    if estimate is None or not se:
        return coefficient
    return replace(
        coefficient,
        p_value=math.erfc(abs(estimate / se) / math.sqrt(2)),
        low=estimate - Z95 * se,
        high=estimate + Z95 * se,
        interval="Wald",
    )


def is_identified(coefficient: Coefficient) -> bool:
    """Refits estimate the same quantity. A network's weights can trade places between refits."""
    is_free = coefficient.estimable and not coefficient.fixed
    return is_free and (coefficient.se is not None or coefficient.t_against_1 is not None)


def with_bootstrap(listed: Sequence[Coefficient], refits: Sequence[Fit]) -> list[Coefficient]:
    """Percentile intervals. A refit in which a coefficient has no finite estimate counts as
    infinite."""
    draws = [
        {
            name: math.copysign(math.inf, value) if name in refit.not_estimable else value
            for name, value in refit.model.describe(refit.theta).items()
        }
        for refit in refits
    ]

    def bounded(coefficient: Coefficient) -> Coefficient:
        values = [draw[coefficient.name] for draw in draws if coefficient.name in draw]
        if not (values and is_identified(coefficient)):
            return coefficient
        low, high = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
        return replace(coefficient, low=low, high=high, interval=f"bootstrap, {len(values)} draws")

    return [bounded(coefficient) for coefficient in listed]


def inconsistency(fit: Fit, data: ChoiceData) -> str | None:
    """Why the model does not describe people who maximise utility, if it does not."""
    model, lambdas = fit.model, fit.theta[fit.model.lambdas]
    if isinstance(model.utility, Ann):
        return "each output reads the other alternatives' attributes"
    for name, value in zip(model.kernel.names, lambdas, strict=True):
        if value > 1 + 1e-9:
            return f"{name} is {value:.3f}, outside (0, 1]"
    if not model.kernel.shift_invariant:
        each = model.kernel.branch_lambdas(lambdas)
        if any(np.ptp(each[sharing]) > 1e-9 for sharing in _sharing(fit, data)):
            return "its unscaled lambdas are unequal, and nests share coefficients"
    return None


def _sharing(fit: Fit, data: ChoiceData) -> list[Bools]:
    """For each attribute whose effect is shared, the alternatives that share it."""
    utility = fit.model.utility
    if isinstance(utility, Linear):
        return [data.defined[term.row] for term in utility.terms if term.alternative is None]
    return [np.ones(len(data.alternatives), dtype=bool) for _ in utility.attributes]
