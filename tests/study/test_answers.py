"""Answers, and the intervals of models whose form the data chose. The data are simulated."""

import math

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.analysis.answers.judging import answer_of
from nnlogit_cli.analysis.answers.results import Figure
from nnlogit_cli.study import flexible_fits
from tests.analysis.by_hand import KINDS, MODES, NESTS, SIGNS, VALUE_OF_TIME, nested, softmax
from tests.helpers import by_name, trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINEAR = {"linear": KINDS["linear"]}
MONOTONE = {key: value for key, value in KINDS["monotone"].items() if key not in ("nests", "fixed")}


def spec(models=LINEAR, data=None, **keys):
    questions = {
        "signs": SIGNS,
        "ratios": VALUE_OF_TIME,
        "totals": {"revenue": {"a": "cost_a"}},
        "scenarios": {"dearer": {"set": {"cost_a": "cost_a * 1.3"}}},
    }
    return trips_spec(data, models=models, **questions | keys)


def compared(frame, *arguments, **keys):
    return api.compare(spec(*arguments, **keys), frame, folds=0, jobs=1)


def answers(result):
    return by_name(result.record["answers"])


def steep_for_a(time, cost, income, person):
    return 1.5 * np.eye(4)[:, :1] - time - np.array([[1.5], [0.5], [0.5], [0.5]]) * cost


def share_of_a(frame, factor):
    time, cost = (frame[[f"{name}_{m}" for m in MODES]].to_numpy().T for name in ("time", "cost"))
    v = steep_for_a(time, cost * np.array([[factor], [1], [1], [1]]), None, None).T
    v[frame.has_d == 0, 3] = -np.inf
    return softmax(v)[:, 0].mean()


@pytest.fixture(scope="module")
def frame():
    return trips(4000, utility=steep_for_a)


def test_an_answer_holds_a_truth_that_the_models_own_interval_misses(frame):
    truth = share_of_a(frame, 1.3) - share_of_a(frame, 1)
    result = compared(frame)
    answer = answers(result)["dearer[a]"]
    own = api.scenario(result).scenarios.iloc[0]
    assert not own.change_low < truth < own.change_high
    assert answer["low"] < truth < answer["high"]
    assert answer["estimate"] == answer["models"]["linear"] == approx(own.change)
    assert answer["status"] == "depends on the model"
    assert "dearer[a]" in result.record["verdict"]["reason"]


def test_there_is_an_answer_for_each_ratio_share_total_and_signed_own_elasticity(frame):
    result = compared(frame)
    found = answers(result)
    elasticities = [f"elasticity[{name},{mode}]" for name in SIGNS for mode in MODES]
    assert set(found) == {"vot", "dearer[revenue]", *(f"dearer[{m}]" for m in MODES), *elasticities}
    assert all(row["low"] <= row["estimate"] <= row["high"] for row in found.values())
    own = api.elasticities(result).elasticities.query("column == 'cost_b' and share == 'b'")
    assert found["elasticity[cost,b]"]["estimate"] == approx(own.elasticity.item())
    assert result.answers.name.tolist() == list(found)
    assert "answers" in result.figures()


def test_a_fare_that_follows_the_time_is_not_measured_and_the_verdict_says_why():
    frame = trips(1500)
    noise = np.random.default_rng(1).normal(0, 0.02, (4, len(frame)))
    frame = frame.assign(
        **{f"cost_{m}": frame[f"time_{m}"] + noise[j] for j, m in enumerate(MODES)}
    )
    result = compared(frame)
    assert not answers(result)["dearer[a]"]["measured"]
    assert "the cost of a barely varies" in result.record["verdict"]["reason"]


