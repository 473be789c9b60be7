import re

import numpy as np
import pandas as pd
import pytest

from nnlogit_cli import api
from tests.helpers import ROOT, TRAVELMODE, trips, trips_spec


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/travelmode.csv").write_bytes((ROOT / "data/travelmode.csv").read_bytes())
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S):
        exec(code, names)
    assert names["forecast"].scenarios.share.sum() == pytest.approx(1)
    assert len(names["predicted"]) == 8


def test_it_gives_what_the_command_prints(nnlogit):
    result = api.elasticities(TRAVELMODE, models="linear,nested")
    assert result.render("csv") == nnlogit("elasticities", TRAVELMODE, "--format", "csv").out


def test_every_table_of_every_result_is_a_frame():
    fit = api.compare(TRAVELMODE)
    others = [command(fit) for command in (api.fit, api.elasticities, api.scenario, api.predict)]
    for result in (
        fit,
        *others,
        api.check(TRAVELMODE),
        api.transfer(TRAVELMODE, by="hinc > 30", models="linear"),
    ):
        assert result.tables
        assert all(isinstance(getattr(result, name), pd.DataFrame) for name in result.tables)


def test_the_callers_spec_and_frame_are_left_alone():
    spec, frame = trips_spec(), trips()
    api.scenario(spec, frame, {"s": {"set": {"cost_a": "0"}}})
    assert spec == trips_spec()
    assert frame.equals(trips())


def test_a_fit_to_a_frame_is_saved_without_it(tmp_path):
    frame, path = trips(), tmp_path / "fit.json"
    fit = api.fit(trips_spec(), frame, seed=np.int64(3))
    fit.save(path)
    assert api.predict(path, frame).predictions.equals(api.predict(fit).predictions)
    with pytest.raises(api.InputError, match="came from no file"):
        api.predict(path)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fold": 3}, "Did you mean folds"),
        ({"folds": 2.5}, "whole number"),
        ({"jobs": -1}, "1 or more"),
        ({"seed": "one"}, "whole number"),
        ({"models": ["linaer"]}, "Did you mean linear"),
        ({"by": "has_d"}, "takes no segments"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(api.InputError, match=words):
        api.compare(trips_spec(), trips(), **options)


def test_only_fits_can_be_used_again():
    with pytest.raises(api.InputError, match="fit or compare"):
        api.predict(api.elasticities(TRAVELMODE))
    with pytest.raises(api.InputError, match="no one fit"):
        api.predict(api.fit(TRAVELMODE, by="hinc > 30", models="linear"))


def test_it_raises_when_no_model_has_an_estimate():
    with pytest.raises(api.EstimationError, match="c is never chosen"):
        api.fit(trips_spec(), trips().query("mode != 'c'"))


def test_columns_may_be_named_in_one_text():
    found = api.elasticities(trips_spec(), trips(), columns="cost_a,time_b").elasticities
    assert set(found["column"]) == {"cost_a", "time_b"}


def test_a_result_is_text_in_a_notebook_too(monkeypatch):
    result = api.fit(TRAVELMODE, models=["linear"], folds=0)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    assert "value_of_waiting" in str(result)
