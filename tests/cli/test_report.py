import hashlib
import html
import json
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml

from nnlogit_cli import api
from nnlogit_cli.report.output import tables
from nnlogit_cli.study import study
from tests.helpers import ROOT, TRAVELMODE, trips, trips_spec
from tests.report import awkward

QUICK = "--variables", "time", "--folds", 2, "-j", 1


def page(path="report.html"):
    return Path(path).read_text(encoding="utf-8")


def block(name):
    return html.unescape(re.search(f'(?s)<pre id="{name}">(.*?)</pre>', page())[1])


@pytest.fixture
def spec(nnlogit):
    trips(200).assign(city=["x", "y"] * 100).to_csv("trips.csv", index=False)

    def write(**keys):
        keys = trips_spec({"path": "trips.csv"}, **keys)
        Path("trips.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
        return "trips.yaml"

    return write


def section(name):
    """As text, with a bar after each cell."""
    found = re.search(f'(?s)<section id="{name}".*?</section>', page())[0]
    return html.unescape(re.sub("<.*?>", "", re.sub("</t[hd]>", "|", found)))


def drawn():
    return set(re.findall(r'<figure data-name="(.*?)"', page()))


def test_the_page_gives_the_answer_then_the_evidence_then_the_commands_tables(nnlogit):
    nnlogit("report", TRAVELMODE, "-j", 1, "--figures", "figures")
    text = html.unescape(page())
    order = ["question", "data", "verdict", "answers", "model", "forecasts", "evidence", "detail"]
    assert re.findall('<section id="(.*?)"', text) == order
    assert "air|210|58|27.6%|" in section("data")
    assert "cost|-0.01550|" in section("model")  # Greene's
    assert "gc of air becomes gc * 1.2" in section("forecasts")
    assert "nested" not in section("model") + section("forecasts")
    assert "ttme|car|" not in section("model")  # it is 0 in every case
    assert "prediction success" not in re.sub("(?s)<details.*?</details>", "", text)
    for command in ("compare", "fit", "elasticities", "scenario"):
        for table in tables(getattr(api, command)(TRAVELMODE, jobs=1).typed)[1:]:
            for row in table.rows if table.name != "models" or command == "compare" else ():
                cells = "".join(f"<td>{cell}</td>" for cell in row[table.keys :])
                is_nil = command == "elasticities" and not re.search("[1-9]", cells)
                assert (cells in text) != is_nil
    assert drawn() == {"answers", "held-out", "calibration", "shares", "responses"}
    files = {path.stem: path.read_bytes() for path in Path("figures").iterdir()}
    assert set(files) > drawn()
    assert len(files) == 9
    assert all(content.startswith(b"\x89PNG") for content in files.values())
    assert shlex.split(block("command"))[:3] == ["nnlogit", "report", str(TRAVELMODE)]
    assert "<script" not in page()
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:src|href)="(.*?)"', text))


def test_observed_shares_are_given_under_each_weight(folder):
    data = trips(200).assign(w=lambda d: 1 + d.has_d, many=lambda d: 10 * (d.income > 0))
    api.report(trips_spec({"weight": "w", "forecast_weight": "many"}), data, folds=0)
    b = data["mode"] == "b"
    shares = (f"{weight[b].sum() / weight.sum():.1%}|" for weight in (b | True, data.w, data.many))
    assert f"b|200|{b.sum()}|{''.join(shares)}" in section("data")


def test_a_network_is_shown_by_what_it_does_with_a_plain_logit_that_runs(nnlogit):
    nnlogit("init", "--example", "giveway")
    nnlogit("report", "-m", "linear,nn1-2", "--folds", 2, "-j", 1)
    assert "Response of give_way" in section("model")
    assert "nn1-2: weights" in section("detail")
    assert {name for name in drawn() if "network" in name} == {"network-nn1-2"}
    [entry] = re.findall("(?s)<pre>(.*?)</pre>", page())
    spec = yaml.safe_load(Path("nnlogit.yaml").read_text())
    spec["models"] = {"linear": {"utility": "linear"}} | yaml.safe_load(html.unescape(entry))
    linear, written = api.fit(spec, jobs=1).models.log_likelihood
    assert f"|{written - linear:+.1f}|" in section("advice")


