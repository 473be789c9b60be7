"""`improve`: its steps, the spec that it writes, and its place in `compare` and `report`."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from nnlogit_cli import api
from nnlogit_cli.analysis.improvement.stability import selection_frequencies
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Variable
from nnlogit_cli.models.model import Model
from tests.analysis.by_hand import lengthen, long_spec
from tests.helpers import GIVEWAY, by_name, long_trips, trips, trips_spec

SPEC = """\
# Simulated trips.
data:
  path: trips.csv   # beside the spec
  choice: mode
alternatives: {a: {}, b: {}, c: {}, d: {available: has_d}}
attributes:
  time: time_{alt}
  cost: cost_{alt}
characteristics:
  income: income
signs: {time: negative, cost: negative}
models:
  mine:
    utility: linear   # the one to beat

# What a client asks for.
ratios:
  value_of_time: {of: time, per: cost}
"""
QUICK = ("--no-network", "--jobs", 1)


def curved(time, cost, income, person):
    return -3 * np.log(time) - cost * (0.4 + (person % 3 == 0)) + np.c_[[0, 1, 0, 0]] * income**2


@pytest.fixture
def spec(folder):
    trips(2500, utility=curved).to_csv("trips.csv", index=False)
    Path("spec.yaml").write_text(SPEC)
    return "spec.yaml"


def fitted(spec, name, data=None):
    return by_name(api.fit(spec, data, models=[name], jobs=1).record["models"])[name]


def test_the_steps_add_up_and_the_written_model_gives_the_same_fit(nnlogit, spec):
    result = nnlogit("improve", spec, "-o", "better.yaml", "--format", "json", *QUICK).json
    mine, found = result["models"]
    steps = by_name(result["steps"], "term")
    assert steps["log(time)"]["sentence"] == "time matters less as it grows"
    assert steps["log(time)"]["found_in_folds"] == 1
    gains = sum(step["gain"] for step in result["steps"])
    assert gains == pytest.approx(found["log_likelihood"] - mine["log_likelihood"])
    written = fitted("better.yaml", "improved")
    assert written["utility"] == "formula"
    assert written["log_likelihood"] == pytest.approx(found["log_likelihood"], abs=1e-6)
    assert written["ratios"][0]["estimate"] == pytest.approx(found["ratios"][0]["estimate"], 1e-3)
    lines = iter(Path("better.yaml").read_text().splitlines())
    assert all(line in lines for line in SPEC.splitlines())  # each, and in order


def test_a_steps_gain_is_that_of_the_model_written_by_hand(spec):
    data = trips(2500, utility=lambda t, c, i, p: -4 * np.log(t) - c + 0.45 * c * (i > 0))
    data.to_csv("trips.csv", index=False)
    first, *others = api.improve(spec, network=False, folds=0, jobs=1).record["steps"]
    assert first["term"] == "log(time)" and others
    own = {"attributes": {"time": "log(time_{alt})", "cost": "cost_{alt}"}}
    by_hand = fitted(trips_spec(**own), "linear", "trips.csv")["log_likelihood"]
    assert first["gain"] == pytest.approx(by_hand - fitted(spec, "mine")["log_likelihood"], abs=0.1)


def test_the_other_models_keep_their_fits_and_their_folds(nnlogit, spec):
    nnlogit("improve", spec, "-o", "better.yaml", "--folds", 0, *QUICK)
    before, after = (api.compare(s, jobs=1).record["models"][0] for s in (spec, "better.yaml"))
    assert after["log_likelihood"] == pytest.approx(before["log_likelihood"], abs=1e-8)
    assert after["held_out"]["log_loss"] == pytest.approx(before["held_out"]["log_loss"], abs=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        SPEC.replace("\n", "\r\n"),
        SPEC[: SPEC.index("models:")].rstrip(),
        SPEC[: SPEC.index("models:")] + "models: {improved: {utility: improved}}  # mine\n",
        yaml.safe_dump(yaml.safe_load(SPEC), default_flow_style=True, sort_keys=False),
        "---\n" + SPEC[: SPEC.index("\n# What")].replace("\n  ", "\n    ") + "...\n",
        SPEC.replace("path: trips.csv", "path: &file trips.csv"),
        SPEC.replace("path: trips.csv", "path: &file trips.csv") + "title: *file\n",
        SPEC.replace("path: trips.csv   # beside the spec", "path: >-\n    trips.csv\n"),
        SPEC.replace("  path: trips.csv", "  <<: {path: trips.csv}"),
        SPEC.replace("  mine:", "  mine: &mine").replace("beat\n", "beat\n  twin: *mine\n"),
    ],
    ids=[
        *("CRLF", "no models", "flow, with the name taken", "all flow", "document marks"),
        *("anchor", "alias", "block scalar", "merge key", "last model an alias"),
    ],
)
def test_a_spec_in_any_layout_is_written_into_another_folder(spec, text):
    Path(spec).write_bytes(text.encode())
    Path("out").mkdir()
    result = api.improve(spec, path="out/better.yaml", network=False, folds=0, jobs=1).record
    [name] = result["written"]
    wanted = result["models"][1]["log_likelihood"]
    assert fitted("out/better.yaml", name)["log_likelihood"] == pytest.approx(wanted, abs=1e-6)
    written = Path("out/better.yaml").read_text()
    assert yaml.safe_load(written).get("title") == yaml.safe_load(text).get("title")
    if not {"*file", "<<:"} & set(text.split()):
        assert ("# Simulated trips." in written) == ("# Simulated trips." in text)


def test_a_key_column_called_path_is_not_taken_for_a_file(spec):
    data = trips(2500, utility=curved).assign(path=lambda f: f.index % 5)
    data.to_csv("trips.csv", index=False)
    Path("paths.csv").write_text("route,km\n" + "".join(f"{k},{k}\n" for k in range(5)))
    join = "  choice: mode\n  join: {path: paths.csv, by: {path: route}}\n"
    Path(spec).write_text(SPEC.replace("  choice: mode\n", join))
    Path("out").mkdir()
    api.improve(spec, path="out/better.yaml", network=False, folds=0, jobs=1)
    written = yaml.safe_load(Path("out/better.yaml").read_text())
    assert written["data"]["join"] == {"path": "../paths.csv", "by": {"path": "route"}}


def test_hidden_columns_and_numbers_among_text_levels_read_back(folder):
    data = lengthen(trips(3000, utility=curved))
    data["cars"] = np.take(["0", "1", "2+"], data.person % 3)
    attributes = {"time": "piecewise(time, [1])", "cost": "cost / 2"}
    attributes["by_cars"] = "cost * category(cars, base=0)"
    spec = long_spec(attributes=attributes, characteristics={"cars": "category(cars)"})
    spec |= {"signs": {}, "ratios": {}}
    result = api.improve(spec, data, path="better.yaml", network=False, folds=0, jobs=1).record
    wanted = result["models"][1]["log_likelihood"]
    assert fitted("better.yaml", "improved", data)["log_likelihood"] == pytest.approx(wanted)


def test_a_spec_that_would_not_load_is_not_kept(nnlogit, spec, monkeypatch):
    entry = {"utility": "formula", "parameters": ["b"], "utilities": "b * absent"}
    monkeypatch.setattr("nnlogit_cli.study.results.improved_spec.model_entry", lambda *_: entry)
    done = nnlogit("improve", spec, "-o", "better.yaml", "--folds", 0, *QUICK, status=2)
    assert "was not written" in done.err and "absent" in done.err
    assert "log(time)" in done.out and not Path("better.yaml").exists()


def test_levels_stretches_and_odd_names_are_written_so_that_they_read_back(folder):
    data = trips(3000, utility=curved)
    data["job type"] = np.take(["shop & co", "farm", "mill"], data.person % 3)
    data["band"] = np.digitize(data.income, [-1, 1])
    attributes = {"time": "time_{alt}", "steps": "piecewise(cost_{alt}, [2])"}
    attributes["by band"] = "time_{alt} * category(band, base=1)"
    characteristics = {"job": "category(`job type`)", "net pay": "income"}
    characteristics["coded"] = "category(band, coding=effects)"
    spec = trips_spec(attributes=attributes, characteristics=characteristics)
    result = api.improve(spec, data, path="better.yaml", network=False, folds=0, jobs=1).record
    wanted = result["models"][1]["log_likelihood"]
    assert "shop & co" in Path("better.yaml").read_text()
    assert fitted("better.yaml", "improved", data)["log_likelihood"] == pytest.approx(wanted)


def test_a_saved_fit_predicts_as_the_written_model_does(nnlogit, spec):
    nnlogit("improve", spec, "-o", "better.yaml", "--folds", 0, *QUICK)
    nnlogit("fit", spec, "-m", "improved", "--save", "fit.json", "--jobs", 1)
    saved = api.predict("fit.json", "trips.csv").predictions.select_dtypes(float)
    written = api.predict("better.yaml", "trips.csv", models=["improved"]).predictions
    np.testing.assert_allclose(saved, written[saved.columns], atol=1e-6)


def test_a_box_cox_curve_is_said_written_and_saved(nnlogit, spec):
    data = long_trips(12_000, lambda minutes: -10 * minutes / (minutes + 50))
    data.to_csv("trips.csv", index=False)
    result = nnlogit("improve", spec, "-o", "better.yaml", "--format", "json", "--folds", 0, *QUICK)
    step = result.json["steps"][0]
    assert step["sentence"] == "time matters less as it grows"
    assert step["term"] == "boxcox(1 + time / 50, -1)"
    nnlogit("fit", spec, "-m", "improved", "--save", "fit.json", "--jobs", 1)
    saved = api.predict("fit.json", "trips.csv").predictions.select_dtypes(float)
    written = api.predict("better.yaml", "trips.csv", models=["improved"]).predictions
    np.testing.assert_allclose(saved, written[saved.columns], atol=1e-6)


def test_a_main_effect_is_listed_before_its_interaction_that_gains_more(spec):
    data = trips(8000, utility=lambda t, c, i, p: -t - np.log(c) * (0.7 + 3 * (i > 0)))
    steps = api.improve(spec, data, network=False, folds=0, jobs=1).record["steps"]
    assert [step["term"] for step in steps[:2]] == ["log(cost)", "log(cost) * (income > 0)"]
    assert steps[0]["gain"] < steps[1]["gain"]


def test_a_bend_in_a_rising_effect_is_not_said_to_be_a_loss(spec):
    def rises_less(time, cost, income, person):
        return -time - cost + np.c_[[0, 1, 0, 0]] * np.minimum(3 * income, income)

    steps = api.improve(spec, trips(6000, utility=rises_less), network=False, folds=0, jobs=1)
    assert steps.record["steps"][0]["sentence"].startswith(
        "as income grows, b gains, and more slowly above"
    )


def test_the_ladder_holds_the_models_that_terms_gives(spec):
    result = api.improve(spec, network=False, folds=2, jobs=1)
    ladder = result.record["ladder"]
    assert [size["gain"] for size in ladder] == sorted(size["gain"] for size in ladder)
    [written] = [size for size in ladder if size["is_written"]]
    assert written["parameters"] == result.record["models"][1]["parameters"]
    smallest = ladder[0]
    asked = api.improve(spec, terms=smallest["terms"], network=False, folds=2, jobs=1).record
    start, model = asked["models"]
    assert model["parameters"] == smallest["parameters"] < written["parameters"]
    assert smallest["gain"] == pytest.approx(model["log_likelihood"] - start["log_likelihood"])
    assert smallest["held_out_log_loss"] == pytest.approx(model["held_out"]["log_loss"])
    assert f"--terms {smallest['terms']}" in result.render()


def test_what_the_alternatives_share_is_written_once(folder):
    data = trips(5000, utility=lambda t, c, i, p: -3 * np.log(t) - 2 * c / np.exp(i / 2))
    cost = {mode: f"cost_{mode}" for mode in "abc"}
    spec = trips_spec(
        attributes={"time": "time_{alt}", "cost": cost}, characteristics={"pay": "exp(income / 2)"}
    )
    result = api.improve(spec, data, path="better.yaml", network=False, folds=0, jobs=1).record
    entry = yaml.safe_load(Path("better.yaml").read_text())["models"]["improved"]
    assert entry["common"] == "b_log_time * log(time)\n+ b_cost_per_pay * cost / pay"
    assert "time" not in "".join(entry["utilities"].values())
    wanted = result["models"][1]["log_likelihood"]
    assert fitted("better.yaml", "improved", data)["log_likelihood"] == pytest.approx(wanted)


def test_a_knot_counts_as_found_only_where_a_fold_has_one_near_it():
    time = Variable("attribute", 0)
    data = api.fit(trips_spec(), trips(), jobs=1).fitted.study.dataset.data  # from 0.5 to 3

    def fit_with(form, at):
        utility = Improved(4, (ProductTerm((Factor(time, form, at),), (0, 1)),), ("b",))
        return SimpleNamespace(model=Model(utility, Logit()), theta=np.zeros(1))

    folds = [fit_with("above", 1), fit_with("below", 1.2), fit_with("above", 2), fit_with("log", 0)]
    assert selection_frequencies(folds[0], folds, data) == {"b": 0.5}
    assert selection_frequencies(folds[3], folds, data) == {"b": 1}


def test_check_judges_the_search_by_the_model_that_it_starts_from():
    attributes = {"time": "time_{alt}", "size": {"a": 1, "b": 3, "c": 2, "d": 5}}
    models = {"linear": {"utility": "linear", "constants": False}, "new": {"utility": "improved"}}
    spec = trips_spec(attributes=attributes, signs={"size": "positive"}, models=models)
    assert api.check(spec, trips(), models=["new"]).record["problems"] == []


@pytest.mark.parametrize("constants", [False, ["b"], ["a"]])
def test_constants_that_the_start_lacks_are_found_said_and_written(folder, constants):
    data = trips(4000, utility=lambda t, c, i, p: np.c_[[0, 0.5, -0.5, 0.2]] - t - 0.5 * c)
    spec = trips_spec(
        characteristics={}, models={"mine": {"utility": "linear", "constants": constants}}
    )
    result = api.improve(spec, data, path="better.yaml", network=False, folds=0, jobs=1).record
    assert [step["sentence"][-9:] for step in result["steps"]] == ["constants"]
    by_hand = fitted(trips_spec(characteristics={}), "linear", data)["log_likelihood"]
    assert result["models"][1]["log_likelihood"] == pytest.approx(by_hand)
    assert fitted("better.yaml", "improved", data)["log_likelihood"] == pytest.approx(by_hand)


def test_a_right_model_is_written_as_it_was(nnlogit, spec):
    trips(600).to_csv("trips.csv", index=False)
    assert "No plain term" in nnlogit("improve", spec, "-o", "better.yaml", *QUICK).out
    models = yaml.safe_load(Path("better.yaml").read_text())["models"]
    assert models["improved"] == models["mine"]


def test_the_share_recovered_is_of_the_networks_held_out_gain(nnlogit):
    result = nnlogit("improve", GIVEWAY, "-m", "linear,nn1-2", "--format", "json", "-j", 1).json
    linear, found, network = (model["held_out"]["log_loss"] for model in result["models"])
    assert result["recovered"] == pytest.approx((linear - found) / (linear - network))


def test_when_a_network_wins_compare_says_what_to_write_and_draws_it():
    result = api.compare(GIVEWAY, models=["linear", "nn1-2"], jobs=1)
    assert "What to write in place of linear" in result.render()
    assert "missed" not in result.render()
    panel = result.figures()["utility_of_give_way"].axes[0]
    linear, found, network, flexible = (line.get_ydata() for line in panel.lines[:4])
    assert np.diff(linear, 2) == pytest.approx(0, abs=1e-6)
    assert np.corrcoef(found, network)[0, 1] > 0.85
    assert np.corrcoef(found, flexible)[0, 1] > 0.85


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "spec.yaml"], "is an input"),
        (["-o", "-"], "name of a file"),
        (["-m", "x"], "no model"),
    ],
)
def test_bad_usage_is_refused_and_the_spec_is_kept(nnlogit, spec, arguments, words):
    assert words in nnlogit("improve", spec, *arguments, status=2).err
    assert Path(spec).read_text() == SPEC


def test_a_slope_that_is_left_to_one_alternative_is_said_so():
    data = trips(4000, utility=lambda t, c, i, p: -t - np.c_[[0, 2, 0, 0]] * (c - 1.5))
    result = api.improve(trips_spec(characteristics={}), data, network=False, folds=0, jobs=1)
    assert [step["sentence"] for step in result.record["steps"]] == ["keep cost only for b"]


def test_common_terms_are_added_to_each_utility_and_a_fault_is_reported_at_their_key():
    def log_likelihood(**keys):
        model = {"utility": "formula", "parameters": ["asc", "b", "c"]} | keys
        return fitted(trips_spec(models={"m": model}), "m", trips())["log_likelihood"]

    shared = "b * time if income > 0 else c * time"
    in_full = dict.fromkeys("abcd", shared) | {"a": f"asc + ({shared})"}
    assert log_likelihood(common=shared, utilities={"a": "asc"}) == pytest.approx(
        log_likelihood(utilities=in_full)
    )
    with pytest.raises(api.InputError, match=r"models\.m\.common: "):
        log_likelihood(common="b * (time + c", utilities={"a": "asc"})
