"""The `nnlogit` command."""

import atexit
import errno
import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Any

import click

from nnlogit_cli import ONE_BLAS_THREAD, __version__
from nnlogit_cli.cli.commands import (
    check,
    compare,
    completion,
    elasticities,
    export,
    fit,
    improve,
    init,
    predict,
    report,
    scenario,
    schema,
    simulate,
    transfer,
)
from nnlogit_cli.cli.common import say
from nnlogit_cli.errors import InputError, NnlogitError

_INTERRUPTED_STATUS = 130  # what shells report after Ctrl+C
# A full disk or quota, a file too large, a closed stream, or a faulty device.
_WRITE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EIO)


class _CommandGroup(click.Group):
    """Click's group, with our layout of the help and our handling of errors."""

    def list_commands(self, context: click.Context) -> list[str]:
        """List the commands in the order of use, where Click would sort them."""
        return list(self.commands)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """Wrap a long summary, where Click would cut it short."""
        rows = [(name, command.get_short_help_str(200)) for name, command in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, context: click.Context) -> Any:
        """Run the command, and turn an error that users can act on into a message and a status."""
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
            raise click.exceptions.Exit(_INTERRUPTED_STATUS) from None
        say(*failure.args)
        raise click.exceptions.Exit(failure.exit_status)


@click.group(
    cls=_CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done; 2 bad spec, data or usage; 3 a model has no estimate.",
)
@click.version_option(__version__, prog_name="nnlogit")
def cli() -> None:
    """Fit linear, nested, mixed and neural logits from one YAML spec, and learn which to trust.

    Start with `nnlogit init DATAFILE`. With no spec named, a command takes nnlogit.yaml in this
    folder, or else the bundled give-way example.
    """


for _module in (
    init,
    check,
    fit,
    compare,
    improve,
    transfer,
    elasticities,
    scenario,
    predict,
    report,
    export,
    simulate,
    schema,
    completion,
):
    cli.add_command(_module.command)


def main() -> None:
    """Set up the process, and run the command line."""
    for variable, value in ONE_BLAS_THREAD.items():
        os.environ.setdefault(variable, value)
    gc.set_threshold(50_000)  # loading libraries makes many objects, and no garbage
    atexit.register(gc.freeze)  # so that they are not searched for garbage at exit either
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop cleanly, as for Ctrl+C
    _replace_closed_streams()
    try:
        cli(prog_name="nnlogit")
    except OSError as error:
        # This is for standard output. Files report their own faults, and Click a closed pipe.
        if not error.filename and error.errno == errno.EINVAL and sys.platform == "win32":
            os._exit(1)  # Windows reports a closed pipe so, and Click does not know that
        if error.filename or error.errno not in _WRITE_ERRORS:
            raise
        with suppress(OSError):
            say(f"Cannot write to standard output ({error.strerror}). Send it somewhere else.")
        os._exit(InputError.exit_status)  # an ordinary exit would try to write it again


def _replace_closed_streams() -> None:
    """Put the null device in place of any standard stream that was closed at the start.

    Input is then empty, messages are dropped, and printing a result fails as on a full disk.
    """
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stdout or open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
