"""The tables of `check`."""

from collections.abc import Iterator

from nnlogit_cli.analysis.ranges import Range
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.report.largest import largest
from nnlogit_cli.report.table import Column, Table, column, figure, percent, tabulate, whole
from nnlogit_cli.report.tables.models import reference_notes, zero_notes
from nnlogit_cli.study.commands.check import CheckResult, Count
from nnlogit_cli.study.results.header import Header
from nnlogit_cli.text import listing, plural


def tables(result: CheckResult) -> Iterator[Table]:
    counts: list[Column[Count]] = [
        column("alternative", lambda row: row.name),
        column("code", lambda row: row.code),
        column("available", lambda row: row.available, whole),
        column("chosen", lambda row: row.chosen, whole),
        ("share", lambda row: percent(row.chosen / result.n)),
    ]
    shown, notes = largest(result.counts, lambda row: row.name, lambda row: row.chosen)
    keys = 1 + any(row.code is not None for row in shown)
    yield tabulate(
        "counts", f"Choices in {result.n:,} cases", shown, counts, keys=keys, notes=notes
    )
    yield variables(result.ranges, result.header)
    for model in result.models:
        notes = equations(model.utilities) + model.structure
        notes += reference_notes(model.references)
        if model.not_estimable:
            notes.append(f"Rare levels that are not estimable: {listing(model.not_estimable)}.")
        yield Table("utilities", f"Model {model.name}", notes=notes)
    if result.giveaways:
        notes = [giveaway.reason for giveaway in result.giveaways]
        notes.append(
            "A model can read the choice from such a column. Use what was known before it."
        )
        yield Table("giveaways", "Columns that give the choice away", notes=notes)
    count = len(result.header.problems)
    none = "No other problems found" if result.giveaways else "No problems found"
    yield Table("problems", f"{plural(count, 'problem')} found" if count else none)


def variables(ranges: list[Range], header: Header) -> Table:
    columns: list[Column[Range]] = [
        column("variable", lambda row: row.variable),
        column("of", lambda row: row.alternative),
        column("low", lambda row: row.low, figure),
        column("mean", lambda row: row.mean, figure),
        column("high", lambda row: row.high, figure),
    ]
    zeros = list(zero_notes(header.left_at_zero))
    notes = [" ".join(zeros)] * bool(zeros)
    return tabulate("ranges", "Variables, where available", ranges, columns, keys=2, notes=notes)


def equations(utilities: dict[str, str]) -> list[str]:
    lines = [f"V({name}) = {text}" if name else text for name, text in utilities.items()]
    if len(lines) > MANY:
        lines[2:] = [f"The JSON of `check` has those of the other {len(lines) - 2:,} alternatives."]
    return lines
