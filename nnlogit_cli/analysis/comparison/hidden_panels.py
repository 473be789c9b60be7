"""Panels that the spec does not declare: runs of consecutive cases that look like one person's.

Folds that divide such a run let a flexible model recognise the person, which flatters it.
"""

import numpy as np

from nnlogit_cli.analysis.comparison.file_columns import file_columns
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.clusters import nests_in
from nnlogit_cli.data.dataset import Dataset

_FEWEST_RUNS = 15  # fewer could arise by chance
_LONGEST_RUN = 100  # for a typical case; longer runs are places or waves, not people
_SHORTEST_MEAN_RUN = 1.3  # below this, most runs are single cases
_STANDARD_ERRORS = 6  # far beyond chance, since many lengths and columns are tried
# For speed, the first cases and alternatives decide whether there are runs.
_FIRST_CASES = 5_000
_FIRST_ALTERNATIVES = 6


def hidden_panel_runs(dataset: Dataset) -> Ints | None:
    """Return each case's run (N,), numbered from 0, or None if there are no runs.

    Runs that lie within markets do not count, since those are kept whole already.
    """
    data = dataset.data
    if data.respondent is not None or len(data) < 2 * _FEWEST_RUNS or data.count.max() > 1:
        return None
    if len(data) > _FIRST_CASES and _run_starts(dataset[:_FIRST_CASES]) is None:
        return None
    is_start = _run_starts(dataset)
    if is_start is None:
        return None
    runs = np.cumsum(is_start) - 1
    are_markets = data.market is not None and np.ptp(data.market) and nests_in(runs, data.market)
    return None if are_markets else runs


def _run_starts(dataset: Dataset) -> Bools | None:
    """Return a mask (N,) of the first case of each run, or None if there are no runs."""
    columns = file_columns(dataset.first_alternatives(_FIRST_ALTERNATIVES))
    series = [
        values[:_FIRST_CASES]
        for column in columns
        for values in column.values[: 1 if column.is_characteristic else _FIRST_ALTERNATIVES]
    ]
    if _are_expanded_counts(series, dataset.data.choice[:_FIRST_CASES]):
        return None
    if length := _common_run_length(series):
        return np.arange(len(dataset)) % length == 0
    characteristics = [np.nan_to_num(c.values[0]) for c in columns if c.is_characteristic]
    return _starts_from_characteristics(characteristics)


def _are_expanded_counts(series: list[Floats], choice: Ints) -> bool:
    """Return whether the cases look like counts written out in full, which are separate people.

    Then over a fifth of the cases repeat the one before in every value, and among such repeats
    equal choices stand side by side.
    """
    is_new = np.zeros(len(choice) - 1, dtype=bool)
    for values in series:
        is_new |= np.diff(np.nan_to_num(values)) != 0
    if is_new.mean() > 0.8:
        return False
    block = np.append(0, np.cumsum(is_new))
    block_and_choice = block * (choice.max() + 1) + choice
    stretches = np.count_nonzero(np.diff(block_and_choice)) + 1
    return bool(stretches == len(np.unique(block_and_choice)))


def _common_run_length(series: list[Floats]) -> int | None:
    """Return the number of answers that everyone gave, if the values jump at that period.

    This finds pivot designs, whose tasks are built round each person's trip and repeat no value.
    """
    ranks = [np.searchsorted(np.sort(values), values) for values in series]
    standardised = [rank / rank.std() for rank in ranks if rank.any()]
    if not standardised:
        return None
    jumps = np.mean(np.diff(standardised) ** 2, axis=0) / 2  # about 1 between unrelated cases
    contrasts = {}
    for length in range(2, min(_LONGEST_RUN, len(jumps) // _FEWEST_RUNS) + 1):
        between_runs = jumps[length - 1 :: length]
        mean_between = between_runs.mean()
        mean_within = (jumps.sum() - between_runs.sum()) / (len(jumps) - len(between_runs))
        # Divided by the jumps' standard deviation, this is a two-sample z statistic.
        contrast = (mean_between - mean_within) * np.sqrt(len(between_runs) * (1 - 1 / length))
        if mean_between > 1.5 * mean_within and contrast > _STANDARD_ERRORS * jumps.std():
            contrasts[length] = contrast
    return max(contrasts, key=contrasts.__getitem__, default=None)


def _starts_from_characteristics(columns: list[Floats]) -> Bools | None:
    """Start a run wherever a characteristic changes that does so far less often than by chance."""
    rates = [_relative_change_rate(column) for column in columns]
    steady_rates = [rate for rate in rates if 1 / _LONGEST_RUN < rate < 0.7]
    if not steady_rates:
        return None
    # A column that changes much more often than the typical steady one varies within a person.
    highest_rate = 1.25 * np.median(steady_rates)
    personal = [column for column, rate in zip(columns, rates, strict=True) if rate <= highest_rate]
    is_start = np.append(True, np.diff(personal).any(axis=0))
    lengths = np.diff(np.flatnonzero(np.append(is_start, True)))
    if len(lengths) < _FEWEST_RUNS or lengths.mean() < _SHORTEST_MEAN_RUN:
        return None
    typical_length = lengths @ lengths / len(is_start)  # of the run that a random case is in
    if typical_length > _LONGEST_RUN:
        return None
    # Sorting a file makes runs too, but seldom of one length.
    are_mostly_equal = np.bincount(lengths).max() > 0.8 * len(lengths)
    return is_start if are_mostly_equal or not _is_sorted(personal) else None


def _relative_change_rate(column: Floats) -> float:
    """Return its changes over those expected in random order, or 1 if not clearly fewer."""
    shares = np.unique(column, return_counts=True)[1] / len(column)
    expected = (1 - shares @ shares) * len(column)
    changes = np.count_nonzero(np.diff(column))
    is_clearly_fewer = expected > 0 and expected - changes > _STANDARD_ERRORS * np.sqrt(expected)
    return float(changes / expected) if is_clearly_fewer else 1.0


def _is_sorted(columns: list[Floats]) -> bool:
    """Return whether the file is sorted by these columns, taken as keys in some order."""
    steps = np.sign(np.diff(columns))
    while steps.any():
        is_monotone = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
        is_key = steps.any(axis=1) & is_monotone
        if not is_key.any():
            return False
        steps = steps[:, ~steps[is_key].any(axis=0)]  # later keys only order the ties
    return True
