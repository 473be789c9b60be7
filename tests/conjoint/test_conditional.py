"""Held-out tasks, and predictions and forecasts from each respondent's posterior."""

import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx
from scipy.special import logsumexp

from nnlogit_cli import api
from nnlogit_cli.estimation.respondents.conditional import respondent_log_likelihoods
from tests.conjoint.studies import MODELS, PEOPLE, SPEC, Exact, choices, fitted
from tests.helpers import by_name

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PRODUCTS = pd.DataFrame({"task": 1, "shelf": list("abc"), "price": [1, 2, 4], "size": [1, 2, 4.3]})
DEARER = {"dearer": {"set": {"price": {"c": "price + 1"}}}}


def probabilities(*arguments, **options):
    return api.predict(*arguments, **options).predictions.probability.to_numpy()


@pytest.mark.parametrize("tasks", [2, "task > 6"])
def test_held_out_tasks_are_predicted_from_each_persons_others(tasks):
    rows = choices()
    shuffled = rows.sample(frac=1, random_state=0)
    result = api.compare(SPEC | {"split": {"tasks": tasks}}, shuffled, jobs=1)
    test = rows[rows.task > 6]
    p = Exact(result, rows[rows.task <= 6]).own(test)
    held_out = by_name(result.record["models"])["mixed"]["held_out"]
    assert (held_out["n"], held_out["conditional"]) == (2 * PEOPLE, True)
    assert held_out["log_loss"] == approx(-np.log(p[test.took == 1]).mean(), abs=1e-3)
    assert held_out["person_log_loss"] == approx(held_out["log_loss"])
    hits = p.reshape(-1, 3).argmax(axis=1) == test.took.to_numpy().reshape(-1, 3).argmax(axis=1)
    assert held_out["hit_ratio"] == approx(hits.mean(), abs=0.02)
    assert result.record["verdict"]["best"] == "mixed"


def test_a_held_out_choice_does_not_help_to_predict_itself():
    spec = SPEC | {"split": {"tasks": 1}}
    losses = []
    for shelf in "abc":
        rows = choices().copy()
        rows.loc[rows.task == 8, "took"] = (rows.shelf == shelf) * 1
        success = api.fit(spec, rows, models=["mixed"], jobs=1).success
        losses.append(success.query("rows == 'held out'").predicted_count.tolist())
    assert losses[1] == approx(losses[0]) and losses[2] == approx(losses[0])


def test_classes_are_conditional_too():
    models = MODELS | {"two": {"extends": "plain", "classes": 2, "membership": ["age"]}}
    spec = SPEC | {"models": models, "split": {"tasks": 2}}
    result = api.fit(spec, choices(), models=["two"], jobs=1)
    [record] = result.record["models"]
    estimates = {row["name"]: row["estimate"] for row in record["coefficients"]}
    chances = {row["respondent"]: row["probability"] for row in record["class_probabilities"]}
    test = choices().query("task > 6")
    p = 0
    for name in ("class 1", "class 2"):
        v = estimates[f"price[{name}]"] * test.price + estimates[f"size[{name}]"] * test["size"]
        in_class = np.exp(v) / np.exp(v).groupby([test.id, test.task]).transform("sum")
        p += in_class * [chances[person][name] for person in test.id]
    assert record["held_out"]["log_loss"] == approx(-np.log(p[test.took == 1]).mean())


def test_a_short_panel_keeps_its_first_task():
    rows = choices().query("id > 'P19' or task < 3")
    result = api.fit(SPEC | {"split": {"tasks": 3}}, rows, models=["plain"])
    assert result.record["models"][0]["held_out"]["n"] == 3 * 70 + 10


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"split": {"tasks": 0.5}}, "whole number of tasks"),
        ({"split": {"tasks": "id == 'P11'"}}, "every task of 1 respondent"),
        ({"split": {"tasks": "task"}}, "true or false"),
        ({"split": {"tasks": 2, "folds": 3}}, "folds or tasks, not both"),
        ({"split": {"test": "task > 6"}}, "give it as split.tasks"),
        ({"split": {"tasks": 2}, "data": SPEC["data"] | {"respondent": None}}, "data.respondent"),
    ],
)
def test_a_faulty_split_of_tasks_is_refused(changes, words):
    with pytest.raises(api.InputError, match=words):
        api.fit(SPEC | changes, choices(), models=["plain"])


