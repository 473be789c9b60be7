"""`scenario`: shares before and after a change, with intervals and consumer surplus."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis import Z95, Record
from nnlogit_cli.analysis.coefficients import delta_errors, inconsistency
from nnlogit_cli.analysis.forecasts import Forecast, money, no_surplus
from nnlogit_cli.analysis.ranges import outside
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.changes import World, worlds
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

_INTERVAL_CASES = 20_000  # an interval's width needs few digits, so a sample gives it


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


def run_scenarios(study: Study, targets: Mapping[str, float] | None = None) -> Record:
    """`targets` are shares to calibrate the constants to. Segments share one fit."""
    survey, (names, groups) = study.survey.sample(study.training), study.segments
    made = [
        w
        for name, scenario in survey.spec.scenarios.items()
        for w in worlds(survey, name, scenario)
    ]
    segments = np.zeros(len(survey), dtype=int) if groups is None else groups[study.training]
    if empty := [name for k, name in enumerate(names) if k not in segments]:
        raise InputError(
            f"--by: segment {empty[0]} has no training cases. Add --refit to use all rows."
        )
    forecast = Forecast(
        survey, made, segments, len(names), _targets(targets, survey.data.alternatives)
    )
    attempts = study.fits({None: study.training})
    fits = study.sound(attempts)
    draws, trained = study.resampled(fits), study.trained_ranges
    result: Record = study.header("scenario") | {
        "scenarios": [],
        "welfare": [],
        "money": money(survey),
    }
    for (name, _), fit in fits.items():
        possible = [w for w in made if not (w.added and isinstance(fit.model.utility, Ann))]
        if len(possible) < len(made):
            study.notes.append(
                f"{name} has no output for a new alternative, so it skips the scenarios that add "
                "one."
            )
        if possible:
            labels: list[str | None] = [POOL, *names] if names else [None]
            _add_model(
                result, name, fit, draws[name, None], replace(forecast, worlds=possible), labels
            )
    result["extrapolation"] = [
        {
            "scenario": w.name,
            "cases": survey.data.n,
            "outside_range": round(survey.data.count @ outside(w, trained)),
        }
        for w in made
    ]
    return plain(result | {"calibrated_to": targets, "problems": study.problems(attempts)})


def _targets(targets: Mapping[str, float] | None, alternatives: tuple[str, ...]) -> Floats | None:
    if not targets:
        return None
    refuse(list(unknown("--calibrate", targets, "alternative", alternatives)))
    shares = np.array([targets.get(name, 0.0) for name in alternatives])
    if not (shares > 0).all() or not (
        abs(shares.sum() - 1) < 0.011 or abs(shares.sum() - 100) < 1.1
    ):
        raise InputError(
            f"--calibrate: give a share above 0 for each of {listing(alternatives)}, adding up to "
            "1."
        )
    return shares / shares.sum()


def _add_model(
    result: Record,
    name: str,
    fit: Fit,
    draws: list[Fit],
    forecast: Forecast,
    segments: list[str | None],
) -> None:
    reason = no_surplus(fit, forecast.survey)
    means = forecast.means(fit, name, surplus=not reason)
    low, high, method = _bounds(name, fit, draws, forecast, means, surplus=not reason)
    if inconsistency(fit, forecast.survey.data):
        means[..., 3] = low[..., 3] = high[..., 3] = np.nan
    for w, world in enumerate(forecast.worlds):
        for s, segment in enumerate(segments):
            labels: Record = {"model": name, "scenario": world.name} | (
                {"segment": segment} if segment else {}
            )
            labels |= {"sweep": world.sweep[0], "value": world.sweep[1]} if world.sweep else {}
            figures = np.stack([means[w, s], low[w, s], high[w, s]], axis=-1)
            result["scenarios"] += [
                labels | share | {"interval": method} for share in _shares(world, figures)
            ]
            welfare = _with_bounds("logsum_change", figures[0, 3]) | _with_bounds(
                "surplus_change", figures[0, 4]
            )
            result["welfare"].append(labels | welfare | {"no_surplus": reason})


def _shares(world: World, figures: Floats) -> Iterator[Record]:
    for name, (before, after, change, *_) in zip(world.alternatives, figures, strict=False):
        yield (
            {"alternative": name, "base_share": before[0]}
            | _with_bounds("share", after)
            | _with_bounds("change", change)
        )


def _with_bounds(key: str, figures: Floats) -> Record:
    return dict(zip((key, f"{key}_low", f"{key}_high"), figures, strict=True))


def _bounds(
    name: str, fit: Fit, draws: list[Fit], forecast: Forecast, means: Floats, surplus: bool
) -> tuple[Floats, Floats, str | None]:
    """95% intervals for the error in the estimates. The cases are taken as given."""
    if draws:
        low, high = np.quantile(
            [forecast.means(draw, name, surplus) for draw in draws], [0.025, 0.975], axis=0
        )
        return low, high, f"bootstrap, {len(draws)} draws"
    if fit.covariance is None or not isinstance(fit.model.utility, Linear):
        return means * np.nan, means * np.nan, None
    sample = forecast.every(len(forecast.survey) // _INTERVAL_CASES + 1)
    reach = Z95 * delta_errors(
        lambda t: sample.means(replace(fit, theta=t), name, surplus), fit, fit.covariance
    )
    low, high = means - reach, means + reach
    low[..., :2], high[..., :2] = np.maximum(low[..., :2], 0), np.minimum(high[..., :2], 1)
    return low, high, "delta method"
