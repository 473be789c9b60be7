"""The `nnlogit` command."""

import os
import signal
from typing import Any

import click

from nnlogit_cli import __version__
from nnlogit_cli.cli import check, compare, elasticities, fit, predict, scenario, simulate, transfer
from nnlogit_cli.cli.shared import say
from nnlogit_cli.errors import InputError, NnlogitError

_INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except MemoryError:
            failure: NnlogitError = InputError(
                "Out of memory. Use fewer cases or variables, or --jobs 1."
            )
        except NnlogitError as error:
            failure = error
        except KeyboardInterrupt:
            say("Stopped.")
            raise click.exceptions.Exit(_INTERRUPTED) from None
        say(*failure.args)
        raise click.exceptions.Exit(failure.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="nnlogit")
def cli() -> None:
    """Fit linear, nested, mixed and neural logits from one YAML spec, and learn which to trust.

    With no spec named, a command takes nnlogit.yaml in this folder, or else the bundled give-way
    example. Exit status: 0 done; 2 bad spec, data or usage; 3 a model has no estimate.
    """


for _module in (fit, compare, transfer, elasticities, scenario, predict, check, simulate):
    cli.add_command(_module.command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # jobs use the cores, not BLAS
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    cli(prog_name="nnlogit")
