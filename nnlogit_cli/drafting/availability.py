"""Finds which alternatives a case offers: from flags, or from attributes that are blank."""

import numpy as np

from nnlogit_cli.arrays import Bools
from nnlogit_cli.drafting.columns import RARE, Profile
from nnlogit_cli.drafting.draft import Draft
from nnlogit_cli.expressions.syntax import literal, quoted


def find(draft: Draft) -> None:
    """Sets the availability, and takes the flags that it uses out of the variables."""
    attributes, used = [v for v in draft.variables if v.is_attribute], set()
    for j in range(len(draft.options)):
        own = [v.columns[j] for v in attributes if j in v.columns]
        if flag := next((c for c in own if c.says_available and _use_flag(draft, j, c)), None):
            used.add(flag)
        else:
            _use_blanks(draft, j, [v.columns[j] for v in attributes if j in v.shared])
    draft.variables = [v for v in draft.variables if used.isdisjoint(v.profiles)]
    draft.restrict(draft.available[draft.choice, np.arange(len(draft.choice))])


def _use_flag(draft: Draft, j: int, flag: Profile) -> bool:
    offered, name = flag.column.numbers[draft.rows[j]] == 1, quoted(flag.name)
    clashes = ~offered[draft.choice == j]
    if clashes.sum() > RARE * len(clashes):
        if "has" not in flag.words:
            draft.doubts.append(f"{flag.name} is no availability: it is often 0 for the chosen")
        return False
    rule = f"not missing({name}) and {name} == 1" if flag.missing.any() else name
    _offer(draft, j, offered, rule)
    if clashes.any() and (choice := draft.data.get("choice")):
        other = "== 0" if draft.is_long else f"!= {literal(draft.options[j].code)}"
        rule = f"({quoted(str(choice.value))} {other} or {rule})"
        draft.keep[rule] = f"{flag.name} is 0 for a few choices"
    return True


def _use_blanks(draft: Draft, j: int, columns: list[Profile]) -> None:
    """Where no blank cell is a chosen alternative's, and chance would not explain that."""
    chosen, present = draft.choice == j, draft.available[j]
    blanks = {column: column.missing[draft.rows[j]] & present for column in columns}
    blanks = {column: b for column, b in blanks.items() if 0 < b.sum() < present.sum()}
    for column, blank in blanks.items():
        together = all(other[blank].all() for other in blanks.values())
        if together and not (blank & chosen).any() and blank.sum() * chosen.mean() > 3:
            _offer(draft, j, ~blank, f"not missing({quoted(column.name)})")
            break


def _offer(draft: Draft, j: int, offered: Bools, rule: str) -> None:
    draft.available[j] &= offered
    draft.options[j].available = rule
    if not draft.is_listed:
        draft.keep[rule] = "the other rows are not on offer"
