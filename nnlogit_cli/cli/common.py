"""What every command does: find the spec, show progress, and print the result."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from nnlogit_cli.errors import EstimationError

if TYPE_CHECKING:
    from nnlogit_cli.spec.settings import Spec
    from nnlogit_cli.study.options import Options
    from nnlogit_cli.study.results.header import CommandResult
    from nnlogit_cli.study.saved.file import Saved

DEFAULT_SPEC = "nnlogit.yaml"
_MOST_MESSAGES = 60


def say(*messages: str) -> None:
    """On standard error, with users' text kept as text."""
    from nnlogit_cli.text import printable

    for message in messages[:_MOST_MESSAGES]:
        click.echo(printable(message), err=True)
    if len(messages) > _MOST_MESSAGES:
        click.echo(f"... and {len(messages) - _MOST_MESSAGES:,} more.", err=True)


@contextmanager
def session(
    spec: str | None, given: dict[str, Any], *targets: str | None
) -> Iterator[tuple[Spec | Saved, Options]]:
    """The opened spec or saved fit, and the options. `targets` are files to be written."""
    from dataclasses import replace
    from pathlib import Path

    from nnlogit_cli.errors import InputError
    from nnlogit_cli.files import bundled, check_target
    from nnlogit_cli.study.options import Options
    from nnlogit_cli.study.sources import input_files, open_source

    if spec is None:
        here = Path(DEFAULT_SPEC).exists()
        spec = DEFAULT_SPEC if here else str(bundled("configs", "giveway.yaml"))
        say(
            "No spec named: using "
            f"{DEFAULT_SPEC if here else 'the bundled give-way example (simulated data)'}."
        )
    opened, paths = open_source(spec), [Path(target) for target in targets if target]
    options = Options(**given, fork=True)
    for path in paths:
        check_target(path, input_files(opened, options.data))
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise InputError(f"{paths[0]} is named for two outputs. Give each its own file.")
    with _progress() as progress:
        yield opened, replace(options, progress=progress)


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None] | None]:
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


def write(chunks: Iterable[bytes], output: str | None) -> None:
    if output:
        from pathlib import Path

        from nnlogit_cli.files import write_atomically

        write_atomically(Path(output), chunks)
    else:
        sys.stdout.buffer.writelines(map(_for_terminal, chunks) if sys.stdout.isatty() else chunks)
        sys.stdout.buffer.flush()


def _for_terminal(lines: bytes) -> bytes:
    """A file or a pipe gets users' text as it is, but a terminal would act on its control codes."""
    from nnlogit_cli.text import printable

    return "\n".join(map(printable, lines.decode().split("\n"))).encode()


def show(result: CommandResult, style: str, table: str | None, output: str | None) -> None:
    """Print the result, then its notes; models without an estimate end in exit status 3."""
    from nnlogit_cli.report.heading import rows_used
    from nnlogit_cli.report.output import render, tables
    from nnlogit_cli.study.results.fit import FitResult

    if style == "table" and not output:
        from nnlogit_cli.report.terminal import print_tables

        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        print_tables(tables(result, table), sys.stdout)
    else:
        write(render(result, style, table), output)
    head = result.header
    if (style == "csv" or table) and head.data.left_out:
        say(rows_used(head.data))
    if style == "csv" and isinstance(result, FitResult):  # CSV has no place for a model's notes
        say(*(f"{model.name}: {note}" for model in result.models for note in model.notes))
    say(*head.notes)
    if head.problems:
        raise EstimationError(*head.problems)
