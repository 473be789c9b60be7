import json
import math
import os
from dataclasses import dataclass, fields, replace
from functools import reduce
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models import registry
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.records import to_json
from nnlogit_cli.spec.checks import consistency
from nnlogit_cli.study import splits
from nnlogit_cli.study.parallel.cache import Cache
from nnlogit_cli.study.parallel.workers import Outcome
from nnlogit_cli.study.saved import file as saved
from nnlogit_cli.study.saved.models import ESTIMATION_FIELDS
from tests.analysis.by_hand import KINDS, SIGNS, VALUE_OF_TIME, lengthen, long_spec
from tests.helpers import trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore:Outside the range")

DEARER = {"dearer": {"set": {"cost_a": "cost_a * 1.5"}}}


def dataset():
    frame = trips(240, repeats=4).assign(w=lambda f: 1 + f.person % 2)
    frame["area"] = np.where(frame.person % 3, "town", "city")
    frame.loc[frame.index[frame["mode"] == "a"][:2], "area"] = "wilds"  # separates two cases
    return frame


def full_spec(**keys):
    return trips_spec(
        {"path": "trips.csv", "respondent": "person", "weight": "w"},
        characteristics={"income": "income", "area": "category(area)"},
        signs=SIGNS,
        ratios=VALUE_OF_TIME,
        scenarios=DEARER,
        **keys,
    )


@pytest.fixture(scope="module")
def every_kind(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    dataset().to_csv(folder / "trips.csv", index=False)
    (folder / "spec.yaml").write_text(json.dumps(full_spec(models=KINDS)))
    fresh = api.fit(folder / "spec.yaml", jobs=1)
    fresh.save(folder / "fit.json")
    return fresh, folder / "fit.json"


@pytest.fixture
def project(nnlogit):
    dataset().to_csv("trips.csv", index=False)
    Path("spec.yaml").write_text(json.dumps(full_spec(split={"test": 0.25})))
    nnlogit("fit", "spec.yaml", "--save", "fit.json")


def test_save_then_predict_is_exact_for_every_kind_of_model(every_kind):
    fresh, path = every_kind
    assert fresh.fitted.fits["linear"].not_estimable
    data, fits = fresh.fitted.study.dataset.data, fresh.fitted.fits
    expected = np.array([fits[k].model.probabilities(fits[k].theta, data).T for k in KINDS])
    assert (api.predict(path).predictions.probability == expected.ravel()).all()


def test_new_cases_need_no_choice_respondent_weight_or_full_set_of_levels(every_kind):
    _, path = every_kind
    frame = dataset()
    rows = frame.index[frame.area == "town"][:7]
    new = frame.loc[rows].drop(columns=["mode", "person", "w"])
    everyone = api.predict(path).predictions.probability.to_numpy().reshape(len(KINDS), -1, 4)
    found = api.predict(path, new).predictions.probability.tolist()
    assert found == approx(everyone[:, rows].ravel(), rel=1e-12)
    with pytest.raises(api.InputError, match="moon"):
        api.predict(path, new.assign(area="moon"))


@pytest.mark.parametrize("command", [api.fit, api.elasticities, api.scenario])
def test_a_saved_fit_gives_the_fresh_fits_results(every_kind, command):
    first, second = (command(source).record for source in every_kind)
    assert first == second
    assert command is not api.fit or second["models"] == every_kind[0].record["models"]


def test_long_cases_keep_their_ids_and_absent_alternatives_get_0():
    frame = trips(200)
    new = lengthen(frame.set_axis(frame.index + 1000)).drop(columns="took")
    found = api.predict(api.fit(long_spec(), lengthen(frame)), new).predictions
    closed = found[found.probability == 0]
    assert sorted(map(int, closed.case)) == (frame.index[frame.has_d == 0] + 1000).tolist()
    assert set(closed.alternative) == {"d"}


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    "command", ["fit", "compare", "elasticities", "scenario", "predict", "check"]
)
def test_commands_take_a_saved_fit_in_place_of_the_spec(nnlogit, command):
    first, second = (
        nnlogit(command, s, "--format", "json").json for s in ("spec.yaml", "fit.json")
    )
    for model in (*first.get("models", ()), *second.get("models", ())):
        model.pop("seconds", None)
    assert first == second


