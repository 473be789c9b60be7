import csv
import io
import json
from pathlib import Path

import pytest
from pytest import approx

from tests.helpers import COMMUTER, TRAVELMODE, by_name, trips, trips_spec

COMMANDS = ["compare", "elasticities", "scenario", "predict", "check", "transfer --by hinc>30"]


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_prints_each_format_and_nothing_else(nnlogit, command):
    for style in ("table", "json", "csv", "markdown", "latex"):
        run = nnlogit(*command.split(), TRAVELMODE, "-m", "linear", "--format", style)
        assert "air" in run.out or "linear" in run.out
        assert "\x1b" not in run.out
        assert run.err == ""


@pytest.mark.parametrize("command", COMMANDS[:4])
def test_a_model_without_an_estimate_exits_3_and_the_others_print(nnlogit, command):
    trips().to_csv("trips.csv")
    spec = trips_spec(
        {"path": "trips.csv"},
        attributes={"time": "time_{alt}", "twice": "2 * time_{alt}"},
        scenarios={"s": {"remove": ["d"]}},
        models={"bad": {"utility": "linear"}, "good": {"utility": "linear", "use": ["time"]}},
    )
    Path("nnlogit.yaml").write_text(json.dumps(spec))
    run = nnlogit(command, status=3)
    assert "good" in run.out
    assert "using nnlogit.yaml" in run.err
    assert "time and twice are collinear" in run.err
    assert "collinear" in nnlogit(command, "-m", "bad", status=3).err


def test_a_scenario_on_the_command_line_equals_the_specs(nnlogit):
    def shares(*arguments):
        run = nnlogit("scenario", TRAVELMODE, "--format", "json", *arguments)
        return [record["share"] for record in run.json["scenarios"]]

    assert shares("--set", "gc[air] = gc * 1.2") == shares("--scenarios", "dearer_air")
    assert shares("--remove", "bus") == shares("--from", TRAVELMODE, "--scenarios", "no_bus")
    targets = "air=14,train=13,bus=9,car=64"
    assert shares("--set", "gc=gc", "--calibrate", targets) == approx([0.14, 0.13, 0.09, 0.64] * 2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("scenario --set gc", "write it as"),
        ("scenario --set gc=1 --set gc=2", "given twice"),
        ("scenario --set gc=1 --set gc[air]=2", "set twice"),
        ("scenario --set gc[boat]=1", "no alternative boat"),
        ("scenario --set gc=fare", "no column fare"),
        ("scenario --remove bus --scenarios no_bus", "a scenario of their own"),
        ("scenario --scenarios no_buss", "Did you mean no_bus"),
        ("scenario --calibrate air=much", "write it as"),
        ("scenario --calibrate air=nan,train=1,bus=1,car=1", "adding up to 1"),
        ("transfer --by hinc>30 --cell 1 town", "no segment town"),
        ("transfer --by gc", "differs between the rows"),
        ("elasticities --by log(", "cannot read the expression"),
        ("compare --folds 1", "folds cannot be made"),
        ("compare --table nothing", "no table nothing"),
        ("compare -o " + "x" * 300, "cannot write it"),
    ],
)
def test_bad_usage_exits_2(nnlogit, arguments, words):
    command, *rest = arguments.split()
    assert words in nnlogit(command, TRAVELMODE, *rest, status=2).err


def test_one_cell_of_the_transfer_design(nnlogit):
    arguments = ("transfer", COMMUTER, "-m", "nested", "--by", "city", "--format", "json")
    every = nnlogit(*arguments).json["transfers"]
    sizes = {(r["trained_on"].lower(), r["tested_on"].lower()): r["n"] for r in every}
    assert [sizes["sydney", k] for k in ("self", "sydney", "melbourne", "pooled")] == [
        329,
        82,
        78,
        160,
    ]
    cell = every[1]
    assert nnlogit(*arguments, "--cell", cell["trained_on"], cell["tested_on"]).json[
        "transfers"
    ] == [cell]


def test_predict_reads_new_cases_from_standard_input(nnlogit):
    text = "individual,mode,gc,ttme,hinc\nann,1,70,69,35\nann,4,30,0,35\nbob,2,71,34,20\n"
    out = nnlogit("predict", TRAVELMODE, "-", "-m", "linear", "-o", "-", stdin=text).out
    found = {
        (r["case"], r["alternative"]): float(r["probability"])
        for r in csv.DictReader(io.StringIO(out))
    }
    assert (found["bob", "train"], found["ann", "bus"]) == (1, 0)
    assert found["ann", "air"] + found["ann", "car"] == approx(1)


def test_check_counts_choices_and_writes_out_the_utilities(nnlogit):
    found = nnlogit("check", TRAVELMODE, "--format", "json").json
    assert [row["chosen"] for row in found["counts"]] == [58, 63, 30, 59]
    assert (
        by_name(found["models"])["linear"]["utilities"]["car"] == "b[cost] * cost + b[wait] * wait"
    )


def test_check_finds_a_faulty_step_of_a_sweep(nnlogit):
    trips().to_csv("trips.csv")
    sweep = {"set": {"cost_a": "cost_a / k"}, "sweep": {"k": {"from": 1, "to": 0}}}
    Path("s.yaml").write_text(json.dumps(trips_spec({"path": "trips.csv"}, scenarios={"s": sweep})))
    assert "after its changes" in nnlogit("check", "s.yaml", status=2).err
