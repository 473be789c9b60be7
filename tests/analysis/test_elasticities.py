import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from tests.analysis.by_hand import (
    KINDS,
    MODES,
    SIGNS,
    estimates,
    lengthen,
    long_spec,
    probabilities,
    softmax,
    utilities,
)
from tests.helpers import TRAVELMODE, trips, trips_spec


def rows(result, column, **labels):
    table = result.elasticities
    for key, value in (labels | {"column": column}).items():
        table = table[table[key] == value]
    return table


def logit_slopes(p, j, dv):
    """dP / dx, (N, 4), where x moves V[j] by dv."""
    return p * (np.eye(4)[j] - p[:, [j]]) * np.reshape(np.asarray(dv), (-1, 1))


def test_travelmode_agrees_with_biogeme_and_mlogit():
    found = api.elasticities(TRAVELMODE, columns=["gc"]).elasticities
    found = found.set_index(["model", "changed", "share"]).elasticity
    assert found["linear", "air", "air"] == approx(-0.74152, abs=1e-4)
    assert found["linear", "air", "car"] == approx(0.40018, abs=1e-4)
    assert found["nested", "train", "train"] == approx(-1.31728, abs=1e-3)
    assert found["nested", "train", "bus"] == approx(0.69155, abs=1e-3)


def test_closed_forms_with_weights_and_availability():
    frame = trips().assign(w=lambda f: 1.0 + f.index % 4)
    frame.loc[frame.has_d == 0, "time_d"] = np.nan
    fit = api.fit(trips_spec({"weight": "w"}), frame)
    b, w, result = estimates(fit), frame.w.to_numpy(), api.elasticities(fit)
    p = softmax(utilities(b, frame))
    for j, mode in enumerate(MODES):
        slopes, x = logit_slopes(p, j, b["time"]), frame[f"time_{mode}"].fillna(0).to_numpy()
        found = rows(result, f"time_{mode}", changed=mode)
        assert found.elasticity.tolist() == approx((w * x) @ slopes / (w @ p))
        assert found.marginal_effect.tolist() == approx(w @ (slopes * p) / (w @ p))
        assert found.share_change.tolist() == approx(w @ slopes / w.sum())


def test_a_column_used_twice_counts_twice():
    frame = trips().assign(income=lambda f: np.exp(f.income / 3))
    attributes = {"time": "time_{alt}", "square": "time_{alt} ** 2", "cost": "cost_{alt} / income"}
    fit = api.fit(trips_spec(attributes=attributes), frame)
    b, result, [p] = estimates(fit), api.elasticities(fit), probabilities(api.predict(fit))
    slopes = logit_slopes(p, 1, b["time"] + 2 * b["square"] * frame.time_b)
    assert rows(result, "time_b").elasticity.tolist() == approx(
        frame.time_b.to_numpy() @ slopes / p.sum(axis=0), rel=1e-5
    )
    slopes = sum(
        logit_slopes(
            p, j, b.get(f"income[{m}]", 0) - b["cost"] * frame[f"cost_{m}"] / frame.income**2
        )
        for j, m in enumerate(MODES)
    )
    assert rows(result, "income", changed="all").elasticity.tolist() == approx(
        frame.income.to_numpy() @ slopes / p.sum(axis=0), rel=1e-5
    )


@pytest.mark.filterwarnings("ignore:Outside the range")
@pytest.mark.parametrize("column", ["time_a", "cost_d", "income"])
def test_every_kind_of_model_agrees_with_its_own_predictions(every_kind, column):
    frame, fit = every_kind
    up, down = (
        probabilities(api.predict(fit, frame.assign(**{column: frame[column] * factor}))).sum(
            axis=1
        )
        for factor in (1 + 1e-5, 1 - 1e-5)
    )
    found = rows(api.elasticities(fit), column).elasticity.to_numpy().reshape(len(KINDS), 4)
    assert found == approx(np.log(up / down) / 2e-5, abs=1e-5)


def with_steps():
    random = np.random.default_rng(1)
    return trips().assign(
        female=random.integers(2, size=400),
        area=random.choice(["city", "town", "village"], 400),
        **{f"wifi_{m}": random.integers(2, size=400) for m in MODES},
    )


