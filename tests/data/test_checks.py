"""Faults in the data: each is named once, with its place, beside all the others."""

import pytest

from tests.data.surveys import assert_says, long, problems, read, wide

pytestmark = pytest.mark.usefixtures("folder")

FLAGGED = {"bus": {}, "car": {"available": "x"}}


def trips(*rows):
    """A sound case on lines 2 and 3, then these rows."""
    return "\n".join(["trip,mode,took,t,x", "1,bus,1,1,1", "1,car,0,2,1", *rows])


@pytest.mark.parametrize(
    ("rows", "spec", "words"),
    [
        ("77,bus,0,1,1 77,car,0,2,1", long(), ["no chosen row", "id 77; line 4"]),
        ("77,bus,1,1,1 77,car,1,2,1", long(), ["two or more chosen", "id 77"]),
        ("1,bus,0,1,1 1,car,1,2,1", long(), ["duplicates", "case 1", "lines 2, 3, 4 and 5"]),
        ("77,tram,1,1,1 77,car,0,2,1", long(), ["tram", "line 4", "bus and car"]),
        ("77,bus,2,1,1 77,car,0,2,1", long(), ["took is not 1 or 0", "line 4"]),
        (",bus,1,1,1 77,car,0,2,1", long(), ["case id trip is missing", "line 4"]),
        ("77,bus,1,1,1 77,car,0,,1", long(), ["t is missing", "id 77; line 5"]),
        ("77,bus,1,1,1 77,car,0,-9.0,1", long({"missing": [-9]}), ["t is missing", "id 77"]),
        ("77,bus,1,1,1 77,car,0,inf,1", long(), ["not a finite number", "line 5"]),
        ("77,bus,1,1,1 77,car,0,2h,1", long(), ["'2h'", "line 5"]),
        ("77,bus,1,0,1 77,car,0,0,1", long(attributes={"lt": "log(t)"}), ["lt", "id 77"]),
        ("77,bus,0,1,1 77,car,1,2,0", long(alternatives=FLAGGED), ["unavailable", "77; line 5"]),
        ("77,bus,0,1,1 77,car,1,,", long(alternatives=FLAGGED), ["blank means unavailable"]),
        ("77,bus,0,1,1 77,car,1,,2", long(alternatives=FLAGGED), ["x is 2, not 1 or 0"]),
        ("77,bus,1,1,-1 77,car,0,2,-1", long({"weight": "x"}), ["x is -1", "id 77"]),
        ("77,bus,1,1, 77,car,0,2,", long({"weight": "x"}), ["x is missing", "id 77"]),
        ("77,bus,1,1,inf 77,car,0,2,inf", long({"count": "x"}), ["not a finite", "id 77"]),
        ("77,bus,1,1,1.5 77,car,0,2,1.5", long({"count": "x"}), ["whole number", "id 77"]),
        ("77,bus,1,1,1 77,car,0,2,2", long({"weight": "x"}), ["x differs", "id 77"]),
        ("77,bus,1,1,1 77,car,0,2,2", long({"respondent": "x"}), ["one respondent", "id 77"]),
        ("77,bus,1,1,1 77,car,0,2,2", long(characteristics={"c": "x"}), ["x differs", "id 77"]),
        ("77,bus,1,1, 77,car,0,2,1", long({"keep": "x > 0"}), ["cannot decide", "line 4"]),
        ("", long(attributes={"leak": "t * TOOK"}), ["leak", "choice column"]),
        ("", long(attributes={"t": "tookk"}), ["no column tookk", "Did you mean took?"]),
        ("", long({"keep": "mode != car"}), ["no column car", 'quotes: "car"']),
        ("", long({"keep": 'mode != "buss"'}), ['never holds "buss"', "Did you mean bus?"]),
        ("", long({"keep": "t > 9"}), ["no cases", "2 by data.keep"]),
        ("", long(characteristics={"c": "t_{alt}"}), ["Only an attribute"]),
    ],
)
def test_one_fault_gives_one_message(rows, spec, words):
    assert_says(problems(trips(*rows.split()), spec), words)


