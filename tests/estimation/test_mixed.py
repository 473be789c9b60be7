from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import logsumexp, ndtr, softmax

from nnlogit_cli import api
from nnlogit_cli.arrays import central_differences
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.mixed import fit as mixed
from nnlogit_cli.estimation.respondents import panel
from nnlogit_cli.estimation.respondents.conditional import respondent_likelihood
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.outcomes import outcome_of
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import by_name, public, swissmetro, trips, trips_spec
from tests.models.building import build

PEOPLE = 500
SPEC = trips_spec({"respondent": "person"}, characteristics={})
RANDOM = np.random.default_rng(7)
NORMALS = RANDOM.normal(size=(2, PEOPLE))


def with_tastes(on_time, on_cost=-0.5, repeats=8):
    on_cost = np.broadcast_to(on_cost, PEOPLE)

    def utility(time, cost, income, person):
        return on_time[person] * time + on_cost[person] * cost

    return trips(len(on_time) * repeats, repeats=repeats, utility=utility)


@pytest.mark.parametrize(
    ("distribution", "tastes", "mean", "sd"),
    [
        ("normal", -1 + 0.8 * NORMALS[0], -1, 0.8),
        ("lognormal", np.exp(-0.2 + 0.6 * NORMALS[0]), -0.2, 0.6),
        ("negative_lognormal", -np.exp(0.1 + 0.5 * NORMALS[0]), 0.1, 0.5),
        ("triangular", RANDOM.triangular(-3, -1, 1, PEOPLE), -1, 2 / np.sqrt(6)),
        ("uniform", RANDOM.uniform(-2.5, 0.5, PEOPLE), -1, 1.5 / np.sqrt(3)),
    ],
)
def test_recovers_each_distribution(distribution, tastes, mean, sd):
    record = fit(SPEC, with_tastes(tastes), random={"time": distribution})
    assert_recovers(record, {"time": mean, "sd[time]": sd, "cost": -0.5})
    assert record["tastes"][0]["mean"] == approx(tastes.mean(), abs=0.12)


def test_recovers_a_correlation():
    frame = with_tastes(-1 + NORMALS[0], -0.5 + 0.6 * NORMALS[0] + 0.8 * NORMALS[1])
    record = fit(SPEC, frame, random={"time": "normal", "cost": "normal"}, correlated=True)
    assert_recovers(record, {"sd[time]": 1, "sd[cost]": 1, "corr[time,cost]": 0.6})


def test_zero_spread_gives_the_plain_logit():
    frame = trips(300, repeats=4).assign(w=1 + np.arange(300) % 5)
    spec = trips_spec({"respondent": "person", "weight": "w"})
    plain, mixed = (
        fit(spec, frame),
        fit(spec, frame, random={"time": "normal"}, fixed={"sd[time]": 0}),
    )
    assert mixed["log_likelihood"] == approx(plain["log_likelihood"])
    assert column(mixed)[:-1] == approx(column(plain), abs=1e-4)
    assert column(mixed, "se")[:-1].astype(float) == approx(column(plain, "se"), rel=1e-3)


def test_data_with_no_spread_converge():
    record = fit(
        SPEC, trips(1200, repeats=4), random={"time": "normal", "cost": "normal"}, draws=100
    )
    assert 0 <= record["coefficients"]["sd[time]"]["estimate"] < 0.4


def test_recovers_correlated_lognormals():
    logs = 0.6 * NORMALS[0], -0.5 + 0.3 * NORMALS[0] + 0.4 * NORMALS[1]
    random = dict.fromkeys(["time", "cost"], "negative_lognormal")
    frame = with_tastes(*-np.exp(logs), repeats=12)
    record = fit(SPEC, frame, random=random, correlated=True, constants=False, draws=64)
    assert_recovers(record, {"time": 0, "cost": -0.5, "sd[cost]": 0.5, "corr[time,cost]": 0.6})


GRID = np.linspace(-7, 7, 561)
PRIOR = -(GRID**2) / 2 - logsumexp(-(GRID**2) / 2)
SHAPES = {
    "normal": lambda mean, sd: mean + sd * GRID,
    "negative_lognormal": lambda mean, sd: -np.exp(mean + sd * GRID),
    "uniform": lambda mean, sd: mean + sd * np.sqrt(3) * (2 * ndtr(GRID) - 1),
}


