"""Markets, named or found: what they do to errors, splits, tuning and the verdict."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.special import softmax

from benchmarks.routes import MODES, routes, routes_spec
from nnlogit_cli import api
from nnlogit_cli.analysis.markets.choice_sets import choice_set_ids
from nnlogit_cli.drafting.guessing import guess
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.inference.covariance import clustered_mean, two_way_meat
from nnlogit_cli.reading.sources import read_table
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.study.opening import CHECK, COMPARE, FIT, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.workers import _bootstrap_sample
from tests.helpers import by_name, public

pytestmark = pytest.mark.filterwarnings("ignore:The .* different choice sets")
BOTH = {"market": "route", "respondent": "person"}


def study_of(frame, spec=None, purpose=COMPARE, **options):
    return open_study(build_spec(spec or routes_spec()), Options(data=frame, **options), purpose)


def model_of(frame, spec, **options):
    return api.fit(spec, frame, jobs=1, **options).record["models"][0]


def errors_of(model):
    return np.array([coefficient["se"] for coefficient in model["coefficients"]])


def in_long_form(frame):
    wide = frame.assign(trip=range(len(frame)))
    long = pd.wide_to_long(wide, ["time", "cost"], "trip", "alt", sep="_", suffix=r"\w+")
    long = long.reset_index()
    return long.assign(took=(long["mode"] == long.alt).astype(int))


def long_spec(**data):
    spec = routes_spec() | {"attributes": {"time": "time", "cost": "cost"}}
    return spec | {"data": {"layout": "long", "case": "trip", "alternative": "alt"} | data}


def errors_by_hand(frame, model, *signed_groupings):
    """The sandwich whose meat is a signed sum of one-way meats."""
    modes = np.eye(3)[:, :, None] * np.ones(len(frame))
    attributes = [frame[[f"{a}_{m}" for m in MODES]].to_numpy().T for a in ("time", "cost")]
    x = np.array([*modes[1:], *attributes, *(modes[1:] * frame.income.to_numpy())])
    beta = [coefficient["estimate"] for coefficient in model["coefficients"]]
    p = softmax(np.tensordot(beta, x, 1), axis=0)
    x -= (x * p).sum(axis=1, keepdims=True)
    scores = pd.DataFrame(x[:, frame["mode"].map(MODES.index), range(len(frame))].T)
    bread = np.linalg.inv(np.einsum("ajn,jn,bjn->ab", x, p, x))
    meat = 0
    for sign, columns in signed_groupings:
        sums = scores.groupby([frame[column] for column in columns]).sum().to_numpy()
        meat = meat + sign * sums.T @ sums
    return np.sqrt(np.diag(bread @ meat @ bread))


def test_errors_are_clustered_by_the_named_market():
    frame = routes(1)
    result = api.fit(routes_spec(market="route"), frame)
    [model] = result.record["models"]
    assert errors_of(model) == approx(errors_by_hand(frame, model, (1, ["route"])), rel=1e-4)
    assert (model["clustered_by"], model["markets"]) == ("market", 60)
    assert "Errors are clustered by market." in result.render()


def test_errors_are_two_way_where_markets_cross_respondents():
    frame = routes(1, answers=8)
    model = model_of(frame, routes_spec(**BOTH))
    terms = (1, ["route"]), (1, ["person"]), (-1, ["route", "person"])
    assert errors_of(model) == approx(errors_by_hand(frame, model, *terms), rel=1e-4)
    assert model["clustered_by"] == "respondent and market"


@pytest.mark.parametrize("coarser", ["market", "respondent"])
def test_errors_are_by_the_coarser_of_two_nested_ways(coarser):
    frame = routes(1).assign(region=lambda frame: frame.route // 2)
    roles = {"market": "route", "respondent": "route"} | {coarser: "region"}
    model = model_of(frame, routes_spec(**roles))
    assert errors_of(model) == approx(errors_by_hand(frame, model, (1, ["region"])), rel=1e-4)
    assert model["clustered_by"] == coarser


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000))
def test_a_two_way_meat_is_positive_semi_definite_in_any_coordinates(seed):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(3, 4, 6))
    sums = scores.sum(axis=0), scores.sum(axis=1), scores.reshape(-1, 6)
    meats = [each.T @ each for each in sums]
    meat = two_way_meat(*meats)
    assert np.linalg.eigvalsh(meat).min() > -1e-7
    change = np.triu(np.ones((6, 6))) * 10.0 ** random.integers(-3, 4, (6, 1))
    changed = two_way_meat(*(change @ each @ change.T for each in meats))
    back = np.linalg.inv(change)
    assert back @ changed @ back.T == approx(meat, abs=1e-5)


def test_long_data_counts_joins_and_two_columns_name_the_same_markets(tmp_path):
    frame = routes(2, cases=600).assign(income=lambda frame: frame.route % 7)
    expected = errors_of(model_of(frame, routes_spec(market="route")))
    long = in_long_form(frame)
    assert errors_of(model_of(long, long_spec(choice="took", market="route"))) == approx(expected)

    counts = long.groupby(["route", "alt", "time", "cost", "income"]).took.sum().reset_index()
    counted = long_spec(case="route", counts="took", market="route")
    assert errors_of(model_of(counts, counted)) == approx(expected)

    parts = frame.assign(store=frame.route // 10, week=frame.route % 10)
    assert errors_of(model_of(parts, routes_spec(market=["store", "week"]))) == approx(expected)

    names = tmp_path / "names.csv"
    pd.DataFrame({"route": range(60), "line": [f"L{k}" for k in range(60)]}).to_csv(names)
    joined = routes_spec(market="line", join=[{"path": str(names), "by": "route"}])
    assert errors_of(model_of(frame, joined)) == approx(expected)


def test_faulty_markets_are_refused():
    frame = routes(2, cases=120)
    with pytest.raises(InputError, match=r"data\.market.*no column rout\b"):
        api.fit(routes_spec(market="rout"), frame)
    with pytest.raises(InputError, match="the market id route is missing"):
        api.fit(routes_spec(market="route"), frame.assign(route=frame.route.mask(frame.index == 3)))
    long = in_long_form(frame)
    long.loc[0, "route"] = 99
    with pytest.raises(InputError, match="A case belongs to one market"):
        api.fit(long_spec(choice="took", market="route"), long)


def test_few_markets_widen_the_intervals_and_a_saved_fit_keeps_them(tmp_path):
    frame = routes(3, markets=10)
    result = api.fit(routes_spec(market="route"), frame)
    cost = by_name(result.record["models"][0]["coefficients"])["cost"]
    assert cost["high"] - cost["estimate"] == approx(cost["se"] * stats.t.isf(0.025, 4) * 1.25**0.5)
    result.save(tmp_path / "fit.json")
    again = api.elasticities(tmp_path / "fit.json", frame).record["elasticities"]
    assert again == api.elasticities(routes_spec(market="route"), frame).record["elasticities"]
    new_cases = frame.drop(columns="route")
    assert len(api.predict(tmp_path / "fit.json", new_cases).predictions) == 3 * len(frame)


@pytest.mark.parametrize("mixture", [{"random": {"asc[bus]": "normal"}}, {"classes": 2}])
@pytest.mark.parametrize("is_crossed", [False, True])
def test_a_mixture_has_errors_by_market(mixture, is_crossed):
    frame = routes(4, answers=6)
    if not is_crossed:
        frame["route"] = frame.person // 8
    shared = {"shared": ["time", "cost"]} if "classes" in mixture else {}
    models = {"m": {"utility": "linear", "drop": ["income"]} | mixture | shared}
    plain, clustered = (
        model_of(frame, routes_spec(**roles) | {"models": models})
        for roles in ({"respondent": "person"}, BOTH)
    )
    assert clustered["log_likelihood"] == approx(plain["log_likelihood"], abs=0.1)
    assert clustered["clustered_by"] == ("respondent and market" if is_crossed else "market")
    ratio = (
        by_name(clustered["coefficients"])["cost"]["se"]
        / by_name(plain["coefficients"])["cost"]["se"]
    )
    assert 1.6 < ratio < 3.5 if is_crossed else 0.6 < ratio < 1.4 and ratio != 1


def test_a_mixture_with_no_spread_has_the_two_way_errors_of_the_logit():
    frame = routes(4, answers=6)
    mixed = {"utility": "linear", "random": {"time": "normal"}, "fixed": {"sd[time]": 0}}
    model = model_of(frame, routes_spec(**BOTH) | {"models": {"mixed": mixed}})
    logit = model_of(frame, routes_spec(**BOTH))
    assert errors_of(model)[:6].astype(float) == approx(errors_of(logit), rel=0.01)


def test_a_paired_difference_is_a_t_test_of_the_markets_means():
    data = study_of(routes(1)).dataset.data
    values = np.random.default_rng(0).normal(size=len(data)) + data.market % 3
    means = pd.Series(values).groupby(data.market).mean()
    assert clustered_mean(values, data) == approx((means.mean(), means.sem(), 59))


def test_the_bootstrap_draws_whole_markets_and_both_ways_where_they_cross():
    frame = routes(1, answers=8)
    data = study_of(frame, routes_spec(market="route")).dataset.data
    sample = _bootstrap_sample(data, 0, 0)
    weights = pd.Series(sample.weight).groupby(sample.market)
    assert (weights.size() == 40).all()
    assert (weights.nunique() == 1).all()
    assert weights.first().sum() == approx(60)

    sample = _bootstrap_sample(study_of(frame, routes_spec(**BOTH)).dataset.data, 0, 0)
    assert len(np.unique(sample.market)) == approx(0.63 * 60, abs=8)
    assert len(np.unique(sample.respondent)) == approx(0.63 * 300, abs=20)


def is_kept_whole(study, ids):
    return not any(np.isin(ids[rows], ids[~rows]).any() for rows in study.split.held_out)


@pytest.mark.parametrize("roles", [{}, {"market": "route"}])
def test_folds_keep_markets_whole_in_any_order_of_the_rows(roles):
    frame = routes(1)
    study = study_of(frame, routes_spec(**roles))
    assert study.split.description == "5 folds by market"
    assert is_kept_whole(study, frame.route.to_numpy())
    in_order = frame.sort_values("route")
    again = study_of(in_order, routes_spec(**roles))
    assert (again.split.held_out[0] == study.split.held_out[0][in_order.index]).all()


def test_folds_keep_respondents_whole_where_markets_cross_them():
    frame = routes(1, answers=8)
    study = study_of(frame, routes_spec(**BOTH))
    assert study.split.description == "5 folds by respondent"
    assert is_kept_whole(study, frame.person.to_numpy())


def test_folds_keep_both_whole_where_few_are_linked():
    frame = routes(1)
    frame["person"] = frame.route // 2 * 100 + frame.person % 10
    study = study_of(frame, routes_spec(**BOTH))
    assert study.split.description == "5 folds by respondent and market"
    assert is_kept_whole(study, frame.person.to_numpy())
    assert is_kept_whole(study, frame.route.to_numpy())


def test_a_random_test_share_keeps_named_markets_whole_and_ignores_found_ones():
    frame = routes(1)
    split = {"split": {"test": 0.2}}
    named = study_of(frame, routes_spec(market="route") | split)
    assert is_kept_whole(named, frame.route.to_numpy())
    found, unaware = (study_of(frame, routes_spec() | split, p) for p in (COMPARE, FIT))
    assert found.found_markets
    assert (found.training == unaware.training).all()


def test_test_rows_do_not_decide_whether_there_are_markets():
    with_effects, without = routes(1), routes(1, spread=0)
    frame = pd.concat([with_effects.assign(wave=1), without.assign(wave=2)])
    for test_wave, is_found in ((1, False), (2, True)):
        study = study_of(frame, routes_spec() | {"split": {"test": f"wave == {test_wave}"}})
        assert (study.dataset.data.market is not None) == is_found


def test_found_markets_change_neither_a_models_errors_nor_the_datas_fingerprint():
    frame = routes(1)
    assert errors_of(model_of(frame, routes_spec(), folds=5)) == approx(
        errors_of(model_of(frame, routes_spec()))
    )
    found, plain = study_of(frame), study_of(frame, purpose=FIT)
    assert plain.dataset.data.market is None
    assert found.dataset.data.fingerprint() == plain.dataset.data.fingerprint()
    assert found.as_read.source_hash() == plain.as_read.source_hash()
    assert study_of(frame, purpose=FIT, models=["monotone"]).dataset.data.market is not None


def test_choice_sets_are_told_apart_by_attributes_and_availability():
    frame = routes(1).assign(has_rail=lambda frame: (frame.income > 30) | (frame["mode"] == "rail"))
    spec = routes_spec() | {
        "alternatives": {"car": {}, "bus": {}, "rail": {"available": "has_rail"}}
    }
    ids = choice_set_ids(study_of(frame, spec, FIT).dataset.data)
    groups = frame.groupby(["route", "has_rail"])
    assert ids.max() + 1 == len(groups) == len(set(zip(ids, groups.ngroup(), strict=True)))


@pytest.mark.parametrize("design", [{}, {"is_curved": True}, {"answers": 8, "markets": 24}])
def test_the_cards_of_an_experiment_are_no_markets(design):
    roles = {"respondent": "person"} if "answers" in design else {}
    assert not study_of(routes(1, spread=0, **design), routes_spec(**roles)).found_markets


def test_one_persons_repeats_are_no_market():
    assert not study_of(routes(1), routes_spec(respondent="route")).found_markets


def test_markets_are_found_in_counts_and_in_large_data():
    frame = routes(1, cases=30_000).assign(income=lambda frame: frame.route % 7)
    assert study_of(frame, purpose=CHECK).found_markets.correlation == approx(0.1, abs=0.04)
    counts = in_long_form(frame).groupby(["route", "alt", "time", "cost", "income"]).took.sum()
    study = study_of(counts.reset_index(), long_spec(case="route", counts="took"))
    assert study.found_markets.correlation == approx(0.1, abs=0.04)
    assert study.split.description == "5 folds by market"


@pytest.mark.parametrize(("name", "has_markets"), [("modecanada", True), ("electricity", False)])
def test_modecanada_has_markets_and_the_cards_of_electricity_are_none(name, has_markets):
    draft = guess(read_table(public(f"{name}.csv"), None, None))
    assert any("markets" in doubt for doubt in draft.doubts) == has_markets


def test_a_network_that_could_remember_the_routes_is_not_recommended():
    result = api.compare(
        routes_spec(), routes(1), models=["linear", "improved", "monotone"], jobs=1
    )
    assert result.record["verdict"]["best"] == "linear"
    assert "60 markets, and each was held out whole" in result.record["verdict"]["reason"]
    assert by_name(result.record["models"])["monotone"]["nodes"] == 0


def test_a_written_split_stays_and_a_gain_from_remembering_is_set_aside():
    spec = routes_spec() | {
        "characteristics": {"part": "category(route % 20)"},
        "split": {"folds": "person % 4"},
        "models": {"plain": {"utility": "linear", "drop": "part"}, "parts": {"utility": "linear"}},
    }
    frame = routes(1, cases=4800)
    record = api.compare(spec, frame, jobs=1).record
    assert record["split"] == "4 folds by person % 4"
    assert "rests on remembering markets" in record["verdict"]["reason"]
    assert record["verdict"]["best"] == "plain"


def test_check_names_the_markets_and_init_drafts_their_column():
    frame = routes(1).drop(columns="person")
    assert "60 markets, found from the choice sets" in api.check(routes_spec(), frame).render()
    draft = guess(read_table(frame, None, None))
    assert draft.data["market"].value == "route"
    assert "respondent" not in draft.data
    unnamed = guess(read_table(frame.drop(columns="route"), None, None))
    assert "market" not in unnamed.data
    assert any("data.market" in doubt for doubt in unnamed.doubts)
    assert "market" not in guess(read_table(routes(1, spread=0), None, None)).data


def test_where_markets_cross_respondents_remembering_is_set_aside_and_random_tastes_are_not():
    plain = {"utility": "linear", "drop": "part"}
    tastes = plain | {"random": {"asc[bus]": "normal", "asc[rail]": "normal"}, "draws": 64}
    spec = routes_spec(respondent="person") | {
        "characteristics": {"part": "category(route % 20)"},
        "models": {"plain": plain, "parts": {"utility": "linear"}, "tastes": tastes},
    }
    verdict = api.compare(spec, routes(1, cases=4800, answers=8), jobs=1).record["verdict"]
    assert "The gain of parts rests on remembering markets" in verdict["reason"]
    assert verdict["best"] == "tastes"
