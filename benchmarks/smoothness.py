"""How far the monotone network's value of time for a case lies from a simulated truth."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks import markdown
from nnlogit_cli import api
from nnlogit_cli.arrays import Floats

MODES = ["a", "b", "c"]
SPEC = {
    "data": {"choice": "mode"},
    "alternatives": MODES,
    "attributes": {"time": "time_{alt}", "cost": "cost_{alt}"},
    "characteristics": {"income": "income"},
    "signs": {"time": "negative", "cost": "negative"},
    "models": {"monotone": {"utility": "monotone"}},
}
BY_MODE = np.array([[0.6], [1.0], [1.5]])
STEP = 1e-4

Truth = Callable[[Floats, Floats, Floats], Floats]  # V from time, cost and income

TRUTHS: dict[str, Truth] = {
    "straight": lambda t, c, y: -0.06 * t - 0.2 * c,
    "logarithms": lambda t, c, y: -2.2 * np.log(t) - 1.2 * np.log(c),
    "powers 1.5 and 0.5": lambda t, c, y: -0.007 * t**1.5 - 1.1 * c**0.5,
    "S-shaped in time": lambda t, c, y: -0.02 * t - 1.2 * np.tanh((t - 35) / 20) - 0.2 * c,
    "logarithms, by mode": lambda t, c, y: -2.2 * BY_MODE * np.log(t / 30) - 1.2 * np.log(c),
    "cost scaled by income": lambda t, c, y: -2.2 * np.log(t) - 1.5 * np.log(c) / y**0.7,
    "root of time plus cost": lambda t, c, y: -1.0 * np.sqrt(t + 4 * c),
    "a kink at 30 minutes": lambda t, c, y: -0.02 * t - 0.08 * np.maximum(t - 30, 0) - 0.2 * c,
}


def sample(truth: Truth, cases: int, seed: int) -> pd.DataFrame:
    """Lognormal times about 30, costs about 5 and incomes about 1."""
    random = np.random.default_rng(seed)
    time, cost = random.lognormal(np.log([[[30]], [[5]]]), 0.5, (2, len(MODES), cases))
    income = random.lognormal(0, 0.5, cases)
    v = truth(time, cost, income) + random.gumbel(size=time.shape)
    columns = {f"time_{m}": time[j] for j, m in enumerate(MODES)}
    columns |= {f"cost_{m}": cost[j] for j, m in enumerate(MODES)}
    return pd.DataFrame(columns | {"income": income, "mode": np.array(MODES)[v.argmax(axis=0)]})


def value_of_time(v: Callable[[Floats], Floats], x: Floats) -> Floats:
    """For each alternative and case, from V as a function of x (2, J, N)."""
    time, cost = (v(x + step[:, None, None]) - v(x) for step in STEP * np.eye(2))
    return time / cost


def factors(truth: Truth, cases: int, seed: int) -> list[float]:
    """The median and the 90th percentile of the factor by which it is off; then its median where
    every time is half as long again as the longest seen."""
    fitted = api.fit(SPEC, sample(truth, cases, seed), jobs=1).fitted
    fit, data = fitted.fits["monotone"], fitted.study.dataset.data

    def off(x: Floats) -> Floats:
        found = value_of_time(
            lambda at: fit.model.mean_utilities(fit.theta, replace(data, x=at)), x
        )
        return np.exp(np.abs(np.log(found / value_of_time(lambda at: truth(*at, data.z[0]), x))))

    beyond = np.stack([np.full_like(data.x[0], 1.5 * data.x[0].max()), data.x[1]])
    return [*np.quantile(off(data.x), [0.5, 0.9]), np.median(off(beyond))]


def main() -> None:
    """Print the means over the samples."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=5, help="of each truth")
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--cases", type=int, default=6000)
    parser.add_argument("--truths", default="", help="only those whose name holds this")
    given = parser.parse_args()
    seeds, rows = range(given.first_seed, given.first_seed + given.samples), []
    for name in (name for name in TRUTHS if given.truths in name):
        found = np.mean([factors(TRUTHS[name], given.cases, seed) for seed in seeds], axis=0)
        rows.append((name, *(f"{factor:.2f}" for factor in found)))
    print(markdown.table(("truth", "median", "90th percentile", "beyond the data"), rows))


if __name__ == "__main__":
    main()
