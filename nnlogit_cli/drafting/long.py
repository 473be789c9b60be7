"""Guesses for a file with a row for each case and alternative."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import MOST_LEVELS, Profile
from nnlogit_cli.drafting.draft import Draft, Guess, Option, Variable
from nnlogit_cli.drafting.quoting import literal, reference
from nnlogit_cli.drafting.wide import means_absent
from nnlogit_cli.errors import InputError
from nnlogit_cli.text import listing, plural

_MOST = 0.9  # the share of cases that must be in order: `check` names the rest


def find_case(chosen: Bools, others: Sequence[Profile]) -> Profile | None:
    """The column whose groups of rows each have one chosen row."""
    count = chosen.sum()
    if not 1 < count < 0.75 * len(chosen):
        return None
    ranked = sorted(
        others, key=lambda c: (not c.says(vocabulary.CASE), not vocabulary.is_id(c.words))
    )
    fits = (c for c in ranked if c.is_discrete and _MOST < c.distinct / count < 1 / _MOST)
    best, found = _MOST, None
    for column in fits:
        if (share := _single_share(column.ids, chosen)) > best:
            best, found = share, column
        if share == 1:
            break
    return found


def _single_share(ids: Ints, chosen: Bools) -> float:
    """The share of groups that have several rows, one of them chosen."""
    known = ids >= 0
    sizes, choices = np.bincount(ids[known]), np.bincount(ids[known], chosen[known])
    return float((choices[sizes > 0] == 1).mean()) if (sizes > 1).sum() > 1 else 0.0


def find_alternative(case: Profile, chosen: Bools, others: Sequence[Profile]) -> Profile | None:
    """The column with few values that never repeats in a case."""
    fits = [c for c in others if c is not case and len(c.levels) > 1 and c.is_discrete]
    fits.sort(key=lambda c: (not c.says(vocabulary.ALTERNATIVE), -c.text_share, len(c.levels)))
    for column in fits:
        index = column.column.places(column.levels)
        pairs = np.bincount((case.ids + 1) * (len(column.levels) + 1) + index + 1)
        is_choice = np.bincount(index[chosen] + 1).max() == chosen.sum()
        if (pairs == 1).sum() > 0.98 * len(index) and not is_choice:
            return column
    return None


def refuse_other_long_forms(choice: Profile, others: Sequence[Profile]) -> None:
    """Long data that a spec cannot describe would pass for wide, and give wrong estimates."""
    start = f"{choice.table.name} seems to have a row for each case and alternative, but"
    for chosen, fault in _other_marks(choice, others):
        if find_case(chosen, others):
            raise InputError(
                f"{start} {choice.name} {fault}. Add a column that is 1 on each case's chosen row "
                "and 0 on the rest."
            )
    parts = vocabulary.CASE | vocabulary.PERSON | vocabulary.ID
    keys = [c for c in others if choice.is_flag and c.says(parts) and c.is_discrete]
    for first, second in combinations(keys[:8], 2):
        chosen = choice.column.numbers == 1
        if _MOST * chosen.sum() < first.distinct * second.distinct and chosen.mean() < 0.75:
            pairs = (first.ids + 1) * (second.ids.max() + 2) + second.ids + 1
            if _single_share(np.unique(pairs, return_inverse=True)[1], chosen) > _MOST:
                raise InputError(
                    f"{start} it takes both {first.name} and {second.name} to tell its cases "
                    "apart. Add a column with an id for each case."
                )


def doubts_of_wide(choice: Profile, others: Sequence[Profile]) -> list[str]:
    named = [c.name for c in others if c.says(vocabulary.ALTERNATIVE) and len(c.levels) > 1]
    if not (choice.is_flag and named):
        return []
    return [
        f"each row is read as a yes-or-no case. If {named[0]} names a case's alternatives, the "
        "file needs a column of case ids, with one chosen row for each"
    ]


def _other_marks(choice: Profile, others: Sequence[Profile]) -> Iterator[tuple[Bools, str]]:
    if len(choice.levels) == 2 and not choice.is_flag:
        for level in choice.levels:
            yield choice.column.holds(level), f"holds {listing(choice.levels)}"
    for column in others:
        if not choice.is_flag and set(choice.levels) <= set(column.levels):
            yield choice.column.same_as(column.column), "repeats the chosen code on every row"


def guess_long(choice: Profile, case: Profile, others: Sequence[Profile]) -> Draft:
    chosen = choice.column.numbers == 1
    alternative = find_alternative(case, chosen, others)
    if not alternative:
        raise InputError(
            f"{choice.table.name} has a row for each alternative of each {case.name}, but no "
            f"column with up to {MOST_LEVELS} values says which alternative a row is. Add "
            "one; for unlabelled alternatives, number them 1, 2, 3 in each case."
        )
    codes = alternative.column[chosen].levels()
    index = alternative.column.places(codes)
    known = np.flatnonzero((index >= 0) & (case.ids >= 0))
    rows = np.full((len(codes), case.ids.max() + 1), -1)
    rows[index[known], case.ids[known]] = known
    marks = chosen[rows] & (rows >= 0)
    draft = Draft(
        data={
            "layout": Guess("long", f"each {case.name} has several rows, and one is chosen"),
            "case": Guess(case.name, plural(rows.shape[1], "case")),
            "alternative": Guess(alternative.name, "no value repeats in a case"),
        },
        options=[Option(code, code) for code in codes],
        rows=rows,
        available=rows >= 0,
        choice=marks.argmax(axis=0),
        variables=[],
    )
    for level in alternative.levels:
        if not alternative.column[chosen].holds(level).any():
            rule = f"{reference(alternative.name)} != {literal(level)}"
            draft.keep.append(Guess(rule, f"nobody chose {level}, so it can have no constant"))
    if faulty := (marks.sum(axis=0) != 1).sum():
        draft.doubts.append(f"no single chosen row in {plural(faulty, 'case')}: `check` lists them")
    rest = [column for column in others if column not in (case, alternative)]
    flag = _use_availability(draft, choice, rest)
    draft.restrict((marks & draft.available).sum(axis=0) == 1)
    draft.variables = [_variable(draft, column) for column in rest if column is not flag]
    return draft


def _use_availability(draft: Draft, choice: Profile, rest: Sequence[Profile]) -> Profile | None:
    """From a flag, which is returned, or from attributes that are blank together."""
    chosen = choice.column.numbers == 1
    for column in rest:
        if column.says(vocabulary.AVAILABLE - {"has"}) and column.is_flag:
            offered, name = column.column.numbers == 1, reference(column.name)
            if column.missing.any() or offered[chosen].mean() < _MOST:
                continue
            if clashes := (chosen & ~offered).sum():
                reason = f"the chosen row is unavailable in {plural(clashes, 'case')}"
                draft.keep.append(Guess(f"({reference(choice.name)} == 0 or {name})", reason))
            _offer(draft, offered, name)
            return column
    for column in rest:
        if column.says(vocabulary.MEASURE) and means_absent(column.missing, chosen):
            _offer(draft, ~column.missing, f"not missing({reference(column.name)})")
            break
    return None


def _offer(draft: Draft, offered: Bools, expression: str) -> None:
    for option, rows, available in zip(draft.options, draft.rows, draft.available, strict=True):
        if (available & ~offered[rows]).any():
            option.available = expression
            available &= offered[rows]


def _variable(draft: Draft, column: Profile) -> Variable:
    if column.is_varied and column.text_share == 1:
        return Variable(column.words, {0: column}, False)
    cells, present = column.column[draft.rows], draft.rows >= 0
    first = cells[draft.choice, np.arange(len(draft.choice))]
    missing = cells.missing
    if (cells.same_as(first) | (missing & first.missing) | ~present).all():
        return Variable(column.words, {0: column}, False)
    filled = np.flatnonzero((draft.available & ~missing).any(axis=1))
    return Variable(column.words, dict.fromkeys(filled.tolist() or [0], column), True)
