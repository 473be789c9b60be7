"""Layouts in which a draft could be wrong and still run. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
import yaml

from nnlogit_cli.drafting.guessing import guess
from nnlogit_cli.reading.sources import read_table
from tests.drafting.test_drafting import MODES, assert_is_trips, drafted, long, read, reasons, wide
from tests.helpers import trips


def draft(frame, choice=None):
    return yaml.safe_load(drafted(frame, choice))


def experiment(pattern, products, attributes, alike=False):
    """Attribute k has values near 10 ** k, so a wrong split shows."""
    random = np.random.default_rng(products + attributes)
    columns = {"choice": random.integers(1, products + 1, 300)}
    for j in range(1, products + 1):
        for k in range(1, attributes + 1):
            columns[pattern.format(j=j, k=k)] = random.uniform(1, 2, 300) * 10 ** (k * (not alike))
    return pd.DataFrame(columns)


@pytest.mark.parametrize("pattern", ["alt{j}_farm{k}", "a{j}_x{k}", "x{k}_{j}", "q1_opt{j}_f{k}"])
@pytest.mark.parametrize(("products", "attributes"), [(2, 4), (3, 3), (4, 2)])
def test_a_name_with_two_numbers_is_split_on_the_alternative(pattern, products, attributes):
    frame = experiment(pattern, products, attributes)
    data = read(frame)[1]
    expected = [
        [frame[pattern.format(j=j, k=k)] for j in range(1, products + 1)]
        for k in range(1, attributes + 1)
    ]
    assert data.x == pytest.approx(np.array(expected))


def test_a_split_that_nothing_settles_is_a_question():
    frame = experiment("p{j}_x{k}", 3, 3, alike=True)
    assert "which number" in guess(read_table(frame, None)).doubts[0]


@pytest.mark.parametrize("code", [-1, -9, 99])
def test_a_frequent_code_for_no_answer_is_no_alternative(code):
    frame = wide("{stem}{mode}", [1, 2, 3, 4], "1234")
    frame = pd.concat([frame, frame[:150].assign(choice=code)])
    assert_is_trips(read(frame)[1])


def test_a_scale_keeps_its_negative_points():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"choice": random.integers(-2, 3, 200), "x": random.normal(size=200)})
    assert list(draft(frame)["alternatives"]) == [-2, -1, 0, 1, 2]


@pytest.mark.parametrize("pattern", ["{Stem}{mode}", "{mode}{Stem}"])
@pytest.mark.parametrize("codes", [(0, 1, 2), (2, 0, 1)])
def test_two_modes_with_columns_are_found_among_three_codes(pattern, codes):
    random = np.random.default_rng(1)
    time, cost = random.uniform(5, 60, (2, 2, 900))
    utility = np.vstack([-0.06 * time - 0.04 * cost, np.full(900, -3.5)])
    best = (utility + random.gumbel(size=(3, 900))).argmax(axis=0)
    frame = pd.DataFrame({"Choice": np.where(random.random(900) < 0.15, -1, np.take(codes, best))})
    for stem, values in {"Time": time, "Cost": cost}.items():
        for mode, own in zip(["PT", "Car"], values, strict=True):
            frame[pattern.format(Stem=stem, mode=mode)] = own
    spec = read(frame.assign(NbCar=random.poisson(1, 900), NbTV=random.poisson(1, 900)))[0]
    found = {name: option.code for name, option in spec.alternatives.items()}
    assert (found["pt"], found["car"], len(found)) == (str(codes[0]), str(codes[1]), 3)
    assert {"time", "cost"} <= set(spec.attributes)


def test_codes_in_another_order_than_the_columns_are_paired_by_what_deters():
    spec, data = read(wide(codes=[3, 1, 4, 2]))
    assert [spec.alternatives[mode].code for mode in MODES] == ["3", "1", "4", "2"]
    assert_is_trips(data)


@pytest.mark.parametrize("name", ["sys_RespNum", "ResponseId", "RID", "lfdn"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_respondent_is_found_by_the_values(name, shuffled):
    frame = wide().assign(**{name: 1000 + 7 * (np.arange(600) // 12)}, seq=np.arange(600) % 12)
    found = draft(frame.sample(frac=1, random_state=0) if shuffled else frame)
    assert (found["data"]["respondent"], list(found["characteristics"])) == (name, ["income"])


def test_zone_numbers_and_missing_codes_are_no_amounts():
    random = np.random.default_rng(2)
    frame = wide().assign(
        home=random.choice(random.integers(100, 999, 40), 600),
        age=np.where(random.random(600) < 0.1, -1, random.integers(18, 80, 600)),
    )
    assert "codes" in reasons(frame)["home"] and "no value" in reasons(frame)["age"]


def test_level_codes_become_categories_and_counts_stay_amounts():
    random = np.random.default_rng(3)
    frame = pd.DataFrame({"choice": random.integers(1, 3, 500)})
    for j in (1, 2):
        frame[f"fee{j}"], frame[f"transfers{j}"] = (
            random.integers(1, 5, 500),
            random.poisson(1, 500),
        )
    assert draft(frame)["attributes"] == {
        "fee": "category(fee{alt})",
        "transfers": "transfers{alt}",
    }


def test_nothing_is_collinear_with_itself():
    frame = long()
    frame["kind"] = frame["alt"].map({"a": "x", "b": "y", "c": "z", "d": "z"})
    assert reasons(frame)["kind"].endswith("with the constants")


def markets():
    random = np.random.default_rng(4)
    frame = pd.DataFrame({"area": np.repeat(np.arange(30), 4), "mode": MODES * 30})
    return frame.assign(fare=random.uniform(1, 5, 120), n=random.integers(0, 90, 120))


def test_a_tally_in_wide_data_is_a_count():
    frame = markets().rename(columns={"n": "anzahl"})
    fares = frame.pivot(index="area", columns="mode", values="fare").add_prefix("fare_")
    frame = frame.drop(columns="fare").join(fares, on="area")
    assert draft(frame)["data"]["count"] == "anzahl"


@pytest.mark.parametrize(("name", "choice"), [("n", None), ("anzahl", "anzahl")])
def test_counts_in_long_data_are_found_and_their_shares_left_out(name, choice):
    frame = markets()
    frame["part"] = (frame["n"] / frame.groupby("area")["n"].transform("sum")).round(3)
    found = draft(frame.rename(columns={"n": name}), choice)
    assert (found["data"]["counts"], found["attributes"]) == (name, {"fare": "fare"})


def test_ranks_are_no_alternatives():
    base = trips(200)
    order = np.random.default_rng(5).random((200, 4)).argsort(axis=1) + 1
    frame = pd.DataFrame(order, columns=[f"q.{mode}" for mode in "abcd"])
    frame = frame.join(base.filter(like="cost"))
    assert draft(frame)["data"]["ranks"] == {mode: f"q.{mode}" for mode in "abcd"}
    assert read(frame)[1].choice.tolist() == order.argmin(axis=1).tolist()
    rows = long().drop(columns=["chosen", "avail"])[:800].assign(rank=order.ravel())
    assert draft(rows)["data"]["ranks"] == "rank"


def test_task_numbers_that_start_again_give_a_case_of_two_columns():
    frame = long()
    assert draft(frame.assign(obs=frame["obs"] % 5))["data"]["case"] == ["obs", "person"]


def test_rows_with_no_label_get_no_alternatives_and_no_constants():
    found = draft(long().drop(columns="alt"))
    assert "alternatives" not in found and "alternative" not in found["data"]
    assert (found["data"]["keep"], list(found["attributes"])) == ("avail", ["time", "cost"])


def test_five_hundred_zones_are_drafted():
    random = np.random.default_rng(6)
    distance = random.uniform(1, 30, (300, 500))
    chosen = (random.gumbel(size=distance.shape) - 0.2 * distance).argmax(axis=1)
    frame = pd.DataFrame(distance, columns=[f"dist_{zone + 1}" for zone in range(500)])
    found = draft(frame.assign(choice=chosen + 1))
    assert (len(found["alternatives"]), found["attributes"]) == (500, {"dist": "dist_{alt}"})
    trip, zone = np.indices(distance.shape).reshape(2, -1)
    rows = pd.DataFrame({"trip": trip, "zone": zone, "dist": distance.ravel()})
    found = draft(rows.assign(chosen=zone == chosen[trip]))
    assert (found["data"]["alternative"], found["attributes"]) == ("zone", {"dist": "dist"})
    assert found["models"]["linear"]["constants"] is False


def test_a_gap_does_not_hide_the_respondent_and_an_error_cell_does_not_stop_a_draft():
    people = np.where(np.arange(600) == 7, np.nan, np.arange(600) // 6)
    frame = wide().assign(RID=people, rooms=["#DIV/0!", *map(str, np.arange(599) % 4)])
    assert draft(frame)["data"]["respondent"] == "RID"


def test_a_few_far_values_are_counted_by_row_as_check_counts_them():
    frame = wide()
    frame.loc[:4, "income"] = [1e6, 2e6, 3e6, 4e6, 5e6]
    assert "far from the rest" in reasons(frame)["income"]
    assert len(read(frame)[1]) == 600


def test_blanks_are_counted_over_all_alternatives():
    frame = long().drop(columns="avail")
    frame.loc[:3, "time"] = np.nan
    assert "no value in 4 rows" in reasons(frame)["time"]


def test_a_code_for_no_answer_among_words_is_no_alternative():
    frame = wide()
    assert_is_trips(read(pd.concat([frame, frame[:20].assign(choice="-1")]))[1])
