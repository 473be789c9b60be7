"""A saved fit knows its data by every column that its estimates depend on."""

import pandas as pd
import pytest

from nnlogit_cli import api
from tests.helpers import trips, trips_spec

FRAME = trips(300, repeats=3).assign(zone=lambda frame: frame.person % 4)
FRAME = FRAME.assign(age=20 + FRAME.person % 7, toll=FRAME.cost_c**2, fare=FRAME.cost_a + 1)
ZONES = pd.DataFrame({"zone": range(4), "parking": [1.0, 2.5, 0.5, 4.0]})
MODELS = {
    "formula": {
        "utility": "formula",
        "parameters": ["b", "c", "d"],
        "utilities": {m: f"b * time + c * toll * {m == 'b':d}" for m in "abc"}
        | {"d": "b * time + d * parking"},
    },
    "classes": {"utility": "linear", "classes": 2, "use": ["time"], "membership": "age"},
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    zones = tmp_path_factory.mktemp("zones") / "zones.csv"
    ZONES.to_csv(zones, index=False)
    spec = trips_spec(
        {"respondent": "person", "join": {"path": str(zones), "by": "zone"}},
        characteristics={"age": "age"},
        totals={"fares": {"a": "fare"}},
        scenarios={"slow": {"set": {"time_a": "time_a + 1"}}},
        models=MODELS,
    )
    return api.fit(spec, FRAME, jobs=1), zones


@pytest.mark.parametrize(("model", "column"), [("formula", "toll"), ("classes", "age")])
def test_a_column_that_only_one_model_reads(fitted, model, column):
    api.check(fitted[0], FRAME.copy(), models=[model])
    changed = FRAME.assign(**{column: FRAME[column] + (FRAME.person == 5)})
    with pytest.raises(api.InputError, match="is not the data that"):
        api.check(fitted[0], changed, models=[model])


def test_a_joined_column_that_only_a_formula_reads(fitted):
    result, zones = fitted
    ZONES.assign(parking=[1.0, 2.5, 0.5, 5.0]).to_csv(zones, index=False)
    with pytest.raises(api.InputError, match="is not the data that"):
        api.check(result, FRAME)
    ZONES.to_csv(zones, index=False)
    assert api.check(result, FRAME).record["problems"] == []


def test_a_total_is_no_part_of_the_fit_and_reads_its_column_afresh(fitted):
    doubled = FRAME.assign(fare=2 * FRAME.fare)
    api.check(fitted[0], doubled)
    old, new = (api.scenario(fitted[0], frame).totals.total for frame in (FRAME, doubled))
    assert list(new) == pytest.approx(list(2 * old))
