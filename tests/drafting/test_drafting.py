import re

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.drafting.guessing import guess
from nnlogit_cli.drafting.writing import as_yaml, scalar
from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.sources import read_table
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.yaml_lines import parse
from tests.helpers import trips

MODES = ["car", "bus", "rail", "tram"]


def drafted(frame, choice=None):
    return as_yaml(guess(read_table(frame, None), choice), "trips", "trips.csv")


def read(frame, choice=None):
    """The draft as the product loads it, and the arrays that it then makes of the frame."""
    spec = build_spec(*parse(drafted(frame, choice), "draft"))
    return spec, read_dataset(spec, ReadOptions(source=frame)).data


def wide(pattern="{stem}_{mode}", codes=MODES, labels=MODES, choice="choice"):
    base = trips(600)
    columns = {choice: base["mode"].map(dict(zip("abcd", codes, strict=True)))}
    for stem in ("time", "cost"):
        for old, new in zip("abcd", labels, strict=True):
            columns[pattern.format(stem=stem, mode=new, Mode=new.title())] = base[f"{stem}_{old}"]
    return pd.DataFrame(columns | {"income": base["income"]})


def long():
    base = trips(300, repeats=5).rename_axis("obs").reset_index()
    frame = pd.wide_to_long(base, ["time", "cost"], "obs", "alt", sep="_", suffix="[a-d]")
    frame = frame.reset_index().sort_values(["obs", "alt"], ignore_index=True)
    frame["chosen"] = (frame.pop("mode") == frame["alt"]).astype(int)
    frame["avail"] = frame.pop("has_d") | (frame["alt"] != "d")
    return frame.astype({"avail": int})


def assert_is_trips(data):
    """Whatever the alternatives are called, the chosen one has the time that was simulated."""
    base = trips(600)
    expected = [base[f"time_{mode}"][row] for row, mode in enumerate(base["mode"])]
    assert data.x.shape == (2, 4, 600)
    assert data.x[0, data.choice, np.arange(600)] == pytest.approx(expected)
    assert data.z.tolist() == [base["income"].tolist()]


def reasons(frame):
    return dict(re.findall(r"# +(\w+): .*# left out: (.*)", drafted(frame)))


@pytest.mark.parametrize(
    "pattern",
    [
        "{stem}.{mode}",
        "{mode}_{stem}",
        "{stem}{Mode}",
        "{stem}{mode}",
        "{stem} ({mode}) [#]",
        "{stem}:\n'{mode}', \"é\"",
        "{stem}_{mode}_2020",
    ],
)
def test_wide_columns_are_matched_to_text_choices(pattern):
    assert_is_trips(read(wide(pattern))[1])


@pytest.mark.parametrize(
    ("pattern", "codes", "labels"),
    [
        ("{stem}{mode}", [1, 2, 3, 4], "1234"),
        ("{stem}{mode}", [0, 1, 2, 3], "1234"),
        ("{stem}{mode}", ["choice1", "choice2", "choice3", "choice4"], "1234"),
        ("{mode}_{stem}", [1, 2, 3, 4], MODES),
        (
            "{stem}_{mode}",
            ["Car", "Park & ride", "no", "Car pool"],
            ["car", "park_ride", "no", "carpool"],
        ),
        (
            "{stem}_{mode}",
            ["drive", "walk", "bike", "pt"],
            ["driving", "walking", "cycle", "transit"],
        ),
    ],
)
def test_codes_are_paired_with_columns(pattern, codes, labels):
    assert_is_trips(read(wide(pattern, codes, labels))[1])


def test_a_pairing_by_order_is_flagged():
    assert "CHECK" in drafted(wide(codes=[1, 2, 3, 4]))
    assert "CHECK" not in drafted(wide())


def test_availability_corrects_a_pairing_by_order():
    frame = wide(codes=[2, 3, 4, 1]).assign(av_tram=trips(600)["has_d"])
    spec, data = read(frame)
    assert spec.alternatives["tram"].code == "1"
    assert spec.alternatives["tram"].available == "av_tram"
    assert_is_trips(data)


@pytest.mark.parametrize("car", [0, 1])
def test_two_codes_are_paired_so_that_time_and_cost_deter(car):
    frame = wide().query("choice in ['car', 'bus']").filter(regex="choice|car|bus")
    frame = frame.assign(choice=np.where(frame["choice"] == "car", car, 1 - car))
    assert read(frame)[0].alternatives["car"].code == str(car)


def test_the_choice_is_found_by_its_values():
    assert read(wide(choice="verkehrsmittel"))[0].data.choice == "verkehrsmittel"


def test_blank_attributes_mean_unavailable():
    frame, offered = wide(), trips(600)["has_d"] == 1
    frame.loc[~offered, ["time_tram", "cost_tram"]] = -999
    spec, data = read(frame)
    assert data.available[list(spec.alternatives).index("tram")].tolist() == offered.tolist()
    assert_is_trips(data)


def test_rows_without_a_possible_choice_are_left_out_by_a_stated_rule():
    frame = wide("{stem}{mode}", [1.0, 2, 3, 4], "1234").assign(av4=trips(600)["has_d"])
    frame.loc[frame.index[frame["choice"] == 4][0], "av4"] = 0
    frame.loc[frame.index[frame["choice"] == 1][:3], "choice"] = [99, 99, np.nan]
    spec, data = read(frame)
    assert list(spec.alternatives) == ["1", "2", "3", "4"]
    assert len(data) == 596


