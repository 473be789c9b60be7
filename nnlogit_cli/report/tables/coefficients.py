"""The tables of coefficients, odds ratios and the distributions of random coefficients."""

from collections.abc import Iterator
from dataclasses import replace

from nnlogit_cli.analysis.coefficients import Coefficient, is_identified
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.odds_ratios import OddsRatio
from nnlogit_cli.analysis.random_coefficients import Taste
from nnlogit_cli.report.number_formats import (
    BLANK,
    fixed_point,
    integer,
    interval,
    p_value,
    percent,
    significant,
)
from nnlogit_cli.report.table import Column, Table, as_one_note, column, tabulate
from nnlogit_cli.report.tables.models import not_estimable_notes, reference_notes
from nnlogit_cli.text import listing


def _estimate_cell(coefficient: Coefficient) -> str:
    return significant(coefficient.estimate) if coefficient.estimable else "not estimable"


def _reason_for_no_error(coefficient: Coefficient) -> str:
    if coefficient.fixed:
        return "fixed"
    return "at bound" if coefficient.at_bound else ""


def _interval_cell(coefficient: Coefficient) -> str:
    text = interval(coefficient.low, coefficient.high, significant, 3)
    return "unbounded" if coefficient.interval and text == BLANK else text


def estimate_and_error(coefficient: Coefficient) -> tuple[str, str]:
    """Return two cells to stand one above the other: the estimate, and its error in brackets."""
    error = _reason_for_no_error(coefficient)
    if not error and coefficient.se:
        error = significant(coefficient.se, 3)
    return _estimate_cell(coefficient), f"({error})" if error else ""


def coefficients_table(
    model: ModelResult, coefficients: list[Coefficient], notes: list[str]
) -> Table:
    """Return the table of these coefficients of a model, with `notes` among its own."""
    bootstrap_methods = sorted(
        {c.interval for c in coefficients if c.interval and c.interval != "Wald"}
    )
    # A search for terms flatters their p-values and Wald intervals, so those are not shown.
    is_searched = any(c.found_in_folds is not None for c in coefficients)
    columns: list[Column[Coefficient]] = [
        column("coefficient", lambda c: c.name),
        ("estimate", _estimate_cell),
        ("error", lambda c: _reason_for_no_error(c) or significant(c.se, 3)),
        column("t", lambda c: c.t, fixed_point, 2),
    ]
    if not is_searched:
        columns.append(column("p", lambda c: c.p_value, p_value))
    columns.append(column("t against 1", lambda c: c.t_against_1, fixed_point, 2))
    if bootstrap_methods or not is_searched:
        columns.append(("95% interval", _interval_cell))
    sentences = [*_error_notes(model, coefficients, bootstrap_methods), *notes]
    if is_searched:
        columns.append(column("folds", lambda c: c.found_in_folds, percent, 0))
        sentences.append("Folds: those whose own search found such a term.")
    title = f"{model.name}: coefficients"
    notes = [*as_one_note(sentences), *not_estimable_notes([model])]
    return tabulate("coefficients", title, coefficients, columns, notes=notes)


def _error_notes(
    model: ModelResult, coefficients: list[Coefficient], bootstrap_methods: list[str]
) -> Iterator[str]:
    if model.errors:
        yield f"Errors are {model.error_description}."
    if bootstrap_methods:
        yield f"Intervals: {listing(bootstrap_methods)}."
    if any(c.at_bound for c in coefficients):
        yield "One at a bound has no error, and the others' errors take it as fixed there."
    yield from model.kernel_notes or ()
    if any(is_identified(c) and not (c.se or c.interval) for c in coefficients):
        yield "This model has no standard errors. For intervals: --bootstrap."


def odds_ratios_table(rows: list[OddsRatio]) -> Table:
    """Return the table of odds ratios, with their intervals and p-values."""
    columns: list[Column[OddsRatio]] = [
        ("model", lambda row: f"{row.model} {row.segment}" if row.segment else row.model),
        column("coefficient", lambda row: row.name),
        column("odds ratio", lambda row: row.odds_ratio, significant),
        ("95% interval", lambda row: interval(row.low, row.high, significant)),
        column("p", lambda row: row.p_value, p_value),
    ]
    notes = [
        "What one unit more of its term multiplies the odds by: of that alternative against one "
        "that lacks the term or, in an ordered model, of the higher levels against the lower."
    ]
    return tabulate("odds_ratios", "Odds ratios", rows, columns, keys=2, notes=notes)


def random_coefficients_table(model_name: str, rows: list[Taste]) -> Table:
    """Return the table of each random coefficient's distribution in the population."""
    columns: list[Column[Taste]] = [
        column("coefficient", lambda row: row.name),
        ("distribution", lambda row: row.distribution.replace("_", " ")),
        column("mean", lambda row: row.mean, significant),
        column("error", lambda row: row.mean_se, significant, 3),
        column("sd", lambda row: row.sd, significant),
        column("median", lambda row: row.median, significant),
        column("above 0", lambda row: row.share_positive, percent),
    ]
    notes = []
    if any("lognormal" in row.distribution for row in rows):
        notes.append("The table of coefficients gives a lognormal's mean and sd on the log scale.")
    notes.append("Each respondent's conditional means: --table conditional_means.")
    title = f"{model_name}: tastes in the population"
    return tabulate("tastes", title, rows, columns, keys=2, notes=as_one_note(notes))


