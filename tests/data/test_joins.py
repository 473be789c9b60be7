"""Joined files and a table of alternatives give what one file made by pandas gives."""

import hashlib
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlogit_cli import api
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.spec.load import load_spec
from tests.data.destinations import LINEAR, TRUTH, crossed, long_spec, simulate, spec, write
from tests.helpers import ROOT, by_name, public, trips, trips_spec

VARIABLES = {
    "attributes": {"d": "distance", "far": "distance * log(income)", "kind": "category(kind)"},
    "models": {"m": LINEAR},
}


@pytest.fixture
def frames():
    return simulate()


@pytest.fixture
def run(nnlogit, folder, frames):
    def command(tree, *arguments, status=0):
        name, *options = arguments or ["fit"]
        path = write(folder, frames, tree)
        done = nnlogit(name, path, *options, "--format", "json", status=status)
        return done.err if status else done.json

    return command


def figures(result):
    [model] = result["models"]
    listed = {(c["name"], key): c[key] for c in model["coefficients"] for key in ("estimate", "se")}
    return pytest.approx(listed | {"L": model["log_likelihood"]}, rel=1e-6)


def assert_same(first, second):
    assert figures(first).expected == figures(second)


@pytest.mark.parametrize("keys", [{}, VARIABLES])
def test_four_files_fit_as_their_cross_product_does(run, frames, keys):
    frames["long"] = crossed(frames)
    assert_same(run(spec(**keys)), run(long_spec(**keys)))


def test_long_data_take_joins_by_case_by_alternative_and_by_both(run, frames):
    frames["long"] = crossed(frames)
    whole = run(long_spec(**VARIABLES))
    frames["long"] = frames["long"][["tour", "household", "zone", "took"]]
    joins = [{"path": "zones.csv", "by": "zone"}, *spec()["data"]["join"]]
    assert_same(run(long_spec({"join": joins}, **VARIABLES)), whole)


def test_exampville_gives_larchs_estimates(nnlogit, folder):
    for name in ("tours", "zones", "households", "distances"):
        shutil.copy(public(f"exampville/{name}.csv"), folder)
    size = "log(RETAIL_EMP + exp(high if INCOME > 50000 else low) * NONRETAIL_EMP)"
    model = {"utility": "formula", "parameters": ["theta", "b", "high", "low"]}
    tree = spec(
        {
            "choice": "DTAZ",
            "alternatives": {"path": "zones.csv", "code": "TAZ"},
            "join": [
                {"path": "households.csv", "by": "HHID"},
                {"path": "distances.csv", "by": {"HOMETAZ": "origin", "TAZ": "destination"}},
            ],
        },
        models={"size": model | {"utilities": f"theta * {size} + b * distance"}},
    )
    [found] = nnlogit("fit", write(folder, {}, tree), "--format", "json").json["models"]
    assert found["log_likelihood"] == pytest.approx(-70650.075, abs=0.005)
    assert by_name(found["coefficients"])["theta"]["estimate"] == pytest.approx(0.67636, abs=5e-4)


@settings(max_examples=8)
@given(seed=st.integers(0, 99), spelling=st.sampled_from([str.upper, " {} ".format, str]))
def test_order_and_spelling_of_keys_change_nothing(tmp_path_factory, seed, spelling):
    def read(frames):
        path = write(tmp_path_factory.mktemp("files"), frames, spec(**VARIABLES))
        return read_dataset(load_spec(path), ReadOptions())

    frames = simulate(20, 4, seed)
    moved = {name: frame.sample(frac=1, random_state=seed) for name, frame in frames.items()}
    moved["households"]["household"] = moved["households"].household.map(spelling)
    moved["distances"]["origin"] *= 1.0
    first, second = read(frames), read(moved | {"tours": frames["tours"]})
    assert (first.data.x == second.data.x).all()
    assert first.source_hash() == second.source_hash()


def without(name, rows):
    return lambda frames: frames.update({name: frames[name].drop(rows)})


def with_cell(name, row, column, value):
    def change(frames):
        frames[name][column] = frames[name][column].astype(object)
        frames[name].loc[row, column] = value

    return change


