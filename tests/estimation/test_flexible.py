"""The flexible logit recovers simulated truths, with errors that fit them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks import surveys
from benchmarks.routes import routes, routes_spec
from nnlogit_cli import api
from nnlogit_cli.arrays import central_differences
from nnlogit_cli.estimation.flexible.substitution import with_logit_substitution
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.models.flexible import terms
from tests.analysis.by_hand import MODES, NESTS, SIGNS, VALUE_OF_TIME, nested, softmax
from tests.helpers import by_name, public, trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FLEXIBLE = {"utility": "flexible"}
DEARER = {"dearer": {"set": {"cost_a": "cost_a * 1.3"}}}


def fitted(frame, settings=None, data=None, **keys):
    models = {"flexible": FLEXIBLE | (settings or {})}
    return api.fit(trips_spec(data, models=models, **keys), frame, jobs=1)


def curved(time, cost, income, person):
    return -2 * np.log(cost) - np.tanh(3 * (time - 1.75)) - 0.3 * time * income


def true_probabilities(frame, utility):
    time, cost = (frame[[f"{name}_{m}" for m in MODES]].to_numpy().T for name in ("time", "cost"))
    v = utility(time, cost, frame.income.to_numpy(), None).T
    v[frame.has_d == 0, 3] = -np.inf
    return softmax(v)


def predicted(fit, frame):
    return api.predict(fit, frame).predictions.probability.to_numpy().reshape(-1, 4)


def test_it_finds_curves_and_an_interaction_that_a_line_misses():
    frame, new = trips(4000, utility=curved), trips(1000, seed=1)
    truth = true_probabilities(new, curved)
    flexible = np.abs(predicted(fitted(frame), new) - truth).mean()
    linear = np.abs(predicted(api.fit(trips_spec(), frame, models=["linear"]), new) - truth).mean()
    assert flexible < 0.02
    assert flexible < linear / 2


def test_a_linear_truth_uses_few_degrees_of_freedom_and_keeps_its_ratio():
    result = fitted(trips(4000), ratios=VALUE_OF_TIME)
    [model] = result.record["models"]
    assert model["settings"]["degrees_of_freedom"] < model["parameters"] / 3
    ratio = by_name(model["ratios"])["vot"]
    assert ratio["low"] < 120 < ratio["high"] < 200


def test_its_intervals_cover_a_forecast_of_a_curved_truth():
    covered = []
    for seed in range(12):
        frame = trips(1200, seed=seed, utility=curved)
        after = true_probabilities(frame.assign(cost_a=frame.cost_a * 1.3), curved)
        change = (after - true_probabilities(frame, curved)).mean(axis=0)
        rows = api.scenario(fitted(frame, scenarios=DEARER)).scenarios
        covered += [*((rows.change_low <= change) & (change <= rows.change_high))]
    assert np.mean(covered) >= 0.85


def test_the_gradient_is_that_of_the_likelihood():
    result = fitted(trips(200), {"nests": NESTS})
    fit = result.fitted.fits["flexible"]
    likelihood = Likelihood(fit.model, result.fitted.study.dataset.data)
    theta = fit.theta + np.random.default_rng(0).normal(0, 0.01, len(fit.theta))

    def values(thetas):
        return np.array([likelihood.point(each).value for each in thetas])

    assert likelihood.point(theta).gradient == approx(central_differences(values, theta), abs=1e-4)


def nested_trips(cases, seed, scale):
    frame = trips(cases, seed=seed)
    v = np.column_stack([-frame[f"time_{m}"] - np.log(frame[f"cost_{m}"]) for m in MODES])
    v[frame.has_d == 0, 3] = -np.inf
    p, _ = nested(v, [0, 1], scale)
    draws = np.random.default_rng(seed + 100).random((cases, 1))
    return frame.assign(mode=np.take(MODES, (p.cumsum(axis=1) < draws).sum(axis=1)))


@pytest.mark.parametrize("scale", [0.6, 1.0])
def test_the_penalty_does_not_bias_a_lambda(scale):
    fits = [fitted(nested_trips(2500, seed, scale), {"nests": NESTS}) for seed in range(6)]
    rows = [by_name(fit.record["models"][0]["coefficients"])["lambda[ab]"] for fit in fits]
    estimate, error = (np.mean([row[key] for row in rows]) for key in ("estimate", "se"))
    assert estimate == approx(scale, abs=3 * error / np.sqrt(len(rows)))


def flexible_behind_answers(frame, data=None):
    spec = trips_spec(data, signs=SIGNS, models={"linear": {"utility": "linear"}})
    [fit] = api.compare(spec, frame, folds=0, jobs=1).fitted.study.flexible_fits.values()
    return fit


def test_the_flexible_logit_behind_the_answers_finds_a_nest_only_where_there_is_one():
    found = flexible_behind_answers(nested_trips(4000, 0, 0.5))
    [(name, scale)] = [(k, v) for k, v in found.estimates.items() if k.startswith("lambda")]
    assert "a" in name.removeprefix("lambda")
    assert scale == approx(0.5, abs=0.12)
    assert not flexible_behind_answers(nested_trips(4000, 0, 1.0)).model.kernel.size


def test_tastes_that_differ_widen_the_covariance_and_move_no_estimate(monkeypatch):
    def with_tastes(time, cost, income, person):
        v = -time - 0.5 * cost
        v[:2] += np.random.default_rng(1).normal(0, 2, len(person))[person]
        return v

    people = {"respondent": "person"}
    frame = trips(2400, repeats=8, utility=with_tastes)
    wide = flexible_behind_answers(frame, people)
    narrow = with_logit_substitution(wide)
    added = len(wide.theta) - len(narrow.theta)
    assert added == 2 * 4 * 4
    assert not wide.theta[:added].any()
    assert np.linalg.eigvalsh(wide.covariance[added:, added:] - narrow.covariance).min() > -1e-9

    assert not flexible_behind_answers(trips(2400, repeats=8), people).model.utility.reads_rivals

    monkeypatch.setattr("nnlogit_cli.estimation.flexible.fit.tastes_differ", lambda *_: False)
    never_widened = flexible_behind_answers(frame, people)
    assert narrow.theta == approx(never_widened.theta)
    assert narrow.covariance == approx(never_widened.covariance, rel=1e-4, abs=1e-8)


def test_it_estimates_the_spread_of_market_effects():
    spec = routes_spec(market="route") | {"models": {"flexible": FLEXIBLE}}
    fit = api.fit(spec, routes(1, markets=120, cases=6000, spread=0.6), jobs=1)
    method = fit.fitted.fits["flexible"].method
    assert float(method.split("standard deviation of ")[1][:4]) == approx(0.6, abs=0.12)


def test_an_ordered_outcome_gets_a_curve():
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 3000)
    level = np.digitize(x**2 + random.logistic(size=len(x)), [0.5, 2])
    spec = {
        "data": {"choice": "level"},
        "alternatives": {"low": {"code": 0}, "middle": {"code": 1}, "high": {"code": 2}},
        "characteristics": {"x": "x"},
        "models": {"flexible": FLEXIBLE | {"ordered": True}},
    }
    fit = api.fit(spec, pd.DataFrame({"x": x, "level": level}), jobs=1)
    grid = np.linspace(-1.8, 1.8, 7)
    found = api.predict(fit, pd.DataFrame({"x": grid})).predictions.query("alternative == 'high'")
    assert found.probability.tolist() == approx(1 / (1 + np.exp(2 - grid**2)), abs=0.06)


def test_the_order_of_the_alternatives_changes_no_probability():
    frame = trips(600, utility=curved)
    spec = trips_spec(models={"flexible": FLEXIBLE})
    reversed_spec = spec | {"alternatives": dict(reversed(spec["alternatives"].items()))}
    first, second = (predicted(api.fit(each, frame), frame) for each in (spec, reversed_spec))
    assert first == approx(second[:, ::-1], abs=2e-3)


def test_terms_for_which_there_is_no_room_are_named(monkeypatch):
    monkeypatch.setattr(terms, "_MOST_TERMS", 40)
    fit = fitted(trips(300)).fitted.fits["flexible"]
    assert fit.model.size <= 40
    assert "curves by alternative" in fit.method.partition("leaves out")[2]


@pytest.mark.parametrize("key", [{"random": {"time": "normal"}}, {"classes": 2}])
def test_it_says_why_it_takes_no_mixture(key):
    with pytest.raises(api.InputError, match="flexible"):
        fitted(trips(100), key)


def test_a_lambda_that_the_curves_can_nearly_mimic_converges():
    public("swissmetro.dat")
    survey = surveys.swissmetro()
    models = {"flexible": FLEXIBLE | {"nests": {"rail": ["train", "sm"]}}}
    fit = api.fit(survey.spec() | {"models": models}, survey.table(survey.choice), jobs=1)
    assert fit.record["problems"] == []
    assert 0.5 < fit.coefficients.estimate.item() < 1.3