STEPS = {"female": "female", "area": "category(area)", "rich": "category(income > 0)"}


@pytest.mark.parametrize("kind", ["unscaled", "ann"])
def test_discrete_changes_are_differences_of_predicted_shares(kind):
    frame, attributes = with_steps(), {"time": "time_{alt}", "wifi": "wifi_{alt}"}
    spec = trips_spec(attributes=attributes, characteristics=STEPS, models={kind: KINDS[kind]})
    fit = api.fit(spec, frame)
    result = api.elasticities(fit)
    for column, low, high in (("female", 0, 1), ("area", "city", "village"), ("wifi_b", 0, 1)):
        before, after = (
            probabilities(api.predict(fit, frame.assign(**{column: value})))[0].mean(axis=0)
            for value in (low, high)
        )
        found = rows(result, column, to=str(high), **{"from": str(low)})
        assert found.marginal_effect.tolist() == approx(after - before)
        assert found.elasticity.isna().all()
    assert rows(result, "income").empty  # it has 400 values, and acts only through a step


def test_a_threshold_does_not_make_the_slope_jump():
    frame = trips().round(0)
    attributes = {"time": "time_{alt}", "cost": "cost_{alt}", "long": "time_{alt} > 2"}
    fit = api.fit(trips_spec(attributes=attributes), frame)
    [p] = probabilities(api.predict(fit))
    slopes = logit_slopes(p, 0, estimates(fit)["time"])
    assert rows(api.elasticities(fit), "time_a").share_change.tolist() == approx(
        slopes.mean(axis=0)
    )


def test_a_column_with_no_effect_to_give_is_refused():
    with pytest.raises(api.InputError, match="has_d has no elasticity"):
        api.elasticities(trips_spec(), trips(), columns=["has_d"])
    with pytest.raises(api.InputError, match="Did you mean income"):
        api.elasticities(trips_spec(), trips(), columns=["incme"])


@pytest.mark.parametrize("kind", ["nested", "ann"])
def test_wide_equals_long(kind):
    frame, keys = with_steps(), {"models": {kind: KINDS[kind]}, "signs": SIGNS}
    rows_by_mode = lengthen(frame)
    rows_by_mode["wifi"] = [row[f"wifi_{row.alt}"] for _, row in rows_by_mode.iterrows()]
    names = ("time", "cost", "wifi")
    specs = (
        trips_spec({"case": "person"}, attributes={n: n + "_{alt}" for n in names}, **keys),
        long_spec(attributes={n: n for n in names}, **keys),
    )
    wide, long = (
        api.elasticities(*pair).elasticities
        for pair in zip(specs, (frame, rows_by_mode), strict=True)
    )
    assert wide.changed.tolist() == long.changed.tolist()
    for figure in ("elasticity", "marginal_effect", "wrong_sign_share"):
        assert long[figure].tolist() == approx(wide[figure].tolist(), nan_ok=True, abs=1e-6)


def test_wrong_signs_are_marked_with_their_share_of_cases():
    frame, fixed = trips(), {"time": -2, "square": 0.5, "cost": 0.3}  # time's slope turns at 2
    attributes = {"time": "time_{alt}", "square": "time_{alt} ** 2", "cost": "cost_{alt}"}
    models = {"linear": {"utility": "linear", "fixed": fixed}}
    result = api.elasticities(trips_spec(attributes=attributes, signs=SIGNS, models=models), frame)
    time, cost = rows(result, "time_d"), rows(result, "cost_a")
    assert time.wrong_sign_share.tolist() == approx(
        [(frame.time_d[frame.has_d == 1] > 2).mean()] * 4
    )
    assert not time.marginal_effect_wrong_sign.any()
    assert cost.wrong_sign.all()
    assert cost.wrong_sign_share.tolist() == approx([1] * 4)
    assert rows(result, "income").wrong_sign.isna().all()


def test_models_that_obey_the_signs_get_no_mark(every_kind):
    table = api.elasticities(every_kind[1], models=["linear", "nested", "monotone"]).elasticities
    assert table.wrong_sign_share.max() == 0


