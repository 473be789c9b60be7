"""Decides whether the choice sets that different respondents share are markets.

They are if the cases in a set have a material effect in common. The repeated cards of a choice
experiment have next to none, since the attributes are all that anyone is shown.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.markets.choice_sets import choice_set_ids, others_in_set, sample_of_sets
from nnlogit_cli.analysis.markets.residuals import residual_correlation
from nnlogit_cli.arrays import Bools, Ints, dense_ranks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.records import record

_LEAST_SHARED = 0.1  # the share of the cases that must face a set which someone else faces
_FEWEST_SETS = 10  # fewer could not be told from a curve, nor be held out whole
# Residuals correlate by up to 0.03 in the public choice experiments, and by 0.1 or more in markets.
_MATERIAL_CORRELATION = 0.05
_CRITICAL_Z = 3
# The test reads a sample with about so many attribute values, within these numbers of cases.
_SAMPLE_VALUES = 200_000
_SAMPLE_CASES = (300, 6_000)


@record
class FoundMarkets:
    """What was seen of markets that the spec does not name."""

    count: int  # of distinct choice sets
    cases: int
    correlation: float  # of different people's residuals from a linear logit, within a set

    @property
    def finding(self) -> str:
        return (
            f"The {self.cases:,} cases face only {self.count:,} different choice sets, and people "
            "who face the same one choose more alike than its attributes explain (their residuals "
            f"correlate by {self.correlation:.2f})"
        )


@dataclass(frozen=True)
class Markets:
    ids: Ints  # (N,)
    evidence: FoundMarkets


def find_markets(data: ChoiceData, training: Bools | None = None) -> Markets | None:
    """Return the markets of all the cases, if the `training` rows show that there are any.

    A linear logit's misfit is also common to a set. So at least half of a material correlation
    must remain when the logit has curves and interactions.
    """
    if not data.attributes:
        return None
    ids = choice_set_ids(data)
    rows = np.arange(len(data)) if training is None else np.flatnonzero(training)
    sets = dense_ranks(ids[rows])
    if sets.max() + 1 > (1 - _LEAST_SHARED / 2) * data.count[rows].sum():
        return None  # nearly every case has a set of its own
    training_data = data if len(rows) == len(data) else data[rows]
    sample = _sample_of_shared_sets(training_data, sets)
    if not sample:
        return None
    linear = residual_correlation(*sample, with_curves=False)
    if linear.estimate < _MATERIAL_CORRELATION or linear.z < _CRITICAL_Z:
        return None
    curved = residual_correlation(*sample, with_curves=True)
    if curved.estimate < _MATERIAL_CORRELATION / 2 or curved.z < _CRITICAL_Z:
        return None
    evidence = FoundMarkets(count=int(ids.max()) + 1, cases=data.n, correlation=linear.estimate)
    return Markets(ids, evidence)


def _sample_of_shared_sets(data: ChoiceData, sets: Ints) -> tuple[ChoiceData, Ints] | None:
    """Return some of the cases whose set another respondent faces, and their sets.

    Return None if there are too few such cases or sets to matter.
    """
    is_shared = (others_in_set(data, sets) > 0) & (data.available.sum(axis=0) > 1)
    shared_set_count = np.count_nonzero(np.bincount(sets[is_shared]))
    if data.count @ is_shared < _LEAST_SHARED * data.n or shared_set_count < _FEWEST_SETS:
        return None
    shared = data if is_shared.all() else data[np.flatnonzero(is_shared)]
    values_a_case = len(data.attributes) * len(data.alternatives)
    most_cases = int(np.clip(_SAMPLE_VALUES // values_a_case, *_SAMPLE_CASES))
    rows = np.flatnonzero(sample_of_sets(shared, sets[is_shared], most_cases))
    sample = shared[rows]
    return replace(sample, x=np.asarray(sample.x), inputs={}), dense_ranks(sets[is_shared][rows])
