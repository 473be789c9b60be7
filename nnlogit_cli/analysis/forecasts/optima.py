"""The value of a sweep at which a total is greatest."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.forecasts.forecasts import Forecaster
from nnlogit_cli.data.changes.scenarios import scenario_at
from nnlogit_cli.data.dataset import Dataset

_FEWEST_INTERVALS = 24  # of the first scan, so that a peak between two steps is not passed over
_PRECISION = 1e-5  # of the best value, as a share of the interval in which it is sought


@dataclass(frozen=True)
class SweepOptimum:
    value: float
    at_end: bool  # it is an end of the sweep, so a better value may lie beyond
    curve: list[tuple[float, float]]  # the values that were tried, in order, with their totals


def best_values(
    dataset: Dataset, name: str, models: Sequence[Forecaster]
) -> Iterator[SweepOptimum]:
    """Yield each model's best value of the named scenario's sweep.

    A grid finds the highest peak, and Brent's method refines it.
    """
    from scipy.optimize import minimize_scalar

    spec = dataset.spec
    [sweep] = spec.scenarios[name].sweep.values()
    maximised = list(spec.totals).index(str(spec.scenarios[name].maximise))

    def totals(value: float, wanted: Sequence[Forecaster]) -> list[float]:
        scenario = scenario_at(dataset, name, value)
        amounts = scenario.amounts(spec)[maximised]
        return [model.total(scenario, amounts) for model in wanted]

    # The grid has the sweep's own steps among its points.
    intervals = (sweep.steps - 1) * math.ceil(_FEWEST_INTERVALS / (sweep.steps - 1))
    grid = np.sort(np.linspace(sweep.start, sweep.to, intervals + 1)).tolist()
    scans = np.transpose([totals(value, models) for value in grid])
    for model, scan in zip(models, scans, strict=True):
        tried = dict(zip(grid, scan.tolist(), strict=True))
        peak = int(scan.argmax())
        low, high = grid[max(peak - 1, 0)], grid[min(peak + 1, intervals)]
        refined = minimize_scalar(
            lambda value, model=model: -totals(value, [model])[0],
            bounds=(low, high),
            options={"xatol": _PRECISION * (high - low)},
        )
        if -refined.fun > scan[peak]:
            tried[float(refined.x)] = -float(refined.fun)
        best = max(tried, key=tried.__getitem__)
        yield SweepOptimum(best, at_end=best in (grid[0], grid[-1]), curve=sorted(tried.items()))