def test_segments_are_fitted_apart_and_a_saved_fit_is_applied_to_each():
    frame = trips(600).assign(city=lambda f: np.where(f.index % 2, "east", "west"))
    east, fit = frame[frame.city == "east"], api.fit(trips_spec(), frame)
    for source, alone in ((trips_spec(), trips_spec()), (fit, fit)):
        found = rows(api.elasticities(source, frame, by="city"), "time_a", segment="east")
        expected = rows(api.elasticities(alone, east), "time_a")
        assert found.elasticity.tolist() == approx(expected.elasticity.tolist())


def test_bootstrap_intervals_surround_the_estimate_and_shrink_with_the_sample():
    widths = []
    for cases in (200, 3200):
        found = api.elasticities(trips_spec(), trips(cases), ["time_a"], bootstrap=60).elasticities
        assert (found.elasticity_low < found.elasticity).all()
        assert (found.marginal_effect < found.marginal_effect_high).all()
        widths.append((found.elasticity_high - found.elasticity_low).mean())
    assert widths[0] / widths[1] == approx(4, rel=0.3)


def test_each_figure_is_marked_by_its_own_sign(every_kind):
    table = api.elasticities(every_kind[1], models=["ann", "ann_inputs"]).elasticities
    table = table[table.kind != "shared"]
    way = np.where(table.kind == "direct", 1, -1)
    assert table.wrong_sign.any()
    for figure in ("elasticity", "marginal_effect"):
        assert (table[f"{figure}_wrong_sign"] == (way * table[figure] > 0)).all()


@pytest.mark.parametrize(("cases", "tolerance"), [(400, 2e-3), (12_000, 0.05)])
def test_intervals_are_the_delta_methods(cases, tolerance):
    frame = trips(cases)
    fit = api.fit(trips_spec(), frame)
    b, covariance = estimates(fit), fit.fitted.fits["linear"].covariance

    def elasticity(b):
        p = softmax(utilities(b, frame))
        return frame.time_b.to_numpy() @ logit_slopes(p, 1, b["time"]) / p.sum(axis=0)

    slopes = np.array([(elasticity(b | {k: b[k] + 1e-6}) - elasticity(b)) / 1e-6 for k in b])
    found = rows(api.elasticities(fit), "time_b")
    expected = 1.96 * np.sqrt(np.diag(slopes.T @ covariance @ slopes))
    assert (found.elasticity_high - found.elasticity).tolist() == approx(expected, rel=tolerance)


@pytest.mark.filterwarnings("ignore:Outside the range")
def test_a_derivative_that_is_far_from_a_real_rise_gives_way_to_it():
    frame = trips().assign(cost_b=lambda f: f.cost_a)  # ties, which the least rise would break
    model = {"utility": "linear", "random": {"cost": "negative_lognormal"}, "draws": 16}
    model["fixed"] = {"cost": 0, "sd[cost]": 4}
    fit = api.fit(trips_spec(models={"m": model}), frame)
    before, after = (
        probabilities(api.predict(fit, frame.assign(cost_a=frame.cost_a * factor)))[0].sum(axis=0)
        for factor in (1, 1.01)
    )
    result = api.elasticities(fit)
    cost = rows(result, "cost_a")
    assert cost.elasticity.tolist() == approx(100 * (after / before - 1), rel=0.02, abs=0.01)
    assert cost.derivative.iloc[0] < 5 * cost.elasticity.iloc[0]
    assert rows(result, "time_a").derivative.isna().all()
    assert "real 1% rise" in " ".join(str(result).split())


def test_segments_say_whether_they_were_fitted_again():
    frame = trips().assign(city=lambda f: f.index % 2)
    sources = trips_spec(), api.fit(trips_spec(), frame)
    results = [api.elasticities(source, frame, ["time_a"], by="city") for source in sources]
    assert [result.record["refitted"] for result in results] == [True, False]
    assert "nothing is fitted again" in " ".join(str(results[1]).split())


def test_a_sign_may_name_a_column():
    models = {"linear": {"utility": "linear", "fixed": {"cost": 0.3}}}
    result = api.elasticities(trips_spec(signs={"cost_a": "negative"}, models=models), trips())
    assert (
        rows(result, "cost_a").wrong_sign.all() and rows(result, "cost_b").wrong_sign.isna().all()
    )
