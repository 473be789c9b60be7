"""nnlogit from Python: the same code as the commands, with results that give DataFrames.

    from nnlogit_cli import api

    result = api.fit("travelmode.yaml", models=["linear"])
    result.coefficients
    api.predict(result, new_cases).predictions

`spec` is the path of a spec or a saved fit, a dict of a spec's keys, or the result of `fit` or
`compare`. `data` is a DataFrame or a path, in place of the spec's file.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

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
from nnlogit_cli.study.commands.scenario import run_scenarios
from nnlogit_cli.study.commands.transfer import transfer_models
from nnlogit_cli.study.opening import (
    CHECK,
    COMPARE,
    ELASTICITIES,
    FIT,
    REPORT,
    SCENARIO,
    open_study,
)
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.header import CommandResult
from nnlogit_cli.study.results.odds_ratios import with_odds_ratios
from nnlogit_cli.study.scenario_files import Borrowed, borrow, with_scenarios
from nnlogit_cli.study.sources import Source, input_files, open_source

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
    "transfer",
]


class Keywords(TypedDict, total=False):
    """The commands' options of the same names."""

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


def _source(spec: "Source | Result", data: Any, keywords: Keywords) -> tuple[Source, Options]:
    given: dict[str, Any] = dict(keywords)
    refuse(list(unknown("nnlogit", given, "option", Keywords.__annotations__)))
    given["models"] = names_of(given.get("models") or ())
    if not isinstance(spec, Result):
        return spec, Options(data=data, **given)
    fit, own = saved_fit(spec), spec.fitted and spec.fitted.study.options.data
    return fit, Options(data=own if data is None else data, same_data=data is None, **given)


def _result(result: CommandResult, fitted: Fitted | None = None) -> Result:
    """Where a command would exit with 3, this warns, or raises if no model is left."""
    header, parts = result.header, entries(result)
    lists = (
        parts.get(name, ())
        for name in ("elasticities", "transfers", "scenarios", "predictions", "utilities")
    )
    anything = bool(fitted and fitted.fits) or any(map(len, lists)) or header.command == "check"
    if header.problems and not anything:
        raise EstimationError(*header.problems)
    for message in (*header.notes, *header.problems):
        warnings.warn(message, stacklevel=3)
    return Result(result, fitted)


