import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm

from nnlogit_cli import api
from tests.analysis.by_hand import KINDS, MODES, SIGNS, VALUE_OF_TIME, estimates, probabilities
from tests.helpers import by_name, swissmetro, trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore:Outside the range")


def fitted(frame=None, attributes=None, **settings):
    keys = {"attributes": attributes} if attributes else {}
    models = {"linear": {"utility": "linear"} | settings}
    spec = trips_spec(models=models, signs=SIGNS, ratios=VALUE_OF_TIME, **keys)
    return api.fit(spec, trips() if frame is None else frame)


def test_swissmetro_value_of_time():
    [ratio] = api.fit(swissmetro(linear={"utility": "linear"})).record["models"][0]["ratios"]
    assert (ratio["estimate"], ratio["se"]) == approx((70.744, 13.835), abs=0.02)


def test_a_ratios_error_is_the_delta_methods():
    result = fitted()
    fit, b = result.fitted.fits["linear"], estimates(result)
    at = [fit.model.positions[name] for name in ("time", "cost")]
    gradient = 60 * np.array([1 / b["cost"], -b["time"] / b["cost"] ** 2])
    se, ratio = np.sqrt(gradient @ fit.covariance[np.ix_(at, at)] @ gradient), result.ratios.iloc[0]
    assert (ratio.estimate, ratio.se) == approx((60 * b["time"] / b["cost"], se), rel=1e-4)


def test_specific_coefficients_give_a_ratio_where_both_attributes_exist():
    attributes = {"time": {"a": "time_a", "b": "time_b"}, "cost": "cost_{alt}"}
    result = fitted(attributes=attributes, specific=["cost"])
    b, found = estimates(result), result.ratios.set_index("name").estimate.to_dict()
    assert found.pop("vot") == found["vot[b]"]  # the likelier of the two
    assert found == approx({f"vot[{m}]": 60 * b["time"] / b[f"cost[{m}]"] for m in "ab"})


def test_fixed_coefficients():
    result = fitted(fixed={"cost": -0.5})
    assert result.ratios.se[0] == approx(120 * result.coefficients.set_index("name").se["time"])
    [both] = fitted(fixed={"cost": -0.5, "time": -1}).record["models"][0]["ratios"]
    assert (both["estimate"], both["se"]) == (120, None)
    assert fitted(fixed={"cost": 0}).ratios.empty


def test_a_random_taste_gives_a_distribution_over_people():
    fixed = {"time": -1, "sd[time]": 1, "cost": -0.5}
    [model] = fitted(random={"time": "normal"}, draws=16, fixed=fixed).record["models"]
    [ratio] = model["ratios"]
    assert [ratio[k] for k in ("p25", "median", "p75")] == approx(
        norm(120, 120).ppf([0.25, 0.5, 0.75]), abs=1.5
    )
    assert (ratio["wrong_sign_share"], model["sign_violations"]) == approx(
        (norm.sf(1),) * 2, abs=0.005
    )


def test_a_wrong_coefficient_breaks_the_sign_where_its_alternative_is_offered():
    frame = trips()
    [model] = fitted(frame, specific=["time"], fixed={"time[d]": 0.1}).record["models"]
    assert model["sign_violations"] == approx(frame.has_d.mean())
    assert model["sign_violations_by_attribute"] == approx({"time": frame.has_d.mean(), "cost": 0})


def own_slopes(fit, frame, attribute):
    """(models, N, 4): of each mode's probability in its own attribute, from predictions."""
    p = probabilities(api.predict(fit, frame))
    moved = [frame.assign(**{(c := f"{attribute}_{m}"): frame[c] + 1e-6}) for m in MODES]
    after = [probabilities(api.predict(fit, rows))[..., j] for j, rows in enumerate(moved)]
    return p, (np.stack(after, axis=-1) - p) / 1e-6


def test_networks_are_audited_on_the_slopes_of_their_predictions(every_kind):
    frame, fit = every_kind
    (p, time), (_, cost) = (own_slopes(fit, frame, name) for name in ("time", "cost"))
    models = by_name(fit.record["models"])
    for name in ("nn1", "nn2", "ann", "ann_inputs", "monotone"):
        k, model = list(KINDS).index(name), models[name]
        wrong = ((time[k] > 1e-8) | (cost[k] > 1e-8)).any(axis=1).mean()
        assert model["sign_violations"] == approx(wrong, abs=0.01), name
        ratios, weights = 60 * time[k][p[k] > 0] / cost[k][p[k] > 0], p[k][p[k] > 0]
        [ratio] = model["ratios"]
        below = np.average(ratios <= ratio["median"] + 1e-3 * abs(ratio["median"]), weights=weights)
        above = np.average(ratios >= ratio["median"] - 1e-3 * abs(ratio["median"]), weights=weights)
        assert min(below, above) > 0.49, name
        assert ratio["wrong_sign_share"] == approx(
            np.average(ratios < 0, weights=weights), abs=0.01
        )
    assert models["ann"]["sign_violations"] > 0 == models["monotone"]["sign_violations"]


def test_an_ann_that_does_not_read_cost_has_no_value_of_time():
    models = {"ann": KINDS["ann"] | {"inputs": {"t": "time_a"}}}
    assert api.fit(trips_spec(models=models, ratios=VALUE_OF_TIME), trips()).ratios.empty


def test_an_ann_is_audited_on_cost_and_not_on_the_income_that_scales_it():
    frame = trips().assign(income=lambda f: np.exp(f.income))
    found = [
        api.fit(
            trips_spec(
                attributes={"cost": cost},
                signs={"cost": "negative"},
                models={"ann": KINDS["ann_inputs"]},
            ),
            frame,
        ).models.sign_violations[0]
        for cost in ("cost_{alt}", "1 / income * cost_{alt}")
    ]
    assert 0 < found[0] == approx(found[1])


@pytest.mark.parametrize("repeat", ["respondent", "count"])
def test_bootstrap_intervals_have_the_width_of_the_analytic_ones(repeat):
    frame = trips(200).assign(times=4)
    if repeat == "respondent":  # four copies of each answer tell no more than one
        frame = frame.loc[frame.index.repeat(4)]
    data = {repeat: "person" if repeat == "respondent" else "times"}
    models = {"linear": {"utility": "linear", "fixed": {"cost": -0.5}}}
    spec = trips_spec(data, models=models, ratios=VALUE_OF_TIME)
    ratio = api.fit(spec, frame, bootstrap=200, jobs=1).ratios.iloc[0]
    assert ratio.interval == "bootstrap, 200 draws"
    assert ratio.high - ratio.low == approx(3.92 * ratio.se, rel=0.2)
