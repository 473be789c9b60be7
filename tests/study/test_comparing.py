import numpy as np
import pytest
import yaml
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients import fit as classical
from nnlogit_cli.study.results.leakage_checks import leaked_columns_check
from tests.analysis.by_hand import KINDS, SIGNS, chosen, estimates, softmax, utilities
from tests.helpers import TRAVELMODE, by_name, trips, trips_spec

PEOPLE = {"respondent": "person"}
TWO = {"linear": KINDS["linear"], "small": {"utility": "linear", "use": ["time", "cost"]}}


def folds_of(result, model="linear"):
    return np.argmax([rows for rows, _ in result.fitted.held_out[model]], axis=0)


def test_folds_keep_respondents_whole_and_serve_every_model():
    frame = trips(300, repeats=3)
    result = api.compare(trips_spec(PEOPLE, models=TWO), frame)
    folds = folds_of(result)
    assert frame.assign(fold=folds).groupby("person").fold.nunique().max() == 1
    assert np.bincount(folds).tolist() == [60] * 5
    assert (folds == folds_of(result, "small")).all()
    assert (folds != folds_of(api.compare(trips_spec(PEOPLE), frame, seed=2))).any()


@pytest.mark.parametrize("split", [{}, {"test": 0.3}])
@pytest.mark.parametrize("data", [{}, PEOPLE])
def test_the_order_of_the_file_does_not_matter(data, split):
    frame = trips(300, repeats=3 if data else 1)
    first, second = (
        api.compare(trips_spec(data, split=split), rows).models.held_out_log_loss[0]
        for rows in (frame, frame.sample(frac=1, random_state=0))
    )
    assert first == approx(second, rel=1e-9)


def test_held_out_loss_and_the_paired_interval_by_hand():
    frame = trips(300, repeats=3).assign(w=lambda f: 1.0 + f.person % 4)
    spec, losses = trips_spec(PEOPLE | {"weight": "w"}, models=TWO), np.zeros((2, 300))
    for fold in range(3):
        held = (frame.person % 3 == fold).to_numpy()
        fit, rows = api.fit(spec, frame[~held]), frame[held]
        for own, name in zip(losses, TWO, strict=True):
            p = softmax(utilities(estimates(fit, name), rows))
            own[held] = -np.log(p[np.arange(len(rows)), chosen(rows)])
    found = api.compare(spec | {"split": {"folds": "person % 3"}}, frame).models
    means = np.average(losses, axis=1, weights=frame.w)
    assert found.held_out_log_loss.tolist() == approx(means)
    gap = losses[means.argmax()] - losses[means.argmin()]
    totals = (frame.w * (gap - np.ptp(means))).groupby(frame.person).sum()
    worse = found.iloc[means.argmax()]
    assert worse.held_out_difference_estimate == approx(np.ptp(means))
    assert worse.held_out_difference_se == approx(totals.std() * 10 / frame.w.sum())


@pytest.mark.parametrize(
    ("split", "words"),
    [
        ({"test": "time_a > 2"}, "respondents on two sides"),
        ({"folds": "round(time_a)"}, "respondents on two sides"),
        ({"test": "income"}, "must be true or false"),
        ({"test": "person < 0"}, "no test cases"),
        ({"test": 1.5}, "between 0 and 1"),
        ({"folds": 1}, "2 to 100"),
        ({"folds": "person * 0"}, "one value"),
    ],
)
def test_bad_splits(split, words):
    with pytest.raises(api.InputError, match=words):
        api.compare(trips_spec(PEOPLE, split=split), trips(300, repeats=3))


def test_test_rows_never_reach_a_fit():
    frame = trips(240, repeats=4)
    changed, held = frame.copy(), frame.person % 4 == 0
    changed.loc[held, ["time_a", "cost_b", "income"]] *= 7
    changed.loc[held, "mode"] = "a"
    spec = trips_spec(PEOPLE, models=KINDS, signs=SIGNS, split={"test": "person % 4 == 0"})
    first, second = (api.fit(spec, rows, jobs=1) for rows in (frame, changed))
    for name in KINDS:
        assert (first.fitted.fits[name].theta == second.fitted.fits[name].theta).all(), name
    assert (first.models.held_out_log_loss != second.models.held_out_log_loss).all()


def test_refit_reports_all_rows_but_still_tests_on_unseen_ones():
    frame, spec = trips(), trips_spec(split={"test": 0.25})
    usual, refit = (api.fit(spec, frame, refit=flag).models.iloc[0] for flag in (False, True))
    assert (usual.n, refit.n) == (300, 400)
    assert refit.held_out_log_loss == approx(usual.held_out_log_loss)


@pytest.mark.parametrize("lacking", ["level", "alternative", "choice"])
def test_what_a_fold_lacks_does_not_break_it(lacking):
    frame = trips(450).assign(area=lambda f: np.where(f.index % 2, "m", "n"))
    own = frame.person % 3 == 0
    if lacking == "level":
        frame.loc[own & (frame.index < 200), "area"] = "a"
    else:
        frame.loc[~own & (frame["mode"] == "d"), "mode"] = "a"
        frame.loc[~own, "has_d"] *= int(lacking == "choice")
    keys = {"characteristics": {"area": "category(area)"}, "split": {"folds": "person % 3"}}
    models = {name: KINDS[name] for name in KINDS if name not in ("nn2", "ann_inputs")}
    found = by_name(api.compare(trips_spec(models=models, **keys), frame, jobs=1).record["models"])
    assert all(0.5 < model["held_out"]["log_loss"] < 2.5 for model in found.values())
    assert lacking == "level" or "asc[d]" in found["linear"]["held_out"]["not_estimable"]


