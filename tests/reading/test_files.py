"""Every kind of file, and the ways in which people save them."""

import gzip
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from tests.data.surveys import assert_says, long, problems, read, wide

pytestmark = pytest.mark.usefixtures("folder")

CLEAN = "mode,t_bus,t_car,town\nbus,1.5,1200.25,Zürich\ncar,-2,0.1,Köln\nbus,30,4,Zürich\n"
FRAME = pd.DataFrame(
    {
        "mode": ["bus", "car", "bus"],
        "t_bus": [1.5, -2, 30],
        "t_car": [1200.25, 0.1, 4],
        "town": ["Zürich", "Köln", "Zürich"],
    }
)
SPEC = wide(characteristics={"swiss": 'town == "Zürich"'})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean(dataset):
    assert dataset.data.x.tolist() == [[[1.5, -2, 30], [1200.25, 0.1, 4]]]
    assert dataset.data.z.tolist() == [[1, 0, 1]]
    assert dataset.data.choice.tolist() == [0, 1, 0]


def each_line(form):
    return "".join(form.format(line) + "\n" for line in CLEAN.splitlines())


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("trips.xlsx")
    return Path("trips.xlsx")


TEXTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line("  {} ").replace(",", "   "),
    "spaces round cells": CLEAN.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "zero-width space": CLEAN.replace("ich", "ich\u200b", 1),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Trips by mode, 2024\n\n" + CLEAN,
    "comments": "# made by a script\n" + CLEAN + "# the end\n",
    "empty rows": CLEAN.replace("\ncar", "\n\n,,,\ncar") + "\n\n",
    "letter case": CLEAN.upper(),
    "spaces in titles": CLEAN.replace("t_", "T "),
    "line break in a title": CLEAN.replace("t_bus", '"t\nbus"'),
    "all quoted": each_line('"{}"').replace(",", '","'),
    "quoted after spaces": each_line('"{}"').replace(",", '", "'),
    "trailing separators": CLEAN.replace("h\n", "h,\n"),
    "unused columns repeated": each_line("x,x,,{}"),
    "unused column of prose": each_line('{},"one, ""two""\n#REF!"'),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_as_people_save_it(name):
    assert_clean(read(TEXTS[name], SPEC))


@pytest.mark.parametrize("town", ["惊贬差茨", "Łódź", "Αθήνα"])
def test_utf8_is_never_taken_for_another_encoding(town):
    dataset = read(CLEAN.replace("Zürich", town), wide(characteristics={"c": "category(town)"}))
    assert town in dataset.levels["c"]


def test_another_encoding_can_be_named():
    spec = wide({"encoding": "cp1250"}, characteristics={"polish": 'town == "Łódź"'})
    assert_clean(read(CLEAN.replace("Zürich", "Łódź").encode("cp1250"), spec))


SINGLE = FRAME.astype({"t_car": "float32"})
WRITERS = {
    "trips.xlsx": lambda path: FRAME.to_excel(path, index=False, startrow=2, startcol=1),
    "trips.parquet": SINGLE.astype({"mode": "category"}).to_parquet,
    "trips.dta": lambda path: SINGLE.to_stata(path, version=118),
    "trips.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "trips.dat.gz": lambda path: FRAME.to_csv(path, sep="\t"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file(name):
    WRITERS[name](name)
    assert_clean(read(Path(name), SPEC))


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(name):
    WRITERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:60])
    assert_says(problems(Path(name), SPEC), [name, "damaged"])


@pytest.mark.parametrize("name", ["trips.xlsx", "trips.parquet", "trips.dta", "trips.sav"])
def test_stored_numbers_owe_nothing_to_the_decimal_mark(name):
    WRITERS[name](name)
    assert_clean(read(Path(name), SPEC | {"data": {"choice": "mode", "decimal": "comma"}}))


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.convert_dtypes(),
        FRAME.astype(object),
        FRAME.astype("category"),
        FRAME.set_index(["mode", "town"]),
        FRAME.assign(t_car=[Decimal("1200.25"), Decimal("0.1"), Decimal(4)]),
        FRAME.assign(t_bus=[1.5, "-2,0", 30], unused=[{}, [1], 2j]),
    ],
)
def test_dataframes(frame):
    assert_clean(read(frame, SPEC))


def test_bands_made_by_pandas_are_levels():
    frame = FRAME.assign(band=pd.cut([1, 7, 2], [0, 5, 10]))
    dataset = read(frame, wide(characteristics={"band": "category(band)"}))
    assert dataset.levels == {"band": ["(0, 5]", "(5, 10]"]}


def test_data_that_are_no_table():
    assert_says(problems({"mode": []}, SPEC), ["DataFrame", "dict"])


