"""One data set gives one fit in every shape, and each refusal's advice leads to that fit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlogit_cli import api
from nnlogit_cli.data.layout.codes import NONE, SEVERAL, matched
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.reading.typed import from_frame
from tests.data.shops import PLAIN, estimates, shop, shop_spec, softmax

MARKETS = shop(cases=24, items=3, width=3, narrowest=3).drop(columns="took")
MARKETS["buyers"] = np.random.default_rng(1).poisson(30 * np.exp(0.7 * MARKETS.big - MARKETS.price))
MARKETS = MARKETS[MARKETS.groupby("case").buyers.transform("sum") > 0]
ITEMS = ["i0", "i1", "i2"]


def one_by_one(markets):
    """A case for each buyer."""
    buyers = markets.loc[markets.index.repeat(markets.buyers), ["case", "item"]]
    buyers = buyers.rename(columns={"item": "pick"}).assign(buyer=range(len(buyers)))
    rows = buyers.merge(markets, on="case").rename(columns={"case": "market", "buyer": "case"})
    took = (rows.pick == rows.item).astype(int)
    return rows.assign(took=took, person=rows.case // 4, task=rows.case % 4)


LONG = one_by_one(MARKETS)
WIDE = LONG.pivot(index=["case", "pick"], columns="item", values=["price", "big"])
WIDE = WIDE.set_axis(["_".join(pair) for pair in WIDE.columns], axis=1).reset_index()
WIDE_SPEC = {
    "data": {"choice": "pick"},
    "alternatives": ITEMS,
    "attributes": {"price": "price_{alt}", "big": "big_{alt}"},
    "models": {"m": PLAIN},
}
COUNTED = {"choice": None, "counts": "buyers"}
SHAPES = {
    "listed": (shop_spec({"alternative": "item"}, alternatives=ITEMS), LONG),
    "from the file": (shop_spec({"alternative": "item"}), LONG),
    "unlabelled": (shop_spec(), LONG.sample(frac=1, random_state=0)),
    "ids that never repeat": (
        shop_spec({"alternative": "id"}, models={"m": {"utility": "linear"}}),
        LONG.assign(id=range(len(LONG))),
    ),
    "counts": (shop_spec(COUNTED | {"alternative": "item"}), MARKETS),
    "unlabelled counts": (shop_spec(COUNTED), MARKETS),
    "two case columns": (shop_spec({"case": ["person", "task"]}), LONG),
    "tasks start again": (shop_spec({"case": "task", "respondent": "person"}), LONG),
    "wide tasks start again": (
        WIDE_SPEC | {"data": {"choice": "pick", "case": "task", "respondent": "person"}},
        WIDE.assign(person=WIDE.case // 4, task=WIDE.case % 4),
    ),
    "far from 0, with no constants to centre on": (
        shop_spec(models={"m": {"utility": "linear"}}),
        LONG.assign(price=LONG.price + 1000),
    ),
}
EXPECTED = api.fit(WIDE_SPEC, WIDE)


def refusal(spec, rows, command=api.fit):
    with pytest.raises((InputError, EstimationError)) as caught:
        command(spec, rows)
    return str(caught.value)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_fit(shape):
    result = api.fit(*SHAPES[shape])
    assert estimates(result) == pytest.approx(estimates(EXPECTED), rel=1e-7)
    assert result.models.n[0] == len(WIDE)
    columns = ["se_classic", "se_robust"]
    np.testing.assert_allclose(result.coefficients[columns], EXPECTED.coefficients[columns], 1e-6)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_saved_fit_knows_its_data_and_predicts_each_row_once(shape, tmp_path):
    spec, rows = SHAPES[shape]
    api.fit(spec, rows).save(tmp_path / "fit.json")
    assert not api.check(tmp_path / "fit.json", rows).record["problems"]
    p = api.predict(tmp_path / "fit.json", rows).predictions
    assert len(p) == len(rows) * (3 if "wide" in shape else 1)
    np.testing.assert_allclose(p.groupby("case", observed=True).probability.sum(), 1)


@pytest.mark.parametrize("has_table", [False, True])
def test_joined_files_give_that_fit_too(has_table, tmp_path):
    offers, items = tmp_path / "offers.csv", tmp_path / "items.csv"
    MARKETS.rename(columns={"case": "market"})[["market", "item", "price", "big"]].to_csv(
        offers, index=False
    )
    pd.DataFrame({"item": ITEMS}).to_csv(items, index=False)
    data = {"join": [{"path": str(offers), "by": ["market", "item"]}]}
    rows = LONG[["case", "market", "item", "took"]]
    if has_table:
        data |= {
            "layout": "wide",
            "choice": "pick",
            "alternatives": {"path": str(items), "code": "item"},
        }
        rows = LONG[["case", "market", "pick"]].drop_duplicates()
    assert estimates(api.fit(shop_spec(data), rows)) == pytest.approx(estimates(EXPECTED), rel=1e-7)


def test_a_characteristic_with_no_coefficient_is_noted():
    result = api.fit(shop_spec(characteristics={"income": "income"}), LONG)
    assert "no coefficient for income" in result.render()


def test_rankings_of_unlabelled_rows():
    rows = shop(items=4, width=4, narrowest=4)
    rows["rank"] = (rows.price - 2 * rows.took).groupby(rows.case).rank(method="first")
    data = {"choice": None, "ranks": "rank"}
    named, bare = (api.fit(shop_spec(data | more), rows) for more in ({"alternative": "item"}, {}))
    assert estimates(bare) == pytest.approx(estimates(named))


def test_counts_with_constants_and_folds_are_those_of_the_buyers():
    models = {"m": {"utility": "linear"}}
    counted = api.fit(shop_spec(COUNTED | {"alternative": "item"}, models=models), MARKETS, folds=3)
    single = api.fit(WIDE_SPEC | {"models": models}, WIDE)
    assert estimates(counted) == pytest.approx(estimates(single))
    assert counted.models.held_out_n[0] == len(WIDE)


def test_a_forecast_weights_markets_by_their_counts():
    spec = shop_spec(COUNTED | {"alternative": "item"})
    fit = api.fit(spec, MARKETS)
    own, new = api.elasticities(spec, MARKETS), api.elasticities(fit, MARKETS[::-1])
    np.testing.assert_allclose(new.elasticities.elasticity, own.elasticities.elasticity, 1e-6)


def test_counts_named_as_the_choice_are_pointed_to_their_key():
    assert "data.counts" in refusal(shop_spec({"choice": "buyers"}), MARKETS)


@pytest.mark.parametrize(
    ("cell", "words"), [(0.4, "whole number"), (-1, "whole number"), (np.nan, "Write 0")]
)
def test_a_faulty_count_is_refused(cell, words):
    rows = MARKETS.assign(buyers=[cell, *MARKETS.buyers[1:]])
    assert words in refusal(shop_spec(COUNTED), rows)


@pytest.mark.parametrize("data", [{}, {"alternative": "item"}])
def test_tasks_with_no_respondent_are_pointed_to_two_columns(data):
    assert "case: [person, task]" in refusal(shop_spec(data | {"case": "task"}), LONG)


def test_one_wrong_respondent_does_not_make_new_cases():
    rows = LONG.assign(person=[999, *LONG.person[1:]])
    assert "differs between the rows" in refusal(shop_spec({"respondent": "person"}), rows)


def test_the_advice_for_a_blank_opt_out_keeps_it():
    rows = shop(items=3, width=3, narrowest=3)
    rows.loc[rows.item == "i0", ["price", "big"]] = np.nan
    assert "opt_out: true" in refusal(shop_spec({"alternative": "item"}), rows)
    listed = shop_spec(
        {"alternative": "item"},
        alternatives={"i0": {"opt_out": True}, "i1": {}, "i2": {}},
        models={"m": {"utility": "linear", "constants": ["i0"]}},
    )
    message = refusal(shop_spec(), rows)
    assert "data.opt_out: missing(price)" in message and "data.keep" not in message
    advised = api.fit(
        shop_spec({"opt_out": "missing(price)"}, models={"m": {"utility": "linear"}}), rows
    )
    assert sorted(estimates(advised).values()) == pytest.approx(
        sorted(estimates(api.fit(listed, rows)).values())
    )


def test_the_advice_for_constants_of_many_alternatives_leads_to_a_fit():
    rows, data = shop(items=200), {"alternative": "item"}
    problems = refusal(shop_spec(data, models={"m": {"utility": "linear"}}), rows)
    assert "constants: false" in problems and problems.count("\n") < 3
    assert estimates(api.fit(shop_spec(data), rows)) == pytest.approx(
        estimates(api.fit(shop_spec(), rows))
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"models": {"m": {"utility": "ann"}}}, "Use monotone or nn1"),
        ({"models": {"m": PLAIN | {"specific": ["price"]}}}, "`specific` needs them"),
        ({"base": "i0"}, "none is i0"),
        ({"attributes": {"price": "price_{alt}"}}, "none is {alt}"),
        ({"scenarios": {"s": {"remove": ["i0"]}}}, "the rows name no alternatives"),
        ({"alternatives": ITEMS}, "remove `alternatives`"),
    ],
)
def test_unlabelled_rows_refuse_what_needs_names(keys, words):
    assert words in refusal(shop_spec(**keys), LONG)


def test_a_name_that_the_file_lacks_is_refused():
    spec = shop_spec({"alternative": "item"}, base="i3")
    assert "there is no alternative i3" in refusal(spec, LONG)


def test_a_misspelt_name_is_not_one_more_alternative():
    rows = LONG.replace({"i0": "ferry"})
    rows.loc[rows.index[rows.item == "ferry"][0], "item"] = "ferry."
    assert "a slip for ferry" in refusal(shop_spec({"alternative": "item"}), rows)
    listed = shop_spec({"alternative": "item"}, alternatives=["ferry", "ferry.", "i1", "i2"])
    assert estimates(api.fit(listed, rows)) == pytest.approx(estimates(EXPECTED))


def test_a_spec_predicts_larger_sets_than_its_own_file_has(tmp_path):
    LONG.to_csv(path := tmp_path / "own.csv", index=False)
    new = shop(cases=3, items=20, width=9, narrowest=6)
    p = api.predict(shop_spec({"path": str(path)}), new).predictions
    assert p.row.tolist() == list(range(1, len(new) + 1))
    np.testing.assert_allclose(p.probability, softmax(new, estimates(EXPECTED)), rtol=1e-6)


def test_a_formula_can_fill_in_the_names_of_the_file():
    formula = {
        "utility": "formula",
        "parameters": ["asc_{alt}", "b"],
        "utilities": "asc_{alt} + b * price",
        "fixed": {"asc_i0": 0},
    }
    linear = {"utility": "linear", "use": ["price"]}
    spec = shop_spec({"alternative": "item"}, models={"f": formula, "m": linear})
    first, second = api.fit(spec, LONG).models.log_likelihood
    assert first == pytest.approx(second)


def test_a_saved_fit_remembers_the_alternatives_of_its_file():
    spec = shop_spec({"alternative": "item"}, models={"m": {"utility": "linear"}})
    fit = api.fit(spec, LONG)
    new = pd.DataFrame({"case": 1, "item": ["i2", "i1"], "price": 2.0, "big": 0})
    found, p = estimates(fit), api.predict(fit, new).predictions.probability
    assert np.log(p[2] / p[1]) == pytest.approx(found["asc[i2]"] - found["asc[i1]"])
    assert "none for i7" in refusal(fit, new.assign(item=["i7", "i1"]), api.predict)


def test_without_constants_it_takes_new_ones():
    fit, new = api.fit(*SHAPES["from the file"]), shop(cases=3, items=20, width=9)
    p = api.predict(fit, new).predictions.astype({"case": int, "alternative": str})
    p = new.merge(p, left_on=["case", "item"], right_on=["case", "alternative"])
    np.testing.assert_allclose(p.probability, softmax(new, estimates(fit)))


_CODES = st.sampled_from(["1", "01", "1.0", "2", "a", "A ", "b", "yes", "no", "0", "NA"])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(_CODES, min_size=1), st.lists(st.lists(_CODES, min_size=1), min_size=1, max_size=3))
def test_codes_match_as_a_comparison_would(cells, codes):
    column = from_frame("", pd.DataFrame({"c": cells}), ["c"]).column("c")
    holds = np.array([np.any([column.equals(code) for code in own], axis=0) for own in codes])
    expected = np.select([holds.sum(0) > 1, holds.any(0)], [SEVERAL, holds.argmax(0)], NONE)
    assert matched(column, codes).tolist() == expected.tolist()
