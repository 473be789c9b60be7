"""Coefficients with their errors, and whether they fit with utility maximisation."""

from collections.abc import Callable

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.utilities import Ann, Linear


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


def coefficients(fit: Fit) -> list[Record]:
    errors = {kind: _errors(fit, covariance) for kind, covariance in fit.covariances.items()}
    records = []
    for name, estimate in fit.model.describe(fit.theta).items():
        se = errors.get(fit.error_kind or "", {}).get(name)
        estimable = name not in fit.not_estimable
        record = {"name": name, "estimate": estimate if estimable else None, "se": se}
        record |= {
            f"se_{k}": errors.get(k, {}).get(name) for k in ("classic", "robust", "clustered")
        }
        record |= {
            "t": estimate / se if se else None,
            "fixed": name in fit.model.fixed,
            "estimable": estimable,
        }
        if name in fit.model.kernel.names:
            record["t_against_1"] = (estimate - 1) / se if se else None
        records.append(record)
    return records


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


def tastes(fit: Fit, signs: dict[str, int], data: ChoiceData) -> list[Record]:
    """The population's distribution of each random coefficient."""
    mixing, utility = fit.model.mixing, fit.model.utility
    if not mixing or not isinstance(utility, Linear):
        return []
    named, drawn, records = fit.model.describe(fit.theta), fit.model.coefficients(fit.theta), []
    for taste in mixing.tastes:
        mean, sd, values = named[taste.name], named[f"sd[{taste.name}]"], drawn[:, taste.position]
        if taste.log_sign:
            with np.errstate(over="ignore"):
                size = np.exp(mean + sd**2 / 2)
                mean, sd = taste.log_sign * size, size * np.sqrt(np.expm1(sd**2))
        sign = signs.get(utility.terms[taste.position].feature(data).name)
        record = {"name": taste.name, "distribution": taste.distribution, "mean": mean, "sd": sd}
        record |= {"median": np.median(values), "share_positive": np.mean(values > 0)}
        records.append(record | {"wrong_sign_share": np.mean(values * sign < 0) if sign else None})
    return records
