"""LibreOffice recalculates the exported formulas, and must get what `predict` gives."""

import shutil
import subprocess
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula import Tokenizer
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.reading.column import Column
from tests.analysis.by_hand import ANNEALING, KINDS, NESTS, lengthen, long_spec
from tests.data.shops import shop, shop_spec
from tests.helpers import TRAVELMODE, trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LINEAR = {"utility": "linear"}
DEEP = {"nests": {"abd": ["d", "ab"], "ab": ["a", "b"]}}
CROSSED = {"cross_nested": True, "nests": {"ab": ["a", "b"], "ad": ["a", "d"]}}
MODELS = {
    "linear": LINEAR | {"specific": ["cost"]},
    "wtp": LINEAR | {"space": "wtp"},
    "deep": LINEAR | DEEP | {"fixed": {"lambda[ab]": 0.5, "lambda[abd]": 0.8}},
    "unscaled": KINDS["unscaled"],
    "crossed": LINEAR
    | CROSSED
    | {"fixed": {"lambda[ab]": 0.5, "lambda[ad]": 0.7, "alpha[a,ab]": 0.3}},
    "formula": {
        "utility": "formula",
        "parameters": {"b": 0, "c": 0, "k": 0, "power": 1, "scale": 1},
        "fixed": {"power": 0.5, "scale": 1.5},
        "utilities": "scale * (b * boxcox(time, power) - c * cost / 2) "
        "+ (k * log(cost) if income > 0 else 0) + (scale if has_d else 1) * (k + c * time)",
    },
    "improved": {"utility": "improved", "start": "linear"},
    "nn1": KINDS["nn1"],
    "nn2": KINDS["nn2"] | {"nodes": 2, "nests": NESTS, "fixed": {"lambda[ab]": 0.7}},
}
TEXTS = ["=1+1", 'say "hi"\x07' + "!" * 300, "Work"]


def bent(time, cost, income, person):
    return -5 * np.log(time) - 1.5 * cost * (income > 0) - 0.3 * cost


