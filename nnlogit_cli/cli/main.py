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

_INTERRUPTED = 130
_UNWRITABLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF, errno.EIO)


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """In order of use."""
        return list(self.commands)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """A long summary wraps, where Click would cut it short."""
        rows = [(name, command.get_short_help_str(200)) for name, command in self.commands.items()]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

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


@click.group(
    cls=_Commands,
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
    os.environ.update({**ONE_BLAS_THREAD, **os.environ})
    gc.set_threshold(50_000)  # loading libraries makes many objects, and no garbage
    atexit.register(gc.freeze)  # nor need they be searched for any on the way out
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _replace_closed_streams()
    try:
        cli(prog_name="nnlogit")
    except OSError as error:  # files report their own faults, and Click those of a closed pipe
        if not error.filename and error.errno == errno.EINVAL and sys.platform == "win32":
            os._exit(1)  # Windows reports a closed pipe so, and Click does not know that
        if error.filename or error.errno not in _UNWRITABLE:
            raise
        with suppress(OSError):
            say(f"Cannot write to standard output ({error.strerror}). Send it somewhere else.")
        os._exit(InputError.exit_status)  # an ordinary exit would try to write it again


def _replace_closed_streams() -> None:
    """Input is then empty, messages are dropped, and printing a result fails as on a full disk."""
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stdout or open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
