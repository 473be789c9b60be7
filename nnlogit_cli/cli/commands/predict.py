"""The `nnlogit predict` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show_result


@click.command("predict")
@options.source
@click.argument("cases", required=False, type=options.UserPath(dir_okay=False, allow_dash=True))
@click.option("--utilities", is_flag=True, help="Add each alternative's utility.")
@click.option("--logsums", is_flag=True, help="Add each case's logsum.")
@options.list_of_names("--columns", help="Add these columns of the data.")
@options.conditional
@options.by("With --conditional, the mean over each segment of the respondents too.")
@options.refit
@options.all_rows
@options.output("csv")
@options.execution
def command(
    spec: str | None,
    cases: str | None,
    utilities: bool,
    logsums: bool,
    columns: list[str],
    style: str,
    table: str | None,
    output: str | None,
    **shared_options: Any,
) -> None:
    """Give each case's probability of each alternative.

    SPEC is a saved fit, or a spec to fit first. CASES, like --data, is the file to predict, and
    needs no choice column; without it the spec's own cases are predicted.
    """
    from nnlogit_cli.study.commands.predict import Extras, predict_cases

    if cases and shared_options["data"]:
        raise click.UsageError("Name the cases once: after the fit, or with --data.")
    if cases:
        shared_options["data"] = cases
    with session(spec, shared_options, output) as (source, study_options):
        result = predict_cases(source, study_options, Extras(utilities, logsums, tuple(columns)))
    show_result(result, style, table, output)
