import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx
from scipy.special import expit, logsumexp, softmax

from nnlogit_cli import api
from nnlogit_cli.arrays import central_differences
from nnlogit_cli.estimation.latent_class import multistart as class_search
from nnlogit_cli.estimation.latent_class.nodes import class_likelihood
from nnlogit_cli.estimation.optimisers.multistart import LocalOptima
from nnlogit_cli.estimation.respondents import panel
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import by_name, public, trips, trips_spec
from tests.models.building import build, ranked

PEOPLE, REPEATS = 400, 8
RATIOS = {"worth": {"of": "time", "per": "cost"}}
SPEC = trips_spec({"respondent": "person"}, ratios=RATIOS)
TWO = {"classes": 2, "use": ["time", "cost"], "constants": False}
MEMBERS = TWO | {"membership": ["income"]}
TRUTH = {"time[class 1]": -2, "cost[class 1]": -0.5, "time[class 2]": -0.4, "cost[class 2]": -1.5}
TRUTH |= {"membership[class 2]": -0.8, "membership[income,class 2]": 1}
FORMULA = {"utility": "formula", "parameters": {"b": -1, "c": -1, "power": 1}}
FORMULA |= {"utilities": "b * time ** power + c * cost"}
CHANCE = np.random.default_rng(3).random(PEOPLE)


def simulated(start=-0.8, slope=1, people=PEOPLE):
    def utility(time, cost, income, person):
        second = CHANCE[person] < expit(start + slope * income)
        return np.where(second, -0.4 * time - 1.5 * cost, -2 * time - 0.5 * cost)

    return trips(people * REPEATS, repeats=REPEATS, utility=utility)


def with_model(settings, spec=SPEC):
    return spec | {"models": {"m": {"utility": "linear"} | settings}}


@pytest.fixture(scope="module")
def frame():
    return simulated()


@pytest.fixture(scope="module")
def fitted(frame):
    return api.fit(with_model(MEMBERS), frame, jobs=1)


def record_of(result):
    [record] = result.record["models"]
    return record | {key: by_name(record[key]) for key in ("coefficients", "ratios")}


def by_hand(theta, frame):
    """The chance of each class (2, N), and each class's probabilities (2, 4, N)."""
    x = np.array([[frame[f"{name}_{mode}"] for mode in "abcd"] for name in ("time", "cost")])
    v = np.tensordot(theta[:4].reshape(2, 2), x, 1)
    v[:, 3, frame.has_d == 0] = -np.inf
    second = expit(theta[4] + theta[5] * frame.income.to_numpy())
    return np.array([1 - second, second]), softmax(v, axis=1)


def joint(theta, frame):
    """(2, people): the log of the chance of each class and the choices."""
    prior, p = by_hand(theta, frame)
    chosen = p[:, frame["mode"].map("abcd".index), np.arange(len(frame))]
    return np.log(prior[:, ::REPEATS]) + np.log(chosen).reshape(2, -1, REPEATS).sum(axis=2)


def shares(theta, frame):
    prior, p = by_hand(theta, frame)
    return (prior[:, None] * p).sum(axis=0).mean(axis=1)


def slopes(function, theta):
    return central_differences(lambda thetas: np.array([*map(function, thetas)]), theta)


def test_recovers_the_truth(fitted):
    assert_recovers(record_of(fitted), TRUTH)


