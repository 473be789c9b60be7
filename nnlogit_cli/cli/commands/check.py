"""`nnlogit check`"""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show


@click.command("check")
@options.source
@options.output()
def command(
    spec: str | None, style: str, table: str | None, output: str | None, **given: Any
) -> None:
    """Find every problem in a spec and its data.

    It shows the counts of choices, each variable's range and each utility written out, and tests
    whether the models are identified.
    """
    from nnlogit_cli.study.commands.check import check_study
    from nnlogit_cli.study.opening import CHECK, open_study

    with session(spec, given, output) as (source, chosen):
        result = check_study(open_study(source, chosen, CHECK))
    show(result, style, table, output)
