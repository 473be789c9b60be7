"""The `nnlogit elasticities` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show_result


@click.command("elasticities")
@options.source
@options.list_of_names("--columns", help="Data columns. Default: all that the variables read.")
@click.option(
    "--cross", is_flag=True, help="Show cross effects even with more than 4 alternatives."
)
@options.by("A column for each segment and the pool.")
@options.refit
@options.bootstrap
@options.all_rows
@options.output()
@options.execution
def command(
    spec: str | None,
    columns: list[str],
    cross: bool,
    style: str,
    table: str | None,
    output: str | None,
    **shared_options: Any,
) -> None:
    """Show how shares answer to each data column.

    Direct and cross elasticities and marginal effects, weighted by probability. SPEC is a spec or a
    saved fit.
    """
    from nnlogit_cli.study.commands.elasticities import model_elasticities
    from nnlogit_cli.study.opening import ELASTICITIES, open_study

    with session(spec, shared_options, output) as (source, study_options):
        result = model_elasticities(open_study(source, study_options, ELASTICITIES), columns, cross)
    show_result(result, style, table, output)
