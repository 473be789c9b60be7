"""A command's result in the format asked for."""

import io
import json
from collections.abc import Iterable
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
    if only == "conditional_means" and isinstance(result, FitResult):  # too long to show unasked
        from nnlogit_cli.report.coefficient_tables import conditional_means

        made += conditional_means(result.models)
    if only == "class_probabilities" and isinstance(result, FitResult):
        from nnlogit_cli.report.class_tables import probabilities

        made += probabilities(result.models)
    if only == "side_by_side" and isinstance(result, FitResult):  # of one model, or of classes
        from nnlogit_cli.report.coefficient_tables import side_by_side

        models = [model for model in result.models if model.errors and not model.network]
        if models and only not in (table.name for table in made):
            return [side_by_side("Coefficients", models)]
    if only == "bends" and isinstance(result, FitResult) and result.bends:  # the steps replace it
        from nnlogit_cli.report.comparison_tables import bends

        return [bends(result)]
    if only:
        refuse(
            list(unknown("--table", [only], "table", dict.fromkeys(table.name for table in made)))
        )
    return (
        [table for table in made if table.name == only] if only else [heading(result.header), *made]
    )


def render(result: CommandResult, style: str, only: str | None = None) -> Iterable[bytes]:
    """UTF-8, in pieces."""
    if style == "json":
        text = (
            json.dumps(
                to_json(result), indent=2, allow_nan=False, default=lambda table: table.to_pylist()
            )
            + "\n"
        )
    elif style == "csv":
        from nnlogit_cli.report.frames import csv_chunks, frames

        made, name = frames(result), only or _COMMANDS[result.header.command][1]
        refuse(list(unknown("--table", [name], "CSV table", made)))
        return csv_chunks(made[name]())
    elif style == "table":
        from nnlogit_cli.report.terminal import print_tables

        print_tables(tables(result, only), buffer := io.StringIO())
        text = buffer.getvalue()
    else:
        from nnlogit_cli.report import markup

        text = {"markdown": markup.markdown, "latex": markup.latex}[style](tables(result, only))
    return [text.encode()]
