"""A new mixture and a new term of a respondent's likelihood work with no change to the package."""

import sys

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit, log_expit, log_softmax, logsumexp

from nnlogit_cli import api
from nnlogit_cli.models import registry
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import by_name, trips, trips_spec

PEOPLE, TASKS = 500, 6
PLAIN = {"utility": "linear", "constants": False, "use": ["time", "cost"]}
MIXED = PLAIN | {"mixture": "non_attendance"}
BOTH = MIXED | {"respondent_terms": ["hurry"]}
HURRY = {"hurry_constant": -1, "hurry_loading": -1.2}
TRUTH = {"time": -2, "cost": -0.8, "ignoring": 0.35} | HURRY
SPEC = trips_spec(
    {"respondent": "person"},
    characteristics={"in_a_hurry": "in_a_hurry"},
    signs={"time": "negative", "cost": "negative"},
    ratios={"trade": {"of": "time", "per": "cost"}},
    scenarios={"slower": {"set": {"time_a": "time_a * 1.2"}}},
    models={"m": BOTH},
)


@pytest.fixture(autouse=True, scope="module")
def own_mixture():
    from tests.extending import own_mixture  # noqa: F401

    yield
    del registry.PARTS["mixture"]["non_attendance"], registry.PARTS["term"]["hurry"]
    del sys.modules["tests.extending.own_mixture"], sys.modules["tests.extending"].own_mixture


def simulated(of_time):
    """Choices and answers of people with these coefficients of time."""
    frame = trips(
        PEOPLE * TASKS,
        repeats=TASKS,
        utility=lambda time, cost, income, person: of_time[person] * time - 0.8 * cost,
    )
    says_so = np.random.default_rng(2).random(PEOPLE) < expit(-1 - 1.2 * of_time)
    return frame.assign(in_a_hurry=says_so[frame.person].astype(int))


@pytest.fixture(scope="module")
def frame():
    return simulated(np.where(np.random.default_rng(1).random(PEOPLE) < 0.35, 0, -2))


def log_probabilities(of_time, of_cost, frame):
    time, cost = (frame.filter(like=name).to_numpy() for name in ("time", "cost"))
    offered = np.column_stack([np.ones((len(frame), 3)), frame.has_d])
    return log_softmax(np.where(offered, of_time * time + of_cost * cost, -np.inf), axis=1)


def by_hand(theta, frame):
    """Each person's log-likelihood. The answer counts if theta has parameters for it."""
    time, cost, ignoring, *hurry = theta
    chosen = range(len(frame)), frame["mode"].map("abcd".index)
    sign = 2 * frame.in_a_hurry.to_numpy()[::TASKS] - 1
    joint = []
    for of_time, share in ((time, 1 - ignoring), (0, ignoring)):
        choices = log_probabilities(of_time, cost, frame)[chosen].reshape(-1, TASKS).sum(axis=1)
        answer = log_expit(sign * (hurry[0] + hurry[1] * of_time)) if hurry else 0
        joint.append(np.log(share) + choices + answer)
    return logsumexp(joint, axis=0)


def jacobian(function, theta):
    steps = 1e-4 * np.eye(len(theta))
    return np.transpose([function(theta + s) - function(theta - s) for s in steps]) / 2e-4


def sandwich(theta, frame):
    def scores(at):
        return jacobian(lambda near: by_hand(near, frame), at)

    bread = np.linalg.inv(jacobian(lambda at: scores(at).sum(axis=0), theta))
    return bread @ scores(theta).T @ scores(theta) @ bread


@pytest.mark.parametrize("settings", [MIXED, BOTH])
def test_they_fit_with_the_sandwich_errors(frame, settings):
    record = fit(SPEC, frame, **settings)
    assert_recovers(record, {name: TRUTH[name] for name in record["coefficients"]})
    theta = column(record)
    assert len(theta) == (5 if settings is BOTH else 3)
    assert record["log_likelihood"] == approx(by_hand(theta, frame).sum())
    assert jacobian(lambda at: by_hand(at, frame).sum(), theta) == approx(0, abs=1e-3)
    assert column(record, "se") == approx(np.sqrt(np.diag(sandwich(theta, frame))), rel=2e-3)


def test_the_term_joins_latent_classes(frame):
    settings = PLAIN | {"classes": 2, "shared": ["cost"], "respondent_terms": ["hurry"]}
    record = fit(SPEC, frame, **settings, fixed={"time[class 2]": 0})
    expected = fit(SPEC, frame, **BOTH)
    assert record["log_likelihood"] == approx(expected["log_likelihood"])
    for name in HURRY:
        for key in ("estimate", "se"):
            stated = expected["coefficients"][name][key]
            assert record["coefficients"][name][key] == approx(stated, rel=2e-3)


def test_the_term_joins_random_coefficients():
    frame = simulated(np.random.default_rng(1).normal(-1, 1, PEOPLE))
    record = fit(SPEC, frame, **PLAIN, random={"time": "normal"}, respondent_terms=["hurry"])
    assert_recovers(record, {"time": -1, "sd[time]": 1, "cost": -0.8} | HURRY)


def test_forecasts_and_ratios_allow_for_the_error_in_the_weights(frame, tmp_path):
    result = api.fit(SPEC, frame, jobs=1)
    theta = result.coefficients.estimate.to_numpy()
    covariance = sandwich(theta, frame)

    def with_error(figure):
        gradient = jacobian(figure, theta)
        return figure(theta), np.sqrt(gradient @ covariance @ gradient)

    def share(at, factor):
        changed = frame.assign(time_a=frame.time_a * factor)
        heeding, ignoring = (np.exp(log_probabilities(b, at[1], changed)) for b in (at[0], 0))
        return ((1 - at[2]) * heeding + at[2] * ignoring)[:, 0].mean()

    rows = api.elasticities(result, columns=["time_a"]).record["elasticities"]
    elasticity = by_name(rows, "share")["a"]
    expected = with_error(lambda at: (share(at, 1 + 1e-5) / share(at, 1) - 1) / 1e-5)
    error = (elasticity["elasticity_high"] - elasticity["elasticity_low"]) / (2 * 1.96)
    assert (elasticity["elasticity"], error) == approx(expected, rel=5e-3)

    [ratio] = result.record["models"][0]["ratios"]
    expected = with_error(lambda at: (1 - at[2]) * at[0] / at[1])
    assert (ratio["mean"], ratio["mean_se"]) == approx(expected, rel=5e-3)

    result.save(tmp_path / "fit.json")
    forecast = api.scenario(tmp_path / "fit.json", frame).record
    assert by_name(forecast["scenarios"], "alternative")["a"]["share"] == approx(share(theta, 1.2))


def test_held_out_losses_are_of_the_choices_alone(frame):
    spec = SPEC | {"models": {"plain": PLAIN, "mixed": MIXED, "both": BOTH}}
    result = api.compare(spec, frame, jobs=1, folds=2)
    plain, mixed, both = (model["held_out"] for model in result.record["models"])
    assert both["person_log_loss"] == approx(mixed["person_log_loss"], abs=0.003)
    assert mixed["person_log_loss"] < plain["log_loss"] - 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mixture": "non_atendance"}, "Did you mean non_attendance"),
        ({"mixture": "classes"}, "use the key `classes`"),
        (MIXED | {"classes": 2}, "has one mixture"),
        ({"respondent_terms": ["hurry"]}, "needs a mixture"),
        ({"utility": "monotone", "mixture": "non_attendance"}, "Use linear or formula"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(frame, settings, message):
    with pytest.raises(api.InputError, match=message):
        fit(SPEC, frame, **settings)