def test_where_no_model_is_trusted_nothing_is_forecast_up_front(nnlogit, spec):
    name = spec(signs={"time": "positive"}, scenarios={"no_c": {"remove": ["c"]}})
    nnlogit("report", name, *QUICK)
    assert "No model can be trusted" in section("verdict")
    assert not re.search('id="(model|forecasts)"', page())
    assert "Scenario no_c" in section("detail")


def test_a_model_that_is_better_for_shares_forecasts_beside_the_best(folder):
    def utility(time, cost, income, person):  # a lasting taste for c, and much to gain from cost
        return -time - 2 * cost + np.array([[0], [0], [8], [0]]) * income

    models = {
        "mixed": {"utility": "linear", "use": ["time"], "random": {"asc[c]": "normal"}, "draws": 8},
        "plain": {"utility": "linear", "use": ["time", "cost"]},
    }
    spec = trips_spec({"respondent": "person"}, models=models, scenarios={"s": {"remove": ["b"]}})
    api.report(spec, trips(1200, repeats=12, utility=utility), folds=2, jobs=1, variables=["time"])
    assert "forecasting shares, plain is clearly better" in section("verdict")
    assert "a|mixed|" in section("forecasts")
    assert "a|plain|" in section("forecasts")


def test_many_constants_do_not_bury_the_other_coefficients(folder):
    api.report(*awkward.study([f"z{k}" for k in range(35)], ["time"], cases=200), folds=0)
    assert "time|" in section("model")
    assert "asc[z1]" not in section("model")
    assert "asc[z1]|" in section("detail")


def test_what_it_says_makes_the_same_page_again(nnlogit, spec, tmp_path):
    nnlogit("report", spec(), "--seed", 7, "--likeliest", *QUICK)
    first, command = page(), shlex.split(block("command"))
    assert hashlib.sha256(Path("trips.csv").read_bytes()).hexdigest() in first
    assert str(tmp_path) not in first
    Path("trips.yaml").write_text(block("spec"))
    Path("report.html").unlink()
    nnlogit(*command[1:])
    assert page() == first


def test_each_model_is_fitted_once_to_any_rows_even_from_standard_input(nnlogit, spec, monkeypatch):
    fitted, fit_all = Counter(), study.fit_all

    def counting(data, tasks, options):
        fitted.update((t.request.name, t.rows.tobytes(), t.resample) for t in tasks.values())
        return fit_all(data, tasks, options)

    monkeypatch.setattr(study, "fit_all", counting)
    name = spec(
        split={"test": "person >= 150"},
        scenarios={"no_c": {"remove": ["c"]}},
        ratios={"value": {"of": "time", "per": "cost"}},
    )
    options = "--data", "-", "--by", "city", "--bootstrap", 2, "--variables", "time", "-j", 1
    nnlogit("report", name, *options, stdin=Path("trips.csv").read_text())
    assert list(fitted.values()) == [1] * 6  # the pool, its flexible logit, 2 draws and 2 cities
    assert all(f'id="{part}"' in page() for part in ("elasticities", "forecasts", "transfer"))


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_a_saved_fit_gives_the_report_without_its_paths(nnlogit, spec, tmp_path, kind, start):
    Path("fits").mkdir()
    nnlogit("fit", spec(), "--data", tmp_path / "trips.csv", "--save", "fits/fit.json")
    nnlogit("report", "fits/fit.json", *QUICK, "--figures", "out", "--image-format", kind)
    assert yaml.safe_load(block("spec"))["data"]["path"] == "trips.csv"
    assert json.loads(Path("fits/fit.json").read_text())["data"]["source_hash"] in page()
    assert Path(f"out/shares.{kind}").read_bytes().startswith(start)


