"""The tables of `fit`."""

from collections.abc import Iterator

from nnlogit_cli.analysis.model_result import Diagram, ModelResult
from nnlogit_cli.report import coefficient_tables, curve_tables, model_tables, ratio_tables
from nnlogit_cli.report.table import (
    Table,
    fixed,
    percent,
)
from nnlogit_cli.study.fit_result import FitResult
from nnlogit_cli.text import listing, plural


def tables(result: FitResult) -> Iterator[Table]:
    models = [model for model in result.models if model.converged]
    yield from model_tables.statistics(result)
    for model in () if result.header.by else models:
        yield from _parameters(model, result)
        yield from _success(model)
    linear = [model for model in models if model.utility == "linear"]
    if result.header.by:
        for name in dict.fromkeys(model.name for model in linear):
            yield coefficient_tables.side_by_side(
                f"{name}: coefficients by segment",
                [m for m in linear if m.name == name],
            )
        yield coefficient_tables.bootstrap_intervals(models)
    elif len(linear) > 1:
        yield coefficient_tables.side_by_side("Coefficients side by side", linear)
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
        yield coefficient_tables.coefficients(model, listed, notes)
    elif notes:
        yield Table("coefficients", model.name, notes=notes)
    if model.tastes:
        yield coefficient_tables.tastes(model.name, model.tastes)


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
