"""Four true models for a survey, fitted to its real choices, and the figures that each implies.

linear   a line in each attribute
damped   the log of cost and the square root of time
rich     cost over the root of income, and a curve in time for each alternative
mixed    a lognormal coefficient of time, and a normal error component, both by respondent

All have constants, and the characteristics by alternative. Nothing here uses nnlogit's models or
its analysis, so the figures are an independent check of both.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from benchmarks.surveys import RISE, Array, Survey
from nnlogit_cli.arrays import draw_rows

FORMS = ("linear", "damped", "rich", "mixed")
MARKET_SD = 0.65  # of the effect of a market and alternative, as estimated on ModeCanada
# Each attribute's coefficient is at least this, in utility for the attribute's mean. So the signs
# hold strictly, and every ratio is finite.
LEAST_EFFECT = 0.1
SPREAD_BOUNDS = [(0.3, 1.0), (0.5, 2.5)]  # of the log of time's coefficient, and of the component
FITTING_NODES = 9  # of Gauss-Hermite quadrature, in each of the two dimensions
FIGURE_NODES = 24
STEP = 1e-4  # of a central difference, as a share of the attribute or of its mean


@dataclass(frozen=True)
class Truth:
    """A form of utility, with its coefficients. The first term is always one in time."""

    form: str
    survey: Survey  # as it was observed, which sets the terms' units
    coefficients: Array
    spreads: Array  # as in SPREAD_BOUNDS; zeros unless the form is mixed
    market_effects: Array | float = 0.0  # (J, N)

    def terms(self, survey: Survey) -> tuple[Array, list[float | None]]:
        """The terms (K, J, N) on these attributes, and the least coefficient of each.

        A term in an attribute has that attribute's sign, so its coefficient is not negative.
        """
        x = {name: values / self._mean(name) for name, values in survey.attributes.items()}
        time, cost = x.pop("time"), x.pop("cost")
        indicators = np.eye(len(survey.alternatives))[..., None]
        curves = []
        if self.form == "damped":
            time, cost = 2 * np.sqrt(time.clip(0)), np.log(cost + 0.1)  # a cost may be 0
        if self.form == "rich":
            income = next(iter(survey.characteristics.values()))
            cost = cost / np.sqrt(income / income.mean())
            shapes = np.log(time + 0.1), time**2 / 2
            curves = [-shape * own for shape, own in product(shapes, indicators)]
        others = [values if name in survey.positive else -values for name, values in x.items()]
        signed = [-time, -cost, *others]
        people = [(z - z.mean()) / z.std() for z in survey.characteristics.values()]
        free = [z * own for z, own in product([np.ones(time.shape[1]), *people], indicators[1:])]
        least = [LEAST_EFFECT] * len(signed) + [0.0] * len(curves)
        return np.array([*signed, *curves, *free]), [*least, *[None] * len(free)]

    def _mean(self, attribute: str) -> float:
        values = self.survey.attributes[attribute]
        return float(values[values > 0].mean())

    @property
    def is_similar(self) -> Array:
        """A mask (J, 1) of the alternatives that share the error component."""
        return np.isin(self.survey.alternatives, self.survey.similar)[:, None]

    def utilities(self, terms: Array, z: Array) -> Array:
        """V (..., J, N) of people whose two standard normal variates are z (2, ..., 1, N or 1)."""
        v = np.tensordot(self.coefficients, terms, 1) + self.market_effects
        v = v + self.coefficients[0] * terms[0] * np.expm1(self.spreads[0] * z[0])
        return v + self.spreads[1] * z[1] * self.is_similar

    def probabilities(self, terms: Array, z: Array) -> Array:
        """The logit probabilities at `utilities`."""
        v = self.utilities(terms, z)
        return softmax(np.where(self.survey.available, v, -np.inf), axis=-2)

    def nodes(self, count: int) -> tuple[Array, Array]:
        """Quadrature's variates (2, R, 1, 1) and weights (R,), with one node unless it is mixed."""
        points, weights = hermegauss(count if self.form == "mixed" else 1)
        z = np.array(list(product(points, points))).T
        return z[..., None, None], np.outer(weights, weights).ravel() / weights.sum() ** 2

    def mean_probabilities(self, survey: Survey) -> Array:
        """The probabilities (J, N) on these attributes, averaged over people."""
        terms, _ = self.terms(survey)
        z, weights = self.nodes(FIGURE_NODES)
        parts = np.array_split(np.arange(len(weights)), min(len(weights), FIGURE_NODES))
        return sum(np.tensordot(weights[r], self.probabilities(terms, z[:, r]), 1) for r in parts)

    def with_market_effects(self, random: np.random.Generator) -> "Truth":
        """The truth with a fresh effect for each market and alternative, if there are markets."""
        market = self.survey.market
        if market is None:
            return self
        effects = random.normal(0, MARKET_SD, (len(self.survey.alternatives), market.max() + 1))
        return replace(self, market_effects=effects[:, market])

    def draw_choices(self, random: np.random.Generator) -> Array:
        """Draw each person's variates, and then their choices (N,)."""
        person = self.survey.person
        z = random.normal(size=(2, 1, person.max() + 1))[..., person]
        terms, _ = self.terms(self.survey)
        return draw_rows(self.probabilities(terms, z), random)


