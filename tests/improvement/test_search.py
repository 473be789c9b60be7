"""The search, on simulated truths."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlogit_cli import api
from nnlogit_cli.analysis.estimability import left_out_terms
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.specification_search import fit as search_fit
from nnlogit_cli.estimation.specification_search.candidates.catalogue import entry_of
from nnlogit_cli.estimation.specification_search.candidates.shapes import Sample, Shapes, roundest
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Variable, is_line
from nnlogit_cli.models.parameters import SCALE_BOUNDS
from tests.helpers import GIVEWAY, TRAVELMODE, by_name, long_trips, trips, trips_spec

SIGNS = {"time": "negative", "cost": "negative"}
BUS = np.array([[0], [1], [0], [0]])


def improved(data, model=(), **keys):
    """The model's record, and its fit."""
    models = {"linear": keys.pop("start", {"utility": "linear"})}
    models["improved"] = {"utility": "improved", **dict(model)}
    spec = trips_spec(keys.pop("columns", None), **{"signs": SIGNS, "models": models} | keys)
    result = api.fit(spec, data, models=["improved"], jobs=1)
    return result.record["models"][0], result.fitted


def estimates(model):
    return {c["name"]: c["estimate"] for c in model["coefficients"]}


@pytest.mark.parametrize(
    ("truth", "wanted"),
    [
        (lambda t, c, i, p: -2 * np.log(t) - 0.5 * c, {"log(time)": -2}),
        (lambda t, c, i, p: -t - 0.5 * c - 2 * np.maximum(c - 2, 0), {"max(cost - 2, 0)": -2}),
        (lambda t, c, i, p: -t - (0.5 + BUS) * c + 1.5 * BUS, {"cost[b]": -1.5}),
        (lambda t, c, i, p: -t * (0.5 + (i > 0)) - 0.5 * c, {"time * (income > 0)": -1}),
    ],
    ids=["log", "knot", "own slope", "interaction"],
)
def test_a_planted_term_is_recovered(truth, wanted):
    model, _ = improved(trips(6000, utility=truth))
    assert {name: estimates(model).get(name) for name in wanted} == pytest.approx(wanted, rel=0.2)
    assert model["parameters"] <= 9


