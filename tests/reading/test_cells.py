"""Cells and rows that a careless reader would lose, or take for something else."""

import csv
import gzip
import io
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnlogit_cli import limits
from nnlogit_cli.reading.dates import days
from nnlogit_cli.reading.sources import read_table
from tests.data.surveys import assert_says, problems, read, wide
from tests.reading.test_files import CLEAN, FRAME, SPEC, assert_clean, workbook

pytestmark = pytest.mark.usefixtures("folder")

ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]


def with_comments(comments, separator=",", at=3):
    rows = [["mode", "t_bus", "t_car"], *(["bus", str(n), "1"] for n in range(len(comments)))]
    for row, comment in zip(rows, ["comment", *comments], strict=True):
        row.insert(at, comment)
    return "".join(separator.join(row) + "\n" for row in rows)


def bus_times(source, spec=None):
    return read(source, spec or wide()).data.x[0, 0].tolist()


@given(
    comments=st.lists(st.sampled_from(["ok", '"far', '28"', '"so" so', '"', '"ok"']), min_size=1),
    separator=st.sampled_from(",;\t"),
    at=st.integers(0, 3),
)
def test_stray_quotation_marks_lose_no_row(comments, separator, at):
    assert bus_times(with_comments(comments, separator, at)) == list(range(len(comments)))


@given(
    comments=st.lists(st.text('ab ,"\n', max_size=12), min_size=1, max_size=5), at=st.integers(0, 3)
)
def test_quoted_prose_stays_in_its_cell(comments, at):
    text = io.StringIO()
    rows = [["mode", "t_bus", "t_car"], *(["bus", n, 1] for n in range(len(comments)))]
    for row, comment in zip(rows, ["comment", *comments], strict=True):
        csv.writer(text).writerow([*row[:at], comment, *row[at:]])
    assert bus_times(text.getvalue()) == list(range(len(comments)))


def test_a_stray_quotation_mark_that_leaves_the_cells_in_doubt():
    text = with_comments(['"far, too far', "ok", '28"'])
    assert_says(problems(text, wide()), ["line 2", "quotation mark"])


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_the_content_says_how_a_file_is_packed(pack):
    Path("trips.csv.gz").write_bytes(pack(CLEAN.encode()))
    assert_clean(read(Path("trips.csv.gz"), SPEC))


def test_a_gzip_with_a_wrong_checksum_is_refused():
    packed = gzip.compress(CLEAN.encode())
    assert_says(problems(packed[:-8] + bytes(8), SPEC), ["trips.csv", "Unzip"])


def test_memory_is_judged_by_the_unpacked_cells(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10**6)
    packed = gzip.compress(b"mode,t_bus,t_car\n" + b"a,1,2\n" * 20_000)
    assert_says(problems(packed, wide()), ["trips.csv would need", "memory"])


@pytest.mark.parametrize("encoding", ["utf-16-le", "UTF-16BE", "utf-7", "utf-8-sig", "mac_roman"])
def test_a_named_encoding_is_obeyed(encoding):
    spec = SPEC | {"data": {"choice": "mode", "encoding": encoding}}
    assert_clean(read(CLEAN.encode(encoding), spec))


@pytest.mark.parametrize(
    ("encoding", "words"), [("utf-8", "not utf-8 text"), ("utf-9", "not a known"), ("hex", "known")]
)
def test_a_wrong_encoding_is_refused(encoding, words):
    assert_says(problems(CLEAN.encode("cp1252"), wide({"encoding": encoding})), [words])


def test_windows_text_is_known_by_one_late_letter():
    text = "mode,t_bus,t_car,town\n" + "bus,1,2,Bonn\n" * 30_000 + "car,1,2,Œ€\n"
    dataset = read(text.encode("cp1252"), wide(characteristics={"c": "category(town)"}))
    assert dataset.levels["c"] == ["Bonn", "Œ€"]


