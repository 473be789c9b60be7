"""Every command's tables in every format, with names and sizes that are hard to print."""

import csv
import io
import re
import shutil
import subprocess
import warnings

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from nnlogit_cli import api
from nnlogit_cli.report import markup
from nnlogit_cli.report.output import tables
from nnlogit_cli.report.table import Table, wrapped
from nnlogit_cli.report.terminal import print_tables
from tests.helpers import GIVEWAY
from tests.report import awkward

FIGURE = re.compile(r"(?<![\w.])\d+\.\d+")


@pytest.fixture(scope="module")
def results():
    spec, data = awkward.named()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        fit = api.compare(spec, data, folds=2)
        zones, wide = awkward.many_alternatives(), awkward.many_coefficients()
        return {
            "compare": fit,
            "fit": api.fit(spec, data),
            "segments": api.fit(spec, data, by="city", models=awkward.MODELS[:1]),
            "elasticities": api.elasticities(fit),
            "scenario": api.scenario(fit),
            "transfer": api.transfer(spec, data, by="city"),
            "predict": api.predict(fit, data[:80]),
            "check": api.check(spec, data),
            "100 alternatives": api.fit(*zones),
            "200 coefficients": api.fit(*wide),
        }


def cells(result):
    return [cell for table in tables(result.typed) for row in table.rows for cell in row]


def assert_no_figure_is_lost(result, text):
    assert set(FIGURE.findall(" ".join(cells(result)))) <= set(FIGURE.findall(text))


def test_the_terminal_keeps_to_80_columns_and_loses_no_figure(results):
    for result in results.values():
        text = result.render()
        assert max(map(cell_len, text.splitlines())) <= 80
        assert "\x1b" not in text
        assert_no_figure_is_lost(result, text)
    assert all(name in results["fit"].render() for name in awkward.NAMES)


def test_wide_letters_and_control_characters_keep_the_columns_straight():
    rows = [["新幹線", "1.5"], ["e\u0301\x1b[31m", "22.5"], ["two\nlines", "3.5"]]
    print_tables([Table("t", "[bold]T", ["name", "value"], rows)], out := io.StringIO())
    title, *lines = out.getvalue().splitlines()
    assert title == "[bold]T"
    assert {cell_len(line) for line in lines} == {18}
    assert "\\x1b[31m" in lines[3]


def test_a_long_name_breaks_between_its_words():
    assert wrapped("in_vehicle_time[light_rail]", 16) == ["in_vehicle_time", "[light_rail]"]
    assert "".join(wrapped("新" * 20, 7)) == "新" * 20
    assert max(map(cell_len, wrapped("新" * 20, 7))) == 6


def test_an_error_stays_beneath_its_estimate(results):
    lines = results["fit"].render(table="side_by_side").splitlines()
    [row] = [k for k, line in enumerate(lines) if "in_minutes" in line]
    assert re.search(r"-0\.9\d+ +-0\.9\d+$", lines[row])
    assert re.fullmatch(r" +\(0\.\d+\) +\(0\.\d+\)", lines[row + 1])


def parsed(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    assert not [token for token in tokens if "list" in token.type or "html" in token.type]
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {c.type for line in inline for c in line} <= {"text", "strong_open", "strong_close"}
    return ["".join(child.content for child in line) for line in inline]


def test_markdown_reads_back_as_the_same_text(results):
    for result in results.values():
        expected = [
            text
            for t in tables(result.typed)
            for text in (t.title, *t.header, *(cell for row in t.rows for cell in row), *t.notes)
        ]
        assert parsed(result.render("markdown")) == expected


@pytest.mark.parametrize("note", ["- a: note", "+ b: note", "12) c: note", "> d", "# e", "*f*"])
def test_a_name_that_begins_a_note_does_not_begin_a_list(note):
    assert parsed(markup.markdown([Table("t", "T", notes=[note])])) == ["T", note]


def test_csv_has_no_formula_and_every_digit(results):
    for result in results.values():
        for name in result.tables:
            rows = list(csv.reader(io.StringIO(result.render("csv", name))))
            assert len({len(row) for row in rows}) <= 1
            for cell in {cell for row in rows for cell in row}:
                if cell[:1] in ("=", "@", "+", "-"):
                    float(cell)
    rows = list(csv.DictReader(io.StringIO(results["fit"].render("csv"))))
    coefficients = [c for m in results["fit"].record["models"] for c in m["coefficients"]]
    assert [(r["name"], float(r["estimate"])) for r in rows] == [
        (c["name"], c["estimate"]) for c in coefficients
    ]
    assert ",'=A1," in results["predict"].render("csv")


def compiled(latex, folder):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex on PATH")
    document = rf"\documentclass{{article}}\begin{{document}}{latex}\end{{document}}"
    (folder / "t.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "t.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert not re.findall(r"(?m)^!.*|Overfull.*|.*too large.*", run.stdout)
    assert run.returncode == 0
    if not shutil.which("pdftotext"):
        pytest.skip("it compiles; to read the pages back needs pdftotext on PATH")
    return subprocess.check_output(["pdftotext", "-layout", "t.pdf", "-"], cwd=folder).decode()


def test_latex_compiles_without_packages_and_stays_on_the_page(results, tmp_path):
    text = compiled("".join(result.render("latex") for result in results.values()), tmp_path)
    for result in results.values():
        assert_no_figure_is_lost(result, text)
    for shown in ("asc[[red]]", "asc[=A1]", "<b>", "50%", "U+65B0", "β"):
        assert shown in text


def test_the_comparison_of_networks_is_one_float_that_fits(tmp_path):
    latex = api.compare(GIVEWAY, models=["linear", "nn1-1"], folds=2, jobs=1).render(
        "latex", "models"
    )
    assert latex.count(r"\begin{table}") == 1
    assert "held-out" in compiled(latex, tmp_path)


def test_latex_takes_any_letter(tmp_path):
    letters = [*map(chr, range(0x500)), *"−≤…€‘’“”\u2028\ufeff😀"]
    rows = [["".join(letters[k : k + 12]), "1.0"] for k in range(0, len(letters), 12)]
    table = Table("t", "\\input{x} \\end{table} 新", ["[a]", "*"], rows, ["a---b %"])
    assert "a---b %" in compiled(markup.latex([table]), tmp_path)