def on_a_grid(frame, shape, theta):
    """The log-probability of each person's choices and of each taste on the grid, together."""
    time, cost = (frame.filter(like=name).to_numpy() for name in ("time", "cost"))
    v = SHAPES[shape](theta[0], theta[2])[:, None, None] * time + theta[1] * cost
    v[:, frame.has_d == 0, 3] = -np.inf
    v -= v.max(axis=2, keepdims=True)
    log_p = v[:, range(len(frame)), frame["mode"].map("abcd".index)] - np.log(np.exp(v).sum(axis=2))
    return np.add.reduceat(log_p.T, np.unique(frame.person, return_index=True)[1]) + PRIOR


def long_and_unbalanced():
    frame = with_tastes(-1 + 0.8 * NORMALS[0, :40], repeats=200)
    return frame[frame.index % 200 < 200 // (1 + frame.person)]


@pytest.mark.parametrize(
    ("shape", "frame"),
    [
        ("normal", long_and_unbalanced()),
        ("normal", with_tastes(-1 + 1.5 * NORMALS[0], repeats=1)),
        ("normal", with_tastes(-1 + 6 * NORMALS[0, :100], repeats=5)),
        ("negative_lognormal", with_tastes(-np.exp(1.5 * NORMALS[0, :100]), repeats=5)),
        ("uniform", with_tastes(-1 + NORMALS[0, :100], repeats=5)),
    ],
    ids=["long", "one choice", "never switching", "wide lognormal", "uniform"],
)
def test_the_maximum_and_its_errors_are_those_of_the_integral(shape, frame):
    record = fit(SPEC, frame, random={"time": shape}, constants=False)
    theta, steps = column(record), np.diag(0.01 * column(record, "se"))

    def by_person(at):
        return logsumexp(on_a_grid(frame, shape, at), axis=1)

    def scores(at):
        return np.array([(by_person(at + s) - by_person(at - s)) / (2 * s.sum()) for s in steps])

    each = scores(theta)
    hessian = np.array([(scores(theta + s) - each).sum(axis=1) / s.sum() for s in steps])
    bread = np.linalg.inv(-hessian)
    errors = np.sqrt(np.diag(bread @ each @ each.T @ bread))
    assert record["log_likelihood"] == approx(by_person(theta).sum(), abs=0.25)
    assert bread @ each.sum(axis=1) / errors == approx(0, abs=0.1)
    assert column(record, "se") == approx(errors, rel=0.05)
    assert column(record, "se_classic") == approx(np.sqrt(np.diag(bread)), rel=0.05)
    assert record["fresh_draws"]["enough"]
    posterior = softmax(on_a_grid(frame, shape, theta), axis=1)
    means = {int(row["respondent"]): row["means"]["time"] for row in record["conditional_means"]}
    expected = posterior @ SHAPES[shape](theta[0], theta[2])
    assert [means[person] for person in sorted(means)] == approx(expected, rel=0.05, abs=0.05)


def test_the_errors_of_correlated_spreads_are_their_spread_over_samples():
    found, said, random = [], [], np.random.default_rng(0)
    settings = {"random": {"time": "normal", "cost": "normal"}, "correlated": True, "draws": 32}
    for seed in range(24):
        on_time, on_cost = random.multivariate_normal([-1, -1], [[1, 0.5], [0.5, 1]], 120).T
        frame = trips(
            1200, seed, 10, lambda t, c, _, who, b=(on_time, on_cost): b[0][who] * t + b[1][who] * c
        )
        record = fit(SPEC, frame, constants=False, **settings)
        found.append(column(record))
        said.append(column(record, "se"))
    assert np.mean(said, axis=0) == approx(np.std(found, axis=0, ddof=1), rel=0.4)


def test_tastes_and_ratios_have_their_closed_forms():
    ratios = {"trade": {"of": "time", "per": "cost"}, "back": {"of": "cost", "per": "time"}}
    frame = with_tastes(-1 + 0.8 * NORMALS[0], -np.exp(0.7 * NORMALS[1]), repeats=6)
    random = {"time": "normal", "cost": "negative_lognormal"}
    record = fit(SPEC | {"ratios": ratios}, frame, random=random, constants=False, draws=64)
    mean, log_mean, sd, log_sd = column(record)
    time, cost = record["tastes"]
    assert (time["mean"], time["median"]) == (mean, mean)
    assert time["share_positive"] == approx(ndtr(mean / sd))
    assert time["mean_se"] == approx(record["coefficients"]["time"]["se"], rel=1e-4)
    assert cost["median"] == approx(-np.exp(log_mean))
    trade, back = record["ratios"]
    assert trade["mean"] == approx(-mean * np.exp(-log_mean + log_sd**2 / 2))
    assert 0.02 < trade["mean_se"] < 0.2
    assert "mean" not in back  # a normal bottom can be 0
    z = np.random.default_rng(0).normal(size=(2, 2_000_000))
    values = (mean + sd * z[0]) / -np.exp(log_mean + log_sd * z[1])
    assert [trade[key] for key in ("p05", "median", "p95")] == approx(
        np.quantile(values, [0.05, 0.5, 0.95]), abs=0.01
    )


def test_side_by_side_a_lognormal_has_its_own_mean():
    models = {
        "plain": {"utility": "linear"},
        "logs": {"utility": "linear", "random": {"time": "negative_lognormal"}, "draws": 16},
    }
    result = api.fit(SPEC | {"models": models}, with_tastes(-np.exp(0.5 * NORMALS[0])), jobs=1)
    rows = [line.split() for line in result.render("table", "side_by_side").splitlines()]
    [[_, _, shown]] = [row for row in rows if row[:1] == ["time"]]
    assert float(shown) == approx(result.record["models"][1]["tastes"][0]["mean"], abs=1e-3)


def test_draws_go_by_id_and_not_by_row_or_by_what_is_kept_in_memory(monkeypatch):
    frame, settings = with_tastes(-1 + NORMALS[0, :80]), {"random": {"time": "normal"}, "draws": 50}
    first = fit(SPEC, frame, **settings)
    monkeypatch.setattr(panel, "_MOST_CACHED_VALUES", 0)
    assert column(fit(SPEC, frame.sample(frac=1, random_state=0), **settings)) == approx(
        column(first), abs=1e-6
    )


def test_too_few_draws_are_called_so():
    record = fit(SPEC, with_tastes(-1 + 2 * NORMALS[0]), random={"time": "normal"}, draws=4)
    assert any("Too few draws" in note for note in record["notes"])


def test_a_lognormal_of_the_wrong_sign_does_not_converge():
    with pytest.raises(api.EstimationError, match="time runs to 0"):
        fit(SPEC, trips(1000, repeats=4), random={"time": "lognormal"}, draws=50)


@pytest.mark.parametrize(
    ("random", "word"), [({"tiem": "normal"}, "Did you mean time"), ({"time": "gamma"}, "gamma")]
)
def test_unknown_names_are_bad_input(random, word):
    with pytest.raises(api.InputError, match=word):
        fit(SPEC, trips(), random=random)


def test_swissmetro_agrees_with_biogeme():
    record = fit(swissmetro(), random={"time": "normal"})
    assert record["log_likelihood"] == approx(-4360.3, abs=3)
    assert column(record)[[2, 4]] == approx([-3.22, 3.65], abs=0.15)
    assert record["sign_violations"] == approx(0.19, abs=0.01)


def test_electricity_is_the_integral():
    """As importance sampling gives it, with 4,096 Student draws round each posterior."""
    names = ["pf", "cl", "loc", "wk", "tod", "seas"]
    data = {"layout": "long", "case": "chid", "alternative": "alt", "choice": "choice"}
    spec = {
        "data": data | {"path": str(public("electricity.csv")), "respondent": "id"},
        "alternatives": [1, 2, 3, 4],
        "attributes": {name: name for name in names},
    }
    record = fit(spec, constants=False, random=dict.fromkeys(names, "normal"))
    assert record["log_likelihood"] == approx(-3878.9, abs=0.3)
    means = [-1.0131, -0.2334, 2.3588, 1.6801, -9.7434, -9.9039]
    spreads = [0.223, 0.4107, 1.8905, 1.2525, 2.503, 1.6116]
    assert (column(record) - [*means, *spreads]) / column(record, "se") == approx(0, abs=0.1)


def test_a_lognormal_spread_that_runs_away_ends_in_a_message():
    """Half of the people ignore cost, and the others heed nothing else."""
    frame = with_tastes(np.full(100, -1.0), np.where(np.arange(PEOPLE) % 2, -1e6, 0), repeats=12)
    with pytest.raises(api.EstimationError, match="did not converge"):
        fit(SPEC, frame, random={"cost": "negative_lognormal"}, draws=100)


def test_an_unbalanced_panel_has_the_likelihood_of_its_own_choices_alone():
    """People with 5 to 8 choices share a group, whose short panels are padded."""
    frame = with_tastes(-1 + 0.8 * NORMALS[0, :60])
    frame = frame[frame.index % 8 >= frame.person % 4]
    record = fit(SPEC, frame, constants=False, random={"time": "normal"})
    on_time, on_cost, spread = column(record)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    time, cost = (frame.filter(like=f"{name}_").to_numpy() for name in ("time", "cost"))
    v = (on_time + spread * nodes)[:, None, None] * time + on_cost * cost
    v[:, frame.has_d == 0, 3] = -np.inf
    chosen = frame["mode"].map("abcd".index).to_numpy()
    logs = np.log(softmax(v, axis=2)[:, np.arange(len(frame)), chosen])
    by_person = np.array([np.bincount(frame.person, row) for row in logs])
    exact = logsumexp(by_person, axis=0, b=weights[:, None] / weights.sum()).sum()
    assert record["log_likelihood"] == approx(exact, abs=0.05)


@pytest.mark.parametrize("mixture", [{"random": {"time": "normal"}}, {"classes": 2}])
def test_a_likelihood_with_a_mixture_explains_the_outcome_that_it_is_given(mixture):
    model, data = build(SPEC, trips(80, repeats=4), {"utility": "linear"} | mixture)
    theta = np.linspace(-1, 0.5, model.size)
    others = replace(data, choice=(data.choice + 1) % 3)

    def value(cases, **outcome):
        nodes = respondent_likelihood(Fit(model, theta), cases).nodes
        return RespondentLikelihood.on(panel.Panel(model, cases, **outcome), nodes)(theta[None])[
            0
        ].item()

    def other_choices(cases, dtype):
        return outcome_of(replace(cases, choice=(cases.choice + 1) % 3), dtype)

    assert value(data, outcome=other_choices) == approx(value(others), rel=0.01)
    assert value(data) != approx(value(others), rel=0.05)


def test_a_spread_at_0_has_the_error_that_its_likelihood_shows_and_needs_few_draws():
    spec, frame = trips_spec({"respondent": "person"}), trips(900, repeats=6)
    record = fit(spec, frame, random={"time": "normal"})
    spread = record["coefficients"]["sd[time]"]
    aside = fit(spec, frame, random={"time": "normal"}, fixed={"sd[time]": spread["se"] / 4})
    assert spread["estimate"] < 0.01
    assert record["log_likelihood"] - aside["log_likelihood"] == approx(1 / 32, rel=0.1)
    assert record["fresh_draws"]["enough"] and record["settings"]["draws"] <= 256


MEANS = {"random": {"time": "normal", "cost": "negative_lognormal"}, "constants": False}
MEANS |= {"means": {"time": "income", "cost": "income"}, "drop": ["income"], "draws": 32}


@pytest.mark.parametrize("space", ["preference", "wtp"])
def test_recovers_means_that_depend_on_a_characteristic(space, tmp_path):
    def utility(time, cost, income, person):
        on_cost = -np.exp(0.4 * NORMALS[1, person] - 0.5 * income)
        on_time = -1 + 0.5 * NORMALS[0, person] + 0.4 * income
        return on_time * time * (-on_cost if space == "wtp" else 1) + on_cost * cost

    frame, time = trips(3000, repeats=6, utility=utility), "wtp[time]" if space == "wtp" else "time"
    spec = trips_spec({"respondent": "person"}, money="cost")
    spec["models"] = {"m": {"utility": "linear", "space": space} | MEANS}
    result = api.fit(spec, frame, jobs=1)
    [record] = result.record["models"]
    truth = {time: -1, f"sd[{time}]": 0.5, f"mean[{time},income]": 0.4, "mean[cost,income]": -0.5}
    assert_recovers(record | {"coefficients": by_name(record["coefficients"])}, truth)
    income = frame.groupby("person").income.first()
    means = {int(row["respondent"]): row["means"][time] for row in record["conditional_means"]}
    assert np.polyfit(income, [means[p] for p in income.index], 1)[0] == approx(0.4, abs=0.15)
    result.save(tmp_path / "fit.json")
    again = api.predict(tmp_path / "fit.json", frame).predictions.probability
    chosen = again.to_numpy().reshape(-1, 4)[range(len(frame)), frame["mode"].map("abcd".index)]
    assert np.log(chosen).sum() == approx(record["choice_log_likelihood"])


@pytest.mark.parametrize("space", ["preference", "wtp"])
def test_varying_means_have_one_utility_in_predictions_and_in_the_likelihood(space):
    spec = trips_spec({"respondent": "person"}, money="cost")
    model, data = build(spec, trips(24, repeats=3), {"utility": "linear", "space": space} | MEANS)
    theta = np.random.default_rng(0).normal(0, 0.4, model.size)
    theta[model.mixture_part] = 0
    whole = mixed.likelihood_at(Fit(model, theta), data, dtype=float)
    plain, beta = Likelihood(replace(model, mixture=None), data), model.coefficients(theta)[0]
    assert whole(theta[None])[0] == approx(plain(beta[None])[0], abs=0.005)
    for likelihood, at in ((whole, theta), (plain, beta)):
        expected = central_differences(lambda sets, f=likelihood: f(sets)[0], at)
        assert likelihood(at[None])[1][0] == approx(expected, abs=1e-6)


def on_shifted_income(offset, **settings):
    def utility(time, cost, income, person):
        on_cost = -np.exp(0.4 * NORMALS[1, person] - 0.5 * income)
        return (-1 + 0.5 * NORMALS[0, person] + 0.4 * income) * time + on_cost * cost

    frame = trips(900, repeats=6, utility=utility)
    spec = trips_spec({"respondent": "person"}, money="cost")
    return fit(spec, frame.assign(income=frame.income + offset), **MEANS | settings)


@pytest.mark.parametrize(
    ("offset", "settings"),
    [(15, {"space": "wtp"}), (35, {}), (2015, {"means": {"time": "income"}})],
)
def test_the_origin_of_a_characteristic_moves_only_the_coefficients_that_it_shifts(
    offset, settings
):
    near, far = (on_shifted_income(own, **settings) for own in (0, offset))
    for key in ("log_likelihood", "choice_log_likelihood"):
        assert far[key] == approx(near[key], abs=0.01)
    for name, expected in near["coefficients"].items():
        found, shift = far["coefficients"][name], near["coefficients"].get(f"mean[{name},income]")
        moved = offset * shift["estimate"] if shift else 0
        assert found["estimate"] == approx(expected["estimate"] - moved, rel=1e-3)
        assert shift or found["se"] == approx(expected["se"], rel=1e-3)


def test_a_lognormal_that_has_no_value_where_its_characteristic_is_0_is_refused():
    with pytest.raises(api.EstimationError, match="such as 2015, from income"):
        on_shifted_income(2015)


def test_a_mean_needs_a_characteristic_with_one_value_a_person():
    spec = trips_spec({"respondent": "person"}, characteristics={"income": "time_a"})
    with pytest.raises(api.InputError, match="income differs between one respondent's cases"):
        fit(spec, trips(60, repeats=3), **MEANS)


@pytest.mark.parametrize("repeats", [2, 30])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"correlated": True},
        {"correlated": True, "space": "wtp", "constants": True} | {"means": MEANS["means"]},
        {"random": {"time": "uniform", "cost": "normal"}, "means": {"time": "income"}},
    ],
)
def test_the_hessian_on_draws_is_that_of_the_gradient_away_from_where_they_were_adapted(
    settings, repeats
):
    random = {"time": "normal", "cost": "negative_lognormal"}
    settings = {"utility": "linear", "constants": False, "random": random} | settings
    spec = trips_spec({"respondent": "person", "weight": "1 + person"}, money="cost")
    model, data = build(spec, trips(120, repeats=repeats), settings | {"drop": ["income"]})
    theta = np.random.default_rng(0).uniform(0.2, 0.7, model.size)
    likelihood = mixed.likelihood_at(Fit(model, theta), data, dtype=float)
    expected = central_differences(lambda sets: likelihood(sets)[1], theta + 0.05)
    assert likelihood.point(theta + 0.05).hessian == approx(expected, rel=1e-3, abs=1e-3)


