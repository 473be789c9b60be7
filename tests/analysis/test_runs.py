import numpy as np
import pytest

from nnlogit_cli.analysis.comparison.hidden_panels import hidden_panel_runs
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.spec.load import build_spec
from tests.helpers import swissmetro, trips, trips_spec


def runs(frame, data=None, **keys):
    return hidden_panel_runs(read_dataset(build_spec(trips_spec(data, **keys)), ReadOptions(frame)))


@pytest.mark.parametrize("cases", [300, 12_000])
@pytest.mark.parametrize("repeats", [2, 3, 10])
def test_people_are_found_by_their_characteristics(repeats, cases):
    frame = trips(cases, repeats=repeats)
    assert (runs(frame) == frame.person).all()
    uneven = frame.sample(frac=0.85, random_state=0).sort_index()
    mixed = {"income": "income", "weather": "time_a"}
    assert (runs(uneven, characteristics=mixed) == uneven.person.rank(method="dense") - 1).all()


def test_people_are_found_by_tasks_built_round_their_own_trip():
    frame = trips(800, repeats=8)
    for mode in "abcd":
        frame[f"time_{mode}"] *= np.exp(1.5 * frame.income)
    assert (runs(frame, characteristics={}) == frame.person).all()


def test_swissmetro_without_its_ids():
    spec = swissmetro(linear={"utility": "linear"})
    people = read_dataset(build_spec(spec), ReadOptions()).data.units()
    del spec["data"]["respondent"]
    assert (hidden_panel_runs(read_dataset(build_spec(spec), ReadOptions())) == people).all()


@pytest.mark.parametrize("order", [[], ["age"], ["sex", "age"], ["mode"], ["time_a"]])
def test_independent_cases_have_none_however_the_file_is_sorted(order):
    frame = trips(1000).assign(age=lambda f: (10 * f.income).round(), sex=lambda f: f.person % 2)
    frame = frame.sample(frac=1, random_state=0).sort_values(order)
    assert runs(frame, characteristics={"age": "age", "sex": "sex"}) is None


def test_named_respondents_are_not_guessed():
    assert runs(trips(300, repeats=3), {"respondent": "person"}) is None


def test_counts_written_out_are_not_one_person():
    frame = trips(200)
    assert runs(frame.loc[frame.index.repeat(4)]) is None
    same_task = frame.loc[frame.index.repeat(4)].assign(mode=np.tile(list("abab"), 200))
    assert runs(same_task).max() == 199
