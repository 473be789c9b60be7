"""The `nnlogit fit` command."""

from typing import TYPE_CHECKING, Any

import click

from nnlogit_cli.cli import options
from nnlogit_cli.cli.common import say, session, show_result

if TYPE_CHECKING:
    from nnlogit_cli.study.commands.fit import Fitted
    from nnlogit_cli.study.study import Study


@click.command("fit")
@options.source
@options.folds
@options.refit
@options.by("Fit each segment and the pool.")
@options.bootstrap
@options.likeliest
@click.option(
    "--save",
    type=options.UserPath(dir_okay=False),
    help="Write the fitted models to this JSON file.",
)
@click.option("--curves", is_flag=True, help="Draw how the probability answers to each column.")
@click.option("--odds-ratios", is_flag=True, help="Add exp(coefficient), with its interval.")
@click.option(
    "--people",
    is_flag=True,
    help="Add each respondent's fit, flags and part-worths, and fit again without the flagged.",
)
@options.curve_view
@options.output()
@options.execution
def command(
    spec: str | None,
    save: str | None,
    curves: bool,
    odds_ratios: bool,
    people: bool,
    variables: list[str],
    alternative: str | None,
    style: str,
    table: str | None,
    output: str | None,
    **shared_options: Any,
) -> None:
    """Estimate models, with errors and success tables.

    SPEC is a spec, or a saved fit to show again.
    """
    from pathlib import Path

    from nnlogit_cli.analysis.model_result import PEOPLE_TABLES
    from nnlogit_cli.study.commands.fit import fit_models
    from nnlogit_cli.study.opening import CURVES, FIT, open_study
    from nnlogit_cli.study.results.odds_ratios import with_odds_ratios
    from nnlogit_cli.study.results.people import require_people, with_people
    from nnlogit_cli.study.saved import file as saved_file
    from nnlogit_cli.study.saved.results import stored_result

    if save and shared_options["by"]:
        raise click.UsageError("--save takes one fit, and --by makes several. Use one of them.")
    curves = curves or bool(variables or alternative)
    if curves and shared_options["by"]:
        raise click.UsageError("--curves draws one fit, and --by makes several. Use one of them.")
    people = people or table in PEOPLE_TABLES
    with session(spec, shared_options, save, output) as (source, study_options):
        # A saved fit can be shown again without its data, unless something new is asked of it.
        of_respondents = people or table in ("conditional_means", "class_probabilities")
        needs_data = save or curves or of_respondents
        result = None if needs_data else stored_result(source, study_options)
        if result:  # then the source is a saved fit
            fits = source.fits if isinstance(source, saved_file.Saved) else {}
        else:
            study = open_study(source, study_options, CURVES if curves or people else FIT)
            if people:
                require_people(study)
            fitted = (
                _fit_with_curves(study, variables, alternative) if curves else fit_models(study)
            )
            if people:
                fitted = with_people(fitted)
            result = fitted.result
            fits = fitted.fits
    if odds_ratios or table == "odds_ratios":
        result = with_odds_ratios(result, fits)
    if save and fitted.fits:
        saved_file.save(fitted.saved(), Path(save))
        say(f"Saved {', '.join(fitted.fits)} to {save}.")
    show_result(result, style, table, output)


def _fit_with_curves(study: "Study", variables: list[str], alternative: str | None) -> "Fitted":
    from dataclasses import replace

    from nnlogit_cli.study.commands.fit import fit_models
    from nnlogit_cli.study.results.figure_data import choose_view, response_curves

    view = choose_view(study, variables, alternative)  # first, so that a wrong name costs no fit
    fitted = fit_models(study)
    result = replace(fitted.result, curves=response_curves(fitted, view))
    return replace(fitted, result=result)
