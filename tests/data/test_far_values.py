"""Wild cells, variables that differ only by rounding, and the hash of the source columns."""

import numpy as np
import pytest
import yaml

from nnlogit_cli import api
from nnlogit_cli.data.checks.outliers import usual_range
from nnlogit_cli.errors import EstimationError
from tests.data.surveys import assert_says, long, problems, read, wide
from tests.helpers import trips, trips_spec

pytestmark = pytest.mark.usefixtures("folder")


def with_cells(column, values, **changes):
    frame = trips(200).assign(**changes)
    frame.loc[6 : 5 + len(values), column] = values
    return frame


@pytest.mark.parametrize("seed", range(25))
def test_planted_values_are_found_whatever_the_scale_and_order(seed):
    random = np.random.default_rng(seed)
    size, scale = random.integers(30, 5000), 10.0 ** random.integers(-6, 6)
    usual = scale * (random.normal(size=size).round(seed % 3) + random.choice([0, 1000]))
    gaps = np.ptp(usual) * random.uniform(21, 5000, random.integers(1, 6))
    far = np.where(random.random(len(gaps)) < 0.5, usual.max() + gaps, usual.min() - gaps)
    assert usual_range(usual) is None
    assert usual_range(np.append(usual, usual.max() + 19 * np.ptp(usual))) is None
    assert usual_range(random.permutation(np.append(usual, far))) == (usual.min(), usual.max())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0] * 99 + [500], None),  # the others are constant
        ([0] * 90 + [1] * 9 + [99], (0, 1)),
        ([*range(80)] + [9998] * 10 + [9999] * 10, (0, 79)),  # codes for no answer
        ([*range(80), *range(9000, 9020)], None),  # a second group is not a few
        ([0] * 20 + [*range(20000, 20080)], None),  # nor are the prices of "none"
        ([1, 2, 500], None),
    ],
)
def test_what_counts_as_a_few(values, expected):
    assert usual_range(np.array(values, dtype=float)) == expected


@pytest.mark.parametrize("cost", ["cost_{alt}", "log(cost_{alt})", "round(cost_{alt})"])
def test_a_wild_cell_is_named_and_each_remedy_works(cost):
    frame, attributes = with_cells("cost_a", [99999]), {"cost": cost}
    words = ["cost_a holds 99999", "row 7", "data.missing", "data.genuine"]
    assert_says(problems(frame, trips_spec(attributes=attributes)), words)
    assert len(read(frame, trips_spec({"genuine": "Cost A"}, attributes=attributes))) == 200
    coded = {"missing": [99999], "keep": "not missing(cost_a)"}
    assert len(read(frame, trips_spec(coded, attributes=attributes))) == 199


def test_cells_that_reach_no_variable_are_not_judged():
    frame = with_cells("income", [99999])
    frame.loc[frame.has_d == 0, "cost_d"] = np.where(np.arange((frame.has_d == 0).sum()), 1, 9999)
    for income in ("0 if income == 99999 else income", "min(income, 3)", "income > 0"):
        assert len(read(frame, trips_spec(characteristics={"income": income}))) == 200


def test_long_data_and_weights_are_judged():
    rows = [
        f"{n},{m},{int(m == 'bus')},{n % 7},{n % 3 + 1}" for n in range(30) for m in ("bus", "car")
    ]
    text = "\n".join(["trip,mode,took,t,w", *rows, "77,bus,1,1,9999", "77,car,0,-999,9999"])
    assert_says(
        problems(text, long({"weight": "w"})),
        ["t holds -999", "id 77; line 63", "(0 to 6)"],
        ["w holds 9999", "id 77"],
    )


def test_a_slip_in_genuine_is_named():
    assert_says(problems(trips(), trips_spec({"genuine": "incme"})), ["Did you mean income?"])


def test_a_saved_fit_is_not_refused_but_can_name_the_cells():
    [far] = read(with_cells("cost_a", [99999]), trips_spec(), levels={}).outliers()
    assert (far.column, far.values) == ("cost_a", ("99999",))


def test_a_draft_leaves_a_wild_column_out(folder, nnlogit):
    frame = with_cells("income", [54321], has_d=1).drop(columns="has_d")
    frame.to_csv("trips.csv", index=False)
    nnlogit("init", "trips.csv", "-o", "spec.yaml")
    text = (folder / "spec.yaml").read_text()
    assert "data.genuine" in text
    assert len(read(frame, yaml.safe_load(text))) == 200


@pytest.mark.parametrize(
    ("section", "text"),
    [
        ("characteristics", "0.1 + 0.2 * person - 0.2 * person"),
        ("characteristics", "income * 0.1 * 10 - income"),
        ("characteristics", "log(income * 0.1 * 10 / income)"),
        ("attributes", "income + time_{alt} - time_{alt}"),
        ("attributes", "time_{alt} * 0.1 * 10 / time_{alt}"),
    ],
)
def test_what_differs_only_by_rounding_is_refused_by_name(section, text):
    spec = trips_spec()
    spec[section]["flat"] = text
    data = read(trips(), spec).data
    if section == "attributes":
        assert (data.x[-1] == data.x[-1, 0])[data.available].all()
    else:
        assert np.ptp(data.z[-1]) == 0
    with pytest.raises(EstimationError, match="flat"):
        api.fit(spec, data=trips())


def test_small_and_offset_variables_are_left_as_they_are():
    frame = trips()
    variables = {"tiny": "income * 1e-30", "offset": "income + 1e12", "rare": "person == 1"}
    expected = [frame.income * 1e-30, frame.income + 1e12, frame.person == 1]
    assert np.array_equal(read(frame, trips_spec(characteristics=variables)).data.z, expected)


def test_the_source_hash_follows_the_cells_and_nothing_else():
    text = "mode,t_bus,t_car,why,other\nbus,1,2,work,5\ncar,3,0,gym,6\ncar,4,1,,7\n"
    keys = {"characteristics": {"gym": 'missing(why) or why == "gym"'}}
    spec = wide({"keep": "t_car < 9"}, **keys)
    digest = read(text, spec).source_hash()
    respelt = text.replace("3,0,gym", "3.0,-0,GYM").replace(",,", ",NA,") + "bus,slow,9,art,1\n"
    assert read(respelt, spec, columns={"other": "--by"}).source_hash() == digest
    assert read(text, spec | {"attributes": {"t": "exp(t_{alt})"}}).source_hash() == digest
    for old, new in (("bus,1", "car,1"), ("3,0", "0,3"), ("work", "shop"), (",,", ",gym,")):
        assert read(text.replace(old, new), spec).source_hash() != digest


def test_respondents_are_there_for_any_model():
    text = "mode,t_bus,t_car,who\nbus,1,2,10\ncar,3,0,9\n"
    assert read(text, wide({"respondent": "who"})).respondents == ["9", "10"]


def test_new_data_for_a_saved_fit_get_a_note(folder):
    api.fit(trips_spec(), trips(), jobs=1).save(folder / "fit.json")
    with pytest.warns(UserWarning) as notes:
        api.predict(folder / "fit.json", with_cells("cost_a", [99999]))
    assert sum("cost_a holds 99999 in 1 row (row 7)" in str(note.message) for note in notes) == 1
