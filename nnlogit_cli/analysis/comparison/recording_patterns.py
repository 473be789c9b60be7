"""Leakage through a column that is recorded differently for the chosen alternative.

For example, a chosen mode has its measured travel time, and the others have stock values from a
table. Each test marks the values that are often repeated, or round, and asks whether they are
chosen at a very different rate from the unmarked values next to them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.comparison.file_columns import FileColumn
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.spec.checks.unlabelled import display_name
from nnlogit_cli.text import listing

_MOST_ALTERNATIVES = 12  # for speed, only those chosen most often are examined
_FEWEST_VALUES = 8  # fewer may be the levels of a design, each with an effect of its own
_FEWEST_MARKED = 4  # fewer could be round, or popular, by chance
_ROUNDING_STEPS = (0.01, 0.1, 0.5, 1, 5, 10, 50, 100, 1000)  # what people round to
_NEIGHBOURS = 8  # the distinct values on each side that a value is compared with
_MOST_NEIGHBOUR_COUNT = 3  # a neighbour that is repeated more may be one person or one place
# These are far beyond chance, since many columns, alternatives and patterns are tried.
_LEAST_ODDS_RATIO = 12
_LEAST_DEVIANCE = 40


@dataclass(frozen=True)
class _Tally:
    """How often one alternative was offered, and chosen, at each distinct value of a column."""

    values: Floats  # in rising order; a missing value counts as infinite
    offered: Floats
    chosen: Floats

    def choice_rate(self, mask: Bools) -> float:
        return float(self.chosen[mask].sum() / self.offered[mask].sum())

    def share_of_choices(self, mask: Bools) -> float:
        return float(self.chosen[mask].sum() / self.chosen.sum())


def recording_patterns(columns: list[FileColumn], data: ChoiceData) -> Iterator[tuple[str, str]]:
    """Yield the name of each column whose recording depends on the choice, with the evidence."""
    chosen = data.chosen()
    groups = _groups_to_examine(chosen, data.is_slot)
    for column in columns:
        affected: dict[tuple[str, str], list[str]] = {}  # alternatives, by column and pattern
        for rows in groups:
            name = column.names[rows[0]]
            if not name:
                continue
            offered = data.available[rows]
            respondent = None if data.respondent is None else data.respondent[offered.nonzero()[1]]
            tally = _tally(column.values[rows][offered], chosen[rows][offered], respondent)
            if pattern := _pattern(tally):
                affected.setdefault((name, pattern), []).append(
                    display_name(data.alternatives[rows[0]])
                )
        for (name, pattern), alternatives in affected.items():
            yield name, f"for {listing(alternatives)}, {pattern}"


def _groups_to_examine(chosen: Bools, is_slot: Bools) -> list[list[int]]:
    """Return the rows of the most chosen alternatives one by one, and all the slots together."""
    by_popularity = np.argsort(-chosen.sum(axis=1), kind="stable")
    labelled = by_popularity[~is_slot[by_popularity]][:_MOST_ALTERNATIVES]
    groups = [[j] for j in sorted(labelled.tolist())]
    if is_slot.any():
        groups.append(np.flatnonzero(is_slot).tolist())
    return groups


def _tally(values: Floats, chosen: Bools, respondent: Ints | None) -> _Tally:
    """Count by value. A respondent counts once for each value, however often they met it."""
    distinct, index = np.unique(np.where(np.isnan(values), np.inf, values), return_inverse=True)
    weight = np.ones(len(index))
    if respondent is not None and len(distinct) > _FEWEST_VALUES:
        pairs = respondent.astype(np.int64) * len(distinct) + index
        _, pair_index, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
        weight /= repeats[pair_index]
    return _Tally(distinct, np.bincount(index, weight).round(), np.bincount(index, weight * chosen))


def _pattern(tally: _Tally) -> str | None:
    """Describe how the recording of the values depends on the choice, or return None."""
    if len(tally.values) <= _FEWEST_VALUES or not 0 < tally.chosen.sum() < tally.offered.sum():
        return None
    stock_masks = list(_stock_value_masks(tally))
    if any(_unmarked_only_when_chosen(tally, mask) for mask in stock_masks):
        return "it takes stock values when not chosen, and many others only when chosen"
    for mask in _round_value_masks(tally):
        if _unmarked_only_when_chosen(tally, mask):
            return "its values are round, but for those recorded when chosen"
        if _unmarked_only_when_rejected(tally, mask):
            return "its values are rounded when chosen, and not otherwise"
    if any(_unmarked_only_when_rejected(tally, mask) for mask in stock_masks):
        return "it takes stock values when chosen, and many others only when not chosen"
    return None


def _stock_value_masks(tally: _Tally) -> Iterator[Bools]:
    """Yield masks of the values that are repeated far more often than those next to them.

    Each power of 2 is tried as the least count. A mask is kept if the count changes at least
    fourfold across half or more of the borders between marked and unmarked values.
    """
    log_counts = np.log2(tally.offered)
    is_jump = np.abs(np.diff(log_counts)) >= 2
    for least in np.flatnonzero(np.bincount(log_counts.astype(int)))[1:]:
        marked = log_counts >= least
        is_border = marked[1:] != marked[:-1]
        if 2 * np.count_nonzero(is_jump & is_border) >= np.count_nonzero(is_border):
            yield marked


def _round_value_masks(tally: _Tally) -> Iterator[Bools]:
    """Yield a mask of the multiples of each rounding step. A missing value counts as round."""
    values = np.where(np.isfinite(tally.values), tally.values, 0)
    for step in _ROUNDING_STEPS:
        multiples = values / step
        marked = np.abs(multiples - multiples.round()) < 1e-6
        if _has_enough_of_both(marked):
            yield marked


def _has_enough_of_both(marked: Bools) -> bool:
    return bool(marked.sum() >= _FEWEST_MARKED and (~marked).sum() >= 2 * _FEWEST_VALUES)


def _unmarked_only_when_chosen(tally: _Tally, marked: Bools) -> bool:
    """Return whether unmarked values are nearly always chosen, and cover many of the choices."""
    unmarked = ~marked
    if unmarked.sum() < _FEWEST_VALUES:
        return False
    unmarked_rate = tally.choice_rate(unmarked)
    if unmarked_rate < 0.9 or tally.share_of_choices(unmarked) < 0.15:
        return False
    # A single value that stands for "not chosen", such as 0 or a blank, may have no neighbours.
    is_placeholder = marked.sum() == 1 and tally.choice_rate(marked) < 0.02 and unmarked_rate > 0.98
    if is_placeholder:
        return bool(min(tally.offered[marked].sum(), unmarked.sum()) >= 2 * _FEWEST_VALUES)
    return _is_chosen_less_than_neighbours(tally, marked)


def _unmarked_only_when_rejected(tally: _Tally, marked: Bools) -> bool:
    """Return whether many of the choices fall on marked values, and few on those around them."""
    if not _has_enough_of_both(marked) or tally.share_of_choices(marked) < 0.3:
        return False
    if tally.choice_rate(marked) < 2 * tally.choice_rate(~marked):
        return False
    rejections = replace(tally, chosen=tally.offered - tally.chosen)
    return _is_chosen_less_than_neighbours(rejections, marked)


def _is_chosen_less_than_neighbours(tally: _Tally, marked: Bools) -> bool:
    """Return whether marked values are chosen far less than the unmarked ones on both sides.

    A real slope or threshold, however steep, leaves a value's rate between those of its sides.
    """
    rates = (tally.chosen / tally.offered)[~marked]
    position = np.cumsum(~marked)[marked]  # of each marked value, among the unmarked
    is_interior = (position > 0) & (position < len(rates))
    if not is_interior.any():
        return False
    position = position[is_interior]
    offered = tally.offered[marked][is_interior]
    chosen = tally.chosen[marked][is_interior]

    start = np.maximum(position - _NEIGHBOURS, 0)
    stop = np.minimum(position + _NEIGHBOURS, len(rates))
    cumulative = np.append(0, np.cumsum(rates))
    rate_below = (cumulative[position] - cumulative[start]) / (position - start)
    rate_above = (cumulative[stop] - cumulative[position]) / (stop - position)
    neighbour_rate = np.average(np.minimum(rate_below, rate_above), weights=offered)

    size = len(cumulative)
    windows_open = np.cumsum(np.bincount(start, minlength=size) - np.bincount(stop, minlength=size))
    is_neighbour = windows_open[:-1] > 0
    neighbour_count = np.minimum(tally.offered[~marked], _MOST_NEIGHBOUR_COUNT)[is_neighbour].sum()
    return _first_has_far_higher_odds(
        successes=np.array([neighbour_rate * neighbour_count, chosen.sum()]),
        trials=np.array([neighbour_count, offered.sum()]),
    )


def _first_has_far_higher_odds(successes: Floats, trials: Floats) -> bool:
    """Compare two binomial samples by odds ratio and G-test, with 0.5 added to each cell."""
    table = np.column_stack([successes, trials - successes]) + 0.5
    odds = table[:, 0] / table[:, 1]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    deviance = 2 * np.sum(table * np.log(table / expected))
    return bool(odds[0] > _LEAST_ODDS_RATIO * odds[1] and deviance > _LEAST_DEVIANCE)