def fit_truth(form: str, survey: Survey) -> Truth:
    """Fit the form to the survey's real choices, by maximum likelihood within the bounds."""
    blank = Truth(form, survey, np.empty(0), np.zeros(2))
    terms, least = blank.terms(survey)
    z, weights = blank.nodes(FITTING_NODES)
    cases = np.arange(len(survey.choice))
    chosen = np.arange(len(survey.alternatives))[:, None] == survey.choice
    first_cases = np.flatnonzero(np.diff(survey.person, prepend=-1))

    def at(theta: Array) -> Truth:
        return replace(blank, coefficients=theta[:-2], spreads=theta[-2:])

    def loss_and_gradient(theta: Array) -> tuple[float, Array]:
        p = at(theta).probabilities(terms, z)  # (R, J, N)
        log_p = np.log(p[:, survey.choice, cases].clip(1e-300))
        joint = np.add.reduceat(log_p, first_cases, axis=1) + np.log(weights)[:, None]
        dv = softmax(joint, axis=0)[:, None, survey.person] * (chosen - p)
        d_time = dv * terms[0] * np.exp(theta[-2] * z[0])
        d_others = np.tensordot(terms[1:], dv.sum(axis=0))
        d_spreads = theta[0] * (d_time * z[0]).sum(), (dv * z[1] * blank.is_similar).sum()
        gradient = np.array([d_time.sum(), *d_others, *d_spreads])
        return -logsumexp(joint, axis=0).sum() / len(cases), -gradient / len(cases)

    bounds = [(low, None) for low in least]
    spread_bounds = SPREAD_BOUNDS if form == "mixed" else [(0.0, 0.0)] * 2
    start = np.array([low or 0.0 for low, _ in (*bounds, *spread_bounds)])
    found = minimize(loss_and_gradient, start, jac=True, bounds=[*bounds, *spread_bounds])
    if not found.success:
        raise RuntimeError(f"The {form} truth was not fitted: {found.message}")
    return at(found.x)


def true_figures(truth: Truth) -> dict[str, tuple[str, float]]:
    """Each figure's kind and true value, under the name that it has in `answers`."""
    survey = truth.survey
    before = truth.mean_probabilities(survey)
    figures = {"value_of_time": ("ratios", _median_value_of_time(truth, before))}
    for attribute in survey.attributes:
        for owner in survey.owners(attribute):
            j = survey.alternatives.index(owner)
            up, down = (
                truth.mean_probabilities(survey.scaled(attribute, owner, 1 + step))[j].sum()
                for step in (STEP, -STEP)
            )
            elasticity = (up - down) / (2 * STEP * before[j].sum())
            figures[f"elasticity[{attribute},{owner}]"] = "elasticities", elasticity
    seller = survey.alternatives.index(survey.seller)
    base_revenue = before[seller] @ survey.attributes["cost"][seller]
    for attribute, owner in survey.rises:
        changed = survey.scaled(attribute, owner, RISE)
        after = truth.mean_probabilities(changed)
        for name, change in zip(survey.alternatives, (after - before).mean(axis=1), strict=True):
            figures[f"{owner}_{attribute}[{name}]"] = "shares", change
        revenue = after[seller] @ changed.attributes["cost"][seller]
        figures[f"{owner}_{attribute}[revenue]"] = "totals", revenue - base_revenue
    return figures


def _median_value_of_time(truth: Truth, probabilities: Array) -> float:
    """The median, with each case shared by probability among the alternatives that have a cost.

    A lognormal coefficient has its median where its variate is 0.
    """
    survey = truth.survey

    def slope(attribute: str) -> Array:
        values = survey.attributes[attribute]
        step = STEP * values[values > 0].min()
        moved = (survey.attributes | {attribute: values + shift} for shift in (step, -step))
        terms = (truth.terms(replace(survey, attributes=changed))[0] for changed in moved)
        up, down = (truth.utilities(each, np.zeros(2)) for each in terms)
        return (up - down) / (2 * step)

    has_cost = np.isin(survey.alternatives, survey.owners("cost"))[:, None] & survey.available
    shares = probabilities * has_cost
    weights = (shares / shares.sum(axis=0))[has_cost]
    values = 60 * slope("time")[has_cost] / slope("cost")[has_cost]
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
