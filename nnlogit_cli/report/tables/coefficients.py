"""The tables of coefficients and of random tastes."""

from collections.abc import Iterator
from dataclasses import replace

from nnlogit_cli.analysis.coefficients import Coefficient, is_identified
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.odds_ratios import OddsRatio
from nnlogit_cli.analysis.random_coefficients import Taste
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    figure,
    fixed,
    interval,
    p_value,
    percent,
    tabulate,
    whole,
)
from nnlogit_cli.report.tables import models as model_tables
from nnlogit_cli.text import listing

ERRORS = {"clustered": "clustered by respondent", "robust": "robust"}


def _estimate(coefficient: Coefficient) -> str:
    return figure(coefficient.estimate) if coefficient.estimable else "not estimable"


def _held(coefficient: Coefficient) -> str:
    return "fixed" if coefficient.fixed else "at bound" if coefficient.at_bound else ""


def _interval(coefficient: Coefficient) -> str:
    found = interval(coefficient.low, coefficient.high, figure, 3)
    return "unbounded" if coefficient.interval and found == BLANK else found


def coefficients(model: ModelResult, listed: list[Coefficient], notes: list[str]) -> Table:
    resampled = sorted({c.interval for c in listed if c.interval and c.interval != "Wald"})
    columns: list[Column[Coefficient]] = [
        column("coefficient", lambda c: c.name),
        ("estimate", _estimate),
        ("error", lambda c: _held(c) or figure(c.se, 3)),
        column("t", lambda c: c.t, fixed, 2),
        column("p", lambda c: c.p_value, p_value),
        column("t against 1", lambda c: c.t_against_1, fixed, 2),
        ("95% interval", _interval),
    ]
    if any(c.found_in_folds is not None for c in listed):  # the search flatters errors and p
        columns[3:] = [columns[3], *columns[5 : 6 + bool(resampled)]]
        columns.append(column("folds", lambda c: c.found_in_folds, percent, 0))
        notes = [*notes, "Folds: those whose own search found such a term."]
    first = [f"Errors are {ERRORS[model.errors]}."] if model.errors else []
    first += [f"Intervals: {listing(resampled)}."] if resampled else []
    if any(c.at_bound for c in listed):
        first.append("One at a bound has no error, and the others' errors take it as fixed there.")
    first += model.kernel_notes or []
    if any(is_identified(c) and not c.interval for c in listed):
        first.append("This model has no standard errors. For intervals: --bootstrap.")
    notes = [" ".join(first + notes), *model_tables.not_estimable([model])]
    return tabulate(
        "coefficients",
        f"{model.name}: coefficients",
        listed,
        columns,
        notes=[*filter(None, notes)],
    )


def odds_ratios(rows: list[OddsRatio]) -> Table:
    columns: list[Column[OddsRatio]] = [
        ("model", lambda row: f"{row.model} {row.segment}" if row.segment else row.model),
        column("coefficient", lambda row: row.name),
        column("odds ratio", lambda row: row.odds_ratio, figure),
        ("95% interval", lambda row: interval(row.low, row.high, figure)),
        column("p", lambda row: row.p_value, p_value),
    ]
    notes = [
        "What one unit more of its term multiplies the odds by: of that alternative against one "
        "that lacks the term or, in an ordered model, of the higher levels against the lower."
    ]
    return tabulate("odds_ratios", "Odds ratios", rows, columns, keys=2, notes=notes)


def tastes(name: str, tastes: list[Taste]) -> Table:
    columns: list[Column[Taste]] = [
        column("coefficient", lambda taste: taste.name),
        ("distribution", lambda taste: taste.distribution.replace("_", " ")),
        column("mean", lambda taste: taste.mean, figure),
        column("error", lambda taste: taste.mean_se, figure, 3),
        column("sd", lambda taste: taste.sd, figure),
        column("median", lambda taste: taste.median, figure),
        column("above 0", lambda taste: taste.share_positive, percent),
    ]
    logs = any("lognormal" in taste.distribution for taste in tastes)
    notes = ["The table of coefficients gives a lognormal's mean and sd on the log scale."] * logs
    notes.append("Each respondent's conditional means: --table conditional_means.")
    return tabulate(
        "tastes",
        f"{name}: tastes in the population",
        tastes,
        columns,
        keys=2,
        notes=[" ".join(notes)],
    )


