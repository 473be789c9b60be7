"""The `nnlogit improve` command."""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session, show_result, write_output


@click.command("improve")
@options.source
@options.folds
@options.refit
@click.option(
    "--terms",
    type=click.IntRange(1),
    metavar="N",
    help="The most coefficients. Default: the fewest that predict about as well as any.",
)
@click.option("--no-network", is_flag=True, help="Do not fit a network to set beside it.")
@options.printing()
@click.option(
    "--output",
    "-o",
    type=options.UserPath(dir_okay=False),
    help="Write the spec, with the new model, to this file.",
)
@options.execution
def command(
    spec: str | None,
    terms: int | None,
    no_network: bool,
    style: str,
    table: str | None,
    output: str | None,
    **shared_options: Any,
) -> None:
    """Find the plain terms that a linear logit lacks, and write them into the spec.

    It starts from the first linear model, and is tested beside a monotone network. --models names
    another start, or other networks.
    """
    from pathlib import Path

    from nnlogit_cli.study.commands.improve import improve_model

    if output == "-":
        raise click.UsageError("The steps go to standard output. Give -o the name of a file.")
    with session(spec, shared_options, output) as (source, study_options):
        improvement = improve_model(source, study_options, terms, network=not no_network)
    try:
        if output:
            write_output([improvement.spec_text(Path(output)).encode()], output)
            model_name = next(iter(improvement.result.written))
            say(f"Wrote {output}, with the model {model_name}.")
    finally:  # show the search even if the file cannot be written
        show_result(improvement.result, style, table, None)