def awkward():
    frame = trips(300).assign(
        job=lambda f: np.array(TEXTS)[f.index % 3],
        day=lambda f: np.array(["2024-03-01", "2024-05-01"])[f.index // 3 % 2],
        level=lambda f: f.index // 2 % 3 + 1,
        member=lambda f: np.array(["yes", "no"])[f.index // 5 % 2],
        gap=lambda f: f.income.where(f.index % 4 > 0),
        half=lambda f: f.index % 7 / 2,
        fare=lambda f: np.array([0.2, 1.0, 0.35, 0.9, 0.6, 1.4])[f.index % 6],
    )
    spec = trips_spec(
        title="=2+2",
        attributes={
            "time": "piecewise(time_{alt}, [1, 2])",
            "=cost": "-cost_{alt} ** 2 / (1 + level) * category(job)",
            "mapped": "cost_{alt} * map(level, {1: 0.5, 2: -1.5}, default=2)",
            "steps": "time_{alt} * (round(half) + half % 2 - floor(-half) + ceil(half) // 2)",
            "bands": "time_{alt} * (fare // 0.2 + fare % 0.2 + floor(fare / 0.1) ** 2)",
            "long": {
                "c": f"(level in {list(range(2, 600, 2))}) + 1 / (1 + exp(900 * (level - 1)))",
                "d": " or ".join(f"half == {k}" for k in range(1, 100)),
            },
            "tests": {
                "a": '(day > 2024-04-01) + (member == "yes" or level in [1, 3])',
                "b": '(0 if missing(gap) else abs(gap)) + (job != "work" and 0 < income < 1)',
            },
        },
        characteristics={"job": "category(job, coding=effects)"},
    )
    return spec, frame


def studies():
    """Each is a name, a spec and its data."""
    frame = trips(1200, utility=bent)
    yield "wide", trips_spec(models=MODELS), frame
    frame = trips(600, repeats=6, utility=lambda t, c, _, person: -c - t * (0.3 + person % 2 * 2))
    classes = {"classes": 2, "membership": ["income"], "shared": ["cost", "asc", "income"]}
    yield "classes", trips_spec({"respondent": "person"}, models={"c": LINEAR | classes}), frame
    yield "long", long_spec(models={"nested": KINDS["nested"]}), lengthen(trips())
    unlabelled = long_spec()
    del unlabelled["alternatives"], unlabelled["data"]["alternative"], unlabelled["characteristics"]
    yield "unlabelled", unlabelled, lengthen(trips())
    labelled = shop_spec({"alternative": "item"}, models={"labelled": LINEAR})
    yield "labelled", labelled, shop(1500, items=40, narrowest=5)
    ordered = {"m": LINEAR | {"ordered": True}}
    ordered["nn"] = {"utility": "nn1", "ordered": True, "annealing": ANNEALING}
    keys = {"alternatives": list("abcd"), "attributes": {}, "models": ordered}
    yield "ordered", trips_spec(**keys), trips()
    yield "awkward", *awkward()


@pytest.fixture(scope="module")
def fits():
    with warnings.catch_warnings(action="ignore"):
        return {name: api.fit(spec, frame, jobs=1) for name, spec, frame in studies()}


def rows_of(sheet):
    """The first row with each label."""
    return {row[0].value: row for row in reversed(list(sheet.iter_rows()))}


def with_inputs_of(book, other):
    """As a user would type in another case. Saving drops every stored result."""
    for sheet in book:
        for cell in (c for row in sheet.iter_rows() for c in row):
            if cell.fill.fgColor.rgb == "FFFFF4CC":
                typed = other[sheet.title][cell.coordinate]
                cell.value, cell.data_type = typed.value, typed.data_type
    return book


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice Calc")
def test_recalculated_for_another_case_it_gives_what_predict_does(fits, tmp_path):
    wanted = {}
    for name, fit in fits.items():
        predicted = api.predict(fit, logsums=True).predictions
        cases = predicted.case.unique()
        first = cases[3 if name == "labelled" else 0]  # its rows keep their constants
        api.export(fit, path=tmp_path / "first.xlsx", case=first)
        for case in cases[[1, 4, 5] if name == "awkward" else [3]]:
            api.export(fit, path=tmp_path / "other.xlsx", case=case)
            books = (openpyxl.load_workbook(tmp_path / f"{n}.xlsx") for n in ("first", "other"))
            with_inputs_of(*books).save(tmp_path / f"{name}{case}.xlsx")
            wanted[f"{name}{case}.xlsx"] = predicted[predicted.case == case]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "done"]
    subprocess.run([*command, *wanted], cwd=tmp_path, check=True, capture_output=True, timeout=300)
    seen = set()
    for file, predicted in wanted.items():
        book = openpyxl.load_workbook(tmp_path / "done" / file, data_only=True)
        for model, own in predicted.groupby("model", observed=True):
            rows = rows_of(book[f"Case, {model}"])
            found = [cell.value for cell in rows["probability"][2:]]
            if "row" in own or model == "labelled":  # rows stand in an order of their own
                found, own = sorted(filter(None, found)), own.query("probability > 0")
                own = own.sort_values("probability")
            assert found == approx(own.probability.tolist(), abs=1e-9), (file, model)
            if own.logsum.notna().all():
                assert rows["logsum"][1].value == approx(own.logsum.iloc[0]), (file, model)
            seen.add(model)
    assert seen >= {*MODELS, "c", "nested", "m", "nn", "labelled"}


def test_the_rows_of_the_utilities_add_up_to_predicts(fits):
    fit = fits["wide"]
    frame, rows = fit.fitted.study.options.data, api.export(fit, path=None).utilities
    predicted = api.predict(fit, utilities=True).predictions
    assert any(rows[rows.model == "improved"].expression.str.contains("log|sqrt|max"))
    for (model, alternative), own in rows.groupby(["model", "alternative"]):
        total = sum(
            row.coefficient
            * parse(row.expression, "").evaluate(lambda n: Column(frame[n].to_numpy())).numbers
            for row in own.itertuples()
        )
        v = predicted[(predicted.model == model) & (predicted.alternative == alternative)].utility
        assert np.where(v.isna(), np.nan, total) == approx(v.to_numpy(), nan_ok=True), model


def test_an_exported_expression_is_one_that_a_spec_reads(fits):
    _, frame = awkward()
    rows = api.export(fits["awkward"], path=None).utilities
    utilities = {
        name: " + ".join(
            f"k * {row.coefficient!r} * ({row.expression})" for row in own.itertuples()
        )
        for name, own in rows.groupby("alternative")
    }
    model = {"utility": "formula", "parameters": ["k"], "utilities": utilities}
    again = api.fit(trips_spec(attributes={}, characteristics={}, models={"m": model}), frame)
    assert again.coefficients.estimate.item() == approx(1)


def test_users_text_stays_text(fits, tmp_path):
    api.export(fits["awkward"], path=tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    cells = [(s.title, c) for s in book for row in s.iter_rows() for c in row]
    formulas = [(title, c) for title, c in cells if c.data_type == "f"]
    assert formulas and all(title == "Case, linear" and c.column > 1 for title, c in formulas)
    assert {"=2+2", "=1+1"} <= {c.value for _, c in cells if c.data_type == "s"}
    api.export(fits["awkward"], path=tmp_path / "tables")
    assert "'=cost" in (tmp_path / "tables" / "utilities.csv").read_text()


def test_formulas_stay_within_what_excel_opens(fits, tmp_path):
    api.export(fits["awkward"], path=tmp_path / "m.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "m.xlsx")["Case, linear"]
    for formula in (c.value for row in sheet.iter_rows() for c in row if c.data_type == "f"):
        arguments = []  # of each open function
        for token in Tokenizer(formula).items:
            if token.type == "FUNC":
                arguments.append(1) if token.subtype == "OPEN" else arguments.pop()
            elif token.type == "SEP":
                arguments[-1] += 1
            elif token.subtype == "TEXT":
                assert len(token.value) <= 255 and token.value.isprintable()
            assert len(arguments) <= 64 and max(arguments, default=0) <= 255


def test_a_formula_that_is_nested_too_deeply_is_refused(tmp_path):
    chain = "".join(f"{k} if income < {k / 40 - 1} else " for k in range(80)) + "80"
    fit = api.fit(trips_spec(characteristics={"band": chain}), trips())
    with pytest.raises(api.InputError, match="more than 64 functions inside one another"):
        api.export(fit, path=tmp_path / "m.xlsx")


def test_constants_that_rows_look_up_have_a_row_each(fits):
    found = api.export(fits["labelled"], path=None)
    constants = found.utilities.query("term == 'constant'").set_index("alternative").coefficient
    estimates = found.coefficients.set_index("name").estimate
    assert len(constants) == 39
    assert constants.tolist() == [estimates[f"asc[{name}]"] for name in constants.index]


def test_a_folder_keeps_no_table_of_an_earlier_export(fits, tmp_path):
    for name in ("classes", "ordered", "long"):
        api.export(fits[name], path=tmp_path)
        own = {"classes": "membership", "ordered": "cuts", "long": "nests"}[name]
        tables = {own, "utilities", "availability", "coefficients", "covariance"}
        assert {file.stem for file in tmp_path.iterdir()} == tables
    (tmp_path / "cuts.csv").write_text("my own notes")
    api.export(fits["long"], path=tmp_path)
    assert (tmp_path / "cuts.csv").read_text() == "my own notes"


def test_the_covariance_is_of_the_reported_coefficients(fits):
    found = api.export(fits["ordered"], path=None, models=["m"])
    matrix = found.covariance.set_index("coefficient").drop(columns="model")
    assert "cut[c|d]" in matrix
    assert np.diag(matrix) ** 0.5 == approx(found.coefficients.se.to_numpy(), rel=1e-4)


def test_the_command_writes_a_workbook_or_the_same_tables_as_csv(nnlogit, tmp_path):
    nnlogit("fit", TRAVELMODE, "--save", "fit.json")
    nnlogit("export", "fit.json")
    nnlogit("export", "fit.json", "-o", "tables")
    sheets = pd.read_excel("model.xlsx", sheet_name=None, engine="openpyxl")
    for name in ("utilities", "nests", "availability", "coefficients", "covariance"):
        table = pd.read_csv(tmp_path / "tables" / f"{name}.csv")
        pd.testing.assert_frame_equal(sheets[name.title()], table, check_dtype=False)
    printed = nnlogit("export", "fit.json", "--table", "nests").out
    assert printed == (tmp_path / "tables" / "nests.csv").read_text()
    stored = rows_of(openpyxl.load_workbook("model.xlsx", data_only=True)["Case, nested"])
    predicted = api.predict("fit.json", models=["nested"]).predictions.probability[:4]
    assert [cell.value for cell in stored["probability"][2:]] == approx(predicted.tolist())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "model.xls"], "ends in .xlsx"),
        (["-o", "model.xlsx", "--table", "nests"], "holds every table"),
        (["--case", "9999"], "has no case 9999"),
        (["-o", "absent/model.xlsx"], "no folder"),
    ],
)
def test_what_cannot_be_exported_is_refused(nnlogit, arguments, words):
    assert words in nnlogit("export", TRAVELMODE, *arguments, status=2).err


def test_a_model_that_no_sheet_can_hold_says_why():
    fit = api.fit(trips_spec(models={k: KINDS[k] for k in ("linear", "mixed", "ann")}), trips())
    with pytest.warns(UserWarning, match=r"cannot hold mixed: .* integral"):
        assert set(api.export(fit, path=None).utilities.model) == {"linear"}
    with pytest.raises(api.InputError, match=r"cannot hold ann: .* too many weights"):
        api.export(fit, path=None, models=["ann"])
