"""`nnlogit report`"""

import shlex
from typing import Any

import click
from click.core import ParameterSource

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session
from nnlogit_cli.errors import EstimationError

view = options.together(
    options.list_of_names(
        "--variables",
        help="The data columns to draw; in long data, COLUMN[ALTERNATIVE] is another "
        "alternative's. Default: those that matter most.",
    ),
    click.option(
        "--alternative",
        metavar="NAME",
        help="Whose share to draw. Default: the most chosen; of two, the one that is not the base.",
    ),
)


def _as_typed(context: click.Context) -> str:
    words = ["nnlogit", "report"]
    for parameter in context.command.params:
        name = parameter.name or ""
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            value = context.params[name]
            words += parameter.opts[:1] * isinstance(parameter, click.Option)
            if value is not True:
                words.append(",".join(value) if isinstance(value, list) else str(value))
    return shlex.join(words)


@click.command("report")
@options.source
@options.folds
@options.refit
@options.by("Add the transfer between these segments.")
@options.bootstrap
@options.likeliest
@view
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
@options.work
def command(
    spec: str | None,
    variables: list[str],
    alternative: str | None,
    output: str,
    figures: str | None,
    image_format: str | None,
    **given: Any,
) -> None:
    """Write the verdict, tables and figures as one HTML page.

    SPEC is a spec or a saved fit. The page needs no other file.
    """
    from pathlib import Path

    from nnlogit_cli.files import check_folder
    from nnlogit_cli.report.html.page import Page
    from nnlogit_cli.study.commands.report import report_study
    from nnlogit_cli.study.opening import REPORT, open_study
    from nnlogit_cli.study.sources import input_files
    from nnlogit_cli.text import plural

    if image_format and not figures:
        raise click.UsageError("--image-format is for the files of --figures. Add --figures DIR.")
    if folder := Path(figures) if figures else None:
        check_folder(folder)
    with session(spec, given, output) as (source, chosen):
        study = open_study(source, chosen, REPORT)
        findings = report_study(study, variables, alternative)
    page = Page(findings, _as_typed(click.get_current_context()))
    page.write(Path(output), folder, image_format or "png", input_files(source, chosen.data))
    also = f", and {plural(len(page.charts), 'figure')} in {figures}" if figures else ""
    say(f"Wrote {output}{also}.", *findings.notes, *dict.fromkeys(page.notes))
    if problems := findings.problems:
        raise EstimationError(*problems)
