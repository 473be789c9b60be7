import subprocess
import sys

import matplotlib
import pytest
from matplotlib.text import Text

from nnlogit_cli import api
from nnlogit_cli.report.figures.canvas import Chart, image, with_file_names
from tests.helpers import TRAVELMODE, trips, trips_spec
from tests.report import awkward

QUICK = {"chains": 3, "steps": 30}


def texts(figure):
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def test_every_kind_of_model_has_its_figures():
    models = {
        "linear": {"utility": "linear"},
        "mixed": {"utility": "linear", "random": {"time": "normal"}, "draws": 20},
        "net": {"utility": "nn2", "nodes": 1, "annealing": QUICK},
        "ann": {"utility": "ann", "nodes": 2, "epochs": 8},
    }
    spec = trips_spec({"respondent": "person"}, models=models)
    result = api.compare(spec, trips(400, repeats=4), folds=2, jobs=1)
    figures = result.figures(["time"])
    assert list(figures) == [
        *("shares", "responses", "utility", "tastes-mixed", "network-linear", "network-net"),
        *("held-out", "calibration", "annealing", "epochs"),
    ]
    records = result.record["models"]
    assert list(figures["epochs"].axes[0].lines[0].get_ydata()) == pytest.approx(
        records[3]["error_by_epoch"]["training"]
    )
    spans = [tuple(line.get_xdata()) for line in figures["held-out"].axes[0].lines]
    worst = max((m["held_out"]["person_difference"] for m in records), key=lambda d: d["estimate"])
    assert (worst["low"], worst["high"]) in spans


def test_the_linear_diagram_has_the_published_coefficients():
    figure = api.fit(TRAVELMODE, models=["linear"]).figures()["network-linear"]
    assert {"+5.207", "−0.01550", "−0.09612"} <= {t.get_text().strip() for t in texts(figure)}


def test_names_are_text_and_stay_inside_whatever_the_users_style():
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        figures = api.compare(*awkward.named(), folds=2).figures()
        assert matplotlib.rcParams["font.size"] == 30
    for name, figure in figures.items():
        image(figure, "png", [])  # `$\frac{$` would stop mathtext
        figure.draw_without_rendering()
        labels = [*figure.texts, *figure.legends, *(t for a in figure.axes for t in a.texts)]
        for box in (label.get_window_extent() for label in labels):
            assert -1 <= box.x0 < box.x1 <= figure.bbox.x1 + 1, name
    assert "asc[$x$]" in [text.get_text() for text in texts(figures["network-frac"])]


def test_many_inputs_are_cut_to_the_strongest():
    spec, data = awkward.study(["a", "b"], [f"v{k}" for k in range(30)], cases=800)
    figures = api.fit(spec, data).figures()
    names = {t.get_text() for t in texts(figures["network-linear"]) if t.get_text()[0] in "va"}
    assert len(names) == 16
    assert {"v0", "v29"} <= names
    assert [a.get_xlabel() for a in figures["shares"].axes][:2] == ["x0[b]", "x29[b]"]
    assert len(figures["shares"].axes) == 6


def test_file_names_are_safe_and_distinct():
    names = ["network-../A b", "network-a/b", "network-新", "network-幹", "network-é" + "x" * 300]
    made = with_file_names(Chart(name, "", "", "", print) for name in names)
    assert [chart.name[:14] for chart in made] == [
        *("network-a-b", "network-a-b-2", "network", "network-2", "network-exxxxx")
    ]
    assert len(made[-1].name) == 60


def test_a_letter_with_no_font_gives_one_note():
    figure = Chart("", "", "\U00013000\U00013001\U0010fffd", "", lambda figure: None).figure(None)
    image(figure, "png", notes := [])
    assert len(notes) == 1


def test_matplotlib_comes_only_with_figures_and_pyplot_never():
    code = (
        f"import sys; from nnlogit_cli import api; result = api.fit({str(TRAVELMODE)!r}, jobs=1);"
        "assert 'matplotlib' not in sys.modules; result.figures();"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
