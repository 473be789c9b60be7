import pandas as pd
import pytest

from nnlogit_cli.simulation import giveway
from tests.helpers import ROOT


@pytest.mark.parametrize("name", ["giveway", "commuter"])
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
