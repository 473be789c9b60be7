"""A new alternative's constant, availability and nest, and its range, against closed forms."""

import numpy as np
import pytest
import yaml
from pytest import approx
from scipy.special import logsumexp, softmax

from nnlogit_cli import api
from tests.analysis.by_hand import KINDS, estimates, lengthen, long_spec, nested, utilities
from tests.data.shops import PLAIN, shop, shop_spec
from tests.helpers import trips, trips_spec

FRAME = trips(300)
LINEAR = {"utility": "linear"}
FASTER = {"like": "b", "set": {"time_b": "time_b * 0.8"}}
SPENDING = {"spent": "cost_{alt}"}


def fit_of(model=LINEAR, frame=FRAME, **keys):
    return api.fit(trips_spec(models={"m": model}, **keys), frame, jobs=1)


def forecast(fit, remove=(), **added):
    return api.scenario(fit, scenarios={"s": {"add": added, "remove": remove}}, totals=SPENDING)


def with_faster(b):
    """V of the four modes, and then of `FASTER`."""
    v = utilities(b, FRAME)
    return np.column_stack([v, v[:, 1] - 0.2 * b["time"] * FRAME.time_b])


def assert_exact_copy_changes_nothing(result, original):
    shares = result.scenarios.set_index("alternative")
    pair = [original, "e"]
    assert shares.substitute_share[pair].tolist() == approx([shares.base_share[original] / 2] * 2)
    assert shares.substitute_change.drop(pair).to_numpy() == approx(0, abs=1e-12)
    assert shares.share[pair].sum() > shares.base_share[original]
    [welfare] = result.record["welfare"]
    for name in ("logsum_change", "surplus_change"):
        assert welfare[f"substitute_{name}"] == (None if welfare[name] is None else 0)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if "ann" not in kind])
def test_an_exact_copy_as_a_perfect_substitute_changes_nothing_in_any_model(every_kind, kind):
    scenarios = {"s": {"add": {"e": {"like": "b"}}}}
    result = api.scenario(every_kind[1], scenarios=scenarios, totals=SPENDING, models=[kind])
    assert_exact_copy_changes_nothing(result, "b")
    assert result.totals.substitute_change.item() == approx(0, abs=1e-9)


LOG_COST = {
    "utility": "formula",
    "parameters": "p, q",
    "fixed": {"q": -3},
    "utilities": "p * time + q * log(cost)",
}
CROSSED = LINEAR | {
    "cross_nested": True,
    "nests": {"x": ["a", "b"], "y": ["b", "c"]},
    "fixed": {"lambda[x]": 0.7, "lambda[y]": 0.7, "alpha[b,x]": 0.4},
}
NESTED = LINEAR | {"nests": {"x": ["a", "b"]}, "fixed": {"lambda[x]": 0.7}}
UNSCALED = NESTED | {"normalisation": "unscaled", "specific": ["time", "cost"]}


@pytest.mark.parametrize(
    "model", [LOG_COST, CROSSED, UNSCALED, {"utility": "improved"}, {"utility": "flexible"}]
)
def test_the_same_holds_in_other_models_that_are_saved(model, tmp_path):
    fit_of(model, signs={"cost": "negative"}).save(tmp_path / "fit.json")
    result = api.scenario(tmp_path / "fit.json", FRAME, {"s": {"add": {"e": {"like": "b"}}}})
    assert_exact_copy_changes_nothing(result, "b")


@pytest.mark.parametrize("partner", [1, 3])
def test_a_nest_is_the_nested_logit_by_hand(partner):
    fit = fit_of()
    nest = {"with": "abcd"[partner], "lambda": 0.4}
    result = forecast(fit, e=FASTER | {"constant": -0.3, "available": "income > 0", "nest": nest})
    b = estimates(fit, "m")
    v = with_faster(b)
    v[:, 4] = np.where(FRAME.income > 0, v[:, 4] - 0.3, -np.inf)
    p, logsum = nested(v.clip(-200), [partner, 4], 0.4)
    assert result.scenarios.share.tolist() == approx(p.mean(axis=0))
    costs = FRAME[[f"cost_{mode}" for mode in "abcdb"]].to_numpy()
    assert result.totals.total.item() == approx((p * costs).sum())
    gain = (logsum - logsumexp(v[:, :4], axis=1)).mean()
    assert result.welfare.surplus_change.item() == approx(gain / -b["cost"])
    assert (result.scenarios.share_low < result.scenarios.share).all()
    assert "ranges" not in result.record and "substitute_share" not in result.scenarios


