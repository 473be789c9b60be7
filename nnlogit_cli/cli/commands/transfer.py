"""The `nnlogit transfer` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show_result


@click.command("transfer")
@options.source
@options.by("The column of segments, such as city.", required=True)
@click.option(
    "--cell",
    nargs=2,
    metavar="TRAINED TESTED",
    help="Show this cell's full success tables. Each is a segment or pooled; TESTED may be self.",
)
@options.likeliest
@options.output()
@options.execution
def command(
    spec: str | None,
    cell: tuple[str, str] | None,
    style: str,
    table: str | None,
    output: str | None,
    **shared_options: Any,
) -> None:
    """Train on each segment and the pool, and test on each.

    The test rows are the spec's `split.test`, or else a random 20% of each segment's respondents.
    """
    from nnlogit_cli.study.commands.transfer import transfer_models
    from nnlogit_cli.study.opening import open_study

    with session(spec, shared_options, output) as (source, study_options):
        result = transfer_models(open_study(source, study_options), cell)
    show_result(result, style, table, output)
