"""The tables of `compare`."""

from collections.abc import Callable, Iterator

from nnlogit_cli.analysis.comparison.hypothesis_tests import (
    CLUSTERED,
    PLAIN,
    WEIGHTED,
    LikelihoodRatio,
)
from nnlogit_cli.analysis.comparison.nonlinearity import Bend
from nnlogit_cli.analysis.model_result import HeldOut, HeldOutDifference, ModelResult
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    fixed,
    interval,
    p_value,
    percent,
    signed,
    tabulate,
)
from nnlogit_cli.report.tables import classes as class_tables
from nnlogit_cli.report.tables import coefficients as coefficient_tables
from nnlogit_cli.report.tables import models as model_tables
from nnlogit_cli.report.tables import ratios as ratio_tables
from nnlogit_cli.study.results.fit import FitResult

_METHODS = {
    PLAIN: "The statistic is referred to the chi-squared distribution.",
    WEIGHTED: "Rao-Scott tests: the statistic is scaled by the design effect of the weights.",
    CLUSTERED: "Rao-Scott tests: the statistic is scaled by the design effect of repeated answers "
    "and any weights, and referred to an F distribution.",
}


def tables(result: FitResult) -> Iterator[Table]:
    models = result.models
    yield from model_tables.statistics(result)
    yield _behaviour(result, [model for model in models if model.converged])
    yield _respondents(models)
    yield from class_tables.counts(models)
    yield _likelihood_ratios(result.likelihood_ratios or [])
    yield coefficient_tables.bootstrap_intervals(models)
    yield from ratio_tables.tables(models, result.header.ratios)
    if result.improvement:
        from nnlogit_cli.report.tables.improve import advice

        yield advice(result, result.improvement)
    if result.bends and not (result.improvement and result.improvement.steps):
        yield bends(result)
    if result.verdict:
        yield Table("verdict", "Verdict", notes=[result.verdict.reason])


def _behaviour(result: FitResult, models: list[ModelResult]) -> Table:
    tested = [model.held_out for model in models if model.held_out]
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("log-loss", lambda m: m.held_out and m.held_out.log_loss, fixed, 4),
        *_above_lowest(lambda held_out: held_out.difference),
        column("hit ratio", lambda m: m.held_out and m.held_out.hit_ratio, percent),
        column(
            "share error",
            lambda m: m.held_out and m.held_out.share_error if tested else m.share_error,
            percent,
        ),
        ("wrong sign", model_tables.violations),
    ]
    paired = "Lower log-loss is better. Differences are paired, with errors by respondent."
    notes = [paired] if tested else []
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


def _above_lowest(pick: Callable[[HeldOut], HeldOutDifference | None]) -> list[Column[ModelResult]]:
    def difference(model: ModelResult) -> HeldOutDifference | None:
        return pick(model.held_out) if model.held_out else None

    def paired(model: ModelResult) -> str:
        found = difference(model)
        if not found or found.against == model.name:
            return BLANK
        return interval(found.low, found.high, signed, 4)

    return [
        column("above lowest", lambda m: (d := difference(m)) and d.estimate, signed, 4),
        ("95% interval", paired),
    ]


def _respondents(models: list[ModelResult]) -> Table:
    """Empty unless some model learns about a respondent from their other choices."""
    differs = any(model.held_out.is_panel for model in models if model.held_out)
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("log-loss", lambda m: m.held_out and m.held_out.person_log_loss, fixed, 4),
        *_above_lowest(lambda held_out: held_out.person_difference),
    ]
    notes = [
        "Each held-out respondent's choices are scored together, so a model gains by knowing that "
        "people differ. The verdict goes by this table."
    ]
    rows = [model for model in models if model.held_out and differs]
    return tabulate("respondents", "Prediction of whole respondents", rows, columns, notes=notes)


def _likelihood_ratios(tests: list[LikelihoodRatio]) -> Table:
    columns: list[Column[LikelihoodRatio]] = [
        column("restricted", lambda test: test.restricted),
        column("general", lambda test: test.general),
        column("statistic", lambda test: test.statistic, fixed, 2),
        column("d.f.", lambda test: test.degrees_of_freedom),
        column("design effect", lambda t: None if t.method == PLAIN else t.design_effect, fixed, 2),
        column("p", lambda test: test.p_value, p_value),
    ]
    notes = [_METHODS[method] for method in dict.fromkeys(test.method for test in tests)]
    return tabulate(
        "likelihood_ratios", "Likelihood-ratio tests", tests, columns, keys=2, notes=notes
    )


def bends(result: FitResult) -> Table:
    columns: list[Column[Bend]] = [
        column("variable", lambda row: row.name),
        column("bend", lambda row: row.bend, fixed, 2),
        column("interaction", lambda row: row.interaction, fixed, 2),
        column("total", lambda row: row.total, fixed, 2),
    ]
    notes = [
        "How far each effect departs from a straight line (bend) and depends on other variables "
        "(interaction), as a root mean square in units of utility."
    ]
    title = f"What the linear logit missed, according to {result.best}"
    return tabulate("bends", title, result.bends or [], columns, notes=notes)
