"""A result's figures. Importing this package imports matplotlib."""

from collections.abc import Iterator

from nnlogit_cli.report.figures import behaviour, checks, networks, part_worths, sweeps, utilities
from nnlogit_cli.report.figures.canvas import Chart, with_file_names
from nnlogit_cli.study.results.figure_data import FigureData
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.scenario import ScenarioResult


def charts(result: FitResult, numbers: FigureData | None) -> list[Chart]:
    return with_file_names(_charts(result, numbers)) if numbers else []


def sweep_charts(result: ScenarioResult, compared: FitResult | None = None) -> list[Chart]:
    return with_file_names(sweeps.charts(result, compared.best if compared else None))


def _charts(result: FitResult, numbers: FigureData) -> Iterator[Chart]:
    for module in (utilities, behaviour, part_worths, networks, checks):
        yield from module.charts(result, numbers)