def test_all_faults_are_reported_at_once():
    rows = ["bus,,1,1,1", "car,1,2,0,1", "tram,1,2,1,1", ",1,2,1,1", "bus,fast,2,1,-1"]
    spec = wide({"weight": "w"}, alternatives=FLAGGED, attributes={"t": "t_{alt}", "c": "c_{alt}"})
    assert_says(
        problems("\n".join(["mode,t_bus,t_car,x,w", *rows]), spec),
        ["no columns c_bus and c_car"],
        ["t_bus is missing", "line 2"],
        ["chose car", "line 3"],
        ["tram", "line 4"],
        ["mode is missing", "line 5"],
        ["'fast'", "line 6"],
        ["w is -1", "line 6"],
    )


def test_a_column_that_many_variables_read_is_reported_once():
    spec = long(attributes={"a": "t / x", "b": "t * x"}, characteristics={"c": "log(x)"})
    text = trips("2,bus,1,1,", "2,car,0,1,", "3,car,1,1,")
    assert_says(problems(text, spec), ["x is missing", "ids 2 and 3"])


def test_a_wide_spec_on_long_data_says_so():
    assert_says(problems(trips(), wide({"choice": "took"}, attributes={})), ["layout: long"])


def test_rows_left_out_are_counted_by_rule():
    rows = ["", "2,bus,1,99,1", "2,car,0,2,1", "3,bus,1,1,0", "3,car,0,2,0"]
    rows += ["4,bus,1,1,1", "4,car,0,99,1"]
    dataset = read(trips(*rows), long({"keep": "t < 99", "count": "x"}))
    assert (
        dataset.row_counts.rows_read,
        dataset.row_counts.rows_kept,
        dataset.row_counts.cases,
    ) == (9, 3, 2)
    assert {entry.rule: entry.rows for entry in dataset.row_counts.left_out} == {
        "empty": 1,
        "data.keep (t < 99)": 2,
        "data.keep removed the case's chosen row": 1,
        "a count of 0": 2,
    }
    assert dataset.data.available.tolist() == [[True, True], [True, False]]


def test_an_absent_row_needs_no_flag_and_no_values():
    dataset = read(trips("2,bus,1,5,"), long(alternatives=FLAGGED))
    assert dataset.data.available.tolist() == [[True, True], [True, False]]
    assert dataset.data.x.tolist() == [[[1, 5], [2, 0]]]


def test_the_remedy_for_a_blank_flag_works():
    spec = long(alternatives={"bus": {}, "car": {"available": "not missing(x) and x"}})
    assert read(trips("2,bus,1,5,1", "2,car,0,,"), spec).data.available[1].tolist() == [1, 0]


@pytest.mark.parametrize("weight", ["Sample weight", "sample_weight", "`Sample weight`"])
def test_a_title_with_spaces_as_the_weight(weight):
    text = "mode,t_bus,t_car,Sample weight\nbus,1,2,1\ncar,1,2,3\n"
    assert read(text, wide({"weight": weight})).data.weight.tolist() == [0.5, 1.5]


def test_a_text_made_from_the_alternative_need_not_occur_for_each():
    text = "mode,last\nbus,bus\ncar,BUS\n"
    assert read(text, wide(attributes={"a": 'last == "{alt}"'})).data.x.tolist() == [
        [[1, 1], [0, 0]]
    ]
    spec = wide(attributes={"a": 'last == "by {alt}"'})
    assert_says(problems(text, spec), ["never holds"])


def test_levels_ignore_letter_case_and_sort_numbers_as_numbers():
    text = "mode,why,size\nbus,Work,10\ncar, work,2\nbus,Work,2.0\ncar,gym,10\n"
    categories = {"why": "category(why)", "size": "category(size)"}
    dataset = read(text, wide(attributes={}, characteristics=categories))
    assert dataset.levels == {"why": ["gym", "Work"], "size": ["2", "10"]}
    assert dataset.data.z.tolist() == [[0, 0, 0, 1], [1, 1, 1, 0], [0, 1, 1, 0], [1, 0, 0, 1]]


def test_a_level_that_a_saved_fit_never_saw_is_reported_once():
    spec = long(attributes={"c": "category(t)"})
    assert_says(problems(trips(), spec, levels={"c": ["5", "6"]}), ["1 and 2 is new", "5 and 6"])
