"""The tables of `fit`."""

import re
from collections.abc import Iterator

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.report.table import Table, fixed, percent
from nnlogit_cli.report.tables import classes as class_tables
from nnlogit_cli.report.tables import coefficients as coefficient_tables
from nnlogit_cli.report.tables import curves as curve_tables
from nnlogit_cli.report.tables import models as model_tables
from nnlogit_cli.report.tables import ratios as ratio_tables
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing


def tables(result: FitResult) -> Iterator[Table]:
    models = [model for model in result.models if model.converged]
    yield from model_tables.statistics(result)
    yield from class_tables.counts(models)
    for model in () if result.header.by else models:
        yield from parameters(model, result)
        yield from success(model)
    comparable = [model for model in models if model.is_comparable]
    if result.header.by:
        for name in dict.fromkeys(model.name for model in comparable):
            yield coefficient_tables.side_by_side(
                f"{name}: coefficients by segment",
                [m for m in comparable if m.name == name],
            )
        yield coefficient_tables.bootstrap_intervals(models)
    else:
        yield from coefficient_tables.of_several_models(models)
    yield coefficient_tables.odds_ratios(result.odds_ratios or [])
    yield from ratio_tables.tables(models, result.header.ratios)
    yield from curve_tables.tables(result.curves or [])


def success(model: ModelResult) -> Iterator[Table]:
    title = f"{model.name}: prediction success on"
    if model.success:
        yield model_tables.success(f"{title} {model.n:,} training cases", model.success)
    if held := model.held_out:
        yield model_tables.success(f"{title} {held.n:,} held-out cases", held.success)


def parameters(model: ModelResult, result: FitResult) -> Iterator[Table]:
    notes = [*filter(None, [model.method]), *_signs(model)]
    notes += model_tables.reference_notes(model.references)
    listed = model.coefficients
    if network := model.network:
        yield _weights(model, network, notes)
        of_kernel = (
            c for c in listed if c.se or c.fixed or c.at_bound or c.t_against_1 is not None
        )
        shown = {*network.constants, *(c.name for c in of_kernel)}
        listed, notes = [c for c in listed if c.name in shown], []
    variables = {re.split(r"[\[=(]", c.name)[0] for c in listed}
    zeros = result.header.left_at_zero.items()
    notes += model_tables.zero_notes({name: own for name, own in zeros if name in variables})
    if model.classes:
        yield class_tables.classes(model, notes)
        yield coefficient_tables.bootstrap_intervals([model])
    elif listed:
        yield coefficient_tables.coefficients(model, listed, notes)
    elif notes:
        yield Table("coefficients", model.name, notes=notes)
    if model.tastes:
        yield coefficient_tables.tastes(model.name, model.tastes)


def _signs(model: ModelResult) -> Iterator[str]:
    shares = model.sign_violations_by_attribute
    if wrong := [f"{name} in {percent(share)}" for name, share in shares.items() if share]:
        whole = "cases" if model.panel_log_likelihood is None else "people"
        yield f"Wrong sign: {listing(wrong)} of {whole}."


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
