import numpy as np
import pytest

from nnlogit_cli import api
from tests.estimation.fitting import fit
from tests.helpers import by_name, trips, trips_spec

ATTRIBUTES = trips_spec()["attributes"]


def refusal(spec, frame=None, **settings):
    with pytest.raises(api.EstimationError) as caught:
        fit(spec, trips() if frame is None else frame, **settings)
    return str(caught.value)


def test_no_variation_and_collinear_sets_are_named_at_once():
    more = {"wealth": "income", "total": "time_{alt} + 2 * cost_{alt}"}
    message = refusal(trips_spec(attributes=ATTRIBUTES | more))
    assert "wealth never differs" in message
    assert "time, cost and total are collinear" in message


def test_a_characteristic_that_is_a_constant():
    assert "asc[b] and one[b] are collinear" in refusal(
        trips_spec(characteristics={"one": "1 + 0 * income"})
    )


def test_a_collinear_set_is_estimable_once_one_is_fixed():
    spec = trips_spec(attributes=ATTRIBUTES | {"twice": "2 * time_{alt}"})
    assert fit(spec, trips(), fixed={"twice": 0})["log_likelihood"] == pytest.approx(
        fit(trips_spec(), trips())["log_likelihood"]
    )


@pytest.mark.parametrize("cases", [400, 70_000])
def test_partial_separation_names_the_variable(cases):
    frame = trips(cases)
    frame["voucher"] = (frame["mode"] == "c") & (frame.index % 7 == 0)
    message = refusal(trips_spec(attributes=ATTRIBUTES | {"voucher": {"c": "voucher"}}), frame)
    assert "voucher predicts" in message
    assert "time" not in message


def test_complete_separation_by_a_combination():
    frame = trips(utility=lambda time, cost, *_: -1e6 * (time + cost))
    assert "time and cost together predict" in refusal(
        trips_spec(characteristics={}), frame, constants=False
    )


def test_an_outlier_is_not_separation():
    frame = trips()
    frame.loc[frame.index[frame["mode"] == "a"][0], "time_b"] = 1e7
    assert fit(trips_spec({"genuine": "time_b"}), frame)["converged"]


@pytest.mark.parametrize("utility", ["linear", "nn1"])
@pytest.mark.parametrize("mode", ["a", "c"])
def test_an_alternative_never_chosen(mode, utility):
    assert f"{mode} is never chosen" in refusal(
        trips_spec({"keep": f'mode != "{mode}"'}), utility=utility
    )


def with_levels(rare_rows):
    frame = trips(1000)
    frame["kind"] = np.where(frame.index % 2, "odd", "even")
    frame.loc[frame.index[frame["mode"] != "c"][:rare_rows], "kind"] = "a rare one"
    return frame, trips_spec(characteristics={"kind": "category(kind)"})


def test_only_the_separating_coefficient_of_a_rare_level_is_not_estimable():
    frame, spec = with_levels(40)
    record = fit(spec, frame)
    assert record["converged"]
    assert [name for name, c in record["coefficients"].items() if c["se"] is None] == [
        "kind=a rare one[c]"
    ]
    assert record["coefficients"]["kind=a rare one[c]"]["estimate"] is None


def test_a_common_level_that_separates_is_refused():
    frame, spec = with_levels(300)
    assert "kind=a rare one[c] predicts" in refusal(spec, frame)


@pytest.mark.parametrize("utility", ["linear", "nn1", "monotone", "ann"])
def test_a_fold_that_never_saw_an_alternative_chosen_goes_on(utility):
    frame = trips(200)
    frame = frame.drop(frame.index[frame["mode"] == "c"][1:])
    spec = trips_spec(characteristics={}, models={"m": {"utility": utility}})
    held_out = by_name(api.compare(spec, frame, jobs=1, folds=2).record["models"])["m"]["held_out"]
    assert held_out["n"] == len(frame)
    assert held_out["log_loss"] < np.log(4)


@pytest.mark.parametrize("utility", ["linear", "nn1"])
@pytest.mark.parametrize("members", [["a"], ["a", "b", "c", "d"]])
def test_a_lambda_that_cancels(members, utility):
    assert "lambda[n] is not identified" in refusal(
        trips_spec(), utility=utility, nests={"n": members}
    )


def test_a_lambda_with_only_constants_to_work_on():
    spec = trips_spec({"keep": "has_d == 1"}, attributes={}, characteristics={})
    assert "lambda[n]" in refusal(spec, nests={"n": ["a", "b"]})


def test_a_lambda_that_runs_to_0_has_not_converged():
    def quicker_of_a_and_b(time, *_):
        return -time - 1e3 * np.array(
            [time[0] > time[1], time[1] > time[0], 0 * time[0], 0 * time[0]]
        )

    frame = trips(utility=quicker_of_a_and_b)
    assert "lambda[n] runs to 0" in refusal(trips_spec(), frame, nests={"n": ["a", "b"]})


def test_a_lambda_that_runs_away_in_a_fold_is_held():
    spec = trips_spec(models={"m": {"utility": "linear", "nests": {"n": ["a", "b"]}}})
    held_out = api.compare(spec, trips(12, seed=3), jobs=1).record["models"][0]["held_out"]
    assert "lambda[n]" in held_out["not_estimable"]
    assert held_out["log_loss"] < 10


@pytest.mark.parametrize("utility", ["nn1", "nn2", "monotone", "ann"])
@pytest.mark.parametrize(
    ("cost", "said"),
    [
        ("3 + 0 * cost_{alt}", "cost has one value"),
        ("cost_a", "cost never differs"),
        ("0.1 * time_{alt}", "time and cost are collinear"),
        ({"a": "2", "b": "3"}, "cost are collinear"),
    ],
)
def test_a_network_gives_no_ratio_from_no_information(cost, said, utility):
    ratios = {"trade": {"of": "time", "per": "cost"}}
    spec = trips_spec(attributes=ATTRIBUTES | {"cost": cost}, ratios=ratios)
    assert said in refusal(spec, trips(100), utility=utility)


@pytest.mark.parametrize("utility", ["nn1", "monotone", "ann"])
def test_a_network_refuses_cases_with_one_alternative_each(utility):
    frame = trips(100)
    frame = frame.assign(**{f"has_{mode}": frame["mode"] == mode for mode in "abcd"})
    spec = trips_spec(alternatives={mode: {"available": f"has_{mode}"} for mode in "abcd"})
    assert "only one available alternative" in refusal(spec, frame, utility=utility)
