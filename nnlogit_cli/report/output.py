"""A command's result in the format asked for."""

import io
import json
from collections.abc import Iterable, Iterator
from importlib import import_module

from nnlogit_cli.errors import refuse
from nnlogit_cli.records import to_json
from nnlogit_cli.report.table import Table
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.header import CommandResult

FORMATS = ("table", "json", "csv", "markdown", "latex")

# The table that each command gives as CSV by default.
_DEFAULT_CSV_TABLE = {
    "fit": "coefficients",
    "compare": "models",
    "improve": "steps",
    "transfer": "transfers",
    "elasticities": "elasticities",
    "scenario": "scenarios",
    "predict": "predictions",
    "export": "utilities",
    "check": "ranges",
}


def tables(result: CommandResult, only: str | None = None) -> list[Table]:
    """For reading. `only` picks those of one name."""
    from nnlogit_cli.report.heading import heading

    made = [*import_module(f"{__package__}.tables.{result.header.command}").tables(result)]
    made = [table for table in made if table.rows or not table.header]
    if not only:
        return [heading(result.header), *made]
    found = [table for table in made if table.name == only]
    if not found and isinstance(result, FitResult):
        found = list(_on_request(result, only))
    if not found:
        refuse(list(unknown("--table", [only], "table", dict.fromkeys(t.name for t in made))))
    return found


def _on_request(result: FitResult, name: str) -> Iterator[Table]:
    """Those that are shown only when they are named."""
    from nnlogit_cli.report.tables import coefficients as coefficient_tables
    from nnlogit_cli.report.tables import compare as comparison_tables
    from nnlogit_cli.report.tables import respondents as respondent_tables

    comparable = [model for model in result.models if model.is_comparable]
    match name:
        case "conditional_means":
            yield from respondent_tables.conditional_means(result.models)
        case "class_probabilities":
            yield from respondent_tables.class_probabilities(result.models)
        case "side_by_side" if comparable:  # of one model, or of classes
            yield coefficient_tables.side_by_side("Coefficients", comparable)
        case "bends" if result.bends:  # the steps replace it
            yield comparison_tables.bends(result)


def render(result: CommandResult, style: str, only: str | None = None) -> Iterable[bytes]:
    """UTF-8, in pieces."""
    if style == "json":
        content = to_json(result)
        text = json.dumps(content, indent=2, allow_nan=False, default=lambda t: t.to_pylist())
        text += "\n"
    elif style == "csv":
        from nnlogit_cli.report.frames import csv_chunks, frames

        made, name = frames(result), only or _DEFAULT_CSV_TABLE[result.header.command]
        refuse(list(unknown("--table", [name], "CSV table", made)))
        return csv_chunks(made[name]())
    elif style == "table":
        from nnlogit_cli.report.terminal import print_tables

        print_tables(tables(result, only), buffer := io.StringIO(), styled=False)
        text = buffer.getvalue()
    else:
        from nnlogit_cli.report import markup

        text = {"markdown": markup.markdown, "latex": markup.latex}[style](tables(result, only))
    return [text.encode()]
