import numpy as np
import pytest
from pytest import approx
from scipy import stats

from nnlogit_cli import api
from nnlogit_cli.estimation.inference import critical_values as student
from tests.helpers import by_name, trips, trips_spec


@pytest.mark.parametrize("people", [2, 5, 30])
def test_a_clustered_mean_gets_the_textbook_t_test(people):
    values = np.random.default_rng(0).normal(0.5, 1, people)
    se, known = values.std() / np.sqrt(people), stats.ttest_1samp(values, 0)
    assert student.two_sided_p(values.mean() / se, people) == approx(known.pvalue)
    high = values.mean() + student.critical_value(people) * se
    assert high == approx(known.confidence_interval().high)


def test_a_fit_on_few_respondents_has_wider_intervals_even_when_saved(tmp_path):
    frame, scenarios = trips(400, repeats=40), {"slow": {"set": {"time_a": "time_a + 0.1"}}}
    fit = api.fit(trips_spec({"respondent": "person"}, scenarios=scenarios), frame)
    time = by_name(fit.record["models"][0]["coefficients"])["time"]
    critical = stats.t.ppf(0.975, 9) * np.sqrt(10 / 9)
    assert time["high"] == approx(time["estimate"] + critical * time["se"])
    fit.save(tmp_path / "fit.json")
    again = api.scenario(tmp_path / "fit.json", frame.drop(columns="person")).scenarios
    assert again.change_high.tolist() == approx(api.scenario(fit).scenarios.change_high.tolist())
