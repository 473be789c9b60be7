"""Case ids that are made of several columns, such as a respondent and a task number."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.arrays import Bools
from nnlogit_cli.reading.table import Ids


def combine(parts: list[Ids]) -> Ids:
    """Combine columns of ids into ids such as 12/3. One is missing where any of its parts is."""
    return reduce(_combine_two, parts)


def _combine_two(first: Ids, second: Ids) -> Ids:
    rows = np.flatnonzero((first.codes >= 0) & (second.codes >= 0))
    pairs = first.ranks[first.codes[rows]] * len(second.ranks) + second.ranks[second.codes[rows]]
    _, first_seen, rank_of_row = np.unique(pairs, return_index=True, return_inverse=True)
    ranks = np.argsort(first_seen)  # of the distinct pairs, in their order of appearance
    codes = np.full(len(first.codes), -1)
    codes[rows] = np.argsort(ranks)[rank_of_row]
    first_rows = rows[first_seen[ranks]]
    texts = [ids.texts.take(ids.codes[first_rows]) for ids in (first, second)]
    return Ids(codes, ranks, pc.binary_join_element_wise(*texts, pa.scalar("/")))


def restart_for_each_respondent(case: Ids, respondent: Ids, kept: Bools, is_long: bool) -> bool:
    """Return whether the case ids are task numbers, which start again for each respondent.

    They are if most rows have a case id that several respondents use: a slip touches only a few.
    In long data, most of the cases that this would give must also have more than one row.
    """
    cases = case.codes[kept]
    people = respondent.codes[kept]
    one_person = np.zeros(len(case.ranks), dtype=people.dtype)  # any one who uses each case id
    one_person[cases] = people
    is_another = one_person[cases] != people
    if not is_another.any():
        return False
    is_shared = np.zeros(len(one_person), dtype=bool)
    is_shared[cases[is_another]] = True
    if 2 * is_shared[cases].sum() <= len(cases):
        return False
    if not is_long:
        return True
    _, sizes = np.unique(cases * np.int64(len(respondent.ranks)) + people, return_counts=True)
    return 2 * (sizes > 1).sum() > len(sizes)
