"""Drafts a spec from a table. The choice column is found first, since the layout follows."""

from collections.abc import Sequence

from nnlogit_cli.drafting import availability, families, long, markets, roles, vocabulary, wide
from nnlogit_cli.drafting.columns import MOST_LEVELS, Profile, prepared
from nnlogit_cli.drafting.draft import Draft, Guess
from nnlogit_cli.drafting.screening import screen
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.table import Table, locate
from nnlogit_cli.spec.checks.consistency import RESERVED_NAMES
from nnlogit_cli.spec.checks.unlabelled import has_placeholder
from nnlogit_cli.text import listing, suggest, unused_name


def guess(table: Table, named_choice: str | None = None) -> Draft:
    """Return a draft for the table. `named_choice` is the column that --choice gives."""
    table = prepared(table)
    # A spec cannot name a column whose title holds a backtick, {alt} or {code}.
    titles = [t for t in table.cells if "`" not in t and not has_placeholder(t)]
    columns = [Profile(table, title) for title in titles]
    if named_choice:
        draft = _draft(columns, _column_named(table, columns, named_choice), reason="")
    else:
        has_plain_choice = any(c.says(vocabulary.CHOICE) and len(c.words) == 1 for c in columns)
        ranked = None if has_plain_choice else wide.guess_ranks(columns)
        draft = ranked or _draft(columns, *_guess_choice(table, columns))
    if table.missing:  # the codes, such as -999, that `prepared` took for missing values
        draft.data["missing"] = Guess(table.missing, "no other value there is negative")
    if unusable := {title.strip() for title in table.header} - {*titles, ""}:
        draft.doubts.append(f"rename these columns to use them: {listing(sorted(unusable))}")
    availability.find(draft)
    roles.take(draft)
    _name_variables(draft)
    screen(draft)
    markets.take(draft, columns)
    return draft


def _draft(columns: Sequence[Profile], choice: Profile, reason: str) -> Draft:
    """Draft long data if `choice` groups the rows into cases, or else wide data.

    `reason` says why that column was taken for the choice. It is empty if the user named it.
    """
    others = [column for column in columns if column is not choice]
    if cases := long.find_cases(choice, others, told=not reason):
        draft = long.guess_long(choice, cases, others)
    elif len(choice.levels) < 2:  # a column with too many values has no levels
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


def _column_named(table: Table, columns: Sequence[Profile], name: str) -> Profile:
    titles = [table.header[at].strip() for at in locate(table.name, table.header, [name]).values()]
    if match := next((column for column in columns if column.title in titles), None):
        return match
    advice = suggest(name, (column.name for column in columns))
    raise InputError(f"--choice: {table.name} has no column {name}. {advice}")


def _guess_choice(table: Table, columns: Sequence[Profile]) -> tuple[Profile, str]:
    """Return the column that is likeliest to hold the choice, and the reason."""
    coded = [c for c in columns if len(c.levels) > 1 and c.is_discrete and not c.is_counter]
    choice_or_count = vocabulary.CHOICE | vocabulary.COUNT
    candidates = [c for c in coded if c.says(choice_or_count) or not vocabulary.is_id(c.words)]
    # A name such as `chosen` is strong evidence, and one such as `travel_mode` is a hint.
    named = [c for c in candidates if c.says(vocabulary.CHOICE) and not c.says(vocabulary.CASE)]
    named.sort(key=lambda column: (len(column.words), len(column.levels)))
    hinted = [c for c in candidates if c.words and c.words[-1] in vocabulary.OUTCOME]
    if not named:
        all_text = [c for c in candidates if c.text_share == 1]
        for column in dict.fromkeys(hinted + all_text):
            if families.group(columns, column.levels):
                return column, "its values are in other columns' names"
    for column in named or dict.fromkeys(hinted + candidates):
        others = [other for other in columns if other is not column]
        cases = long.find_cases(column, others)
        # A dummy for one alternative also marks a row of each case, but always the same row.
        if cases and (named or long.find_alternative(cases, others)):
            return column, "it says what each case chose"
    if named:
        # choice_car, beside choice_bus, is not the choice.
        word_count = len(named[0].words)
        has_sibling = word_count > 1 and any(len(c.words) == word_count for c in named[1:])
        if not has_sibling:
            return named[0], "from its name"
    else:
        # Each candidate is tried against all the columns, which is slow if there are very many.
        few = candidates if len(candidates) < 200 else []
        likely = hinted or [c for c in few if families.are_named_after(columns, c)] or candidates
        if len(likely) == 1:
            return likely[0], "CHECK: no other column is likelier"
    names = [column.name for column in candidates]
    could = f"It could be {listing(names)}." if names else "None holds a few codes."
    raise InputError(
        f"{table.name}: cannot tell which column holds the choice. {could} Name it with --choice: "
        "one column with the chosen alternative's code or, in long data, 1 on the chosen row or "
        "the number who took each row."
    )


def _name_variables(draft: Draft) -> None:
    """Give each variable a distinct name in snake case, with no underscore before a number."""
    used = set(RESERVED_NAMES)
    for variable in draft.variables:
        parts = (word if word.isdecimal() else f"_{word}" for word in variable.words)
        variable.name = unused_name("".join(parts).lstrip("_")[:60] or "variable", used)
        used.add(variable.name)
