"""A quick logit's residuals, and their correlation between people who face one choice set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, run_starts, stream
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.clusters import intersection
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.newton import rough_maximum
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.linear import Linear, Term
from nnlogit_cli.models.model import Model

_RIDGE = 0.1  # on standardised columns; it keeps every coefficient finite, and little more
_REPLICATES = 100
_MOST_FURTHER_COLUMNS = 60  # of characteristics, and again of curves and interactions


@dataclass(frozen=True)
class Correlation:
    estimate: float
    z: float  # its ratio to its standard error


def residual_correlation(data: ChoiceData, sets: Ints, with_curves: bool) -> Correlation:
    """Return the correlation of different respondents' residuals within a choice set.

    The logit is linear, or has as many curves and interactions as leave half of the sets' degrees
    of freedom. `sets` (N,) numbers the choice sets from 0.
    """
    first_cases = np.unique(sets, return_index=True)[1]
    degrees_of_freedom = int((data.available[:, first_cases].sum(axis=0) - 1).sum())
    attributes = [_standardised(x, data) for x in data.x]
    indicators = _indicators_of_alternatives(data)
    by_characteristic = (_standardised(z, data) * each for z in data.z for each in indicators[1:])
    columns = [*indicators[1:], *attributes, *islice(by_characteristic, _MOST_FURTHER_COLUMNS)]
    # Only a column that is the same throughout a set uses up a degree of freedom of the sets.
    used = sum(np.array_equal(column, column[:, first_cases[sets]]) for column in columns)
    if with_curves:
        room = np.clip(degrees_of_freedom // 2 - used, 0, _MOST_FURTHER_COLUMNS)
        curves = list(islice(_curves_and_interactions(attributes, indicators, data), room))
        columns += curves
        used += len(curves)
    if used >= degrees_of_freedom:
        return Correlation(0.0, 0.0)
    residuals = _residuals(data, columns)
    return _pairwise_correlation(residuals, data, sets, 1 - used / degrees_of_freedom)


def _standardised(values: Floats, data: ChoiceData) -> Floats:
    """Return (J, N) with mean 0 and variance 1 over the available cells."""
    offered = np.broadcast_to(values, data.available.shape)[data.available]
    return (values - offered.mean()) / (offered.std() or 1) * data.available


def _indicators_of_alternatives(data: ChoiceData) -> list[Floats]:
    """Return a column (J, N) for each alternative, or none if they are unlabelled or many."""
    names = data.alternative_of_cell
    if not 1 < len(names) <= MANY_ALTERNATIVES:
        return []
    return [1.0 * (names.rows(name) & data.available) for name in range(len(names))]


def _curves_and_interactions(
    attributes: list[Floats], indicators: list[Floats], data: ChoiceData
) -> Iterator[Floats]:
    """Yield columns (J, N) for the usual faults of a linear utility, the commonest first."""
    for level in (0.5, 0.2, 0.8):
        for x in attributes:
            offered = x[data.available]
            knot = np.quantile(offered, level, method="inverted_cdf")
            if offered.min() < knot < offered.max():
                yield np.maximum(x - knot, 0)
    for first, second in combinations(attributes, 2):
        yield first * second
    for x in attributes:
        yield from (x * each for each in indicators[1:])


def _residuals(data: ChoiceData, columns: list[Floats]) -> Floats:
    """Return the choices less the probabilities (J, N) of a logit with these columns."""
    names = [str(k) for k in range(len(columns))]
    design = replace(
        data,
        attributes=tuple(map(Feature, names)),
        defined=np.ones((len(columns), len(data.alternatives)), dtype=bool),
        x=np.array(columns),
        weight=data.count,
        ranks=None,
    )
    terms = tuple(Term(name, "attribute", k, None) for k, name in enumerate(names))
    model = Model(Linear(len(data.alternatives), terms), Logit())
    likelihood = Likelihood(model, design, penalty=np.full(model.size, _RIDGE))
    theta, _ = rough_maximum(likelihood, likelihood.point(model.parameters.start))
    return data.chosen() - model.probabilities(theta, design)


def _pairwise_correlation(
    residuals: Floats, data: ChoiceData, sets: Ints, unfitted_share: float
) -> Correlation:
    """Return the mean product of residuals over the pairs of people in a set, over their variance.

    The fit has left only `unfitted_share` of the variance of the sets' totals, which is made good.
    The standard error is a wild bootstrap's, which turns over the signs of whole respondents, since
    two people with lasting tastes may meet in many sets.
    """
    squares = (residuals**2).sum(axis=0)
    units = data.units()
    people = data.count  # where no respondent is named, a row stands for so many
    if data.respondent is not None:  # each counts once in a set, by their mean there
        person = intersection(sets, units)
        shares = data.count / np.bincount(person, data.count)[person]
        residuals = np.array([np.bincount(person, shares * row) for row in residuals])
        squares = np.bincount(person, shares * squares)
        first_cases = np.unique(person, return_index=True)[1]
        sets, units, people = sets[first_cases], units[first_cases], np.ones(len(squares))
    order = np.argsort(sets, kind="stable")
    starts = run_starts(sets[order])
    in_order = residuals[:, order]

    def squared_totals(multipliers: Floats) -> float:
        totals = np.add.reduceat(in_order * multipliers[order], starts, axis=1)
        return float(np.sum(totals**2)) / unfitted_share

    products = squared_totals(people) - float(np.sum(residuals**2 @ people))
    random = stream(0, "common effect")
    replicates = []
    for _ in range(_REPLICATES):
        normals = random.standard_normal(units.max() + 1)[units]
        # The sum of many people's signs is about normal.
        sums_of_signs = np.where(people == 1, np.sign(normals), normals * np.sqrt(people))
        replicates.append(squared_totals(sums_of_signs))
    error = float(np.std(replicates))
    at_full_correlation = float(squares @ (people * (np.bincount(sets, people)[sets] - 1)))
    if not (error > 0 and at_full_correlation > 0):
        return Correlation(0.0, 0.0)
    return Correlation(min(products / at_full_correlation, 1.0), products / error)
