"""Whether the models can be trusted: held-out differences, calibration, and their searches."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.curves.results import Calibration
from nnlogit_cli.analysis.model_result import HeldOutDifference, ModelResult
from nnlogit_cli.estimation.result import AnnealingTrace
from nnlogit_cli.report.figures.behaviour import observed_points
from nnlogit_cli.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    RED,
    WIDTH,
    Chart,
    as_percent,
    legend,
    panels,
    room,
    text,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult


def charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    held = {model.name: model.held_out for model in result.models if model.held_out}
    tested = {name: own.person_difference for name, own in held.items() if own.person_difference}
    is_panel = any(own.is_panel for own in held.values())
    if len(tested) > 1:
        lowest = next(iter(tested.values())).against
        caption = (
            "Paired differences with 95% intervals. A model whose interval reaches 0 predicts "
            f"about as well as {lowest}. The lowest log-loss is not the verdict: that also asks "
            "for the right signs, and prefers the simpler model."
        )
        draw = partial(_differences, tested, result.best)
        title = f"Held-out log-loss{' of whole respondents' * is_panel} above {lowest}"
        yield Chart("held-out", "comparison", title, caption, draw)
    yield _calibration_chart(result, numbers)
    drawn = [model for model in result.models if model.name in numbers.models]
    traces = {m.name: m.search.annealing_trace for m in drawn if m.search}
    if annealed := {name: trace for name, trace in traces.items() if len(trace.steps) > 1}:
        caption = (
            "Each grey line is a chain, and the blue line is the best so far. The first steps lie "
            "below the frame. Chains may run on a sample, and their best points are then polished "
            "on all cases, so the fit differs from the level reached here."
        )
        yield Chart("annealing", "search", "Annealing", caption, partial(_annealing, annealed))
    if trained := [model for model in drawn if model.error_by_epoch]:
        caption = (
            "The mean error of a case. Where rows were set aside, the network kept is that of the "
            "epoch at which they did best."
        )
        yield Chart("epochs", "search", "Error by epoch", caption, partial(_epochs, trained))


def _differences(models: dict[str, HeldOutDifference], best: str | None, figure: Figure) -> None:
    labels = [text(name + " (verdict)" * (name == best), 34) for name in models]
    figure.set_size_inches(WIDTH, 1.2 + 0.32 * len(models))
    panel = figure.subplots()
    panel.axvline(0, color=GREY, linewidth=0.8)
    for row, (name, found) in enumerate(models.items()):
        colour = RED if name == best else INK
        if 0 < found.se < np.inf:
            panel.plot([found.low, found.high], [row, row], color=colour, linewidth=1.5)
        panel.plot(found.estimate, row, "o", color=colour)
    panel.set_yticks(range(len(models)), labels, parse_math=False, fontsize=9)
    panel.set(ylim=(len(models) - 0.5, -0.5), xlabel="difference in log-loss (lower is better)")
    panel.grid(axis="x", alpha=0.25)


def _calibration_chart(result: FitResult, numbers: FigureData) -> Chart:
    found = numbers.calibration
    rows = "held-out" if found.is_held_out else "training"
    what = numbers.alternative if len(result.header.alternatives) == 2 else "every alternative"
    caption = (
        f"The probabilities of {what} in {found.cases:,} {rows} cases, in bins, against how "
        "often it was chosen, with 95% intervals. A calibrated model lies on the diagonal."
    )
    draw = partial(_calibration, found.models)
    return Chart("calibration", "comparison", f"Calibration on {rows} cases", caption, draw)


def _calibration(models: dict[str, Calibration], figure: Figure) -> None:
    axes = panels(figure, len(models), 1.9, sharex=True, sharey=True)
    top = 1.03 * max(max(*found.observed.high, *found.predicted) for found in models.values())
    for panel, (name, found) in zip(axes, models.items(), strict=True):
        panel.plot([0, top], [0, top], color=GREY, linewidth=0.8)
        observed_points(panel, found.predicted, found.observed)
        panel.set(xlim=(0, top), ylim=(0, top), title=text(name, room(len(axes))))
        panel.xaxis.set_major_formatter(as_percent)
        panel.yaxis.set_major_formatter(as_percent)
    figure.supxlabel("predicted probability", fontsize=9)
    figure.supylabel("observed share", fontsize=9)


def _annealing(models: dict[str, AnnealingTrace], figure: Figure) -> None:
    for panel, (name, trace) in zip(panels(figure, len(models), 1.9), models.items(), strict=True):
        chains = np.array(trace.chains, dtype=float).T
        best = np.fmax.accumulate(np.fmax.reduce(chains, axis=1))
        panel.plot(trace.steps, chains, color=GREY, linewidth=0.5, alpha=0.4)
        panel.plot(trace.steps, best, color=BLUE, linewidth=1.8)
        top = best[-1]
        span = top - np.nanquantile(chains[len(chains) // 4 :], 0.05) or 0.01
        panel.set(ylim=(top - 1.3 * span, top + 0.1 * span))
        panel.set_title(text(name, room(len(models))))
    figure.supxlabel("step", fontsize=9)
    figure.supylabel("mean penalised\nlog-likelihood", fontsize=9)


def _epochs(models: list[ModelResult], figure: Figure) -> None:
    entries = {}
    for panel, model in zip(panels(figure, len(models)), models, strict=True):
        for (rows, errors), colour in zip(
            (model.error_by_epoch or {}).items(), (BLUE, RED), strict=False
        ):
            y, dot = np.array(errors, dtype=float), "." * (len(errors) < 20)
            [line] = panel.plot(np.arange(len(y)) + 1, y, color=colour, marker=dot, linewidth=1.3)
            entries[rows.replace("_", " ") + " rows"] = line
        if model.settings["stopped_early"]:
            entries["epoch kept"] = panel.axvline(model.settings["epochs"], color=GREY, ls=":")
        loss = "squared error" if model.settings["loss"] == "squared" else "log-loss"
        panel.set(xlabel="epoch", ylabel=loss, title=text(model.name, room(len(models))))
        panel.locator_params("x", integer=True)
    legend(figure, [(line, label) for label, line in entries.items()])