def test_a_taste_by_segment_is_found_for_an_attribute_of_the_alternative_alone():
    sizes = np.c_[[1, 3, 2, 5]]
    data = trips(4000, utility=lambda t, c, i, p: -t - 0.5 * c + sizes * (0.2 + 0.5 * (i > 0)))
    size = dict(zip("abcd", sizes.ravel().tolist(), strict=True))
    attributes = {"time": "time_{alt}", "cost": "cost_{alt}", "size": size}
    start = {"utility": "linear", "constants": False, "drop": ["rich"]}
    model, _ = improved(
        data, start=start, attributes=attributes, characteristics={"rich": "income > 0"}
    )
    assert estimates(model)["size * rich"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("seed", range(3))
def test_likings_of_single_people_call_for_no_constants(seed):
    likings = 1.5 * np.random.default_rng(seed).normal(size=(4, 200))
    data = trips(4000, seed, repeats=20, utility=lambda t, c, i, p: likings[:, p] - t - c)
    start = {"utility": "linear", "constants": False}
    model, _ = improved(data, start=start, characteristics={}, columns={"respondent": "person"})
    assert estimates(model).keys() == {"time", "cost"}


def test_a_planted_nest_is_recovered():
    data, random = trips(8000), np.random.default_rng(1)
    v = np.array([-data[f"time_{m}"] - 0.5 * data[f"cost_{m}"] for m in "abcd"])
    v[3, data.has_d == 0] = -np.inf
    inclusive = np.logaddexp(*v[1:3] / 0.4)
    v[1:3] = v[1:3] / 0.4 - 0.6 * inclusive
    data["mode"] = np.take(list("abcd"), (v + random.gumbel(size=v.shape)).argmax(axis=0))
    assert estimates(improved(data)[0])["lambda[b_c]"] == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize("seed", range(4))
def test_a_right_model_is_left_alone_however_often_its_cases_are_repeated(seed):
    data = trips(500, seed)
    data = data.loc[data.index.repeat(5)].reset_index(drop=True)
    spec = trips_spec({"respondent": "person"}, signs=SIGNS)
    linear, model = api.fit(spec, data, models=["linear", "improved"], jobs=1).record["models"]
    assert estimates(model) == estimates(linear)


@pytest.mark.parametrize(("cases", "share"), [(700, 1), (2000, 0.1)])
def test_a_count_is_as_many_rows(cases, share):
    data = trips(cases, utility=lambda t, c, i, p: -4 * np.log(t) - 0.5 * c)
    data["n"] = np.where(data.person < share * cases, 3, 1)
    counted, _ = improved(data, columns={"count": "n"})
    repeated, _ = improved(data.loc[data.index.repeat(data.n)])
    assert "time" not in estimates(counted)
    assert estimates(counted) == pytest.approx(estimates(repeated), rel=1e-5)


def test_a_box_cox_curve_is_recovered_from_a_long_tail():
    model, _ = improved(long_trips(12_000, lambda minutes: -10 * minutes / (minutes + 50)))
    assert estimates(model)["boxcox(1 + time / 50, -1)"] == pytest.approx(-10, rel=0.1)


def test_a_quotient_is_recovered_and_takes_the_place_of_its_line():
    model, _ = improved(
        trips(6000, 1, utility=lambda t, c, i, p: -t - 2 * c / np.exp(i / 2)),
        characteristics={"pay": "exp(income / 2)"},
    )
    of_cost = {name: value for name, value in estimates(model).items() if "cost" in name}
    assert of_cost == {"cost / pay": pytest.approx(-2, rel=0.1)}


def test_time_that_matters_more_past_a_threshold_is_recovered_from_a_long_tail():
    model, _ = improved(
        long_trips(6000, lambda minutes: -0.02 * np.maximum(minutes, 50) - 0.01 * minutes)
    )
    found = estimates(model)
    early, late = (
        sum(v for n, v in found.items() if n.startswith(("time", f"{side}(time")))
        for side in ("min", "max")
    )
    assert (early, late) == pytest.approx((-0.01, -0.03), abs=0.007)


def test_no_slope_from_the_top_of_the_data_is_carried_along_a_long_tail():
    minutes = np.random.default_rng(0).lognormal(4, 0.7, 5000)
    sample = Sample(minutes, np.ones(5000))
    factors = list(Shapes(Variable("attribute", 0), -1, [sample]).factors(by_alternative=False))
    assert {"above", "below", "boxcox"} <= {factor.form for factor in factors}
    rising = [factor.at for factor in factors if factor.form in ("above", "square")]
    assert 0 < min(rising) <= max(rising) <= np.median(minutes)


def test_an_effect_that_levels_off_keeps_an_estimated_slope():
    data = trips(6000, utility=lambda t, c, i, p: -t - 2 * np.minimum(c, 2) + 0.1 * c)
    model, _ = improved(data)
    assert not any(c["fixed"] for c in model["coefficients"])
    assert [name for name in estimates(model) if "cost" in name] == ["log(cost)"]


def wavy(time, cost, income, person):
    return -2 * time - np.sin(4 * time) / 2 - cost + BUS * np.sin(3 * income) - time * cost / 2


@settings(max_examples=3)
@given(st.integers(0, 1000))
def test_a_utility_has_one_curve_or_knot_in_a_variable(seed):
    fit = improved(trips(6000, seed, utility=wavy))[1].fits["improved"]
    shapes = Counter(
        (term.variables, j)
        for term in fit.model.utility.terms
        if len(term.product) == 1 and not (term.product[0].is_step or is_line(term.product))
        for j in term.alternatives
    )
    assert set(shapes.values()) == {1}


def test_a_clear_sign_is_kept_with_no_signs_in_the_spec_and_it_says_so():
    data = trips(6000, utility=lambda t, c, i, p: -t + 1.5 * (c - 2.3) ** 2)
    kept, fitted = improved(data, signs={})
    fit, cases = fitted.fits["improved"], fitted.study.dataset.data
    dearer = replace(cases, x=cases.x + np.array([0, 0.01])[:, None, None])
    utilities = [fit.model.mean_utilities(fit.theta, each) for each in (cases, dearer)]
    assert (utilities[1] < utilities[0]).all()
    assert "time negative and cost negative" in " ".join(kept["notes"])
    free, _ = improved(data, {"keep_signs": False}, signs={})
    assert free["log_likelihood"] > kept["log_likelihood"] + 20


def test_the_search_ends_though_a_term_that_must_go_has_an_equivalent(monkeypatch):
    """Once `club[b]` is taken out, the same for a, c and d together could come back for ever."""
    exact_fit, refusals = search_fit.exact_fit, []

    def refusing_club(space, specification, start, request):
        own = tuple(t for t in specification.terms if t.name(space.data) == "club[b]")
        refusals.extend(own)
        assert len(refusals) < 20
        return exact_fit(space, specification, start, request)[0], own

    monkeypatch.setattr(search_fit, "exact_fit", refusing_club)
    data = trips(3000, utility=lambda t, c, i, p: -4 * np.log(t) - c + 2 * BUS * (i > 0))
    model, _ = improved(data, characteristics={"club": "income > 0"})
    assert len(refusals) > 1
    assert "club[b]" not in estimates(model)


def test_all_the_levels_that_have_no_term_are_named_as_the_reference():
    data = trips(3000, utility=lambda t, c, i, p: -4 * np.log(t) - c + 2 * BUS * (p % 10 == 0))
    data["job"] = np.take(["farm", *["shop"] * 3, *["mill"] * 6], data.person % 10)
    model, _ = improved(data, characteristics={"job": "category(job)"})
    levels = {name[4:8] for name in estimates(model) if name.startswith("job=")}
    references = {r["level"]: r["depends_on_sample"] for r in model["references"]}
    assert references == dict.fromkeys({"shop", "mill", "farm"} - levels, False)


def rising(time, cost, income, person):
    """Cost acts the wrong way in some stretches, segments and alternatives."""
    return -time - np.sin(2.5 * cost) + 0.8 * cost * (income > 0.5) + 1.2 * cost * BUS - 2 * BUS


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_signs_hold_strictly_far_beyond_the_data(seed):
    start = {"utility": "linear", "specific": ["cost"]}
    model, fitted = improved(trips(2500, seed, utility=rising), start=start)
    fit, data, random = fitted.fits["improved"], fitted.study.dataset.data, np.random.default_rng(0)
    wild = replace(
        data,
        x=random.lognormal(0, 3, data.x.shape),
        z=random.standard_cauchy(data.z.shape),
    )
    before = fit.model.mean_utilities(fit.theta, wild)
    for a, row in enumerate(np.eye(2)[..., None, None]):
        after = fit.model.mean_utilities(fit.theta, replace(wild, x=wild.x * (1 + 0.01 * row)))
        left_out = [
            j for t in left_out_terms(fit) if t.attribute_rows == [a] for j in t.alternatives
        ]
        assert np.delete(after < before, left_out, axis=0).all()
        assert (after == before)[left_out].all()
    assert model["sign_violations"] == 0


def test_the_order_of_rows_and_the_base_change_no_fit():
    data = trips(2500, utility=rising)
    first, _ = improved(data)
    second, _ = improved(data.sample(frac=1, random_state=0), base="c")
    assert second["log_likelihood"] == pytest.approx(first["log_likelihood"], abs=1e-6)
    assert "asc[c]" not in estimates(second)


def test_what_the_start_fixes_or_nests_stays():
    start = {"utility": "linear", "fixed": {"cost": -0.5}, "nests": {"n": ["a", "b"]}}
    model, _ = improved(trips(3000, utility=lambda t, c, i, p: -3 * np.log(t) - c), start=start)
    listed = by_name(model["coefficients"])
    assert (listed["cost"]["estimate"], listed["cost"]["fixed"]) == (-0.5, True)
    assert {"lambda[n]", "log(time)"} <= listed.keys()
    assert [name for name in listed if "cost" in name] == ["cost"]


def test_a_lambda_that_runs_away_under_the_new_terms_keeps_its_value(monkeypatch):
    """It happens in about 1 of 100 small samples, so here the first search is made to end so."""
    exact_fit = search_fit.exact_fit

    def running_away(space, *others):
        fit, separated = exact_fit(space, *others)
        if not space.fixed_lambdas:
            fit = replace(fit, theta=np.append(fit.theta[:-1], SCALE_BOUNDS[1]), problem="ran away")
        return fit, separated

    monkeypatch.setattr(search_fit, "exact_fit", running_away)
    data = trips(2000, utility=lambda t, c, i, p: -4 * np.log(t) - c)
    start = {"utility": "linear", "nests": {"n": ["a", "b"]}}
    [before] = api.fit(trips_spec(models={"m": start}), data, jobs=1).record["models"]
    model, _ = improved(data, start=start)
    assert "log(time)" in estimates(model)
    assert estimates(model)["lambda[n]"] == pytest.approx(estimates(before)["lambda[n]"])
    assert "lambda[n] has no finite estimate" in " ".join(model["notes"])


def test_terms_gives_a_smaller_or_a_larger_model():
    data = trips(6000, utility=wavy)
    small, chosen, large = (improved(data, {"terms": n})[0]["parameters"] for n in (5, None, 40))
    assert small == 5 < chosen < large <= 40
    with pytest.raises(InputError, match="a limit of 2 terms is too low"):
        improved(data, {"terms": 2})


def test_no_term_separates_the_choices():
    """TravelMode's waiting times give the choice away."""
    [model] = api.fit(TRAVELMODE, models=["improved"], jobs=1).record["models"]
    assert max(abs(c["se"] or 0) for c in model["coefficients"]) < 100


def test_the_hump_of_the_give_way_truth_is_found_in_every_fold():
    result = api.compare(GIVEWAY, models=["linear", "improved"], jobs=1).record
    [step] = result["steps"]
    assert step["sentence"] == "where acceleration is near 0, give_way gains"
    assert step["found_in_folds"] == 1
    assert result["verdict"]["best"] == "improved"


def test_held_out_choices_do_not_reach_the_search():
    data = trips(3000, utility=rising)
    other = data.assign(mode=data["mode"].where(data.person < 2000, "a"))
    fits = [improved(d, split={"test": "person >= 2000"})[0] for d in (data, other)]
    assert estimates(fits[0]) == estimates(fits[1])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"start": "lineal"}, "Did you mean linear"),
        ({"start": "improved"}, "cannot start from improved"),
        ({"random": {"time": "normal"}}, "fixed tastes"),
    ],
)
def test_a_start_that_will_not_do_is_refused(model, words):
    with pytest.raises(InputError, match=words):
        improved(trips(), model)


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e3))
def test_a_round_knot_stays_within_its_slack(value, slack):
    assert abs(roundest(value, slack) - value) <= slack * (1 + 1e-6)
    assert roundest(57.3, 4) == 60


