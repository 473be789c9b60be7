"""From file to estimate, on a survey with a closed form.

The bus has a seat and the car has none. Three of four people take the bus, so the seat's
coefficient is ln 3, with information 4 * 3/4 * 1/4.
"""

from math import log, sqrt
from pathlib import Path

import pytest
import yaml

from tests.data.surveys import long, wide

ROWS = ["1,bus,1,1", "1,car,0,0", "2,bus,1,1", "2,car,0,0"]
ROWS += ["3,bus,1,1", "3,car,0,0", "4,bus,0,1", "4,car,1,0"]
LOG_LIKELIHOOD = 3 * log(3 / 4) + log(1 / 4)
MODELS = {"m": {"utility": "linear", "constants": False}}


def table(rows=ROWS, header="trip,mode,took,t"):
    return "\n".join([header, *rows]) + "\n"


@pytest.fixture
def fit(nnlogit):
    def run(text, spec, status=0):
        Path("trips.csv").write_bytes(text.encode())
        Path("s.yaml").write_text(yaml.safe_dump(spec | {"models": MODELS}, sort_keys=False))
        done = nnlogit("fit", "s.yaml", "--data", "trips.csv", "--format", "json", status=status)
        return done if status else done.json["models"][0]

    return run


def test_estimate_error_and_fit(fit):
    model = fit(table(), long())
    [seat] = model["coefficients"]
    assert (seat["estimate"], seat["se_classic"]) == pytest.approx((log(3), 1 / sqrt(3 / 4)))
    assert model["rho2"] == pytest.approx(1 - LOG_LIKELIHOOD / (4 * log(1 / 2)))


@pytest.mark.parametrize(("key", "n", "variance"), [("count", 6, 1 / 1.5), ("weight", 4, 4 / 3)])
def test_a_count_adds_cases_and_a_weight_does_not(fit, key, n, variance):
    rows = [f"{row},{3 if row[0] == '4' else 1}" for row in ROWS]
    model = fit(table(rows, "trip,mode,took,t,w"), long({key: "w"}))
    assert model["n"] == n
    assert model["rho2"] == pytest.approx(0, abs=1e-9)
    assert model["coefficients"][0]["se"] == pytest.approx(sqrt(variance))


@pytest.mark.parametrize(
    ("expression", "scale"), [("t * 1e6", 1e6), ("t + 5000", 1), ("(t == 1) + (t > 0)", 2)]
)
def test_units_and_origin_only_scale_the_estimate(fit, expression, scale):
    model = fit(table(), long(attributes={"t": expression}))
    assert model["log_likelihood"] == pytest.approx(LOG_LIKELIHOOD)
    assert model["coefficients"][0]["estimate"] == pytest.approx(log(3) / scale)


UNTIDY = (
    "\ufeffSeat study, first wave\r\n\r\nTrip;MODE;Took; T\r\n1;Bus;1;2,25\r\n1;Car;0;1,25\r\n"
    ";;;\r\n2;bus;1;2,25\r\n2;car;0;1,25\r\n3;BUS;1;2,25\r\n3;car;0;1,25\r\n4;bus;0;2,25\r\n"
    "4;car;1;1,25\r\n\r\n"
)
DISGUISES = {
    "shuffled": (table([ROWS[i] for i in (7, 0, 5, 3, 6, 1, 2, 4)]), long()),
    "untidy": (UNTIDY, long()),
    "blank where unavailable": (
        "mode,t_bus,t_car,t_air,flies\nbus,1,0,,0\nbus,1,0,n/a,0\nbus,1,0,,0\ncar,1,0,?,0\n",
        wide(alternatives={"bus": {}, "car": {}, "air": {"available": "flies"}}),
    ),
    "yes and None": (
        "mode,t\nyes,1\nyes,1\nyes,1\nNone,1\n",
        wide(alternatives=["yes", "None"], attributes={"t": {"yes": "t"}}),
    ),
}


@pytest.mark.parametrize("name", DISGUISES)
def test_the_same_survey_in_disguise(fit, name):
    assert fit(*DISGUISES[name])["coefficients"][0]["estimate"] == pytest.approx(log(3))


@pytest.mark.parametrize(
    ("attributes", "named"),
    [
        ({"t": "t", "number": "trip"}, ["number"]),
        ({"seat": "t", "standing": "1 - t"}, ["seat", "standing"]),
        ({"oracle": "t * (1 if trip < 4 else -1)"}, ["oracle"]),
    ],
    ids=["no variation", "collinear", "separation"],
)
def test_a_model_with_no_estimate_names_its_variables(fit, attributes, named):
    done = fit(table(), long(attributes=attributes), status=3)
    assert all(name in done.err for name in named)
    assert '"converged": true' not in done.out


def test_a_table_on_standard_input_replaces_the_specs_path(nnlogit):
    Path("s.yaml").write_text(yaml.safe_dump(long({"path": "other.csv"}, models=MODELS)))
    result = nnlogit("fit", "s.yaml", "--data", "-", "--format", "json", stdin=table()).json
    assert result["models"][0]["log_likelihood"] == pytest.approx(LOG_LIKELIHOOD)
    assert result["data"]["source"] == "standard input"
