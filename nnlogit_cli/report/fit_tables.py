"""The tables of `fit`."""

from collections.abc import Iterator

from nnlogit_cli.analysis.coefficients import Coefficient
from nnlogit_cli.analysis.model_result import Diagram, ModelResult
from nnlogit_cli.analysis.tastes import Taste
from nnlogit_cli.report import curve_tables, model_tables, ratio_tables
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
from nnlogit_cli.study.fit_result import FitResult
from nnlogit_cli.text import listing, plural

_CONVENTIONS = {
    "rum": "Normalisation rum: utilities in a nest are divided by its lambda.",
    "unscaled": "Normalisation unscaled: utilities in a nest are not divided by its lambda.",
}
_ERRORS = {"clustered": "clustered by respondent", "robust": "robust"}


def tables(result: FitResult) -> Iterator[Table]:
    models = [model for model in result.models if model.converged]
    yield from model_tables.statistics(result)
    for model in () if result.header.by else models:
        yield from _parameters(model, result)
        yield from _success(model)
    linear = [model for model in models if model.utility == "linear"]
    if result.header.by:
        for name in dict.fromkeys(model.name for model in linear):
            yield _side_by_side(
                f"{name}: coefficients by segment",
                [m for m in linear if m.name == name],
            )
    elif len(linear) > 1:
        yield _side_by_side("Coefficients side by side", linear)
    yield from ratio_tables.tables(models)
    yield from curve_tables.tables(result.curves or [])


def _success(model: ModelResult) -> Iterator[Table]:
    title = f"{model.name}: prediction success on"
    if model.success:
        yield model_tables.success(f"{title} {model.n:,} training cases", model.success)
    if held := model.held_out:
        yield model_tables.success(f"{title} {held.n:,} held-out cases", held.success)


def _parameters(model: ModelResult, result: FitResult) -> Iterator[Table]:
    notes = [*_method(model), *_signs(model)]
    listed = model.coefficients
    if network := model.network:
        yield _weights(model, network, notes)
        listed, notes = (
            [c for c in listed if c.name in network.constants or c.t_against_1 is not None],
            [],
        )
    if model.utility == "linear":
        zeros = result.header.left_at_zero.items()
        used = model.settings["use"]
        notes += [
            f"{name} is 0 for {listing(others)}."
            for name, others in zeros
            if used is None or name in used
        ]
    if listed:
        yield _coefficients(model, listed, notes)
    elif notes:
        yield Table("coefficients", model.name, notes=notes)
    if model.tastes:
        yield _tastes(model.name, model.tastes)


def _method(model: ModelResult) -> Iterator[str]:
    used = model.settings
    if search := model.search:
        yield (
            f"{search.chains_at_best} of {search.chains} chains reached the best maximum, with "
            f"penalty {used['penalty']:g}."
        )
    elif model.utility == "ann" and model.success:
        shape = f"{used['inputs']}-{used['nodes']}-{len(model.success.alternatives)}"
        loss = "squared error" if used["loss"] == "squared" else "the log-likelihood"
        stop = ", where it did best on rows set aside from training" * used["stopped_early"]
        yield f"A {shape} network, trained on {loss} for {plural(used['epochs'], 'epoch')}{stop}."
    elif model.utility == "monotone" and used["blend"]:
        yield (
            f"The mean of {plural(used['starts'], 'start')}, each with "
            f"{plural(used['nodes'], 'node')} an alternative. Penalties: {used['penalty']:g} on "
            f"attributes and {used['characteristic_penalty']:g} on characteristics. The network "
            f"has {used['blend']:.0%} of the utility, and the linear logit the rest."
        )
    elif model.utility == "monotone":
        yield (
            "On inner folds no network clearly beat the linear logit, so this is the linear logit, "
            "held to the signs."
        )
    elif fresh := model.fresh_draws:
        yield (
            f"{used['draws']:,} draws. On fresh draws L is {fresh.log_likelihood:.1f}, and no "
            f"estimate moves by more than {fresh.largest_shift:.2f} standard errors."
        )


def _signs(model: ModelResult) -> Iterator[str]:
    shares = model.sign_violations_by_attribute
    if wrong := [f"{name} in {percent(share)}" for name, share in shares.items() if share]:
        yield (
            f"Wrong sign: {listing(wrong)} of {'people' if model.family == 'mixed' else 'cases'}."
        )


