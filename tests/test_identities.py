"""Identities that must hold wherever two features meet. The data are simulated.

Each test runs on a set of studies that holds every pair of a form of cost, a kind of model and a
trait of the data. The right values come from `predict` on changed data.
"""

import warnings
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from nnlogit_cli import api

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MODES = list("abc")
COSTS = {
    "linear": {"cost": "fare"},
    "log": {"cost": "log(fare)"},
    "kink": {"cost": "fare", "dear": "max(fare - 3, 0)"},
    "by income": {"cost": "fare / income"},
    "by level": {"cost": "fare", "by_job": "fare * category(job, coding=effects)"},
}
MODELS = {
    "specific": {"specific": ["cost"]},
    "nested": {"nests": {"near": ["b", "c"]}, "fixed": {"lambda[near]": 0.7}},
    "mixed": {"random": {"time": "negative_lognormal"}, "draws": 16},
    "classes": {"classes": 2, "membership": ["income"], "shared": ["asc", "income"]},
    "wtp": {"space": "wtp"},
}
TRAITS = ["wide", "long", "weights", "joined", "ranks"]
# A Latin square: any two of the three meet in exactly one study.
STUDIES = [
    (cost, model, TRAITS[(i + j) % len(TRAITS)])
    for (i, cost), (j, model) in product(enumerate(COSTS), enumerate(MODELS))
]
each_study = pytest.mark.parametrize("key", STUDIES, ids=" + ".join)


@cache
def simulated():
    random, people, cases = np.random.default_rng(0), 50, 400
    rows = pd.DataFrame({"id": np.arange(cases).repeat(3), "alt": MODES * cases})
    rows["person"] = rows.id % people
    rows["fare"], rows["time"] = random.uniform(1, 5, (2, len(rows))).round(2)
    rows["income"] = random.uniform(1, 2, people).round(2)[rows.person]
    rows["job"] = np.take(["farm", "mill"], rows.person % 2)
    rows["stands_for"] = random.integers(5, 50, cases)[rows.id]
    haste = np.where(rows.person % 3, 0.3, 1.6)
    utility = -2.5 * np.log(rows.fare) - haste * rows.time + random.gumbel(size=len(rows))
    rows["rank"] = (-utility).groupby(rows.id).rank().astype(int)
    return rows.assign(took=(rows["rank"] == 1) * 1)


@dataclass(frozen=True)
class Study:
    spec: dict
    trait: str

    def table(self, rows):
        """The simulated rows, laid out as this study's data are."""
        if self.trait == "joined":
            return rows.drop(columns=["income", "job"])
        if self.trait != "wide":
            return rows
        wide = rows.pivot(index="id", columns="alt", values=["fare", "time"])
        wide.columns = wide.columns.map("_".join)
        chosen = rows[rows.took == 1].set_index("id").drop(columns=["fare", "time"])
        return chosen.join(wide).reset_index()

    @property
    def fare_of_b(self):
        return "fare_b" if self.trait == "wide" else "fare"

    def scenario(self, factor):
        value = f"{self.fare_of_b} * {factor}"
        return {"s": {"set": {self.fare_of_b: value if self.trait == "wide" else {"b": value}}}}

    @property
    def weights(self):
        return simulated().stands_for[::3].to_numpy() if self.trait == "weights" else np.ones(400)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    people = tmp_path_factory.mktemp("joined") / "people.csv"
    simulated()[["person", "income", "job"]].drop_duplicates().to_csv(people, index=False)

    @cache
    def study(cost, model, trait):
        data = {"layout": "long", "case": "id", "alternative": "alt", "choice": "took"}
        attributes, fare = COSTS[cost] | {"time": "time"}, "fare"
        if trait == "wide":
            data, fare = {"choice": "alt"}, "fare_{alt}"
            attributes = {k: text.replace("fare", fare) for k, text in COSTS[cost].items()}
            attributes["time"] = "time_{alt}"
        if trait == "ranks":
            data = {key: value for key, value in data.items() if key != "choice"} | {
                "ranks": "rank"
            }
        data |= {"weight": "stands_for"} if trait == "weights" else {}
        data |= {"join": {"path": str(people), "by": "person"}} if trait == "joined" else {}
        settings = {"utility": "linear"} | MODELS[model]
        if trait == "ranks" and model == "nested":  # rankings cannot be nested
            settings = {"utility": "linear", "constants": ["b"]}
        spec = {
            "data": data | {"respondent": "person"},
            "alternatives": MODES,
            "attributes": attributes,
            "characteristics": {"income": "income"},
            "totals": {"revenue": fare},
            "models": {"m": settings},
        }
        own = Study(spec, trait)
        with warnings.catch_warnings(action="ignore"):
            return own, api.fit(spec, own.table(simulated()), jobs=1)

    return study


def with_fare_of_b(factor):
    rows = simulated()
    return rows.assign(fare=rows.fare * np.where(rows.alt == "b", factor, 1))


def demand(study, fit, factor):
    """(N, 3), with b's fare times this factor."""
    found = api.predict(fit, study.table(with_fare_of_b(factor))).predictions
    return found.probability.to_numpy().reshape(-1, 3)


@each_study
def test_a_forecast_is_a_sum_over_predict_and_surplus_is_the_area_under_it(studies, key):
    study, fit = studies(*key)
    found = api.scenario(fit, scenarios=study.scenario(1.5))
    after, fares = demand(study, fit, 1.5), with_fare_of_b(1.5).fare.to_numpy().reshape(-1, 3)
    assert found.scenarios.share.tolist() == approx(np.average(after, 0, study.weights))
    assert found.totals.total.item() == approx(study.weights @ (after * fares).sum(axis=1))
    nodes, weights = np.polynomial.legendre.leggauss(4)
    demands = np.array([demand(study, fit, 1.25 + node / 4)[:, 1] for node in nodes])
    areas = weights / 4 @ demands * fares[:, 1] / 1.5
    if key[0] == "by income":  # the attribute is no amount of money, so its column is the unit
        assert "fare" in found.welfare.surplus_units.item()
    expected = -np.average(areas, weights=study.weights)
    assert found.welfare.surplus_change.item() == approx(expected, rel=2e-3)


@each_study
def test_an_elasticity_is_a_small_real_change(studies, key):
    study, fit = studies(*key)
    rows = api.elasticities(fit, columns=[study.fare_of_b]).elasticities.query("changed == 'b'")
    before, after = (study.weights @ demand(study, fit, factor) for factor in (1, 1 + 1e-7))
    assert rows.elasticity.tolist() == approx((after / before - 1) / 1e-7, rel=1e-3)


@pytest.mark.parametrize(
    "key", [key for key in STUDIES if key[1] in ("specific", "nested")], ids=" + ".join
)
def test_a_written_spec_refits_the_same(studies, key, folder):
    study, _ = studies(*key)
    table = study.table(simulated())
    options = {"network": False, "folds": 0, "jobs": 1}
    found = api.improve(study.spec, table, path="better.yaml", **options).models
    again = api.fit("better.yaml", table, models=["improved"], jobs=1).models
    assert again.log_likelihood.item() == approx(found.log_likelihood.iloc[1], abs=1e-5)
