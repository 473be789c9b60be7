"""The options that several commands take."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


class UserPath(click.Path):
    """Shells leave the `~` of `--output=~/a.csv`, and those of Windows leave any."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from nnlogit_cli.paths import expanded

        return super().convert(str(expanded(value)) if value.startswith("~") else value, param, ctx)


def names(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """From `a,b` or the option given twice."""
    return [name.strip() for text in given for name in text.split(",") if name.strip()]


def list_of_names(*flags: str, help: str) -> Decorator:
    return click.option(*flags, multiple=True, callback=names, metavar="A,B", help=help)


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


source = together(
    click.argument("spec", required=False, type=UserPath(dir_okay=False)),
    list_of_names(
        "--models", "-m", help="Models of the spec, or utilities with their defaults. Default: all."
    ),
    click.option(
        "--data",
        type=UserPath(dir_okay=False, allow_dash=True),
        help="A file in place of the spec's; - for standard input.",
    ),
    click.option(
        "--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="In place of the spec's."
    ),
)
work = together(
    click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Worker processes to use. Default: one for each core.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Run the jobs on this Dask scheduler."),
    click.option(
        "--cache",
        type=UserPath(file_okay=False),
        help="Keep finished jobs here, and take them up again.",
    ),
)
folds = click.option(
    "--folds",
    type=click.IntRange(0),
    metavar="K",
    help="Cross-validate in K folds, in place of the spec's split; 0 for none.",
)
refit = click.option(
    "--refit", is_flag=True, help="With a test split, take the estimates from all rows."
)
likeliest = click.option(
    "--likeliest",
    is_flag=True,
    help="Success tables count the likeliest choice, not probabilities.",
)
bootstrap = click.option(
    "--bootstrap",
    type=click.IntRange(0, 10_000),
    default=0,
    metavar="N",
    help="Intervals from N refits on resampled respondents.",
)
all_rows = click.option(
    "--all-rows", is_flag=True, help="Do not apply a saved fit's data.keep to new data."
)


def by(purpose: str, required: bool = False) -> Decorator:
    return click.option("--by", metavar="COLUMN", required=required, help=purpose)


def printing(default: str = "table") -> Decorator:
    styles = click.Choice(["table", "json", "csv", "markdown", "latex"], case_sensitive=False)
    return together(
        click.option(
            "--format",
            "style",
            type=styles,
            default=default,
            show_default=True,
            help="How to print the result.",
        ),
        click.option("--table", metavar="NAME", help="Print only this table."),
    )


def output(default: str = "table") -> Decorator:
    return together(
        printing(default),
        click.option(
            "--output",
            "-o",
            type=UserPath(dir_okay=False, allow_dash=True),
            callback=lambda _context, _option, path: None if path == "-" else path,
            help="Write to this file, not to standard output.",
        ),
    )
