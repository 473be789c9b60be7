"""The `nnlogit check` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show_result


@click.command("check")
@options.source
@options.output()
def command(
    spec: str | None, style: str, table: str | None, output: str | None, **shared_options: Any
) -> None:
    """Find every problem in a spec and its data.

    It shows the counts of choices, each variable's range and each utility written out, and tests
    whether the models are identified.
    """
    from nnlogit_cli.study.commands.check import check_study
    from nnlogit_cli.study.opening import CHECK, open_study

    with session(spec, shared_options, output) as (source, study_options):
        result = check_study(open_study(source, study_options, CHECK))
    show_result(result, style, table, output)