@pytest.mark.parametrize(
    ("low", "high", "sign", "others", "status"),
    [
        (-1.2, -0.8, -1, {}, "settled"),
        (-1.7, -0.8, -1, {}, "rough"),
        (-1.2, -0.8, -1, {"credible": -0.5}, "depends on the model"),
        (-1.2, -0.8, -1, {"wrong sign": 3.0}, "settled"),
        (-1.2, 0.1, -1, {}, "not measured"),
        (-1.2, -0.8, 1, {}, "not measured"),
        (-math.inf, math.inf, 0, {}, "not measured"),
        (-4.0, 2.0, 0, {}, "settled"),  # within 5% of the base
        (-6.0, 2.0, 0, {}, "not measured"),
    ],
)
def test_the_rules_of_an_answers_status(low, high, sign, others, status):
    best = Figure("revenue", "total", -1.0, base=100.0, expected_sign=sign)
    flexible = Figure("revenue", "total", -1.0, low, high)
    answer = answer_of(best, flexible, {"best": -1.0} | others, ["best", "credible"])
    assert answer.status == status
    assert answer.measured == (status != "not measured")


@pytest.mark.parametrize("model", [{"utility": "improved"}, MONOTONE], ids=["improved", "monotone"])
def test_a_form_that_the_data_chose_has_the_answers_intervals_saved_or_not(frame, model, tmp_path):
    result = api.compare(spec({"m": model}), frame, folds=2, jobs=1)
    found = answers(result)
    api.fit(spec({"m": model}), frame, jobs=1).save(tmp_path / "fit.json")
    for source in (result, tmp_path / "fit.json"):
        row = api.scenario(source, frame).scenarios.iloc[0]
        assert (row.change_low, row.change_high) == approx(
            (found["dearer[a]"]["low"], found["dearer[a]"]["high"])
        )
        row = api.elasticities(source, frame).elasticities.query("column == 'cost_a'").iloc[0]
        assert row.elasticity_low == approx(found["elasticity[cost,a]"]["low"], rel=0.02)
    [record] = result.record["models"]
    assert by_name(record["ratios"])["vot"]["high"] == approx(found["vot"]["high"])
    assert all(row["p_value"] is None for row in record["coefficients"])


def test_the_bootstrap_gives_intervals_to_coefficients_that_every_refit_shares(frame):
    models = {"nested": MONOTONE | {"nests": NESTS}, "improved": {"utility": "improved"}}
    result = api.fit(spec(models), frame.head(900), bootstrap=20, jobs=1)
    rows = result.coefficients.set_index("name")
    assert rows.low["lambda[ab]"] < rows.estimate["lambda[ab]"] < rows.high["lambda[ab]"]
    assert rows.query("model == 'improved'").low.isna().all()  # its searches find other terms
    assert "has no standard errors" not in result.render()


def test_where_tastes_differ_every_figure_keeps_an_interval_in_a_saved_fit(tmp_path):
    def with_tastes(time, cost, income, person):
        v = -time - cost
        v[:2] += np.random.default_rng(1).normal(0, 2, len(person))[person]
        return v

    frame = trips(3000, repeats=6, utility=with_tastes)
    fit = api.fit(spec({"m": {"utility": "improved"}}, {"respondent": "person"}), frame, jobs=1)
    assert fit.fitted.fits["m"].flexible.model.utility.reads_rivals
    fit.save(tmp_path / "fit.json")
    scenarios = {
        "dearer": {"set": {"cost_a": "cost_a * 1.3"}},
        "closed": {"remove": ["d"]},
        "new": {"add": {"e": {"like": "a"}}},
    }
    forecast = api.scenario(tmp_path / "fit.json", frame, scenarios=scenarios)
    rows = forecast.scenarios
    assert ((rows.change_low <= rows.change) & (rows.change <= rows.change_high)).all()
    surplus = forecast.welfare.iloc[0]
    assert surplus.surplus_change_low < surplus.surplus_change < surplus.surplus_change_high < 0
    rows = api.elasticities(tmp_path / "fit.json", frame).elasticities
    assert (
        (rows.elasticity_low <= rows.elasticity) & (rows.elasticity <= rows.elasticity_high)
    ).all()


