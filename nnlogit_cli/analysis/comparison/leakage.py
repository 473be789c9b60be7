"""Columns that give the choice away, because they were filled in after it was made.

A preference can make any value of a column as likely to be chosen as it pleases, so strength is no
evidence. The evidence is in what no preference follows: how often a value is repeated, whether it
is round, and whether it equals another column.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from nnlogit_cli.analysis.comparison.file_columns import FileColumn, file_columns
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import WORST, ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.records import record
from nnlogit_cli.spec.checks.unlabelled import spoken
from nnlogit_cli.text import listing

_MOST_CASES = 10_000
_MOST_ALTERNATIVES = 12  # those chosen most often are examined
_FEWEST_VALUES = 8  # fewer may be the levels of a design, each with an effect of its own
_NEIGHBOURS = 8  # the distinct values on each side that a value is compared with
_ODDS_RATIO = 12
_DEVIANCE = 40  # far beyond chance, since many columns, alternatives and patterns are tried
_STEPS = (0.01, 0.1, 0.5, 1, 5, 10, 50, 100, 1000)  # what people round to


@record
class LeakedColumn:
    column: str
    variables: list[str]  # that read it
    reason: str  # a sentence


@dataclass(frozen=True)
class Tally:
    """A column's distinct values in order, for one alternative."""

    values: Floats  # infinite for the missing
    offered: Floats
    chosen: Floats

    def share(self, which: Bools) -> float:
        return float(self.chosen[which].sum() / self.offered[which].sum())


def leaked_columns(dataset: Dataset) -> list[LeakedColumn]:
    dataset = dataset.subsample(_MOST_CASES)
    sources = file_columns(dataset)
    numeric = [source for source in sources if not source.is_text]
    found: dict[str, LeakedColumn] = {}
    for columns, what, how in _patterns(numeric, dataset.data):
        for column in (column for column in columns if column not in found):
            formulas = dataset.formulas.variables()
            readers = dict.fromkeys(f.variable for f in formulas if column in f.expression.columns)
            reason = f"{column} gives {what} away: {how}."
            found[column] = LeakedColumn(column=column, variables=list(readers), reason=reason)
    return list(found.values())


def _patterns(
    sources: list[FileColumn], data: ChoiceData
) -> Iterator[tuple[tuple[str, ...], str, str]]:
    """At the choice, and where a ranking ends: its worst, or the last that it ranks."""
    views = {"the choice": data}
    if data.ranks is not None:
        last = np.where(data.ranks == WORST, len(data.ranks), data.ranks).argmax(axis=0)
        views["the last in the ranking"] = replace(data, choice=last, ranks=None)
    for what, view in views.items():
        for columns, how in (*_copies(sources, view), *_recorded(sources, view)):
            yield columns, what, how


def _recorded(sources: list[FileColumn], data: ChoiceData) -> Iterator[tuple[tuple[str, ...], str]]:
    """Columns that are recorded in one way for the chosen alternative, and another for the rest."""
    chosen = data.chosen()
    popular = np.argsort(-chosen.sum(axis=1), kind="stable")
    popular = np.sort(popular[~data.is_slot[popular]][:_MOST_ALTERNATIVES])
    sets = [[j] for j in popular.tolist()] + [np.flatnonzero(data.is_slot).tolist()]
    for source in sources:
        found: dict[tuple[str, str], list[str]] = {}
        for own in (own for own in sets if own and source.names[own[0]]):
            j, rows = own[0], data.available[own]
            people = None if data.respondent is None else data.respondent[np.nonzero(rows)[1]]
            if how := _how_recorded(_tally(source.values[own][rows], chosen[own][rows], people)):
                owners = found.setdefault((str(source.names[j]), how), [])
                owners.append(spoken(data.alternatives[j]))
        for (column, how), alternatives in found.items():
            yield (column,), f"for {listing(alternatives)}, {how}"


def _tally(values: Floats, chosen: Bools, people: Ints | None) -> Tally:
    """A respondent counts once for each value, however often they met it."""
    distinct, place = np.unique(np.where(np.isnan(values), np.inf, values), return_inverse=True)
    weight = np.ones(len(place))
    if people is not None and len(distinct) > _FEWEST_VALUES:
        pairs = people.astype(np.int64) * len(distinct) + place
        _, pair, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
        weight /= repeats[pair]
    return Tally(distinct, np.bincount(place, weight).round(), np.bincount(place, weight * chosen))


def _how_recorded(tally: Tally) -> str | None:
    if len(tally.values) <= _FEWEST_VALUES or not 0 < tally.chosen.sum() < tally.offered.sum():
        return None
    stocks = list(_repeated(tally))
    if any(_only_when_chosen(tally, stock) for stock in stocks):
        return "it takes stock values when not chosen, and many others only when chosen"
    for rounded in _rounded(tally):
        if _only_when_chosen(tally, rounded):
            return "its values are round, but for those recorded when chosen"
        if _only_when_rejected(tally, rounded):
            return "its values are rounded when chosen, and not otherwise"
    if any(_only_when_rejected(tally, stock) for stock in stocks):
        return "it takes stock values when chosen, and many others only when not chosen"
    return None


def _repeated(tally: Tally) -> Iterator[Bools]:
    """Each way to mark the values that are repeated far more often than those next to them."""
    doublings = np.log2(tally.offered)
    is_jump = np.abs(np.diff(doublings)) >= 2
    for least in np.flatnonzero(np.bincount(doublings.astype(int)))[1:]:
        marked = doublings >= least
        borders = marked[1:] != marked[:-1]
        if 2 * np.count_nonzero(is_jump & borders) >= np.count_nonzero(borders):
            yield marked


