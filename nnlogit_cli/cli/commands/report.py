"""The `nnlogit report` command."""

import shlex
from typing import Any

import click
from click.core import ParameterSource

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session
from nnlogit_cli.errors import EstimationError


def _command_line(context: click.Context) -> str:
    """Rebuild the command line from the options that were typed, for the page to show."""
    words = ["nnlogit", "report"]
    for parameter in context.command.params:
        name = parameter.name or ""
        if context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        if isinstance(parameter, click.Option):
            words.append(parameter.opts[0])
        value = context.params[name]
        if value is not True:  # a flag takes no value
            words.append(",".join(value) if isinstance(value, list) else str(value))
    return shlex.join(words)


@click.command("report")
@options.source
@options.folds
@options.refit
@options.by("Add the transfer between these segments.")
@options.bootstrap
@options.likeliest
@options.curve_view
@click.option(
    "--output",
    "-o",
    type=options.UserPath(dir_okay=False),
    default="report.html",
    show_default=True,
    help="The page to write.",
)
@click.option(
    "--figures",
    type=options.UserPath(file_okay=False),
    help="Also write each figure as a file in this folder.",
)
@click.option(
    "--image-format",
    type=click.Choice(["png", "svg", "pdf"], case_sensitive=False),
    help="Of the files in --figures. Default: png.",
)
@options.execution
def command(
    spec: str | None,
    variables: list[str],
    alternative: str | None,
    output: str,
    figures: str | None,
    image_format: str | None,
    **shared_options: Any,
) -> None:
    """Write the verdict, tables and figures as one HTML page.

    SPEC is a spec or a saved fit. The page needs no other file.
    """
    from pathlib import Path

    from nnlogit_cli.files import check_folder
    from nnlogit_cli.report.html.page import Page
    from nnlogit_cli.study.commands.report import report_study
    from nnlogit_cli.study.opening import COMPARE, open_study
    from nnlogit_cli.study.sources import input_files
    from nnlogit_cli.text import plural

    if image_format and not figures:
        raise click.UsageError("--image-format is for the files of --figures. Add --figures DIR.")
    folder = Path(figures) if figures else None
    if folder:
        check_folder(folder)
    with session(spec, shared_options, output) as (source, study_options):
        study = open_study(source, study_options, COMPARE)
        findings = report_study(study, variables, alternative)
    page = Page(findings, _command_line(click.get_current_context()))
    page.write(Path(output), folder, image_format or "png", input_files(source, study_options.data))
    written = output
    if figures:
        written += f", and {plural(len(page.charts), 'figure')} in {figures}"
    say(f"Wrote {written}.", *findings.notes, *dict.fromkeys(page.notes))
    if problems := findings.problems:
        raise EstimationError(*problems)
