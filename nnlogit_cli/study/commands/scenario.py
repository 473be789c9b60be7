"""`scenario`: shares and totals before and after a change, with intervals and consumer surplus."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.estimability import (
    changes_left_out,
    has_arbitrary_coefficients,
    note_on_omissions,
)
from nnlogit_cli.analysis.forecasts.calibration import calibrate
from nnlogit_cli.analysis.forecasts.consistency import inconsistency, reads_rivals
from nnlogit_cli.analysis.forecasts.forecasts import (
    Forecast,
    Forecaster,
)
from nnlogit_cli.analysis.forecasts.money import Money
from nnlogit_cli.analysis.forecasts.optima import best_values
from nnlogit_cli.analysis.ranges import Range, outside_ranges
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.changes.scenarios import ScenarioData, checked_scenarios, scenario_at
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.totals import amounts, population
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.estimation.flexible.substitution import with_logit_substitution
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.attempts import Key, converged_fits, fit_problems
from nnlogit_cli.study.bootstrap import bootstrap_fits
from nnlogit_cli.study.commands.check import check_scenarios
from nnlogit_cli.study.conditional import Conditioning, open_conditional
from nnlogit_cli.study.flexible_fits import with_flexible_fits
from nnlogit_cli.study.opening import SCENARIO, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.forecast_rows import ForecastModel, SegmentRows, forecast_rows
from nnlogit_cli.study.results.header import header_of
from nnlogit_cli.study.results.scenario import (
    FIRST_CHOICES,
    SHARES_OF_PREFERENCE,
    Calibration,
    Extrapolation,
    Optimum,
    ScenarioResult,
)
from nnlogit_cli.study.results.substitutes import describe_range, with_substitutes
from nnlogit_cli.study.sources import Source
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing

_TARGET_SUM_TOLERANCE = 0.011  # rounded shares may add up to 0.99 or 1.01


def forecast_scenarios(
    source: Source, options: Options, targets: Mapping[str, float] | None, notes: Iterable[str]
) -> ScenarioResult:
    """Open the cases, with the respondents' choices if it is asked to, and run the scenarios."""
    if options.first_choices and targets:
        raise InputError(
            "--calibrate: first choices move in steps, so no constants may give those shares. "
            "Calibrate shares of preference, without --first-choices."
        )
    conditioning = open_conditional(source, options, SCENARIO) if options.is_conditional else None
    study = conditioning.study if conditioning else open_study(source, options, SCENARIO)
    study.notes.extend(notes)
    return run_scenarios(study, targets, conditioning)


def run_scenarios(
    study: Study,
    targets: Mapping[str, float] | None = None,
    conditioning: Conditioning | None = None,
) -> ScenarioResult:
    """Forecast each scenario of the spec with each model, by sample enumeration.

    `targets` are market shares to calibrate the constants to. Segments share one fit.
    """
    spec = study.dataset.spec
    has_totals = bool(spec.totals)
    study.check_weights(for_totals=has_totals)
    dataset, rows = population(study.dataset, study.summed_rows(for_totals=has_totals))
    segments, segment_of_case = _segments(study, rows)
    target_shares = _target_shares(targets, dataset.data) if targets else None
    trained_ranges = study.trained_ranges
    if not study.saved or study.options.bootstrap:  # so that a faulty scenario costs no fit
        check_scenarios(dataset, spec.scenarios)
    attempts = study.fits({None: study.training})
    fits = with_flexible_fits(study, converged_fits(attempts))
    models = list(_forecast_models(study, dataset, fits, target_shares))
    problems = fit_problems(attempts, study.requests)
    if conditioning:
        models = [_conditional(model, conditioning, dataset, target_shares) for model in models]
        problems = conditioning.problems + problems

    rows_by_model: dict[str, list[SegmentRows]] = {model.name: [] for model in models}
    extrapolation = []
    ranges = {}
    labels: Sequence[str | None] = [POOL, *segments] if segments else [None]
    base_amounts = amounts(spec, dataset.cases, dataset.data)
    for changed in checked_scenarios(dataset, spec.scenarios):
        extrapolation.append(_extrapolation(changed, trained_ranges))
        if changed.without_nests:
            ranges[changed.scenario] = describe_range(changed)
        both_amounts = base_amounts, changed.amounts(spec)
        forecast = Forecast(dataset, changed, segment_of_case, len(segments), both_amounts)
        for model in models:
            if changed.added and not model.allows_new_alternatives:
                study.note(f"{model.name} has no output for a new alternative, so it skips those.")
            else:
                by_segment = list(forecast_rows(model, forecast, labels))
                rows_by_model[model.name] += with_substitutes(model, forecast, by_segment)

    for note in _notes(dataset, models, extrapolation):
        study.note(note)
    forecasts = [rows for of_model in rows_by_model.values() for rows in of_model]
    return ScenarioResult(
        header=header_of(study, "scenario", problems),
        scenarios=[share for rows in forecasts for share in rows.shares],
        welfare=[rows.welfare for rows in forecasts],
        totals=[total for rows in forecasts for total in rows.totals],
        optima=[
            optimum
            for name in spec.scenarios
            for optimum in _optima(dataset, name, models, trained_ranges)
        ],
        money=spec.cost(),
        extrapolation=extrapolation,
        calibrated_to=dict(targets) if targets else None,
        constants=[
            row for model in models for row in _calibrated_constants(model, dataset, target_shares)
        ],
        forecast_weight=spec.data.forecast_weight,
        swept_variables={
            name: variable
            for name, scenario in spec.scenarios.items()
            for variable in scenario.sweep
        },
        ranges=ranges or None,
        conditional=_rule_of_choice(study.options),
    )


