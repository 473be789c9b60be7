"""The `nnlogit scenario` command."""

from collections.abc import Sequence
from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show_result


def _parse_assignments(texts: Sequence[str], option: str, example: str) -> dict[str, str]:
    """Parse an option's texts of the form `name=value`. `example` is for the error message."""
    assignments = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not (name.strip() and value.strip()):
            raise click.BadParameter(f"write it as {example}", param_hint=option)
        assignments[name.strip()] = value.strip()
    if len(assignments) < len(texts):
        raise click.BadParameter("a name is given twice", param_hint=option)
    return assignments


def _parse_shares(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, float]:
    """Parse `--calibrate` into each alternative's target share."""
    example = "car=0.6,bus=0.4"
    texts = options.split_names(context, option, values)
    shares = _parse_assignments(texts, "--calibrate", example)
    try:
        return {name: float(share) for name, share in shares.items()}
    except ValueError as error:
        raise click.BadParameter(f"write it as {example}") from error


def _parse_changes(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> dict[str, Any]:
    """Parse `--set` into a scenario's `set`: each column's expression, or one by alternative."""
    assignments = _parse_assignments(values, "--set", "cost=cost*1.2 or cost[air]=cost*1.2")
    changes: dict[str, Any] = {}
    for target, expression in assignments.items():
        column, _, alternative = target.removesuffix("]").partition("[")
        column, alternative = column.strip(), alternative.strip()
        if column not in changes:
            changes[column] = {alternative: expression} if alternative else expression
        elif alternative and isinstance(changes[column], dict):
            changes[column][alternative] = expression
        else:
            raise click.BadParameter(f"{column} is set twice", param_hint="--set")
    return changes


@click.command("scenario")
@options.source
@options.list_of_names("--scenarios", help="The scenarios to run. Default: all.")
@click.option(
    "--from",
    "overrides_file",
    type=options.UserPath(dir_okay=False),
    metavar="FILE",
    help="Take the scenarios, totals and forecast weight from this spec, or from a file that "
    "holds only those.",
)
@click.option(
    "--set",
    "changes",
    multiple=True,
    callback=_parse_changes,
    metavar="COLUMN=EXPRESSION",
    help="A scenario of its own. In long data, COLUMN[ALTERNATIVE] changes one alternative.",
)
@options.list_of_names("--remove", help="Alternatives to withdraw, in that scenario.")
@click.option(
    "--calibrate",
    multiple=True,
    callback=_parse_shares,
    metavar="A=SHARE,B=SHARE",
    help="First move the constants to give these shares.",
)
@options.conditional
@options.by("Shares for each segment too.")
@options.refit
@options.bootstrap
@options.all_rows
@options.output()
@options.execution
def command(
    spec: str | None,
    scenarios: list[str],
    overrides_file: str | None,
    changes: dict[str, Any],
    remove: list[str],
    calibrate: dict[str, float],
    style: str,
    table: str | None,
    output: str | None,
    **shared_options: Any,
) -> None:
    """Forecast shares, totals and consumer surplus after a change.

    SPEC is a spec or a saved fit.
    """
    from pathlib import Path

    from nnlogit_cli.files import check_target
    from nnlogit_cli.study.commands.scenario import forecast_scenarios
    from nnlogit_cli.study.scenario_files import ScenarioOverrides, read_overrides, with_scenarios

    if (changes or remove) and (overrides_file or scenarios):
        raise click.UsageError(
            "--set and --remove make a scenario of their own. Drop --scenarios and --from."
        )
    if overrides_file:
        overrides = read_overrides(Path(overrides_file))
    elif changes or remove:
        overrides = ScenarioOverrides({"given": {"set": changes, "remove": remove}})
    else:
        overrides = ScenarioOverrides()
    if output:
        check_target(Path(output), overrides.files)
    with session(spec, shared_options, output) as (source, study_options):
        notes = overrides.notes(source)
        source = with_scenarios(source, scenarios, overrides)
        result = forecast_scenarios(source, study_options, calibrate or None, notes)
    show_result(result, style, table, output)
