"""The value of a sweep at which a total is greatest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.forecasts.forecasts import Forecaster
from nnlogit_cli.data.changes.scenarios import scenario_at
from nnlogit_cli.data.dataset import Dataset

_FEWEST_GAPS = 24  # of the first scan, so that a peak between two steps is not passed over
_PRECISION = 1e-5  # of the gap in which the best value is sought


@dataclass(frozen=True)
class Best:
    value: float
    at_end: bool
    curve: list[tuple[float, float]]  # the values that were tried, in order, with their totals


def best_values(dataset: Dataset, name: str, models: Sequence[Forecaster]) -> Iterator[Best]:
    """For each model: a scan of the range, and then Brent's method round the best of that."""
    from scipy.optimize import minimize_scalar

    spec, scenario = dataset.spec, dataset.spec.scenarios[name]
    [sweep], row = scenario.sweep.values(), list(spec.totals).index(str(scenario.maximise))

    def totals(value: float, wanted: Sequence[Forecaster]) -> list[float]:
        world = scenario_at(dataset, name, value)
        amounts = world.amounts(spec)[row]
        return [model.total(world, amounts) for model in wanted]

    gaps = (sweep.steps - 1) * -(-_FEWEST_GAPS // (sweep.steps - 1))
    grid = np.sort(np.linspace(sweep.start, sweep.to, gaps + 1)).tolist()
    scans = np.transpose([totals(value, models) for value in grid])
    for model, scan in zip(models, scans, strict=True):
        tried, top = dict(zip(grid, scan.tolist(), strict=True)), int(scan.argmax())
        low, high = grid[max(top - 1, 0)], grid[min(top + 1, gaps)]
        found = minimize_scalar(
            lambda value, model=model: -totals(value, [model])[0],
            bounds=(low, high),
            options={"xatol": _PRECISION * (high - low)},
        )
        if -found.fun > scan[top]:
            tried[float(found.x)] = -float(found.fun)
        value = max(tried, key=tried.__getitem__)
        yield Best(value, value in (grid[0], grid[-1]), sorted(tried.items()))