def fit(
    spec: Source | Result,
    data: Any = None,
    *,
    odds_ratios: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    fitted = fit_models(open_study(*_source(spec, data, options), FIT))
    result = with_odds_ratios(fitted.result, fitted.fits) if odds_ratios else fitted.result
    return _result(result, fitted)


def compare(spec: Source | Result, data: Any = None, **options: Unpack[Keywords]) -> Result:
    fitted = compare_models(open_study(*_source(spec, data, options), COMPARE))
    return _result(fitted.result, fitted)


def improve(
    spec: Source,
    data: Any = None,
    *,
    path: str | Path | None = None,
    terms: int | None = None,
    network: bool = True,
    **options: Unpack[Keywords],
) -> Result:
    """Writes the spec with the new model to `path`. `record["written"]` holds that model."""
    from nnlogit_cli.study.commands.improve import improve_model

    source, chosen = _source(spec, data, options)
    source, target = open_source(source), expanded(path) if path else None
    if target:
        check_target(target, input_files(source, chosen.data))
    found = improve_model(source, chosen, terms, network)
    if target:
        write_atomically(target, found.spec_text(target).encode())
    return _result(found.result, found.fitted)


def transfer(spec: Source, data: Any = None, **options: Unpack[Keywords]) -> Result:
    """Needs `by`."""
    return _result(transfer_models(open_study(*_source(spec, data, options))))


def elasticities(
    spec: Source | Result,
    data: Any = None,
    columns: Sequence[str] = (),
    cross: bool = False,
    **options: Unpack[Keywords],
) -> Result:
    study = open_study(*_source(spec, data, options), ELASTICITIES)
    return _result(model_elasticities(study, names_of(columns), cross))


def scenario(
    spec: Source | Result,
    data: Any = None,
    scenarios: Mapping[str, Any] | str | Path | None = None,
    calibrate: Mapping[str, float] | None = None,
    *,
    totals: Mapping[str, Any] | None = None,
    forecast_weight: str | None = None,
    **options: Unpack[Keywords],
) -> Result:
    """`scenarios`, `totals` and `forecast_weight` are written as in a spec, and replace its own.
    `scenarios` may also be the path of a file, as for `--from`."""
    source, chosen = _source(spec, data, options)
    lent = borrow(expanded(scenarios)) if isinstance(scenarios, str | Path) else Borrowed(scenarios)
    weight = {"forecast_weight": forecast_weight} if forecast_weight else {}
    lent = replace(
        lent, totals=lent.totals if totals is None else totals, data={**lent.data, **weight}
    )
    source = with_scenarios(source, [], lent)
    study = open_study(source, chosen, SCENARIO)
    study.notes.extend(lent.notes(source))
    return _result(run_scenarios(study, calibrate))


def predict(
    spec: Source | Result,
    data: Any = None,
    *,
    utilities: bool = False,
    logsums: bool = False,
    columns: Sequence[str] = (),
    **options: Unpack[Keywords],
) -> Result:
    """For the cases of `data`, which need no choice. A spec is first fitted to its own file."""
    extras = Extras(utilities, logsums, tuple(names_of(columns)))
    return _result(predict_cases(*_source(spec, data, options), extras))


def export(
    spec: Source | Result,
    data: Any = None,
    *,
    path: str | Path | None = "model.xlsx",
    case: object = None,
    **options: Unpack[Keywords],
) -> Result:
    """Writes a workbook, or a folder of CSV files, to `path`; and gives the same tables."""
    from nnlogit_cli.report.workbook import check_export, write_export
    from nnlogit_cli.study.commands.export import export_models

    source, chosen = _source(spec, data, options)
    source, target = open_source(source), expanded(path) if path else None
    inputs = input_files(source, chosen.data)
    if target:
        check_export(target, inputs)
    result = export_models(open_study(source, chosen), None if case is None else str(case))
    if target:
        write_export(result, target, inputs)
    return _result(result)


def check(spec: Source, data: Any = None, **options: Unpack[Keywords]) -> Result:
    return _result(check_study(open_study(*_source(spec, data, options), CHECK)))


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
    """Writes the page to `path` and the figures into a folder, and gives the comparison."""
    from nnlogit_cli.report.html.page import Page

    refuse(list(unknown("report", [image_format], "image format", ("png", "svg", "pdf"))))
    source, chosen = _source(spec, data, options)
    source, folder = open_source(source), expanded(figures) if figures else None
    check_target(path := expanded(path), inputs := input_files(source, chosen.data))
    if folder:
        check_folder(folder)
    study = open_study(source, chosen, REPORT)
    findings = report_study(study, names_of(variables), alternative)
    given = {"variables": variables, "alternative": alternative}
    page = Page(findings, _call(spec, data, {k: v for k, v in given.items() if v} | dict(options)))
    page.write(path, folder, image_format, inputs)
    result, notes = findings.fitted.result, [*findings.notes, *dict.fromkeys(page.notes)]
    header = replace(result.header, notes=notes, problems=findings.problems)
    return _result(replace(result, header=header), findings.fitted)


def _call(spec: Any, data: Any, keywords: dict[str, Any]) -> str:
    """The call that makes a report again. Paths are shown by name, since a program made them."""

    def shown(value: Any, name: str) -> str:
        return repr(Path(value).name) if isinstance(value, str | Path) else name

    words = [shown(spec, "spec"), *([] if data is None else [shown(data, "data")])]
    words += [f"{k}={v!r}" for k, v in keywords.items() if k not in ("cache", "cluster", "jobs")]
    return f"api.report({', '.join(words)})"