def test_a_perfect_substitute_is_the_better_of_the_two():
    fit = fit_of()
    result = forecast(fit, e=FASTER | {"constant": -0.3})
    b = estimates(fit, "m")
    v = with_faster(b) - [0, 0, 0, 0, 0.3]
    assert result.scenarios.share.tolist() == approx(softmax(v, axis=1).mean(axis=0))
    before = logsumexp(v[:, :4], axis=1)
    is_better = v[:, 4] > v[:, 1]
    assert 0.2 < is_better.mean() < 0.8
    v[is_better, 1] = v[~is_better, 4] = -np.inf
    assert result.scenarios.substitute_share.tolist() == approx(softmax(v, axis=1).mean(axis=0))
    gain = (logsumexp(v, axis=1) - before).mean()
    assert result.welfare.substitute_surplus_change.item() == approx(gain / -b["cost"])


def test_a_cheaper_perfect_substitute_is_worth_as_much_as_a_cut_in_the_price():
    cheaper = {"cost_b": "cost_b * 0.7"}
    scenarios = {"cut": {"set": cheaper}, "new": {"add": {"e": {"like": "b", "set": cheaper}}}}
    welfare = api.scenario(fit_of(LOG_COST), scenarios=scenarios).welfare
    assert set(welfare.surplus_method) == {"area under demand"}
    assert welfare.substitute_surplus_change[1] == approx(welfare.surplus_change[0], rel=2e-3)


@pytest.mark.parametrize(
    ("model", "lambda_"), [(LINEAR, 1), (NESTED, 0.7), (CROSSED, 0.7), (UNSCALED, 1)]
)
def test_a_nest_with_the_lambda_of_the_one_above_adds_nothing(model, lambda_):
    fit = fit_of(model)
    plain, paired = (forecast(fit, e=FASTER | keys) for keys in ({}, {"nest": {"lambda": lambda_}}))
    assert paired.scenarios.share.tolist() == approx(plain.scenarios.share.tolist())
    assert paired.scenarios.share_low.tolist() == approx(plain.scenarios.share_low.tolist(), 1e-5)
    assert paired.welfare.surplus_change.item() == approx(plain.welfare.surplus_change.item())


def test_both_normalisations_agree_on_a_partner_in_another_branch():
    added = {"like": "b", "nest": {"with": "c", "lambda": 0.5}}
    models = UNSCALED, UNSCALED | {"normalisation": "rum"}
    unscaled, scaled = (forecast(fit_of(model), e=added) for model in models)
    assert unscaled.scenarios.share.tolist() == approx(scaled.scenarios.share.tolist(), 1e-4)
    assert unscaled.welfare.surplus_change[0] == approx(scaled.welfare.surplus_change[0], 1e-3)


@pytest.mark.parametrize("model", [NESTED, CROSSED])
def test_a_lambda_above_the_models_own_gives_no_surplus(model):
    [welfare] = forecast(fit_of(model), e=FASTER | {"nest": {"lambda": 0.9}}).record["welfare"]
    assert welfare["surplus_change"] is None and welfare["logsum_change"] is None
    assert "above that of the model's nest that holds b (0.700)" in welfare["no_surplus"]


@pytest.mark.parametrize("remove", [[], ["b"]])
def test_several_with_one_partner_make_one_nest(remove):
    fit = fit_of()
    nest = {"nest": {"lambda": 0.5}}
    result = forecast(fit, remove, e=FASTER | nest, f={"like": "b"} | nest)
    v = with_faster(estimates(fit, "m"))
    v = np.column_stack([v, v[:, 1]])
    v[:, 1] -= 200 * len(remove)
    assert result.scenarios.share.tolist() == approx(nested(v, [1, 4, 5], 0.5)[0].mean(axis=0))


def test_three_exact_copies_share_equally_and_a_replacement_has_no_range():
    fit = fit_of()
    shares = forecast(fit, e={"like": "b"}, f={"like": "b"}).scenarios
    assert shares.substitute_share[[1, 4, 5]].tolist() == approx([shares.base_share[1] / 3] * 3)
    assert "ranges" not in forecast(fit, ["b"], e=FASTER).record


@pytest.mark.parametrize("keys", [{}, {"nest": {"with": "i8", "lambda": 0.5}, "available": "big"}])
def test_alternatives_in_slots_agree_with_rows_of_their_own(keys):
    added = {"new": {"like": "i7", "set": {"price": "price - 1"}} | keys}
    figures = []
    for more in ({}, {"unused": PLAIN | {"specific": ["price"]}}):
        spec = shop_spec({"alternative": "item"}, models={"m": PLAIN} | more)
        result = api.scenario(spec, shop(items=32), {"s": {"add": added}}, models=["m"])
        figures.append(result.scenarios.set_index("alternative").sort_index().filter(like="share"))
    np.testing.assert_allclose(*figures, rtol=1e-3, atol=1e-8)