def _segments(study: Study, rows: Bools) -> tuple[list[str], Ints]:
    """Return the segments' names, and the segment of each of these rows. None may be empty."""
    names, segment_of_case = study.segments
    if segment_of_case is None:
        segment_of_case = np.zeros(len(study.dataset), dtype=int)
    segment_of_case = segment_of_case[rows]
    if empty := [name for index, name in enumerate(names) if index not in segment_of_case]:
        cause = "no training cases. Add --refit to use all rows."
        if study.dataset.spec.data.forecast_weight:
            cause = "a forecast weight of 0 throughout. Choose other segments."
        raise InputError(f"--by: segment {empty[0]} has {cause}")
    return names, segment_of_case


def _target_shares(targets: Mapping[str, float], data: ChoiceData) -> Floats:
    """Return the shares (J,) to calibrate to, which may be given as fractions or percentages."""
    if data.reported_groups.index is not None:
        raise InputError(
            "--calibrate: it needs named alternatives with a constant each, and no data.group. For "
            "a few of very many alternatives in each case, it is not available."
        )
    alternatives = data.alternatives
    refuse(list(unknown("--calibrate", targets, "alternative", alternatives)))
    shares = np.array([targets.get(name, 0.0) for name in alternatives])
    total = shares.sum()
    adds_up = any(abs(total / whole - 1) < _TARGET_SUM_TOLERANCE for whole in (1, 100))
    if not (adds_up and (shares > 0).all()):
        raise InputError(
            f"--calibrate: give a share above 0 for each of {listing(alternatives)}, adding up to "
            "1."
        )
    return shares / total


def _forecast_models(
    study: Study, dataset: Dataset, fits: Mapping[Key, Fit], targets: Floats | None
) -> Iterator[ForecastModel]:
    """Yield each fit with its bootstrap refits, all calibrated to any target shares."""

    def calibrated(fit: Fit, money: Money | None) -> Forecaster:
        offsets = calibrate(fit, dataset, targets)
        return Forecaster(fit, offsets, money, is_calibrated=targets is not None)

    def flexible_forecaster(fit: Fit, has_surplus: bool) -> Forecaster | None:
        if not fit.flexible:
            return None
        money = Money.of(with_logit_substitution(fit.flexible), dataset) if has_surplus else None
        if not isinstance(money, Money):
            return calibrated(fit.flexible, None)
        return calibrated(fit.flexible, money.in_fit(fit.flexible))

    for key, refits in bootstrap_fits(study, fits).items():
        name, _ = key
        fit = fits[key]
        money_or_reason = Money.of(fit, dataset)
        money = None if isinstance(money_or_reason, str) else money_or_reason
        yield ForecastModel(
            name=name,
            bootstrap=[calibrated(refit, money and money.in_fit(refit)) for refit in refits],
            forecaster=calibrated(fit, money),
            flexible=flexible_forecaster(fit, has_surplus=money is not None),
            why_no_surplus=money_or_reason if isinstance(money_or_reason, str) else None,
            has_logsum=not inconsistency(fit, dataset),
            allows_new_alternatives=not reads_rivals(fit, dataset),
        )


def _conditional(
    model: ForecastModel, conditioning: Conditioning, dataset: Dataset, targets: Floats | None
) -> ForecastModel:
    """Return the model with forecasts from each respondent's posterior."""
    population = model.forecaster
    fit = conditioning.applied_to(model.name, population.fit)
    if fit is population.fit:
        return model
    if conditioning.study.options.first_choices:
        _require_no_new_nests(dataset.spec)
        return ForecastModel(
            model.name,
            replace(population, fit=fit, money=None),
            why_no_surplus="first choices leave out the random part of utility",
            allows_new_alternatives=model.allows_new_alternatives,
        )
    money = population.money and population.money.in_fit(fit)
    forecaster = Forecaster(fit, calibrate(fit, dataset, targets), money, population.is_calibrated)
    return replace(model, forecaster=forecaster, population=population)


