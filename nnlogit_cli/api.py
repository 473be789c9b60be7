"""nnlogit from Python: the same code as the commands, with results that give DataFrames.

    from nnlogit_cli import api

    result = api.fit("travelmode.yaml", models=["linear"])
    result.coefficients
    api.predict(result, new_cases).predictions

`spec` is the path of a spec or a saved fit, a dict of a spec's keys, or the result of `fit`,
`compare` or `report`. `data` is a DataFrame or a path, in place of the spec's file. `Keywords`
lists the options that the functions share.

Faulty input raises `InputError`. A model that cannot be estimated gives a warning, or raises
`EstimationError` if no other is left. The commands' notes are warnings too.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from nnlogit_cli.errors import EstimationError, InputError, NnlogitError, refuse
from nnlogit_cli.files import check_folder, check_target, write_atomically
from nnlogit_cli.paths import expanded
from nnlogit_cli.records import entries
from nnlogit_cli.report.result import Result, names_of, saved_fit
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.study.commands.check import check_study
from nnlogit_cli.study.commands.compare import compare_models
from nnlogit_cli.study.commands.elasticities import model_elasticities
from nnlogit_cli.study.commands.fit import Fitted, fit_models
from nnlogit_cli.study.commands.predict import Extras, predict_cases
from nnlogit_cli.study.commands.report import report_study
from nnlogit_cli.study.commands.scenario import forecast_scenarios
from nnlogit_cli.study.commands.transfer import transfer_models
from nnlogit_cli.study.opening import (
    CHECK,
    COMPARE,
    CURVES,
    ELASTICITIES,
    FIT,
    open_study,
)
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.header import CommandResult
from nnlogit_cli.study.results.odds_ratios import with_odds_ratios
from nnlogit_cli.study.results.people import require_people, with_people
from nnlogit_cli.study.scenario_files import ScenarioOverrides, read_overrides, with_scenarios
from nnlogit_cli.study.sources import Source, input_files, open_source

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "EstimationError",
    "InputError",
    "NnlogitError",
    "Result",
    "check",
    "compare",
    "elasticities",
    "export",
    "fit",
    "improve",
    "predict",
    "report",
    "scenario",
    "simulate",
    "transfer",
]


class Keywords(TypedDict, total=False):
    """The options that the functions share, which are the commands' options of the same names.

    models: the spec's models to use, or utilities with their defaults. Default: all.
    seed: a random seed, in place of the spec's.
    folds: cross-validate in so many folds, in place of the spec's split; 0 for none.
    refit: with a test split, take the estimates from all rows.
    by: a column whose values divide the cases into segments.
    bootstrap: take intervals from so many refits on resampled respondents or markets.
    likeliest: success tables count the likeliest choice, not probabilities.
    all_rows: do not apply a saved fit's `data.keep` to new data.
    jobs: the number of worker processes. Default: one for each core.
    cluster: the address of a Dask scheduler to run the jobs on.
    cache: a folder in which finished jobs are kept, and from which they are taken up again.
    """

    models: Sequence[str]
    seed: int
    folds: int
    refit: bool
    by: str
    bootstrap: int
    likeliest: bool
    all_rows: bool
    jobs: int
    cluster: str
    cache: str | Path


# The tables of the commands that apply models. A result with a row in any of them has some use.
_APPLIED_TABLES = ("elasticities", "transfers", "scenarios", "predictions", "utilities")


def _source_and_options(
    spec: "Source | Result", data: Any, keywords: Keywords
) -> tuple[Source, Options]:
    """Turn a call's arguments into those of `open_study`. A `Result` becomes a saved fit."""
    options: dict[str, Any] = dict(keywords)
    refuse(list(unknown("nnlogit", options, "option", Keywords.__annotations__)))
    options["models"] = names_of(options.get("models") or ())
    if not isinstance(spec, Result):
        return spec, Options(data=data, **options)
    saved = saved_fit(spec)
    fitted_data = spec.fitted.study.options.data if spec.fitted else None
    if data is not None:
        return saved, Options(data=data, fitted_data=fitted_data, **options)
    return saved, Options(data=fitted_data, same_data=True, **options)


def _warn_and_wrap(result: CommandResult, fitted: Fitted | None = None) -> Result:
    """Return a command's result as a `Result`, and give its notes and problems as warnings.

    Problems, with which the command would exit with status 3, are raised if no model is left.
    """
    header = result.header
    tables = entries(result)
    has_fits = bool(fitted and fitted.fits)
    has_rows = any(len(tables.get(name, ())) for name in _APPLIED_TABLES)
    if header.problems and not (has_fits or has_rows or header.command == "check"):
        raise EstimationError(*header.problems)
    for message in (*header.notes, *header.problems):
        warnings.warn(message, stacklevel=3)  # at the line that called the public function
    return Result(result, fitted)