def test_the_maximum_and_its_errors_are_those_of_a_likelihood_written_by_hand(fitted, frame):
    record = record_of(fitted)
    theta = column(record)

    def scores(at):
        return slopes(lambda one: logsumexp(joint(one, frame), axis=0), at)

    bread = np.linalg.inv(-slopes(lambda at: scores(at).sum(axis=1), theta))
    covariance = bread @ scores(theta) @ scores(theta).T @ bread
    assert record["log_likelihood"] == approx(logsumexp(joint(theta, frame), axis=0).sum())
    assert scores(theta).sum(axis=1) == approx(0, abs=1e-3)
    assert column(record, "se_classic") == approx(np.diag(bread) ** 0.5, rel=1e-3)
    assert column(record, "se") == approx(np.diag(covariance) ** 0.5, rel=1e-3)

    def figures(at):
        own, worths = by_hand(at, frame)[0].mean(axis=1), at[[0, 2]] / at[[1, 3]]
        return np.array([own[0], worths[1], own @ worths])

    first, second, mean = (
        record["classes"][0],
        *map(record["ratios"].get, ["worth[class 2]", "worth"]),
    )
    errors = np.diag(slopes(figures, theta).T @ covariance @ slopes(figures, theta)) ** 0.5
    assert [first["share"], second["estimate"], mean["mean"]] == approx(figures(theta))
    assert [first["se"], second["se"], mean["mean_se"]] == approx(errors, rel=1e-3)
    posteriors = fitted.class_probabilities.astype({"respondent": int}).sort_values("respondent")
    assert posteriors["probability_class 2"].to_numpy() == approx(
        softmax(joint(theta, frame), 0)[1]
    )


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        ({"weight": "w", "count": "copies"}, {"shared": ["cost"], "membership": ["income"]}),
        ({"respondent": None, "count": "copies"}, {"space": "wtp"}),
        ({}, {"nests": {"pair": ["a", "b"]}}),
        ({}, {"nests": {"one": ["a", "b"], "two": ["b", "c"]}, "cross_nested": True}),
        ({"choice": None, "ranks": "rank_{alt}"}, {}),
        ({"worst": "worst"}, {}),
        ({}, FORMULA | {"shared": ["power"]}),
    ],
)
def test_the_gradient_and_hessian_are_those_of_the_value(data, settings, monkeypatch):
    monkeypatch.setattr(panel, "BLOCK_VALUES", 1)
    monkeypatch.setattr(panel, "_FEWEST_CASES", 25)
    monkeypatch.setattr(panel, "_MOST_CACHED_VALUES", 0)
    random = np.random.default_rng(0)
    frame = ranked(trips(90, repeats=4)).sample(70, random_state=0)
    frame = frame.assign(w=random.uniform(1, 3, 70), copies=random.integers(1, 3, 70))
    spec = trips_spec({"respondent": "person"} | data, money="cost")
    model, cases = build(spec, frame, {"utility": "linear", "classes": 3} | settings)
    likelihood = class_likelihood(model, cases)
    theta = model.parameters.start + random.uniform(-0.2, 0.2, model.size)
    point = likelihood.point(theta)
    values, gradients = (
        central_differences(lambda t, k=k: likelihood(t)[k], theta) for k in (0, 1)
    )
    assert point.gradient == approx(values, abs=1e-5)
    assert point.hessian == approx(gradients, abs=1e-3)
    scores = [block.scores().sum(axis=1) for *_, block in likelihood.contributions(theta[None])]
    assert sum(scores) == approx(point.gradient)


def test_units_the_order_of_rows_and_other_ways_to_write_it_change_nothing(fitted, frame):
    reached = record_of(fitted)["log_likelihood"]
    other = frame.sample(frac=1, random_state=0).assign(income=frame.income * 100 + 2000)
    other = other.assign(**{f"cost_{mode}": other[f"cost_{mode}"] * 1e4 for mode in "abcd"})
    assert fit(SPEC, other, **MEMBERS)["log_likelihood"] == approx(reached)
    in_money = fit(SPEC | {"money": "cost"}, frame, **MEMBERS, space="wtp")
    worth = record_of(fitted)["ratios"]["worth[class 2]"]
    assert in_money["log_likelihood"] == approx(reached)
    assert in_money["coefficients"]["wtp[time,class 2]"]["se"] == approx(worth["se"], rel=1e-3)
    written = fit(SPEC, frame, **FORMULA, classes=2, membership=["income"], fixed={"power": 1})
    assert written["log_likelihood"] == approx(reached)


