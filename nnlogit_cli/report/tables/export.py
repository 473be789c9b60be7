"""The utilities of `export`, for reading. The workbook and CSV hold the rest."""

from collections.abc import Iterator

from nnlogit_cli.analysis.export.tables import TermRow
from nnlogit_cli.report.number_formats import significant
from nnlogit_cli.report.table import Column, Table, column, tabulate
from nnlogit_cli.study.commands.export import ExportResult


def tables(result: ExportResult) -> Iterator[Table]:
    """Yield a table for each model, of the terms in its utilities and their coefficients."""
    for model in dict.fromkeys(row.model for row in result.utilities):
        rows = [row for row in result.utilities if row.model == model]
        columns: list[Column[TermRow]] = [
            column("alternative", lambda row: row.alternative),
            column("term", lambda row: row.term),
            column("coefficient", lambda row: row.coefficient, significant),
        ]
        if rows[0].latent_class:
            columns.insert(0, column("class", lambda row: row.latent_class))
        yield tabulate("utilities", f"{model}: utilities", rows, columns, keys=len(columns) - 1)
