"""Arrays that are made a block at a time give what whole arrays give."""

import json

import numpy as np
import pytest

from nnlogit_cli import limits
from nnlogit_cli.data import choice_data
from nnlogit_cli.data.joins import lazy_arrays as on_demand
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.estimation.fixed_coefficients import fit as classical
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.load import load_spec
from nnlogit_cli.study.opening import FIT, open_study
from nnlogit_cli.study.options import Options
from tests.data.destinations import LINEAR, SIZE, TRUTH, simulate, spec, write
from tests.helpers import by_name

ATTRIBUTES = {
    "d": "piecewise(distance, [6])",
    "far": "distance * log(income)",
    "kind": "category(kind)",
    "by_wealth": "log(shops) * category(income > 5)",
    "centre": {10: 1, 30: "income"},
}
NEAR = {"path": "zones.csv", "code": "zone", "available": "distance < 17 or shops > 50"}
NESTS = {"nests": {"first": [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]}}
SPECS = {
    "size": spec(split={"folds": 2}),
    "linear": spec({"group": "kind"}, attributes=ATTRIBUTES, models={"m": LINEAR}),
    "near": spec(
        {"alternatives": NEAR, "weight": "income", "respondent": "household"},
        split={"test": 0.3},
        scenarios={"s": {"set": {"distance": "2 * distance"}}},
        models={"m": SIZE | NESTS},
    ),
}


@pytest.fixture(scope="module")
def frames():
    return simulate(500, 32)


@pytest.fixture
def in_blocks(monkeypatch):
    """From its call on, even these few cases count as too many to hold."""

    def switch():
        monkeypatch.setattr(on_demand, "IN_MEMORY_CELLS", 4000)
        monkeypatch.setattr(choice_data, "_CROSSED_CELLS", 2000)

    return switch


def leaves(tree, path=""):
    if not isinstance(tree, dict | list):
        return {} if path.endswith("seconds") else {path: tree}
    items = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {k: v for key, own in items for k, v in leaves(own, f"{path}/{key}").items()}


@pytest.mark.parametrize("name", SPECS)
def test_every_figure_is_that_of_whole_arrays(nnlogit, folder, frames, in_blocks, name):
    def figures():
        found = {"fit": nnlogit("fit", path, "--save", "fit.json", "--format", "json").json}
        found["data"] = json.loads((folder / "fit.json").read_text())["data"]
        for command in ("check", "predict"):
            found[command] = nnlogit(command, "fit.json", "--format", "json").json
        found["predict"]["predictions"] = found["predict"]["predictions"][::97]
        return leaves(found)

    path = write(folder, frames, SPECS[name])
    whole = figures()
    in_blocks()
    assert not read_dataset(load_spec(path), ReadOptions(in_blocks=True)).data.is_in_memory
    near = {k: pytest.approx(v, 1e-5, 1e-7) for k, v in whole.items() if isinstance(v, float)}
    assert figures() == whole | near


def test_a_start_from_a_sample_recovers_the_truth(nnlogit, folder, in_blocks, monkeypatch):
    path = write(folder, simulate(2000, 32), spec())
    [whole] = nnlogit("fit", path, "--format", "json").json["models"]
    in_blocks()
    monkeypatch.setattr(classical, "_FEWER", 300)
    monkeypatch.setattr(identification, "_PROBED_CELLS", 5000)
    [found] = nnlogit("fit", path, "--format", "json", "--cache", "jobs").json["models"]
    assert found["log_likelihood"] == pytest.approx(whole["log_likelihood"], abs=1e-6)
    for name, own in by_name(found["coefficients"]).items():
        assert abs(own["estimate"] - TRUTH[name]) < 3 * own["se"]


def test_a_sample_does_not_hide_a_parameter_that_runs_away(folder, frames, in_blocks, monkeypatch):
    in_blocks()
    monkeypatch.setattr(identification, "_PROBED_CELLS", 2000)
    text = "b_distance * shops + theta * log(shops) + exp(office) * distance"
    path = write(folder, frames, spec(models={"m": SIZE | {"utilities": text}}))
    study = open_study(path, Options(), FIT)
    data = study.dataset.data
    likelihood = Likelihood(Model.build(study.requests[0], data), data)
    point, _ = newton(likelihood, np.array([0, 0.5, -20]))
    assert identification.diverging_parameters(likelihood, point) == ["office"]


def test_separation_is_named_a_block_at_a_time(nnlogit, folder, frames, in_blocks):
    in_blocks()
    tours = frames["tours"][frames["tours"].went != 10]
    tree = spec(attributes={"d": "distance", "shunned": "zone == 10"}, models={"m": LINEAR})
    path = write(folder, frames | {"tours": tours}, tree)
    assert "shunned predicts some or all" in nnlogit("fit", path, status=3).err


def test_a_fault_in_every_case_is_reported_from_a_few(nnlogit, folder, frames, in_blocks):
    in_blocks()
    zones = frames["zones"].assign(shops=np.where(frames["zones"].zone == 50, 0, 9))
    path = write(folder, frames | {"zones": zones}, SPECS["linear"])
    said = nnlogit("fit", path, status=2).err
    assert "is not a finite number in 1 row (line 6) of zones.csv" in said
    assert "first 125 of 500 faulty cases" in said


@pytest.mark.parametrize("command", ["compare", "elasticities", "scenario", "report", "predict"])
def test_what_needs_whole_arrays_says_so(nnlogit, folder, frames, in_blocks, monkeypatch, command):
    in_blocks()
    monkeypatch.setattr(on_demand, "_ROUTINE", 0)
    monkeypatch.setattr(limits, "memory", lambda: 700_000)
    said = nnlogit(command, write(folder, frames, SPECS["near"]), status=2).err
    assert "500 cases by 32 alternatives" in said or "16,000 probabilities" in said


def test_signs_and_ratios_come_from_a_sample_that_is_named(nnlogit, folder, frames, in_blocks):
    keys = {"attributes": {"d": "distance", "s": "shops / 100"}, "signs": {"d": "negative"}}
    tree = spec(**keys, ratios={"km": {"of": "s", "per": "d"}}, models={"m": LINEAR})
    in_blocks()
    path = write(folder, frames, tree)
    [model] = nnlogit("fit", path, "--bootstrap", 3, "--jobs", 1, "--format", "json").json["models"]
    d, s = (c["estimate"] for c in model["coefficients"])
    assert model["ratios"][0]["estimate"] == pytest.approx(s / d)
    assert model["sign_violations"] == 0
    assert "are of 125 of them" in model["notes"][0]


def test_a_variable_of_rounding_error_gets_no_coefficient(nnlogit, folder, frames, in_blocks):
    in_blocks()
    attributes = {"d": "distance", "nothing": "(distance + income) - distance"}
    path = write(folder, frames, spec(attributes=attributes, models={"m": LINEAR}))
    assert "nothing never differs" in nnlogit("fit", path, status=3).err