def with_column(name, column):
    return lambda frames: frames[name].insert(0, column, 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (without("households", 3), "households.csv has no row for household h3, in 2 rows (lines"),
        (with_cell("tours", 5, "household", None), "a blank household, in 1 row (line 7)"),
        (with_cell("households", 4, "household", "H3"), "h3 is in 2 rows (lines 5 and 6)"),
        (with_cell("households", 4, "household", None), "household is missing in 1 row (line 6)"),
        (with_cell("households", 4, "income", None), "missing in 1 row (line 6) of households.csv"),
        (with_cell("households", 4, "income", 9999), "9999 in 1 row (line 6) of households.csv"),
        (with_cell("households", 4, "income", 1e999), "number in 1 row (line 6) of households.csv"),
        (with_cell("households", 4, "home", "010"), "no row for origin 010 with destination 10"),
        (without("distances", 10), "distances.csv has no row for origin 20 with destination 30"),
        (with_cell("distances", 1, "destination", 10), "destination 10 is in 2 rows (lines 2 and"),
        (with_cell("distances", 9, "distance", "?"), "'?' in 1 row (line 11) of distances.csv"),
        (with_cell("distances", 9, "distance", 9999), "9999 in 1 row (line 11) of distances.csv"),
        (with_cell("zones", 2, "kind", None), "kind is missing in 1 row (line 4) of zones.csv"),
        (with_cell("zones", 2, "zone", 20), "zones.csv: zone 20 is in 2 rows (lines 3 and 4)"),
        (with_cell("tours", 0, "went", 7), "column went has 7 in 1 row (line 2)"),
        (with_column("tours", "income"), "in both tours.csv and households.csv, and they differ"),
        (with_column("zones", "Income"), "income is in both zones.csv and households.csv"),
        (without("zones", range(8)), "zones.csv has only a header"),
    ],
)
def test_a_fault_is_named_in_its_own_file(run, frames, change, words):
    change(frames)
    assert words in run(spec(**VARIABLES), status=2)


def test_the_advice_for_an_unmatched_row_leaves_it_out_and_says_so(run, frames):
    frames["households"] = frames["households"].drop(3)
    rule = run(spec(), status=2).partition("data.keep: ")[2].strip(".\n")
    [left] = run(spec({"keep": rule}))["data"]["left_out"]
    assert left["rows"] == 2
    assert "2 of them with no row in households.csv" in left["rule"]


def test_the_advice_for_absent_pairs_withholds_them(run, frames):
    rows = crossed(frames)
    taken = rows[rows.took == 1][["origin", "destination"]].drop_duplicates()
    frames["distances"] = frames["distances"].merge(taken)
    rule = run(spec(), status=2).partition("available: ")[2].strip(".\n")
    frames["long"] = crossed(frames)
    table = {"path": "zones.csv", "code": "zone", "available": rule}
    assert_same(run(spec({"alternatives": table})), run(long_spec()))


def test_a_column_may_be_in_two_files_that_agree(run, frames):
    alone = run(spec(**VARIABLES))
    frames["tours"] = frames["tours"].merge(frames["households"])
    assert_same(run(spec(**VARIABLES)), alone)


def test_a_prefix_lets_the_zones_describe_the_home_too(run, frames):
    joins = [*spec()["data"]["join"], {"path": "zones.csv", "by": {"home": "zone"}, "prefix": "h_"}]
    keys = {"attributes": {"d": "distance", "alike": "kind == h_kind"}, "models": {"m": LINEAR}}
    rows = crossed(frames)
    frames["long"] = rows.assign(h_kind=rows.home.map(frames["zones"].set_index("zone").kind))
    assert_same(run(spec({"join": joins}, **keys)), run(long_spec(**keys)))


def test_the_choice_may_have_the_name_of_the_code(run, frames):
    apart = run(spec())
    frames["tours"] = frames["tours"].rename(columns={"went": "zone"})
    assert_same(run(spec({"choice": "zone"})), apart)


def test_a_column_joined_by_the_choice_is_a_leak(run):
    joins = [*spec()["data"]["join"], {"path": "zones.csv", "by": {"went": "zone"}, "prefix": "c_"}]
    tree = spec({"join": joins}, attributes={"same": "shops == c_shops"}, models={"m": LINEAR})
    assert "c_shops, which is joined by the choice" in run(tree, status=2)


def test_keep_cannot_read_the_alternatives(run):
    assert "use data.alternatives.available" in run(spec({"keep": "shops > 9"}), status=2)


def test_an_opt_out_needs_no_row(run, frames):
    rows = crossed(frames)
    frames["long"] = rows[["tour", "zone", "took", "distance"]]
    frames["zones"] = frames["zones"].drop(0)
    names = {str(code): {"opt_out": code == 10} for code in range(10, 90, 10)}
    keys = {"alternatives": names, "attributes": {"s": "shops"}, "models": {"m": LINEAR}}
    joined = run(long_spec({"join": {"path": "zones.csv", "by": "zone"}}, **keys))
    frames["long"] = rows
    assert_same(joined, run(long_spec(**keys)))


def test_scenarios_and_elasticities_reach_every_file(run, frames):
    frames["long"] = crossed(frames)
    changes = {
        "distance": "distance + (zone == 20)",
        "income": "2 * income",
        "kind": {30: "'town'"},
    }
    keys = VARIABLES | {"scenarios": {"s": {"set": changes, "remove": [40]}}}
    for command, table, key in (
        ("scenario", "scenarios", "share"),
        ("elasticities", "elasticities", "marginal_effect"),
    ):
        found, wanted = (
            [row[key] for row in run(make(**keys), command)[table]] for make in (spec, long_spec)
        )
        assert found == pytest.approx(wanted, abs=1e-7)


@pytest.fixture
def saved(run, folder):
    run(spec(), "fit", "--save", "fit.json")
    return folder / "fit.json"


