"""The losses of a network's candidates on inner folds, and the test of a gain between two."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import Clusters, intersection
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.inference.covariance import variance_of_sum
from nnlogit_cli.estimation.networks.monotone.training import Hyperparameters

FEWEST_RESPONDENTS = 8  # with fewer, a gain is not tested
CRITICAL_Z = 1.645  # a gain must be significant at the one-sided 5% level


@dataclass(frozen=True)
class Validation:
    """Out-of-fold losses in n cells. A cell is a respondent's cases in one market, or one case."""

    losses: dict[Hyperparameters, Floats]  # (n,) each
    weight: Floats  # (n,)
    respondent: Ints | None = None  # (n,)
    market: Ints | None = None  # (n,)

    @classmethod
    def of_cases(cls, losses: dict[Hyperparameters, Floats], data: ChoiceData) -> "Validation":
        """Sum the cases' losses (N,) into their cells."""
        cell = data.units() if data.market is None else intersection(data.units(), data.market)
        first_cases = np.unique(cell, return_index=True)[1]
        return cls(
            {candidate: np.bincount(cell, loss) for candidate, loss in losses.items()},
            np.bincount(cell, data.weight),
            None if data.respondent is None else data.respondent[first_cases],
            None if data.market is None else data.market[first_cases],
        )

    @classmethod
    def joined(cls, folds: list["Validation"]) -> "Validation":
        """Join the cells of several folds."""

        def join(arrays: list[Any]) -> Any:
            return None if arrays[0] is None else np.concatenate(arrays)

        return cls(
            {key: join([fold.losses[key] for fold in folds]) for key in folds[0].losses},
            join([fold.weight for fold in folds]),
            join([fold.respondent for fold in folds]),
            join([fold.market for fold in folds]),
        )

    def with_losses_of(self, other: "Validation") -> "Validation":
        """Add the losses of other candidates in the same cells."""
        return replace(self, losses=self.losses | other.losses)

    def gain(self, before: Floats, after: Floats) -> "Gain | None":
        """Return the fall in the mean loss, or None if too few are there to test it."""
        respondent = np.arange(len(before)) if self.respondent is None else self.respondent
        if len(np.unique(respondent)) < FEWEST_RESPONDENTS:
            return None
        gains = before - after
        clusters = Clusters.of(respondent, self.market)
        variance, count = variance_of_sum(gains - gains.mean(), clusters, self.weight)
        critical = CRITICAL_Z
        if clusters.market is not None:  # markets may be few
            count = max(count, 2)
            variance *= count / (count - 1)
            critical = critical_values.quantile(0.95, count - 1)
        total_weight = self.weight.sum()
        mean, error = gains.sum() / total_weight, math.sqrt(variance) / total_weight
        return Gain(mean, error, is_significant=bool(mean > critical * error))


class Gain(NamedTuple):
    mean: float
    se: float
    is_significant: bool
