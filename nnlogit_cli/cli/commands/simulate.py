"""The `nnlogit simulate` command."""

import os
from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session, write_output
from nnlogit_cli.errors import InputError

_EXAMPLES = ("giveway", "commuter", "fares", "coffee")
_BYTES_PER_CASE = 1500  # an estimate of the memory that simulating and writing a case takes


@click.command("simulate")
@click.argument("source", metavar="[FIT]", default="giveway", type=options.UserPath())
@options.list_of_names("--models", "-m", help="The one to draw from, if the fit has several.")
@click.option(
    "--data",
    type=options.UserPath(dir_okay=False, allow_dash=True),
    help="The cases to draw choices for. Default: the fit's own.",
)
@options.all_rows
@click.option(
    "--cases",
    type=click.IntRange(2, 20_000_000),
    metavar="N",
    help="An example's number of cases. Default: as in its bundled file.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=1,
    show_default=True,
    metavar="N",
    help="Fixes the draws. Seed 1 gives an example's bundled file.",
)
@click.option(
    "--output",
    "-o",
    type=options.UserPath(dir_okay=False),
    help="Write to this new file, not to standard output.",
)
@options.execution
def command(
    source: str, cases: int | None, seed: int, output: str | None, **shared_options: Any
) -> None:
    """Draw choices from a fitted model, or make an example's data.

    FIT is a saved fit, or a spec to fit first. Its data are written back with simulated choices,
    so that the same spec reads them. In its place, giveway, commuter, fares or coffee makes that
    example's simulated data from its stated truth.
    """
    from pathlib import Path

    from nnlogit_cli.files import check_target
    from nnlogit_cli.text import suggest

    if output:
        check_target(Path(output), overwrite=False)
    if source in _EXAMPLES:
        if any(shared_options[name] for name in ("models", "data", "all_rows")):
            raise click.UsageError("--models, --data and --all-rows go with a fit, not an example.")
        _simulate_example(source, cases, seed, output)
    elif not os.path.exists(source):
        raise InputError(f"{source} is neither a file nor an example. {suggest(source, _EXAMPLES)}")
    elif cases:
        raise click.UsageError("--cases goes with an example. Give a fit its cases with --data.")
    else:
        _simulate_from_fit(source, shared_options, seed, output)


def _simulate_example(example: str, cases: int | None, seed: int, output: str | None) -> None:
    import pyarrow as pa

    from nnlogit_cli import limits
    from nnlogit_cli.example_data import SIMULATIONS
    from nnlogit_cli.report.frames import csv_chunks

    simulate, default_cases = SIMULATIONS[example]
    cases = cases or default_cases
    limits.require_memory(_BYTES_PER_CASE * cases, "--cases", "Ask for fewer.")
    write_output(csv_chunks(pa.table(simulate(cases, seed))), output)
    say(f"Simulated {cases:,} cases of {example} with seed {seed}.")


def _simulate_from_fit(
    path: str, shared_options: dict[str, Any], seed: int, output: str | None
) -> None:
    from nnlogit_cli.reading.sources import is_text_file
    from nnlogit_cli.report.data_file import data_file_chunks
    from nnlogit_cli.report.heading import rows_used
    from nnlogit_cli.study.commands.simulate import simulate_choices
    from nnlogit_cli.study.sources import spec_of

    if output and not is_text_file(output):
        raise InputError(f"{output}: simulate writes text. Give a name that ends in .csv.")
    with session(path, shared_options, output) as (source, study_options):
        simulated = simulate_choices(source, study_options, seed)
    write_output(data_file_chunks(simulated.file, spec_of(source).data.encoding), output)
    say(
        rows_used(simulated.header.data),
        f"Simulated the choices from {simulated.model} with seed {seed}.",
        *simulated.header.notes,
    )
