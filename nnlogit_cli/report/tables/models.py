"""Tables about fitted models that several commands share."""

from collections.abc import Iterator, Mapping

from nnlogit_cli.analysis.fit_statistics import Success, SuccessRow
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.reference_levels import ReferenceLevel
from nnlogit_cli.report.largest import largest
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    fixed,
    percent,
    points,
    signed,
    tabulate,
    whole,
)
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing

_MATRIX_ALTERNATIVES = 12


def statistics(result: FitResult) -> Iterator[Table]:
    """Table 1 of Nakayama, Takayama & Yamashita, with more. With segments, one for each model."""
    models = result.models
    if not result.header.by:
        yield _statistics(result, f"Fit to {models[0].n:,} cases", models)
    for name in dict.fromkeys(model.name for model in models if result.header.by):
        yield _statistics(result, f"{name}: fit by segment", [m for m in models if m.name == name])


def _statistics(result: FitResult, title: str, models: list[ModelResult]) -> Table:
    best = result.best
    by = result.header.by

    def named(model: ModelResult) -> str:
        marks = " *" * (model.name == best) + " !" * (not model.converged)
        return (model.segment or model.name) + marks

    sizes: list[Column[ModelResult]] = [
        column("N", lambda m: m.n, whole),
        column("effective N", lambda m: m.effective_n, whole),
    ]
    columns: list[Column[ModelResult]] = [
        ("segment" if by else "model", named),
        *(sizes if by else []),
        column("nodes", lambda m: m.nodes),
        column("k", lambda m: m.parameters),
        column("L0", lambda m: m.null_log_likelihood, fixed, 1),
        column("L", lambda m: m.log_likelihood, fixed, 1),
        column("rho2", lambda m: m.rho2, fixed, 3),
        column("adj. rho2", lambda m: m.adjusted_rho2, fixed, 3),
        column("AIC", lambda m: m.aic, fixed, 1),
        column("BIC", lambda m: m.bic, fixed, 1),
        column("hit ratio", lambda m: m.hit_ratio, percent),
        column("held-out loss", lambda m: m.held_out and m.held_out.log_loss, fixed, 4),
    ]
    notes = [
        "k: parameters. L: log-likelihood; L0: that of equal shares." + " *: the best." * bool(best)
    ]
    if any(model.weighted for model in models):
        size = None if by else models[0].effective_n
        notes.append(
            "The fit is weighted by data.weight"
            + (f", and its effective sample is {size:,.0f} cases." if size else ".")
            + " AIC, BIC and adj. rho2 allow for that."
        )
    for model in (m for m in models if m.panel_log_likelihood and m.respondents and m.converged):
        notes.append(
            f"{model.label}: L is of whole panels. "
            f"Choice by choice, L is {model.choice_log_likelihood:.1f}."
        )
    if failed := [model.label for model in models if not model.converged]:
        notes.append(
            f"!: No estimate, or not converged: {listing(failed)}. Any figures are where the "
            "search stopped."
        )
    for note in dict.fromkeys(note for model in models for note in model.notes):
        notes.append(
            f"{listing([m.label for m in models if note in m.notes], len(models))}: {note}"
        )
    marked = next((r for r, model in enumerate(models) if model.name == best), None)
    return tabulate("models", title, models, columns, notes=notes, marked=marked)


def success(title: str, table: Success) -> Table:
    """Hensher & Ton's Appendix A. With many alternatives, only its margins."""
    each, names = table.alternatives, [row.name for row in table.alternatives]
    margins: list[Column[SuccessRow]] = [
        column("predicted count", lambda row: row.predicted_count, fixed, 1),
        column("predicted share", lambda row: row.predicted_share, percent),
        column("proportion correct", lambda row: row.proportion, percent),
        column("success index", lambda row: row.index, signed, 3),
        column("predicted less observed", lambda row: row.share_error, points),
    ]
    overall = [fixed(sum(row.observed_count for row in each), 1), "100.0%"]
    overall += [percent(table.proportion), signed(table.index, 3), ""]
    notes = [f"Cells are {table.cells_are}; predicted less observed share is in points."]
    observed: list[Column[SuccessRow]] = [
        column("observed count", lambda row: row.observed_count, fixed, 1),
        column("observed share", lambda row: row.observed_share, percent),
    ]
    if len(names) > _MATRIX_ALTERNATIVES or not table.cells:
        each, notes = largest(each, lambda row: row.name, lambda row: row.observed_count)
        rest = (
            " JSON and CSV have the cells."
            if table.cells
            else " For a table by brand or region: data.group."
        )
        notes.append(f"Overall: {overall[2]} correct, index {overall[3]}.{rest}")
        if not each:
            return Table("success", title, notes=notes)
        return tabulate(
            "success",
            title,
            each,
            [column("alternative", lambda row: row.name), *observed, *margins],
            notes=notes,
        )
    rows = [
        [row.name, *(fixed(cell, 1) for cell in cells), *(cell(row) for _, cell in observed)]
        for row, cells in zip(each, table.cells, strict=True)
    ]
    rows += [
        [head, *map(cell, each), total, ""]
        for (head, cell), total in zip(margins, overall, strict=True)
    ]
    return Table(
        "success",
        title,
        ["observed \\ predicted", *names, "total", "share"],
        rows,
        notes,
        rules=[len(names)],
    )


def violations(model: ModelResult) -> str:
    """A share too small to show is still not 0."""
    share = model.sign_violations
    if share is None or not model.sign_violations_by_attribute:
        return BLANK
    return "<0.1%" if 0 < share < 0.0005 else percent(share)


def reference_notes(references: list[ReferenceLevel] | None) -> Iterator[str]:
    if not references:
        return
    names = [reference.name for reference in references]
    yield f"Reference level{'s' * (len(names) > 1)}: {listing(names, 40)}."
    if coded := [r.variable for r in references if r.coding == "effects"]:
        yield f"In {listing(coded)}, the reference's effect is minus the sum of the others."
    if unsettled := [r.variable for r in references if r.depends_on_sample]:
        yield (
            f"For {listing(unsettled)} that is this sample's most frequent level, and another "
            "would change this model. State one, with category(..., base=)."
        )


def zero_notes(left_at_zero: Mapping[str, list[str]]) -> Iterator[str]:
    """Once for the attributes that the same alternatives lack."""
    names: dict[tuple[str, ...], list[str]] = {}
    for name, others in left_at_zero.items():
        names.setdefault(tuple(others), []).append(name)
    for lacking, own in names.items():
        yield f"{listing(own, 40)} {'are' if own[1:] else 'is'} 0 for {listing(lacking)}."


def not_estimable(models: list[ModelResult]) -> Iterator[str]:
    for model in models:
        held = [c.name for c in model.coefficients if not c.estimable]
        in_folds = model.held_out.not_estimable if model.held_out else []
        for names, where in ((held, ""), (in_folds, " in some fold")):
            if names:
                yield (
                    f"{model.label}: not estimable{where}, and held finite by a weak penalty: "
                    f"{listing(names)}."
                )