@pytest.mark.parametrize("models", ["twice,linear", "twice"])
def test_a_model_with_no_estimate_is_shown_as_such(nnlogit, spec, models):
    name = spec(
        attributes={"time": "time_{alt}", "hours": "time_{alt} / 60"},
        scenarios={"no_c": {"remove": ["c"]}},
        models={"twice": {"utility": "linear"}, "linear": {"utility": "linear", "use": ["time"]}},
    )
    run = nnlogit("report", name, "-m", models, *QUICK, status=3)
    assert "hours" in run.err
    assert "hours" in page().split('id="problems"')[1].split("</section>")[0]
    assert "No estimate, or not converged: twice." in page()
    assert ("<img" in page()) == ("linear" in models)


def test_constants_alone_have_a_report(nnlogit, spec):
    nnlogit("report", spec(attributes={}, characteristics={}), "--folds", 0)
    assert "Calibration on training cases" in page()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "trips.csv"], "is an input"),
        (["-o", "trips.yaml"], "is an input"),
        (["-o", "none/report.html"], "no folder"),
        (["--figures", "trips.csv"], "is a file"),
        (["--figures", "none/deeper"], "is not a folder"),
        (["--image-format", "svg"], "Add --figures"),
        (["--variables", "incom"], "Did you mean income?"),
        (["--alternative", "e"], "no alternative e"),
        (["--by", "town"], "no column town"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(nnlogit, spec, options, message):
    name = spec()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in nnlogit("report", name, *options, status=2).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_figure_is_not_written_over_an_input(nnlogit, spec):
    Path(spec()).rename("shares.svg")
    options = "--figures", ".", "--image-format", "svg"
    assert "is an input" in nnlogit("report", "shares.svg", *QUICK, *options, status=2).err
    assert "trips.csv" in page("shares.svg")
    assert not Path("report.html").exists()


def test_the_bundled_example_is_called_simulated_and_its_place_is_not_told(nnlogit):
    nnlogit("report", "-m", "linear", "--variables", "headway")
    assert "(simulated data)</h1>" in page()
    assert str(ROOT) not in page()


def test_a_column_with_one_value_has_no_curve(nnlogit):
    run = nnlogit("fit", TRAVELMODE, "--variables", "ttme", "--alternative", "car", status=2)
    assert "ttme[car] has one value" in run.err


# The page allows no script, so a frame of each width holds it and is measured from outside.
_MEASURE = """<!DOCTYPE html><body>
<iframe src="report.html" width="360"></iframe><iframe src="report.html" width="1200"></iframe>
<script>onload = () => { document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.querySelector("h1").textContent,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: [...page.images].map(image => image.naturalWidth > 0),
    injected: page.querySelectorAll("script, b, i, u").length,
    verdict: page.querySelector("#verdict").offsetTop < page.querySelector("#model").offsetTop,
    folded: !page.querySelector("#success table").checkVisibility(),
  }))) }</script>"""


def browse(page, flag):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("needs chromium on PATH")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [browser, *(f"--{flag}" for flag in flags.split()), flag]
    command += [f"--user-data-dir={page.parent / 'profile'}", page.as_uri()]
    return subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()


@pytest.fixture(scope="module")
def awkward_page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    result = api.report(*awkward.named(), path=path, folds=2, jobs=1)
    assert result.record["verdict"]["best"] in awkward.MODELS
    return path


def test_it_renders_in_a_browser_wide_and_narrow(awkward_page):
    (measure := awkward_page.with_name("measure.html")).write_text(_MEASURE)
    shown = browse(measure, "--dump-dom")
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", shown, re.S)[1]))
    sound = {"overflow": 0, "images": [True] * 5, "injected": 0, "verdict": True, "folded": True}
    assert found == [{"title": awkward.named()[0]["title"]} | sound] * 2


def test_the_folds_are_open_in_print(awkward_page):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on PATH")
    browse(awkward_page, f"--print-to-pdf={(pdf := awkward_page.with_suffix('.pdf'))}")
    printed = subprocess.run(["pdftotext", pdf, "-"], capture_output=True, check=True).stdout
    assert b"success index" in printed
    assert b"Hash of the cases" in printed
