"""A result's figures. Importing this package imports matplotlib."""

from nnlogit_cli.report.figures import (
    answers,
    behaviour,
    checks,
    networks,
    part_worths,
    sweeps,
    tastes,
    utilities,
)
from nnlogit_cli.report.figures.canvas import Chart, with_file_names
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.scenario import ScenarioResult


def fit_charts(result: FitResult, data: FigureData | None) -> list[Chart]:
    """Return all the charts of fitted models, each named so that it can be saved as a file."""
    if not data:
        return []
    charts: list[Chart] = []
    for module in (answers, utilities, behaviour, part_worths, tastes, networks, checks):
        charts += module.charts(result, data)
    return with_file_names(charts)


def sweep_charts(result: ScenarioResult, comparison: FitResult | None = None) -> list[Chart]:
    """Return a chart for each sweep, which highlights the best model of any `comparison`."""
    return with_file_names(sweeps.charts(result, comparison.best if comparison else None))
