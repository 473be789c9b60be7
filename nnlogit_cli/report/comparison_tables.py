"""The tables of `compare`."""

from collections.abc import Iterator

from nnlogit_cli.analysis import Record
from nnlogit_cli.analysis.model_result import HeldOutDifference, ModelResult
from nnlogit_cli.report import model_tables, ratio_tables
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    fixed,
    interval,
    percent,
    signed,
    tabulate,
)
from nnlogit_cli.study.fit_result import FitResult


def tables(result: FitResult) -> Iterator[Table]:
    models = result.models
    yield from model_tables.statistics(result)
    yield _behaviour(result, [model for model in models if model.converged])
    yield _likelihood_ratios(result.likelihood_ratios or [])
    yield from ratio_tables.tables(models)
    if result.bends:
        yield _bends(result)
    if result.verdict:
        yield Table("verdict", "Verdict", notes=[result.verdict["reason"]])


def _behaviour(result: FitResult, models: list[ModelResult]) -> Table:
    tested = [model.held_out for model in models if model.held_out]

    def difference(model: ModelResult) -> HeldOutDifference | None:
        return model.held_out.difference if model.held_out else None

    def paired(model: ModelResult) -> str:
        found = difference(model)
        if not found or found.against == model.name:
            return BLANK
        return interval(found.low, found.high, signed, 4)

    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("log-loss", lambda m: m.held_out and m.held_out.log_loss, fixed, 4),
        column("above lowest", lambda m: (d := difference(m)) and d.estimate, signed, 4),
        ("95% interval", paired),
        column("hit ratio", lambda m: m.held_out and m.held_out.hit_ratio, percent),
        column(
            "share error",
            lambda m: m.held_out and m.held_out.share_error if tested else m.share_error,
            percent,
        ),
        ("wrong sign", model_tables.violations),
    ]
    notes = ["Lower log-loss is better. Differences are paired, with errors by respondent."] * bool(
        tested
    )
    notes.append("Share error: the largest gap between a predicted and an observed share.")
    if result.header.signs:
        notes.append("Wrong sign: the cases in which an attribute acts against `signs`.")
    title = (
        f"Prediction of {tested[0].n:,} held-out cases, and behaviour"
        if tested
        else "Behaviour, in sample"
    )
    return tabulate(
        "prediction",
        title,
        models,
        columns,
        notes=[" ".join(notes), *model_tables.not_estimable(models)],
    )


def _likelihood_ratios(tests: list[Record]) -> Table:
    columns: list[Column] = [
        column("restricted", "restricted"),
        column("general", "general"),
        column("statistic", "statistic", fixed, 2),
        column("d.f.", "degrees_of_freedom"),
        ("p", lambda test: "<0.0001" if test["p_value"] < 1e-4 else fixed(test["p_value"], 4)),
    ]
    notes = ["The test takes every choice as independent, so repeated answers flatter it."]
    return tabulate(
        "likelihood_ratios", "Likelihood-ratio tests", tests, columns, keys=2, notes=notes
    )


def _bends(result: FitResult) -> Table:
    columns: list[Column] = [
        column("variable", "name"),
        *(column(key, key, fixed, 2) for key in ("bend", "interaction", "total")),
    ]
    notes = [
        "How far each effect departs from a straight line (bend) and depends on other variables "
        "(interaction), as a root mean square in units of utility."
    ]
    title = f"What the linear logit missed, according to {result.best}"
    return tabulate("bends", title, result.bends or [], columns, notes=notes)
