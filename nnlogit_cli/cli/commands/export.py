"""The `nnlogit export` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session, show_result
from nnlogit_cli.errors import EstimationError


@click.command("export")
@options.source
@options.refit
@click.option(
    "--case", metavar="ID", help="The case that the live formulas start from. Default: the first."
)
@click.option(
    "--output",
    "-o",
    type=options.UserPath(allow_dash=True),
    help="A workbook (.xlsx), a folder for all tables as CSV, or a .csv file for one. "
    "Default: model.xlsx.",
)
@click.option(
    "--format",
    "style",
    type=click.Choice(["xlsx", "csv", "json", "table", "markdown", "latex"], case_sensitive=False),
    help="Default: by the name of the output. With none, all but xlsx are printed.",
)
@click.option("--table", metavar="NAME", help="The one table to give as CSV. Default: utilities.")
@options.execution
def command(
    spec: str | None,
    case: str | None,
    output: str | None,
    style: str | None,
    table: str | None,
    **shared_options: Any,
) -> None:
    """Hand the model on as a workbook with live formulas, or as CSV.

    SPEC is a saved fit, or a spec to fit first.
    """
    from pathlib import Path

    from nnlogit_cli.report.workbook import check_export, write_export
    from nnlogit_cli.study.commands.export import export_models
    from nnlogit_cli.study.opening import open_study
    from nnlogit_cli.study.sources import input_files

    style = _text_format(output, style, table)
    text_file = output if style and output != "-" else None
    path = Path(output or "model.xlsx")  # of the workbook or folder, if there is no text format
    with session(spec, shared_options, text_file) as (source, study_options):
        inputs = input_files(source, study_options.data)
        if not style:
            check_export(path, inputs)
        result = export_models(open_study(source, study_options), case)
    if style:
        show_result(result, style, table, text_file)
        return
    write_export(result, path, inputs)
    say(f"Wrote {path}.", *result.header.notes)
    if result.header.problems:
        raise EstimationError(*result.header.problems)


def _text_format(output: str | None, style: str | None, table: str | None) -> str | None:
    """Work out the format from `--output`, `--format` and `--table`, and check that they agree.

    Return None for a workbook or a folder of CSV files. Any other format is printed, or is written
    as one text file.
    """
    name = (output or "").lower()
    extension = next((kind for kind in ("xlsx", "csv", "json") if name.endswith(f".{kind}")), None)
    default = "csv" if table or output else "xlsx"
    style = style or extension or default
    contradicts_extension = extension and style != extension
    cannot_be_workbook = table or (output and not extension)
    if contradicts_extension or (style == "xlsx" and cannot_be_workbook):
        raise click.UsageError(
            "A workbook holds every table, and its name ends in .xlsx. Make --format, --table and "
            "the name of the output agree."
        )
    is_folder = style == "csv" and output not in (None, "-") and not (extension or table)
    return None if style == "xlsx" or is_folder else style