def test_a_respondents_weight_is_so_many_copies_of_them(frame):
    double = frame.person % 3 == 0
    copied = fit(
        SPEC, pd.concat([frame, frame[double].assign(person=-1 - frame.person)]), **MEMBERS
    )
    spec = trips_spec({"respondent": "person", "weight": "w"})
    weighted = fit(spec, frame.assign(w=1 + double), **MEMBERS)
    assert column(weighted) == approx(column(copied), abs=1e-4)
    assert weighted["classes"][0]["share"] == approx(copied["classes"][0]["share"], abs=1e-5)


def test_a_class_that_the_spec_names_keeps_its_number(frame):
    record = fit(SPEC, frame, **TWO, fixed={"time[class 1]": -0.4})
    assert record["classes"][0]["share"] < 0.5
    assert_recovers(record, {"cost[class 1]": -1.5, "time[class 2]": -2})


def test_classes_may_differ_in_scale_alone():
    def utility(time, cost, income, person):
        return np.where(CHANCE[person] < 0.4, 0.3, 1) * (-3 * time - 1.5 * cost)

    formula = FORMULA | {"parameters": ["b", "c", "s"], "utilities": "s * (b * time + c * cost)"}
    frame = trips(PEOPLE * REPEATS, repeats=REPEATS, utility=utility)
    record = fit(SPEC, frame, **formula, classes=2, shared=["b", "c"], fixed={"s[class 1]": 1})
    first, second = (own["share"] for own in record["classes"])
    assert_recovers(record, {"s[class 2]": 0.3 if first > second else 1 / 0.3})


def test_ordered_classes_have_their_own_constants():
    random, person = np.random.default_rng(0), np.arange(PEOPLE * REPEATS) // REPEATS
    x = random.normal(size=len(person))
    v = np.where(CHANCE[person] < 0.3, 2 - x, x) + random.logistic(size=len(x))
    frame = pd.DataFrame({"person": person, "x": x, "level": np.digitize(v, [-0.5, 1])})
    spec = {"data": {"choice": "level", "respondent": "person"}, "alternatives": [0, 1, 2]}
    for seed in range(3):
        record = fit(
            spec | {"characteristics": {"x": "x"}, "seed": seed}, frame, ordered=True, classes=2
        )
        truth = {"x[class 1]": 1, "x[class 2]": -1, "constant[class 2]": 2, "cut[0|1]": -0.5}
        assert_recovers(record, truth)


def test_elasticities_and_scenarios_follow_membership(fitted, frame):
    theta = column(record_of(fitted))
    found = api.elasticities(fitted, columns=["income"]).elasticities
    before, after = (shares(theta, frame.assign(income=frame.income * f)) for f in (1, 1 + 1e-6))
    assert found.elasticity.to_numpy() == approx(np.log(after / before) / 1e-6, rel=1e-3)
    richer = api.scenario(fitted, scenarios={"s": {"set": {"income": "income + 1"}}}).scenarios

    def change(at):
        return shares(at, frame.assign(income=frame.income + 1)) - shares(at, frame)

    jacobian = slopes(change, theta)
    errors = np.diag(jacobian.T @ fitted.fitted.fits["m"].covariance @ jacobian) ** 0.5
    assert richer.change.to_numpy() == approx(change(theta))
    assert (richer.change_high - richer.change_low).to_numpy() == approx(3.92 * errors, rel=0.05)


def test_a_step_in_a_dummy_follows_membership(frame):
    frame = frame.assign(income=1 * (frame.income > 0))
    result = api.fit(with_model(MEMBERS), frame, jobs=1)
    low, high = (shares(column(record_of(result)), frame.assign(income=end)) for end in (0, 1))
    found = api.elasticities(result, columns=["income"]).elasticities
    assert found.share_change.to_numpy() == approx(high - low)


def test_with_even_shares_the_median_may_be_either_class_and_refits_keep_their_numbers():
    frame = simulated(start=0, slope=0, people=150)
    record = record_of(api.fit(with_model(TWO), frame, jobs=1, bootstrap=40))
    assert (
        record["coefficients"]["time[class 1]"]["high"]
        - record["coefficients"]["time[class 1]"]["low"]
        < 0.8
    )
    median = by_name(fit(SPEC, frame, **TWO)["ratios"])["worth"]
    assert median["low"] < 0.4 / 1.5 and median["high"] > 2 / 0.5


