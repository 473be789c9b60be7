"""The tables of `improve`, and its steps as the advice that `compare` gives."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from nnlogit_cli.analysis.improvement.results import Improvement, Size, Step
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.report.largest import keep_largest
from nnlogit_cli.report.number_formats import fixed_point, percent, signed
from nnlogit_cli.report.table import Column, Table, as_one_note, column, pivot, tabulate
from nnlogit_cli.report.tables.answers import answers_tables
from nnlogit_cli.report.tables.coefficients import coefficients_table
from nnlogit_cli.report.tables.models import reference_notes, wrong_sign_cell
from nnlogit_cli.report.tables.ratios import ratio_tables
from nnlogit_cli.study.commands.improve import ImproveResult
from nnlogit_cli.study.results.fit import FitResult


def tables(result: ImproveResult) -> Iterator[Table]:
    """Yield the search's steps and gain, the improved coefficients, ratios and elasticities."""
    improvement = result.improvement
    assert improvement
    models = [model for model in result.models if model.converged]
    yield _steps_table(improvement, f"From {improvement.start} to {improvement.improved}")
    yield _gain_table(result, improvement, models)
    if len(result.ladder) > 1:
        yield _ladder_table(result.ladder, improvement)
    for model in models:
        if model.name == improvement.improved and improvement.steps:
            notes = [model.method] if model.method else []
            notes += [*model.notes, *reference_notes(model.references)]
            yield coefficients_table(model, model.coefficients, notes)
    yield from ratio_tables(models)
    yield _elasticities_table(result)
    yield from islice(answers_tables(result), 1)  # each model's figures are in the tables above


def advice_table(result: FitResult, improvement: Improvement) -> Table:
    """Return the steps of a search for terms, as advice on what to replace a linear logit with."""
    # Unless the improved model is among those compared, it has not been tested on unseen cases.
    is_tested = any(model.name == improvement.improved for model in result.models)
    action = "writes it into the spec" if is_tested else "tests it on unseen cases and writes it"
    note = " ".join([*_recovered_gain_notes(improvement), f"`nnlogit improve -o FILE` {action}."])
    title = f"What to write in place of {improvement.start or 'the linear logit'}"
    return _steps_table(improvement, title, note)


def _steps_table(improvement: Improvement, title: str, *notes: str) -> Table:
    """Return a row for each step of the search, with any term that it adds on a row beneath."""
    steps = improvement.steps
    if not steps:
        return Table("steps", title, notes=["No plain term is clearly worth adding."])
    columns: list[Column[Step]] = [
        ("step", _step_label),
        column("gain", lambda step: step.gain, signed, 1),
        column("k", lambda step: step.parameters),
        column("folds", lambda step: step.found_in_folds, percent, 0),
    ]
    legend = "Gain: in log-likelihood, in sample."
    if any(step.found_in_folds is not None for step in steps):
        legend += " Folds: those whose own search found such a term."
    table = tabulate("steps", title, steps, columns, notes=[legend, *notes])
    blanks = [""] * (len(table.header) - 1)
    rows = []
    for step, row in zip(steps, table.rows, strict=True):
        rows.append(row)
        if step.term:
            rows.append([f"   {step.term}", *blanks])
    return replace(table, rows=rows)


def _step_label(step: Step) -> str:
    label = f"{step.step}. {step.sentence}"
    return f"{label}:" if step.term else label


def _recovered_gain_notes(improvement: Improvement) -> Iterator[str]:
    """Say how much of a network's held-out gain over the linear logit the added terms recover."""
    if improvement.recovered is None:
        return
    if improvement.recovered > 1:
        yield f"On unseen cases these terms gain more than {improvement.network} does."
    elif improvement.steps:
        share = percent(max(improvement.recovered, 0), 0)
        yield f"These terms recover {share} of the held-out gain of {improvement.network}."


def _gain_table(result: FitResult, improvement: Improvement, models: list[ModelResult]) -> Table:
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("k", lambda m: m.parameters),
        column("log-likelihood", lambda m: m.log_likelihood, fixed_point, 1),
        column("BIC", lambda m: m.bic, fixed_point, 1),
        column("held-out log-loss", lambda m: m.held_out and m.held_out.log_loss, fixed_point, 4),
        ("wrong sign", wrong_sign_cell),
    ]
    sentences = list(_recovered_gain_notes(improvement))
    if improvement.network and improvement.recovered is None:
        sentences.append(f"{improvement.network} predicts no better than {improvement.start}.")
    if any(model.held_out for model in models):
        sentences.append("The search never sees the cases that it is tested on.")
    notes = as_one_note(sentences)
    if result.verdict and result.verdict.reason:
        notes.append(result.verdict.reason)
    return tabulate("prediction", "What it gains", models, columns, notes=notes)


def _ladder_table(sizes: list[Size], improvement: Improvement) -> Table:
    columns: list[Column[Size]] = [
        (
            "model",
            lambda s: improvement.improved if s.is_written else f"--terms {s.terms}",
        ),
        column("k", lambda size: size.parameters),
        column("gain", lambda size: size.gain, signed, 1),
        column("held-out log-loss", lambda size: size.held_out_log_loss, fixed_point, 4),
    ]
    note = f"Gain: in log-likelihood over {improvement.start}, in sample."
    return tabulate("ladder", "Smaller and larger models", sizes, columns, notes=[note])


def _elasticities_table(result: ImproveResult) -> Table:
    """Return each model's direct elasticities, for the largest alternatives if there are many."""
    continuous = [row for row in result.elasticities if row.elasticity is not None]
    # `share` names the alternative whose share responds, and `size` is how large that share is.
    shown, cut_notes = keep_largest(continuous, lambda row: row.share, lambda row: row.size)
    models, rows = pivot(
        shown,
        row_keys=lambda row: (row.column, row.share),
        heading=lambda row: row.model,
        cell=lambda row: fixed_point(row.elasticity, 2),
    )
    header = ["column", "share", *models]
    notes = ["The change in a share, in percent, when its own column rises by 1%.", *cut_notes]
    return Table("elasticities", "Own elasticities", header, rows, notes, keys=2)
