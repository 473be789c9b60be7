"""Finds the column that names the markets, where the choice sets show that there are any."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.markets.choice_sets import choice_set_ids
from nnlogit_cli.analysis.markets.finding import find_markets
from nnlogit_cli.arrays import Ints
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.clusters import intersection
from nnlogit_cli.drafting import vocabulary
from nnlogit_cli.drafting.columns import RARE, Profile
from nnlogit_cli.drafting.draft import Draft, Guess
from nnlogit_cli.text import plural

_UNNAMED = (
    "the cases fall into markets, which share a choice set and an effect that the data leave out. "
    "If a column names them, give it as data.market"
)


def take(draft: Draft, columns: Sequence[Profile]) -> None:
    """Set `data.market` to the one of the file's columns that matches the markets, if any does.

    A column that was taken for the respondent's id by its pattern alone may be the market's.
    """
    by_name = {column.name: column for column in columns}
    roles = {key: by_name.get(str(guess.value)) for key, guess in draft.data.items()}
    data = _choice_data(draft, roles.get("count") or roles.get("counts"))
    if data is None:
        return
    sets = choice_set_ids(data)
    person = roles.get("respondent")
    if person and not _could_name(person, draft, sets):
        data = replace(data, respondent=_case_ids(person, draft))
    if not find_markets(data):
        return
    attributes = {column for v in draft.variables if v.is_attribute for column in v.profiles}
    matches = [c for c in columns if c not in attributes and _could_name(c, draft, sets)]
    if not matches:
        draft.doubts.append(_UNNAMED)
        return
    market = max(matches, key=lambda column: (vocabulary.is_id(column.words), column.text_share))
    reason = f"{plural(market.distinct, 'market')}, whose cases face one offer and choose alike"
    draft.data["market"] = Guess(market.name, reason)
    if person in matches:
        del draft.data["respondent"]
    draft.variables = [v for v in draft.variables if v.is_attribute or v.columns[0] is not market]


def _case_ids(column: Profile, draft: Draft) -> Ints:
    return column.ids[draft.chosen_rows] + 1  # a missing id is -1


def _could_name(column: Profile, draft: Draft, sets: Ints) -> bool:
    """Return whether the column is an id whose values pair off with the sets, but for a few."""
    if column.says(vocabulary.PERSON) or vocabulary.is_amount(column.words):
        return False
    if not column.is_discrete or column.missing.any():
        return False
    ids = _case_ids(column, draft)
    pair_count = intersection(ids, sets).max() + 1
    return bool(min(len(np.unique(ids)), sets.max() + 1) >= (1 - RARE) * pair_count)


def _choice_data(draft: Draft, counts: Profile | None) -> ChoiceData | None:
    """Return the draft's cases with the variables that it uses, or None if it has no attribute."""
    used = [variable for variable in draft.variables if not variable.objection]
    x = [values for v in used if v.is_attribute for values in draft.values(v)]
    z = [values for v in used if not v.is_attribute for values in draft.values(v)]
    count = counts.column.numbers[draft.chosen_rows] if counts else np.ones(len(draft.choice))
    if not x or not (count >= 1).all():  # `check` says what is wrong with such counts
        return None
    return ChoiceData(
        alternatives=tuple(option.name for option in draft.options),
        attributes=tuple(Feature(str(k)) for k in range(len(x))),
        characteristics=tuple(Feature(str(k)) for k in range(len(z))),
        defined=np.ones((len(x), len(draft.options)), dtype=bool),
        x=np.nan_to_num(x),
        z=np.nan_to_num(z).reshape(len(z), len(count)),
        inputs={},
        available=draft.available,
        choice=draft.choice,
        weight=count,
        count=count,
        case=None,
        respondent=None,
    )