@pytest.mark.parametrize("name", ["trips.dta", "trips.sav"])
@pytest.mark.parametrize(("encoding", "town"), [("cp1250", "Łódź"), ("mac_roman", "Köln")])
def test_stata_and_spss_obey_the_encoding(name, encoding, town):
    path, frame = Path(name), FRAME.assign(town=["QQQQ", "Bonn", "QQQQ"])
    (pyreadstat.write_dta if name == "trips.dta" else pyreadstat.write_sav)(frame, name)
    path.write_bytes(path.read_bytes().replace(b"QQQQ", town.encode(encoding)))
    asked = {"here": f'town == "{town}"'}
    assert_clean(read(path, wide({"encoding": encoding}, characteristics=asked)))


def test_durations_are_not_read_without_their_unit():
    FRAME.assign(t_bus=pd.to_timedelta([1, 2, 3], "min")).to_parquet("trips.parquet")
    assert_says(problems(Path("trips.parquet"), SPEC), ["t_bus", "durations", "minutes"])


def test_periods_in_parquet_keep_their_names():
    FRAME.assign(month=pd.period_range("2024-01", periods=3, freq="M")).to_parquet("trips.parquet")
    dataset = read(Path("trips.parquet"), wide(characteristics={"m": "category(month)"}))
    assert dataset.levels == {"m": ["2024-01", "2024-02", "2024-03"]}


@pytest.mark.parametrize("index", [pd.RangeIndex(5, 11, 2), pd.Index([5, 7, 9])])
def test_a_pandas_index_is_a_column(index):
    FRAME.set_axis(index.rename("id")).to_parquet("trips.parquet")
    dataset = read(Path("trips.parquet"), wide(characteristics={"id": "id"}))
    assert dataset.data.z.tolist() == [[5, 7, 9]]


def test_a_column_of_lists_matters_only_where_it_is_used():
    path = Path("trips.parquet")
    FRAME.assign(legs=[[1], [], [2, 3]]).to_parquet(path)
    assert_clean(read(path, SPEC))
    assert read_table(path, None).column("t_bus").numbers.tolist() == [1.5, -2, 30]
    assert_says(problems(path, wide(characteristics={"legs": "legs"})), ["legs", "list"])


def test_a_spreadsheet_error_is_no_blank():
    path = workbook(Data=[ROWS[0], ["bus", "#REF!", 1, "Ulm"], ["car", 2, "#N/A", "#DIV/0!"]])
    filled = {"t": "0 if missing(t_{alt}) else t_{alt}"}
    assert_says(problems(path, wide(attributes=filled)), ["t_bus", "#REF!", "row 2"])
    listed = wide({"missing": ["#REF!"]}, attributes=filled)
    assert read(path, listed).data.x.tolist() == [[[0, 2], [1, 0]]]
    for spec in (SPEC, wide({"respondent": "town"})):
        assert_says(problems(path, spec), ["town", "#DIV/0!", "row 3"])


def test_a_point_in_a_workbooks_text_may_be_a_thousands_mark():
    path = workbook(Data=[ROWS[0], ["bus", "2.098", 1.5], ["car", "8.577", 2]])
    assert_says(problems(path, wide()), ["2.098", "data.decimal"])
    assert bus_times(path, wide({"decimal": "comma"})) == [2098, 8577]


def test_merged_cells_hold_their_value_in_every_row():
    rows = [["Trips"], ROWS[0], ["bus", 4, None, "Ulm"], ["car", 5, 6], ["bus", None, 7], ["Note"]]
    book = openpyxl.load_workbook(path := workbook(Data=rows))
    for cells in ("A1:D1", "B3:C3", "D3:D5", "B4:B5", "A6:D6"):
        book["Data"].merge_cells(cells)
    book.save(path)
    table = read_table(path, ["t_bus", "t_car", "town"])
    assert {name: cells.to_pylist() for name, cells in table.cells.items()} == {
        "t_bus": ["4", "5", "5", None],
        "t_car": ["4", "6", "7", None],
        "town": ["Ulm", "Ulm", "Ulm", None],
    }