def test_a_very_wide_lognormal_has_the_maximum_of_the_exact_integral():
    """Its far draws have gradients whose squares overflow in single precision."""
    random = np.random.default_rng(3)
    person = np.repeat(np.arange(200), 4)
    price_a, price_b = random.integers(1, 13, (2, len(person)))
    on_price = -np.exp(-3 + 6 * random.normal(size=200))[person]
    takes_a = on_price * (price_a - price_b) > random.logistic(size=len(person))
    frame = pd.DataFrame({"person": person, "price_a": price_a, "price_b": price_b})
    spec = {
        "data": {"choice": "took", "respondent": "person"},
        "alternatives": ["a", "b"],
        "attributes": {"price": "price_{alt}"},
    }
    record = fit(
        spec,
        frame.assign(took=np.where(takes_a, "a", "b")),
        random={"price": "negative_lognormal"},
        constants=False,
    )
    z = np.linspace(-7, 7, 701)
    extra_price = np.where(takes_a, 1, -1) * (price_a - price_b)

    def negative_log_likelihood(theta):
        logs = -np.logaddexp(0, np.outer(extra_price, np.exp(theta[0] + theta[1] * z)))
        by_person = logs.reshape(200, 4, -1).sum(axis=1)
        return -logsumexp(by_person, b=softmax(-(z**2) / 2), axis=1).sum()

    exact = minimize(negative_log_likelihood, [-3, 6])
    assert (column(record) - exact.x) / column(record, "se") == approx(0, abs=0.05)
    assert record["log_likelihood"] == approx(-exact.fun, abs=0.1)