def test_a_class_that_runs_away_is_named_and_the_rest_stands():
    def utility(time, cost, income, person):
        v = -time - 0.5 * cost
        v[1] += np.where(CHANCE[person] < 0.3, -99, 2)
        return v

    frame = trips(200 * REPEATS, repeats=REPEATS, utility=utility)
    record = fit(SPEC, frame, classes=2, use=["time", "cost"], constants=["b"])
    assert not record["coefficients"]["asc[b,class 2]"]["estimable"]
    assert "Class 2 runs away: no finite estimate exists for asc[b]" in record["notes"][0]
    assert_recovers(record, {"asc[b,class 1]": 2, "time[class 2]": -1})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (TWO | {"fixed": {"time[class 2]": 9, "cost[class 2]": 9}}, "class 2 is empty"),
        ({"classes": 2, "use": [], "constants": ["b"], "fixed": {"asc[b,class 3]": 0}}, "to fix"),
        (TWO | {"shared": ["time", "cost"]}, "the classes cannot differ"),
        (TWO | {"shared": ["tme"]}, "Did you mean time"),
        (TWO | {"membership": ["time"]}, "no characteristic time"),
        (TWO | {"membership": ["varying"]}, "differs between one respondent's cases"),
        (TWO | {"membership": ["one"]}, "one is the same for everyone"),
        (TWO | {"random": {"time": "normal"}}, "each its own model"),
        (TWO | {"classes": [2, 2]}, "listed twice"),
        ({"utility": "nn1", "classes": 2}, "write the bend in a formula"),
        ({"shared": ["time"]}, "no effect without `classes`"),
    ],
)
def test_what_cannot_be_fitted_is_said(settings, words):
    characteristics = {"varying": "has_d", "one": "1 + 0 * income"}
    with pytest.raises(api.NnlogitError, match=words):
        fit(SPEC | {"characteristics": characteristics}, simulated(people=60), **settings)


def test_a_class_that_keeps_to_one_alternative_stands_and_one_that_never_errs_does_not():
    def people(rule):
        def utility(time, cost, income, person):
            return np.where(CHANCE[person] < 0.3, rule(time), -0.5 * time - cost)

        return trips(100 * REPEATS, repeats=REPEATS, utility=utility)

    settings = TWO | {"constants": ["a"]}
    loyal = fit(SPEC, people(lambda time: np.eye(4)[:, :1] * 99), **settings)
    assert loyal["classes"][1]["share"] == approx(np.mean(CHANCE[:100] < 0.3), abs=0.01)
    assert_recovers(loyal, {"time[class 1]": -0.5})
    with pytest.raises(api.EstimationError, match="class 2 runs away: it predicts"):
        fit(SPEC, people(lambda time: -1e6 * time), **settings)


def test_shares_that_the_data_leave_open_give_no_estimate():
    with pytest.raises(api.EstimationError, match="Use fewer classes"):
        fit(trips_spec(), trips(), classes=2, use=[])


def test_every_command_and_a_saved_fit(nnlogit, folder):
    simulated(people=120).to_csv("trips.csv", index=False)
    spec = with_model(MEMBERS | {"classes": [1, 2]}) | {"money": "cost"}
    spec["data"] = spec["data"] | {"path": "trips.csv"}
    (folder / "s.yaml").write_text(yaml.safe_dump(spec))
    printed = nnlogit("fit", "s.yaml", "--save", "fit.json", "--jobs", 1).out
    assert "m-2: classes" in printed and "membership[income]" in printed
    assert nnlogit("fit", "fit.json").out == printed
    assert "probabilit" not in (folder / "fit.json").read_text().replace("of probabilities", "")
    people = nnlogit("fit", "fit.json", "--table", "class_probabilities", "--format", "csv").out
    assert len(people.splitlines()) == 121
    assert "class 2" in nnlogit("fit", "fit.json", "--table", "class_probabilities").out
    for command in (["predict"], ["elasticities"], ["scenario", "--set", "cost_a=2*cost_a"]):
        fresh, saved = (nnlogit(*command, s, "--format", "csv").out for s in ("s.yaml", "fit.json"))
        assert fresh == saved
    nnlogit("check", "s.yaml")
    compared = nnlogit("compare", "s.yaml", "--folds", 3, "--jobs", 1, "--format", "json").json
    assert compared["verdict"]["best"] == "m-2"


