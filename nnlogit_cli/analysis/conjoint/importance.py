"""Each attribute's importance: the range of its part-worths, over the sum of all the ranges.

Importance is taken for each person, and then averaged. At the mean coefficients, people with
opposite preferences would cancel.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from nnlogit_cli.analysis.conjoint.part_worths import (
    Attributes,
    Level,
    attribute_levels,
    importance_shares,
    part_worths,
)
from nnlogit_cli.analysis.conjoint.population_means import population_means
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference.critical_values import critical_value, quantile
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_name
from nnlogit_cli.records import Omitted, record


@record
class PartWorth:
    level: Omitted[str] = None  # of a category
    value: Omitted[float] = None  # of any other attribute
    utility: float  # against the reference level, or the least value
    low: Omitted[float] = None  # its 95% interval
    high: Omitted[float] = None

    @classmethod
    def of(cls, level: Level, utility: float) -> "PartWorth":
        if isinstance(level.name, str):
            return cls(level=level.name, utility=utility)
        return cls(value=level.name, utility=utility)

    @property
    def label(self) -> str:
        return f"{self.value:.6g}" if self.level is None else self.level


@record
class Importance:
    name: str
    latent_class: Omitted[str] = None  # None for the whole population
    range: float  # of a person's part-worths, on average
    share: float  # of the sum of that person's ranges, on average
    low: Omitted[float] = None  # the share's 95% interval
    high: Omitted[float] = None
    part_worths: list[PartWorth]


def importance(marginals: MarginalUtilities) -> list[Importance]:
    """Return the importance of each attribute, if the spec asks for it.

    The list is empty if the shares depend on a coefficient that is not estimable. A range or a
    part-worth that does is NaN.
    """
    if not marginals.dataset.spec.asks_importance:
        return []
    attributes = attribute_levels(marginals)
    if not attributes:
        return []
    means, errors = population_means(marginals, partial(_figures, attributes))
    margins = critical_value(marginals.fit.clusters) * errors
    count = len(attributes)
    total = means[:count].sum()
    if not total > 0:
        return []
    remaining = zip(means[2 * count :].tolist(), margins[2 * count :].tolist(), strict=True)
    rows = []
    for a, (name, levels) in enumerate(attributes.items()):
        worths = [_part_worth(level, *next(remaining)) for level in levels]
        row = Importance(
            name=name, range=float(means[count + a]), share=means[a] / total, part_worths=worths
        )
        rows.append(_with_interval(row, float(margins[a])) if margins[a] > 1e-9 else row)
    return rows


def importance_by_class(fit: Fit, dataset: Dataset) -> list[Importance]:
    """Return the importance and the part-worths within each latent class."""
    from nnlogit_cli.analysis.latent_classes import each_class

    return [
        replace(row, latent_class=class_name(c))
        for c, (class_fit, members) in enumerate(each_class(fit, dataset))
        for row in importance(MarginalUtilities(class_fit, members))
    ]


def _figures(attributes: Attributes, fit: Fit, coefficients: Floats, sample: Dataset) -> Floats:
    """Return each attribute's share, then each one's range, then each part-worth."""
    worths = [part_worths(fit, coefficients, levels, sample) for levels in attributes.values()]
    ranges = np.array([np.ptp(of_attribute, axis=0) for of_attribute in worths])
    return np.concatenate([importance_shares(ranges), ranges, *worths])


def _part_worth(level: Level, utility: float, margin: float) -> PartWorth:
    worth = PartWorth.of(level, utility)
    return replace(worth, low=utility - margin, high=utility + margin) if margin > 0 else worth


def _with_interval(row: Importance, margin: float) -> Importance:
    """Add the share's interval.

    A category's range is the largest of the differences between its levels, so noise alone can
    make one. The lower end allows for the number of those pairs, by Bonferroni's inequality.
    """
    pairs = math.comb(sum(worth.level is not None for worth in row.part_worths), 2) or 1
    widening = quantile(1 - 0.025 / pairs, math.inf) / quantile(0.975, math.inf)
    return replace(row, low=max(row.share - widening * margin, 0), high=min(row.share + margin, 1))
