"""A case that several columns name together, as a respondent and a task number do."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nnlogit_cli.arrays import Bools
from nnlogit_cli.reading.table import Ids


def together(parts: list[Ids]) -> Ids:
    """Ids such as 12/3. One is missing where any of its parts is."""
    return reduce(_paired, parts)


def _paired(first: Ids, second: Ids) -> Ids:
    known = np.flatnonzero((first.codes >= 0) & (second.codes >= 0))
    pairs = first.ranks[first.codes[known]] * len(second.ranks) + second.ranks[second.codes[known]]
    _, starts, sorted_codes = np.unique(pairs, return_index=True, return_inverse=True)
    ranks = np.argsort(starts)  # of the pairs, in their order of appearance
    codes = np.full(len(first.codes), -1)
    codes[known] = np.argsort(ranks)[sorted_codes]
    texts = [ids.texts.take(ids.codes[known[starts[ranks]]]) for ids in (first, second)]
    return Ids(codes, ranks, pc.binary_join_element_wise(*texts, pa.scalar("/")))


def starts_again(case: Ids, person: Ids, kept: Bools, is_long: bool) -> bool:
    """Whether most rows have a case id that several respondents use. A slip touches only a few."""
    cases, people = case.codes[kept], person.codes[kept]
    anyone = np.zeros(len(case.ranks), dtype=people.dtype)
    anyone[cases] = people
    if not (differs := anyone[cases] != people).any():
        return False
    is_shared = np.zeros(len(anyone), dtype=bool)
    is_shared[cases[differs]] = True
    if 2 * is_shared[cases].sum() <= len(cases):
        return False
    pairs = np.unique(cases * np.int64(len(person.ranks)) + people, return_counts=True)[1]
    return not is_long or 2 * (pairs > 1).sum() > len(pairs)
