"""Turns one model's forecast of one scenario into rows of shares, totals and welfare."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nnlogit_cli.analysis.estimability import (
    arbitrary_coefficient,
    changes_left_out,
    is_arbitrary,
)
from nnlogit_cli.analysis.forecasts.forecasts import (
    AFTER,
    BEFORE,
    CHANGE,
    LOGSUM,
    SURPLUS,
    Forecast,
    Forecaster,
)
from nnlogit_cli.analysis.forecasts.intervals import delta_bounds
from nnlogit_cli.analysis.forecasts.new_nests import nest_inconsistency
from nnlogit_cli.analysis.form_intervals import has_delta_intervals, union, with_flexible_logit
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.study.results.scenario import (
    ForecastKey,
    Share,
    Total,
    Welfare,
)


@dataclass(frozen=True)
class ForecastModel:
    """A fitted model that is ready to forecast, and what it can say."""

    name: str
    forecaster: Forecaster
    bootstrap: Sequence[Forecaster] = ()  # of its refits, if intervals are to come from them
    flexible: Forecaster | None = None  # of its flexible logit, if the data chose its form
    population: Forecaster | None = None  # where `forecaster` is of each respondent's posterior
    why_no_surplus: str | None = None
    has_logsum: bool = False  # it is consistent with utility maximisation
    allows_new_alternatives: bool = True  # an added one would not change the others' utilities


@dataclass(frozen=True)
class SegmentRows:
    """The forecast for one segment, or for all cases."""

    shares: list[Share]
    totals: list[Total]
    welfare: Welfare


def forecast_rows(
    model: ForecastModel, forecast: Forecast, segments: Sequence[str | None] = (None,)
) -> Iterator[SegmentRows]:
    """Yield the forecast for the pool and then for each segment, which `segments` names."""
    model = _under_scenario(model, forecast)
    means = forecast.means(model.forecaster)
    low, high, method = _intervals(model, forecast, means)
    # (segments, shares then totals, BEFORE to SURPLUS, the estimate and its two bounds)
    figures = np.stack([means, low, high], axis=-1)
    estimated = model.population or model.forecaster
    fit = estimated.fit
    means_at = partial(_means_at, estimated, forecast)
    with np.errstate(invalid="ignore"):
        widths = np.nan_to_num(high - low)
    arbitrary = np.broadcast_to(is_arbitrary(fit, means_at, widths), means.shape)
    has_no_interval = arbitrary | np.isinf(figures).any(axis=-1)
    figures[has_no_interval, 1:] = np.nan
    if changes_left_out(fit, forecast.dataset.data, forecast.scenario_data):
        figures[:, :, [AFTER, CHANGE]] = np.nan
        arbitrary = np.ones_like(arbitrary)
    if not model.has_logsum:
        figures[:, :, LOGSUM] = np.nan

    scenario = forecast.scenario_data.name
    sweep, value = forecast.scenario_data.sweep or (None, None)
    count = forecast.share_count
    for index, segment in enumerate(segments):
        key = ForecastKey(
            model=model.name, scenario=scenario, segment=segment, sweep=sweep, value=value
        )
        shares = zip(forecast.names, figures[index, :count].tolist(), strict=True)
        totals = zip(forecast.dataset.spec.totals, figures[index, count:].tolist(), strict=True)
        yield SegmentRows(
            shares=[_share(key, name, row, method) for name, row in shares] if count > 1 else [],
            totals=[_total(key, name, row, method) for name, row in totals],
            welfare=_welfare(key, figures[index, 0], arbitrary[index, 0], model),
        )


def _under_scenario(model: ForecastModel, forecast: Forecast) -> ForecastModel:
    """Return the model without its logsum and surplus, if a scenario's nest rules them out."""
    scenario = forecast.scenario_data
    reason = model.has_logsum and nest_inconsistency(model.forecaster.fit, scenario)
    if not reason:
        return model
    name = scenario.scenario
    return replace(
        model,
        forecaster=replace(model.forecaster, money=None),
        why_no_surplus=f"under {name} it is not consistent with utility maximisation ({reason})",
        has_logsum=False,
    )


def _intervals(
    model: ForecastModel, forecast: Forecast, means: Floats
) -> tuple[Floats, Floats, str | None]:
    """Return the bounds of 95% intervals, and the name of their method.

    They allow for the form of the utility where the data chose it. The cases are taken as given.
    """
    if model.population:
        return _intervals_of_population(model, forecast, means)
    low, high, method = _own_intervals(model.forecaster, model.bootstrap, forecast, means)
    if not model.flexible:
        return low, high, method
    of_flexible = _own_intervals(model.flexible, (), forecast, forecast.means(model.flexible))
    widest_low, widest_high = union((low, high) if method else (means, means), of_flexible[:2])
    # The flexible logit has no surplus where its marginal utility of money changes sign.
    is_lacking = np.isnan(widest_low)
    low, high = np.where(is_lacking, (low, high), (widest_low, widest_high))
    return low, high, with_flexible_logit(method)


