"""The tables of `compare`."""

from collections.abc import Callable, Iterator

from nnlogit_cli.analysis.comparison.hypothesis_tests import (
    CLUSTERED,
    PLAIN,
    WEIGHTED,
    LikelihoodRatio,
)
from nnlogit_cli.analysis.model_result import HeldOut, HeldOutDifference, ModelResult
from nnlogit_cli.report.number_formats import BLANK, fixed_point, interval, p_value, percent, signed
from nnlogit_cli.report.table import Column, Table, column, tabulate
from nnlogit_cli.report.tables.answers import answers_tables
from nnlogit_cli.report.tables.classes import class_count_tables
from nnlogit_cli.report.tables.coefficients import bootstrap_table
from nnlogit_cli.report.tables.models import (
    fit_statistics_tables,
    not_estimable_notes,
    wrong_sign_cell,
)
from nnlogit_cli.report.tables.ratios import ratio_tables
from nnlogit_cli.study.results.fit import FitResult

_TEST_NOTES = {
    PLAIN: "The statistic is referred to the chi-squared distribution.",
    WEIGHTED: "Rao-Scott tests: the statistic is scaled by the design effect of the weights.",
    CLUSTERED: "Rao-Scott tests: the statistic is scaled by the design effect of the clusters "
    "and any weights, and referred to an F distribution.",
}


def tables(result: FitResult) -> Iterator[Table]:
    """Yield the fit, prediction, tests and ratios, any advice, the answers and the verdict."""
    models = result.models
    improvement = result.improvement
    yield from fit_statistics_tables(result)
    yield _prediction_table(result, [model for model in models if model.converged])
    yield _respondent_prediction_table(models)
    yield from class_count_tables(models)
    yield _likelihood_ratio_table(result.likelihood_ratios or [])
    yield bootstrap_table(models)
    yield from ratio_tables(models, result.header.ratios)
    if improvement:
        from nnlogit_cli.report.tables.improve import advice_table

        yield advice_table(result, improvement)
    yield from answers_tables(result)
    if result.verdict:
        yield Table("verdict", "Verdict", notes=[result.verdict.reason])


def _prediction_table(result: FitResult, models: list[ModelResult]) -> Table:
    """Return how well each model predicts held-out cases, and how often its signs are wrong."""
    held_out = [model.held_out for model in models if model.held_out]

    def share_error(model: ModelResult) -> float | None:
        if not held_out:
            return model.share_error
        return model.held_out.share_error if model.held_out else None

    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("log-loss", lambda m: m.held_out and m.held_out.log_loss, fixed_point, 4),
        *_difference_columns(lambda scores: scores.difference),
        column("hit ratio", lambda m: m.held_out and m.held_out.hit_ratio, percent),
        column("share error", share_error, percent),
        ("wrong sign", wrong_sign_cell),
    ]
    if held_out:
        title = f"Prediction of {held_out[0].n:,} held-out cases, and behaviour"
        by = result.header.clustered_by or "respondent"
        sentences = [f"Lower log-loss is better. Differences are paired, with errors by {by}."]
        if held_out[0].conditional:
            sentences.append(
                "A model in which people differ predicts each one from their training tasks."
            )
    else:
        title = "Behaviour, in sample"
        sentences = []
    sentences.append("Share error: the largest gap between a predicted and an observed share.")
    if result.header.signs:
        sentences.append("Wrong sign: the cases in which an attribute acts against `signs`.")
    notes = [" ".join(sentences), *not_estimable_notes(models)]
    return tabulate("prediction", title, models, columns, notes=notes)


def _difference_columns(
    select: Callable[[HeldOut], HeldOutDifference | None],
) -> list[Column[ModelResult]]:
    """Return the columns of each model's paired difference from the lowest held-out log-loss."""

    def difference_of(model: ModelResult) -> HeldOutDifference | None:
        return select(model.held_out) if model.held_out else None

    def estimate_cell(model: ModelResult) -> str:
        difference = difference_of(model)
        return signed(difference.estimate, 4) if difference else BLANK

    def interval_cell(model: ModelResult) -> str:
        difference = difference_of(model)
        if not difference or difference.against == model.name:
            return BLANK
        return interval(difference.low, difference.high, signed, 4)

    return [("above lowest", estimate_cell), ("95% interval", interval_cell)]


def _respondent_prediction_table(models: list[ModelResult]) -> Table:
    """Return the held-out log-loss of whole respondents.

    The table has no rows unless some model learns about a respondent from their other choices.
    """
    has_panel_model = any(model.held_out.is_panel for model in models if model.held_out)
    rows = [model for model in models if model.held_out] if has_panel_model else []
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.name),
        column("log-loss", lambda m: m.held_out and m.held_out.person_log_loss, fixed_point, 4),
        *_difference_columns(lambda scores: scores.person_difference),
    ]
    notes = [
        "Each held-out respondent's choices are scored together, so a model gains by knowing that "
        "people differ. The verdict goes by this table."
    ]
    return tabulate("respondents", "Prediction of whole respondents", rows, columns, notes=notes)


def _likelihood_ratio_table(tests: list[LikelihoodRatio]) -> Table:
    def design_effect(test: LikelihoodRatio) -> float | None:
        return None if test.method == PLAIN else test.design_effect

    columns: list[Column[LikelihoodRatio]] = [
        column("restricted", lambda test: test.restricted),
        column("general", lambda test: test.general),
        column("statistic", lambda test: test.statistic, fixed_point, 2),
        column("d.f.", lambda test: test.degrees_of_freedom),
        column("design effect", design_effect, fixed_point, 2),
        column("p", lambda test: test.p_value, p_value),
    ]
    notes = [_TEST_NOTES[method] for method in dict.fromkeys(test.method for test in tests)]
    return tabulate(
        "likelihood_ratios", "Likelihood-ratio tests", tests, columns, keys=2, notes=notes
    )
