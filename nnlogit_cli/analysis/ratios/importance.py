"""Part-worths, and each attribute's importance: the range of its part-worths, over all the ranges.

Importance is taken for each person, and then averaged. At the mean coefficients, people with
opposite preferences would cancel.
"""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.estimability import is_arbitrary
from nnlogit_cli.analysis.marginal_utility.effects import TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
)
from nnlogit_cli.analysis.ratios.numerators import is_category, primary_attributes, reference_level
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Omitted, record

_AVERAGED_CASES = 500  # where part-worths differ between cases, they are averaged over so many
# An attribute with more values than this gets part-worths on an even grid of one point more.
_MOST_VALUES = 12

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


def importance(marginals: MarginalUtilities) -> list[Importance]:
    """Return the importance of each primary attribute, if the spec has `wtp`.

    The list is empty if the shares depend on a coefficient that is not estimable. A range or a
    part-worth that does is NaN.
    """
    dataset = marginals.dataset
    if not dataset.spec.wtp:
        return []
    is_product = dataset.data.available & ~opt_outs(dataset.data)
    contrasts = {
        name: of_attribute
        for name, effect in primary_attributes(marginals).items()
        if (of_attribute := _contrasts(marginals, effect, is_product))
    }
    if not contrasts:
        return []
    fit = marginals.fit.for_unbounded_means()
    sample = marginals.by_person.dataset.subsample(_AVERAGED_CASES)

    def means_at(thetas: Floats) -> Floats:
        return np.array([_means(replace(fit, theta=theta), contrasts, sample) for theta in thetas])

    [means] = means_at(fit.theta[None])
    means = np.where(is_arbitrary(fit, means_at), np.nan, means)
    shares, ranges, utilities = np.split(means, [len(contrasts), 2 * len(contrasts)])
    if not shares.sum() > 0:
        return []
    remaining = iter(utilities.tolist())
    return [
        Importance(
            name=name,
            range=size,
            share=share,
            part_worths=[_part_worth(contrast, next(remaining)) for contrast in contrasts[name]],
        )
        for name, size, share in zip(contrasts, ranges.tolist(), shares.tolist(), strict=True)
    ]


def opt_outs(data: ChoiceData) -> Bools:
    """Return a mask (J, N) of the rows that stand for "none of these" without being declared so.

    Such a row has 0 for every attribute but the dummies, and is the same in every case that
    offers it. Among unlabelled rows it may be in a different slot in each case.
    """
    is_amount = ~np.isin(data.x, (-1, 0, 1)).all(axis=(1, 2))
    is_opt_out = np.zeros_like(data.available)
    if not is_amount.any() or len({feature.variable for feature in data.attributes}) < 2:
        return is_opt_out
    is_zero = data.available & ~data.x[is_amount].any(axis=0)
    each_labelled_row = np.flatnonzero(~data.is_slot)[:, None]
    for rows in [*each_labelled_row, np.flatnonzero(data.is_slot)]:
        is_offering = data.available[rows].any(axis=0)
        first_case = int(is_offering.argmax())
        for j in rows[is_zero[rows, first_case]]:
            candidate = data.x[:, [j], first_case, None]
            is_same = (data.x[:, rows] == candidate).all(axis=0) & is_zero[rows]
            if is_same.any(axis=0)[is_offering].all():
                is_opt_out[rows] |= is_same
    return is_opt_out


def _contrasts(
    marginals: MarginalUtilities, effect: TotalDerivative, is_product: Bools
) -> list[TotalDerivative]:
    """Return the change from the reference level, or the least value, to each that products have.

    `is_product` (J, N) marks the rows that are on offer and are no opt-out.
    """
    dataset, perturbation = marginals.dataset, effect.perturbation
    pairs = zip(dataset.data.attributes, dataset.data.x, strict=True)
    features = {feature: x for feature, x in pairs if feature.variable == perturbation.name}
    levels: list[Level]
    if is_category(next(iter(features))):
        first: Level = reference_level(marginals, perturbation.name)
        levels = [str(f.level) for f, x in features.items() if (x[is_product] > 0).any()]
    else:
        amounts, _ = perturbation.position(dataset)
        values = np.unique(amounts[is_product & effect.alternatives[:, None]])
        if len(values) < 2:  # the opt-out itself is what the attribute tells apart
            values = np.unique(perturbation.observed)
        if len(values) > _MOST_VALUES:
            values = np.linspace(values[0], values[-1], _MOST_VALUES + 1)
        levels = values.tolist()
        first = levels[0]
    return [replace(effect, levels=(first, level)) for level in levels]


def _part_worth(contrast: TotalDerivative, utility: float) -> PartWorth:
    assert contrast.levels
    _, level = contrast.levels
    if isinstance(level, str):
        return PartWorth(level=level, utility=utility)
    return PartWorth(value=level, utility=utility)


def _means(fit: Fit, contrasts: dict[str, list[TotalDerivative]], sample: Dataset) -> Floats:
    """Return the means over people of each attribute's share, each range and each part-worth."""
    model, data = fit.model, sample.data
    coefficients = model.coefficients(fit.theta)
    set_weights = model.set_weights(fit.theta, data) * np.ones((len(coefficients), 1, 1))
    weights = set_weights[:, 0] * data.weight / data.weight.sum()  # (S, n)
    ranges = []
    mean_part_worths: list[float] = []
    for of_attribute in contrasts.values():
        part_worths = np.array([_part_worths(fit, coefficients, c, sample) for c in of_attribute])
        ranges.append(np.ptp(part_worths, axis=0))
        mean_part_worths += np.einsum("lsn,sn->l", part_worths, weights).tolist()
    total = np.sum(ranges, axis=0)
    shares = np.einsum("asn,sn->a", np.divide(ranges, np.where(total, total, 1)), weights)
    mean_ranges = np.einsum("asn,sn->a", ranges, weights)
    return np.concatenate([shares / (shares.sum() or 1), mean_ranges, mean_part_worths])


def _part_worths(
    fit: Fit, coefficients: Floats, contrast: TotalDerivative, sample: Dataset
) -> Floats:
    """Return the contrast's gain in utility (S, n), averaged over the alternatives that have it.

    A case that offers none of them takes the mean of the other cases.
    """
    data = sample.data
    gains = evaluate_effect(fit, coefficients, contrast, sample)
    has_gain = data.available & contrast.alternatives[:, None] & np.isfinite(gains).all(axis=0)
    counts = has_gain.sum(axis=0)
    by_case = np.where(has_gain, gains, 0).sum(axis=1) / np.maximum(counts, 1)
    weights = data.weight * (counts > 0)
    overall = by_case @ weights / (weights.sum() or 1)
    return np.where(counts, by_case, overall[:, None])
