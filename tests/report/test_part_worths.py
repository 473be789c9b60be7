from types import SimpleNamespace

from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.report.figures import part_worths
from tests.helpers import trips, trips_spec


def test_the_report_draws_each_attributes_part_worths():
    fit = api.fit(trips_spec(wtp=True), trips())
    numbers = SimpleNamespace(models=["linear"])
    [chart] = part_worths.charts(fit.fitted.result, numbers)
    panels = chart.figure(None).axes
    assert [panel.get_xlabel() for panel in panels] == ["time", "cost"]
    b = fit.coefficients.set_index("name").estimate
    for panel in panels:
        x, y = panel.lines[1].get_data()
        assert y == approx(b[panel.get_xlabel()] * (x - x[0]))