def test_the_sheet_is_found_by_its_columns_or_named():
    rows = [list(FRAME), *FRAME.to_numpy().tolist()]
    assert_clean(read(workbook(Notes=[["Trips by mode"]], Data=rows), SPEC))
    path = workbook(Pilot=rows[:2], Main=rows)
    assert_says(problems(path, SPEC), ["Pilot and Main", "data.sheet"])
    for sheet in ("main", "3"):
        assert_clean(read(path, SPEC | {"data": {"choice": "mode", "sheet": sheet}}))
    assert_says(problems(path, wide({"sheet": "Mainn"})), ["Did you mean Main?"])


def test_a_workbook_may_mix_numbers_with_typed_decimal_commas():
    rows = [list(FRAME), *FRAME.to_numpy().tolist()]
    rows[1][2] = "1200,25"
    assert_clean(read(workbook(Data=rows), SPEC))


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_and_their_codes(write):
    path = Path("trips.dta" if write is pyreadstat.write_dta else "trips.sav")
    frame = FRAME.assign(mode=[7, 8, 7], owner=[1, 2, 1], cars=[1, 2, 3], pay=[10, 99, 30])
    labels = {
        "mode": {7: "Bus", 8: "Car"},
        "owner": {1: "no", 2: "yes"},
        "cars": {1: "0", 2: "1", 3: "2+"},
        "pay": {99: "refused"},
    }
    write(frame, str(path), variable_value_labels=labels)
    asked = {
        "label": 'owner == "yes"',
        "code": "owner == 1",
        "cars": "category(cars)",
        "pay": "0 if missing(pay) else pay",
    }
    for alternatives in (["bus", "car"], {"bus": {"code": 7}, "car": {"code": 8}}):
        spec = wide({"missing": "refused"}, alternatives=alternatives, characteristics=asked)
        dataset = read(path, spec)
        assert dataset.data.choice.tolist() == [0, 1, 0]
        assert dataset.levels == {"cars": ["0", "1", "2+"]}
        assert dataset.data.z.tolist() == [[0, 1, 0], [1, 0, 1], *np.eye(3).tolist(), [10, 0, 30]]


def test_codes_match_as_numbers_and_na_can_be_one():
    spec = wide(alternatives={"bus": {"code": 1}, "car": {"code": "NA"}})
    text = "mode,t_bus,t_car\n1.0,1.5,2\nNA,1.5,2\n01,1.5,2\n"
    assert read(text, spec).data.choice.tolist() == [0, 1, 0]


@pytest.mark.parametrize(("decimal", "value"), [("point", 1.234), ("comma", 1234)])
def test_an_open_decimal_mark_is_asked_for(decimal, value):
    text = "mode;t_bus;t_car\nbus;7;1\ncar;1.234;2\n"
    assert_says(problems(text, wide()), ["line 3", "1.234", "data.decimal"])
    assert read(text, wide({"decimal": decimal})).data.x[0, 0, 1] == value


@pytest.mark.parametrize(("other", "value"), [("2.5", 1.234), ("2,5", 1234)])
def test_another_column_settles_the_decimal_mark(other, value):
    text = f"mode;t_bus;t_car\nbus;7;1\ncar;1.234;{other}\n"
    assert read(text, wide()).data.x[0, :, 1].tolist() == [value, 2.5]


def test_cells_far_below_the_first_rows_are_read_as_carefully():
    text = "mode,t_bus,t_car\n" + "bus,1.5,2\n" * 300
    assert read(text + 'car,"1,200.5",2\n', wide()).data.x[0, 0, -1] == 1200.5
    assert_says(problems(text + "car,soon,NA\n", wide()), ["soon", "302"], ["t_car", "302"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ["is empty"]),
        ("mode,t_bus,t_car\n", ["only a header"]),
        ("bus,1,2\ncar,3,4\n", ["none of the spec's columns", "header"]),
        ("mode,t_bus,t_car\nbus,1,2\ncar,3,5,4\n", ["line 3 has 4 fields"]),
        ('mode t_bus t_car\n"1" bus 1 2\n', ["line 2", "row name"]),
        ('mode,t_bus,t_car\nbus,1,2\n"car,3,4\nbus,1,2\n', ["line 3", "quotation mark"]),
        ("mode,t_bus,t_car,t_bus\nbus,1,2,3\n", ["columns 2 and 4", "t_bus"]),
        ('Title\n"mode","t\nbus",t_car,x\nbus,1,2,"a\nb"\ncar,1,,c\n', ["t_car", "line 6"]),
        (b"PK\x03\x04\x14\x00zip", ["not text"]),
    ],
)
def test_a_file_that_cannot_be_read_says_why(text, words):
    assert_says(problems(text, wide()), words)