@pytest.mark.parametrize("shuffled", [False, True])
def test_long_roles(shuffled):
    frame = long().sample(frac=1, random_state=0) if shuffled else long()
    spec, data = read(frame)
    roles = spec.data
    assert (roles.case, roles.alternative, roles.respondent) == ("obs", "alt", "person")
    assert (set(spec.attributes), set(spec.characteristics)) == ({"time", "cost"}, {"income"})
    assert data.available.sum() == frame["avail"].sum()


def test_long_roles_are_found_without_telling_names():
    frame = long().drop(columns=["avail", "person"])
    frame.insert(0, "is_a", (frame["alt"] == "a").astype(int))
    roles = read(frame.rename(columns={"obs": "k", "alt": "m", "chosen": "w"}))[0].data
    assert (roles.layout, roles.choice, roles.case, roles.alternative) == ("long", "w", "k", "m")


def test_an_alternative_that_nobody_chose_is_left_out():
    frame = long()
    frame = frame[~frame["obs"].isin(frame.query("alt == 'c' and chosen == 1")["obs"])]
    assert read(frame)[1].alternatives == ("a", "b", "d")
    assert "nobody chose" in reasons(wide().query("choice != 'bus'"))["time_bus"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: f.assign(chosen=2 - f["chosen"]), "holds 1 and 2"),
        (lambda f: f.assign(chosen=f["alt"][f["chosen"] == 1].repeat(4).values), "repeats"),
    ],
)
def test_long_data_that_no_spec_describes_are_not_taken_for_wide(change, cause):
    with pytest.raises(InputError, match=cause):
        drafted(change(long()))


def test_long_data_without_case_ids_raise_a_doubt():
    [doubt] = guess(read_table(long().drop(columns="obs"), None)).doubts
    assert "case ids" in doubt


def test_a_stray_mark_is_reported_and_does_not_make_long_data_wide():
    frame = long().astype({"chosen": str})
    frame.loc[7, "chosen"] = "?"
    with pytest.raises(InputError, match="chosen is not 1 or 0"):
        read(frame)


def test_each_unfit_variable_is_left_out_with_its_reason():
    frame, noise = wide(), np.random.default_rng(1).normal(size=600)
    unfit = {
        "wave": (1, "constant"),
        "income_cents": (100 * frame["income"], "collinear, or nearly, with income"),
        "height": (np.where(noise > 2, np.nan, noise), "not missing(height)"),
        "pace": (np.where(noise > 1, np.inf, noise), "inf"),
        "serial": (np.arange(600), "an id"),
        "tickets": ((frame["choice"] == "bus") * 1, "settle whether bus"),
        "spent": ([row[f"cost_{row['choice']}"] for _, row in frame.iterrows()], "choice away"),
        "remarks": ([f"note {x}" for x in noise], "text"),
        "region": (np.arange(600) % 5, "codes"),
        "age": (np.where(noise > 2, 999, 40 + noise), "999"),
    }
    frame = frame.assign(**{name: values for name, (values, _) in unfit.items()})
    found = reasons(frame)
    assert found.keys() == unfit.keys()
    assert {name for name, (_, cause) in unfit.items() if cause not in found[name]} == set()
    assert_is_trips(read(frame)[1])


def test_unfit_attributes_are_left_out():
    frame = long()
    frame = frame.assign(both=frame["time"] + frame["cost"], rank=2 - frame["chosen"])
    found = reasons(frame.assign(is_b=(frame["alt"] == "b") * 1))
    assert "time and cost" in found["both"] or "cost and time" in found["both"]
    assert "choice away" in found["rank"]
    assert "constants" in found["is_b"]


def test_binary_choice_with_characteristics_only():
    x = np.random.default_rng(0).normal(size=(3, 200))
    frame = pd.DataFrame({"x1": x[0], "x2": x[1], "stopped": np.where(x[0] > x[2], "yes", "no")})
    spec, data = read(frame)
    assert (list(spec.characteristics), spec.attributes) == (["x1", "x2"], {})
    assert data.choice.tolist() == (x[0] > x[2]).tolist()
    assert re.search("choice: stopped .*CHECK", drafted(frame))


def test_an_unclear_choice_is_asked_for():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(99, 2)), columns=["p", "q"])
    with pytest.raises(InputError, match=r"could be p and q\. Name it with --choice"):
        drafted(frame)
    assert read(frame, "Q")[0].data.choice == "q"


def test_every_suggestion_loads_once_uncommented():
    frame = long().assign(wave=1, weight=2.0)
    text = re.sub(r"(?m)^( *)# (?= *\w+:( |$))", r"\1", drafted(frame))
    spec = build_spec(*parse(text, "draft"))
    assert spec.signs == {"time": "negative", "cost": "negative"}
    assert (spec.ratios["value_of_time"].per, spec.data.weight) == ("cost", "weight")
    assert set(spec.models) == {"linear", "nn1", "monotone", "nested", "mixed"}


@given(
    st.text(st.characters(exclude_categories=["Cs"]), min_size=1)
    | st.sampled_from(["no", "01", "1e3", "null", "2020-13-45"])
)
def test_any_text_survives_yaml(text):
    assert str(yaml.safe_load(f"k: [{scalar(text)}]")["k"][0]) == text


@given(st.lists(st.text("ab1 _.#:`{}\n\"'é\u2028-", max_size=6), min_size=3, max_size=3))
def test_any_column_names_give_a_spec_that_reads_the_file(names):
    values = np.random.default_rng(0).normal(size=(100, 3))
    frame = pd.DataFrame(values, columns=names).assign(choice=["go", "stop"] * 50)
    assert read(frame)[1].choice.tolist() == [0, 1] * 50