def test_merged_cells_of_an_opendocument_sheet_are_refused():
    def row(*cells, span=""):
        form = (
            '<table:table-cell {} office:value-type="string"><text:p>{}</text:p></table:table-cell>'
        )
        covered = "<table:covered-table-cell/>"
        body = "".join(form.format(span * (c == "9"), c) if c else covered for c in cells)
        return f"<table:table-row>{body}</table:table-row>"

    rows = row("mode", "t_bus", "t_car") + row(
        "bus", "9", "1", span='table:number-rows-spanned="2"'
    )
    with zipfile.ZipFile("trips.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        sheet = f'<table:table table:name="Data">{rows}{row("car", "", "2")}</table:table>'
        book.writestr("content.xml", sheet)
    assert_says(problems(Path("trips.ods"), wide()), ["merged cells", "t_bus", ".xlsx"])


def test_a_far_cell_matters_only_on_the_sheet_in_use():
    book = openpyxl.load_workbook(path := workbook(Data=ROWS, Notes=[["notes"]]))
    book["Notes"]["XFD1048576"] = "x"
    book.save(path)
    assert_clean(read(path, SPEC))
    assert_says(problems(path, wide({"sheet": "Notes"})), ["sheet Notes", "far from the table"])


@pytest.mark.parametrize("filler", [".", "-", " "])
def test_the_unnamed_points_of_a_scale_are_numbers(filler):
    labels = {"sat": {1: "low", 2: filler, 3: filler}}
    pyreadstat.write_sav(FRAME.assign(sat=[1, 2, 3]), "trips.sav", variable_value_labels=labels)
    dataset = read(Path("trips.sav"), wide(characteristics={"n": "sat", "c": "category(sat)"}))
    assert dataset.data.z[0].tolist() == [1, 2, 3]
    assert dataset.levels == {"c": ["low", "2", "3"]}


@pytest.mark.parametrize(
    ("name", "form", "start", "unit"),
    [
        ("trips.dta", "%tdDD/NN/CCYY", date(1960, 1, 1), 1),
        ("trips.dta", "%dM_d,_CY", date(1960, 1, 1), 1),
        ("trips.dta", "%tcCCYY-NN-DD_HH:MM", date(1960, 1, 1), 86_400_000),
        ("trips.sav", "EDATE12", date(1582, 10, 14), 86_400),
    ],
)
def test_dates_in_a_custom_format(name, form, start, unit):
    write = pyreadstat.write_dta if name == "trips.dta" else pyreadstat.write_sav
    count = float((date(2024, 2, 29) - start).days * unit)
    write(FRAME.assign(day=[count, count + unit, 1e30]), name, variable_format={"day": form})
    spec = wide({"keep": "t_bus < 30"}, characteristics={"leap": "day == 2024-02-29"})
    assert read(Path(name), spec).data.z.tolist() == [[1, 0]]
    assert_says(problems(Path(name), wide({"keep": "day > 2024-01-01"})), ["row 3", "not a date"])


@pytest.mark.parametrize(
    "text", ["March 2024", "5 March", "12", "240331", "1.5", "Monday", "31/02/2024", "45/01/05"]
)
def test_no_part_of_a_date_is_made_up(text):
    assert np.isnan(days([text, "13/01/2024"])[0])


@given(st.dates(date(1969, 1, 1), date(2068, 12, 31)))
def test_every_spelling_of_a_date_is_the_same_day(day):
    forms = ["%F", "%Y/%m/%d", "%d/%m/%y", "%d.%m.%Y", "%d-%b-%y", "%d%b%Y", "%b %d, %Y"]
    assert set(days([*map(day.strftime, forms), "13/01/2024"])[:-1]) == {day.toordinal()}


@pytest.mark.parametrize("order", ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y-%m-%d", "%d %B %Y"])
@pytest.mark.parametrize(
    "frame",
    [
        "%a {}",
        "%A, {} 10:30",
        "{} %a",
        "{} at 10:30",
        "{} 10h30",
        "{} 9 pm",
        "10:30 {}",
        "%a 10:30 pm, {}",
        "{} - 10:30",
    ],
)
def test_one_order_of_day_and_month_holds_for_a_whole_column(order, frame):
    real = [date(2024, 10, 24), date(2024, 2, 1), date(2024, 3, 6)]
    texts = [day.strftime(frame.format(order)) for day in real]
    assert days(texts).tolist() == [day.toordinal() for day in real]


@pytest.mark.parametrize(
    "texts",
    [
        ["Thu 01/02/2024", "Wed 06/03/2024"],
        ["Thu 01/02/2024", "Thu 24/10/2024", "Thu 10/24/2024"],
        ["01/02/2024 at 10:30"],
        ["Thu 01-02-03", "13/01/2024"],
        ["45-Mar-05"],
    ],
)
def test_an_order_that_a_column_leaves_open_is_not_guessed(texts):
    assert np.isnan(days(texts)[0])


@pytest.mark.parametrize("text", ["Thu Feb  1 10:30:00 2024", "20240201T103000Z"])
def test_a_date_as_programs_print_it(text):
    assert days([text]).tolist() == [date(2024, 2, 1).toordinal()]


@pytest.mark.parametrize("keys", [["101.01", "101.1", "7"], ["101,01", "101,10", "7,0"]])
def test_a_workbooks_keys_with_decimals_are_joined_as_they_are_shown(keys):
    tracts = workbook(Data=[["tract", 0.5], [7, 30], [101.1, 20], [101.01, 10]])
    text = "mode;t_bus;t_car;tract\n" + "".join(f"bus;1;2;{key}\n" for key in keys)
    spec = wide({"join": {"path": str(tracts), "by": "tract"}}, characteristics={"z": "`0.5`"})
    assert read(text, spec).data.z.tolist() == [[10, 20, 30]]


def test_keys_that_differ_only_by_a_final_zero_stay_apart():
    Path("legs.csv").write_text("leg,z\n1.1,10\n1.10,20\n")
    spec = wide({"join": {"path": "legs.csv", "by": "leg"}}, characteristics={"z": "z"})
    text = "mode,t_bus,t_car,leg\nbus,1,2,1.10\ncar,1,2,1.1\n"
    assert read(text, spec).data.z.tolist() == [[20, 10]]


def test_a_workbooks_ids_with_decimals_are_printed_as_they_are_shown():
    book = workbook(Data=[["mode", "t_bus", "t_car", "id"], ["bus", 1, 2, 3.25], ["car", 2, 1, 4]])
    assert read(book, wide({"case": "id"})).cases.labels().to_pylist() == ["3.25", "4"]


ANSWERS = [["bus", n, 2] for n in range(6)]
QUESTIONS = ["Which would you take?", "Time by bus,\nin minutes", "Time by car"]
IMPORT_IDS = [f'{{"ImportId":"QID{n}"}}' for n in range(3)]


@pytest.mark.parametrize("extra", [[QUESTIONS], [QUESTIONS, IMPORT_IDS]])
def test_a_survey_platform_has_more_header_rows(extra):
    rows = [["mode", "t_bus", "t_car"], *extra, *ANSWERS]
    csv.writer(text := io.StringIO()).writerows(rows)
    assert bus_times(text.getvalue()) == bus_times(workbook(Data=rows)) == list(range(6))


@pytest.mark.parametrize("first", ["bus,soon,late", "tram,soon,soon", "tram,soon,3"])
def test_a_faulty_first_row_is_no_header(first):
    text = f"mode,t_bus,t_car\n{first}\n" + "bus,1,2\n" * 9
    assert all("line 2" in problem for problem in problems(text, wide()))


@pytest.mark.parametrize(
    "cells",
    [
        ["$1,200.50", "-$3", "0"],
        ["1.200,50 €", "-3\xa0€", "0 €"],
        ["R$ 1200,5", "R$ -3", "R$ 0"],
        ["1200.5%", "-3 %", "0%"],
    ],
)
def test_one_sign_throughout_a_column(cells):
    text = "mode;t_bus;t_car\n" + "".join(f"bus;{cell};1\n" for cell in [*cells, "NA", "-99"])
    spec = wide({"missing": -99, "keep": "not missing(t_bus)"})
    assert bus_times(text, spec) == [1200.5, -3, 0]
    asked = spec | {"characteristics": {"dear": f't_bus == "{cells[0]}"'}}
    assert read(text, asked).data.z.tolist() == [[1, 0, 0]]


@pytest.mark.parametrize("cells", [["$2", "€3"], ["5%", "0.05"], ["$2", "US$3"], ["$2", "$3%"]])
def test_mixed_signs_are_text(cells):
    text = "mode,t_bus,t_car\n" + "".join(f"bus,{cell},1\n" for cell in cells)
    assert_says(problems(text, wide()), ["t_bus", "text"])
