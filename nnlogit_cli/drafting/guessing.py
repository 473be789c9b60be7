"""From a table to a `Draft`: the choice first, since the layout follows from it."""

from collections.abc import Sequence

from nnlogit_cli.drafting import availability, families, long, roles, vocabulary, wide
from nnlogit_cli.drafting.columns import MOST_LEVELS, Profile, prepared
from nnlogit_cli.drafting.draft import Draft, Guess
from nnlogit_cli.drafting.screening import screen
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.table import Table, locate
from nnlogit_cli.spec.checks.consistency import RESERVED_NAMES
from nnlogit_cli.spec.checks.unlabelled import has_placeholder
from nnlogit_cli.text import listing, suggest, unused_name


def guess(table: Table, named_choice: str | None = None) -> Draft:
    table = prepared(table)
    titles = [t for t in table.cells if "`" not in t and not has_placeholder(t)]
    columns = [Profile(table, title) for title in titles]
    if named_choice:
        draft = _draft(columns, _named(table, columns, named_choice), "")
    else:
        is_named = any(c.says(vocabulary.CHOICE) and len(c.words) == 1 for c in columns)
        ranked = None if is_named else wide.guess_ranks(columns)
        draft = ranked or _draft(columns, *_choice(table, columns))
    if table.missing:
        draft.data["missing"] = Guess(table.missing, "no other value there is negative")
    if lost := {title.strip() for title in table.header} - {*titles, ""}:
        draft.doubts.append(f"rename these columns to use them: {listing(sorted(lost))}")
    availability.find(draft)
    roles.take(draft)
    _name_variables(draft)
    screen(draft)
    return draft


def _draft(columns: Sequence[Profile], choice: Profile, reason: str) -> Draft:
    others = [column for column in columns if column is not choice]
    if cases := long.find_cases(choice, others, told=not reason):
        draft = long.guess_long(choice, cases, others)
    elif len(choice.levels) < 2:
        raise InputError(
            f"--choice: column {choice.name} must hold from 2 to {MOST_LEVELS:,} different values: "
            "the chosen alternative's code or, in long data, 1 and 0. Name another column."
        )
    else:
        draft = wide.guess_wide(choice, others)
        draft.doubts += long.doubts_of_wide(choice, others)
    draft.data[cases.key if cases else "choice"] = Guess(choice.name, reason)
    if reason.startswith("CHECK"):
        draft.doubts.append(f"no name says which column is the choice: guessed {choice.name}")
    return draft


def _named(table: Table, columns: Sequence[Profile], name: str) -> Profile:
    titles = [table.header[at].strip() for at in locate(table.name, table.header, [name]).values()]
    if found := next((column for column in columns if column.title in titles), None):
        return found
    advice = suggest(name, (column.name for column in columns))
    raise InputError(f"--choice: {table.name} has no column {name}. {advice}")


def _choice(table: Table, columns: Sequence[Profile]) -> tuple[Profile, str]:
    """The likeliest column, and why."""
    fits = [c for c in columns if len(c.levels) > 1 and c.is_discrete and not c.is_counter]
    telling = vocabulary.CHOICE | vocabulary.COUNT
    fits = [c for c in fits if c.says(telling) or not vocabulary.is_id(c.words)]
    named = [c for c in fits if c.says(vocabulary.CHOICE) and not c.says(vocabulary.CASE)]
    named.sort(key=lambda column: (len(column.words), len(column.levels)))
    hinted = [c for c in fits if c.words and c.words[-1] in vocabulary.OUTCOME]
    for column in dict.fromkeys(hinted + [c for c in fits if c.text_share == 1]):
        if not named and families.group(columns, column.levels):
            return column, "its values are in other columns' names"
    for column in named or dict.fromkeys(hinted + fits):
        others = [other for other in columns if other is not column]
        cases = long.find_cases(column, others)
        # A dummy for one alternative also marks a row of each case, but always the same row.
        if cases and (named or long.find_alternative(cases, others)):
            return column, "it says what each case chose"
    # choice_car, beside choice_bus, is not the choice.
    if named and sum(len(other.words) == len(named[0].words) > 1 for other in named) < 2:
        return named[0], "from its name"
    numbered = [c for c in fits if len(fits) < 200 and families.are_named_after(columns, c)]
    if not named and len(likely := hinted or numbered or fits) == 1:
        return likely[0], "CHECK: no other column is likelier"
    could = f"It could be {listing(c.name for c in fits)}." if fits else "None holds a few codes."
    raise InputError(
        f"{table.name}: cannot tell which column holds the choice. {could} Name it with --choice: "
        "one column with the chosen alternative's code or, in long data, 1 on the chosen row or "
        "the number who took each row."
    )


def _name_variables(draft: Draft) -> None:
    used = set(RESERVED_NAMES)
    for variable in draft.variables:
        parts = (word if word.isdecimal() else f"_{word}" for word in variable.words)
        variable.name = unused_name("".join(parts).lstrip("_")[:60] or "variable", used)
        used.add(variable.name)