def test_electricity_has_the_best_of_three_maxima():
    """gmnl and lcl-choice agree on it. The others are at -4304.5 and -4338.4."""
    data = {"layout": "long", "case": "chid", "alternative": "alt", "choice": "choice"}
    spec = {
        "data": data | {"path": str(public("electricity.csv")), "respondent": "id"},
        "alternatives": [1, 2, 3, 4],
        "attributes": {name: name for name in ["pf", "cl", "loc", "wk", "tod", "seas"]},
    }
    record = fit(spec, constants=False, classes=3)
    found = [own["share"] for own in record["classes"]]
    assert record["log_likelihood"] == approx(-4298.03, abs=0.01)
    assert found == sorted(found, reverse=True)


@pytest.mark.parametrize("seed", range(5))
def test_the_highest_maximum_is_reached_though_its_basin_is_narrow(seed):
    """Apollo's example. About half of all starts end at -1562.2, and another maximum is -1549.3."""
    spec = {
        "seed": seed,
        "data": {"path": str(public("swiss_route.csv")), "choice": "choice", "respondent": "ID"},
        "alternatives": [1, 2],
        "attributes": {name: name + "{alt}" for name in ("tt", "tc", "hw", "ch")},
        "characteristics": {"commute": "commute", "has_car": "car_availability"},
    }
    people = list(spec["characteristics"])
    record = fit(spec, classes=2, shared=["asc"], drop=people, membership=people)
    assert record["log_likelihood"] == approx(-1549.119, abs=0.01)


def test_a_split_gives_one_classs_place_to_half_of_another(frame):
    model, _ = build(SPEC, frame, {"utility": "linear"} | TWO | {"classes": 3})
    origin = class_search.OneClassFit(model, np.zeros(8), np.eye(2), np.eye(8), 1)
    classes = np.array([[-1.0, -2], [-10, -20], [-100, -200]])
    for seed in range(6):
        theta = origin.split(np.append(classes, [1, 2]), np.random.default_rng(seed), 0.1)
        found = theta[:6].reshape(3, 2)
        [kept] = np.flatnonzero((found == classes).all(axis=1))
        halves, others = np.delete(found, kept, axis=0), np.delete(classes, kept, axis=0)
        assert any(halves.mean(axis=0) == approx(parted) for parted in others)
        assert 0 < np.abs(halves[0] - halves[1]).max() < 1
        assert theta[6:].tolist() == [0, 0]


def test_a_model_that_its_restriction_beats_climbs_again_from_that(frame, fitted, monkeypatch):
    search = class_search.search

    def stuck_with_membership(data, origin, *others):
        if not origin.model.mixture.membership:
            return search(data, origin, *others)
        end = class_search.ascend(origin.model, data, origin.theta[None], origin.inverse[None])
        return LocalOptima(end, np.ones(1))

    monkeypatch.setattr("nnlogit_cli.estimation.latent_class.fit.search", stuck_with_membership)
    models = {"small": {"utility": "linear"} | TWO, "large": {"utility": "linear"} | MEMBERS}
    _, large = api.fit(SPEC | {"models": models}, frame, jobs=1).record["models"]
    assert large["log_likelihood"] == approx(record_of(fitted)["log_likelihood"])
    assert "from the estimates of small" in large["method"]


def test_a_spurious_class_of_a_few_people_gives_way_to_a_regular_maximum():
    frame = trips(600, repeats=4, utility=lambda time, cost, *_: -3 * np.log(time) - cost)
    record = fit(trips_spec({"respondent": "person"}), frame, classes=2, use=["time"])
    assert any("degenerate solution" in note for note in record["notes"])