def test_a_saved_fit_moves_with_its_files_and_knows_each(nnlogit, saved, folder, frames):
    (moved := folder / "moved").mkdir()
    for path in (saved, *folder.glob("*.csv")):
        path.rename(moved / path.name)
    nnlogit("check", moved / "fit.json")
    for name, column in (("zones", "shops"), ("distances", "distance"), ("households", "home")):
        changed = frames[name].assign(**{column: frames[name][column].to_numpy()[::-1] * 1})
        if name == "distances":
            changed.loc[1, column] += 1
        write(moved, frames | {name: changed}, {})
        assert "is not the data" in nnlogit("check", moved / "fit.json", status=2).err


def test_no_joined_file_is_written_over(nnlogit, saved):
    for source in ("spec.yaml", saved):
        for name in ("zones.csv", "households.csv", "distances.csv"):
            assert "is an input" in nnlogit("predict", source, "-o", name, status=2).err


def test_new_cases_are_joined_or_bring_their_own_columns(nnlogit, saved, frames):
    def predicted(*options):
        rows = nnlogit("predict", saved, *options, "--format", "json").json["predictions"]
        return [row["probability"] for row in rows][:24]

    new = frames["tours"][:3].drop(columns="went")
    for cases in (new, new.merge(frames["households"])[["home"]]):
        cases.to_csv("new.csv", index=False)
        assert predicted("--data", "new.csv") == pytest.approx(predicted())


def test_a_saved_fit_takes_a_new_zone_and_misses_a_lost_one(nnlogit, saved, folder, frames):
    zones, pairs = frames["zones"], frames["distances"]
    twin = {
        "zones": pd.concat([zones[:1].assign(zone=5), zones]),
        "distances": pd.concat([pairs, pairs[pairs.destination == 10].assign(destination=5)]),
    }
    write(folder, twin, {})
    rows = nnlogit("predict", saved, "--format", "json").json["predictions"]
    first = {row["alternative"]: row["probability"] for row in rows[:9]}
    assert first["5"] == pytest.approx(first["10"])
    write(folder, {"zones": zones[1:]}, {})
    assert "zones.csv has no row for 10" in nnlogit("predict", saved, status=2).err


def test_the_report_gives_the_hash_of_every_file(nnlogit, folder):
    nnlogit(
        "report", write(folder, simulate(60, 3), spec(**VARIABLES)), "--folds", 0, "-o", "r.html"
    )
    page = (folder / "r.html").read_text()
    for path in folder.glob("*.csv"):
        assert hashlib.sha256(path.read_bytes()).hexdigest() in page


def test_the_manuals_sampling_correction_agrees_with_the_unsampled_fit(nnlogit, folder):
    def fitted(text):
        (folder / "spec.yaml").write_text(text)
        [model] = nnlogit("fit", "spec.yaml", "--format", "json").json["models"]
        return by_name(model["coefficients"])

    page = (ROOT / "docs" / "joins.md").read_text()
    _, whole, script, sampled = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    write(folder, simulate(1500, 60), {})
    exec(script, {})
    wanted, found = fitted(whole), fitted(sampled)
    for name, own in wanted.items():
        assert abs(own["estimate"] - TRUTH[name]) < 3 * own["se"]
        assert abs(found[name]["estimate"] - own["estimate"]) < own["se"]
    biased = fitted(sampled.replace("+ log(times / chance)", ""))["b_distance"]
    assert biased["estimate"] - wanted["b_distance"]["estimate"] > 10 * biased["se"]


def test_predict_hands_on_joined_columns_as_they_are_spelt(run, frames):
    frames["households"]["street"] = "00" + frames["households"].home.astype(str)
    frames["zones"]["ward"] = "0" + frames["zones"].zone.astype(str)
    rows = run(spec(), "predict", "--columns", "street,ward")["predictions"]
    wanted = crossed(frames)[["street", "ward"]].to_numpy().tolist()
    assert [[row["street"], row["ward"]] for row in rows] == wanted


def test_a_key_has_no_elasticity_or_curve_however_it_is_spelt(folder):
    frame = trips(300).assign(**{"trip km": lambda f: f.index % 9 + 1})
    Path("fares.csv").write_text("km,fare\n" + "".join(f"{k},{k**2}\n" for k in range(1, 10)))
    join = {"path": "fares.csv", "by": {"trip_km": "km"}}
    tree = trips_spec({"join": join}, characteristics={"km": "Trip Km", "fare": "fare"})
    fit = api.fit(tree, frame)
    with pytest.warns(UserWarning, match="Trip Km is a key of fares.csv"):
        columns = set(api.elasticities(fit).elasticities.column)
    assert "fare" in columns and "Trip Km" not in columns
    for ask in (
        lambda: api.elasticities(fit, columns=["trip_km"]),
        lambda: api.scenario(tree, frame, {"s": {"set": {"trip km": 3}}}),
        lambda: fit.figures(variables=["Trip Km"]),
    ):
        with pytest.raises(api.InputError, match=r"is a key of .*fares\.csv"):
            ask()


def test_a_scenario_cannot_move_a_key(run):
    tree = spec(scenarios={"s": {"set": {"home": 10}}})
    assert "home is a key of distances.csv" in run(tree, "scenario", status=2)
