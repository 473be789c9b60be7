import pytest
from pytest import approx
from scipy.stats import chi2, f

from nnlogit_cli import api
from tests.analysis.by_hand import KINDS
from tests.helpers import by_name, trips, trips_spec

AB, BOTH = {"x": ["a", "b"]}, {"x": ["a", "b"], "y": ["c", "d"]}
PEOPLE = {"respondent": "person"}


def compared(small, large, frame=None, **data):
    models = {"small": {"utility": "linear"} | small, "large": {"utility": "linear"} | large}
    frame = trips(500) if frame is None else frame
    return api.compare(trips_spec(data, models=models), frame, folds=0, jobs=1).record


@pytest.mark.parametrize(
    ("small", "large", "freed"),
    [
        ({"use": ["time", "cost"]}, {}, 3),
        ({"constants": False}, {}, 3),
        ({}, {"specific": ["time"]}, 3),
        ({"fixed": {"time": -1}}, {}, 1),
        ({"fixed": {"time": -1}}, {"specific": ["time"], "fixed": {"time[a]": -1}}, 3),
        ({"use": ["time"]}, {"fixed": {"cost": 0}}, 3),
        ({"fixed": {"cost": 0, "time": -1}}, {"use": ["time", "income"]}, 1),
        ({}, {"nests": AB}, 1),
        ({}, {"nests": BOTH, "normalisation": "unscaled"}, 2),
        ({"nests": {"other_name": ["b", "a"]}}, {"nests": BOTH}, 1),
        ({"nests": BOTH, "shared_lambda": True}, {"nests": BOTH}, 1),
        ({"nests": AB, "fixed": {"lambda[x]": 0.5}}, {"nests": AB}, 1),
        ({"nests": AB, "fixed": {"lambda[x]": 1}}, {"specific": ["cost"]}, 3),
        ({"use": ["time"]}, {"use": ["cost", "income"]}, None),
        ({"use": ["time"], "specific": ["time"], "constants": False}, {}, None),
        ({}, {"specific": ["time"], "fixed": {"time[a]": -1}}, None),
        ({"use": ["time"]}, {"fixed": {"cost": -1}}, None),
        ({"use": ["time"]}, {"nests": AB, "fixed": {"lambda[x]": 0.5}}, None),
        ({"nests": AB, "use": ["time"]}, {}, None),
        ({"nests": AB, "use": ["time"]}, {"nests": {"x": ["a", "b", "c"]}}, None),
        ({"nests": AB, "use": ["time"]}, {"nests": BOTH, "shared_lambda": True}, None),
        ({"nests": AB}, {"nests": BOTH, "normalisation": "unscaled"}, None),
        ({}, KINDS["mixed"], None),
        ({"use": ["time"]}, KINDS["nn1"], None),
    ],
)
def test_only_a_restriction_gets_a_likelihood_ratio_test(small, large, freed):
    record = compared(small, large)
    tests = record["likelihood_ratios"]
    assert [test["degrees_of_freedom"] for test in tests] == ([freed] if freed else [])
    for test in tests:
        first, second = (model["log_likelihood"] for model in record["models"])
        assert (test["restricted"], test["general"]) == ("small", "large")
        assert test["p_value"] == approx(chi2.sf(2 * (second - first), freed))


def test_counts_are_independent_cases_and_weights_are_not():
    frame = trips().assign(w=lambda rows: 1 + rows.index % 2)
    for key, method in (("count", "chi-squared"), ("weight", "Rao-Scott, weighted")):
        (test,) = compared({"use": ["time"]}, {}, frame, **{key: "w"})["likelihood_ratios"]
        assert test["method"] == method


@pytest.mark.parametrize("large", [{"specific": ["time"]}, {"nests": BOTH}])
def test_answers_given_four_times_are_no_more_evidence(large):
    frame = trips(500)
    (once,) = compared({}, large, frame)["likelihood_ratios"]
    (copied,) = compared({}, large, frame.loc[frame.index.repeat(4)], respondent="person")[
        "likelihood_ratios"
    ]
    assert copied["method"] == "Rao-Scott, clustered"
    assert copied["statistic"] == approx(4 * once["statistic"])
    assert copied["design_effect"] == approx(4, rel=0.15)
    assert copied["p_value"] == approx(once["p_value"], abs=0.05)


def test_one_restriction_is_scaled_by_its_own_variances_and_referred_to_f():
    record = compared(
        {"use": ["time"]}, {"use": ["time", "cost"]}, trips(120, repeats=10), **PEOPLE
    )
    cost, (test,) = (
        by_name(record["models"][1]["coefficients"])["cost"],
        record["likelihood_ratios"],
    )
    effect = (cost["se_clustered"] / cost["se_classic"]) ** 2 * 12 / 11
    assert test["design_effect"] == approx(effect)
    assert test["p_value"] == approx(f.sf(test["statistic"] / effect, 1, 11))