def test_a_nest_whose_exact_lambda_is_near_0_is_not_kept():
    """Rough fits put the lambda of the ground modes above 0.1, and the exact one at 0.06."""
    [model] = api.fit(TRAVELMODE, models=["improved"], jobs=1).record["models"]
    assert all(value > 0.1 for name, value in estimates(model).items() if "lambda" in name)


def test_a_hump_is_allowed_where_a_few_respondents_make_many_choices():
    data = trips(3000, repeats=100, utility=lambda t, c, i, p: -t - c + 3 * BUS * np.exp(-(i**2)))
    data["site"] = np.arange(len(data)) % 30
    cases = api.fit(trips_spec({"respondent": "site"}), data, jobs=1).fitted.study.dataset.data
    income = Variable("characteristic", 0)
    space = SearchSpace(cases, {income: entry_of(cases, income, 0, by_alternative=True)})
    assert space.rules.allow((), (ProductTerm((Factor(income, "hump", 0, 1),), (1,)),))


@pytest.mark.parametrize(
    ("factor", "alternative", "is_allowed"),
    [
        (("hump", 0, 0.5), 0, True),
        (("hump", 0, 0.5), 3, False),  # few choose it near the top
        (("hump", -2, 1.5), 0, False),  # the data have only one of its sides
        (("above", 0), 0, True),
        (("above", 2.5), 0, False),
    ],
)
def test_a_hump_or_a_knot_needs_many_people(factor, alternative, is_allowed):
    frame = trips(2000, utility=lambda t, c, i, p: -t - c - np.c_[[0, 0, 0, 2.5]])
    data = api.fit(trips_spec(), frame, jobs=1).fitted.study.dataset.data
    income = Variable("characteristic", 0)
    space = SearchSpace(data, {income: entry_of(data, income, 0, by_alternative=True)})
    term = ProductTerm((Factor(income, *factor),), (alternative,))
    assert space.rules.allow((), (term,)) == is_allowed
