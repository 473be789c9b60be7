"""How often the verdict is right, on simulated give-way samples with a known truth."""

from collections import Counter
from multiprocessing import Pool

import numpy as np
import pandas as pd
import yaml

from benchmarks import markdown
from benchmarks.paths import ROOT
from nnlogit_cli import api
from nnlogit_cli.example_data import giveway

SEEDS = range(2001, 2051)


def sample(truth: str, seed: int) -> pd.DataFrame:
    """The give-way truth, or the same drivers under a linear one."""
    frame = pd.DataFrame(giveway(537, seed))
    if truth == "linear":
        noise = np.random.default_rng(seed).logistic(size=len(frame))
        utility = 1.1 - 0.85 * frame.headway + 0.5 * frame.acceleration + noise
        frame["choice"] = np.where(utility > 0, "give_way", "go_on")
    return frame


def pick(truth: str, seed: int) -> str:
    """The verdict among the example's seven rows, a monotone network and an ANN."""
    spec = yaml.safe_load((ROOT / "configs" / "giveway.yaml").read_text())
    spec["models"] |= {name: {"utility": name} for name in ("monotone", "ann")}
    return str(api.compare(spec, sample(truth, seed), jobs=1).record["verdict"]["best"])


def main() -> None:
    """Print the counts beside the targets."""
    rows = []
    for truth, wanted, target in (("linear", "linear", 45), ("give-way", "a network", 42)):
        with Pool() as pool:
            picks = Counter(pool.starmap(pick, [(truth, seed) for seed in SEEDS]))
        right = (
            picks["linear"] if truth == "linear" else len(SEEDS) - picks["linear"] - picks["None"]
        )
        detail = ", ".join(f"{name} {times}" for name, times in picks.most_common())
        rows.append((truth, wanted, f"{right} of {len(SEEDS)}", str(target), detail))
    print(markdown.table(("truth", "right verdict", "measured", "target", "picks"), rows))


if __name__ == "__main__":
    main()