def _intervals_of_population(
    model: ForecastModel, forecast: Forecast, means: Floats
) -> tuple[Floats, Floats, str | None]:
    """Return the intervals of the population's forecast, widened to hold the conditional one.

    Both estimate the same figure. A segment gets none: each person's posterior is drawn towards the
    population, so its figures are too, by an amount that the model cannot tell.
    """
    assert model.population
    unconditional = replace(model, forecaster=model.population, population=None)
    low, high, method = _intervals(unconditional, forecast, forecast.means(model.population))
    low, high = union((low, high), (means, means))
    low[1:] = high[1:] = np.nan
    return low, high, method


def _own_intervals(
    forecaster: Forecaster, bootstrap: Sequence[Forecaster], forecast: Forecast, means: Floats
) -> tuple[Floats, Floats, str | None]:
    """Return intervals that allow only for the error in the estimates."""
    if bootstrap:
        replicates = [forecast.means(refit) for refit in bootstrap]
        low, high, method = critical_values.percentile_interval(replicates, forecaster.fit.clusters)
    elif has_delta_intervals(forecaster.fit):
        low, high = delta_bounds(forecast, forecaster, means)
        method = "delta method"
    else:
        return means * np.nan, means * np.nan, None
    if forecaster.money and forecaster.money.is_insignificant:
        low[..., SURPLUS] = high[..., SURPLUS] = np.nan
    return low, high, method


def _means_at(forecaster: Forecaster, forecast: Forecast, thetas: Floats) -> Floats:
    batch = ParameterBatch(forecaster.fit, thetas)
    offsets = np.tile(forecaster.offsets, (len(thetas), 1))
    return forecast.sample().means_at(batch, offsets, forecaster.money)


def _share(key: ForecastKey, name: str, figures: list[list[float]], method: str | None) -> Share:
    share, share_low, share_high = figures[AFTER]
    change, change_low, change_high = figures[CHANGE]
    return Share(
        place=key,
        alternative=name,
        base_share=figures[BEFORE][0],
        share=share,
        share_low=share_low,
        share_high=share_high,
        change=change,
        change_low=change_low,
        change_high=change_high,
        interval=method,
    )


def _total(key: ForecastKey, name: str, figures: list[list[float]], method: str | None) -> Total:
    base, base_low, base_high = figures[BEFORE]
    total, total_low, total_high = figures[AFTER]
    change, change_low, change_high = figures[CHANGE]
    return Total(
        place=key,
        name=name,
        base_total=base,
        base_total_low=base_low,
        base_total_high=base_high,
        total=total,
        total_low=total_low,
        total_high=total_high,
        change=change,
        change_low=change_low,
        change_high=change_high,
        interval=method,
    )


def _welfare(key: ForecastKey, figures: Floats, arbitrary: Bools, model: ForecastModel) -> Welfare:
    """Return the changes in the logsum and in consumer surplus, from one row of figures (5, 3)."""
    reason = _why_no_surplus(model, key.scenario, figures[SURPLUS, 0], arbitrary[SURPLUS])
    money = None if reason else model.forecaster.money
    missing = [np.nan] * 3
    logsum, logsum_low, logsum_high = missing if arbitrary[LOGSUM] else figures[LOGSUM].tolist()
    surplus, surplus_low, surplus_high = figures[SURPLUS].tolist() if money else missing
    return Welfare(
        place=key,
        logsum_change=logsum,
        logsum_change_low=logsum_low,
        logsum_change_high=logsum_high,
        surplus_change=surplus,
        surplus_change_low=surplus_low,
        surplus_change_high=surplus_high,
        no_surplus=reason,
        surplus_units=money.units if money else None,
        surplus_method=money.method if money else None,
    )


def _why_no_surplus(
    model: ForecastModel, scenario: str, change: float, arbitrary: bool
) -> str | None:
    money = model.forecaster.money
    if not money:
        return model.why_no_surplus
    if arbitrary:
        return f"it would depend on {arbitrary_coefficient(model.forecaster.fit)}"
    if np.isinf(change):
        return (
            f"under {scenario} the area under demand is not finite, since in this model "
            "demand falls too slowly as the price rises"
        )
    if np.isnan(change):
        return f"under {scenario}, {money.wrong_sign_reason}"
    return None
