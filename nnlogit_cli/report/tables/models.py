"""The tables and notes about fitted models that several commands share."""

from collections.abc import Iterator, Mapping

from nnlogit_cli.analysis.fit_statistics import Success, SuccessRow
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.reference_levels import ReferenceLevel
from nnlogit_cli.report.largest import keep_largest
from nnlogit_cli.report.number_formats import (
    BLANK,
    fixed_point,
    integer,
    percent,
    percentage_points,
    signed,
)
from nnlogit_cli.report.table import Column, Table, column, tabulate
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing

_MAX_MATRIX_ALTERNATIVES = 12  # with more, a column for each makes a success table too wide
_MAX_NAMES_LISTED = 40  # in notes that readers need in full, so more than `listing` usually shows

# The margins of a prediction success table.
_OBSERVED_MARGINS: list[Column[SuccessRow]] = [
    column("observed count", lambda row: row.observed_count, fixed_point, 1),
    column("observed share", lambda row: row.observed_share, percent),
]
_PREDICTED_MARGINS: list[Column[SuccessRow]] = [
    column("predicted count", lambda row: row.predicted_count, fixed_point, 1),
    column("predicted share", lambda row: row.predicted_share, percent),
    column("proportion correct", lambda row: row.proportion, percent),
    column("success index", lambda row: row.index, signed, 3),
    column("predicted less observed", lambda row: row.share_error, percentage_points),
]


def fit_statistics_tables(result: FitResult) -> Iterator[Table]:
    """Yield the models' goodness of fit, which extends Table 1 of Nakayama, Takayama & Yamashita.

    With segments, each model has a table of its own, with a row for each segment.
    """
    models = result.models
    if not result.header.by:
        yield _fit_statistics_table(result, f"Fit to {models[0].n:,} cases", models)
        return
    for name in dict.fromkeys(model.name for model in models):
        segments = [model for model in models if model.name == name]
        yield _fit_statistics_table(result, f"{name}: fit by segment", segments)


def _fit_statistics_table(result: FitResult, title: str, models: list[ModelResult]) -> Table:
    best = result.best

    def label(model: ModelResult) -> str:
        text = model.segment or model.name
        if model.name == best:
            text += " *"
        if not model.converged:
            text += " !"
        return text

    columns: list[Column[ModelResult]]
    if result.header.by:
        columns = [
            ("segment", label),
            column("N", lambda m: m.n, integer),
            column("effective N", lambda m: m.effective_n, integer),
        ]
    else:
        columns = [("model", label)]
    columns += [
        column("nodes", lambda m: m.nodes),
        column("k", lambda m: m.parameters),
        column("L0", lambda m: m.null_log_likelihood, fixed_point, 1),
        column("L", lambda m: m.log_likelihood, fixed_point, 1),
        column("rho2", lambda m: m.rho2, fixed_point, 3),
        column("adj. rho2", lambda m: m.adjusted_rho2, fixed_point, 3),
        column("AIC", lambda m: m.aic, fixed_point, 1),
        column("BIC", lambda m: m.bic, fixed_point, 1),
        column("hit ratio", lambda m: m.hit_ratio, percent),
        column("held-out loss", lambda m: m.held_out and m.held_out.log_loss, fixed_point, 4),
    ]
    notes = list(_fit_statistics_notes(result, models))
    best_row = next((index for index, model in enumerate(models) if model.name == best), None)
    return tabulate("models", title, models, columns, notes=notes, marked=best_row)


def _fit_statistics_notes(result: FitResult, models: list[ModelResult]) -> Iterator[str]:
    legend = "k: parameters. L: log-likelihood; L0: that of equal shares."
    yield f"{legend} *: the best." if result.best else legend
    if any(model.weighted for model in models):
        weighting = "The fit is weighted by data.weight"
        if not result.header.by and models[0].effective_n:  # segments have a column for it
            weighting += f", and its effective sample is {models[0].effective_n:,.0f} cases"
        yield f"{weighting}. AIC, BIC and adj. rho2 allow for that."
    for model in models:
        if model.panel_log_likelihood and model.respondents and model.converged:
            yield (
                f"{model.label}: L is of whole panels. "
                f"Choice by choice, L is {model.choice_log_likelihood:.1f}."
            )
    if failed := [model.label for model in models if not model.converged]:
        yield (
            f"!: No estimate, or not converged: {listing(failed)}. Any figures are where the "
            "search stopped."
        )
    for note in dict.fromkeys(note for model in models for note in model.notes):
        labels = [model.label for model in models if note in model.notes]
        yield f"{listing(labels, len(models))}: {note}"


