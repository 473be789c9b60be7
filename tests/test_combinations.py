"""Features that were built apart agree when they are used together. The data are simulated."""

import numpy as np
import pandas as pd
import pytest

from nnlogit_cli import api
from nnlogit_cli.analysis.ratios.sampled_medians import median_error
from nnlogit_cli.data.joins import lazy_arrays as on_demand
from tests.data import destinations

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINEAR = {"utility": "linear"}
MODELS = {
    "nested": LINEAR | {"nests": {"near": ["b", "c"]}},
    "wtp": LINEAR | {"space": "wtp"},
    "formula": {
        "utility": "formula",
        "parameters": ["b_cost", "b_time", "power"],
        "utilities": "b_cost * boxcox(cost, power) + b_time * time * income",
    },
    "classes": LINEAR
    | {"classes": 2, "membership": ["income"], "drop": ["income"], "constants": False},
    "improved": {"utility": "improved", "terms": 12},
    "flexible": {"utility": "flexible"},
}
OUTCOMES = {
    "choice": {"choice": "took"},
    "worst": {"choice": "took", "worst": "least"},
    "ranks": {"ranks": "rank"},
    "counts": {"counts": "riders"},
}


@pytest.fixture(scope="module")
def rows():
    random, people, cases = np.random.default_rng(0), 60, 240
    frame = pd.DataFrame({"id": np.arange(cases).repeat(4), "alt": list("abcd") * cases})
    frame["person"] = frame.id // 4
    frame["cost"], frame["time"] = random.uniform(1, 5, (2, len(frame))).round(2)
    frame["income"] = random.uniform(1, 5, people).round(2)[frame.person]
    frame["times"] = random.integers(1, 4, cases)[frame.id]
    frame["stands_for"] = random.integers(5, 50, cases)[frame.id]
    haste = np.where(random.random(people) < 0.35, 1.6, 0.3)[frame.person]
    utility = -0.8 * frame.cost - haste * frame.time + random.gumbel(size=len(frame))
    frame["rank"] = (-utility).groupby(frame.id).rank().astype(int)
    frame["took"], frame["least"] = (frame["rank"] == 1) * 1, (frame["rank"] == 4) * 1
    return frame.assign(riders=2 * frame.took + random.poisson(0.3, len(frame)))


def spec(data, models=MODELS):
    if data.keys() & {"ranks", "worst"}:
        models = {name: model for name, model in models.items() if "nests" not in model}
    roles = {"layout": "long", "case": "id", "alternative": "alt", "respondent": "person"}
    return {
        "data": roles | data,
        "attributes": {"cost": "cost", "time": "time"},
        "characteristics": {"income": "income"},
        "signs": {"cost": "negative", "time": "negative"},
        "ratios": {"value_of_time": {"of": "time", "per": "cost"}},
        "totals": {"revenue": "cost"},
        "scenarios": {"dearer": {"set": {"cost": {"b": "cost * 1.3"}}}},
        "models": models,
    }


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_forecasts_are_sums_over_the_predictions_of_a_saved_fit(rows, outcome, tmp_path):
    fit = api.fit(spec(OUTCOMES[outcome] | {"forecast_weight": "stands_for"}), rows, jobs=1)
    fit.save(tmp_path / "fit.json")
    sizes = rows.groupby("id").riders.transform("sum") if outcome == "counts" else 1

    def by_hand(factor):
        changed = rows.assign(cost=rows.cost * np.where(rows.alt == "b", factor, 1))
        found = api.predict(tmp_path / "fit.json", changed).predictions
        users = found.probability.to_numpy().reshape(-1, len(rows))
        users = users * (rows.stands_for * sizes).to_numpy()
        return users[:, rows.alt == "b"].sum(axis=1) / users.sum(axis=1), users @ changed.cost

    forecast, (shares, revenue) = api.scenario(fit), by_hand(1.3)
    assert forecast.scenarios.query("alternative == 'b'").share.tolist() == pytest.approx(shares)
    assert forecast.totals.total.tolist() == pytest.approx(revenue)
    found = api.elasticities(fit, columns=["cost"]).elasticities.query("changed == share == 'b'")
    slopes = (by_hand(1 + 1e-6)[0] / by_hand(1)[0] - 1) / 1e-6
    assert found.elasticity.tolist() == pytest.approx(slopes, rel=1e-4)