def bootstrap_intervals(models: list[ModelResult]) -> Table:
    """For a result that has no table of each model's coefficients."""
    listed = [(m, c) for m in models for c in m.coefficients if c.interval not in (None, "Wald")]
    columns: list[Column[tuple[ModelResult, Coefficient]]] = [
        ("model", lambda pair: pair[0].label),
        ("coefficient", lambda pair: pair[1].name),
        ("estimate", lambda pair: _estimate(pair[1])),
        ("95% interval", lambda pair: _interval(pair[1])),
    ]
    return tabulate("intervals", "Coefficients with bootstrap intervals", listed, columns, keys=2)


def with_error(coefficient: Coefficient) -> tuple[str, str]:
    """Two cells, one above the other."""
    error = _held(coefficient) or (coefficient.se and figure(coefficient.se, 3))
    return _estimate(coefficient), f"({error})" if error else ""


def _references(models: list[ModelResult]) -> Iterator[str]:
    """Once for the models that agree."""
    labels: dict[str, list[str]] = {}
    for model in models:
        if text := " ".join(model_tables.reference_notes(model.references)):
            labels.setdefault(text, []).append(model.segment or model.name)
    for text, own in labels.items():
        yield text if len(own) == len(models) else f"In {listing(own)}: {text[0].lower()}{text[1:]}"


def _on_one_scale(model: ModelResult) -> dict[str, Coefficient]:
    """With each lognormal taste's own mean and sd."""
    named = {coefficient.name: coefficient for coefficient in model.coefficients}
    for taste in model.tastes or ():
        own = {
            taste.name: (taste.mean, taste.mean_se),
            f"sd[{taste.name}]": (taste.sd, taste.sd_se),
        }
        for name, (estimate, se) in own.items() if "lognormal" in taste.distribution else ():
            named[name] = replace(named[name], estimate=estimate, se=se)
    return named


def of_several_models(models: list[ModelResult]) -> Iterator[Table]:
    plain = [model for model in models if model.is_comparable and not model.classes]
    if len(plain) > 1:
        yield side_by_side("Coefficients side by side", plain)


def side_by_side(title: str, models: list[ModelResult]) -> Table:
    """Hensher & Ton's Table 6: each estimate with its error beneath."""
    models = [model for model in models if model.coefficients]
    each = list(map(_on_one_scale, models))
    rows: list[list[str]] = []
    for name in dict.fromkeys(name for own in each for name in own):
        cells = [with_error(own[name]) if name in own else ("", "") for own in each]
        rows += [[name, *(estimate for estimate, _ in cells)], ["", *(error for _, error in cells)]]
    beneath: list[Column[ModelResult]] = [
        column("errors", lambda m: m.errors),
        column("N", lambda m: m.n, whole),
        column("log-likelihood", lambda m: m.log_likelihood, fixed, 2),
        column("adjusted rho2", lambda m: m.adjusted_rho2, fixed, 3),
    ]
    if any(model.normalisation for model in models):
        beneath.append(column("normalisation", lambda m: m.normalisation))
    footer = [[head, *(cell(model) for model in models)] for head, cell in beneath]
    notes = ["Standard errors are in brackets."]
    if any("lognormal" in taste.distribution for model in models for taste in model.tastes or ()):
        notes.append("A lognormal's mean and sd are its own here, not those of its log.")
    notes += _references(models)
    if marked := [model.label for model in models if not model.utility_maximising]:
        notes.append(f"Not consistent with utility maximisation: {listing(marked)}.")
    return Table(
        "side_by_side",
        title,
        ["coefficient", *(model.segment or model.name for model in models)],
        rows + footer,
        [" ".join(notes)],
        rules=[len(rows)],
    )
