"""Alternatives in places give the numbers that they give in rows of their own."""

import numpy as np
import pytest

from nnlogit_cli import api
from nnlogit_cli.arrays import central_differences
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.selection import select
from tests.data.shops import PLAIN, estimates, shop, shop_spec, softmax

ROWS, IDS = shop(items=32), {"alternative": "item"}
NEEDS_NAMES = {"unused": PLAIN | {"specific": ["price"]}}  # it gives each a row of its own
MODELS = {
    "linear": PLAIN,
    "wtp": PLAIN | {"space": "wtp"},
    "mixed": PLAIN | {"random": {"price": "normal"}, "draws": 8, "means": {"price": ["income"]}},
    "classes": PLAIN | {"classes": 2, "shared": ["price"]},
    "formula": {
        "utility": "formula",
        "parameters": "b, c",
        "utilities": "b * log(price) + c * big",
    },
    "nn1": {"utility": "nn1", "nodes": 2, "annealing": {"steps": 3, "chains": 2}},
    "monotone": {"utility": "monotone", "starts": 1, "nodes": 2, "penalty": 1},
    "improved": {"utility": "improved"},
}
KEYS = ["column", "changed", "share"]


def both(command, model=PLAIN, rows=ROWS, keys=None, **options):
    """In places, and in rows of their own."""
    specs = (shop_spec(IDS, models={"m": model} | more, **keys or {}) for more in ({}, NEEDS_NAMES))
    return [command(spec, rows, models=["m"], **options) for spec in specs]


def assert_same(first, second, keys, rtol=1e-5):
    first, second = (frame.set_index(keys).sort_index() for frame in (first, second))
    assert first.index.equals(second.index)
    for name in first.select_dtypes(["number", "bool"]):
        np.testing.assert_allclose(first[name], second[name], rtol, 2e-6, err_msg=name)


def test_arrays_follow_the_widest_set_and_those_singled_out():
    spec = shop_spec(IDS, models={"m": PLAIN | {"constants": ["i7"]}})
    data = read_dataset(build_spec(spec), ReadOptions(ROWS)).data
    assert data.x.shape == (2, 6, 300) and len(data.alternative_of_cell) == 32


@pytest.mark.parametrize("more", [{"constants": ["i7"]}, {"nests": {"n": ["i1", "i2", "i3"]}}])
def test_terms_of_named_alternatives_are_the_same(more):
    placed, dense = both(api.fit, PLAIN | more, shop(900, 32, 6))
    assert estimates(placed) == pytest.approx(estimates(dense), rel=1e-6)
    assert_same(placed.success, dense.success, ["name"])
    assert "cells" not in placed.record["models"][0]["success"]


@pytest.mark.parametrize("price", ["price", "price + 30 * max(price - 4.5, 0)"])
def test_direct_and_cross_effects_are_those_of_the_full_table(price):
    keys = {"attributes": {"price": price, "big": "big", "rich": "price / income"}}
    placed, full = (r.elasticities for r in both(api.elasticities, keys=keys, cross=True))
    assert_same(placed.drop(columns="derivative", errors="ignore"), full, KEYS, 2e-3)
    wanted = full[(full.kind != "cross") & full.get("derivative", full.elasticity * np.nan).isna()]
    for result in both(api.elasticities, keys=keys):
        found = result.elasticities
        assert set(found.kind) == {"direct", "shared"}
        assert_same(found.merge(wanted[KEYS]).dropna(axis=1, how="all"), wanted, KEYS, 2e-3)
        assert "The 10 largest of 32" in result.render()


def test_direct_effects_in_a_nested_logit():
    model = PLAIN | {"nests": {"n": ["i1", "i2", "i3"]}, "fixed": {"lambda[n]": 0.6}}
    full = both(api.elasticities, model, cross=True)[1].elasticities
    for result in both(api.elasticities, model):
        assert_same(result.elasticities, full[full.kind == "direct"], KEYS, 1e-3)


