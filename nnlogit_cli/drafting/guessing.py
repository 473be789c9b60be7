"""From a table to a `Draft`: the choice first, since the layout follows from it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli.drafting import families, long, vocabulary
from nnlogit_cli.drafting.columns import MOST_LEVELS, Profile, missing_codes, profiles
from nnlogit_cli.drafting.draft import Draft, Guess
from nnlogit_cli.drafting.quoting import can_refer_to
from nnlogit_cli.drafting.screening import screen
from nnlogit_cli.drafting.wide import guess_wide
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.table import Table, locate
from nnlogit_cli.spec.consistency import RESERVED_NAMES
from nnlogit_cli.text import listing, plural, suggest

_FEWEST_RESPONDENTS = 10


def guess(table: Table, named_choice: str | None = None) -> Draft:
    table = replace(table, missing=missing_codes(table))
    columns = [column for column in profiles(table) if can_refer_to(column.name)]
    choice, reason = (
        (_named(table, columns, named_choice), "") if named_choice else _choice(table, columns)
    )
    others = [column for column in columns if column is not choice]
    if case := _case(choice, others):
        draft = long.guess_long(choice, case, others)
    else:
        long.refuse_other_long_forms(choice, others)
        draft = guess_wide(choice, others)
        draft.doubts += long.doubts_of_wide(choice, others)
    draft.data["choice"] = Guess(choice.name, reason)
    if reason.startswith("CHECK"):
        draft.doubts.append(f"no name says which column is the choice: guessed {choice.name}")
    if table.missing:
        draft.data["missing"] = Guess(" ".join(table.missing), "no other value there is negative")
    usable = {column.title for column in columns}
    if lost := {title.strip() for title in table.header} - usable - {""}:
        draft.doubts.append(
            f"rename these columns if you want to use them: {listing(sorted(lost))}"
        )
    _take_roles(draft)
    _name_variables(draft)
    screen(draft)
    return draft


def _named(table: Table, columns: Sequence[Profile], name: str) -> Profile:
    titles = [table.header[at].strip() for at in locate(table.name, table.header, [name]).values()]
    found = next((column for column in columns if column.title in titles), None)
    if not found:
        advice = suggest(name, (column.name for column in columns))
        raise InputError(f"--choice: {table.name} has no column {name}. {advice}")
    if len(found.levels) < 2:
        raise InputError(
            f"--choice: column {name} must hold from 2 to {MOST_LEVELS} different values: the "
            "chosen alternative's code or, in long data, 1 and 0. Name another column."
        )
    return found


def _case(choice: Profile, others: Sequence[Profile]) -> Profile | None:
    """A few stray values do not make long data wide: `check` will point at them."""
    numbers = choice.column.numbers
    is_mark = choice.is_flag or ((numbers == 0) | (numbers == 1)).mean() > 0.9
    return long.find_case(numbers == 1, others) if is_mark else None


def _choice(table: Table, columns: Sequence[Profile]) -> tuple[Profile, str]:
    """The likeliest column, and why."""
    fits = [c for c in columns if len(c.levels) > 1 and c.is_discrete and not c.is_counter]
    fits = [c for c in fits if c.says(vocabulary.CHOICE) or not vocabulary.is_id(c.words)]
    named = [c for c in fits if c.says(vocabulary.CHOICE) and not c.says(vocabulary.CASE)]
    named.sort(key=lambda column: (len(column.words), len(column.levels)))
    hinted = [c for c in fits if c.words and c.words[-1] in vocabulary.OUTCOME]
    for column in named or dict.fromkeys(hinted + fits):
        if _marks_chosen_rows(column, [other for other in columns if other is not column]):
            return column, "it marks one row of each case"
    if named and not _is_one_of_several(named[0], named):
        return named[0], "from its name"
    for column in dict.fromkeys(hinted + [c for c in fits if c.text_share == 1]):
        if families.group(columns, column.levels):
            return column, "its values are in other columns' names"
    if not named and len(likely := hinted or fits) == 1:
        return likely[0], "CHECK: no other column is likelier"
    could = f"It could be {listing(c.name for c in fits)}." if fits else "None holds a few codes."
    raise InputError(
        f"{table.name}: cannot tell which column holds the choice. {could} Name it with --choice: "
        "one column with the chosen alternative's code or, in long data, 1 on the chosen row."
    )


def _is_one_of_several(column: Profile, named: Sequence[Profile]) -> bool:
    """As choice_car is, beside choice_bus."""
    return sum(len(other.words) == len(column.words) > 1 for other in named) > 1


def _marks_chosen_rows(column: Profile, others: Sequence[Profile]) -> bool:
    """A dummy for one alternative also marks a row of each case, but always the same row."""
    if not (case := _case(column, others)):
        return False
    chosen = column.column.numbers == 1
    return column.says(vocabulary.CHOICE) or bool(long.find_alternative(case, chosen, others))


def _take_roles(draft: Draft) -> None:
    """Moves the case id, the respondent and the weight out of the characteristics."""
    columns = [v.columns[0] for v in draft.variables if not v.is_attribute]
    ids = [c for c in columns if vocabulary.is_id(c.words) and c.is_discrete and c.ids.min() >= 0]
    taken = []
    if "case" not in draft.data:
        taken = [c for c in ids if c.ids.max() + 1 == len(c.ids)][:1]
        if taken:
            draft.data["case"] = Guess(taken[0].name, "it differs on every row")
    people = {
        column: int(np.count_nonzero(np.bincount(column.ids)))
        for column in ids
        if column.says(vocabulary.PERSON) or column.words == ("id",)
    }
    people = {c: n for c, n in people.items() if _FEWEST_RESPONDENTS <= n < len(draft.choice)}
    if people:
        # A household holds its people; but a person's number within the household is no id.
        whole = [column for column in people if 20 * people[column] > max(people.values())]
        person = min(whole, key=people.__getitem__)
        reason = f"{plural(people[person], 'id')}, which repeat over cases"
        draft.data["respondent"] = Guess(person.name, reason)
        taken.append(person)
    draft.weight = next((c for c in columns if c.says(vocabulary.WEIGHT)), None)
    draft.variables = [
        v for v in draft.variables if v.is_attribute or v.columns[0] not in (*taken, draft.weight)
    ]


def _name_variables(draft: Draft) -> None:
    used = set(RESERVED_NAMES)
    for variable in draft.variables:
        stem = "".join(
            word if word.isdecimal() or not place else f"_{word}"
            for place, word in enumerate(variable.words)
        )
        stem = stem[:60] or "variable"
        variable.name, number = stem, 1
        while variable.name in used:
            number += 1
            variable.name = f"{stem}_{number}"
        used.add(variable.name)
