"""A command's result in the format asked for."""

import io
import json
from collections.abc import Iterable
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
    """Return a result's heading and its tables for reading, or just the tables named `only`."""
    from nnlogit_cli.report.heading import heading

    on_request = _tables_on_request(result, only) if only and isinstance(result, FitResult) else ()
    if selected := [table for table in on_request if table.rows]:
        return selected
    # Each command has a module of its own name in `tables/`.
    module = import_module(f"{__package__}.tables.{result.header.command}")
    shown = [table for table in module.tables(result) if table.rows or not table.header]
    if not only:
        return [heading(result.header), *shown]
    selected = [table for table in shown if table.name == only]
    if not selected and isinstance(result, FitResult) and only == "side_by_side":
        selected = _all_side_by_side(result)
    if not selected:
        names = dict.fromkeys(table.name for table in shown)
        refuse(list(unknown("--table", [only], "table", names)))
    return selected


def _tables_on_request(result: FitResult, name: str) -> Iterable[Table]:
    """Return the tables of this name that a command shows only when --table asks for them."""
    from nnlogit_cli.report.tables import conjoint, respondents

    makers = {
        "conditional_means": respondents.conditional_mean_tables,
        "class_probabilities": respondents.class_probability_tables,
        "people": respondents.people_tables,
        "person_part_worths": respondents.person_part_worth_tables,
        "person_items": respondents.person_item_tables,
        "part_worths": conjoint.part_worth_tables,
    }
    return makers[name](result.models) if name in makers else ()


def _all_side_by_side(result: FitResult) -> list[Table]:
    """Return the coefficients of a lone model or of latent classes, which are otherwise omitted."""
    from nnlogit_cli.report.tables.coefficients import side_by_side_table

    comparable = [model for model in result.models if model.is_comparable]
    return [side_by_side_table("Coefficients", comparable)] if comparable else []


def render(result: CommandResult, style: str, only: str | None = None) -> Iterable[bytes]:
    """Return a result in one of `FORMATS`, as pieces of UTF-8. `only` names a table to select."""
    if style == "json":
        text = json.dumps(
            to_json(result),
            indent=2,
            allow_nan=False,
            default=lambda arrow_table: arrow_table.to_pylist(),
        )
        text += "\n"
    elif style == "csv":
        from nnlogit_cli.report.frames import csv_chunks, frames

        builders = frames(result)
        name = only or _DEFAULT_CSV_TABLE[result.header.command]
        refuse(list(unknown("--table", [name], "CSV table", builders)))
        return csv_chunks(builders[name]())
    elif style == "table":
        from nnlogit_cli.report.terminal import print_tables

        buffer = io.StringIO()
        print_tables(tables(result, only), buffer, styled=False)
        text = buffer.getvalue()
    else:
        from nnlogit_cli.report import markup

        write = {"markdown": markup.markdown, "latex": markup.latex}[style]
        text = write(tables(result, only))
    return [text.encode()]
