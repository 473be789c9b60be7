"""`scenario`: shares and totals before and after a change, with intervals and consumer surplus."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.estimability import (
    depends_on_penalty,
    not_estimable_positions,
    note_on_omissions,
)
from nnlogit_cli.analysis.forecasts.consistency import inconsistency, reads_rivals
from nnlogit_cli.analysis.forecasts.forecasts import (
    LOGSUM,
    SURPLUS,
    Forecast,
    Forecaster,
    calibrate,
)
from nnlogit_cli.analysis.forecasts.intervals import delta_bounds
from nnlogit_cli.analysis.forecasts.money import Money
from nnlogit_cli.analysis.forecasts.optima import best_values
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.analysis.ranges import Range, outside
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.changes.scenarios import ScenarioData, checked_scenarios, scenario_at
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.totals import amounts, population
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.attempts import Key, converged_fits, fit_problems
from nnlogit_cli.study.bootstrap import bootstrap_fits
from nnlogit_cli.study.results.header import header_of
from nnlogit_cli.study.results.scenario import (
    Calibration,
    Extrapolation,
    Optimum,
    Place,
    ScenarioResult,
    Share,
    Total,
    Welfare,
    share_of,
    total_of,
)
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing

_Rows = tuple[list[Share], list[Total], Welfare]


@dataclass(frozen=True)
class _Model:
    name: str
    own: Forecaster
    draws: list[Forecaster]
    no_surplus: str | None
    has_logsum: bool  # it is consistent with utility maximisation
    takes_copies: bool  # an added alternative would not change the others' utilities


def run_scenarios(study: Study, targets: Mapping[str, float] | None = None) -> ScenarioResult:
    """`targets` are shares to calibrate the constants to. Segments share one fit."""
    spec = study.dataset.spec
    study.check_weights(for_totals=bool(spec.totals))
    dataset, rows = population(study.dataset, study.summed_rows(bool(spec.totals)))
    names, segments = _segments(study, rows)
    shares, trained = _targets(targets, dataset.data), study.trained_ranges
    if not study.saved or study.options.bootstrap:  # so that a faulty scenario costs no fit
        deque(checked_scenarios(dataset, spec.scenarios), maxlen=0)  # they are too large to keep
    attempts = study.fits({None: study.training})
    models = list(_models(study, dataset, converged_fits(attempts), shares))
    found: dict[str, list[_Rows]] = {model.name: [] for model in models}
    before, extrapolation = amounts(spec, dataset.cases, dataset.data), []
    for world in checked_scenarios(dataset, spec.scenarios):
        extrapolation.append(_extrapolation(world, trained))
        forecast = Forecast(dataset, world, segments, len(names), (before, world.amounts(spec)))
        for model in models:
            if world.added and not model.takes_copies:
                study.note(f"{model.name} has no output for a new alternative, so it skips those.")
            else:
                found[model.name] += _results(model, forecast, [POOL, *names] if names else [None])
    if len(dataset.data.reported) == 1:
        study.note("Unlabelled rows have no shares. For those of brands or kinds: data.group.")
        if beyond := [extent.scenario for extent in extrapolation if extent.outside_range]:
            study.note(f"Under {listing(beyond)}, some cases leave the range of the training rows.")
    for model in models:
        if not_estimable_positions(model.own.fit):
            study.note(note_on_omissions(model.name, model.own.fit, "surplus and intervals"))
    for note in _uncounted_copies(spec):
        study.note(note)
    parts = [part for own in found.values() for part in own]
    return ScenarioResult(
        header=header_of(study, "scenario", fit_problems(attempts, study.requests)),
        scenarios=[share for listed, _, _ in parts for share in listed],
        welfare=[welfare for _, _, welfare in parts],
        totals=[total for _, listed, _ in parts for total in listed],
        optima=[o for name in spec.scenarios for o in _optima(dataset, name, models, trained)],
        money=spec.cost(),
        extrapolation=extrapolation,
        calibrated_to=dict(targets) if targets else None,
        constants=[row for model in models for row in _constants(model, dataset, shares)],
        forecast_weight=spec.data.forecast_weight,
        swept_variables={
            name: variable for name, own in spec.scenarios.items() for variable in own.sweep
        },
    )


def _uncounted_copies(spec: Spec) -> Iterator[str]:
    added = [
        (new, a.like) for scenario in spec.scenarios.values() for new, a in scenario.add.items()
    ]
    for total, entry in spec.totals.items():
        for new, like in added if isinstance(entry, dict) else ():
            if like in entry and new not in entry:
                yield f"{total} counts {like}, but not its copy {new}. To count it, name it there."


def _segments(study: Study, rows: Bools) -> tuple[list[str], Ints]:
    names, groups = study.segments
    segments = (np.zeros(len(study.dataset), dtype=int) if groups is None else groups)[rows]
    if empty := [name for k, name in enumerate(names) if k not in segments]:
        cause = "no training cases. Add --refit to use all rows."
        if study.dataset.spec.data.forecast_weight:
            cause = "a forecast weight of 0 throughout. Choose other segments."
        raise InputError(f"--by: segment {empty[0]} has {cause}")
    return names, segments


def _extrapolation(world: ScenarioData, trained: list[Range]) -> Extrapolation:
    beyond = round(world.data.count @ outside(world, trained))
    return Extrapolation(scenario=world.name, cases=world.data.n, outside_range=beyond)


def _models(
    study: Study, dataset: Dataset, fits: Mapping[Key, Fit], targets: Floats | None
) -> Iterator[_Model]:
    def ready(fit: Fit, money: Money | None) -> Forecaster:
        return Forecaster(fit, calibrate(fit, dataset, targets), money, targets is not None)

    for key, draws in bootstrap_fits(study, fits).items():
        found = Money.of(fits[key], dataset)
        money, reason = (None, found) if isinstance(found, str) else (found, None)
        others = [ready(draw, money and money.under(draw)) for draw in draws]
        fit = fits[key]
        has_logsum, takes_copies = not inconsistency(fit, dataset), not reads_rivals(fit, dataset)
        yield _Model(key[0], ready(fit, money), others, reason, has_logsum, takes_copies)


def _targets(targets: Mapping[str, float] | None, data: ChoiceData) -> Floats | None:
    if not targets:
        return None
    if data.reported.index is not None:
        raise InputError(
            "--calibrate: it needs named alternatives with a constant each, and no data.group. For "
            "a few of very many alternatives in each case, it is not available."
        )
    alternatives = data.alternatives
    refuse(list(unknown("--calibrate", targets, "alternative", alternatives)))
    shares = np.array([targets.get(name, 0.0) for name in alternatives])
    whole = abs(shares.sum() - 1) < 0.011 or abs(shares.sum() - 100) < 1.1
    if not (whole and (shares > 0).all()):
        raise InputError(
            f"--calibrate: give a share above 0 for each of {listing(alternatives)}, adding up to "
            "1."
        )
    return shares / shares.sum()


def _constants(model: _Model, dataset: Dataset, targets: Floats | None) -> Iterator[Calibration]:
    if targets is None:
        return
    fit = model.own.fit
    is_plain = fit.model.utility.is_linear and not fit.model.mixture
    named = fit.model.describe(fit.theta) if is_plain else {}
    rows = zip(dataset.data.alternatives, targets.tolist(), model.own.offsets.tolist(), strict=True)
    for name, target, shift in rows:
        estimate = named.get(f"asc[{name}]", 0.0) if is_plain else None
        yield Calibration(
            model=model.name,
            alternative=name,
            target=target,
            shift=shift,
            estimate=estimate,
            constant=None if estimate is None else estimate + shift,
        )


def _optima(
    dataset: Dataset, name: str, models: list[_Model], trained: list[Range]
) -> Iterator[Optimum]:
    spec, scenario = dataset.spec, dataset.spec.scenarios[name]
    if not scenario.maximise:
        return
    models = [model for model in models if model.takes_copies or not scenario.add]
    before, pool = amounts(spec, dataset.cases, dataset.data), np.zeros(len(dataset), dtype=int)
    for model, best in zip(
        models, best_values(dataset, name, [m.own for m in models]), strict=True
    ):
        world = scenario_at(dataset, name, best.value)
        forecast = Forecast(dataset, world, pool, 0, (before, world.amounts(spec)))
        [(_, totals, _)] = _results(replace(model, own=replace(model.own, money=None)), forecast)
        [total] = [total for total in totals if total.name == scenario.maximise]
        extent = _extrapolation(world, trained)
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
            cases=extent.cases,
            outside_range=extent.outside_range,
            curve=best.curve,
        )


def _results(
    model: _Model, forecast: Forecast, segments: Sequence[str | None] = (None,)
) -> Iterator[_Rows]:
    """For the pool and each segment: the shares, the totals, and the change in welfare."""
    world, means = forecast.world, forecast.means(model.own)
    low, high, method = _bounds(model, forecast, means)
    figures = np.stack([means, low, high], axis=-1)
    is_assumed = _rests_on_penalty(model.own, forecast, figures)
    is_open = is_assumed | np.isinf(figures).any(axis=-1)
    figures[is_open, 1:] = np.nan  # a probability still prints, but with no interval
    if not model.has_logsum:
        figures[:, :, LOGSUM] = np.nan
    sweep, value = world.sweep or (None, None)
    for segment, own, assumed in zip(segments, figures, is_assumed, strict=True):
        place = Place(
            model=model.name, scenario=world.name, segment=segment, sweep=sweep, value=value
        )
        shares = zip(forecast.names, own[: forecast.share_count].tolist(), strict=True)
        totals = zip(
            forecast.dataset.spec.totals, own[forecast.share_count :].tolist(), strict=True
        )
        yield (
            [share_of(place, *row, method) for row in shares if forecast.share_count > 1],
            [total_of(place, *row, method) for row in totals],
            _welfare(place, own[0], assumed[0], model),
        )


def _rests_on_penalty(own: Forecaster, forecast: Forecast, figures: Floats) -> Bools:
    """For each figure, whether it depends materially on a coefficient that is not estimable."""

    def means(thetas: Floats) -> Floats:
        offsets = np.tile(own.offsets, (len(thetas), 1))
        return forecast.sample().means_at(ParameterBatch(own.fit, thetas), offsets, own.money)

    with np.errstate(invalid="ignore"):
        widths = np.nan_to_num(figures[..., 2] - figures[..., 1])
    return np.broadcast_to(depends_on_penalty(own.fit, means, widths), widths.shape)


def _welfare(place: Place, figures: Floats, is_assumed: Bools, model: _Model) -> Welfare:
    """`figures` (5, 3) each have their bounds."""
    money, reason, change = model.own.money, model.no_surplus, figures[SURPLUS, 0]
    names = listing(model.own.fit.not_estimable, 3)
    if money and is_assumed[SURPLUS]:
        reason = f"it would depend on a coefficient that is not estimable ({names})"
    elif money and np.isinf(change):
        reason = (
            f"under {place.scenario} the area under demand is not finite, since in this model "
            "demand falls too slowly as the price rises"
        )
    elif money and np.isnan(change):
        reason = f"under {place.scenario}, {money.wrong_way}"
    money = None if reason else money
    logsum = figures[LOGSUM].tolist() if not is_assumed[LOGSUM] else [np.nan] * 3
    surplus = figures[SURPLUS].tolist() if money else [np.nan] * 3
    return Welfare(
        place=place,
        logsum_change=logsum[0],
        logsum_change_low=logsum[1],
        logsum_change_high=logsum[2],
        surplus_change=surplus[0],
        surplus_change_low=surplus[1],
        surplus_change_high=surplus[2],
        no_surplus=reason,
        surplus_units=money.units if money else None,
        surplus_method=money.method if money else None,
    )


def _bounds(model: _Model, forecast: Forecast, means: Floats) -> tuple[Floats, Floats, str | None]:
    """95% intervals for the error in the estimates. The cases are taken as given."""
    own = model.own
    if model.draws:
        again = [forecast.means(draw) for draw in model.draws]
        low, high, method = critical_values.percentile_interval(again, own.fit.respondents)
    elif has_errors(own.fit):
        (low, high), method = delta_bounds(forecast, own, means), "delta method"
    else:
        return means * np.nan, means * np.nan, None
    if own.money and own.money.may_be_worthless:
        low[..., SURPLUS] = high[..., SURPLUS] = np.nan
    return low, high, method
