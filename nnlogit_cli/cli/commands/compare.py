"""The `nnlogit compare` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show_result


@click.command("compare")
@options.source
@options.folds
@options.refit
@options.bootstrap
@options.likeliest
@options.output()
@options.execution
def command(
    spec: str | None, style: str, table: str | None, output: str | None, **shared_options: Any
) -> None:
    """Compare models on unseen cases, and say which to trust.

    Where the spec has no split, it cross-validates in 5 folds by respondent and market.
    """
    from nnlogit_cli.study.commands.compare import compare_models
    from nnlogit_cli.study.opening import COMPARE, open_study

    with session(spec, shared_options, output) as (source, study_options):
        result = compare_models(open_study(source, study_options, COMPARE)).result
    show_result(result, style, table, output)