def test_the_ratio_of_a_mixed_logit_keeps_its_own_interval_and_says_so():
    def hasty(time, cost, income, person):
        return -cost - np.random.default_rng(1).normal(1, 0.7, len(person))[person] * time

    frame = trips(1600, repeats=8, utility=hasty)
    result = compared(frame, {"mixed": KINDS["mixed"]}, {"respondent": "person"}, signs={})
    own = by_name(result.record["models"][0]["ratios"])["vot"]
    assert answers(result)["vot"]["high"] == own["high"]
    assert answers(result)["dearer[a]"]["interval"] == "flexible logit"
    assert "vot assume that mixed is right" in " ".join(result.render().split())


def test_scenario_says_what_its_intervals_assume_and_where_models_disagree(frame):
    models = LINEAR | {"specific": KINDS["linear"] | {"specific": ["cost"]}}
    for command in (api.scenario, api.elasticities):
        text = " ".join(command(spec(models), frame, jobs=1).render().split())
        assert "interval assumes that model" in text
        assert "disagree by more than their intervals" in text


def test_the_verdict_says_when_its_model_does_not_maximise_utility():
    frame = trips(3000)
    v = np.column_stack([-frame[f"time_{m}"] - frame[f"cost_{m}"] for m in MODES])
    v[frame.has_d == 0, 3] = -np.inf
    p, _ = nested(v, [0, 1], 2.5)
    draws = np.random.default_rng(5).random((len(frame), 1))
    frame["mode"] = np.take(MODES, (p.cumsum(axis=1) < draws).sum(axis=1))
    result = compared(frame, {"nested": KINDS["linear"] | {"nests": NESTS}})
    assert "not consistent with utility maximisation" in result.record["verdict"]["reason"]


def test_a_flexible_logit_that_breaks_the_signs_is_not_recommended():
    def humped(time, cost, income, person):
        return -cost - 3 * (time - 1.4) ** 2

    models = LINEAR | {"flexible": {"utility": "flexible"}}
    result = api.compare(spec(models), trips(1500, utility=humped), folds=3, jobs=1)
    assert result.record["verdict"]["best"] == "linear"
    assert "breaks the sign" in result.record["verdict"]["reason"]


def test_with_no_model_to_recommend_the_answers_are_the_flexible_logits():
    result = compared(trips(1000, utility=lambda time, cost, *_: 0.5 * time - cost))
    assert result.record["verdict"]["best"] is None
    found = answers(result)
    assert found["dearer[a]"]["estimate"] == found["dearer[a]"]["flexible"]
    assert found["dearer[a]"]["measured"]
    assert not found["elasticity[time,a]"]["measured"]
    assert "flexible logit" in result.render()


def test_large_data_are_sampled_which_widens_the_intervals(frame, monkeypatch):
    whole = answers(compared(frame))["elasticity[time,b]"]
    monkeypatch.setattr(flexible_fits, "_MOST_CASES", 500)
    result = compared(frame)
    sampled = answers(result)["elasticity[time,b]"]
    assert sampled["estimate"] == whole["estimate"]
    assert sampled["high"] - sampled["low"] > 1.5 * (whole["high"] - whole["low"])
    assert any("a sample of 500 cases" in note for note in result.record["notes"])


def test_held_out_rows_do_not_reach_the_answers(frame):
    frame = frame.assign(late=frame.index >= 3000)
    changed = frame.assign(mode=frame["mode"].mask(frame.late & (frame.index % 10 == 0), "b"))
    first, second = (
        api.compare(spec(split={"test": "late"}), each, jobs=1) for each in (frame, changed)
    )
    assert answers(first) == answers(second)


def test_improve_gives_answers_and_a_spec_that_asks_nothing_gets_none(frame):
    result = api.improve(spec(), frame, network=False, folds=0, jobs=1)
    assert set(answers(result)["dearer[a]"]["models"]) == {"linear", "improved"}
    plain = api.compare(trips_spec(models=LINEAR), frame, folds=0, jobs=1)
    assert plain.record["answers"] == []
    assert not plain.fitted.study.flexible_fits
