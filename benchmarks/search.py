"""Does the NN logits' default search find the best maximum?

`giveway`: on fresh samples, against 200 independent L-BFGS-B starts on a likelihood written here.
`seeds`: on public and simulated data, against the best that any search has found.
"""

import argparse
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks import markdown, maxima
from benchmarks.paths import ROOT
from benchmarks.simulation import Array
from nnlogit_cli import api
from nnlogit_cli.example_data import giveway

SEEDS = range(1001, 1021)
SCALES = (0.25, 0.5, 1, 2, 4, 8, 16, 32)
STARTS = 200
NEAR = 0.5


def best_of_starts(frame: pd.DataFrame, penalty: float, seed: int) -> float:
    """The highest penalised log-likelihood of two-node NN logit I."""
    x = frame[["headway", "acceleration"]].to_numpy()
    x = np.column_stack([(x - x.mean(axis=0)) / x.std(axis=0), np.ones(len(x))])
    gave_way, ridge = (frame.choice == "give_way").to_numpy(), np.append(np.full(8, penalty), 0)

    def loss(w: Array) -> tuple[float, Array]:
        y = expit(x @ w[:6].reshape(3, 2))
        v = y @ w[6:8] + w[8]
        error = expit(v) - gave_way
        hidden = x.T @ (error[:, None] * w[6:8] * y * (1 - y))
        value = (np.logaddexp(0, v) - gave_way * v).sum() + ridge @ w**2 / 2
        return value, np.r_[hidden.ravel(), error @ y, error.sum()] + ridge * w

    random = np.random.default_rng(seed)
    starts = (random.normal(0, scale, 9) for scale in np.resize(SCALES, STARTS))
    return -min(minimize(loss, start, jac=True, method="L-BFGS-B").fun for start in starts)


def trial(seed: int) -> tuple[float, float, float, float]:
    """The share that gives way, the gains in log-likelihood and AIC, and the search's shortfall."""
    frame = pd.DataFrame(giveway(537, seed))
    result = api.fit(ROOT / "configs" / "giveway.yaml", frame, models=["linear", "nn1-2"], jobs=1)
    linear, network = result.record["models"]
    best = best_of_starts(frame, network["settings"]["penalty"], seed)
    return (
        (frame.choice == "give_way").mean(),
        network["log_likelihood"] - linear["log_likelihood"],
        linear["aic"] - network["aic"],
        best - network["penalised_log_likelihood"],
    )


def giveway_samples() -> None:
    """Print the counts beside the target."""
    with Pool() as pool:
        share, gain, aic, short = np.array(pool.map(trial, SEEDS)).T
    rows = [
        (
            "lower AIC, and near the best maximum",
            f"{((aic > 0) & (short < NEAR)).sum()} of {len(SEEDS)}",
            "19",
        ),
        ("largest shortfall", f"{short.max():.4f}", f"under {NEAR}"),
        ("mean share that gives way", f"{share.mean():.1%}", "about 24%"),
        ("mean gain in log-likelihood", f"{gain.mean():.1f}", "about 38"),
    ]
    print(markdown.table(("two-node NN logit I", "measured", "target"), rows))


def main() -> None:
    """Run one part."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["giveway", "seeds"], nargs="?", default="giveway")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--rows", default="", help="of seeds: a pattern that their labels match")
    given = parser.parse_args()
    if given.part == "seeds":
        maxima.over_seeds(given.rows, given.seeds)
    else:
        giveway_samples()


if __name__ == "__main__":
    main()
