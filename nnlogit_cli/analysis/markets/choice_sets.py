"""Finds the cases that face the same choice set: the same alternatives with the same attributes."""

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import intersection, least_in_group

# A sample keeps so many cases of a choice set at most, so that no one set decides a test.
_MOST_CASES_A_SET = 50
_FEWEST_SAMPLED_SETS = 30


def choice_set_ids(data: ChoiceData) -> Ints:
    """Number each case's choice set (N,) from 0, by a hash of its availability and attributes."""
    shape = (len(data.attributes) + 2, len(data.alternatives))
    multipliers = stream(0, "choice sets").integers(2**64, size=shape, dtype=np.uint64)
    hashes = np.zeros(len(data), dtype=np.uint64)
    for cases in data.blocks(len(data.alternatives)):
        block = data[cases]
        labels = block.alternative_of_cell.index
        arrays = [block.available, *block.x, *([] if labels is None else [labels])]
        for by_alternative, values in zip(multipliers, arrays, strict=False):
            bits = (values + 0.0).view(np.uint64)  # adding 0 turns -0 into 0
            bits ^= bits >> np.uint64(32)  # a whole number differs only in its highest bits
            hashes[cases] += by_alternative @ bits
    return np.unique(hashes, return_inverse=True)[1]


def others_in_set(data: ChoiceData, sets: Ints) -> Floats:
    """Count, for each case (N,), the cases of other respondents that face its choice set."""
    in_set = np.bincount(sets, data.count)[sets]
    if data.respondent is None:
        return in_set - 1
    own = intersection(sets, data.respondent)
    return in_set - np.bincount(own, data.count)[own]


def sample_of_sets(data: ChoiceData, sets: Ints, most_cases: int) -> Bools:
    """Mark (N,) about so many cases at most: some from each of a random sample of the sets.

    Rows with counts are not thinned within a set, since each holds all who made one choice.
    """
    priority = stream(0, "sample of sets").permutation(len(data))[np.argsort(data.content_order())]
    order = np.lexsort((priority, least_in_group(priority, sets)))
    position = np.argsort(order)
    set_start = least_in_group(position, sets)
    is_kept = np.ones(len(data), dtype=bool)
    if data.count.max() == 1:
        is_kept = position - set_start < min(_MOST_CASES_A_SET, most_cases // _FEWEST_SAMPLED_SETS)
    kept_before = np.cumsum(is_kept[order])[set_start]
    return is_kept & (kept_before <= most_cases)
