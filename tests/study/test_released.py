"""A fit saved by a release opens, whole, in every later one. Never write these fixtures again:
a change of format gets a new version, a migration and a folder of its own (released/make.py)."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.study.parallel.cache import Cache
from nnlogit_cli.study.parallel.workers import Outcome
from nnlogit_cli.study.saved import file as saved
from tests.helpers import by_name

pytestmark = pytest.mark.filterwarnings("ignore:Outside the range", "ignore:Check that this is")

RELEASED = Path(__file__).parent / "released"
FOLDERS = sorted(RELEASED.glob("version-*"))
each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def content_of(folder):
    return json.loads((folder / "fit.json").read_text())


def assert_same_predictions(fit, folder, data=None):
    then = pd.read_csv(folder / "first_cases.csv", dtype={"case": str, "alternative": str})
    now = api.predict(fit, data).predictions.astype({"case": str})
    now = now[now.case.isin(then.case)]
    assert now.model.tolist() == then.model.tolist()
    assert now.probability.tolist() == approx(then.probability.tolist(), abs=1e-10)


def test_every_version_has_a_fixture():
    versions = {content_of(folder)["version"] for folder in FOLDERS}
    assert versions == set(range(1, saved.VERSION + 1))


@each_folder
def test_it_predicts_what_it_did(folder):
    [data] = folder.glob("simulated_*.csv")
    assert_same_predictions(folder / "fit.json", folder, data)


@each_folder
def test_it_shows_its_results_with_no_data(folder, tmp_path, nnlogit):
    shutil.copy(folder / "fit.json", tmp_path)
    shown = nnlogit("fit", "fit.json", "--format", "json").json["models"]
    for now, then in zip(shown, content_of(folder)["results"]["models"], strict=True):
        assert "conditional_means" not in now
        for key in ("name", "log_likelihood", "aic", "notes", "success"):
            assert now[key] == then[key]
        for key in ("coefficients", "ratios"):
            assert [row["estimate"] for row in now[key]] == [row["estimate"] for row in then[key]]
    assert "monotone" in nnlogit("fit", "fit.json").out


@each_folder
def test_its_figures_follow_again_from_its_estimates_and_its_data(folder):
    content = content_of(folder)
    stored = by_name(content["results"]["models"])
    folds = {} if content["spec"].get("split", {}).get("test") else {"folds": 0}
    for model in api.compare(folder / "fit.json", **folds).record["models"]:
        then = stored.pop(model["name"])
        assert model["log_likelihood"] == approx(then["log_likelihood"])
        if not folds:
            assert model["held_out"]["log_loss"] == approx(then["held_out"]["log_loss"])
        # Version 1 gave no ratio as the whole effect of a transformed column.
        for key in ("coefficients", "ratios")[: 1 if "version-1-" in folder.name else 2]:
            for was in then[key]:
                now = by_name(model[key])[was["name"]]
                assert now["estimate"] == (
                    was["estimate"]
                    and approx(was["estimate"], rel=0.02 if was.get("over") == "people" else 1e-4)
                )
                # Before 0.3.0 the gradient of a median of many values was a little rougher.
            tolerance = 0.03 if now.get("over") else 1e-4
            assert not was["se"] or now["se"] == approx(was["se"], rel=tolerance)
    assert not stored


@each_folder
@pytest.mark.parametrize("command", ["elasticities", "scenario"])
def test_the_commands_take_it(nnlogit, folder, command):
    printed = nnlogit(command, folder / "fit.json")
    assert "monotone" in printed.out
    assert "is not the data" not in printed.err


@each_folder
def test_it_is_saved_again_whole_and_with_nothing_personal(folder, tmp_path):
    saved.save(saved.load(folder / "fit.json"), tmp_path / "fit.json")
    assert content_of(tmp_path)["version"] == saved.VERSION
    assert "conditional_means" not in (tmp_path / "fit.json").read_text()
    assert_same_predictions(tmp_path / "fit.json", folder)
    api.check(tmp_path / "fit.json")


def test_stored_ratios_of_version_1_say_when_they_miss_part_of_a_column(nnlogit):
    assert not nnlogit("fit", RELEASED / "version-1" / "fit.json").err
    content = content_of(RELEASED / "version-1")
    del content["checksum"]
    content["spec"]["characteristics"]["income"] = "income * cost_a"
    Path("fit.json").write_text(json.dumps(content | {"checksum": saved.checksum(content)}))
    assert "Several variables read cost_a" in nnlogit("fit", "fit.json").err


def test_the_job_cache_keeps_every_kind_of_model(tmp_path):
    fitted = api.fit(RELEASED / f"version-{saved.VERSION}" / "fit.json").fitted
    cache, job = Cache(tmp_path, fitted.study.dataset.data), Job(print, ())
    for fit in fitted.fits.values():
        cache.put(job, Outcome(fit, 0.0))
        assert repr(cache.get(job).value.model) == repr(fit.model)


def test_another_processor_recognises_the_data():
    """These switches give the last digits of an older x86. One fixture was saved under them."""
    older = {
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
        "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    }
    script = "import sys\nfrom nnlogit_cli import api\nfor fit in sys.argv[1:]: api.check(fit)"
    fits = [folder / "fit.json" for folder in FOLDERS]
    subprocess.run([sys.executable, "-c", script, *fits], env=os.environ | older, check=True)


@pytest.mark.parametrize(
    ("name", "column", "step"),
    [
        ("version-1", "person", 1),
        ("version-1-long", "cost", 0.01),
        ("version-1-long", "w", 1),
        ("version-1-binary", "speed", 0.1),
        ("version-1-binary", "times", 1),
        ("version-2", "cost_a", 0.01),
        ("version-2", "age", 1),  # only an ANN's own inputs read it
    ],
)
def test_one_changed_case_is_noticed_among_training_or_test_rows(name, column, step):
    [data] = (RELEASED / name).glob("simulated_*.csv")
    frame = pd.read_csv(data)
    api.check(RELEASED / name / "fit.json", frame)
    cases = frame.get("trip", frame.index)
    for case in range(4, 44, 5):
        changed = frame.assign(**{column: frame[column] + step * (cases == case)})
        with pytest.raises(api.InputError, match="is not the data that"):
            api.check(RELEASED / name / "fit.json", changed)


def test_the_newest_is_what_is_written_today(tmp_path):
    """A part may have gained keys since, but none of these may have gone or changed."""

    def holds(now, then):
        if isinstance(then, dict):
            return all(key in now and holds(now[key], then[key]) for key in then)
        if isinstance(then, list):
            return len(now) == len(then) and all(map(holds, now, then))
        return now == then

    folder = RELEASED / f"version-{saved.VERSION}"
    saved.save(saved.load(folder / "fit.json"), tmp_path / "fit.json")
    now, then = content_of(tmp_path), content_of(folder)
    assert now.keys() == then.keys()
    assert holds(now["models"], then["models"])
    assert holds(now["data"], then["data"])


def test_a_fit_with_binary_rounding_is_not_exported_with_another(tmp_path):
    folder = RELEASED / "version-2-rounding"
    with pytest.raises(api.InputError, match=r"characteristics\.band.*Fit the spec again"):
        api.export(folder / "fit.json", path=None, models=["linear"])
    api.fit(folder / "spec.yaml", models=["linear"]).save(tmp_path / "fit.json")
    ranges = api.check(tmp_path / "fit.json").ranges
    assert ranges[ranges.variable == "rest"].high.item() == 0.15
    assert len(api.export(tmp_path / "fit.json", path=None).utilities)