@pytest.mark.usefixtures("project")
def test_segments_of_a_saved_fit_keep_its_training_rows(nnlogit):
    whole, parted = (
        nnlogit("elasticities", "fit.json", "--format", "json", *by).json["elasticities"]
        for by in ([], ["--by", "w"])
    )
    assert [r["elasticity"] for r in parted if r["segment"] == "pooled"] == [
        r["elasticity"] for r in whole
    ]


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit fit.json --seed 2", "need the spec"),
        ("fit fit.json --by area", "needs the spec"),
        ("compare fit.json --folds 3", "training rows of a test split"),
        ("transfer fit.json --by w", "needs the spec"),
        ("predict fit.json -m nn1", "no saved model nn1"),
        ("scenario fit.json --data trips.csv --bootstrap 5", "needs the data they were fitted to"),
        ("fit spec.yaml --save spec.yaml", "is an input"),
        ("fit spec.yaml --save ./trips.csv", "is an input"),
        ("predict fit.json -o fit.json", "is an input"),
        ("predict fit.json -o trips.csv", "is an input"),
        ("fit spec.yaml --save a.json -o a.json", "two outputs"),
        ("fit spec.yaml --save nowhere/a.json", "no folder"),
    ],
)
def test_refusals_leave_the_files_as_they_were(nnlogit, arguments, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in nnlogit(*arguments.split(), status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.usefixtures("project")
def test_the_folder_may_move_and_the_data_may_go(nnlogit):
    expected = nnlogit("predict", "fit.json").out
    Path("moved").mkdir()
    for name in ("fit.json", "trips.csv"):
        Path(name).rename(Path("moved", name))
    assert nnlogit("predict", "moved/fit.json").out == expected
    Path("moved/trips.csv").rename("other.csv")
    assert "Give the file with --data" in nnlogit("scenario", "moved/fit.json", status=2).err
    assert "asc[b]" in nnlogit("fit", "moved/fit.json").out
    assert nnlogit("predict", "moved/fit.json", "other.csv").out == expected
    nnlogit("compare", "moved/fit.json", "--data", "other.csv")


@pytest.mark.usefixtures("project")
def test_changed_data_are_noticed(nnlogit):
    dataset().iloc[4:].to_csv("trips.csv", index=False)
    assert "is not the data that" in nnlogit("compare", "fit.json", status=2).err
    assert "applied to all its rows" in nnlogit("elasticities", "fit.json").err


@pytest.mark.usefixtures("project")
def test_another_draw_of_the_test_rows_is_noticed(nnlogit, monkeypatch):
    monkeypatch.setattr(splits, "stream", lambda *_: np.random.default_rng(0))
    assert "is not the data that" in nnlogit("compare", "fit.json", status=2).err


def edited(text, change):
    content = json.loads(text)
    change(content)
    return json.dumps(content)


def reverse_alternatives(content):
    content["spec"]["alternatives"] = dict(reversed(content["spec"]["alternatives"].items()))


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text[:30], "damaged"),
        (lambda text: text + text, "damaged"),
        (
            lambda text: edited(text, lambda c: c["models"]["linear"]["estimates"].update(cost=1)),
            "edited",
        ),
        (lambda text: edited(text, reverse_alternatives), "edited"),
        (lambda text: edited(text, lambda c: c.pop("checksum")), "lacks 'checksum'"),
        (lambda text: edited(text, lambda c: c.update(version="one")), "damaged"),
        (lambda text: edited(text, lambda c: c.update(version=99)), "Upgrade nnlogit"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(nnlogit, damage, words):
    Path("fit.json").write_text(damage(Path("fit.json").read_text()))
    assert words in nnlogit("predict", "fit.json", status=2).err


def resealed(change):
    """fit.json as another release might have written it."""
    content = json.loads(Path("fit.json").read_text())
    del content["checksum"]
    change(content)
    Path("fit.json").write_text(json.dumps(content | {"checksum": saved.checksum(content)}))


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    ("place", "key", "words"),
    [
        ("models/linear/utility", "kind", "the utility later"),
        ("models/linear/kernel", "kind", "the kernel later"),
        ("models/linear/utility/state", "bend", "the setting linear.bend"),
        ("models/linear", "outcome", "the part outcome"),
        ("spec/data", "tomorrow", "the setting spec.data.tomorrow"),
        ("data", "joined", "the key data.joined"),
    ],
)
def test_what_a_later_release_added_is_named_and_never_passed_over(nnlogit, place, key, words):
    resealed(lambda content: reduce(dict.get, place.split("/"), content).update({key: "later"}))
    said = nnlogit("predict", "fit.json", status=2).err
    assert words in said
    assert "Upgrade nnlogit" in said


@pytest.mark.usefixtures("project")
def test_estimates_and_covariances_are_read_by_name():
    def rotate(content):
        model = content["models"]["linear"]
        model["estimates"] = dict(reversed(model["estimates"].items()))
        for covariance in model["covariances"].values():
            covariance["parameters"] = np.roll(covariance["parameters"], 2).tolist()
            covariance["matrix"] = np.roll(covariance["matrix"], 2, axis=(0, 1)).tolist()

    before = saved.load(Path("fit.json")).fits["linear"]
    resealed(rotate)
    after = saved.load(Path("fit.json")).fits["linear"]
    assert (after.theta == before.theta).all()
    assert (after.covariance == before.covariance).all()


@pytest.mark.usefixtures("project")
def test_a_saved_spec_is_not_held_to_checks_that_came_later(nnlogit, monkeypatch):
    monkeypatch.setattr(consistency, "RESERVED_NAMES", {"income"})
    assert "Rename" in nnlogit("scenario", "spec.yaml", status=2).err
    nnlogit("scenario", "fit.json")


def test_nothing_of_a_fit_is_lost(every_kind):
    fresh, path = every_kind
    for name, loaded in saved.load(path).fits.items():
        fit = fresh.fitted.fits[name]
        assert loaded.model == fit.model
        assert to_json(replace(loaded, model=None)) == to_json(replace(fit, model=None))
    saved_apart = {"model", "theta", "covariances", "problem", "flexible"}
    assert {field.name for field in fields(Fit)} - saved_apart == set(ESTIMATION_FIELDS)


def test_the_spec_is_saved_with_its_defaults(every_kind):
    spec = json.loads(every_kind[1].read_text())["spec"]
    assert (spec["seed"], spec["data"]["layout"]) == (1, "wide")
    assert spec["models"]["linear"]["constants"] is True


def test_it_holds_no_id_and_nothing_that_grows_with_the_cases(tmp_path):
    def values(tree):
        items = tree.values() if isinstance(tree, dict) else tree
        return sum(map(values, items)) if isinstance(tree, dict | list) else 1

    mixed = {"utility": "linear", "random": {"time": "normal"}, "draws": 20}
    spec, sizes = trips_spec({"respondent": "person", "case": "trip"}, models={"m": mixed}), []
    for cases in (200, 600):
        frame = trips(cases, repeats=4).assign(trip=lambda f: "secret" + f.index.astype(str))
        frame["person"] = "secret" + frame.person.astype(str)
        api.fit(spec, frame, jobs=1).save(tmp_path / "fit.json")
        text = (tmp_path / "fit.json").read_text()
        assert "secret" not in text
        sizes.append(values(json.loads(text)))
    assert abs(sizes[1] - sizes[0]) < 10  # a note may come or go


@dataclass(frozen=True)
class Warm(Logit):
    """A user's kernel: the logit at a temperature."""

    heat: float = 2.0
    bounds: tuple[float, float] = (0.0, math.inf)
    kind: ClassVar[str] = "warm"
    has_hessian: ClassVar[bool] = False

    def forward(self, v, mask, theta):
        return super().forward(v / self.heat, mask, theta)


def test_a_users_own_part_is_saved_and_cached_with_no_more_code(every_kind, tmp_path, monkeypatch):
    kept = saved.load(every_kind[1])
    fit = kept.fits["linear"]
    fit = replace(fit, model=replace(fit.model, kernel=Warm(3.0)))
    saved.save(replace(kept, fits={"linear": fit}), tmp_path / "fit.json")
    with pytest.raises(api.InputError, match=r"the kernel warm.*import the module"):
        saved.load(tmp_path / "fit.json")
    monkeypatch.setitem(registry.PARTS["kernel"], "warm", Warm)
    assert saved.load(tmp_path / "fit.json").fits["linear"].model == fit.model
    cache, job = Cache(tmp_path, every_kind[0].fitted.study.dataset.data), Job(print, ())
    cache.put(job, Outcome(fit, 0.0))
    assert cache.get(job).value.model == fit.model


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_laid_out_again_still_loads(nnlogit, encoding):
    text = json.dumps(json.loads(Path("fit.json").read_text()), indent=2)
    Path("tidy.json").write_text(text, encoding=encoding, newline="\r\n")
    assert nnlogit("predict", "tidy.json").out == nnlogit("predict", "fit.json").out


@pytest.mark.usefixtures("project")
def test_a_failed_write_keeps_the_old_file(nnlogit, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    before = Path("fit.json").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in nnlogit("fit", "spec.yaml", "--save", "fit.json", status=2).err
    assert Path("fit.json").read_bytes() == before
    assert sorted(os.listdir()) == ["fit.json", "spec.yaml", "trips.csv"]


def test_wide_cases_are_labelled_by_their_id_or_else_their_row():
    frame = trips(100).assign(trip=lambda f: "t" + f.index.astype(str))
    fit = api.fit(trips_spec({"case": "trip"}), frame)
    for new, labels in ((frame[7:9], ["t7", "t8"]), (frame[7:9].drop(columns="trip"), [1, 2])):
        assert api.predict(fit, new).predictions.case.unique().tolist() == labels


def test_a_counted_row_is_predicted_once_whatever_the_split():
    frame = trips(100).assign(times=3)
    fit = api.compare(trips_spec({"count": "times"}, split={"test": 0.2}), frame)
    assert len(api.predict(fit).predictions) == 400
    assert api.fit(fit).models.n[0] == 240


def test_sums_over_new_cases_without_their_weights_say_so(nnlogit, project):
    dataset().drop(columns="w").to_csv("new.csv", index=False)
    for command in ("scenario", "elasticities"):
        assert "lacks data.weight" in nnlogit(command, "fit.json", "--data", "new.csv").err
    assert "weight" not in nnlogit("predict", "fit.json", "new.csv").err


def test_a_handful_of_bootstrap_draws_is_called_too_few(nnlogit, project):
    assert "too few" in nnlogit("scenario", "fit.json", "--bootstrap", 3).err
