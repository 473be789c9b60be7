"""`scenario`: shares before and after a change, with intervals and consumer surplus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis import Z95, Record, forecasts
from nnlogit_cli.analysis.coefficients import inconsistency
from nnlogit_cli.analysis.forecasts import AFTER, BEFORE, CHANGE, LOGSUM, SURPLUS, Forecast
from nnlogit_cli.analysis.ranges import outside
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.changes import World, worlds
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.utilities import Ann, Linear
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.saved import Saved, plain
from nnlogit_cli.study.setup import Source, Study, open_source
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.text import listing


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
class _Forecaster:
    """A model made ready to forecast. Each fit comes with the offsets to its constants."""

    name: str
    fit: tuple[Fit, Floats]
    draws: list[tuple[Fit, Floats]]
    calibrated: bool
    no_surplus: str | None


def run_scenarios(study: Study, targets: Mapping[str, float] | None = None) -> Record:
    """`targets` are shares to calibrate the constants to. Segments share one fit."""
    study.note_absent_weights()
    survey, (names, segments) = study.survey.sample(study.training), _segments(study)
    shares, trained = _targets(targets, survey.data.alternatives), study.trained_ranges
    # Before any fit, so that a faulty scenario costs none. A sweep's worlds are too large to keep.
    extrapolation = [_extrapolation(world, trained) for world in _worlds(survey)]
    attempts = study.fits({None: study.training})
    models = list(_forecasters(study, survey, study.sound(attempts), shares))
    found: dict[str, list[tuple[list[Record], Record]]] = {model.name: [] for model in models}
    for world in _worlds(survey):
        forecast = Forecast(survey, world, segments, len(names))
        for model in models:
            if world.added and isinstance(model.fit[0].model.utility, Ann):
                study.note(f"{model.name} has no output for a new alternative, so it skips those.")
            else:
                found[model.name] += _records(model, forecast, [POOL, *names] if names else [None])
    parts = [part for own in found.values() for part in own]
    added = {
        "scenarios": [share for listed, _ in parts for share in listed],
        "welfare": [welfare for _, welfare in parts],
        "money": forecasts.money(survey),
        "extrapolation": extrapolation,
        "calibrated_to": targets,
        "problems": study.problems(attempts),
    }
    return plain(study.header("scenario") | added)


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


def _extrapolation(world: World, trained: list[Record]) -> Record:
    beyond = round(world.data.count @ outside(world, trained))
    return {"scenario": world.name, "cases": world.data.n, "outside_range": beyond}


def _forecasters(
    study: Study, survey: Survey, fits: Mapping[tuple[str, str | None], Fit], targets: Floats | None
) -> Iterator[_Forecaster]:
    for key, draws in study.resampled(fits).items():
        fit, *others = ((f, forecasts.calibrate(f, survey, targets)) for f in (fits[key], *draws))
        reason = forecasts.no_surplus(fits[key], survey)
        yield _Forecaster(key[0], fit, others, targets is not None, reason)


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


def _records(
    model: _Forecaster, forecast: Forecast, segments: list[str | None]
) -> Iterator[tuple[list[Record], Record]]:
    """For the pool and each segment: the shares, and the change in welfare."""
    world, means = forecast.world, forecast.means(*model.fit, surplus=not model.no_surplus)
    low, high, method = _bounds(model, forecast, means)
    figures = np.stack([means, low, high], axis=-1)
    if inconsistency(model.fit[0], world.data):
        figures[:, :, LOGSUM] = np.nan
    for segment, own in zip(segments, figures, strict=True):
        labels: Record = {"model": model.name, "scenario": world.name}
        labels |= {"segment": segment} if segment else {}
        labels |= {"sweep": world.sweep[0], "value": world.sweep[1]} if world.sweep else {}
        shares = [
            labels
            | {"alternative": name, "base_share": row[BEFORE, 0]}
            | _with_bounds(share=row[AFTER], change=row[CHANGE])
            | {"interval": method}
            for name, row in zip(world.alternatives, own, strict=True)
        ]
        welfare = _with_bounds(logsum_change=own[0, LOGSUM], surplus_change=own[0, SURPLUS])
        yield shares, labels | welfare | {"no_surplus": model.no_surplus}


def _with_bounds(**figures: Floats) -> Record:
    return {
        key + ending: value
        for key, values in figures.items()
        for ending, value in zip(("", "_low", "_high"), values.tolist(), strict=True)
    }


def _bounds(
    model: _Forecaster, forecast: Forecast, means: Floats
) -> tuple[Floats, Floats, str | None]:
    """95% intervals for the error in the estimates. The cases are taken as given."""
    fit, surplus = model.fit[0], not model.no_surplus
    if model.draws:
        again = [forecast.means(*draw, surplus) for draw in model.draws]
        low, high = np.quantile(again, [0.025, 0.975], axis=0)
        return low, high, f"bootstrap, {len(again)} draws"
    if fit.covariance is None or not isinstance(fit.model.utility, Linear):
        return means * np.nan, means * np.nan, None
    reach = Z95 * forecast.errors(*model.fit, surplus, model.calibrated)
    low, high = means - reach, means + reach
    low[..., AFTER], high[..., AFTER] = (
        np.maximum(low[..., AFTER], 0),
        np.minimum(high[..., AFTER], 1),
    )
    return low, high, "delta method"
