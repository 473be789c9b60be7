"""Guesses for a file with a row for each case and alternative."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import MOST_CONSTANTS, Profile
from nnlogit_cli.drafting.draft import Draft, Guess, Option, Variable
from nnlogit_cli.errors import InputError
from nnlogit_cli.text import listing, plural

_MOST = 0.9  # the share of cases that must be in order: `check` names the rest


@dataclass(frozen=True)
class Cases:
    columns: tuple[Profile, ...]
    ids: Ints
    chosen: Bools
    key: str  # of the spec's `data`: choice, ranks or counts


def find_cases(outcome: Profile, others: Sequence[Profile], told: bool = False) -> Cases | None:
    """How the rows group into cases, if this column marks, ranks or counts their choices."""
    numbers = outcome.column.numbers
    # A few stray values do not make long data wide: `check` will point at them.
    if outcome.is_flag or np.isin(numbers, (0, 1)).mean() > _MOST:
        return _one_each(numbers == 1, others, "choice")
    if outcome.says(vocabulary.RANK):
        return _one_each(numbers == 1, others, "ranks")
    if (told or outcome.says(vocabulary.COUNT)) and outcome.is_discrete and numbers.min() >= 0:
        for column in _keys(others):
            cases = Cases((column,), column.ids, numbers > 0, "counts")
            varies = len(np.unique(column.ids + 1j * numbers)) > 1.5 * column.distinct
            if varies and (found := find_alternative(cases, others)):
                is_full = found.distinct * column.distinct < 1.5 * len(numbers)
                if is_full and found.distinct < column.distinct and outcome.distinct > 9:
                    return cases
    return None


def _keys(others: Sequence[Profile]) -> list[Profile]:
    keys = [c for c in others if c.is_discrete and c.distinct > 1]
    return sorted(keys, key=lambda c: (not c.says(vocabulary.CASE), not vocabulary.is_id(c.words)))


def _one_each(chosen: Bools, others: Sequence[Profile], key: str) -> Cases | None:
    """The column, or else the two, whose groups of rows each have one chosen row."""
    count, keys = chosen.sum(), _keys(others)
    if not 1 < count < 0.75 * len(chosen):
        return None
    singles = ((c,) for c in keys if _MOST < c.distinct / count < 1 / _MOST)
    pairs = (p for p in combinations(keys[:6], 2) if p[0].distinct * p[1].distinct > _MOST * count)
    best, found = _MOST, None
    for columns in chain(singles, pairs):
        if found and (best == 1 or len(columns) > len(found.columns)):
            break
        ids = columns[0].ids
        if len(columns) == 2:
            ids = np.unique(ids * (len(ids) + 1) + columns[-1].ids, return_inverse=True)[1]
        sizes, choices = np.bincount(ids[ids >= 0]), np.bincount(ids[ids >= 0], chosen[ids >= 0])
        if (sizes > 1).sum() > 1 and (share := (choices[sizes > 0] == 1).mean()) > best:
            best, found = share, Cases(columns, ids, chosen, key)
    return found


def find_alternative(cases: Cases, others: Sequence[Profile]) -> Profile | None:
    """The column that never repeats in a case, though its name or chance says that it might."""
    sizes, names = np.bincount(cases.ids + 1), vocabulary.ALTERNATIVE | vocabulary.PLACE
    fits = [c for c in _keys(others) if c not in cases.columns and not c.says(vocabulary.MEASURE)]
    for column in sorted(fits, key=lambda c: (not c.says(names), -c.text_share, c.distinct)):
        by_chance = (sizes * (sizes - 1) / 2).sum() / column.distinct
        if by_chance > 5 or column.says(names) or column.distinct <= sizes.max():
            repeats = len(cases.ids) - len(np.unique(cases.ids * (sizes.sum() + 1) + column.ids))
            if repeats < 0.04 * max(by_chance, 1) and np.ptp(column.ids[cases.chosen]):
                return column
    return None


def doubts_of_wide(choice: Profile, others: Sequence[Profile]) -> list[str]:
    """Long data that a spec cannot describe would pass for wide, and give wrong estimates."""
    marks = [
        (choice.column.same_as(column.column), "repeats the chosen code on every row")
        for column in others
        if not choice.is_flag and set(choice.levels) <= set(column.levels)
    ]
    if len(choice.levels) == 2 and not choice.is_flag:
        fault = f"holds {listing(choice.levels)}"
        marks += [(choice.column.equals(level), fault) for level in choice.levels]
    for chosen, fault in marks:
        if chosen.sum() > np.sqrt(len(chosen)) and _one_each(chosen, others, "choice"):
            raise InputError(
                f"{choice.table.name} seems to have a row for each case and alternative, but "
                f"{choice.name} {fault}. Add a column that is 1 on each case's chosen row and 0 "
                "on the rest."
            )
    return [
        f"each row is read as a yes-or-no case. If {column.name} names a case's alternatives, the "
        "file needs a column of case ids, with one chosen row for each"
        for column in others
        if choice.is_flag and column.says(vocabulary.ALTERNATIVE) and len(column.levels) > 1
    ][:1]


def guess_long(outcome: Profile, cases: Cases, others: Sequence[Profile]) -> Draft:
    alternative, ids, chosen = find_alternative(cases, others), cases.ids, cases.chosen
    is_listed = bool(alternative and alternative.distinct <= MOST_CONSTANTS)
    if alternative and is_listed:
        codes = alternative.column[chosen].levels()
        index = alternative.column.level_indices(codes)
    else:  # each row's place in its case
        order, index = np.argsort(ids, kind="stable"), np.empty_like(ids)
        index[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
        codes = [str(place + 1) for place in range(index.max() + 1)]
    known = (index >= 0) & (ids >= 0)
    rows = np.full((len(codes), ids.max() + 1), -1)
    rows[index[known], ids[known]] = np.flatnonzero(known)
    is_sound = ((chosen[rows] & (rows >= 0)).sum(axis=0) == 1) | (cases.key == "counts")
    picks = np.flatnonzero(chosen & known & is_sound[ids])
    names = tuple(column.name for column in cases.columns)
    options = [Option(code, code) for code in codes]
    draft = Draft(options, rows[:, ids[picks]], index[picks], is_long=True, is_listed=is_listed)
    draft.data["layout"] = Guess("long", f"each {' and '.join(names)} has several rows")
    draft.data["case"] = Guess(names[0] if len(names) == 1 else names, plural(len(rows.T), "case"))
    if alternative:
        draft.data["alternative"] = Guess(alternative.name, "no value repeats in a case")
        for level in sorted(set(alternative.levels) - set(codes)) if is_listed else ():
            if not alternative.column[chosen].equals(level).any():
                rule = alternative.other_than(level)
                draft.keep[rule] = f"nobody chose {level}, so it can have no constant"
    if faulty := (~is_sound).sum():
        draft.doubts.append(f"no single chosen row in {plural(faulty, 'case')}: `check` lists them")
    rest = [column for column in others if column is not alternative and (column,) != cases.columns]
    draft.variables = [_variable(draft, column) for column in rest]
    for variable in draft.variables if cases.key == "counts" else ():
        if _repeats_counts(draft, variable.profiles[0], outcome):
            variable.objection = f"it gives {outcome.name} away, as their share or their total"
    return draft


def _variable(draft: Draft, column: Profile) -> Variable:
    if column.is_varied and column.text_share == 1:
        return Variable(column.words, {0: column}, False)
    cells, first = column.column[draft.rows], column.column[draft.chosen_rows]
    if (cells.agrees_with(first) | ~draft.available).all():
        return Variable(column.words, {0: column}, False)
    filled = np.flatnonzero((draft.available & ~cells.missing).any(axis=1) | (not draft.is_listed))
    return Variable(column.words, dict.fromkeys(filled.tolist() or [0], column), True)


def _repeats_counts(draft: Draft, column: Profile, counts: Profile) -> bool:
    taken, values = (c.column.numbers[draft.rows] * draft.available for c in (counts, column))
    total = taken.sum(axis=0)
    is_share = np.allclose(values * total, taken * values.sum(axis=0), rtol=0.05, atol=0.01 * total)
    return is_share or np.array_equal(values.max(axis=0), total)
