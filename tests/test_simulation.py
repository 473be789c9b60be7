import numpy as np
import pandas as pd
import pytest

from nnlogit_cli import api
from nnlogit_cli.example_data import coffee, fares, giveway
from tests.helpers import ROOT


@pytest.mark.parametrize("name", ["giveway", "commuter", "fares", "coffee"])
def test_simulate_makes_the_bundled_file_again(nnlogit, name):
    assert nnlogit("simulate", name).out == (ROOT / "data" / f"{name}_simulated.csv").read_text()


def test_the_give_way_truth_has_the_papers_shape():
    frame = pd.DataFrame(giveway(100_000, seed=2))
    gives = frame.choice == "give_way"
    assert gives.mean() == pytest.approx(0.24, abs=0.01)
    assert gives.groupby(pd.qcut(frame.headway, 5)).mean().is_monotonic_decreasing
    assert gives.groupby(pd.qcut(frame.acceleration, 5)).mean().argmax() == 2


def test_the_commuters_have_the_sizes_of_table_3():
    frame = pd.read_csv(ROOT / "data" / "commuter_simulated.csv")
    assert set(frame.groupby("case").size()) == {4}
    sizes = frame.groupby(["city", "sample"]).chosen.sum()
    assert (sizes["Sydney"].tolist(), sizes["Melbourne"].tolist()) == ([82, 329], [78, 312])


def test_the_fare_study_finds_the_true_best_fare():
    def best_factor(trips):
        factor = np.arange(1, 2, 0.002)[:, None]
        fare, trips = factor * trips.cost_bus.to_numpy(), trips.to_records()
        bus = np.exp(0.6 - 0.05 * trips.time_bus - 0.5 * fare)
        car = np.exp(-0.05 * trips.time_car - 0.5 * trips.cost_car) * trips.car_available
        share = bus / (bus + car + np.exp(-0.9 - 0.05 * trips.time_bike))
        return factor[((share * fare) @ trips.expansion).argmax(), 0]

    trips = pd.DataFrame(fares(10_000, seed=2))
    assert trips.expansion.sum() == 60_000
    found = api.scenario(ROOT / "configs" / "fares.yaml", trips, models=["linear"], jobs=1)
    assert found.optima.value[0] == pytest.approx(best_factor(trips), rel=0.08)
    bundled = best_factor(pd.read_csv(ROOT / "data" / "fares_simulated.csv"))
    assert f"best factor is {bundled:.2f}." in (ROOT / "docs" / "fare-study.md").read_text()


def test_the_choice_experiment_recovers_its_classes():
    spec, data = ROOT / "configs" / "coffee.yaml", pd.DataFrame(coffee(12_000, seed=2))
    fit = api.fit(spec, data, models=["classes-2"], jobs=1)
    found = pd.concat([fit.coefficients, fit.ratios]).set_index("name")
    truth = {"price[class 1]": -1.2, "price[class 2]": -0.5, "membership[age,class 2]": -0.04}
    truth |= {"wtp[organic,class 1]": 0.25, "wtp[organic,class 2]": 2}
    truth |= {"wtp[origin=Ethiopia,class 2]": 2.5, "wtp[asc[none],class 1]": -5.5}
    for name, value in truth.items():
        assert abs(found.estimate[name] - value) < 3 * found.se[name] < abs(value), name