def test_the_fits_own_cases_get_their_respondents_probabilities():
    expected = Exact(fitted(), choices()).own(choices())
    assert probabilities(fitted(), conditional=True) == approx(expected, abs=1e-3)


def test_products_get_the_mean_over_people_and_over_each_segment():
    exact = Exact(fitted(), choices())
    each = exact.each(PRODUCTS)
    table = api.predict(fitted(), PRODUCTS, conditional=True, by="age > 1").predictions
    assert table.segment.unique().tolist() == ["pooled", "0", "1"]
    expected = [each.mean(0), each[exact.ages <= 1].mean(0), each[exact.ages > 1].mean(0)]
    assert table.probability.to_numpy() == approx(np.concatenate(expected), abs=1e-3)
    first_choices = exact.each(PRODUCTS, scale=1e9).mean(axis=0)
    assert probabilities(fitted(), PRODUCTS, first_choices=True) == approx(first_choices, abs=5e-3)


def test_a_case_that_names_a_respondent_gets_theirs_however_the_id_is_spelt():
    each = Exact(fitted(), choices()).each(PRODUCTS)
    cases = pd.concat([PRODUCTS.assign(id=name) for name in (" p12", None, "P89")])
    expected = np.concatenate([each[2], each.mean(axis=0), each[-1]])
    assert probabilities(fitted(), cases, conditional=True) == approx(expected, abs=1e-3)


def test_people_count_by_their_sampling_weights():
    spec = SPEC | {"data": SPEC["data"] | {"weight": "1 + age"}}
    result = api.fit(spec, choices(), models=["mixed"], jobs=1)
    exact = Exact(result, choices())
    expected = np.average(exact.each(PRODUCTS), axis=0, weights=1 + exact.ages)
    assert probabilities(result, PRODUCTS, conditional=True) == approx(expected, abs=1e-3)


def test_other_choices_replace_the_fits_own():
    newcomers = choices().query("id < 'P15' and task < 4").assign(id=lambda rows: "N" + rows.id)
    expected = Exact(fitted(), newcomers).each(PRODUCTS).mean(axis=0)
    assert probabilities(fitted(), PRODUCTS, choices=newcomers) == approx(expected, abs=1e-3)


def test_a_forecast_has_the_shares_totals_and_surplus_of_the_posteriors():
    exact = Exact(fitted(), choices())
    changed = PRODUCTS.assign(price=[1, 2, 5])
    before, after = exact.each(PRODUCTS), exact.each(changed)
    totals = {"revenue": {"c": "price"}}
    result = api.scenario(fitted(), PRODUCTS, DEARER, totals=totals, conditional=True, by="age")
    pooled = result.scenarios.query("segment == 'pooled'")
    assert pooled.base_share.to_numpy() == approx(before.mean(axis=0), abs=1e-3)
    assert pooled.share.to_numpy() == approx(after.mean(axis=0), abs=1e-3)
    assert ((pooled.change_low <= pooled.change) & (pooled.change <= pooled.change_high)).all()
    young = result.scenarios.query("segment == '0'")
    assert young.share.to_numpy() == approx(after[exact.ages == 0].mean(axis=0), abs=1e-3)
    assert young.change_low.isna().all()
    assert result.totals.total[0] == approx(5 * after[:, 2].sum(), rel=2e-3)
    gains = [
        (logsumexp(exact.utilities(g, changed), 1) - logsumexp(exact.utilities(g, PRODUCTS), 1))
        @ exact.weights[g]
        for g in range(PEOPLE)
    ]
    assert result.welfare.surplus_change[0] == approx(np.mean(gains) / -exact.price, rel=2e-3)

    outright = api.scenario(fitted(), PRODUCTS, DEARER, first_choices=True)
    expected = exact.each(changed, scale=1e9).mean(axis=0)
    assert outright.scenarios.share.to_numpy() == approx(expected, abs=5e-3)
    assert outright.record["conditional"] == "first choices"
    assert outright.record["welfare"][0]["surplus_change"] is None