@pytest.mark.parametrize("outcome", ["choice", "ranks"])
def test_a_count_is_repeated_cases_in_any_order(rows, outcome):
    copies = rows.loc[rows.index.repeat(rows.times)]
    copies = copies.assign(id=10 * copies.id + copies.groupby(level=0).cumcount())
    repeated = api.fit(spec(OUTCOMES[outcome]), copies.sample(frac=1, random_state=0), jobs=1)
    counted = api.fit(spec(OUTCOMES[outcome] | {"count": "times"}), rows, jobs=1)
    errors = ["estimate", "se"]
    for table, keys in {"models": ["n", "bic"], "coefficients": errors, "ratios": errors}.items():
        expected = repeated.frame(table)[keys].to_numpy(float)
        found = counted.frame(table)[keys].to_numpy(float)
        assert found == pytest.approx(expected, rel=2e-3, abs=1e-5, nan_ok=True)


def test_cases_of_no_weight_add_nothing_to_the_information_criteria(rows):
    """The other half then weigh 2 each, so the log-likelihood and the criteria are doubled."""
    half, weighted = (
        api.fit(spec({"choice": "took"} | rule, {"linear": LINEAR}), rows).models.iloc[0]
        for rule in ({"keep": "person < 30"}, {"weight": "1 if person < 30 else 1e-9"})
    )
    assert [weighted.aic, weighted.bic] == pytest.approx([2 * half.aic, 2 * half.bic])
    assert weighted.adjusted_rho2 == pytest.approx(half.adjusted_rho2)


def test_a_search_from_a_plain_logit_has_no_constant_for_a_new_alternative(rows):
    fit = api.fit(spec({"choice": "took"}, {"improved": MODELS["improved"]}), rows, jobs=1)
    with pytest.raises(api.InputError, match="none for e"):
        api.predict(fit, rows.replace({"alt": {"d": "e"}}))


def test_check_names_the_nests_tastes_and_classes(rows):
    mixed = LINEAR | {"random": {"cost": "negative_lognormal"}}
    text = " ".join(
        api.check(spec({"choice": "took"}, MODELS | {"m": mixed}), rows).render().split()
    )
    assert "Nest near holds b and c." in text
    assert "The taste for cost is negative lognormal." in text
    assert "Each of 2 latent classes has its own coefficients." in text
    assert "The chance of a class depends on income." in text


def test_the_error_of_a_sampled_median_is_that_of_a_normal_sample():
    values = np.random.default_rng(0).normal(size=(1, 1, 40_000))
    error = median_error(values, np.ones_like(values), float(np.median(values)), sampled_share=0.5)
    assert error == pytest.approx(np.sqrt(np.pi / 2 * 0.5 / values.size), rel=0.15)


def test_a_ratio_from_a_sample_of_a_large_table_has_its_sampling_error(tmp_path, monkeypatch):
    tree = destinations.spec(
        attributes={"far": "distance / income", "size": "log(shops)"},
        ratios={"worth": {"of": "distance", "per": "size"}},
        models={"linear": destinations.LINEAR},
    )
    path = destinations.write(tmp_path, destinations.simulate(2000, 32), tree)
    [whole] = api.fit(path).record["models"][0]["ratios"]
    monkeypatch.setattr(on_demand, "IN_MEMORY_CELLS", 1600)
    [sampled] = api.fit(path).record["models"][0]["ratios"]
    assert "sampling_error" not in whole
    error = sampled["sampling_error"]
    assert abs(sampled["estimate"] - whole["estimate"]) < 2 * error
    assert sampled["se"] == pytest.approx(np.hypot(whole["se"], error), rel=0.1)
    assert sampled["high"] - sampled["low"] == pytest.approx(3.92 * sampled["se"], rel=0.05)
