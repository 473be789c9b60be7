"""What every command does: find the spec, show progress, and print the result."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from nnlogit_cli.errors import EstimationError, InputError

if TYPE_CHECKING:
    from nnlogit_cli.spec.settings import Spec
    from nnlogit_cli.study.options import Options
    from nnlogit_cli.study.results.header import CommandResult
    from nnlogit_cli.study.saved.file import Saved

DEFAULT_SPEC = "nnlogit.yaml"
_MAX_MESSAGES = 60  # more would push the first ones off the screen


def say(*messages: str) -> None:
    """Print messages on standard error, with any control characters in them made visible."""
    from nnlogit_cli.text import printable

    for message in messages[:_MAX_MESSAGES]:
        click.echo(printable(message), err=True)
    if len(messages) > _MAX_MESSAGES:
        click.echo(f"... and {len(messages) - _MAX_MESSAGES:,} more.", err=True)


@contextmanager
def session(
    spec: str | None, shared_options: dict[str, Any], *targets: str | None
) -> Iterator[tuple[Spec | Saved, Options]]:
    """Yield the opened spec or saved fit with its `Options`, and show a progress bar meanwhile.

    `shared_options` are the command's values for the fields of `Options`. `targets` are the files
    that it will write, which are checked before any work is done.
    """
    from dataclasses import replace
    from pathlib import Path

    from nnlogit_cli.files import check_target
    from nnlogit_cli.study.options import Options
    from nnlogit_cli.study.sources import input_files, open_source

    source = open_source(_default_spec() if spec is None else spec)
    options = Options(**shared_options, fork=True)
    paths = [Path(target) for target in targets if target]
    for path in paths:
        check_target(path, input_files(source, options.data, options.choices))
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError(f"{paths[0]} is named for two outputs. Give each its own file.")
    with _progress_bar() as progress:
        yield source, replace(options, progress=progress)


def _default_spec() -> str:
    """Return the spec in the working folder, or else the bundled example, and say which."""
    from pathlib import Path

    from nnlogit_cli.files import bundled

    if Path(DEFAULT_SPEC).exists():
        say(f"No spec named: using {DEFAULT_SPEC}.")
        return DEFAULT_SPEC
    say("No spec named: using the bundled give-way example (simulated data).")
    return str(bundled("configs", "giveway.yaml"))


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function that draws the jobs done out of those known, or None without a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "Fitting", BarColumn(), MofNCompleteColumn(), "jobs", TimeElapsedColumn()
    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, known: bar.update(task, completed=done, total=known)


def write_output(chunks: Iterable[bytes], output: str | None) -> None:
    """Write to the file `output`, or to standard output if there is none."""
    if output:
        from pathlib import Path

        from nnlogit_cli.files import write_atomically

        write_atomically(Path(output), chunks)
    else:
        if sys.stdout.isatty():  # a file or a pipe gets users' text as it is
            chunks = map(_escape_control_codes, chunks)
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()


def _escape_control_codes(lines: bytes) -> bytes:
    """Make visible the characters that a terminal would act on, except for line breaks."""
    from nnlogit_cli.text import printable

    return "\n".join(map(printable, lines.decode(errors="replace").split("\n"))).encode()


def show_result(result: CommandResult, style: str, table: str | None, output: str | None) -> None:
    """Print or write the result, and then its notes. Raise its problems, for exit status 3."""
    from nnlogit_cli.report.heading import rows_used
    from nnlogit_cli.report.output import render, tables
    from nnlogit_cli.study.results.fit import FitResult

    if style == "table" and not output:
        from nnlogit_cli.report.terminal import print_tables

        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        print_tables(tables(result, table), sys.stdout)
    else:
        write_output(render(result, style, table), output)
    header = result.header
    if (style == "csv" or table) and header.data.left_out:
        say(rows_used(header.data))
    if style == "csv" and isinstance(result, FitResult):  # CSV has no room for a model's notes
        say(*(f"{model.name}: {note}" for model in result.models for note in model.notes))
    say(*header.notes)
    if header.problems:
        raise EstimationError(*header.problems)