@pytest.mark.parametrize("cross", [False, True])
def test_a_group_answers_to_the_column_on_all_its_rows(cross):
    spec = shop_spec({"group": "brand"})
    found = estimates(api.fit(spec, ROWS))
    table = api.elasticities(spec, ROWS, cross=cross).elasticities.set_index(KEYS)

    def shares(**columns):
        return softmax(ROWS.assign(**columns), found).groupby(ROWS.brand).sum() / 300

    is_a = ROWS.brand == "A"
    elasticity = (shares(price=ROWS.price * (1 + 1e-6 * is_a)) / shares() - 1) * 1e6
    step = shares(big=ROWS.big | is_a) - shares(big=ROWS.big * ~is_a)
    for brand in "AB"[: 1 + cross]:
        assert table.elasticity["price", "A", brand] == pytest.approx(elasticity[brand], 1e-4)
        assert table.marginal_effect["big", "A", brand] == pytest.approx(step[brand], 1e-4)


def test_unlabelled_rows_have_one_elasticity_and_no_shares():
    fit = api.fit(shop_spec(), ROWS)
    p, [model] = softmax(ROWS, estimates(fit)), fit.record["models"]
    own = estimates(fit)["price"] * ROWS.price * (1 - p)
    table = api.elasticities(shop_spec(), ROWS, columns=["price"]).elasticities
    assert table.elasticity.tolist() == pytest.approx([np.average(own, weights=p)], 1e-5)
    assert model["success"]["proportion"] == pytest.approx(p[ROWS.took == 1].mean())
    assert fit.record["alternatives"] == model["success"]["alternatives"] == []


def test_the_success_table_of_groups():
    fit = api.fit(shop_spec({"group": "brand"}), ROWS)
    taken = ROWS.case.map(ROWS[ROWS.took == 1].set_index("case").brand).rename("taken")
    cells = softmax(ROWS, estimates(fit)).groupby([taken, ROWS.brand]).sum().unstack()
    np.testing.assert_allclose(fit.record["models"][0]["success"]["cells"], cells)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_treats_the_rows_alike_in_sets_of_any_size(name, tmp_path):
    """Under a logit of separate utilities, a copy of each row halves each probability."""
    rows = shop(200)
    bent = -3 * (rows.price - 3).clip(lower=0) * rows.income
    bent += np.random.default_rng(0).gumbel(size=len(rows)) + rows.big
    rows["took"] = (bent == bent.groupby(rows.case).transform("max")).astype(int)
    spec = shop_spec({"respondent": "person"}, models={"m": MODELS[name]})
    spec["characteristics"] = {"income": "income"}
    fit = api.fit(spec, rows, jobs=1)
    fit.save(saved := tmp_path / "fit.json")
    assert "<row" not in fit.render() + fit.render("json")
    p = api.predict(saved, rows).predictions.probability.to_numpy()
    twice = api.predict(saved, rows.loc[rows.index.repeat(2)]).predictions
    np.testing.assert_allclose(twice.probability, p.repeat(2) / 2, rtol=1e-9)
    backwards = rows[::-1].sort_values("case", kind="stable")
    again = api.fit(spec, backwards, jobs=1)
    assert again.models.log_likelihood[0] == fit.models.log_likelihood[0]


def test_the_report_shows_no_place(tmp_path):
    models = {name: MODELS[name] for name in ("linear", "improved")}
    page = tmp_path / "report.html"
    result = api.report(shop_spec(models=models), shop(60), path=page, folds=2, jobs=1)
    assert "&lt;row" not in page.read_text() and "<row" not in result.render("json")


SCENARIOS = {
    "dearer": {"set": {"price": {"i7": "price * 1.5", "i8": "price + income"}}},
    "all": {"set": {"price": "price * 1.1"}},
    "gone": {"remove": ["i7"]},
    "rival": {"add": {"new": {"like": "i7", "set": {"price": "price - 1"}}}},
}


@pytest.mark.parametrize("price", ["price", "log(price)"])
def test_scenarios_by_name_are_those_of_rows_of_their_own(price):
    keys = {"scenarios": SCENARIOS, "attributes": {"price": price, "big": "big"}}
    placed, dense = both(api.scenario, keys=keys)
    assert_same(placed.scenarios, dense.scenarios, ["scenario", "alternative"], 1e-3)
    assert_same(placed.welfare, dense.welfare, ["scenario"], 1e-3)
    assert "The 10 most changed of 32" in placed.render()


