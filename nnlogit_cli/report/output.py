"""A command's result in the format asked for."""

import io
import json
from collections.abc import Iterable, Iterator
from importlib import import_module

from nnlogit_cli.errors import refuse
from nnlogit_cli.records import to_json
from nnlogit_cli.report.table import Table
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.study.fit_result import FitResult
from nnlogit_cli.study.header import CommandResult

FORMATS = ("table", "json", "csv", "markdown", "latex")

# Each command's module of tables, and the table that it gives as CSV by default.
_COMMANDS = {
    "fit": ("fit_tables", "coefficients"),
    "compare": ("comparison_tables", "models"),
    "improve": ("improvement_tables", "steps"),
    "transfer": ("transfer_tables", "transfers"),
    "elasticities": ("elasticity_tables", "elasticities"),
    "scenario": ("scenario_tables", "scenarios"),
    "predict": ("prediction_tables", "predictions"),
    "export": ("export_tables", "utilities"),
    "check": ("check_tables", "ranges"),
}


def tables(result: CommandResult, only: str | None = None) -> list[Table]:
    """For reading. `only` picks those of one name."""
    from nnlogit_cli.report.heading import heading

    module, _ = _COMMANDS[result.header.command]
    made = [*import_module(f"{__package__}.{module}").tables(result)]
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
    from nnlogit_cli.report import coefficient_tables, comparison_tables, respondent_tables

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

        made, name = frames(result), only or _COMMANDS[result.header.command][1]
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