def test_a_conditional_forecast_can_be_calibrated_swept_and_given_a_new_product():
    scenarios = {
        "new": {"add": {"d": {"like": "c"}}},
        "best": {
            "sweep": {"p": {"from": 1, "to": 9, "steps": 2}},
            "set": {"price": {"c": "p"}},
            "maximise": "revenue",
        },
    }
    totals, targets = {"revenue": {"c": "price"}}, {"a": 0.2, "b": 0.3, "c": 0.5}
    result = api.scenario(fitted(), PRODUCTS, scenarios, targets, totals=totals, conditional=True)
    new = result.scenarios.query("scenario == 'new'")
    assert new.base_share.tolist() == approx([0.2, 0.3, 0.5, 0])
    assert new.share.iloc[2] == approx(new.share.iloc[3])
    assert result.optima.total[0] > result.totals.query("sweep == 'best'").total.max()


@pytest.mark.parametrize(
    "settings",
    [
        {"space": "wtp", "random": {"size": "normal", "price": "negative_lognormal"}},
        {"random": {"size": "normal"}, "nests": {"low": ["a", "b"]}},
        {"utility": "monotone", "constants": None, "random": {"asc[b]": "normal"}, "starts": 1},
        {"utility": "formula", "constants": None, "drop": None, "parameters": {"b": 1, "p": -1}}
        | {"utilities": "p * (price - b * size)", "random": {"b": "normal"}},
    ],
    ids=["wtp", "nested", "network", "formula"],
)
def test_by_bayes_rule_a_prediction_is_a_ratio_of_likelihoods(settings):
    spec = SPEC | {"models": {"m": MODELS["plain"] | {"draws": 512} | settings}}
    rows = choices().query("id < 'P50'")
    result = api.fit(spec, rows, jobs=1)
    last = rows.query("task == 8")
    p = probabilities(result, last, choices=rows.query("task < 8"))[last.took == 1]
    fit, data = result.fitted.fits["m"], result.fitted.study.dataset.data
    earlier = data[np.flatnonzero(np.arange(len(data)) % 8 < 7)]
    gains = respondent_log_likelihoods(fit, data) - respondent_log_likelihoods(fit, earlier)
    assert p == approx(np.exp(gains), abs=0.01)


def test_the_commands_take_a_saved_fit_that_holds_nobody(nnlogit):
    choices().drop(columns="age").to_csv("choices.csv", index=False)
    choices()[["id", "age"]].drop_duplicates().to_csv("people.csv", index=False)
    PRODUCTS.rename(columns=str.upper).to_csv("products.csv", sep=";", decimal=",", index=False)
    data = SPEC["data"] | {"path": "choices.csv", "join": {"path": "people.csv", "by": "id"}}
    with open("spec.yaml", "w") as file:
        yaml.safe_dump(SPEC | {"data": data, "scenarios": DEARER}, file)
    nnlogit("fit", "spec.yaml", "--people", "--save", "fit.json", "-j", 1)
    with open("fit.json") as file:
        assert "P12" not in file.read()
    expected = Exact(fitted(), choices()).each(PRODUCTS).mean(axis=0)
    for source in ("fit.json", "spec.yaml"):
        options = ["--conditional", "-m", "mixed", "--format", "json", "-j", 1]
        rows = nnlogit("predict", source, "products.csv", *options).json["predictions"]
        assert [row["probability"] for row in rows] == approx(expected, abs=2e-3)
        rows = nnlogit("scenario", source, "--data", "products.csv", *options).json["scenarios"]
        assert [row["base_share"] for row in rows] == approx(expected, abs=2e-3)
    run = nnlogit("predict", "fit.json", "products.csv", "--conditional", "--by", "age")
    assert "plain has the same coefficients for everyone" in run.err
    run = nnlogit("predict", "fit.json", "--choices", "choices.csv", "-o", "choices.csv", status=2)
    assert "choices.csv" in run.err


@pytest.mark.parametrize(
    ("cases", "options", "words"),
    [
        (PRODUCTS.assign(id="P1"), {"conditional": True}, "has no choices by id P1"),
        (PRODUCTS.drop(columns="size"), {"conditional": True}, "no column size"),
        (PRODUCTS, {"conditional": True, "columns": ["age"]}, "no column age"),
        (PRODUCTS, {"conditional": True, "by": "region"}, "no column region"),
        (PRODUCTS, {"by": "age"}, "goes with --conditional"),
    ],
)
def test_faulty_cases_are_refused(cases, options, words):
    with pytest.raises(api.InputError, match=words):
        api.predict(fitted(), cases, **options)
