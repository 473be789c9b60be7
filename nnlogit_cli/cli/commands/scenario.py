"""`nnlogit scenario`"""

from typing import Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import session, show


def _pairs(texts: list[str] | tuple[str, ...], option: str, example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    if not all(name.strip() and value.strip() for name, _, value in pairs):
        raise click.BadParameter(f"write it as {example}", param_hint=option)
    found = {name.strip(): value.strip() for name, _, value in pairs}
    if len(found) < len(pairs):
        raise click.BadParameter("a name is given twice", param_hint=option)
    return found


def _shares(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, float]:
    pairs = _pairs(options.names(context, option, given), "--calibrate", "car=0.6,bus=0.4")
    try:
        return {name: float(share) for name, share in pairs.items()}
    except ValueError as error:
        raise click.BadParameter("write it as car=0.6,bus=0.4") from error


def _changes(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for target, expression in _pairs(given, "--set", "cost=cost*1.2 or cost[air]=cost*1.2").items():
        column, _, alternative = target.removesuffix("]").partition("[")
        column, alternative = column.strip(), alternative.strip()
        if column in changes and not (alternative and isinstance(changes[column], dict)):
            raise click.BadParameter(f"{column} is set twice", param_hint="--set")
        changes[column] = (
            changes.get(column, {}) | {alternative: expression} if alternative else expression
        )
    return changes


@click.command("scenario")
@options.source
@options.list_of_names("--scenarios", help="The scenarios to run. Default: all.")
@click.option(
    "--from",
    "other",
    type=options.UserPath(dir_okay=False),
    metavar="FILE",
    help="Take the scenarios, totals and forecast weight from this spec, or from a file that "
    "holds only those.",
)
@click.option(
    "--set",
    "changes",
    multiple=True,
    callback=_changes,
    metavar="COLUMN=EXPRESSION",
    help="A scenario of its own. In long data, COLUMN[ALTERNATIVE] changes one alternative.",
)
@options.list_of_names("--remove", help="Alternatives to withdraw, in that scenario.")
@click.option(
    "--calibrate",
    multiple=True,
    callback=_shares,
    metavar="A=SHARE,B=SHARE",
    help="First move the constants to give these shares.",
)
@options.by("Shares for each segment too.")
@options.refit
@options.bootstrap
@options.all_rows
@options.output()
@options.work
def command(
    spec: str | None,
    scenarios: list[str],
    other: str | None,
    changes: dict[str, Any],
    remove: list[str],
    calibrate: dict[str, float],
    style: str,
    table: str | None,
    output: str | None,
    **given: Any,
) -> None:
    """Forecast shares, totals and consumer surplus after a change.

    SPEC is a spec or a saved fit.
    """
    from pathlib import Path

    from nnlogit_cli.files import check_target
    from nnlogit_cli.study.commands.scenario import run_scenarios
    from nnlogit_cli.study.opening import SCENARIO, open_study
    from nnlogit_cli.study.scenario_files import Borrowed, borrow, with_scenarios

    if (changes or remove) and (other or scenarios):
        raise click.UsageError(
            "--set and --remove make a scenario of their own. Drop --scenarios and --from."
        )
    borrowed = borrow(Path(other)) if other else Borrowed()
    if changes or remove:
        borrowed = Borrowed({"given": {"set": changes, "remove": remove}})
    if output:
        check_target(Path(output), borrowed.files)
    with session(spec, given, output) as (source, chosen):
        study = open_study(with_scenarios(source, scenarios, borrowed), chosen, SCENARIO)
        study.notes.extend(borrowed.notes(source))
        result = run_scenarios(study, calibrate or None)
    show(result, style, table, output)
