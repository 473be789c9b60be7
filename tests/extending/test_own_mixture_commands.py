"""Every command works with a registered mixture and a respondent's term, or refuses clearly."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from tests.extending.test_own_mixture import (  # noqa: F401  (two are fixtures)
    BOTH,
    MIXED,
    PLAIN,
    SPEC,
    frame,
    log_probabilities,
    own_mixture,
)
from tests.helpers import by_name

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ALL = SPEC | {"models": {"plain": PLAIN, "mixed": MIXED, "both": BOTH}}
CRITERIA = ("rho2", "adjusted_rho2", "aic", "bic")


@pytest.fixture(scope="module")
def data(request):
    """The imported fixture, under a name that arguments do not shadow."""
    return request.getfixturevalue("frame")


@pytest.fixture(scope="module")
def fitted(data):
    return api.fit(ALL, data, jobs=1)


def by_hand(fitted, model, cases):
    """Return the probabilities (N, J) under a model's estimates."""
    time, cost, ignoring = fitted.fitted.fits[model].theta[:3]
    heeding, heedless = (np.exp(log_probabilities(b, cost, cases)) for b in (time, 0))
    return (1 - ignoring) * heeding + ignoring * heedless


def test_check_describes_the_mixture_and_the_term(data):
    plain, mixed, both = (model["structure"] for model in api.check(ALL, data).record["models"])
    assert plain == []
    assert mixed == ["The mixture non_attendance lets time differ between people."]
    assert both == [*mixed, "Each respondent's likelihood also has the term hurry."]


def test_a_model_with_a_term_has_no_criteria_of_fit(fitted, data, tmp_path):
    fitted.save(tmp_path / "fit.json")
    for result in (fitted, api.fit(tmp_path / "fit.json", data)):
        _, mixed, both = result.record["models"]
        assert all(mixed[key] is not None and both[key] is None for key in CRITERIA)
        assert not mixed["notes"]
        assert "both: L includes hurry as well as the choices" in result.render()


def test_compare_in_sample_does_not_rank_or_test_a_model_with_a_term(fitted):
    record = api.compare(fitted, folds=0).record
    assert record["verdict"]["best"] == "mixed"
    assert "of the models that AIC can rank" in record["verdict"]["reason"]
    assert record["likelihood_ratios"] == []
    assert api.compare(fitted, folds=0, models=["both"]).record["verdict"]["best"] is None


def test_the_report_judges_it_on_held_out_choices(fitted, tmp_path):
    page = tmp_path / "report.html"
    record = api.report(fitted, path=page, models=["plain", "both"], folds=2, jobs=1).record
    assert record["verdict"]["best"] == "both"
    assert record["likelihood_ratios"] == []
    assert "L includes hurry" in page.read_text()


@pytest.mark.parametrize("model", ["mixed", "both"])
def test_forecasts_average_over_the_mixture(fitted, data, model):
    options = {"models": [model]}
    expected = by_hand(fitted, model, data)
    predicted = api.predict(fitted, data.drop(columns="mode"), **options).predictions
    assert predicted.probability.to_numpy() == approx(expected.ravel())

    def share_of_a(factor):
        return by_hand(fitted, model, data.assign(time_a=data.time_a * factor))[:, 0].mean()

    shares = api.scenario(fitted, **options).record["scenarios"]
    assert by_name(shares, "alternative")["a"]["share"] == approx(share_of_a(1.2))
    rows = api.elasticities(fitted, columns=["time_a"], **options).record["elasticities"]
    elasticity = (share_of_a(1 + 1e-6) / share_of_a(1) - 1) / 1e-6
    assert by_name(rows, "share")["a"]["elasticity"] == approx(elasticity, rel=1e-4)


def test_transfer_scores_the_choices_alone(data):
    cities = data.assign(city=data.person % 2)
    transfers = api.transfer(ALL, cities, by="city", jobs=1).transfers
    mixed, both = (transfers.log_loss[transfers.model == name] for name in ("mixed", "both"))
    assert both.to_numpy() == approx(mixed.to_numpy(), abs=0.003)


@pytest.mark.parametrize("model", ["mixed", "both"])
def test_what_does_not_apply_is_refused(fitted, data, model):
    with pytest.raises(api.InputError, match=f"cannot start from {model}"):
        api.improve(ALL, data, models=[model])
    with pytest.raises(api.InputError, match=f"A sheet cannot hold {model}"):
        api.export(fitted, path=None, models=[model])
    record = api.fit(fitted, models=[model], odds_ratios=True).record
    assert record["odds_ratios"] == []
    assert record["notes"] == [f"{model} has no odds ratios: tastes differ between people."]


def test_improve_starts_from_a_plain_logit_if_no_model_can_be_its_start(data):
    result = api.improve(SPEC, data.head(600), network=False, folds=0, terms=6, jobs=1)
    assert list(result.models.name) == ["linear", "improved"]


def test_with_latent_classes_the_term_has_no_odds_ratios_and_is_not_in_the_utilities(data):
    settings = PLAIN | {"classes": 2, "shared": ["cost"], "respondent_terms": ["hurry"]}
    result = api.fit(SPEC | {"models": {"m": settings}}, data, odds_ratios=True, jobs=1)
    assert set(result.odds_ratios.name) == {"time[class 1]", "time[class 2]", "cost"}
    assert result.record["models"][0]["bic"] is None
    assert "hurry" not in api.export(result, path=None).utilities.to_csv()
