"""Fits every spec on the page for users of other tools."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from nnlogit_cli import api
from tests.helpers import ROOT, by_name

PAGE = (ROOT / "docs" / "from-other-tools.md").read_text(encoding="utf-8")
BLOCKS = [yaml.safe_load(body) for body in re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE)]
CASES = 400
# The conditional logit of Greene and Hensher, with and without income.
PUBLISHED = {"logit": -199.977, "money": -199.977, "written": -199.128}


def ratings(random):
    age, delay = random.normal(size=(2, CASES))
    level = np.searchsorted([-1, 1], age - delay + random.logistic(size=CASES))
    return {"age": age, "delay": delay, "rating": np.array(["poor", "fair", "good"])[level]}


def rankings(random):
    price, modes = random.uniform(1, 4, (3, CASES)), ["bus", "car", "train"]
    ranks = (price - random.gumbel(size=price.shape)).argsort(axis=0).argsort(axis=0) + 1
    columns = {"price": price, "rank": ranks}
    return {f"{name}_{m}": own[j] for name, own in columns.items() for j, m in enumerate(modes)}


def work_trips(random):
    of_case = ["hhinc", "dist", "vehbywrk", "wkccbd", "wknccbd", "wkempden"]
    columns = {name: np.repeat(random.uniform(1, 3, CASES), 6) for name in of_case}
    columns |= {name: random.uniform(1, 3, 6 * CASES) for name in ("totcost", "tottime", "ovtt")}
    case, mode = np.divmod(np.arange(6 * CASES), 6)
    best = (random.gumbel(size=6 * CASES) - columns["tottime"]).reshape(-1, 6).argmax(axis=1)
    return columns | {"casenum": case, "altnum": mode + 1, "chose": mode == best[case]}


SIMULATED = {"ratings.csv": ratings, "rankings.csv": rankings, "MTCwork.csv.gz": work_trips}


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: next(iter(block.get("models", "-"))))
def test_each_spec_fits(block):
    first = BLOCKS[0]
    spec = (
        block if "data" in block else first | block | {"models": first["models"] | block["models"]}
    )
    make = SIMULATED.get(path := spec["data"]["path"])
    data = pd.DataFrame(make(np.random.default_rng(0))) if make else ROOT / "data" / path
    for name, record in by_name(api.fit(spec, data, jobs=1).record["models"]).items():
        assert record["converged"] and record["rho2"] > 0.05
        assert all(row["se"] or row["fixed"] for row in record["coefficients"])
        if name in PUBLISHED:
            assert record["log_likelihood"] == pytest.approx(PUBLISHED[name], abs=0.001)