def test_a_scenario_can_name_a_group():
    rows = shop(narrowest=4, items=12)
    scenarios = {"s": {"set": {"price": {"A": "2 * price"}}, "remove": ["B"]}}
    spec = shop_spec({"group": "brand"}, scenarios=scenarios)
    after = rows[rows.brand != "B"].assign(price=rows.price * (1 + (rows.brand == "A")))
    expected = softmax(after, estimates(api.fit(spec, rows))).groupby(rows.brand).sum() / 300
    found = api.scenario(spec, rows).scenarios.set_index("alternative").share
    assert found.to_dict() == pytest.approx(expected.to_dict() | {"B": 0})


def test_a_scenario_on_unlabelled_rows_has_surplus_and_no_shares():
    result = api.scenario(shop_spec(scenarios={"s": {"set": {"price": "price + 1"}}}), ROWS)
    assert result.record["scenarios"] == [] and "data.group" in result.record["notes"][0]
    assert result.welfare.surplus_change[0] == pytest.approx(-1)


def test_a_scenario_that_names_no_product_of_the_file_stops_only_scenarios():
    spec = shop_spec(IDS, scenarios={"s": {"remove": ["i77"]}})
    assert len(api.predict(api.fit(spec, ROWS), ROWS).predictions) == len(ROWS)
    with pytest.raises(InputError, match="no alternative i77"):
        api.check(spec, ROWS)


def test_constants_that_rows_look_up_are_those_of_rows_of_their_own(monkeypatch, tmp_path):
    monkeypatch.setattr("nnlogit_cli.data.layout.choice_sets.FEW_CELLS", 0)
    rows, model = shop(1200, 32, 6), {"utility": "linear"}
    keys = {"base": "i3", "scenarios": SCENARIOS}
    placed, dense = both(api.fit, model, rows, keys, folds=2)
    assert "cells" not in placed.record["models"][0]["success"]
    assert_same(placed.coefficients, dense.coefficients, ["name"])
    assert_same(*(r.models.drop(columns="seconds") for r in (placed, dense)), ["name"])
    shares = (result.scenarios for result in both(api.scenario, model, rows, keys))
    assert_same(*shares, ["scenario", "alternative"], 1e-3)
    placed.save(saved := tmp_path / "fit.json")
    assert "labelled linear" in saved.read_text()
    assert not api.check(saved, rows).record["problems"]
    new = shop(2, 32, 20, narrowest=20)
    p = [api.predict(fit, new).predictions.query("probability > 0") for fit in (saved, dense)]
    assert_same(*(own.astype({"alternative": str}) for own in p), ["case", "alternative"])
    with pytest.raises(InputError, match="none for j"):
        api.predict(saved, new.assign(item=["j", *new.item[1:]]))
    with pytest.raises(EstimationError, match="is never chosen"):
        api.fit(shop_spec(IDS, models={"m": model}), shop(items=200))


@pytest.mark.parametrize("name", ["monotone", "nn1"])
def test_the_pullback_of_a_shared_network_beside_a_named_one(name):
    spec = build_spec(
        shop_spec(
            IDS,
            models={"m": MODELS[name] | ({"constants": ["i7"]} if name == "nn1" else {})},
            characteristics={"income": "income"},
            base="i3",
        )
    )
    dataset, random = read_dataset(spec, ReadOptions(ROWS)), np.random.default_rng(0)
    utility = Model.build(select(dataset.spec)[0], dataset.data).utility
    inputs, theta = utility.inputs(dataset.data), random.normal(size=utility.size)
    v, pullback = utility.forward(theta[None], inputs)
    dv = random.normal(size=v.shape)
    slopes = central_differences(
        lambda at: (utility.forward(at, inputs)[0] * dv).sum((1, 2)), theta
    )
    assert dataset.data.is_slot.sum() == 5 and not dataset.data.is_slot.all()
    np.testing.assert_allclose(pullback(dv)[0], slopes, rtol=1e-5, atol=1e-5)
