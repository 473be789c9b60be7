"""`nnlogit export`"""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session, show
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
@options.work
def command(
    spec: str | None,
    case: str | None,
    output: str | None,
    style: str | None,
    table: str | None,
    **given: Any,
) -> None:
    """Hand the model on as a workbook with live formulas, or as CSV.

    SPEC is a saved fit, or a spec to fit first.
    """
    from pathlib import Path

    from nnlogit_cli.report.workbook import check_export, write_export
    from nnlogit_cli.study.commands.export import export_models
    from nnlogit_cli.study.opening import open_study
    from nnlogit_cli.study.sources import input_files

    style = _one_file(output, style, table)
    file, path = output if style and output != "-" else None, Path(output or "model.xlsx")
    with session(spec, given, file) as (source, chosen):
        inputs = input_files(source, chosen.data)
        if not style:
            check_export(path, inputs)
        result = export_models(open_study(source, chosen), case)
    if style:
        show(result, style, table, file)
        return
    write_export(result, path, inputs)
    say(f"Wrote {path}.", *result.header.notes)
    if result.header.problems:
        raise EstimationError(*result.header.problems)


def _one_file(output: str | None, style: str | None, table: str | None) -> str | None:
    """The format of a result that is printed or is one text file; None for a workbook or folder."""
    name = (output or "").lower()
    ending = next((kind for kind in ("xlsx", "csv", "json") if name.endswith(f".{kind}")), None)
    asked = style or ending or ("csv" if table or output else "xlsx")
    if (ending and asked != ending) or (asked == "xlsx" and (table or (output and not ending))):
        raise click.UsageError(
            "A workbook holds every table, and its name ends in .xlsx. Make --format, --table and "
            "the name of the output agree."
        )
    is_folder = asked == "csv" and output not in (None, "-") and not (ending or table)
    return None if asked == "xlsx" or is_folder else asked
