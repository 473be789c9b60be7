"""The monotone network's curves, rivals and random constants, and the networks' lambdas."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.integrate import quad
from scipy.special import logsumexp, softmax

from benchmarks import smoothness
from nnlogit_cli import api
from nnlogit_cli.estimation.networks.monotone.training import Trainer, monotone_setup
from nnlogit_cli.estimation.optimisers.adam import batches
from nnlogit_cli.models.networks.splines import Spline, basis
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options
from tests.estimation.fitting import fit
from tests.helpers import by_name, trips, trips_spec

SIGNS = {"time": "negative", "cost": "negative"}
QUICK = {"utility": "monotone", "nodes": 4, "starts": 1, "penalty": 10, "characteristic_penalty": 2}
RANDOM = {"random": {"asc[b]": "normal"}}


def setup_of(spec, frame, **model):
    study = open_study(
        spec | {"models": {"m": {"utility": "monotone"} | model}}, Options(data=frame)
    )
    [request], data = study.requests, study.dataset.data
    return monotone_setup(data, request), request, data


def curves(truth):
    frame = smoothness.sample(smoothness.TRUTHS[truth], 6000, seed=7)
    return setup_of(smoothness.SPEC, frame)[0].preparation.curves


def slope(curve, at):
    return np.interp(at, curve.knots, curve.slopes)


@given(st.integers(0, 1000))
def test_a_spline_is_the_integral_of_its_slopes_and_the_sum_of_its_basis(seed):
    random = np.random.default_rng(seed)
    knots, slopes = np.cumsum(random.uniform(0.1, 2, 5)), random.uniform(0.1, 3, 5)
    curve, values = Spline(0, tuple(knots), tuple(slopes)), random.uniform(-5, 15, 4)
    areas = [quad(lambda x: slope(curve, x), knots[0], v, points=knots)[0] for v in values]
    assert curve(values) == approx(areas, abs=1e-6)
    assert slopes @ basis(knots, values) == approx(areas, abs=1e-6)


def test_a_straight_truth_gets_no_curves():
    assert curves("straight") == ()


def test_a_kink_is_found_where_it_is():
    time, _ = curves("a kink at 30 minutes")
    assert 3 < slope(time, 40) / slope(time, 20) < 8  # 5 in truth
    assert slope(time, 60) / slope(time, 40) == approx(1, abs=0.3)


def test_values_of_time_follow_a_smooth_truth_and_stay_sensible_beyond_the_data():
    median, ninetieth, beyond = smoothness.factors(smoothness.TRUTHS["logarithms"], 6000, seed=7)
    assert median < 1.15
    assert ninetieth < 1.45
    assert beyond < 4


NESTS = [
    {},
    {"nests": {"n": ["a", "b"]}},
    {"nests": {"n": ["a", "b"]}, "normalisation": "unscaled"},
]


@pytest.mark.parametrize("nests", NESTS)
def test_rivals_keep_each_own_probability_to_the_signs_at_any_weights(nests):
    spec = trips_spec(signs={"time": "negative", "cost": "positive"})
    setup, request, data = setup_of(spec, trips(60), rivals=True, **nests)
    trainer = Trainer(setup.start, request, 3)

    @settings(max_examples=15)
    @given(st.integers(0, 1000), st.floats(-3, 3), st.floats(0.1, 10))
    def holds(seed, shift, stretch):
        drawn = np.random.default_rng(seed).normal(0.3, 1, trainer.model.size)
        theta, moved = np.clip(drawn, *trainer.bounds), replace(data, x=data.x * stretch + shift)
        before = trainer.model.log_probabilities(theta, moved)
        for a, j in np.ndindex(2, 4):
            better = moved.x.copy()
            better[a, j] += [-0.1, 0.1][a]
            after = trainer.model.log_probabilities(theta, replace(moved, x=better))
            assert (after - before)[j, data.available[j]].min() > -1e-9

    holds()


def fastest_wins(time, cost, income, person):
    return 2.5 * (time == time.min(axis=0)) - 0.3 * time - 0.5 * cost


def test_rivals_find_what_no_utility_can_and_are_marked(tmp_path):
    models = {"plain": QUICK, "rivals": QUICK | {"rivals": True}}
    spec = trips_spec(signs=SIGNS, models=models, money="cost", split={"test": 0.3})
    result = api.compare(spec, trips(2000, utility=fastest_wins), jobs=1)
    plain, rivals = result.record["models"]
    assert rivals["held_out"]["log_loss"] < plain["held_out"]["log_loss"] - 0.02
    assert (plain["utility_maximising"], rivals["utility_maximising"]) == (True, False)
    assert rivals["sign_violations"] == 0
    assert rivals["settings"]["rivals_gain"] > 2 * rivals["settings"]["rivals_gain_se"]
    assert "No utility of an alternative's own attributes" in rivals["notes"][0]
    fits = result.fitted.fits
    assert fits["plain"].model.complexity < fits["rivals"].model.complexity


def test_rivals_refuse_a_fixed_lambda_above_1():
    model = QUICK | {"rivals": True, "nests": {"n": ["a", "b"]}, "fixed": {"lambda[n]": 1.5}}
    with pytest.raises(api.NnlogitError, match="the signs might not hold"):
        fit(trips_spec(signs=SIGNS), trips(600, utility=fastest_wins), **model)


def people_who_differ(cases=1600):
    liking = np.random.default_rng(1).normal(0, 2, cases) * np.array([[0], [1], [0], [0]])

    def utility(time, cost, income, person):
        return -3 * np.log(time) * np.exp(0.5 * income) - cost + liking[:, person]

    return trips(cases, repeats=8, utility=utility)


def test_batches_keep_respondents_whole():
    people = np.random.default_rng(0).integers(0, 30, 500)
    order, runs = batches(500, 64, np.random.default_rng(1), people)
    assert sorted(np.concatenate([order[run] for run in runs])) == list(range(500))
    assert sum(len(set(people[order[run]])) for run in runs) == 30


def test_training_on_draws_scores_whole_respondents_as_a_fine_grid_does():
    spec = trips_spec({"respondent": "person"}, signs=SIGNS)
    setup, request, data = setup_of(spec, people_who_differ(400), **RANDOM)
    trainer, rows = Trainer(setup.start, request, 2), setup.prepared(data, request)
    z, v = np.linspace(-6, 6, 201), trainer.model.mean_utilities(trainer.logit_theta, rows)
    v = v + np.outer(z * setup.start.mixed_logit.theta[-1], [0, 1, 0, 0])[..., None]
    chosen = np.log(
        softmax(np.where(rows.available, v, -np.inf), axis=1)[:, rows.choice, range(400)]
    )
    together = np.array([np.bincount(rows.units(), own) for own in chosen])
    expected = -logsumexp(together, axis=0, b=softmax(-(z**2) / 2)[:, None])
    losses = trainer.losses(trainer.logit_theta[None], rows)[0]
    assert np.bincount(rows.units(), losses) == approx(expected, abs=0.03)


def test_random_constants_are_recovered_beside_a_bend_and_saved(tmp_path):
    frame, path = people_who_differ(), tmp_path / "fit.json"
    models = {"linear": {"utility": "linear"} | RANDOM, "both": QUICK | RANDOM}
    spec = trips_spec({"respondent": "person"}, signs=SIGNS, base="c", models=models)
    result = api.fit(spec, frame, jobs=1)
    linear, both = result.record["models"]
    spread = by_name(both["coefficients"])["sd[asc[b]]"]
    assert spread["estimate"] == approx(2, abs=3 * spread["se"])
    assert both["log_likelihood"] > linear["log_likelihood"] + 50
    assert (both["family"], both["sign_violations"], both["aic"]) == ("monotone", 0, None)
    result.save(path)
    fresh, again = (api.predict(source, frame, jobs=1).predictions for source in (result, path))
    assert fresh.equals(again)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"utility": "monotone", "random": {"time": "normal"}}, "Only its constants"),
        ({"utility": "monotone", "random": {"asc[b]": "lognormal"}}, "either sign"),
        ({"utility": "monotone", "fixed": {"asc[c]": 0}} | RANDOM, "would undo"),
        ({"utility": "ann"} | RANDOM, "Use monotone"),
    ],
)
def test_what_cannot_be_random_in_a_network_is_refused(model, message):
    with pytest.raises(api.InputError, match=message):
        fit(trips_spec(), trips(100), **model)


@pytest.mark.parametrize("model", [QUICK, {"utility": "ann"}])
@pytest.mark.parametrize("scale", [1, 0.3])
def test_a_networks_lambda_is_told_from_1(model, scale):
    frame = trips(2500).assign(has_d=1)
    time, cost = (frame.filter(like=name).to_numpy().T for name in ("time", "cost"))
    v = -2 * np.log(time) * np.exp(0.5 * frame.income.to_numpy()) - 0.5 * cost
    inclusive = logsumexp(v[:2] / scale, axis=0)
    v[:2] = v[:2] / scale + (scale - 1) * inclusive
    chosen = (v + np.random.default_rng(3).gumbel(size=v.shape)).argmax(axis=0)
    frame["mode"] = np.array(list("abcd"))[chosen]
    record = fit(trips_spec(signs=SIGNS), frame, nests={"n": ["a", "b"]}, **model)
    t = record["coefficients"]["lambda[n]"]["t_against_1"]
    assert abs(t) < 3 if scale == 1 else t < -3


def test_an_attribute_of_the_alternative_alone_gets_its_effect_from_a_shared_network(tmp_path):
    sizes = np.c_[[1.0, 3.0, 2.0, 1.5]]
    frame = trips(3000, utility=lambda time, cost, *_: 0.8 * sizes - time - 0.5 * cost)
    attributes = {"time": "time_{alt}", "cost": "cost_{alt}", "size": "size_{alt}"}
    frame = frame.assign(
        **{f"size_{mode}": size for mode, [size] in zip("abcd", sizes, strict=True)}
    )
    spec = trips_spec(
        attributes=attributes,
        signs={"time": "negative", "size": "positive"},
        ratios={"worth": {"of": "size", "per": "time"}},
    )
    for linear in ({}, {"constants": False, "drop": ["size"]}):
        spec["models"] = {"linear": {"utility": "linear"} | linear}
        with pytest.raises(api.EstimationError, match="size are collinear"):
            api.fit(spec, frame, models=["monotone"], jobs=1)
    spec["models"] = {"linear": {"utility": "linear", "constants": False}}
    result = api.fit(spec, frame, models=["monotone"], jobs=1)
    [model] = result.record["models"]
    assert abs(model["ratios"][0]["estimate"]) == approx(0.8, rel=0.15)
    assert "share one network" in " ".join(model["notes"])
    result.save(tmp_path / "fit.json")
    saved = api.predict(tmp_path / "fit.json", frame).predictions
    chosen = saved.probability[saved.alternative == np.repeat(frame["mode"].to_numpy(), 4)]
    assert np.log(chosen).sum() == approx(model["log_likelihood"])
    unsigned = api.fit(trips_spec(attributes=attributes), frame, models=["monotone"], jobs=1)
    assert not unsigned.fitted.fits["monotone"].model.utility.networks
