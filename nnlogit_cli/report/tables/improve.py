"""The tables of `improve`, and the steps that `compare` shows too."""

from collections.abc import Iterator
from dataclasses import replace

from nnlogit_cli.analysis.improvement.results import Improvement, Step
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.report.largest import largest
from nnlogit_cli.report.table import (
    Column,
    Table,
    column,
    fixed,
    percent,
    pivot,
    signed,
    tabulate,
)
from nnlogit_cli.report.tables import coefficients as coefficient_tables
from nnlogit_cli.report.tables import models as model_tables
from nnlogit_cli.report.tables import ratios as ratio_tables
from nnlogit_cli.study.commands.improve import ImproveResult
from nnlogit_cli.study.results.fit import FitResult


def tables(result: ImproveResult) -> Iterator[Table]:
    assert result.improvement
    found, models = result.improvement, [model for model in result.models if model.converged]
    yield steps(found, f"From {found.start} to {found.improved}")
    yield _prediction(result, found, models)
    for model in (model for model in models if model.name == found.improved and found.steps):
        notes = [*model.notes, *model_tables.reference_notes(model.references)]
        yield coefficient_tables.coefficients(
            model, model.coefficients, [*filter(None, [model.method]), *notes]
        )
    yield from ratio_tables.tables(models)
    smooth = [row for row in result.elasticities if row.elasticity is not None]
    shown, cut = largest(smooth, lambda row: row.share, lambda row: row.size)
    heads, rows = pivot(
        shown,
        lambda row: (row.column, row.share),
        lambda row: row.model,
        lambda row: fixed(row.elasticity, 2),
    )
    note = "The change in a share, in percent, when its own column rises by 1%."
    yield Table(
        "elasticities", "Own elasticities", ["column", "share", *heads], rows, [note, *cut], keys=2
    )


def steps(found: Improvement, title: str, *notes: str) -> Table:
    if not found.steps:
        return Table("steps", title, notes=["No plain term is clearly worth adding."])
    columns: list[Column[Step]] = [
        ("step", lambda step: f"{step.step}. {step.sentence}" + ":" * bool(step.term)),
        column("gain", lambda step: step.gain, signed, 1),
        column("k", lambda step: step.parameters),
        column("folds", lambda step: step.found_in_folds, percent, 0),
    ]
    said = ["Gain: in log-likelihood, on the cases that chose the term."]
    if any(step.found_in_folds is not None for step in found.steps):
        said.append("Folds: those whose own search found such a term.")
    table = tabulate("steps", title, found.steps, columns, notes=[" ".join(said), *notes])
    rows = []
    for step, row in zip(found.steps, table.rows, strict=True):
        rows += [row, [f"   {step.term}", *[""] * (len(row) - 1)]] if step.term else [row]
    return replace(table, rows=rows)


def advice(result: FitResult, found: Improvement) -> Table:
    is_tested = any(model.name == found.improved for model in result.models)
    use = "writes it into the spec" if is_tested else "tests it on unseen cases and writes it"
    note = " ".join([*_recovered(found), f"`nnlogit improve -o FILE` {use}."])
    return steps(found, f"What to write in place of {found.start or 'the linear logit'}", note)


def _recovered(found: Improvement) -> Iterator[str]:
    if found.recovered is not None and found.recovered > 1:
        yield f"On unseen cases these terms gain more than {found.network} does."
    elif found.recovered is not None and found.steps:
        share = percent(max(found.recovered, 0), 0)
        yield f"These terms recover {share} of the held-out gain of {found.network}."


def _prediction(result: FitResult, found: Improvement, models: list[ModelResult]) -> Table:
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("k", lambda m: m.parameters),
        column("log-likelihood", lambda m: m.log_likelihood, fixed, 1),
        column("BIC", lambda m: m.bic, fixed, 1),
        column("held-out log-loss", lambda m: m.held_out and m.held_out.log_loss, fixed, 4),
        ("wrong sign", model_tables.violations),
    ]
    said = list(_recovered(found))
    if found.network and found.recovered is None:
        said.append(f"{found.network} predicts no better than {found.start}.")
    if any(model.held_out for model in models):
        said.append("The search never sees the cases that it is tested on.")
    notes = [" ".join(said), result.verdict.reason if result.verdict else ""]
    return tabulate("prediction", "What it gains", models, columns, notes=[*filter(None, notes)])