def test_a_fold_that_fails_is_a_problem_and_not_an_in_sample_verdict(monkeypatch):
    fit = classical.fit_classical

    def failing(data, request):
        if request.is_lenient:
            raise EstimationError("no luck")
        return fit(data, request)

    monkeypatch.setattr(classical, "fit_classical", failing)
    with pytest.warns(UserWarning, match="linear could not be tested on held-out cases: no luck"):
        result = api.compare(trips_spec(), trips(), jobs=1)
    assert result.record["verdict"]["best"] is None


def test_a_network_that_wins_says_what_the_line_missed():
    def truth(time, cost, income, person):
        return -cost - 3 * np.tanh(5 * (time - 1.75))

    models = {"linear": KINDS["linear"], "nn1": KINDS["nn1"]}
    result = api.compare(trips_spec(models=models), trips(1500, utility=truth), folds=3, jobs=1)
    assert result.record["verdict"]["best"] == "nn1"
    assert "time" in result.steps.term[0]


def test_a_network_gets_no_credit_for_reading_the_choice_from_a_column(nnlogit):
    spec = yaml.safe_load(TRAVELMODE.read_text())
    spec["data"]["path"] = str(TRAVELMODE.parent / spec["data"]["path"])
    spec["models"] = {
        "linear": KINDS["linear"],
        "monotone": {"utility": "monotone", "starts": 1, "nodes": 8, "penalty": 0.1},
    }
    result = api.compare(spec, folds=3, jobs=1)
    linear, monotone = result.models.held_out_log_loss
    verdict = result.record["verdict"]
    assert monotone < linear
    assert verdict["best"] == verdict["best_by_choice"] == "linear"
    assert "The gain of monotone rests on ttme" in verdict["reason"]
    assert result.giveaways.column.tolist() == ["ttme"]
    assert "ttme gives the choice away" in nnlogit("check", TRAVELMODE).out


def test_a_real_gain_stands_beside_a_column_that_gives_the_choice_away():
    frame = trips(1200)
    frame["fee"] = np.where((frame["mode"] == "c") & (frame.index % 3 == 0), frame.income, 0)
    frame.loc[frame.fee != 0, "fee"] = frame.cost_a - 1.75
    models = {"linear": KINDS["linear"], "small": {"utility": "linear", "use": ["cost", "fee"]}}
    spec = trips_spec(models=models, characteristics={"fee": "fee"})
    verdict = api.compare(spec, frame, jobs=1).record["verdict"]
    assert verdict["best"] == "linear"
    assert "fee gives the choice away" in verdict["reason"]
    assert api.compare(spec, frame, folds=0).record["verdict"]["best"] == "linear"


@pytest.mark.parametrize("split", [{}, {"test": 0.3}, {"folds": "task % 4"}])
def test_a_model_gets_no_credit_for_recognising_people(split):
    habits = np.random.default_rng(1).normal(size=(4, 30))
    frame = trips(1200, repeats=40, utility=lambda time, c, i, who: 1.2 * habits[:, who] - 3 * time)
    frame["task"] = frame.index
    models = {"linear": {"utility": "linear", "use": ["time"]}, "knowing": KINDS["linear"]}
    spec = trips_spec(models=models, characteristics={"who": "category(person)"}, split=split)
    result = api.compare(spec, frame, jobs=1)
    verdict = result.record["verdict"]
    assert verdict["best"] == "linear"
    assert "30 runs that look like one person's answers" in verdict["reason"]
    assert ("rests on recognising people" in verdict["reason"]) == bool(split)
    if not split:
        assert frame.assign(fold=folds_of(result)).groupby("person").fold.nunique().max() == 1


def test_whole_respondents_are_scored_by_the_integral_over_tastes():
    slopes = np.random.default_rng(1).normal(-1, 2, 90)
    frame = trips(720, repeats=8, utility=lambda time, cost, _, who: slopes[who] * time - cost)
    frame["w"] = 1.0 + frame.person % 2
    mixed = {"utility": "linear", "random": {"time": "normal"}}
    keys = {"models": {"linear": KINDS["linear"], "mixed": mixed}, "split": {"test": "person < 30"}}
    result = api.compare(trips_spec(PEOPLE | {"weight": "w"}, **keys), frame, jobs=1)
    held, b = frame[frame.person < 30], estimates(result, "mixed")
    z = np.linspace(-6, 6, 241)
    each = [softmax(utilities(b | {"time": b["time"] + b["sd[time]"] * at}, held)) for at in z]
    whole = np.array(each)[:, np.arange(240), chosen(held)].reshape(-1, 30, 8).prod(axis=2)
    losses = -np.log(np.average(whole, axis=0, weights=np.exp(-(z**2) / 2))) / 8
    linear, found = (model["held_out"] for model in result.record["models"])
    assert found["person_log_loss"] == approx(np.average(losses, weights=held.w[::8]), abs=0.003)
    assert linear["person_log_loss"] == linear["log_loss"]
    assert linear["person_difference"]["against"] == result.record["verdict"]["best"] == "mixed"
    assert "Prediction of whole respondents" in result.render()


def test_a_retest_by_aic_is_on_the_scale_of_the_weighted_fit():
    frame = trips(200).assign(w=[1, 9] * 100)
    fitted = api.fit(trips_spec({"weight": "w"}), frame).fitted
    [model] = fitted.result.models
    cost = model.parameters * 200 * (frame.w**2).sum() / frame.w.sum() ** 2
    expected = 2 * cost - 2 * model.log_likelihood
    assert leaked_columns_check(fitted, []).retest(model.name) == pytest.approx(expected)
