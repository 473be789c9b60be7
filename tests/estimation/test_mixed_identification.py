"""Mixed formulas that are identified only through their distribution, on simulated panels."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from tests.estimation.fitting import assert_recovers, fit
from tests.estimation.test_mixed import NORMALS, SPEC, with_tastes
from tests.helpers import by_name

BY_HAND = {
    "utility": "formula",
    "parameters": ["b", "spread", "z", "c"],
    "utilities": "(b + spread * z) * time + c * cost",
    "random": {"z": "normal"},
    "fixed": {"z": 0, "sd[z]": 1},
}
SCALED = {
    "utility": "formula",
    "parameters": ["s", "b", "c"],
    "utilities": "s * (b * time + c * cost)",
    "random": {"s": "lognormal"},
    "fixed": {"s": 0},
}


def test_a_taste_written_as_a_mean_and_a_spread_is_the_normal_taste():
    frame = with_tastes(-1 + 0.8 * NORMALS[0, :150])
    usual = fit(SPEC, frame, constants=False, random={"time": "normal"})
    models = {"m": BY_HAND}
    assert not api.check(SPEC | {"models": models}, frame).record["models"][0]["problems"]
    [found] = api.compare(SPEC | {"models": models}, frame, folds=2, jobs=1).record["models"]
    assert found["log_likelihood"] == approx(usual["log_likelihood"], abs=0.05)
    spread, sd = by_name(found["coefficients"])["spread"], usual["coefficients"]["sd[time]"]
    assert [spread["estimate"], spread["se"]] == approx([sd["estimate"], sd["se"]], rel=0.02)
    [plain] = api.compare(SPEC, frame, folds=2).record["models"]
    assert found["held_out"]["person_log_loss"] < plain["held_out"]["log_loss"] - 0.01


def test_a_lognormal_scale_with_a_fixed_median_is_identified():
    scales = np.exp(0.7 * NORMALS[0])
    record = fit(SPEC, with_tastes(-scales, -0.5 * scales), **SCALED)
    assert_recovers(record, {"b": -1, "c": -0.5, "sd[s]": 0.7})


@pytest.mark.parametrize(
    ("model", "names"),
    [
        (SCALED | {"fixed": {}}, "s, b and c"),
        (BY_HAND | {"fixed": {"z": 0}}, r"spread and sd\[z\]"),
        (BY_HAND | {"fixed": {"sd[z]": 1}}, "b and z"),
    ],
)
def test_a_mixed_formula_that_is_not_identified_is_refused(model, names):
    with pytest.raises(api.EstimationError, match=f"{names} are not identified apart"):
        fit(SPEC, with_tastes(-1 + 0.8 * NORMALS[0, :100]), **model)
