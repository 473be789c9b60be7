import io

import numpy as np
import pandas as pd
import pytest
import yaml
from pytest import approx

from nnlogit_cli import api
from tests.analysis.by_hand import (
    KINDS,
    NESTS,
    estimates,
    lengthen,
    long_spec,
    nested,
    softmax,
    utilities,
)
from tests.helpers import TRAVELMODE, trips, trips_spec


def test_an_odds_ratio_is_what_one_unit_does_to_the_odds():
    frame, models = trips(), {name: KINDS[name] for name in ("linear", "nested")}
    with pytest.warns(UserWarning, match="nested has no odds ratios"):
        fit = api.fit(trips_spec(models=models), frame, odds_ratios=True)
    found, b = fit.odds_ratios.set_index("name"), estimates(fit)
    before, after = (
        softmax(utilities(b, f))[0] for f in (frame, frame.eval("time_a = time_a + 1"))
    )
    assert found.odds_ratio["time"] == approx(after[0] / after[1] / (before[0] / before[1]))
    assert found.low["time"] < found.odds_ratio["time"] < found.high["time"]
    assert set(found.model) == {"linear"} and "asc[b]" not in found.index


def test_a_saved_fit_of_one_model_gives_the_tables_for_a_paper(nnlogit):
    nnlogit("fit", TRAVELMODE, "--models", "linear", "--save", "fit.json")
    assert "log-likelihood" in nnlogit("fit", "fit.json", "--table", "side_by_side").out
    assert "0.9084" in nnlogit("fit", "fit.json", "--table", "odds_ratios").out
    shown = nnlogit("fit", TRAVELMODE, "--table", "coefficients").out
    assert shown.count("95% interval") == 2 and "continued" not in shown


def test_ratios_keep_the_order_of_the_spec_whichever_model_has_them():
    ratios = {"zeta": {"of": "time", "per": "cost"}, "alpha": {"of": "extra", "per": "cost"}}
    attributes = {"time": "time_{alt}", "cost": "cost_{alt}", "extra": {"a": "income ** 2"}}
    models = {"short": {"utility": "linear", "drop": ["time"]}, "full": {"utility": "linear"}}
    spec = trips_spec(attributes=attributes, ratios=ratios, models=models)
    shown = api.fit(spec, trips()).render(table="ratios")
    assert shown.index("zeta") < shown.index("alpha")


def test_attributes_that_the_same_alternatives_lack_share_a_note():
    attributes = {name: {"a": f"{name}_a", "b": f"{name}_b"} for name in ("time", "cost")}
    for command in (api.fit, api.check):
        said = " ".join(str(command(trips_spec(attributes=attributes), trips())).split())
        assert "time and cost are 0 for c and d." in said


def test_predict_adds_utilities_and_logsums():
    frame, models = (
        trips(),
        {"m": {"utility": "linear", "nests": NESTS, "fixed": {"lambda[ab]": 0.6}}},
    )
    fit = api.fit(trips_spec(models=models), frame)
    found, v = api.predict(fit, utilities=True, logsums=True), utilities(estimates(fit, "m"), frame)
    expected = np.where(np.isfinite(v), v, np.nan).ravel()
    assert found.predictions.utility.to_numpy() == approx(expected, nan_ok=True)
    assert found.predictions.logsum[::4].to_numpy() == approx(nested(v, [0, 1], 0.6)[1])
    assert '"utility": null' in found.render("json")
    assert "logsum" in str(found)


def test_predict_hands_columns_on_as_the_file_has_them(nnlogit, tmp_path):
    frame = lengthen(trips(60)).assign(
        zone=lambda f: (f.case % 12).map("{:03}".format),
        card=lambda f: f.case + 10**17,
        model=lambda f: f.alt + " type",
        member="yes",
    )
    frame.to_csv("long.csv", index=False)
    spec = long_spec()
    spec["data"]["path"] = "long.csv"
    (tmp_path / "spec.yaml").write_text(yaml.dump(spec))
    out = nnlogit(
        "predict", "spec.yaml", "long.csv", "--columns", "zone,card,model,member,time"
    ).out
    found = pd.read_csv(io.StringIO(out), dtype={"zone": str}).rename(
        columns={"alternative": "alt"}
    )
    both = frame.merge(found, on=["case", "alt"], suffixes=("", " out"))
    assert len(both) == len(frame) and both["data.model"].equals(both.model)
    assert all(both[f"{name} out"].equals(both[name]) for name in ("zone", "card", "member"))
    assert both["time out"].to_numpy() == approx(both.time.to_numpy())
    assert found.time.isna().sum() == len(found) - len(frame) > 0
    assert "no column zones" in nnlogit("predict", "spec.yaml", "--columns", "zones", status=2).err
