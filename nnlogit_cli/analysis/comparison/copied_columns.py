"""Leakage through a column that repeats an attribute of the chosen alternative, in any unit."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations

import numpy as np

from nnlogit_cli.analysis.comparison.file_columns import FileColumn
from nnlogit_cli.data.choice_data import ChoiceData

_FEWEST_CASES = 30  # in fewer, values could match by chance
_LEAST_CORRELATION = 0.7  # a quick screen, so that few pairs of columns get the full test
_MATCH_TOLERANCE = 0.01  # relative, since a copy may have been rounded
_LEAST_INFORMATIVE_SHARE = 0.3  # of the cases: a match in fewer may be a coincidence
_LEAST_HIT_RATE = 0.97  # under 1, to allow for errors in the data
_FEWEST_EXCEPTIONS = 10  # it takes so many cases to rule out an innocent explanation


def copied_columns(columns: list[FileColumn], data: ChoiceData) -> Iterator[tuple[str, str]]:
    """Yield the name of each column that copies the chosen alternative's value, and evidence."""
    if len(columns) < 2 or len(data) < _FEWEST_CASES:
        return
    columns = [_for_all_alternatives(column) for column in columns]
    chosen_values = np.array([c.values[data.choice, np.arange(len(data))] for c in columns])
    with np.errstate(all="ignore"):
        is_correlated = np.corrcoef(np.nan_to_num(chosen_values)) > _LEAST_CORRELATION
    reported_pairs = set()
    for a, b in permutations(range(len(columns)), 2):
        if not is_correlated[a, b] or (b, a) in reported_pairs:
            continue
        original, copy = columns[a], columns[b]
        are_separate = set(original.distinct_names).isdisjoint(copy.distinct_names)
        if are_separate and _is_copy(copy, original, data):
            reported_pairs.add((a, b))
            originals = ", ".join(original.distinct_names)
            for name in copy.distinct_names:
                yield name, f"it repeats a value of the chosen alternative ({originals})"


def _for_all_alternatives(column: FileColumn) -> FileColumn:
    """Repeat a column that only one alternative reads, so that it can match any alternative's."""
    readers = [j for j, name in enumerate(column.names) if name]
    if len(readers) > 1:
        return column
    return replace(column, values=np.broadcast_to(column.values[readers[0]], column.values.shape))


def _is_copy(copy: FileColumn, original: FileColumn, data: ChoiceData) -> bool:
    """Return whether `copy` is a multiple of `original` for the chosen alternative above all."""
    chosen = data.chosen()
    values = np.where(data.available, original.values, np.nan)
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    with np.errstate(all="ignore"):
        ratios = (copy.values / values)[chosen & (highest > lowest)]
    ratios = ratios[np.isfinite(ratios) & (ratios != 0)]
    if len(ratios) < _FEWEST_CASES:
        return False
    matches = np.isclose(copy.values, np.median(ratios) * values, rtol=_MATCH_TOLERANCE, atol=0)
    # A case is informative if some of its alternatives match and some do not.
    is_informative = matches.any(axis=0) & (data.available & ~matches).any(axis=0)
    if is_informative.mean() < _LEAST_INFORMATIVE_SHARE:
        return False
    hits = (matches & chosen)[:, is_informative].sum()
    if hits < _LEAST_HIT_RATE * is_informative.sum():
        return False
    # A copy of one fixed alternative's value, or of the lowest or highest, was known beforehand.
    explanations = [*matches]
    explanations += [(matches & (values == extreme)).any(axis=0) for extreme in (lowest, highest)]
    exceptions = min(np.count_nonzero(is_informative & ~explained) for explained in explanations)
    if exceptions < _FEWEST_EXCEPTIONS:
        return False
    rejected_matches = (matches & ~chosen)[:, is_informative].sum()
    return bool(hits > 2 * rejected_matches / len(data.alternatives))
