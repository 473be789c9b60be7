"""The tables of part-worths, importance, MaxDiff items and flagged respondents."""

from collections.abc import Iterator

from nnlogit_cli.analysis.conjoint.importance import Importance, PartWorth
from nnlogit_cli.analysis.conjoint.items import ItemScore
from nnlogit_cli.analysis.model_result import ModelResult, ScreenedFigure
from nnlogit_cli.report.number_formats import BLANK, fixed_point, interval, percent, significant
from nnlogit_cli.report.table import Column, Table, column, pivot, tabulate

_IMPORTANCE_NOTE = (
    "The range of its part-worths over the values in the data, as a share of all ranges, taken for "
    "each person and then averaged."
)


def _by_heading(models: list[ModelResult]) -> Iterator[tuple[str, Importance]]:
    """Yield each attribute of each model, and of each of its classes, with a column's heading."""
    for model in models:
        for attribute in [*(model.importance or ()), *(model.class_importance or ())]:
            yield " ".join(filter(None, [model.label, attribute.latent_class])), attribute


def importance_table(models: list[ModelResult]) -> Table:
    """Return a column for each model and class, with any intervals under the shares."""
    pairs = list(_by_heading(models))
    cells = [(heading, a.name, "", percent(a.share)) for heading, a in pairs]
    cells += [
        (heading, a.name, "interval", f"({interval(a.low, a.high, _points)})")
        for heading, a in pairs
        if a.low is not None
    ]
    order = list(dict.fromkeys(a.name for _, a in pairs))
    cells.sort(key=lambda cell: order.index(cell[1]))
    headings, rows = pivot(cells, lambda c: c[1:3], lambda c: c[0], lambda c: c[3])
    rows = [
        ["", *("" if cell == BLANK else cell for cell in values)]
        if is_interval
        else [name, *values]
        for name, is_interval, *values in rows
    ]
    note = _IMPORTANCE_NOTE + (" In brackets: 95% intervals." if len(cells) > len(pairs) else "")
    return Table(
        "importance", "Importance of each attribute", ["attribute", *headings], rows, [note]
    )


def _points(share: float) -> str:
    return fixed_point(100 * share, 1)


def part_worth_tables(models: list[ModelResult]) -> Iterator[Table]:
    """Yield the mean part-worths of each model, and of each of its classes."""
    by_heading: dict[str, list[tuple[str, PartWorth]]] = {}
    for heading, attribute in _by_heading(models):
        worths = [(attribute.name, worth) for worth in attribute.part_worths]
        by_heading.setdefault(heading, []).extend(worths)
    columns: list[Column[tuple[str, PartWorth]]] = [
        ("attribute", lambda row: row[0]),
        ("level", lambda row: row[1].label),
        column("part-worth", lambda row: row[1].utility, fixed_point, 3),
        ("95% interval", lambda row: interval(row[1].low, row[1].high, fixed_point, 3)),
    ]
    notes = ["Each is the mean utility against the reference level, or the least value."]
    for heading, rows in by_heading.items():
        yield tabulate("part_worths", f"{heading}: part-worths", rows, columns, keys=2, notes=notes)


def item_tables(models: list[ModelResult]) -> Iterator[Table]:
    columns: list[Column[ItemScore]] = [
        column("item", lambda row: row.item),
        column("shown", lambda row: f"{row.shown:,}"),
        column("best", lambda row: f"{row.best:,}"),
        column("worst", lambda row: f"{row.worst:,}"),
        column("score", lambda row: row.score, fixed_point, 1),
        ("95% interval", lambda row: interval(row.low, row.high, fixed_point, 1)),
    ]
    notes = [
        "Each person's scores add up to 100, in proportion to the chance that the item is the best "
        "among average ones. They do not depend on which item the utilities are measured against."
    ]
    for model in models:
        yield tabulate("items", f"{model.label}: items", model.items or (), columns, notes=notes)


def flags_table(models: list[ModelResult]) -> Table:
    """Return how many respondents each model flags, and how well it fits them."""
    rows = [model for model in models if model.flags]
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.label),
        column("flagged", lambda m: m.flags and f"{m.flags.flagged:,} of {m.respondents:,}"),
        column("one position", lambda m: m.flags and m.flags.one_position),
        column("opt-out", lambda m: m.flags and m.flags.opt_out),
        column("chance", lambda m: m.flags and m.flags.chance),
        column("root likelihood", lambda m: m.flags and m.flags.root_likelihood, fixed_point, 3),
    ]
    note = (
        "Flagged: those who always take one position or alternative, or always the opt-out, or "
        "whom the model fits no better than chance. They may be sincere, and all are in the fit."
    )
    if rows and rows[0].flags:
        note += (
            f" Equal shares have a root likelihood of {rows[0].flags.chance_root_likelihood:.3f}."
        )
    if all(model.people is None for model in rows):
        note += " For each person, and a fit without these: fit --people."
    else:
        note += " Each person: --table people, person_part_worths or person_items."
    return tabulate("flags", "Respondents", rows, columns, notes=[note])


def without_flagged_tables(models: list[ModelResult]) -> Iterator[Table]:
    def change(row: ScreenedFigure) -> float | None:
        has_both = row.se and row.without_flagged is not None
        return (row.without_flagged - row.estimate) / row.se if has_both else None  # type: ignore[operator]

    columns: list[Column[ScreenedFigure]] = [
        column("figure", lambda row: row.name),
        column("everyone", lambda row: row.estimate, significant),
        column("without", lambda row: row.without_flagged, significant),
        column("change, in errors", change, fixed_point, 1),
    ]
    for model in models:
        rows = model.without_flagged or ()
        note = (
            "Leaving out those who fit worst makes coefficients larger even if all were sincere, "
            "so judge by ratios and importance. To leave them out, use data.keep."
        )
        if all(row.without_flagged is None for row in rows):
            note = "Without them, the model has no estimate."
        title = f"{model.label}: without the flagged respondents"
        yield tabulate("without_flagged", title, rows, columns, notes=[note])
