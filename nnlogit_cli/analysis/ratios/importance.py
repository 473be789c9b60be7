"""Part-worths, and each attribute's importance: the range of its part-worths, over all the ranges.

Importance is taken for each person, and then averaged. That of the mean taste would let people with
opposite tastes cancel.
"""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.estimability import depends_on_penalty
from nnlogit_cli.analysis.marginal_utility.effects import TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
)
from nnlogit_cli.analysis.ratios.numerators import is_category, leading_attributes, reference_level
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Omitted, record

_CASES = 500  # that a part-worth is averaged over, where cases differ
_MOST_VALUES, _GRID = 12, 13  # with more values than the first, an attribute gets even steps

Level = str | float


@record
class PartWorth:
    level: Omitted[str] = None  # of a category
    value: Omitted[float] = None  # of any other attribute
    utility: float  # against the reference level, or the least value


@record
class Importance:
    name: str
    range: float  # of a person's part-worths, on average
    share: float  # of the sum of that person's ranges, on average
    part_worths: list[PartWorth]


def importance(slopes: MarginalUtilities) -> list[Importance]:
    """With `wtp`, of each attribute that follows no other. There is none if the shares depend on a
    coefficient that is not estimable, and a range or a part-worth that does is NaN."""
    if not slopes.dataset.spec.wtp:
        return []
    fit, sample = slopes.fit.for_unbounded_means(), slopes.by_person.dataset.subsample(_CASES)
    products = slopes.dataset.data.available & ~opt_outs(slopes.dataset.data)
    steps = {
        name: _steps(slopes, own, products) for name, own in leading_attributes(slopes).items()
    }
    if not (steps := {name: own for name, own in steps.items() if own}):
        return []

    def figures(thetas: Floats) -> Floats:
        return np.array([_figures(replace(fit, theta=theta), steps, sample) for theta in thetas])

    values = np.where(depends_on_penalty(fit, figures), np.nan, figures(fit.theta[None])[0])
    shares, ranges, utilities = np.split(values, [len(steps), 2 * len(steps)])
    if not shares.sum() > 0:
        return []
    worths = iter(utilities.tolist())
    return [
        Importance(
            name=name,
            range=size,
            share=share,
            part_worths=[_part_worth(step, next(worths)) for step in steps[name]],
        )
        for name, size, share in zip(steps, ranges.tolist(), shares.tolist(), strict=True)
    ]


def opt_outs(data: ChoiceData) -> Bools:
    """(J, N): the rows that stand for "none of these" without being declared so.

    Such a row has 0 for every attribute but the dummies, and is the same in every case that
    offers it.
    """
    is_amount = ~np.isin(data.x, (-1, 0, 1)).all(axis=(1, 2))
    found = np.zeros_like(data.available)
    if not is_amount.any() or len({feature.variable for feature in data.attributes}) < 2:
        return found
    is_zero = data.available & ~data.x[is_amount].any(axis=0)
    places = np.flatnonzero(data.is_slot)
    for rows in [*np.flatnonzero(~data.is_slot)[:, None], places]:
        offering = data.available[rows].any(axis=0)
        first = int(offering.argmax())
        for j in rows[is_zero[rows, first]]:
            is_same = (data.x[:, rows] == data.x[:, [j], first, None]).all(axis=0) & is_zero[rows]
            if is_same.any(axis=0)[offering].all():
                found[rows] |= is_same
    return found


def _steps(
    slopes: MarginalUtilities, effect: TotalDerivative, products: Bools
) -> list[TotalDerivative]:
    """From the reference level or the least value to each one that these rows (J, N) have."""
    dataset, name = slopes.dataset, effect.perturbation.name
    pairs = zip(dataset.data.attributes, dataset.data.x, strict=True)
    own = [(feature, x) for feature, x in pairs if feature.variable == name]
    if is_category(own[0][0]):
        first: Level = reference_level(slopes, name)
        levels: list[Level] = [str(f.level) for f, x in own if (x[products] > 0).any()]
    else:
        values = np.unique(
            effect.perturbation.position(dataset)[0][products & effect.alternatives[:, None]]
        )
        if len(values) < 2:  # the opt-out itself is what the attribute tells apart
            values = np.unique(effect.perturbation.observed)
        if len(values) > _MOST_VALUES:
            values = np.linspace(values[0], values[-1], _GRID)
        first, levels = float(values[0]), values.tolist()
    return [replace(effect, levels=(first, level)) for level in levels]


def _part_worth(step: TotalDerivative, utility: float) -> PartWorth:
    assert step.levels
    level = step.levels[1]
    if isinstance(level, str):
        return PartWorth(level=level, utility=utility)
    return PartWorth(value=level, utility=utility)


def _figures(fit: Fit, steps: dict[str, list[TotalDerivative]], sample: Dataset) -> Floats:
    """The means over people of each attribute's share, of each range, and of each part-worth."""
    model, data = fit.model, sample.data
    coefficients = model.coefficients(fit.theta)
    sets = model.set_weights(fit.theta, data) * np.ones((len(coefficients), 1, 1))
    weights = sets[:, 0] * data.weight / data.weight.sum()
    ranges, means = [], list[float]()
    for own in steps.values():
        worths = np.array([_worths(fit, coefficients, step, sample) for step in own])
        ranges.append(np.ptp(worths, axis=0))
        means += np.einsum("lsn,sn->l", worths, weights).tolist()
    total = np.sum(ranges, axis=0)
    shares = np.einsum("asn,sn->a", np.divide(ranges, np.where(total, total, 1)), weights)
    mean_ranges = np.einsum("asn,sn->a", ranges, weights)
    return np.concatenate([shares / (shares.sum() or 1), mean_ranges, means])


def _worths(fit: Fit, coefficients: Floats, step: TotalDerivative, sample: Dataset) -> Floats:
    """(S, n): the step's gain in utility, averaged over the alternatives on offer that have the
    attribute. A case with none of them takes the mean of the other cases."""
    data, gains = sample.data, evaluate_effect(fit, coefficients, step, sample)
    counted = data.available & step.alternatives[:, None] & np.isfinite(gains).all(axis=0)
    counts = counted.sum(axis=0)
    worths = np.where(counted, gains, 0).sum(axis=1) / np.maximum(counts, 1)
    weights = data.weight * (counts > 0)
    return np.where(counts, worths, (worths @ weights / (weights.sum() or 1))[:, None])
