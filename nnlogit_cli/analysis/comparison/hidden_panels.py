"""Runs of consecutive cases that look like one person's answers, where no respondent is named."""

import numpy as np

from nnlogit_cli.analysis.comparison.file_columns import file_columns
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.dataset import Dataset

_FEWEST_RUNS = 15
_LONGEST = 100  # for the usual case; longer runs are places or waves, not people
_EXAMINED = 5_000  # the first cases decide whether there are runs
_MOST_ALTERNATIVES = 6


def answer_runs(dataset: Dataset) -> Ints | None:
    """Each case's run, numbered from 0, or None where the cases look independent."""
    data = dataset.data
    if data.respondent is not None or len(data) < 2 * _FEWEST_RUNS or data.count.max() > 1:
        return None
    if len(data) > _EXAMINED and _starts(dataset[:_EXAMINED]) is None:
        return None
    starts = _starts(dataset)
    return None if starts is None else np.cumsum(starts) - 1


def _starts(dataset: Dataset) -> Bools | None:
    """The first case of each run."""
    sources = file_columns(dataset.first_alternatives(_MOST_ALTERNATIVES))
    rows = [
        row
        for source in sources
        for row in source.values[: 1 if source.is_characteristic else _MOST_ALTERNATIVES]
    ]
    if _are_counts([row[:_EXAMINED] for row in rows], dataset.data.choice[:_EXAMINED]):
        return None
    if length := _common_length([row[:_EXAMINED] for row in rows]):
        return np.arange(len(dataset)) % length == 0
    own = [np.nan_to_num(source.values[0]) for source in sources if source.is_characteristic]
    return _where_characteristics_change(own)


def _are_counts(rows: list[Floats], choice: Ints) -> bool:
    """Whether many cases repeat the one before in every value, with equal choices side by side.
    Those are counts written out, and a count stands for separate people."""
    is_new = np.zeros(len(choice) - 1, dtype=bool)
    for row in rows:
        is_new |= np.diff(np.nan_to_num(row)) != 0
    if is_new.mean() > 0.8:
        return False
    pairs = np.append(0, np.cumsum(is_new)) * (choice.max() + 1) + choice
    return bool(np.count_nonzero(np.diff(pairs)) + 1 == len(np.unique(pairs)))


def _common_length(rows: list[Floats]) -> int | None:
    """The number of answers that everyone gave, if the values jump after each so many cases.

    This finds people whose tasks were built round their own trip, with no value repeated exactly.
    """
    ranks = [np.searchsorted(np.sort(row), row) for row in rows]
    scaled = [rank / rank.std() for rank in ranks if rank.any()]
    if not scaled:
        return None
    jumps = np.mean(np.diff(scaled) ** 2, axis=0) / 2  # about 1 between unrelated cases
    found = {}
    for length in range(2, min(_LONGEST, len(jumps) // _FEWEST_RUNS) + 1):
        between = jumps[length - 1 :: length]
        within = (jumps.sum() - between.sum()) / (len(jumps) - len(between))
        strength = (between.mean() - within) * np.sqrt(len(between) * (1 - 1 / length))
        if between.mean() > 1.5 * within and strength > 6 * jumps.std():
            found[length] = strength
    return max(found, key=found.__getitem__, default=None)


def _where_characteristics_change(columns: list[Floats]) -> Bools | None:
    """By those that stay the same from case to case far more often than chance would have it."""
    rates = [(_rate_of_change(column), column) for column in columns]
    steady = [(rate, column) for rate, column in rates if 1 / _LONGEST < rate < 0.7]
    if not steady:
        return None
    usual = np.median([rate for rate, _ in steady])  # those well above it vary within a person
    personal = [column for rate, column in rates if rate <= 1.25 * usual]
    starts = np.append(True, np.diff(personal).any(axis=0))
    lengths = np.diff(np.flatnonzero(np.append(starts, True)))
    if (
        len(lengths) < _FEWEST_RUNS
        or lengths.mean() < 1.3
        or lengths @ lengths > _LONGEST * len(starts)
    ):
        return None
    are_equal = np.bincount(lengths).max() > 0.8 * len(lengths)
    return starts if are_equal or not _is_sorted(personal) else None


def _rate_of_change(column: Floats) -> float:
    """How often it changes, over how often it would in random order; 1 where that is unclear."""
    shares = np.unique(column, return_counts=True)[1] / len(column)
    expected, changes = (1 - shares @ shares) * len(column), np.count_nonzero(np.diff(column))
    return float(changes / expected) if expected - changes > 6 * np.sqrt(expected) > 0 else 1.0


def _is_sorted(columns: list[Floats]) -> bool:
    """Whether the file is sorted by these columns, in some order, which makes runs of anyone."""
    steps = np.sign(np.diff(columns))
    while steps.any():
        ordered = steps.any(axis=1) & ((steps >= 0).all(axis=1) | (steps <= 0).all(axis=1))
        if not ordered.any():
            return False
        steps = steps[:, ~steps[ordered].any(axis=0)]
    return True
