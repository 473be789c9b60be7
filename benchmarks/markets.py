"""Markets on simulated routes: when they are found, the verdict, and how often intervals cover."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import markdown
from benchmarks.routes import routes, routes_spec
from nnlogit_cli import api

Row = tuple[str, ...]

SEEDS = range(4001, 4051)
COVERAGE_SEEDS = range(5001, 5401)
FINDING: dict[str, dict[str, Any]] = {
    "market effects": {},
    "market effects, 15 markets": {"markets": 15},
    "market effects, 600 markets": {"markets": 600},
    "none": {"spread": 0},
    "none, and a curved truth": {"spread": 0, "is_curved": True},
    "none, a curved truth, 15 cards": {"spread": 0, "is_curved": True, "markets": 15},
}
COVERAGE: dict[str, dict[str, Any]] = {
    "6 markets": {"markets": 6},
    "10 markets": {"markets": 10},
    "20 markets": {"markets": 20},
    "20 uneven markets": {"markets": 20, "is_uneven": True},
    "60 markets": {},
    "60 uneven markets": {"is_uneven": True},
    "20 markets crossed with 300 respondents": {"markets": 20, "answers": 8},
    "the same, with no market effect": {"markets": 20, "answers": 8, "spread": 0},
}
VERDICTS: dict[str, dict[str, Any]] = {
    "linear (floor 45, goal 48)": {},
    "linear, crossed with 300 respondents": {"answers": 8},
    "curved": {"is_curved": True},
}


def finding() -> Iterator[Row]:
    """Yield how many samples of each kind are found to have markets."""
    for name, design in FINDING.items():
        checks = (api.check(routes_spec(), routes(seed, **design)).record for seed in SEEDS)
        yield name, str(sum("found_markets" in check for check in checks))


def verdicts(design: dict[str, Any]) -> str:
    """Count the verdicts on samples whose spec names no market."""
    spec = routes_spec(respondent="person") if "answers" in design else routes_spec()
    models = ["linear", "improved", "monotone"]
    results = (api.compare(spec, routes(seed, **design), models=models, jobs=1) for seed in SEEDS)
    picks = Counter(result.record["verdict"]["best"] for result in results)
    return ", ".join(f"{name} {times}" for name, times in picks.most_common())


def coverage(design: dict[str, Any]) -> Row:
    """Return how often the intervals of the attributes' coefficients, and the constants, cover.

    The truth is the linear logit's limit, taken from one sample of very many markets.
    """
    names = {"market": "route"} | ({"respondent": "person"} if "answers" in design else {})

    def coefficients(seed: int, **changes: Any) -> Any:
        result = api.fit(routes_spec(**names), routes(seed, **design | changes), jobs=1)
        return result.coefficients.set_index("name")

    truth = coefficients(0, markets=100_000, cases=1_000_000, is_uneven=False).estimate
    samples = (coefficients(seed) for seed in COVERAGE_SEEDS)
    covered = sum((fit.low <= truth) & (truth <= fit.high) for fit in samples) / len(COVERAGE_SEEDS)
    groups = (["time", "cost"], ["asc[bus]", "asc[rail]"], ["income[bus]", "income[rail]"])
    return tuple(f"{np.mean(covered[group]):.1%}" for group in groups)


def main() -> None:
    """Print the tables."""
    warnings.simplefilter("ignore")  # each sample's note on its markets
    print(markdown.table(("truth", f"markets found, of {len(SEEDS)}"), finding()), end="\n\n")
    rows = [(name, *coverage(design)) for name, design in COVERAGE.items()]
    print(markdown.table(("95% intervals", "attributes", "constants", "income"), rows), end="\n\n")
    picks = [(name, verdicts(design)) for name, design in VERDICTS.items()]
    print(markdown.table(("truth, with market effects", "verdicts"), picks))


if __name__ == "__main__":
    main()
