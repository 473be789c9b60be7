"""A result's figures. Importing this package imports matplotlib."""

from collections.abc import Iterator

from nnlogit_cli.analysis import Record
from nnlogit_cli.report.figures import behaviour, checks, networks
from nnlogit_cli.report.figures.canvas import Chart, with_file_names


def charts(result: Record, numbers: Record) -> list[Chart]:
    """`result` is the record of a fit, and `numbers` are from `figure_numbers`."""
    return with_file_names(_charts(result, numbers)) if numbers else []


def _charts(result: Record, numbers: Record) -> Iterator[Chart]:
    for module in (behaviour, networks, checks):
        yield from module.charts(result, numbers)
