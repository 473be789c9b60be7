"""`nnlogit improve`"""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session, show, write


@click.command("improve")
@options.source
@options.folds
@options.refit
@click.option(
    "--terms", type=click.IntRange(1), metavar="N", help="The most coefficients. Default: 120."
)
@click.option("--no-network", is_flag=True, help="Do not fit a network to set beside it.")
@options.printing()
@click.option(
    "--output",
    "-o",
    type=options.UserPath(dir_okay=False),
    help="Write the spec, with the new model, to this file.",
)
@options.work
def command(
    spec: str | None,
    terms: int | None,
    no_network: bool,
    style: str,
    table: str | None,
    output: str | None,
    **given: Any,
) -> None:
    """Find the plain terms that a linear logit lacks, and write them into the spec.

    It starts from the first linear model, and is tested beside a monotone network. --models names
    another start, or other networks.
    """
    from pathlib import Path

    from nnlogit_cli.study.commands.improve import improve_model

    if output == "-":
        raise click.UsageError("The steps go to standard output. Give -o the name of a file.")
    with session(spec, given, output) as (source, chosen):
        found = improve_model(source, chosen, terms, not no_network)
    try:
        if output:
            write([found.spec_text(Path(output)).encode()], output)
            say(f"Wrote {output}, with the model {next(iter(found.result.written))}.")
    finally:  # the search is not lost with a file that cannot be written
        show(found.result, style, table, None)
