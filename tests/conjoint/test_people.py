"""Each respondent's results, importance, MaxDiff scores, and the ratios of levels."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logsumexp

from nnlogit_cli import api
from tests.conjoint.studies import GRID, SPEC, TASKS, Exact, choices, fitted
from tests.helpers import by_name

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BRANDS = {"x": 0, "y": 0.8, "z": -0.5}
SHOP = {"layout": "long", "case": "case", "choice": "took", "respondent": "id"}


def shop(seed=0, people=100):
    """Unlabelled rows: three products, and a "none" with blank attributes, in a random order."""
    random = np.random.default_rng(seed)
    case, place = (index.ravel() for index in np.indices((people * 6, 4)))
    rows = pd.DataFrame({"case": case, "id": case // 6, "place": place})
    rows["brand"] = random.choice(list(BRANDS), len(rows))
    rows["risk"] = random.integers(1, 5, len(rows))
    rows["none"] = place == random.integers(4, size=people * 6)[case]
    v = np.where(rows.none, -1, rows.brand.map(BRANDS) - 0.5 * rows.risk)
    v = pd.Series(v + random.gumbel(size=len(rows)))
    rows["took"] = (v == v.groupby(case).transform("max")) * 1
    return rows.assign(brand=rows.brand.mask(rows.none), risk=rows.risk.mask(rows.none))


def shop_spec(**keys):
    attributes = {"brand": "category(brand, base='x')", "risk": "risk"}
    return {"data": SHOP | {"opt_out": "none"}, "attributes": attributes} | keys


def test_each_persons_results_are_those_of_their_exact_posterior():
    result = api.fit(fitted(), people=True)
    exact = Exact(fitted(), choices())
    means = (exact.tastes * exact.weights).sum(axis=1)
    deviations = np.sqrt(((exact.tastes - means[:, None]) ** 2 * exact.weights).sum(axis=1))
    assert result.conditional_means.sds_size.to_numpy() == approx(deviations, rel=0.02)
    worths = result.person_part_worths.query("attribute == 'size' and value == 4")
    assert worths.respondent.tolist() == exact.ids
    assert worths.utility.to_numpy() == approx(3 * means, abs=0.02)
    assert worths.sd.to_numpy() == approx(3 * deviations, rel=0.02)
    shares = np.abs(exact.tastes) / (np.abs(exact.tastes) - exact.price)
    people = result.people
    assert people.importance_size.to_numpy() == approx((shares * exact.weights).sum(1), abs=0.005)
    roots = (np.exp(exact.at_grid / TASKS) * exact.weights).sum(axis=1)
    assert people.root_likelihood.to_numpy() == approx(roots, abs=0.005)
    above_chance = logsumexp(exact.at_grid - GRID**2 / 2, axis=1) - logsumexp(-(GRID**2) / 2)
    assert people.chance.tolist() == (above_chance <= TASKS * np.log(1 / 3)).tolist()


def test_careless_respondents_are_flagged_and_the_fit_without_them_is_shown():
    rows = shop()
    rows.loc[rows.id == 3, "took"] = (rows.place == 2) * 1
    rows.loc[rows.id == 4, "took"] = rows.none * 1
    spec = shop_spec(importance=True)
    result = api.fit(spec, rows, people=True)
    people = result.people.set_index("respondent")
    assert people.index[people.one_position].tolist() == ["3"]
    assert people.index[people.opt_out].tolist() == ["4"]
    assert result.record["models"][0]["flags"]["flagged"] == people.flagged.sum()
    kept = api.fit(spec, rows[~rows.id.astype(str).isin(people.index[people.flagged])])
    compared = result.without_flagged.set_index("name").without_flagged
    assert compared[kept.coefficients.name].tolist() == approx(kept.coefficients.estimate.tolist())
    assert compared["importance[risk]"] == approx(kept.importance.share[1])
    assert "without the flagged respondents" in result.render()
    assert "one position" in result.render(table="people")


def test_an_opt_out_among_unlabelled_rows_is_an_alternative_with_no_attributes(tmp_path):
    rows = shop()
    result = api.fit(shop_spec(), rows)
    order = rows.none.groupby(rows.case).rank(method="first").astype(int)
    labelled = shop_spec(
        data=SHOP | {"alternative": "order"},
        alternatives={"1": {}, "2": {}, "3": {}, "none": {"code": 4, "opt_out": True}},
        models={"linear": {"utility": "linear", "constants": ["none"]}},
    )
    expected = api.fit(labelled, rows.assign(order=order))
    pd.testing.assert_frame_equal(result.coefficients, expected.coefficients)

    result.save(tmp_path / "fit.json")
    products = pd.DataFrame({"case": 1, "brand": ["y", None], "risk": [2, None], "none": [0, 1]})
    b = dict(zip(result.coefficients.name, result.coefficients.estimate, strict=True))
    share = 1 / (1 + np.exp(b["asc[none]"] - b["brand=y"] - 2 * b["risk"]))
    p = api.predict(tmp_path / "fit.json", products).predictions.probability
    assert p.tolist() == approx([share, 1 - share])
    forecast = api.scenario(result, scenarios={"s": {"set": {"risk": "risk + 1"}}}).scenarios
    assert forecast.alternative.tolist() == ["others", "none"]
    assert forecast.base_share[1] == approx(rows.took[rows.none].mean())
    with pytest.raises(api.InputError, match="no column none"):
        api.predict(result, products.drop(columns="none"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"data": SHOP | {"opt_out": "place"}}, "true or false"),
        ({"data": SHOP | {"opt_out": "none or place == 1"}}, "duplicates"),
        ({"data": SHOP | {"opt_out": "took"}}, "told the answer"),
        ({"data": SHOP | {"opt_out": "none", "alternative": "place"}}, "opt_out: true"),
        ({"importance": {"make": ["brand", "risk"]}}, "not the dummies of one attribute"),
        ({"importance": {"make": ["brnd"]}}, "Did you mean brand"),
        ({"ratios": {"r": {"of": "brand=w", "per": "risk"}}}, "brand has no level w"),
        ({"ratios": {"r": {"of": "risk=2", "per": "risk"}}}, "It is no category"),
        ({"ratios": {"r": {"of": "risk", "per": "brand"}}}, "only be on top"),
        ({"wtp": True}, "importance: true"),
    ],
)
def test_faulty_keys_are_refused(keys, words):
    with pytest.raises(api.InputError, match=words):
        api.fit(shop_spec(**keys), shop(people=20))


def test_a_ratio_of_a_level_is_that_of_its_coefficient():
    ratios = {
        "acceptable": {"of": "brand = Y", "per": "risk", "times": -1},
        "each": {"of": "brand", "per": "risk", "times": -1},
    }
    result = api.fit(shop_spec(ratios=ratios), shop())
    b = dict(zip(result.coefficients.name, result.coefficients.estimate, strict=True))
    rows = by_name(result.record["models"][0]["ratios"])
    assert list(rows) == ["acceptable", "each[brand=y]", "each[brand=z]"]
    assert rows["acceptable"]["estimate"] == approx(-b["brand=y"] / b["risk"])
    assert rows["each[brand=z]"]["estimate"] == approx(-b["brand=z"] / b["risk"])
    assert rows["acceptable"]["low"] < 0.8 / 0.5 < rows["acceptable"]["high"]


@pytest.mark.parametrize("listed", [["y", "z"], ["x", "y", "z"]])
def test_declared_dummies_have_the_importance_of_their_category(listed):
    dummies = {name: f"brand == '{name}'" for name in listed}
    models = {"linear": {"utility": "linear", "use": ["y", "z", "risk"]}}
    spec = shop_spec(attributes=dummies | {"risk": "risk"}, models=models)
    declared = api.fit(spec | {"importance": {"brand": listed}}, shop()).importance
    pd.testing.assert_frame_equal(declared, api.fit(shop_spec(importance=True), shop()).importance)


def test_the_intervals_of_importance_and_part_worths_cover():
    covered = []
    for seed in range(60):
        brand, risk = api.fit(shop_spec(importance=True), shop(seed)).record["models"][0][
            "importance"
        ]
        truths = [(risk, 1.5 / 2.8), (brand["part_worths"][1], 0.8), (risk["part_worths"][3], -1.5)]
        covered.append([row["low"] < truth < row["high"] for row, truth in truths])
    assert np.mean(covered, axis=0).min() > 0.86 and np.mean(covered) < 0.99


def test_each_class_has_its_own_importance_and_leads_the_ratios():
    models = {"two": {"utility": "linear", "constants": False, "drop": ["age"], "classes": 2}}
    result = api.fit(SPEC | {"models": models, "wtp": True}, choices(), jobs=1)
    b = dict(zip(result.coefficients.name, result.coefficients.estimate.abs(), strict=True))
    shares = result.class_importance.query("name == 'size'").share.tolist()
    sizes, prices = ([b[f"{name}[class {c}]"] for c in (1, 2)] for name in ("size", "price"))
    assert shares == approx(np.divide(sizes, np.add(sizes, prices)))
    overall = result.importance.query("name == 'size'").share.item()
    assert overall == approx(result.classes.share @ np.array(shares))
    text = result.render(table="ratios")
    assert "ratios by class" in text and "mean" in text and "median" not in text
    assert {"classes-two", "wtp"} <= set(result.figures())


def maxdiff(people=60, items=6):
    random = np.random.default_rng(0)
    shown = random.random((people * 8, items)).argsort(axis=1)[:, :4]
    case = np.arange(len(shown)).repeat(4)
    rows = pd.DataFrame({"case": case, "id": case // 8, "item": [f"i{k}" for k in shown.ravel()]})
    tastes = np.linspace(1, -1, items) + random.normal(size=(people, items))
    v = pd.Series(tastes[rows.id, shown.ravel()])
    liked = v + random.gumbel(size=len(v))
    rows["best"] = (liked == liked.groupby(case).transform("max")) * 1
    disliked = (random.gumbel(size=len(v)) - v).mask(rows.best == 1)
    rows["worst"] = (disliked == disliked.groupby(case).transform("max")) * 1
    return rows, tastes


MAXDIFF = {"layout": "long", "case": "case", "choice": "best", "worst": "worst", "respondent": "id"}


def test_item_scores_follow_their_formula_whatever_the_base_or_the_layout():
    rows, _ = maxdiff()
    specs = [{"data": MAXDIFF | {"alternative": "item"}, "base": base} for base in ("i0", "i4")]
    specs.append({"data": MAXDIFF, "attributes": {"item": "category(item)"}})
    first, *others = (api.fit(spec, rows) for spec in specs)
    items = first.items.set_index("item").sort_index()
    assert items.shown.tolist() == rows.groupby("item").size().tolist()
    assert items[["best", "worst"]].equals(rows.groupby("item")[["best", "worst"]].sum())
    utilities = np.append(0, first.coefficients.estimate)
    chances = 1 / (1 + 3 * np.exp(utilities.mean() - utilities))
    assert items.score.to_numpy() == approx(100 * chances / chances.sum())
    for other in others:
        pd.testing.assert_frame_equal(other.items, first.items, rtol=1e-3)


def test_each_persons_item_scores_follow_their_tastes_whatever_the_base():
    rows, tastes = maxdiff()
    models = {"m": {"utility": "linear", "random": "normal", "correlated": True}}
    spec = {"data": MAXDIFF | {"alternative": "item"}, "models": models}
    results = [api.fit(spec | {"base": base}, rows, people=True, jobs=1) for base in ("i0", "i4")]
    first, second = (result.person_items.score.to_numpy().reshape(60, 6) for result in results)
    assert first.sum(axis=1) == approx(100)
    assert np.abs(first - second).mean() < 0.4
    centred = tastes - tastes.mean(axis=1, keepdims=True)
    assert np.corrcoef(first.ravel(), centred.ravel())[0, 1] > 0.8
    assert results[0].person_items.best.sum() == 60 * 8
    assert "items, given the choices" in results[0].render(table="person_items")
