"""The items of a MaxDiff study: how often each was best and worst, and its score.

A score is the chance that the item is the best in a set of the usual size whose other items are
average, scaled so that a person's scores add up to 100. Utilities are centred on their mean first,
so scores do not depend on which item is the base.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.conjoint.part_worths import Level, attribute_levels, part_worths
from nnlogit_cli.analysis.conjoint.population_means import population_means
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import WORST, ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference.critical_values import share_bounds
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Omitted, record


@record
class ItemScore:
    item: str
    shown: int
    best: int
    worst: int
    score: float
    low: Omitted[float] = None  # its 95% interval
    high: Omitted[float] = None


@dataclass(frozen=True)
class Items:
    """The alternatives of best-worst data with no attributes, or the levels of their only one."""

    names: list[str]
    cells: list[Bools]  # (J, N): where each is shown
    levels: list[Level] | None  # None where the items are the alternatives
    set_size: float

    @classmethod
    def of(cls, marginals: MarginalUtilities) -> "Items | None":
        """Return the items, or None if this is no MaxDiff study."""
        data = marginals.dataset.data
        if not marginals.dataset.spec.data.worst or data.ranks is None:
            return None
        size = float(np.average(data.available.sum(axis=0), weights=data.count))
        attributes = list(attribute_levels(marginals).values())
        if len(attributes) == 1 and attributes[0][0].cells is not None:
            [levels] = attributes
            names = [str(level.name) for level in levels]
            return cls(names, [level.cells for level in levels], levels, size)
        if attributes or data.is_slot.any():
            return None
        rows = np.arange(len(data.alternatives))[:, None]
        return cls(
            list(data.alternatives), [data.available & (rows == j) for j in rows], None, size
        )

    def counts(self, data: ChoiceData) -> Floats:
        """Return how often each case shows each item, and picks it as best and worst (3, I, N)."""
        picks = [True, data.ranks == 1, data.ranks == WORST]
        by_case = [[(cells & picked).sum(axis=0) for cells in self.cells] for picked in picks]
        return np.array(by_case) * data.count

    def scores(self, fit: Fit, coefficients: Floats, sample: Dataset) -> Floats:
        """Return the scores (I, S, n), for these sets of the fit's coefficients."""
        if self.levels:
            utilities = part_worths(fit, coefficients, self.levels, sample)
        else:
            data = replace(sample.data, available=np.ones_like(sample.data.available))
            utility = fit.model.utility
            utilities = utility.forward(coefficients, utility.inputs(data))[0].swapaxes(0, 1)
        odds = np.exp(np.minimum(utilities - utilities.mean(axis=0), 100))
        chances = odds / (odds + self.set_size - 1)
        return 100 * chances / chances.sum(axis=0)


def item_scores(marginals: MarginalUtilities) -> list[ItemScore]:
    """Return each item's counts and its mean score over people, the highest first."""
    items = Items.of(marginals)
    if not items:
        return []
    counts = items.counts(marginals.dataset.data).sum(axis=-1).round().astype(int).T.tolist()
    scores, errors = population_means(marginals, items.scores)
    lows, highs = share_bounds(scores / 100, errors / 100, marginals.fit.clusters)
    rows = []
    for i, (name, (shown, best, worst)) in enumerate(zip(items.names, counts, strict=True)):
        row = ItemScore(item=name, shown=shown, best=best, worst=worst, score=float(scores[i]))
        if errors[i] > 0:
            row = replace(row, low=100 * float(lows[i]), high=100 * float(highs[i]))
        rows.append(row)
    return sorted(rows, key=lambda row: -np.nan_to_num(row.score))
