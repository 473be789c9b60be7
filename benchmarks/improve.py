"""The search for plain terms: what it recovers, what it invents, and how long it takes."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks import markdown, planted, specs
from benchmarks.paths import ROOT, public_data
from benchmarks.simulation import Simulation
from nnlogit_cli import api
from nnlogit_cli.example_data import giveway
from nnlogit_cli.study.opening import FIT, open_study
from nnlogit_cli.study.options import Options

Row = tuple[str, ...]

SEEDS = range(3001, 3051)
YOGURT = {"price": "price", "feature": "feat", "brand": "category(brand)"}
ELECTRICITY = {name: name for name in ("pf", "cl", "loc", "wk", "tod", "seas")}
TUNED = {
    "LPMC": (specs.lpmc, "0.668 with 80 / 0.660 with 70"),
    "Swissmetro": (specs.swissmetro_people, "0.742 with 25 / 0.735 with 18"),
    "Swissmetro, commuting and business": (specs.swissmetro, ""),
    "ModeCanada": (specs.modecanada, "0.610 with 18 / 0.590 with 14"),
}
UNTUNED: dict[str, Callable[[], Path]] = {
    "Cars": lambda: specs.reference("cars"),
    "Exampville destinations, simulated": specs.destinations,
    "Yogurt": lambda: specs.four_offers("yogurt", "obsID", YOGURT, {"price": "negative"}),
    "Electricity": lambda: specs.four_offers(
        "electricity", "chid", ELECTRICITY, {"pf": "negative"}
    ),
    "Tomatoes": specs.tomato,
    "simulated, 20,000 cases": lambda: specs.simulated(Simulation(20_000, 4, nonlinear=True)),
}
NULLS: dict[str, dict[str, Any]] = {
    "3,000 cases": {},
    "300 people x 8 answers": {"people": 300, "answers": 8},
    "weighted": {"weighted": True},
}
# The term that counts as finding each planted one.
FOUND = {
    "log": r"log\(time\)",
    "knot": r"(max\(cost -|min\(cost,) [3-7][.\d]*[,)].*",
    "own slope": r"time\[bus\]",
    "interaction": r"time \* female",
    "quotient": r"cost / income",
}


def _utah() -> dict[str, Any]:
    reactions = {
        "goes": ["No obvious reaction", "Driver sped up", "Driver swerved"],
        "gives_way": ["Driver slowed down", "Driver fully stopped"],
    }
    data = {"choice": "Reaction.to.conflict", "respondent": "Signal"}
    data |= {
        "path": str(public_data("utah_right_turns.csv")),
        "keep": "abs(Encroachment_Time) <= 10",
    }
    return {
        "data": data,
        "alternatives": {name: {"code": codes} for name, codes in reactions.items()},
        "characteristics": {"gap": "Encroachment_Time"},
    }


def losses(spec: Any, models: list[str], data: Any = None) -> pd.DataFrame:
    return api.compare(spec, data, models=models, jobs=1).models.set_index("name")


def seconds(spec: Path, model: str) -> float:
    """Of the processor, for one fit to the training rows."""
    study = open_study(spec, Options(models=[model], jobs=1), FIT)
    start = time.process_time()
    study.fits({None: study.training})
    return time.process_time() - start


def prediction(name: str, spec: Path, target: str) -> Row:
    found = losses(spec, ["linear", "improved", "monotone"])
    linear, improved, network = found.held_out_log_loss
    share = f"{(linear - improved) / (linear - network):.0%}" if linear - network > 0.002 else "-"
    ratio = seconds(spec, "improved") / seconds(spec, "monotone")
    figures = (f"{loss:.4f}" for loss in (linear, improved, network))
    size = str(found.parameters["improved"])
    return name, *figures, share, size, found_again(spec), f"{ratio:.2f}x", target


def found_again(spec: Path) -> str:
    """The improved model's terms that most of five folds find, and the number of all its terms."""
    [model] = api.fit(spec, models=["improved"], folds=5, jobs=1).record["models"]
    shares = [c["found_in_folds"] for c in model["coefficients"] if "found_in_folds" in c]
    return f"{sum(share > 0.5 for share in shares)} of {len(shares)}"


def other_splits() -> str:
    """Swissmetro's figure depends on which fold a few people with extreme trips fall in."""
    spec = yaml.safe_load(specs.swissmetro_people().read_text())
    splits = (spec | {"split": {"folds": 5}, "seed": seed} for seed in SEEDS[:20])
    found = pd.Series([losses(split, ["improved"]).held_out_log_loss.item() for split in splits])
    mean, low, high = found.agg(["mean", "min", "max"])
    return f"Swissmetro, 20 random splits: {mean:.4f} on average, from {low:.4f} to {high:.4f}"


def new_terms(truth: str, seed: int, **design: Any) -> pd.Series:
    """The improved model's coefficients that the linear logit lacks, but for merged ones."""
    result = api.fit(*planted.trips(truth, seed, **design), models=["linear", "improved"], jobs=1)
    linear, improved = ({c["name"] for c in m["coefficients"]} for m in result.record["models"])
    names = pd.Series(sorted(improved - linear), dtype=str)
    return names[~names.str.fullmatch(r"(income|female)\[.*")]


def simulations() -> Iterator[Row]:
    for name, design in NULLS.items():
        clean = sum(new_terms("nothing", seed, **design).empty for seed in SEEDS)
        yield f"nothing added under a linear truth: {name}", str(clean), "45 / 48"
    for truth, pattern in FOUND.items():
        found = sum(new_terms(truth, seed).str.fullmatch(pattern).any() for seed in SEEDS)
        yield f"a planted {truth} is found", str(found), "42 / 47"


def hump(name: str, spec: Any, samples: list[Any]) -> Row:
    """The mean over the samples, of the improved model and of each NN logit."""
    tables = [losses(spec, ["improved", "nn1", "nn2"], data).held_out_log_loss for data in samples]
    improved, *networks = np.mean(tables, axis=0)
    return name, f"{improved:.4f}", f"{min(networks):.4f}", "within 0.01"


def main() -> None:
    """Print the tables."""
    rows = [prediction(name, spec(), target) for name, (spec, target) in TUNED.items()]
    rows += [prediction(name, spec(), "") for name, spec in UNTUNED.items()]
    heads = (
        "linear",
        "improved",
        "monotone",
        "recovered",
        "k",
        "found again",
        "time",
        "floor / goal",
    )
    print(markdown.table(("data", *heads), rows), end="\n\n", flush=True)
    print(other_splits(), end="\n\n", flush=True)
    counted = ("simulated", f"of {len(SEEDS)} samples", "floor / goal")
    print(markdown.table(counted, simulations()), end="\n\n", flush=True)
    example = ROOT / "configs" / "giveway.yaml"
    fresh = [pd.DataFrame(giveway(537, seed)) for seed in SEEDS[:10]]
    humps = [
        hump("the simulated example", example, [None]),
        hump("10 fresh simulated samples", example, fresh),
        hump("Utah right turns", _utah(), [None]),
    ]
    print(markdown.table(("giving way", "improved", "best NN logit", "target"), humps))


if __name__ == "__main__":
    main()