def test_its_own_availability_may_go_beyond_the_originals_where_there_are_values():
    everywhere = {"like": "d", "available": 1}
    fit = fit_of()
    v = utilities(estimates(fit, "m"), FRAME.assign(has_d=1))
    v = np.column_stack([v[:, :3], np.where(FRAME.has_d, v[:, 3], -np.inf), v[:, 3]])
    assert forecast(fit, e=everywhere).scenarios.share.tolist() == approx(softmax(v, 1).mean(0))
    for filler, message in ((0, "has only 0 for time_d"), (np.nan, "time_d is missing")):
        gaps = fit_of(frame=FRAME.assign(time_d=FRAME.time_d.where(FRAME.has_d == 1, filler)))
        with pytest.raises(api.InputError, match=message):
            forecast(gaps, e=everywhere)
        assert forecast(gaps, e=everywhere | {"set": {"time_d": 2}}).scenarios.share[4] > 0


def test_in_long_data_it_is_offered_only_where_the_original_has_a_row():
    rule = {"like": "d", "available": "income > 0"}
    wide = forecast(fit_of(), e=rule | {"available": "income > 0 and has_d"})
    long = api.scenario(long_spec(), lengthen(FRAME), {"s": {"add": {"e": rule}}})
    assert long.scenarios.share.tolist() == approx(wide.scenarios.share.tolist())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"nest": {"with": "bb", "lambda": 0.5}}, r"add\.e\.nest\.with: .*bb"),
        ({"nest": {"with": "b"}}, r"add\.e\.nest\.lambda"),
        ({"nest": {"lambda": 1.5}}, r"add\.e\.nest\.lambda"),
        ({"available": "incme > 0"}, r"add\.e\.available: .*no column incme"),
        ({"available": "income"}, "not 1 or 0"),
    ],
)
def test_faults_are_named_at_their_keys(keys, message):
    with pytest.raises(api.InputError, match=message):
        api.scenario(trips_spec(), FRAME, {"s": {"add": {"e": {"like": "b"} | keys}}})


def test_the_tables_the_report_and_a_saved_fit_have_the_range(nnlogit, tmp_path):
    FRAME.to_csv("trips.csv")
    swept = {"like": "b", "set": {"cost_b": "cost_b * factor"}}
    scenarios = {
        "launch": {"add": {"e": FASTER}},
        "paired": {"add": {"e": FASTER | {"nest": {"with": "a", "lambda": 0.5}}}},
        "fares": {"add": {"e": swept}, "sweep": {"factor": {"from": 0.5, "to": 1.5, "steps": 2}}},
    }
    spec = trips_spec({"path": "trips.csv"}, scenarios=scenarios, totals=SPENDING)
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    nnlogit("fit", "spec.yaml", "--save", "fit.json")
    record = nnlogit("scenario", "fit.json", "--format", "json").json
    assert set(record["ranges"]) == {"launch", "fares"}
    text = nnlogit("scenario", "fit.json", "--table", "ranges", "--by", "has_d").out
    nnlogit("report", "spec.yaml", "--folds", 0, "-o", "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for row in record["scenarios"]:
        if row["scenario"] != "paired":
            assert all(f"{row['substitute_share']:.2%}" in shown for shown in (text, page))
    assert "how close a substitute e is for b" in page
    assert "in a nest with a whose lambda is 0.5" in page


def test_each_latent_class_has_the_nest_at_its_own_coefficients():
    def utility(time, cost, income, person):
        return -np.where(person % 2, 2.5, 0.3) * time - 0.5 * cost

    frame = trips(800, repeats=8, utility=utility)
    model = LINEAR | {"classes": 2, "constants": False, "drop": ["income"]}
    fit = api.fit(trips_spec({"respondent": "person"}, models={"m": model}), frame, jobs=1)
    assert_exact_copy_changes_nothing(forecast(fit, e={"like": "b"}), "b")
    b = estimates(fit, "m")
    second = softmax([0, b["membership[class 2]"]])[1]
    expected = 0
    for c, share in ((1, 1 - second), (2, second)):
        v = utilities({name: b[f"{name}[class {c}]"] for name in ("time", "cost")}, frame)
        expected += share * nested(np.column_stack([v, v[:, 1]]), [1, 4], 0.5)[0].mean(axis=0)
    found = forecast(fit, e={"like": "b", "nest": {"lambda": 0.5}})
    assert found.scenarios.share.tolist() == approx(expected)