DAYS = [date(2024, 2, 1), date(2024, 3, 13), date(2023, 12, 31)]
DATE_RULES = {"a": "day >= 2024-02-01", "b": 'day == "2024-03-13"', "c": "day in [2023-12-31]"}


@pytest.mark.parametrize(
    "form",
    ["%F", "%FT%H:%M:%SZ", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y 2:30 PM", "%d.%m.%Y", "%B %d, %Y"],
)
def test_dates_in_any_spelling(form):
    text = FRAME.assign(day=[day.strftime(form) for day in DAYS]).to_csv()
    z = read(text, wide(characteristics=DATE_RULES)).data.z
    assert z.tolist() == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("days", [DAYS, [datetime(d.year, d.month, d.day) for d in DAYS]])
@pytest.mark.parametrize("kind", ["frame", "xlsx", "parquet", "sav"])
def test_stored_dates(kind, days):
    frame, path = FRAME.assign(day=days), Path(f"trips.{kind}")
    writers = {"xlsx": frame.to_excel, "parquet": frame.to_parquet, "frame": str}
    writers.get(kind, lambda path: pyreadstat.write_sav(frame, str(path)))(path)
    spec = wide({"keep": "day > 2024-01-31"}, characteristics={"day": "category(day)"})
    dataset = read(frame if kind == "frame" else path, spec)
    assert dataset.levels == {"day": ["2024-02-01", "2024-03-13"]}


def test_dates_that_read_two_ways_are_refused():
    text = FRAME.assign(day=["05/05/2024", "01/02/2024", "03/02/2024"]).to_csv()
    assert_says(problems(text, wide({"keep": "day > 2024-01-31"})), ["01/02/2024", "lines 3 and 4"])


def trips_with(ids):
    return "trip,mode,took,t\n" + "".join(f"{i},bus,1,1\n{i},car,0,2\n" for i in ids)


@pytest.mark.parametrize(
    "ids", [["01", "001", "1"], ["1.1", "1.10"], ["9007199254740992", "9007199254740993"]]
)
def test_ids_group_as_text(ids):
    assert read(trips_with(ids), long()).cases.labels().to_pylist() == ids


def test_ids_are_numbers_in_an_expression_and_1_0_is_1():
    text = trips_with(["01", "2", "003"]).replace("2,car", "2.0,car")
    assert read(text, long(characteristics={"n": "trip % 3"})).data.z.tolist() == [[1, 2, 0]]


def test_an_id_too_long_for_a_float_is_compared_exactly_or_not_at_all():
    ids = [str(10**18 + i) for i in range(3)]
    kept = read(trips_with(ids), long({"keep": f'trip != "{ids[1]}"'}))
    assert kept.cases.labels().to_pylist() == ids[::2]
    assert_says(problems(trips_with(ids), long({"keep": "trip % 2 == 0"})), ["too many digits"])


def test_an_id_that_a_spreadsheet_rounded_is_refused():
    assert_says(problems(trips_with(["7", "1.23457E+17"]), long()), ["line 4", "last digits"])


def test_a_plain_csv_file_is_read_without_pandas():
    Path("trips.csv").write_text("trip,mode,took,t,n\nA,bus,1,1.5,\nA,car,0,,2\n")
    spec = long(attributes={"t": {"bus": "t", "car": "n"}})
    script = (
        "import sys; from nnlogit_cli.data.read import *; from nnlogit_cli.spec.load import *;"
        f"read_dataset(build_spec({spec}), ReadOptions('trips.csv'));"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_short_year_between_dashes_may_come_first():
    text = FRAME.assign(day=["24-03-10", "24-03-31", "24-04-01"]).to_csv()
    assert_says(problems(text, wide({"keep": "day > 2024-01-31"})), ["24-03-10", "order"])


def test_a_point_beside_decimal_commas_is_not_assumed_to_be_decimal():
    rows = [["mode", "t_bus", "t_car"], ["bus", "45.123", "2,5"], ["car", "900", "3,5"]]
    text = 'mode,t_bus,t_car\nbus,45.123,"2,5"\ncar,900,"3,5"\n'
    for source in (workbook(Data=rows), text):
        assert_says(problems(source, wide()), ["45.123", "data.decimal"])
        assert read(source, wide({"decimal": "comma"})).data.x[0, 0].tolist() == [45123, 900]


def test_two_points_in_a_number_are_thousands_marks():
    text = "mode;t_bus;t_car\nbus;1.234.567;2,5\ncar;900;3\n"
    assert read(text, wide()).data.x[0, 0].tolist() == [1234567, 900]