def fit(
    spec: Source | Result,
    data: Any = None,
    *,
    odds_ratios: bool = False,
    people: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Estimate the spec's models, and score them on any held-out cases.

    The main tables are `models`, `coefficients`, `ratios` and `success`. `odds_ratios` adds a table
    of exp(b), for the models in which that is an odds ratio. `people` adds `people`,
    `person_part_worths`, `person_items` and `without_flagged`. The result can be saved, or passed
    to other functions in place of the spec, so that its models are not fitted again.
    """
    study = open_study(*_source_and_options(spec, data, options), CURVES if people else FIT)
    if people:
        require_people(study)
    fitted = with_people(fit_models(study)) if people else fit_models(study)
    result = with_odds_ratios(fitted.result, fitted.fits) if odds_ratios else fitted.result
    return _warn_and_wrap(result, fitted)


def compare(spec: Source | Result, data: Any = None, **options: Unpack[Keywords]) -> Result:
    """Fit the models, compare their predictions of held-out cases, and recommend one.

    It cross-validates unless the spec has a split. With `folds=0` it ranks the models by AIC. The
    tables are those of `fit` and `likelihood_ratios`, and `record["verdict"]` names the best model.
    """
    fitted = compare_models(open_study(*_source_and_options(spec, data, options), COMPARE))
    return _warn_and_wrap(fitted.result, fitted)


def improve(
    spec: Source,
    data: Any = None,
    *,
    path: str | Path | None = None,
    terms: int | None = None,
    network: bool = True,
    **options: Unpack[Keywords],
) -> Result:
    """Search for terms that improve a linear model, and compare the result with its start.

    `terms` is the most coefficients that the new model may have. With `network`, a neural network
    is fitted as a benchmark. `record["written"]` holds the new model's keys, and a spec with that
    model is written to `path`, if one is given. The tables include `steps` and `elasticities`.
    """
    from nnlogit_cli.study.commands.improve import improve_model

    source, study_options = _source_and_options(spec, data, options)
    source = open_source(source)
    target = expanded(path) if path else None
    if target:
        check_target(target, input_files(source, study_options.data))
    improved = improve_model(source, study_options, terms, network)
    if target:
        write_atomically(target, improved.spec_text(target).encode())
    return _warn_and_wrap(improved.result, improved.fitted)


def transfer(spec: Source, data: Any = None, **options: Unpack[Keywords]) -> Result:
    """Fit the models to each segment and to the pool, and test each fit on every segment.

    The keyword `by` must name the column of segments. The test rows are the spec's, or else a
    random share of each segment. The table is `transfers`.
    """
    return _warn_and_wrap(transfer_models(open_study(*_source_and_options(spec, data, options))))


def elasticities(
    spec: Source | Result,
    data: Any = None,
    columns: Sequence[str] = (),
    cross: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Return the table `elasticities`: aggregate elasticities and marginal effects of the shares.

    `columns` are the data's columns to change; the default is all that the variables read. `cross`
    asks for cross effects, however many the alternatives. The 95% intervals are by the delta
    method, or from refits with `bootstrap`.
    """
    study = open_study(*_source_and_options(spec, data, options), ELASTICITIES)
    return _warn_and_wrap(model_elasticities(study, names_of(columns), cross))


def scenario(
    spec: Source | Result,
    data: Any = None,
    scenarios: Mapping[str, Any] | str | Path | None = None,
    calibrate: Mapping[str, float] | None = None,
    *,
    totals: Mapping[str, Any] | None = None,
    forecast_weight: str | None = None,
    conditional: bool = False,
    choices: Any = None,
    first_choices: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Forecast shares, totals and consumer surplus before and after each scenario.

    `scenarios`, `totals` and `forecast_weight` are written as in a spec, and replace its own.
    `scenarios` may also be the path of a file, as for `--from`. `calibrate` gives each
    alternative's market share, which the constants are first shifted to reproduce. The main tables
    are `scenarios`, `totals` and `welfare`. `conditional`, `choices` and `first_choices` are as in
    `predict`.
    """
    source, study_options = _source_and_options(spec, data, options)
    if isinstance(scenarios, str | Path):
        overrides = read_overrides(expanded(scenarios))
    else:
        overrides = ScenarioOverrides(scenarios)
    if totals is not None:
        overrides = replace(overrides, totals=totals)
    if forecast_weight:
        overrides = replace(overrides, data={**overrides.data, "forecast_weight": forecast_weight})
    source = with_scenarios(source, [], overrides)
    study_options = replace(
        study_options, conditional=conditional, choices=choices, first_choices=first_choices
    )
    return _warn_and_wrap(
        forecast_scenarios(source, study_options, calibrate, overrides.notes(source))
    )


def predict(
    spec: Source | Result,
    data: Any = None,
    *,
    utilities: bool = False,
    logsums: bool = False,
    columns: Sequence[str] = (),
    conditional: bool = False,
    choices: Any = None,
    first_choices: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    """Return the table `predictions`: each model's probability of each alternative in each case.

    The cases are those of `data`, which need no choices. A spec is first fitted to its own file; to
    fit one DataFrame and predict another, pass the result of `fit`. `utilities` and `logsums` add
    those columns, and `columns` names columns of the data to copy into the table.

    With `conditional`, each respondent is predicted from their own choices: those in `choices`, a
    DataFrame or a path, or else those that were fitted. A case that names no respondent gets the
    mean over them all, and with `by` over each segment too. With `first_choices` each takes their
    best alternative outright.
    """
    extras = Extras(utilities, logsums, tuple(names_of(columns)))
    source, study_options = _source_and_options(spec, data, options)
    study_options = replace(
        study_options, conditional=conditional, choices=choices, first_choices=first_choices
    )
    return _warn_and_wrap(predict_cases(source, study_options, extras))


def simulate(spec: Source | Result, data: Any = None, **options: Unpack[Keywords]) -> "DataFrame":
    """Return the data with their choices drawn from a fitted model, for the same spec to read.

    The cases are those of `data`, which need no choices, or else the fit's own. `seed` fixes the
    draws, and is 1 by default. `models` names the model to draw from, if there are several.
    """
    from nnlogit_cli.report.data_file import data_frame
    from nnlogit_cli.study.commands.simulate import simulate_choices

    seed = options.pop("seed", 1)
    source, study_options = _source_and_options(spec, data, options)
    simulated = simulate_choices(source, study_options, seed)
    for note in simulated.header.notes:
        warnings.warn(note, stacklevel=2)
    return data_frame(simulated.file, study_options.data)


def export(
    spec: Source | Result,
    data: Any = None,
    *,
    path: str | Path | None = "model.xlsx",
    case: object = None,
    **options: Unpack[Keywords],
) -> Result:
    """Write out the fitted models as tables that another program can apply, and return them.

    `path` is a workbook, a folder for CSV files, or None to write nothing. A workbook also works
    out one case's probabilities in live formulas. `case` is its label as `predict` gives it, and
    the default is the first.
    """
    from nnlogit_cli.report.workbook import check_export, write_export
    from nnlogit_cli.study.commands.export import export_models

    source, study_options = _source_and_options(spec, data, options)
    source = open_source(source)
    target = expanded(path) if path else None
    inputs = input_files(source, study_options.data)
    if target:
        check_export(target, inputs)
    result = export_models(open_study(source, study_options), None if case is None else str(case))
    if target:
        write_export(result, target, inputs)
    return _warn_and_wrap(result)


def check(spec: Source, data: Any = None, **options: Unpack[Keywords]) -> Result:
    """Check the spec against the data, and whether each model can be estimated, with no full fit.

    The tables are `counts` of choices, the variables' `ranges`, the `models` written out, and
    `giveaways`: columns that reveal the choice. `record["problems"]` lists what would stop a fit.
    """
    return _warn_and_wrap(check_study(open_study(*_source_and_options(spec, data, options), CHECK)))


def report(
    spec: Source | Result,
    data: Any = None,
    *,
    path: str | Path = "report.html",
    figures: str | Path | None = None,
    image_format: str = "png",
    variables: Sequence[str] = (),
    alternative: str | None = None,
    **options: Unpack[Keywords],
) -> Result:
    """Write an HTML report of every analysis to `path`, and return the result of `compare`.

    `figures` is a folder to write the figures to as well, as png, svg or pdf. `variables` are the
    data's columns to draw, and `alternative` is the one whose share is drawn.
    """
    from nnlogit_cli.report.html.page import Page

    refuse(list(unknown("report", [image_format], "image format", ("png", "svg", "pdf"))))
    source, study_options = _source_and_options(spec, data, options)
    source = open_source(source)
    folder = expanded(figures) if figures else None
    target = expanded(path)
    inputs = input_files(source, study_options.data)
    check_target(target, inputs)
    if folder:
        check_folder(folder)
    study = open_study(source, study_options, COMPARE)
    findings = report_study(study, names_of(variables), alternative)
    view = {"variables": variables, "alternative": alternative}
    keywords = {name: value for name, value in view.items() if value} | dict(options)
    page = Page(findings, _report_call(spec, data, keywords))
    page.write(target, folder, image_format, inputs)
    result = findings.fitted.result
    notes = [*findings.notes, *dict.fromkeys(page.notes)]
    header = replace(result.header, notes=notes, problems=findings.problems)
    return _warn_and_wrap(replace(result, header=header), findings.fitted)


def _report_call(spec: Any, data: Any, keywords: dict[str, Any]) -> str:
    """Write the call that makes a report again, without the options that cannot change it.

    A path is shown by its file's name alone, since a program made the rest of it.
    """

    def as_argument(value: Any, placeholder: str) -> str:
        return repr(Path(value).name) if isinstance(value, str | Path) else placeholder

    arguments = [as_argument(spec, "spec")]
    if data is not None:
        arguments.append(as_argument(data, "data"))
    for name, value in keywords.items():
        if name not in ("cache", "cluster", "jobs"):
            arguments.append(f"{name}={value!r}")
    return f"api.report({', '.join(arguments)})"