def success_table(title: str, success: Success) -> Table:
    """Return a prediction success table, as in Hensher & Ton's Appendix A.

    With many alternatives, it shows only the margins.
    """
    alternatives = success.alternatives
    if len(alternatives) > _MAX_MATRIX_ALTERNATIVES or not success.cells:
        return _success_margins_table(title, success)
    rows = []
    for alternative, counts in zip(alternatives, success.cells, strict=True):
        cells = [fixed_point(count, 1) for count in counts]
        margins = [cell_of(alternative) for _, cell_of in _OBSERVED_MARGINS]
        rows.append([alternative.name, *cells, *margins])
    totals = [  # one for each of `_PREDICTED_MARGINS`
        fixed_point(sum(row.observed_count for row in alternatives), 1),
        "100.0%",
        percent(success.proportion),
        signed(success.index, 3),
        "",
    ]
    for (label, cell_of), total in zip(_PREDICTED_MARGINS, totals, strict=True):
        rows.append([label, *map(cell_of, alternatives), total, ""])
    header = ["observed \\ predicted", *(row.name for row in alternatives), "total", "share"]
    notes = [f"Cells are {success.cells_are}; predicted less observed share is in points."]
    return Table("success", title, header, rows, notes, rules=[len(alternatives)])


def _success_margins_table(title: str, success: Success) -> Table:
    shown, notes = keep_largest(
        success.alternatives, lambda row: row.name, lambda row: row.observed_count
    )
    overall = f"Overall: {percent(success.proportion)} correct, index {signed(success.index, 3)}."
    if success.cells:
        notes.append(f"{overall} JSON and CSV have the cells.")
    else:
        notes.append(f"{overall} For a table by brand or region: data.group.")
    if not shown:
        return Table("success", title, notes=notes)
    columns: list[Column[SuccessRow]] = [
        column("alternative", lambda row: row.name),
        *_OBSERVED_MARGINS,
        *_PREDICTED_MARGINS,
    ]
    return tabulate("success", title, shown, columns, notes=notes)


def wrong_sign_cell(model: ModelResult) -> str:
    """Format the share of cases with a wrong sign, without ever rounding it to 0."""
    share = model.sign_violations
    if share is None or not model.sign_violations_by_attribute:
        return BLANK
    return "<0.1%" if 0 < share < 0.0005 else percent(share)


def reference_notes(references: list[ReferenceLevel] | None) -> Iterator[str]:
    """Yield sentences on the reference levels of a model's categorical variables."""
    if not references:
        return
    names = [reference.name for reference in references]
    label = "Reference levels" if len(names) > 1 else "Reference level"
    yield f"{label}: {listing(names, _MAX_NAMES_LISTED)}."
    if effects_coded := [r.variable for r in references if r.coding == "effects"]:
        yield f"In {listing(effects_coded)}, the reference's effect is minus the sum of the others."
    if sample_dependent := [r.variable for r in references if r.depends_on_sample]:
        yield (
            f"For {listing(sample_dependent)} that is this sample's most frequent level, and "
            "another would change this model. State one, with category(..., base=)."
        )


def zero_notes(left_at_zero: Mapping[str, list[str]]) -> Iterator[str]:
    """Say which attributes are 0 for which alternatives, grouping those that have the same ones."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for attribute, alternatives in left_at_zero.items():
        groups.setdefault(tuple(alternatives), []).append(attribute)
    for lacking, attributes in groups.items():
        verb = "are" if len(attributes) > 1 else "is"
        yield f"{listing(attributes, _MAX_NAMES_LISTED)} {verb} 0 for {listing(lacking)}."


def not_estimable_notes(models: list[ModelResult]) -> Iterator[str]:
    """Name the coefficients that only a weak penalty keeps finite, in the fit or in some fold."""
    for model in models:
        in_fit = [c.name for c in model.coefficients if not c.estimable]
        in_folds = model.held_out.not_estimable if model.held_out else []
        for names, where in ((in_fit, ""), (in_folds, " in some fold")):
            if names:
                yield (
                    f"{model.label}: not estimable{where}, and held finite by a weak penalty: "
                    f"{listing(names)}."
                )
