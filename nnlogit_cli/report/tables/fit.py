"""The tables of `fit`."""

import re
from collections.abc import Iterator

from nnlogit_cli.analysis.coefficients import Coefficient
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.report.number_formats import fixed_point, percent
from nnlogit_cli.report.table import Table
from nnlogit_cli.report.tables.classes import class_count_tables, classes_table
from nnlogit_cli.report.tables.coefficients import (
    bootstrap_table,
    coefficients_table,
    correlations_table,
    odds_ratios_table,
    random_coefficients_table,
    side_by_side_if_several,
    side_by_side_table,
)
from nnlogit_cli.report.tables.conjoint import flags_table, without_flagged_tables
from nnlogit_cli.report.tables.curves import curve_tables
from nnlogit_cli.report.tables.models import (
    fit_statistics_tables,
    reference_notes,
    success_table,
    zero_notes,
)
from nnlogit_cli.report.tables.ratios import ratio_tables
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.text import listing


def tables(result: FitResult) -> Iterator[Table]:
    """Yield every model's fit, then the estimates, ratios and curves of those that converged."""
    models = [model for model in result.models if model.converged]
    yield from fit_statistics_tables(result)
    yield from class_count_tables(models)
    if result.header.by:
        comparable = [model for model in models if model.is_comparable]
        for name in dict.fromkeys(model.name for model in comparable):
            segments = [model for model in comparable if model.name == name]
            yield side_by_side_table(f"{name}: coefficients by segment", segments)
        yield bootstrap_table(models)
    else:
        for model in models:
            yield from parameter_tables(model, result)
            yield from success_tables(model)
        yield from side_by_side_if_several(models)
    yield odds_ratios_table(result.odds_ratios or [])
    yield from ratio_tables(models, result.header.ratios)
    yield flags_table(models)
    yield from without_flagged_tables(models)
    yield from curve_tables(result.curves or [])


def success_tables(model: ModelResult) -> Iterator[Table]:
    """Yield a model's prediction success on the training cases, and on any held-out cases."""
    title = f"{model.name}: prediction success on"
    if model.success:
        yield success_table(f"{title} {model.n:,} training cases", model.success)
    if held_out := model.held_out:
        yield success_table(f"{title} {held_out.n:,} held-out cases", held_out.success)


def parameter_tables(model: ModelResult, result: FitResult) -> Iterator[Table]:
    """Yield a model's estimates: its weights, classes, coefficients and random coefficients."""
    notes = [model.method] if model.method else []
    notes += _wrong_sign_notes(model)
    notes += reference_notes(model.references)
    coefficients = model.coefficients
    if network := model.network:
        yield _weights_table(model, network, notes)
        notes = []
        coefficients = [
            c for c in coefficients if c.name in network.constants or _is_kernel_parameter(c)
        ]
    variables = {re.split(r"[\[=(]", c.name)[0] for c in coefficients}
    left_at_zero = result.header.left_at_zero
    notes += zero_notes({name: left_at_zero[name] for name in left_at_zero if name in variables})
    correlations = correlations_table(model)
    if len(correlations.header) > 2:  # one correlation needs no matrix
        coefficients = [c for c in coefficients if not c.name.startswith("corr[")]
    if model.classes:
        yield classes_table(model, notes)
        yield bootstrap_table([model])
    elif coefficients:
        yield coefficients_table(model, coefficients, notes)
    elif notes:
        yield Table("coefficients", model.name, notes=notes)
    if model.tastes:
        yield random_coefficients_table(model.name, model.tastes)
    if len(correlations.header) > 2:
        yield correlations


def _is_kernel_parameter(coefficient: Coefficient) -> bool:
    """Tell a parameter such as a nest's lambda from a network's weight, which has no inference."""
    is_constrained = coefficient.fixed or coefficient.at_bound
    return bool(coefficient.se or is_constrained or coefficient.t_against_1 is not None)


def _wrong_sign_notes(model: ModelResult) -> Iterator[str]:
    shares = model.sign_violations_by_attribute
    if wrong := [f"{name} in {percent(share)}" for name, share in shares.items() if share]:
        units = "cases" if model.panel_log_likelihood is None else "people"
        yield f"Wrong sign: {listing(wrong)} of {units}."


def _weights_table(model: ModelResult, network: Diagram, notes: list[str]) -> Table:
    """Return a network's weights by node, as in Figure 4 of Nakayama, Takayama & Yamashita."""
    header = ["input", *(f"node {k + 1}" for k in range(len(network.output)))]
    labels = [*network.inputs, "threshold", "to the output"]
    values = [*zip(*network.weights, strict=True), network.thresholds, network.output]
    rows = []
    for label, by_node in zip(labels, values, strict=True):
        rows.append([label, *(fixed_point(value, 3) for value in by_node)])
    sentences = [f"Inputs are z-scores, and the output is {network.gives}."]
    if network.output_threshold is not None:
        sentences.append(f"Output threshold: {network.output_threshold:.3f}.")
    if network.gamma is not None:
        sentences.append(f"Gamma: {network.gamma:.3f}.")
    note = " ".join(sentences + notes)
    return Table("weights", f"{model.name}: weights", header, rows, [note], rules=[len(rows) - 1])
