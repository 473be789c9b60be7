"""How an alternative's utility answers to its own attributes: the audit of signs, and ratios."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis import Z95, Record
from nnlogit_cli.analysis.coefficients import delta_errors
from nnlogit_cli.arrays import Floats, quantiles
from nnlogit_cli.data import changes
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.formulas import Formula
from nnlogit_cli.models.utilities import Ann, Linear
from nnlogit_cli.spec.settings import Ratio

_STEP = 1e-6  # of an attribute's range
_FLAT = 1e-7  # a slope below this, over the attribute's range, is rounding error
SPREAD_LEVELS = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}


def uses(fit: Fit, a: int) -> bool:
    utility = fit.model.utility
    if isinstance(utility, Linear):
        return bool((utility.slots_of(a) < utility.size).any())
    return a in utility.attributes or bool(isinstance(utility, Ann) and utility.listed)


def log_odds(fit: Fit, data: ChoiceData, j: int) -> Floats:
    """Of alternative j against all the others; 0 where it has no rival."""
    return _log_odds(fit.model.log_probabilities(fit.theta, data), data, j)


def _log_odds(log_p: Floats, data: ChoiceData, j: int) -> Floats:
    others = np.logaddexp.reduce(np.delete(log_p, j, axis=0), axis=0)
    return np.where(data.available[j] & (data.available.sum(axis=0) > 1), log_p[j] - others, 0)


def own_response(fit: Fit, data: ChoiceData, a: int, values: Floats) -> Floats:
    """(J, N): how far each V moves when that alternative's attribute takes these values."""
    model = fit.model

    def moved(j: slice | int) -> ChoiceData:
        x = data.x.copy()
        x[a, j] = values[j]
        return replace(data, x=x)

    if isinstance(model.utility, Ann):  # every output reads every input, so one at a time
        log_p, response = model.log_probabilities(fit.theta, data), np.zeros(values.shape)
        for j in np.flatnonzero(data.defined[a]).tolist():
            response[j] = log_odds(fit, moved(j), j) - _log_odds(log_p, data, j)
        return response
    after, before = (model.mean_utilities(fit.theta, d) for d in (moved(slice(None)), data))
    return after - before


def own_slopes(fit: Fit, survey: Survey, a: int) -> Floats:
    """dV[j] / dx[a, j]: (S, J, 1) for a linear utility, and (1, J, N) for a network.

    It has the sign of the slope of j's own probability, since every lambda is above 0.
    """
    model, data = fit.model, survey.data
    if isinstance(model.utility, Linear):
        padded = np.pad(model.coefficients(fit.theta), ((0, 0), (0, 1)))
        return padded[:, model.utility.slots_of(a), None]
    offered = data.x[a][data.available & data.defined[a][:, None]]
    span = (np.ptp(offered) if len(offered) else 0) or 1.0
    if isinstance(model.utility, Ann) and model.utility.listed:
        slopes = _through_columns(fit, survey, a)
    else:
        step = _STEP * span
        slopes = model.by_block(lambda b: own_response(fit, b, a, b.x[a] + step) / step, data)
    return np.where(np.abs(slopes) * span > _FLAT, slopes, 0)[None]


def own_column(survey: Survey, formula: Formula) -> str | None:
    """The column that an attribute is made of: in cost / income, the one that is not everyone's."""
    cases, j, columns = survey.cases, formula.alternative, formula.expression.smooth_columns
    others = [f for f in survey.formulas.attributes if f.alternative != j]
    others += survey.formulas.characteristics

    def is_own(name: str) -> bool:
        if cases.is_long:
            return bool(cases.varies(cases.columns[name]).any())
        return not any(name in f.expression.columns for f in others)

    if len(columns) > 1:
        return next(filter(is_own, columns), columns[0])
    return columns[0] if columns else None


def _through_columns(fit: Fit, survey: Survey, a: int) -> Floats:
    """An ANN's own inputs read columns, so move the column that the attribute is made of."""
    data, slopes = survey.data, np.zeros(survey.data.available.shape)
    log_p = fit.model.log_probabilities(fit.theta, data)
    for formula in survey.formulas.attributes:
        j, ours = formula.alternative, formula.variable == data.attributes[a].name
        if ours and j is not None and (column := own_column(survey, formula)):
            names = changes.spellings(survey, column, formula.where)
            spread = 100 * changes.spread(survey, column)
            moved = changes.nudged(survey, dict.fromkeys(names, spread), j)
            gain = log_odds(fit, moved, j) - _log_odds(log_p, data, j)
            rise = moved.x[a, j] - data.x[a, j]
            np.divide(gain, rise, out=slopes[j], where=rise != 0)
    return slopes


class Slopes(dict[str, Floats]):
    """Each attribute's `own_slopes`, worked out when first asked for."""

    def __init__(self, fit: Fit, survey: Survey) -> None:
        self.fit, self.survey = fit, survey

    def __missing__(self, name: str) -> Floats:
        return self.setdefault(
            name, own_slopes(self.fit, self.survey, self.survey.data.attribute(name))
        )