def _require_no_new_nests(spec: Spec) -> None:
    for name, scenario in spec.scenarios.items():
        if any(addition.nest for addition in scenario.add.values()):
            raise InputError(
                f"{spec.where('scenarios', name, 'add')}: first choices have no random part for a "
                "`nest` to describe. Remove it, or --first-choices."
            )


def _rule_of_choice(options: Options) -> str | None:
    if options.first_choices:
        return FIRST_CHOICES
    return SHARES_OF_PREFERENCE if options.is_conditional else None


def _extrapolation(changed: ScenarioData, trained_ranges: list[Range]) -> Extrapolation:
    count = round(changed.data.count @ outside_ranges(changed, trained_ranges))
    return Extrapolation(scenario=changed.name, cases=changed.data.n, outside_range=count)


def _notes(
    dataset: Dataset, models: list[ForecastModel], extrapolation: list[Extrapolation]
) -> Iterator[str]:
    if len(dataset.data.reported_groups) == 1:
        yield "Unlabelled rows have no shares. For those of brands or kinds: data.group."
        if scenarios := [row.scenario for row in extrapolation if row.outside_range]:
            yield f"Under {listing(scenarios)}, some cases leave the range of the training rows."
    for model in models:
        if has_arbitrary_coefficients(model.forecaster.fit):
            figures = "forecasts" if model.forecaster.fit.left_out else "surplus and intervals"
            yield note_on_omissions(model.name, model.forecaster.fit, figures)
    yield from _uncounted_copy_notes(dataset.spec)


def _uncounted_copy_notes(spec: Spec) -> Iterator[str]:
    """Yield a note for each total that counts an alternative but not a scenario's copy of it."""
    copies = [
        (name, added.like)
        for scenario in spec.scenarios.values()
        for name, added in scenario.add.items()
    ]
    for total, counted in spec.totals.items():
        for copy, original in copies:
            if isinstance(counted, dict) and original in counted and copy not in counted:
                yield (
                    f"{total} counts {original}, but not its copy {copy}. To count it, name it "
                    "there."
                )


def _calibrated_constants(
    model: ForecastModel, dataset: Dataset, targets: Floats | None
) -> Iterator[Calibration]:
    """Yield the shift that calibration gave each alternative's utility, if there are targets."""
    if targets is None:
        return
    fit = model.forecaster.fit
    shifts = model.forecaster.offsets.tolist()
    has_plain_constants = fit.model.utility.is_linear and not fit.model.mixture
    estimates = fit.model.describe(fit.theta) if has_plain_constants else {}
    for name, target, shift in zip(
        dataset.data.alternatives, targets.tolist(), shifts, strict=True
    ):
        estimate = estimates.get(f"asc[{name}]", 0.0) if has_plain_constants else None
        yield Calibration(
            model=model.name,
            alternative=name,
            target=target,
            shift=shift,
            estimate=estimate,
            constant=None if estimate is None else estimate + shift,
        )


def _optima(
    dataset: Dataset, name: str, models: list[ForecastModel], trained_ranges: list[Range]
) -> Iterator[Optimum]:
    """Yield each model's best value of a sweep, if this scenario has a total to maximise."""
    spec = dataset.spec
    scenario = spec.scenarios[name]
    if not scenario.maximise:
        return
    if scenario.add:
        models = [model for model in models if model.allows_new_alternatives]
    base_amounts = amounts(spec, dataset.cases, dataset.data)
    no_segments = np.zeros(len(dataset), dtype=int)
    optima = best_values(dataset, name, [model.forecaster for model in models])
    for model, best in zip(models, optima, strict=True):
        changed = scenario_at(dataset, name, best.value)
        if changes_left_out(model.forecaster.fit, dataset.data, changed):
            continue
        forecast = Forecast(dataset, changed, no_segments, 0, (base_amounts, changed.amounts(spec)))
        without_surplus = replace(
            model,
            forecaster=replace(model.forecaster, money=None),
            flexible=model.flexible and replace(model.flexible, money=None),
        )
        [rows] = forecast_rows(without_surplus, forecast)
        [total] = [total for total in rows.totals if total.name == scenario.maximise]
        extrapolation = _extrapolation(changed, trained_ranges)
        yield Optimum(
            model=model.name,
            scenario=name,
            name=total.name,
            value=best.value,
            base_total=total.base_total,
            total=total.total,
            total_low=total.total_low,
            total_high=total.total_high,
            at_end=best.at_end,
            cases=extrapolation.cases,
            outside_range=extrapolation.outside_range,
            curve=best.curve,
        )
