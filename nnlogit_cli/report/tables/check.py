"""The tables of `check`."""

from collections.abc import Iterator

from nnlogit_cli.analysis.ranges import Range
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.report.largest import keep_largest
from nnlogit_cli.report.number_formats import integer, percent, significant
from nnlogit_cli.report.table import Column, Table, as_one_note, column, tabulate
from nnlogit_cli.report.tables.models import reference_notes, zero_notes
from nnlogit_cli.study.commands.check import CheckResult, Count
from nnlogit_cli.study.results.header import Header
from nnlogit_cli.text import listing, plural


def tables(result: CheckResult) -> Iterator[Table]:
    """Yield the counts of choices, the variables' ranges, each model's utilities, and problems."""
    yield _counts_table(result)
    yield ranges_table(result.ranges, result.header)
    for model in result.models:
        notes = utility_equations(model.utilities) + model.structure
        notes += reference_notes(model.references)
        if model.not_estimable:
            notes.append(f"Rare levels that are not estimable: {listing(model.not_estimable)}.")
        yield Table("utilities", f"Model {model.name}", notes=notes)
    if result.giveaways:
        notes = [leak.reason for leak in result.giveaways]
        notes.append(
            "A model can read the choice from such a column. Use what was known before it."
        )
        yield Table("giveaways", "Columns that give the choice away", notes=notes)
    if result.markets:
        yield Table("markets", "Markets", notes=[result.markets])
    if problems := result.header.problems:
        yield Table("problems", f"{plural(len(problems), 'problem')} found")
    elif result.giveaways:
        yield Table("problems", "No other problems found")
    else:
        yield Table("problems", "No problems found")


def _counts_table(result: CheckResult) -> Table:
    columns: list[Column[Count]] = [
        column("alternative", lambda row: row.name),
        column("code", lambda row: row.code),
        column("available", lambda row: row.available, integer),
        column("chosen", lambda row: row.chosen, integer),
        ("share", lambda row: percent(row.chosen / result.n)),
    ]
    shown, notes = keep_largest(result.counts, lambda row: row.name, lambda row: row.chosen)
    has_codes = any(row.code is not None for row in shown)
    title = f"Choices in {result.n:,} cases"
    return tabulate("counts", title, shown, columns, keys=2 if has_codes else 1, notes=notes)


def ranges_table(ranges: list[Range], header: Header) -> Table:
    """Return the table of each variable's least, mean and greatest value."""
    columns: list[Column[Range]] = [
        column("variable", lambda row: row.variable),
        column("of", lambda row: row.alternative),
        column("low", lambda row: row.low, significant),
        column("mean", lambda row: row.mean, significant),
        column("high", lambda row: row.high, significant),
    ]
    notes = as_one_note(zero_notes(header.left_at_zero))
    return tabulate("ranges", "Variables, where available", ranges, columns, keys=2, notes=notes)


def utility_equations(utilities: dict[str, str]) -> list[str]:
    """Return a line for each alternative's utility, or for only the first two of many."""
    lines = [f"V({name}) = {text}" if name else text for name, text in utilities.items()]
    if len(lines) > MANY_ALTERNATIVES:
        lines[2:] = [f"The JSON of `check` has those of the other {len(lines) - 2:,} alternatives."]
    return lines