def _rounded(tally: Tally) -> Iterator[Bools]:
    """Each way to mark the round values."""
    finite = np.isfinite(tally.values)
    for step in _STEPS:
        steps = np.where(finite, tally.values, 0) / step
        marked = np.abs(steps - steps.round()) < 1e-6
        if marked.sum() >= 4 and (~marked).sum() >= 2 * _FEWEST_VALUES:
            yield marked


def _only_when_chosen(tally: Tally, marked: Bools) -> bool:
    """Whether the unmarked values are those of a good part of the choices, and of little else."""
    if (~marked).sum() < _FEWEST_VALUES or tally.share(~marked) < 0.9:
        return False
    if tally.chosen[~marked].sum() < 0.15 * tally.chosen.sum():
        return False
    # One value, such as 0 or a blank, that stands for "not chosen" needs no neighbours.
    is_placeholder = marked.sum() == 1 and tally.share(marked) < 0.02 < 0.98 < tally.share(~marked)
    if is_placeholder:
        return bool(min(tally.offered[marked].sum(), (~marked).sum()) >= 2 * _FEWEST_VALUES)
    return _lower_than_neighbours(tally, marked)


def _only_when_rejected(tally: Tally, marked: Bools) -> bool:
    """Whether a good part of the choices fall on marked values, and few on those around them."""
    if marked.sum() < 4 or (~marked).sum() < 2 * _FEWEST_VALUES:
        return False
    if tally.chosen[marked].sum() < 0.3 * tally.chosen.sum():
        return False
    if tally.share(marked) < 2 * tally.share(~marked):
        return False
    rejections = Tally(tally.values, tally.offered, tally.offered - tally.chosen)
    return _lower_than_neighbours(rejections, marked)


def _lower_than_neighbours(tally: Tally, marked: Bools) -> bool:
    """Whether marked values are chosen far less than the unmarked ones on both their sides.

    A slope or a threshold, however steep, leaves a value's share between those of its sides.
    """
    shares = (tally.chosen / tally.offered)[~marked]
    place = np.cumsum(~marked)[marked]
    inside = (place > 0) & (place < len(shares))
    if not inside.any():
        return False
    place, offered, chosen = place[inside], tally.offered[marked][inside], tally.chosen[marked]
    start, stop = np.maximum(place - _NEIGHBOURS, 0), np.minimum(place + _NEIGHBOURS, len(shares))
    sums = np.append(0, np.cumsum(shares))
    below = (sums[place] - sums[start]) / (place - start)
    above = (sums[stop] - sums[place]) / (stop - place)
    around = np.average(np.minimum(below, above), weights=offered)
    edges = np.bincount(start, minlength=len(sums)) - np.bincount(stop, minlength=len(sums))
    # A neighbour that is often repeated may be one person or one place.
    witnesses = np.minimum(tally.offered[~marked], 3)[np.cumsum(edges)[:-1] > 0].sum()
    hits = np.array([around * witnesses, chosen[inside].sum()])
    table = np.column_stack([hits, [witnesses, offered.sum()] - hits]) + 0.5
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    odds = table[:, 0] / table[:, 1]
    deviance = 2 * np.sum(table * np.log(table / expected))
    return bool(odds[0] > _ODDS_RATIO * odds[1] and deviance > _DEVIANCE)


def _copies(sources: list[FileColumn], data: ChoiceData) -> Iterator[tuple[tuple[str, ...], str]]:
    """Columns that repeat an attribute of the chosen alternative, in any unit."""
    sources = [_for_all_alternatives(source) for source in sources]
    cases = np.arange(len(data))
    of_chosen = np.array([source.values[data.choice, cases] for source in sources])
    if len(sources) < 2 or len(data) < 30:
        return
    with np.errstate(all="ignore"):
        alike = np.corrcoef(np.nan_to_num(of_chosen)) > 0.7
    done = set()
    for a, b in permutations(range(len(sources)), 2):
        original, copy = sources[a], sources[b]
        shared = set(original.distinct_names) & set(copy.distinct_names)
        if alike[a, b] and not shared and (b, a) not in done and _is_copy(copy, original, data):
            done.add((a, b))
            copied = ", ".join(original.distinct_names)
            yield copy.distinct_names, f"it repeats a value of the chosen alternative ({copied})"


def _for_all_alternatives(source: FileColumn) -> FileColumn:
    """A column that one alternative reads can still be matched with every alternative's."""
    readers = [j for j, name in enumerate(source.names) if name]
    if len(readers) > 1:
        return source
    values = np.broadcast_to(source.values[readers[0]], source.values.shape)
    return FileColumn(source.names, values, source.is_text, source.is_characteristic)


def _is_copy(copy: FileColumn, original: FileColumn, data: ChoiceData) -> bool:
    chosen, values = data.chosen(), np.where(data.available, original.values, np.nan)
    highest, lowest = np.fmax.reduce(values), np.fmin.reduce(values)
    with np.errstate(all="ignore"):
        ratios = (copy.values / values)[chosen & (highest > lowest)]
    if len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]) < 30:
        return False
    matched = np.isclose(copy.values, np.median(ratios) * values, rtol=0.01, atol=0)
    telling = matched.any(axis=0) & (data.available & ~matched).any(axis=0)
    hits = (matched & chosen)[:, telling]
    if telling.mean() < 0.3 or hits.sum() < 0.97 * telling.sum():
        return False
    # A copy of one alternative's value, or of the best on offer, was known before the choice.
    known = (
        *matched,
        (matched & (values == lowest)).any(0),
        (matched & (values == highest)).any(0),
    )
    if min(np.count_nonzero(telling & ~rule) for rule in known) < 10:
        return False
    return bool(hits.sum() > 2 * (matched & ~chosen)[:, telling].sum() / len(chosen))