def sign_violations(slopes: Slopes) -> tuple[float, dict[str, float]]:
    """The share of cases (and of tastes) with any wrong sign, and the share for each attribute."""
    spec, data = slopes.survey.spec, slopes.survey.data
    wrong = {
        name: (slopes[name] * spec.sign(name) < 0) & data.defined[data.attribute(name), :, None]
        for name in spec.signs
        if uses(slopes.fit, data.attribute(name))
    }

    def share(faults: Floats) -> float:
        if not faults.any():
            return 0.0
        contested = data.available & (data.available.sum(axis=0) > 1)
        patterns, counts = (
            (faults, [1]) if len(faults) == 1 else np.unique(faults, axis=0, return_counts=True)
        )
        shares = [
            np.average((pattern & contested).any(axis=0), weights=data.weight)
            for pattern in patterns
        ]
        return float(np.average(shares, weights=counts))

    by_attribute = {name: share(faults) for name, faults in wrong.items()}
    return share(np.any(list(wrong.values()), axis=0)), by_attribute


def ratios(slopes: Slopes) -> list[Record]:
    fit, data, records = slopes.fit, slopes.survey.data, []
    for name, ratio in slopes.survey.spec.ratios.items():
        if uses(fit, data.attribute(ratio.of)) and uses(fit, data.attribute(ratio.per)):
            work = _linear_ratios if isinstance(fit.model.utility, Linear) else _network_ratios
            records += work(name, ratio, slopes)
    return records


def _linear_ratios(name: str, ratio: Ratio, slopes: Slopes) -> list[Record]:
    """One record, or one for each alternative where a coefficient is its own."""
    fit, data, utility = slopes.fit, slopes.survey.data, slopes.fit.model.utility
    assert isinstance(utility, Linear)
    rows = [data.attribute(part) for part in (ratio.of, ratio.per)]
    top, bottom = (utility.slots_of(a).tolist() for a in rows)
    if len(set(top)) == len(set(bottom)) == 1:
        pairs = {name: (top[0], bottom[0])}
    else:  # a shared coefficient serves any alternative, but only beside one that has both
        both = data.defined[rows].all(axis=0)
        listed = np.flatnonzero(both if both.any() else np.maximum(top, bottom) < utility.size)
        pairs = {f"{name}[{data.alternatives[j]}]": (top[j], bottom[j]) for j in listed}
    drawn, held = fit.model.coefficients(fit.theta), set(fit.not_estimable)
    return [
        {"name": label} | _coefficient_ratio(p, q, ratio, slopes)
        for label, (p, q) in pairs.items()
        if drawn[:, q].all() and held.isdisjoint(utility.terms[k].name for k in (p, q))
    ]


def _coefficient_ratio(p: int, q: int, ratio: Ratio, slopes: Slopes) -> Record:
    fit, model = slopes.fit, slopes.fit.model

    def values(theta: Floats) -> Floats:
        drawn = model.coefficients(theta)
        return ratio.times * drawn[:, p] / drawn[:, q]

    drawn = values(fit.theta)
    if model.mixing and {p, q} & set(model.mixing.positions):
        return _distribution(drawn, np.ones(len(drawn)), ratio, slopes) | {"over": "people"}
    record = {"estimate": drawn[0], "se": None}
    if fit.covariance is not None and model.free()[[p, q]].any():
        se = delta_errors(lambda theta: values(theta)[:1], fit, fit.covariance)[0]
        record |= {
            "se": se,
            "low": drawn[0] - Z95 * se,
            "high": drawn[0] + Z95 * se,
            "interval": "delta method",
        }
    return record


def _network_ratios(name: str, ratio: Ratio, slopes: Slopes) -> list[Record]:
    """Over the cases, each shared among the alternatives with both attributes by probability."""
    fit, data = slopes.fit, slopes.survey.data
    both = data.defined[data.attribute(ratio.of)] & data.defined[data.attribute(ratio.per)]
    weights = fit.model.probabilities(fit.theta, data) * both[:, None]
    top, bottom = slopes[ratio.of][0], slopes[ratio.per][0]
    used = (weights > 0) & ((top != 0) | (bottom != 0))
    if not (top[used].any() and bottom[used].any()):  # as where an ANN's inputs leave one out
        return []
    with np.errstate(divide="ignore", invalid="ignore"):
        values = ratio.times * top[used] / bottom[used]
        weights = (weights * data.weight / weights.sum(axis=0))[used]
    return [{"name": name} | _distribution(values, weights, ratio, slopes) | {"over": "cases"}]


def _distribution(values: Floats, weights: Floats, ratio: Ratio, slopes: Slopes) -> Record:
    """The estimate is the median: a ratio with a random denominator need not have a mean."""
    spec = slopes.survey.spec
    found = quantiles(values, weights, [*SPREAD_LEVELS.values()])
    spread = dict(zip(SPREAD_LEVELS, found, strict=True))
    stated = spec.sign(ratio.of) * spec.sign(ratio.per) * np.sign(ratio.times)
    sign = stated or np.sign(spread["median"])
    wrong = np.average(np.sign(values) * sign < 0, weights=weights)
    return {"estimate": spread["median"], "se": None} | spread | {"wrong_sign_share": wrong}
