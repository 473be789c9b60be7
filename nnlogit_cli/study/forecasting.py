"""`scenario`: shares before and after a change, with intervals and consumer surplus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis import student
from nnlogit_cli.analysis.forecasts import (
    AFTER,
    BEFORE,
    CHANGE,
    LOGSUM,
    SURPLUS,
    Forecast,
    calibrate,
)
from nnlogit_cli.analysis.ranges import Range, outside
from nnlogit_cli.analysis.slopes import has_errors
from nnlogit_cli.analysis.surplus import Money
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.changes import World, worlds
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Inlined, Omitted, record
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.attempts import Key, converged_fits, fit_problems
from nnlogit_cli.study.bootstrap import bootstrap_fits
from nnlogit_cli.study.header import Header, header_of
from nnlogit_cli.study.saved import Saved
from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing


@record
class Place:
    """Whose forecast it is, and of what."""

    model: str
    scenario: str
    segment: Omitted[str] = None
    sweep: Omitted[str] = None  # the scenario that it is a step of
    value: Omitted[float] = None  # at that step


@record
class Share:
    place: Inlined[Place]
    alternative: str
    base_share: float
    share: float
    share_low: float
    share_high: float
    change: float
    change_low: float
    change_high: float
    interval: str | None


@record
class Welfare:
    place: Inlined[Place]
    logsum_change: float
    logsum_change_low: float
    logsum_change_high: float
    surplus_change: float
    surplus_change_low: float
    surplus_change_high: float
    no_surplus: str | None
    surplus_units: str | None
    surplus_method: str | None


@record
class Extrapolation:
    scenario: str
    cases: int
    outside_range: int


@record
class ScenarioResult:
    header: Inlined[Header]
    scenarios: list[Share]
    welfare: list[Welfare]
    money: str | None
    extrapolation: list[Extrapolation]
    calibrated_to: dict[str, float] | None


def with_scenarios(
    source: Source, names: list[str], given: Mapping[str, object] | None = None
) -> Spec | Saved:
    """The source with only the named scenarios, chosen from its own or from those `given`."""
    opened = open_source(source)
    spec = opened.spec if isinstance(opened, Saved) else opened
    scenarios = dict(spec.plain().get("scenarios", {}) if given is None else given)
    refuse(list(unknown("--scenarios", names, "scenario", scenarios)))
    if not scenarios:
        raise InputError("The spec has no `scenarios`. Add some, or use --set or --remove.")
    chosen = {name: scenarios[name] for name in names or scenarios}
    spec = build_spec(spec.plain() | {"scenarios": chosen}, spec.origin)
    return replace(opened, spec=spec) if isinstance(opened, Saved) else spec


@dataclass(frozen=True)
class _Ready:
    """A fit with the offsets to its constants, and what money is worth in it."""

    fit: Fit
    offsets: Floats
    money: Money | None

    def means(self, forecast: Forecast) -> Floats:
        return forecast.means(self.fit, self.offsets, self.money)


@dataclass(frozen=True)
class _Forecaster:
    name: str
    own: _Ready
    draws: list[_Ready]
    calibrated: bool
    no_surplus: str | None


def run_scenarios(study: Study, targets: Mapping[str, float] | None = None) -> ScenarioResult:
    """`targets` are shares to calibrate the constants to. Segments share one fit."""
    study.note_absent_weights()
    survey, (names, segments) = study.survey.sample(study.training), _segments(study)
    shares, trained = _targets(targets, survey.data.alternatives), study.trained_ranges
    # Before any fit, so that a faulty scenario costs none. A sweep's worlds are too large to keep.
    extrapolation = [_extrapolation(world, trained) for world in _worlds(survey)]
    attempts = study.fits({None: study.training})
    models = list(_forecasters(study, survey, converged_fits(attempts), shares))
    found: dict[str, list[tuple[list[Share], Welfare]]] = {model.name: [] for model in models}
    for world in _worlds(survey):
        forecast = Forecast(survey, world, segments, len(names))
        for model in models:
            if world.added and model.own.fit.model.utility.reads_rivals:
                study.note(f"{model.name} has no output for a new alternative, so it skips those.")
            else:
                found[model.name] += _results(model, forecast, [POOL, *names] if names else [None])
    parts = [part for own in found.values() for part in own]
    return ScenarioResult(
        header=header_of(study, "scenario", fit_problems(attempts, study.requests)),
        scenarios=[share for listed, _ in parts for share in listed],
        welfare=[welfare for _, welfare in parts],
        money=survey.spec.cost(),
        extrapolation=extrapolation,
        calibrated_to=dict(targets) if targets else None,
    )


def _worlds(survey: Survey) -> Iterator[World]:
    for name, scenario in survey.spec.scenarios.items():
        yield from worlds(survey, name, scenario)


def _segments(study: Study) -> tuple[list[str], Ints]:
    names, groups = study.segments
    segments = (np.zeros(len(study.survey), dtype=int) if groups is None else groups)[
        study.training
    ]
    if empty := [name for k, name in enumerate(names) if k not in segments]:
        raise InputError(
            f"--by: segment {empty[0]} has no training cases. Add --refit to use all rows."
        )
    return names, segments


def _extrapolation(world: World, trained: list[Range]) -> Extrapolation:
    beyond = round(world.data.count @ outside(world, trained))
    return Extrapolation(scenario=world.name, cases=world.data.n, outside_range=beyond)


def _forecasters(
    study: Study, survey: Survey, fits: Mapping[Key, Fit], targets: Floats | None
) -> Iterator[_Forecaster]:
    for key, draws in bootstrap_fits(study, fits).items():
        fit, found = fits[key], Money.of(fits[key], survey)
        cash, reason = (None, found) if isinstance(found, str) else (found, None)
        own = _Ready(fit, calibrate(fit, survey, targets), cash)
        others = [_Ready(f, calibrate(f, survey, targets), cash and cash.under(f)) for f in draws]
        yield _Forecaster(key[0], own, others, targets is not None, reason)


def _targets(targets: Mapping[str, float] | None, alternatives: tuple[str, ...]) -> Floats | None:
    if not targets:
        return None
    refuse(list(unknown("--calibrate", targets, "alternative", alternatives)))
    shares = np.array([targets.get(name, 0.0) for name in alternatives])
    whole = abs(shares.sum() - 1) < 0.011 or abs(shares.sum() - 100) < 1.1
    if not (whole and (shares > 0).all()):
        raise InputError(
            f"--calibrate: give a share above 0 for each of {listing(alternatives)}, adding up to "
            "1."
        )
    return shares / shares.sum()


def _results(
    model: _Forecaster, forecast: Forecast, segments: list[str | None]
) -> Iterator[tuple[list[Share], Welfare]]:
    """For the pool and each segment: the shares, and the change in welfare."""
    world, fit, means = forecast.world, model.own.fit, model.own.means(forecast)
    low, high, method = _bounds(model, forecast, means)
    figures = np.stack([means, low, high], axis=-1)
    if fit.model.inconsistency(fit.theta, world.data):
        figures[:, :, LOGSUM] = np.nan
    sweep, value = world.sweep or (None, None)
    for segment, own in zip(segments, figures, strict=True):
        place = Place(
            model=model.name, scenario=world.name, segment=segment, sweep=sweep, value=value
        )
        rows = zip(world.alternatives, own.tolist(), strict=True)
        yield [_share(place, *row, method) for row in rows], _welfare(place, own[0], model)


def _share(place: Place, name: str, figures: list[list[float]], method: str | None) -> Share:
    """Each of `figures` has its two bounds after it."""
    share, change = figures[AFTER], figures[CHANGE]
    return Share(
        place=place,
        alternative=name,
        base_share=figures[BEFORE][0],
        share=share[0],
        share_low=share[1],
        share_high=share[2],
        change=change[0],
        change_low=change[1],
        change_high=change[2],
        interval=method,
    )


def _welfare(place: Place, figures: Floats, model: _Forecaster) -> Welfare:
    logsum, surplus = figures[[LOGSUM, SURPLUS]].tolist()
    cash, reason = model.own.money, model.no_surplus
    if cash and np.isnan(surplus[0]):
        cash, reason = None, f"under {place.scenario}, cost does not lower utility for everyone"
    return Welfare(
        place=place,
        logsum_change=logsum[0],
        logsum_change_low=logsum[1],
        logsum_change_high=logsum[2],
        surplus_change=surplus[0],
        surplus_change_low=surplus[1],
        surplus_change_high=surplus[2],
        no_surplus=reason,
        surplus_units=cash.units if cash else None,
        surplus_method=cash.method if cash else None,
    )


def _bounds(
    model: _Forecaster, forecast: Forecast, means: Floats
) -> tuple[Floats, Floats, str | None]:
    """95% intervals for the error in the estimates. The cases are taken as given."""
    own = model.own
    if model.draws:
        levels = student.percentile_levels(own.fit.respondents)
        low, high = np.quantile([draw.means(forecast) for draw in model.draws], levels, 0)
        method = f"bootstrap, {len(model.draws)} draws"
    elif has_errors(own.fit):
        errors = forecast.errors(own.fit, own.offsets, own.money, model.calibrated)
        reach = student.critical_value(own.fit.respondents) * errors
        low, high, method = means - reach, means + reach, "delta method"
        low[..., AFTER], high[..., AFTER] = np.clip([low[..., AFTER], high[..., AFTER]], 0, 1)
    else:
        return means * np.nan, means * np.nan, None
    if own.money and own.money.may_be_worthless:
        low[..., SURPLUS] = high[..., SURPLUS] = np.nan
    return low, high, method
