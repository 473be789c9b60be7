"""`nnlogit compare`"""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show


@click.command("compare")
@options.source
@options.folds
@options.refit
@options.bootstrap
@options.likeliest
@options.output()
@options.work
def command(
    spec: str | None, style: str, table: str | None, output: str | None, **given: Any
) -> None:
    """Compare models on unseen cases, and say which to trust.

    Where the spec has no split, it cross-validates in 5 folds by respondent.
    """
    from nnlogit_cli.study.commands.compare import compare_models
    from nnlogit_cli.study.opening import COMPARE, open_study

    with session(spec, given, output) as (source, chosen):
        result = compare_models(open_study(source, chosen, COMPARE)).result
    show(result, style, table, output)
