"""Figures that check the models: held-out differences, calibration, and the networks' training."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from nnlogit_cli.analysis.curves.results import Calibration
from nnlogit_cli.analysis.model_result import HeldOutDifference, ModelResult
from nnlogit_cli.estimation.result import AnnealingTrace
from nnlogit_cli.report.figures.canvas import (
    BLUE,
    GREY,
    INK,
    RED,
    WIDTH,
    Chart,
    add_legend,
    add_panels,
    characters_per_panel,
    fit_label,
    percent_tick,
    plot_observed,
)
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult


def charts(result: FitResult, data: FigureData) -> Iterator[Chart]:
    """Yield the calibration chart, and those of held-out loss and training where they apply."""
    yield from _held_out_charts(result)
    yield _calibration_chart(result, data)
    yield from _training_charts([model for model in result.models if model.name in data.models])


def _held_out_charts(result: FitResult) -> Iterator[Chart]:
    held_out = {model.name: model.held_out for model in result.models if model.held_out}
    differences = {
        name: scores.person_difference
        for name, scores in held_out.items()
        if scores.person_difference
    }
    if len(differences) < 2:
        return
    lowest = next(iter(differences.values())).against
    caption = (
        "Paired differences with 95% intervals. A model whose interval reaches 0 predicts "
        f"about as well as {lowest}. The lowest log-loss is not the verdict: that also asks "
        "for the right signs, and prefers the simpler model."
    )
    if any(scores.is_panel for scores in held_out.values()):
        title = f"Held-out log-loss of whole respondents above {lowest}"
    else:
        title = f"Held-out log-loss above {lowest}"
    draw = partial(_draw_differences, differences, result.best)
    yield Chart("held-out", "comparison", title, caption, draw)


def _draw_differences(
    differences: dict[str, HeldOutDifference], best: str | None, figure: Figure
) -> None:
    """Draw a forest plot of the models' differences in held-out log-loss."""
    count = len(differences)
    figure.set_size_inches(WIDTH, 1.2 + 0.32 * count)
    panel = figure.subplots()
    panel.axvline(0, color=GREY, linewidth=0.8)
    for row, (name, difference) in enumerate(differences.items()):
        colour = RED if name == best else INK
        if 0 < difference.se < np.inf:
            panel.plot([difference.low, difference.high], [row, row], color=colour, linewidth=1.5)
        panel.plot(difference.estimate, row, "o", color=colour)
    labels = [fit_label(f"{name} (verdict)" if name == best else name, 34) for name in differences]
    panel.set_yticks(range(count), labels, parse_math=False, fontsize=9)
    panel.set(ylim=(count - 0.5, -0.5), xlabel="difference in log-loss (lower is better)")
    panel.grid(axis="x", alpha=0.25)


def _calibration_chart(result: FitResult, data: FigureData) -> Chart:
    calibration = data.calibration
    sample = "held-out" if calibration.is_held_out else "training"
    subject = data.alternative if len(result.header.alternatives) == 2 else "every alternative"
    caption = (
        f"The probabilities of {subject} in {calibration.cases:,} {sample} cases, in bins, against "
        "how often it was chosen, with 95% intervals. A calibrated model lies on the diagonal."
    )
    draw = partial(_draw_calibration, calibration.models)
    return Chart("calibration", "comparison", f"Calibration on {sample} cases", caption, draw)


def _draw_calibration(bins_by_model: dict[str, Calibration], figure: Figure) -> None:
    panels = add_panels(figure, len(bins_by_model), 1.9, sharex=True, sharey=True)
    limit = 1.03 * max(max(*bins.observed.high, *bins.predicted) for bins in bins_by_model.values())
    for panel, (name, bins) in zip(panels, bins_by_model.items(), strict=True):
        panel.plot([0, limit], [0, limit], color=GREY, linewidth=0.8)
        plot_observed(panel, bins.predicted, bins.observed)
        title = fit_label(name, characters_per_panel(len(panels)))
        panel.set(xlim=(0, limit), ylim=(0, limit), title=title)
        panel.xaxis.set_major_formatter(percent_tick)
        panel.yaxis.set_major_formatter(percent_tick)
    figure.supxlabel("predicted probability", fontsize=9)
    figure.supylabel("observed share", fontsize=9)


def _training_charts(models: list[ModelResult]) -> Iterator[Chart]:
    traces = {
        model.name: model.search.annealing_trace
        for model in models
        if model.search and len(model.search.annealing_trace.steps) > 1
    }
    if traces:
        caption = (
            "Each grey line is a chain, and the blue line is the best so far. The first steps lie "
            "below the frame. Chains may run on a sample, and their best points are then polished "
            "on all cases, so the fit differs from the level reached here."
        )
        yield Chart("annealing", "search", "Annealing", caption, partial(_draw_annealing, traces))
    if trained := [model for model in models if model.error_by_epoch]:
        caption = (
            "The mean error of a case. Where rows were set aside, the network kept is that of the "
            "epoch at which they did best."
        )
        yield Chart("epochs", "search", "Error by epoch", caption, partial(_draw_epochs, trained))


def _draw_annealing(traces: dict[str, AnnealingTrace], figure: Figure) -> None:
    panels = add_panels(figure, len(traces), 1.9)
    for panel, (name, trace) in zip(panels, traces.items(), strict=True):
        chains = np.array(trace.chains, dtype=float).T  # (steps, chains)
        best_so_far = np.fmax.accumulate(np.fmax.reduce(chains, axis=1))
        panel.plot(trace.steps, chains, color=GREY, linewidth=0.5, alpha=0.4)
        panel.plot(trace.steps, best_so_far, color=BLUE, linewidth=1.8)
        # The frame ignores the first quarter of the steps, which would flatten the rest.
        best = best_so_far[-1]
        low = np.nanquantile(chains[len(chains) // 4 :], 0.05)
        span = (best - low) or 0.01
        panel.set(ylim=(best - 1.3 * span, best + 0.1 * span))
        panel.set_title(fit_label(name, characters_per_panel(len(panels))))
    figure.supxlabel("step", fontsize=9)
    figure.supylabel("mean penalised\nlog-likelihood", fontsize=9)


def _draw_epochs(models: list[ModelResult], figure: Figure) -> None:
    panels = add_panels(figure, len(models))
    lines_by_label = {}
    for panel, model in zip(panels, models, strict=True):
        errors_by_sample = model.error_by_epoch or {}
        for (sample, errors), colour in zip(errors_by_sample.items(), (BLUE, RED), strict=False):
            epochs = np.arange(len(errors)) + 1
            y = np.array(errors, dtype=float)
            marker = "." if len(errors) < 20 else ""
            [line] = panel.plot(epochs, y, color=colour, marker=marker, linewidth=1.3)
            lines_by_label[sample.replace("_", " ") + " rows"] = line
        if model.settings["stopped_early"]:
            epoch_kept = model.settings["epochs"]
            lines_by_label["epoch kept"] = panel.axvline(epoch_kept, color=GREY, ls=":")
        loss = "squared error" if model.settings["loss"] == "squared" else "log-loss"
        title = fit_label(model.name, characters_per_panel(len(panels)))
        panel.set(xlabel="epoch", ylabel=loss, title=title)
        panel.locator_params("x", integer=True)
    add_legend(figure, [(line, label) for label, line in lines_by_label.items()])
