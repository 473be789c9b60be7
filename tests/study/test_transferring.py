import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from tests.analysis.by_hand import chosen, estimates, softmax, utilities
from tests.helpers import trips, trips_spec


def cities():
    return trips(600, repeats=3).assign(city=lambda f: np.where(f.person < 50, "east", "west"))


def test_each_cell_is_a_fit_on_one_set_of_rows_scored_on_another():
    frame = cities()
    held, spec = frame.person % 5 == 0, trips_spec(split={"test": "person % 5 == 0"})
    sets = {"east": frame.city == "east", "west": frame.city == "west", "pooled": True}
    found = api.transfer(spec, frame, by="city").transfers.set_index(["trained_on", "tested_on"])
    assert len(found) == 12
    for source, trained in sets.items():
        b = estimates(api.fit(trips_spec(), frame[trained & ~held]))
        targets = {"self": trained & ~held} | {name: rows & held for name, rows in sets.items()}
        for target, mask in targets.items():
            rows, cell = frame[mask], found.loc[source, target]
            p = softmax(utilities(b, rows))
            assert cell.n == len(rows)
            assert cell.log_loss == approx(-np.log(p[np.arange(len(rows)), chosen(rows)]).mean())
            assert cell["share_error[a]"] == approx(
                p[:, 0].mean() - (rows["mode"] == "a").mean(), abs=1e-8
            )


def test_a_fifth_of_each_segment_is_held_out_and_the_pool_has_the_same():
    found = api.transfer(trips_spec({"respondent": "person"}), cities(), by="city").transfers
    east = found[found.trained_on == "east"].set_index("tested_on")
    assert east.n.to_dict() == {"self": 120, "east": 30, "west": 90, "pooled": 120}
    assert east.log_loss["pooled"] == approx(
        (east.log_loss["east"] + 3 * east.log_loss["west"]) / 4
    )


def test_fit_by_segment_equals_a_fit_to_each():
    frame = cities()
    found = api.fit(trips_spec(), frame, by="city", folds=3).models.set_index("segment")
    for segment, rows in (("east", frame[frame.city == "east"]), ("pooled", frame)):
        alone = api.fit(trips_spec(), rows).models.iloc[0]
        assert found.log_likelihood[segment] == approx(alone.log_likelihood)
        assert found.held_out_n[segment] == len(rows)


def test_a_segment_without_an_estimate_leaves_the_others():
    frame = cities()
    frame.loc[(frame.city == "east") & (frame["mode"] == "c"), "mode"] = "a"
    with pytest.warns(UserWarning, match="In segment east: .* c is never chosen"):
        found = api.transfer(trips_spec(), frame, by="city").transfers
    assert set(found.trained_on) == {"west", "pooled"}


@pytest.mark.parametrize(
    ("split", "by", "words"),
    [
        ({}, None, "needs `by`"),
        ({}, "person >= 0", "one value"),
        ({}, "person", "past the limit"),
        ({}, "town", "no column town"),
        ({"test": "person < 50"}, "city", "east has no training cases"),
    ],
)
def test_bad_segments(split, by, words):
    with pytest.raises(api.InputError, match=words):
        api.transfer(trips_spec(split=split), cities(), by=by)
