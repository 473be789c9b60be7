"""Many correlated coefficients, singular covariances and several starts. The data are simulated."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from benchmarks.conjoint_simulation import Study
from nnlogit_cli import api
from nnlogit_cli.estimation.mixed import draw_limits, multistart
from nnlogit_cli.estimation.mixed.boundary import pivoted
from nnlogit_cli.models.mixtures.distributions import Marginal
from nnlogit_cli.models.mixtures.lattice import lattice
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import by_name, public, trips, trips_spec
from tests.models.building import build


def fitted(study, **settings):
    return fit(study.spec(), study.table(), **study.spec(**settings)["models"]["full"])


def test_a_covariance_is_recovered_with_errors_that_are_its_spread_over_samples():
    truth = Study(250, 5).truth()
    records = [fitted(Study(250, 5, seed=seed))["coefficients"] for seed in range(20)]
    estimates, errors = (
        np.array([[record[name][key] for name in truth] for record in records])
        for key in ("estimate", "se")
    )
    standardised = (estimates - list(truth.values())) / errors
    assert np.abs(standardised.mean(axis=0)).max() < 0.75  # its own standard error is 0.22
    assert standardised.std() == approx(1, abs=0.12)
    assert (np.abs(standardised) < 1.96).mean() == approx(0.95, abs=0.035)


@pytest.mark.parametrize(
    "study",
    [
        Study(300, 12),
        Study(200, 4, lognormal_price=True),
        Study(200, 5, outcome="ranks"),
        Study(200, 5, outcome="worst"),
    ],
    ids=["twelve", "lognormal", "ranks", "best-worst"],
)
def test_correlated_coefficients_converge_at_the_defaults(study):
    record = fitted(study)
    assert record["fresh_draws"]["enough"]
    assert_recovers(record, study.truth(), errors=4)


def test_a_singular_covariance_has_its_rank_and_the_errors_that_exist(tmp_path):
    study = Study(150, 6, rank=1)
    result = api.fit(study.spec(), study.table(), jobs=1)
    [record] = result.record["models"]
    rank = record["covariance_rank"]
    assert rank < 6 and any(f"has rank {rank}" in note for note in record["notes"])
    coefficients = by_name(record["coefficients"])
    correlations = np.eye(6)
    for k, m in zip(*np.tril_indices(6, -1), strict=True):
        name = f"corr[{study.names[m]},{study.names[k]}]"
        correlations[k, m] = correlations[m, k] = coefficients[name]["estimate"]
        assert coefficients[name]["at_bound"] or -1 <= coefficients[name]["low"] <= 1
    assert np.linalg.matrix_rank(correlations, tol=1e-9) == rank
    truth = {name: value for name, value in study.truth().items() if "corr" not in name}
    assert_recovers(record | {"coefficients": coefficients}, truth)
    result.save(tmp_path / "fit.json")
    again = api.fit(tmp_path / "fit.json", study.table()).record["models"][0]
    assert again["coefficients"] == record["coefficients"]


def test_a_perfect_correlation_is_at_its_bound():
    records = [fitted(Study(150, 2, rank=1, seed=seed)) for seed in range(4)]
    singular = [record for record in records if record["covariance_rank"] == 1]
    assert singular
    for record in singular:
        correlation = record["coefficients"]["corr[price,x1]"]
        assert (abs(correlation["estimate"]), correlation["se"]) == (approx(1), None)
        assert correlation["at_bound"] and record["coefficients"]["sd[x1]"]["se"] > 0.02


def test_the_order_of_the_attributes_changes_nothing():
    study = Study(200, 4)
    spec = study.spec()
    reverse = spec | {"attributes": dict(reversed(spec["attributes"].items()))}
    first, second = (fit(one, study.table(), **spec["models"]["full"]) for one in (spec, reverse))
    assert second["log_likelihood"] == approx(first["log_likelihood"], abs=1)
    for name in [*study.names, *(f"sd[{name}]" for name in study.names)]:
        one, other = first["coefficients"][name], second["coefficients"][name]
        assert other["estimate"] == approx(one["estimate"], abs=0.25 * one["se"])
        assert other["se"] == approx(one["se"], rel=0.1)


@given(st.integers(0, 10_000))
def test_pivots_keep_the_distribution(seed):
    settings = {"utility": "linear", "random": "normal", "correlated": ["time", "cost", "asc"]}
    model, _ = build(trips_spec(), trips(40), settings)
    random = np.random.default_rng(seed)
    theta = random.normal(size=model.size)
    reordered, moved = pivoted(model, theta, random.uniform(0.1, 3, model.size))
    assert reordered.describe(moved) == approx(model.describe(theta))
    assert list(reordered.describe(moved)) == list(model.describe(theta))


def test_one_distribution_is_for_every_coefficient_that_is_not_named_or_fixed():
    def distributions(**settings):
        model, _ = build(
            trips_spec(characteristics={}), trips(40), {"utility": "linear"} | settings
        )
        return {taste.name: taste.distribution for taste in model.mixture.tastes}

    names = ["asc[b]", "asc[c]", "asc[d]", "time", "cost"]
    assert distributions(random="Normal") == dict.fromkeys(names, "normal")
    mixed = distributions(random={"*": "normal", "asc": "uniform"}, fixed={"cost": -1})
    assert mixed == dict.fromkeys(names[:3], "uniform") | {"time": "normal"}


def test_the_starts_find_a_higher_maximum_than_the_first_does(monkeypatch):
    """A narrow peak has one sign of `width`, and a lower one the other."""
    haste = np.random.default_rng(0).normal(size=150)
    frame = trips(1500, repeats=10, utility=lambda t, c, _, who: (0.3 * haste[who] - 2) * t - c)
    settings = {
        "utility": "formula",
        "parameters": {"b": 0, "b_cost": 0},
        "utilities": "(b * b * b - b) * time + b_cost * cost",
        "random": {"b": "normal"},
    }
    spec = trips_spec({"respondent": "person"})
    best = fit(spec, frame, **settings)
    assert best["starts"] >= 4 and f"{best['starts_at_best']} of" in best["method"]

    search = multistart._best_of_several
    on_the_lower_peak = np.array([0.58, -0.5, 0.1])

    def from_the_lower_peak(model, first, data):
        monkeypatch.setattr(multistart, "_other_start", lambda *_: first.theta)
        return search(model, type(first)(first.plain, on_the_lower_peak, first.units), data)

    monkeypatch.setattr(multistart, "_best_of_several", from_the_lower_peak)
    found = fit(spec, frame, **settings)
    assert (found["starts"], found["starts_at_best"]) == (4, 3)
    assert found["log_likelihood"] == approx(best["log_likelihood"], abs=0.5)


def test_a_concave_model_has_one_start():
    assert "starts" not in fitted(Study(60, 2))


def test_error_in_the_log_likelihood_alone_is_printed_and_is_no_failure(monkeypatch):
    monkeypatch.setattr(draw_limits, "_MOST_VALUES_FOR_LOG_LIKELIHOOD", 0)
    record = fitted(Study(2500, 6, tasks=8), draws=64)
    error = record["fresh_draws"]["log_likelihood_error"]
    assert error > 0.5 and f"{error:.2f} in L" in record["method"]
    assert record["converged"] and record["fresh_draws"]["enough"] and not record["notes"]


def test_independent_constants_are_said_to_depend_on_the_base():
    spec, frame = trips_spec({"respondent": "person"}, characteristics={}), trips(240, repeats=6)
    notes = [
        " ".join(fit(spec, frame, random={"asc": "normal"}, draws=32, correlated=both)["notes"])
        for both in (False, True)
    ]
    assert ["another `base`" in text for text in notes] == [True, False]


@given(st.integers(1, 40), st.sampled_from([4, 16, 64, 512]))
def test_every_row_of_a_lattice_takes_each_point_once_and_none_repeats_another(size, count):
    rows = lattice(size, count)
    assert (np.sort(rows, axis=1) == np.arange(count)).all()
    assert count == 4 or len(np.unique(rows, axis=0)) == size


@pytest.mark.parametrize("shape", ["normal", "negative_lognormal", "uniform", "triangular"])
def test_a_density_has_its_distributions_mass_and_mean(shape):
    marginal = Marginal.of(shape, -0.5, 0.3)
    values, densities = marginal.density()
    mass = np.trapezoid(densities, values)
    assert abs(mass) == approx(1, abs=0.01)
    assert np.trapezoid(values * densities, values) / mass == approx(marginal.mean, abs=0.01)


def test_the_cameras_agree_with_em_on_importance_draws():
    names = "canon sony nikon panasonic pixels zoom video swivel wifi price".split()  # noqa: SIM905
    data = {"layout": "long", "case": ["id", "task"], "alternative": "alt", "choice": "choice"}
    spec = {
        "data": data | {"path": str(public("camera.csv.gz")), "respondent": "id"},
        "attributes": {name: name for name in names},
    }
    record = fit(spec, constants=False, random="normal", correlated=True)
    assert record["log_likelihood"] == approx(-4582.1, abs=1)
    assert column(record)[[9, 10, 19]] == approx([-3.60, 5.77, 2.62], rel=0.025)
