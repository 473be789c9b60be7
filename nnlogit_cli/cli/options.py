"""The options that several commands take."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]


class UserPath(click.Path):
    """A path whose `~` is expanded. No shell does that in `--output=~/a.csv`, nor on Windows."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from nnlogit_cli.paths import expanded

        if value.startswith("~"):
            value = str(expanded(value))
        return super().convert(value, param, ctx)


def split_names(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    """Collect the names of an option that may be written `a,b`, or be repeated."""
    return [name.strip() for text in values for name in text.split(",") if name.strip()]


def list_of_names(*flags: str, help: str) -> Decorator:
    """Return an option whose value is a list of names."""
    return click.option(*flags, multiple=True, callback=split_names, metavar="A,B", help=help)


def _combine(*decorators: Decorator) -> Decorator:
    """Join several options into one decorator. The help lists them in this order."""

    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


source = _combine(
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
execution = _combine(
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
    help="Intervals from N refits on resampled respondents or markets.",
)
all_rows = click.option(
    "--all-rows", is_flag=True, help="Do not apply a saved fit's data.keep to new data."
)
conditional = _combine(
    click.option(
        "--conditional",
        is_flag=True,
        help="Use each respondent's own coefficients, given their choices. A case that names no "
        "respondent is put to them all.",
    ),
    click.option(
        "--choices",
        type=UserPath(dir_okay=False),
        help="Take those choices from this file, in place of the fit's own data.",
    ),
    click.option(
        "--first-choices",
        is_flag=True,
        help="As --conditional, but each respondent takes their best alternative outright.",
    ),
)
curve_view = _combine(
    list_of_names(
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


def by(help: str, required: bool = False) -> Decorator:
    """Return the `--by` option, whose help differs from command to command."""
    return click.option("--by", metavar="COLUMN", required=required, help=help)


def printing(default: str = "table") -> Decorator:
    """Return the `--format` and `--table` options. `default` is the default format."""
    styles = click.Choice(["table", "json", "csv", "markdown", "latex"], case_sensitive=False)
    return _combine(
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
    """Return the options of `printing`, and `--output`, which is None for standard output."""
    return _combine(
        printing(default),
        click.option(
            "--output",
            "-o",
            type=UserPath(dir_okay=False, allow_dash=True),
            callback=lambda _context, _option, path: None if path == "-" else path,
            help="Write to this file, not to standard output.",
        ),
    )