def _estimate(coefficient: Coefficient) -> str:
    return figure(coefficient.estimate) if coefficient.estimable else "not estimable"


def _interval(coefficient: Coefficient) -> str:
    found = interval(coefficient.low, coefficient.high, figure, 3)
    return "unbounded" if coefficient.interval and found == BLANK else found


def _coefficients(model: ModelResult, listed: list[Coefficient], notes: list[str]) -> Table:
    resampled = sorted({c.interval for c in listed if c.interval and c.interval != "Wald"})
    columns: list[Column[Coefficient]] = [
        column("coefficient", lambda c: c.name),
        ("estimate", _estimate),
        ("error", lambda c: "fixed" if c.fixed else figure(c.se, 3)),
        column("t", lambda c: c.t, fixed, 2),
        column("p", lambda c: c.p_value, p_value),
        column("t against 1", lambda c: c.t_against_1, fixed, 2),
        ("95% interval", _interval)
        if resampled
        else column("classical error", lambda c: c.se_classic, figure, 3),
    ]
    first = [f"Errors are {_ERRORS[model.errors]}."] if model.errors else []
    first += [f"Intervals: {listing(resampled)}."] if resampled else []
    first += [_CONVENTIONS[model.normalisation]] if model.normalisation else []
    if model.normalisation and not (model.errors or resampled):
        first.append("This network has no standard errors. For lambda's interval: --bootstrap.")
    notes = [" ".join(first + notes), *model_tables.not_estimable([model])]
    return tabulate(
        "coefficients",
        f"{model.name}: coefficients",
        listed,
        columns,
        notes=[*filter(None, notes)],
    )


def _weights(model: ModelResult, network: Diagram, notes: list[str]) -> Table:
    """Figure 4 of Nakayama, Takayama & Yamashita."""
    nodes = [f"node {k + 1}" for k in range(len(network.output))]
    values = [*zip(*network.weights, strict=True), network.thresholds, network.output]
    names = [*network.inputs, "threshold", "to the output"]
    rows = [
        [name, *(fixed(value, 3) for value in row)] for name, row in zip(names, values, strict=True)
    ]
    extra = {"Output threshold": network.output_threshold, "Gamma": network.gamma}
    said = [f"Inputs are z-scores, and the output is {network.gives}."]
    said += [f"{name}: {value:.3f}." for name, value in extra.items() if value is not None]
    title = f"{model.name}: weights"
    return Table(
        "weights", title, ["input", *nodes], rows, [" ".join(said + notes)], rules=[len(rows) - 1]
    )


def _tastes(name: str, tastes: list[Taste]) -> Table:
    columns: list[Column[Taste]] = [
        column("coefficient", lambda taste: taste.name),
        ("distribution", lambda taste: taste.distribution.replace("_", " ")),
        column("mean", lambda taste: taste.mean, figure),
        column("sd", lambda taste: taste.sd, figure),
        column("median", lambda taste: taste.median, figure),
        column("above 0", lambda taste: taste.share_positive, percent),
    ]
    logs = any("lognormal" in taste.distribution for taste in tastes)
    notes = ["The table of coefficients gives a lognormal's mean and sd on the log scale."] * logs
    notes.append("Each respondent's conditional means: --format csv --table conditional_means.")
    return tabulate(
        "tastes",
        f"{name}: tastes in the population",
        tastes,
        columns,
        keys=2,
        notes=[" ".join(notes)],
    )


def _bracketed(coefficient: Coefficient) -> str:
    if coefficient.fixed:
        return "(fixed)"
    return f"({figure(coefficient.se, 3)})" if coefficient.se else ""


def _side_by_side(title: str, models: list[ModelResult]) -> Table:
    """Hensher & Ton's Table 6: each estimate with its error beneath."""
    models = [model for model in models if model.coefficients]
    each = [{c.name: c for c in model.coefficients} for model in models]
    rows: list[list[str]] = []
    for name in dict.fromkeys(name for own in each for name in own):
        rows.append([name, *(_estimate(own[name]) if name in own else "" for own in each)])
        rows.append(["", *(_bracketed(own[name]) if name in own else "" for own in each)])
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
