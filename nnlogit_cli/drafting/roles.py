"""Finds the columns that are no variables: the ids of cases and people, counts and weights."""

import numpy as np

from nnlogit_cli.arrays import stream
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import RARE, Profile
from nnlogit_cli.drafting.draft import Draft, Guess
from nnlogit_cli.text import plural

_FEWEST_RESPONDENTS = 10


def take(draft: Draft) -> None:
    """Moves them out of the characteristics."""
    columns = [v.columns[0] for v in draft.variables if not v.is_attribute]
    whole = [c for c in columns if c.is_discrete and c.missing.mean() < RARE]  # `check` names gaps
    found: dict[str, tuple[Profile, str]] = {}
    if not draft.is_long:
        ids = (c for c in whole if vocabulary.is_id(c.words) and c.distinct == len(c.ids))
        if case := next(ids, None):
            found["case"] = case, "it differs on every row"
        if count := _count(draft, whole):
            found["count"] = count, "without it, rows differ only in their choice"
    if {"count", "counts"}.isdisjoint([*found, *draft.data]) and (who := _person(draft, whole)):
        found["respondent"] = who, f"{plural(who.distinct, 'id')}, which repeat over cases"
    draft.data |= {key: Guess(column.name, reason) for key, (column, reason) in found.items()}
    draft.weight = next((c for c in columns if c.says(vocabulary.WEIGHT)), None)
    taken = [draft.weight, *(column for column, _ in found.values())]
    draft.variables = [v for v in draft.variables if v.is_attribute or v.columns[0] not in taken]


def _count(draft: Draft, whole: list[Profile]) -> Profile | None:
    """In tallied data each situation has a row for each choice made in it."""
    columns = [c for v in draft.variables for c in v.profiles if not c.is_counter]
    rows, mixing = draft.chosen_rows[:2000], stream(0, "draft")
    keys = {c: c.column[rows].distinct()[1] * mixing.integers(2**40) for c in columns}
    for column in whole:
        if column in keys and len(column.levels) != 2 and column.column.numbers.min() >= 0:
            situation = sum(keys.values()) - keys[column]
            is_tally = len(np.unique(situation + draft.choice[:2000])) == len(rows)
            if is_tally and len(np.unique(situation)) < 0.75 * len(rows):
                return None if column.says(vocabulary.PERSON | vocabulary.CASE) else column
    return None


def _person(draft: Draft, whole: list[Profile]) -> Profile | None:
    named, alike = {}, {}
    for column in whole:
        ids = column.ids[draft.chosen_rows]
        sizes = np.unique(ids, return_counts=True)[1]
        if not _FEWEST_RESPONDENTS <= len(sizes) < len(ids):
            continue
        is_id, usual = vocabulary.is_id(column.words), np.median(sizes)
        in_runs = np.count_nonzero(np.diff(ids)) < len(sizes) and (is_id or column.text_share == 1)
        is_even = 1 < usual < len(sizes) and (sizes == usual).mean() > 0.5
        if is_id and (column.says(vocabulary.PERSON) or column.words == ("id",)):
            named[column] = len(sizes)
        elif (in_runs or is_even) and (is_id or not vocabulary.is_amount(column.words)):
            alike[column] = (not is_id, -len(sizes))
    # A household holds its people; but a person's number within the household is no id.
    if large := [column for column in named if 20 * named[column] > max(named.values())]:
        return min(large, key=named.__getitem__)
    return min(alike, key=alike.__getitem__, default=None)
