"""A fit saved by a release opens, whole, in every later one. Never write these fixtures again:
a change of format gets a new version, a migration and a folder of its own."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.spec.model_settings import KEYS_OF_UTILITY
from nnlogit_cli.study import saved
from tests.helpers import by_name

RELEASED = Path(__file__).parent / "released"
VERSIONS = [RELEASED / f"version-{number}" for number in range(1, saved.VERSION + 1)]
each_version = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


@each_version
def test_it_predicts_what_it_did(folder):
    cases = pd.read_csv(folder / "simulated_trips.csv").head(5)
    found, then = (
        api.predict(folder / "fit.json", cases).predictions,
        pd.read_csv(folder / "first_cases.csv"),
    )
    assert found.model.tolist() == then.model.tolist()
    assert found.probability.tolist() == approx(then.probability.tolist(), abs=1e-10)


@each_version
def test_its_figures_follow_again_from_its_estimates_and_its_data(folder):
    stored = by_name(saved.load(folder / "fit.json").results["models"])
    for model in api.compare(folder / "fit.json", folds=0).record["models"]:
        then = stored.pop(model["name"])
        assert model["log_likelihood"] == approx(then["log_likelihood"])
        for key in ("coefficients", "ratios"):
            for now, was in zip(model[key], then[key], strict=True):
                for figure in ("estimate", "se"):
                    assert now[figure] == (was[figure] and approx(was[figure], rel=1e-4))
    assert not stored


@each_version
@pytest.mark.parametrize("command", ["fit", "elasticities", "scenario"])
def test_the_commands_take_it(nnlogit, folder, command):
    printed = nnlogit(command, folder / "fit.json")
    assert "monotone" in printed.out
    assert "is not the data" not in printed.err


def test_the_newest_holds_every_utility_and_is_what_is_written_today(tmp_path):
    fit = saved.load(VERSIONS[-1] / "fit.json")
    assert {kept.model.utility.kind for kept in fit.fits.values()} == set(KEYS_OF_UTILITY)
    saved.save(fit, tmp_path / "again.json")
    now, then = (
        json.loads(path.read_text())
        for path in (tmp_path / "again.json", VERSIONS[-1] / "fit.json")
    )
    assert now.keys() == then.keys()
    for stored in then["fits"].values():
        stored["details"].pop("conditional_means", None)
    assert now["fits"] == then["fits"]