def correlations_table(model: ModelResult) -> Table:
    """Return the lower triangle of the random coefficients' correlations, with errors beneath."""
    by_name = {coefficient.name: coefficient for coefficient in model.coefficients}
    tastes = [taste.name for taste in model.tastes or ()]
    cells = {
        (row, other): by_name[name]
        for row in tastes
        for other in tastes
        if (name := f"corr[{other},{row}]") in by_name
    }
    headings = [name for name in tastes if any(other == name for _, other in cells)]
    rows = []
    for name in dict.fromkeys(row for row, _ in cells):
        of_row = [cells.get((name, other)) for other in headings]
        rows.append([name, *(fixed_point(c.estimate, 2) if c else "" for c in of_row)])
        errors = [c and (_reason_for_no_error(c) or fixed_point(c.se, 2)) for c in of_row]
        rows.append(["", *(f"({error})" if error else "" for error in errors)])
    note = "Standard errors are in brackets."
    if _lognormals(model):
        note += " A lognormal's correlations are those of its log."
    title = f"{model.name}: correlations of the random coefficients"
    return Table("correlations", title, ["", *headings], rows, [note])


def bootstrap_table(models: list[ModelResult]) -> Table:
    """Return the coefficients' bootstrap intervals, for use where no other table shows them."""
    rows = [
        (model, coefficient)
        for model in models
        for coefficient in model.coefficients
        if coefficient.interval not in (None, "Wald")
    ]
    columns: list[Column[tuple[ModelResult, Coefficient]]] = [
        ("model", lambda row: row[0].label),
        ("coefficient", lambda row: row[1].name),
        ("estimate", lambda row: _estimate_cell(row[1])),
        ("95% interval", lambda row: _interval_cell(row[1])),
    ]
    return tabulate("intervals", "Coefficients with bootstrap intervals", rows, columns, keys=2)


def side_by_side_if_several(models: list[ModelResult]) -> Iterator[Table]:
    """Yield the coefficients side by side, if several models without classes can be compared."""
    comparable = [model for model in models if model.is_comparable and not model.classes]
    if len(comparable) > 1:
        yield side_by_side_table("Coefficients side by side", comparable)


def side_by_side_table(title: str, models: list[ModelResult]) -> Table:
    """Return a column for each model, with errors under estimates, as Hensher & Ton's Table 6."""
    models = [model for model in models if model.coefficients]
    by_model = [_coefficients_on_utility_scale(model) for model in models]
    rows: list[list[str]] = []
    for name in dict.fromkeys(name for coefficients in by_model for name in coefficients):
        cells = [
            estimate_and_error(coefficients[name]) if name in coefficients else ("", "")
            for coefficients in by_model
        ]
        rows.append([name, *(estimate for estimate, _ in cells)])
        rows.append(["", *(error for _, error in cells)])
    statistics: list[Column[ModelResult]] = [
        column("errors", lambda m: m.error_description if m.markets else m.errors),
        column("N", lambda m: m.n, integer),
        column("log-likelihood", lambda m: m.log_likelihood, fixed_point, 2),
        column("adjusted rho2", lambda m: m.adjusted_rho2, fixed_point, 3),
    ]
    if any(model.normalisation for model in models):
        statistics.append(column("normalisation", lambda m: m.normalisation))
    footer = [[label, *map(cell_of, models)] for label, cell_of in statistics]
    notes = ["Standard errors are in brackets."]
    if any(_lognormals(model) for model in models):
        notes.append("A lognormal's mean and sd are its own here, not those of its log.")
    notes += _merged_reference_notes(models)
    if inconsistent := [model.label for model in models if not model.utility_maximising]:
        notes.append(f"Not consistent with utility maximisation: {listing(inconsistent)}.")
    header = ["coefficient", *(model.segment or model.name for model in models)]
    return Table(
        "side_by_side", title, header, rows + footer, as_one_note(notes), rules=[len(rows)]
    )


def _lognormals(model: ModelResult) -> list[Taste]:
    return [row for row in model.tastes or () if "lognormal" in row.distribution]


def _coefficients_on_utility_scale(model: ModelResult) -> dict[str, Coefficient]:
    """Return the coefficients by name, with each lognormal's own mean and sd, not its log's."""
    by_name = {coefficient.name: coefficient for coefficient in model.coefficients}
    for lognormal in _lognormals(model):
        name = lognormal.name
        sd_name = f"sd[{name}]"
        by_name[name] = replace(by_name[name], estimate=lognormal.mean, se=lognormal.mean_se)
        by_name[sd_name] = replace(by_name[sd_name], estimate=lognormal.sd, se=lognormal.sd_se)
    return by_name


def _merged_reference_notes(models: list[ModelResult]) -> Iterator[str]:
    """Yield the notes on reference levels, once for all the models that have the same ones."""
    labels_by_note: dict[str, list[str]] = {}
    for model in models:
        if note := " ".join(reference_notes(model.references)):
            labels_by_note.setdefault(note, []).append(model.segment or model.name)
    for note, labels in labels_by_note.items():
        if len(labels) == len(models):
            yield note
        else:
            yield f"In {listing(labels)}: {note[0].lower()}{note[1:]}"
