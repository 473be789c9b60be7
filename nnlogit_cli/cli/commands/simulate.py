"""The `nnlogit simulate` command."""

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, write_output

_BYTES_PER_CASE = 1500  # an estimate of the memory that simulating and writing a case takes


@click.command("simulate")
@click.argument(
    "example", type=click.Choice(["giveway", "commuter", "fares", "coffee"]), default="giveway"
)
@click.option(
    "--cases",
    type=click.IntRange(2, 20_000_000),
    metavar="N",
    help="Default: as in the bundled file.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=1,
    show_default=True,
    metavar="N",
    help="Seed 1 gives the bundled file.",
)
@click.option(
    "--output",
    "-o",
    type=options.UserPath(dir_okay=False),
    help="Write to this new file, not to standard output.",
)
def command(example: str, cases: int | None, seed: int, output: str | None) -> None:
    """Make an example's simulated data from its stated truth, as CSV."""
    from pathlib import Path

    import pyarrow as pa

    from nnlogit_cli import limits
    from nnlogit_cli.example_data import SIMULATIONS
    from nnlogit_cli.files import check_target
    from nnlogit_cli.report.frames import csv_chunks

    simulate, default_cases = SIMULATIONS[example]
    cases = cases or default_cases
    limits.require_memory(_BYTES_PER_CASE * cases, "--cases", "Ask for fewer.")
    if output:
        check_target(Path(output), overwrite=False)
    write_output(csv_chunks(pa.table(simulate(cases, seed))), output)
    say(f"Simulated {cases:,} cases of {example} with seed {seed}.")
