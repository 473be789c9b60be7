"""`simulate` on a fit: the truth is recovered, and the same spec reads what is written."""

import io

import numpy as np
import pandas as pd
import pytest
import yaml

from nnlogit_cli import api
from tests.data import destinations
from tests.helpers import TRAVELMODE, trips, trips_spec

LINEAR = {"utility": "linear"}
TRUTH = {"time": -1.0, "cost": -0.5}


def assert_recovered(spec, data, cases=None, seed=3):
    """Fit the spec, draw from that fit, and find its estimates again. Return what was drawn."""
    truth = api.fit(spec, data, jobs=1)
    drawn = api.simulate(truth, cases, seed=seed)
    found = api.fit(spec, drawn, jobs=1).coefficients
    assert found.name.tolist() == truth.coefficients.name.tolist()
    assert ((found.estimate - truth.coefficients.estimate).abs() <= 3.5 * found.se.fillna(0)).all()
    return drawn


def long(wide):
    rows = pd.wide_to_long(wide.reset_index(), ["time", "cost"], "index", "alt", "_", "[a-d]")
    rows = rows.reset_index().query("alt != 'd' or has_d == 1")
    rows["took"] = (rows.alt == rows.pop("mode")).astype(int)
    return rows.sample(frac=1, random_state=0)


def long_spec(**data):
    columns = {"layout": "long", "case": "index", "alternative": "alt", "choice": "took"} | data
    return {"data": columns, "attributes": {"time": "time", "cost": "cost"}}


def with_tastes(spread):
    def utility(time, cost, income, person):
        return -(1 + spread(np.random.default_rng(5), len(person))[person]) * time - 0.5 * cost

    return trips(1600, repeats=8, utility=utility)


@pytest.mark.parametrize("keys", [{}, {"nests": {"ab": ["a", "b"]}, "fixed": {"lambda[ab]": 0.3}}])
def test_new_cases_with_no_choices_give_back_the_coefficients(keys):
    cases = trips(20_000, seed=1).drop(columns="mode")
    drawn = assert_recovered(trips_spec(models={"m": LINEAR | keys}), trips(), cases)
    assert drawn.drop(columns="mode").equals(cases)
    assert "d" not in set(drawn["mode"][drawn.has_d == 0])


def test_a_respondent_keeps_one_draw_of_a_random_coefficient():
    model = LINEAR | {"random": {"time": "normal"}, "use": ["time", "cost"], "constants": False}
    spec = trips_spec({"respondent": "person"}, models={"m": model})
    data = with_tastes(lambda random, count: random.normal(size=count))
    cases = trips(6400, seed=1, repeats=8).sample(frac=1, random_state=0)
    assert_recovered(spec, data, cases)
    with pytest.raises(api.InputError, match=r"lacks data\.respondent"):
        api.simulate(api.fit(spec, data, jobs=1), cases.drop(columns="person"))


def test_a_respondent_keeps_one_class_whose_chance_follows_their_characteristics():
    def utility(time, cost, income, person):
        is_hurried = income + np.random.default_rng(5).logistic(size=len(person))[person] > 0
        return -np.where(is_hurried, 3, 0.3) * time - 0.5 * cost

    model = {"classes": 2, "membership": ["income"], "drop": ["income"], "constants": False}
    spec = trips_spec({"respondent": "person"}, models={"m": LINEAR | model})
    data = trips(1600, repeats=8, utility=utility)
    truth = api.fit(spec, data, jobs=1)
    drawn = api.simulate(truth, trips(6400, seed=1, repeats=8))

    def hurried_first(fit):
        rows = fit.coefficients.set_index("name")
        times = rows.loc[["time[class 1]", "time[class 2]"]].sort_values("estimate")
        return pd.concat([times, rows.loc[["membership[income,class 2]"]]])

    found = hurried_first(api.fit(spec, drawn, jobs=1))
    gaps = found.estimate.abs().to_numpy() - hurried_first(truth).estimate.abs().to_numpy()
    assert (np.abs(gaps) < 3.5 * found.se).all()


@pytest.mark.parametrize("alternative", ["alt", None])
def test_long_rows_in_any_order_keep_their_places(alternative):
    data = long(trips(3000))
    drawn = assert_recovered(long_spec(alternative=alternative), data)
    assert drawn.drop(columns="took").equals(data.drop(columns="took"))
    assert 0.1 < (drawn.took != data.took).mean() < 0.5


def test_counts_keep_each_market_size():
    data = long(trips(300))
    data["riders"] = 40 * data.pop("took") + 3
    drawn = assert_recovered(long_spec(choice=None, counts="riders"), data)
    assert drawn.groupby("index").riders.sum().equals(data.groupby("index").riders.sum())


def ranked(cases):
    """`trips` with the ranks of the best two, and the worst in every other case."""
    data = trips(cases)
    v = sum(b * data.filter(like=f"{name}_").to_numpy() for name, b in TRUTH.items())
    v = v + np.random.default_rng(2).gumbel(size=v.shape)
    v[data.has_d == 0, 3] = np.nan
    ranks = pd.DataFrame(v, columns=list("abcd")).rank(axis=1, ascending=False)
    data = data.assign(mode=ranks.idxmin(axis=1), last=ranks.idxmax(axis=1)[::2])
    return data.join(ranks.where(ranks <= 2).add_prefix("rank_"))


def test_rankings_go_as_deep_as_the_fits_own_and_to_the_end_in_new_cases():
    spec, data = trips_spec({"choice": None, "ranks": "rank_{alt}"}), ranked(3000)
    assert set(assert_recovered(spec, data).filter(like="rank_").count(axis=1)) == {2}
    drawn = assert_recovered(spec, data, trips(3000, seed=1))
    assert drawn.filter(like="rank_").count(axis=1).equals(3 + drawn.has_d)


def test_the_worst_is_drawn_where_it_was_asked():
    data = ranked(6000)
    drawn = assert_recovered(trips_spec({"worst": "last"}), data)
    assert drawn["last"].isna().equals(data["last"].isna())


def test_an_ordered_outcome_gives_back_its_cuts():
    random = np.random.default_rng(0)
    age = random.normal(size=4000)
    data = pd.DataFrame({"age": age, "y": np.digitize(age + random.logistic(size=4000), [-1, 1])})
    spec = {"data": {"choice": "y"}, "alternatives": [0, 1, 2], "characteristics": {"age": "age"}}
    drawn = assert_recovered(spec | {"models": {"m": LINEAR | {"ordered": True}}}, data)
    assert drawn.y.dtype == int


def test_joined_files_are_left_as_they_are(nnlogit, tmp_path):
    spec = destinations.write(tmp_path, destinations.simulate(3000), destinations.spec())
    truth = nnlogit("fit", spec, "--save", "fit.json", "--format", "json", "-j", 1).json
    nnlogit("simulate", "fit.json", "-o", "drawn.csv")
    found = nnlogit("fit", spec, "--data", "drawn.csv", "--format", "json", "-j", 1).json
    pairs = zip(truth["models"][0]["coefficients"], found["models"][0]["coefficients"], strict=True)
    assert all(0 < abs(a["estimate"] - b["estimate"]) < 3.5 * b["se"] for a, b in pairs)


def test_the_command_changes_nothing_but_the_choices_and_follows_its_seed(nnlogit):
    nnlogit("fit", TRAVELMODE, "-m", "linear", "--save", "fit.json")
    text = nnlogit("simulate", "fit.json", "--seed", 4).out
    assert text == nnlogit("simulate", TRAVELMODE, "-m", "linear", "--seed", 4).out
    assert text != nnlogit("simulate", "fit.json", "--seed", 5).out
    drawn = pd.read_csv(io.StringIO(text), sep=";")
    real = pd.read_csv(TRAVELMODE.parents[1] / "data" / "travelmode.csv", sep=";")
    assert drawn.drop(columns="choice").equals(real.drop(columns="choice"))
    assert drawn.equals(api.simulate("fit.json", seed=4))


def test_cells_codes_and_the_encoding_are_as_the_spec_reads_them(nnlogit, tmp_path):
    data = trips(60).round(3).assign(note="=1; é", code="007")
    data = data.assign(mode=data["mode"].map({"a": 11, "b": 12, "c": 13, "d": 14}))
    data.loc[:4, "mode"] = 0
    text = data.rename(columns={"mode": "Mode"}).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "trips.csv").write_text("A survey\n" + text, encoding="utf-16")
    spec = trips_spec({"path": "trips.csv", "keep": "mode != 0", "encoding": "utf-16"})
    for code, alternative in enumerate(spec["alternatives"].values(), 11):
        alternative["code"] = code
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    assert "Left out 5" in nnlogit("simulate", "spec.yaml", "-o", "drawn.csv").err
    drawn = pd.read_csv("drawn.csv", sep=";", dtype=str, encoding="utf-16")
    real = pd.read_csv(io.StringIO(text), sep=";", dtype=str)[5:].reset_index(drop=True)
    assert drawn.drop(columns="Mode").equals(real.drop(columns="Mode"))
    assert set(drawn.Mode) == {"11", "12", "13", "14"}
    nnlogit("fit", "spec.yaml", "--data", "drawn.csv")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta"])
def test_other_formats_come_back_as_text_that_the_spec_reads(nnlogit, tmp_path, suffix):
    data = long(trips(200)).round(3).astype({"alt": "category"}).rename(columns={"index": "trip"})
    data = data.reset_index(drop=True)
    writers = {"xlsx": data.to_excel, "parquet": data.to_parquet, "dta": data.to_stata}
    writers[suffix](f"trips.{suffix}")
    spec = long_spec(path=f"trips.{suffix}", case="trip") | {"alternatives": list("abcd")}
    (tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    nnlogit("simulate", "spec.yaml", "-o", "drawn.csv")
    assert pd.read_csv("drawn.csv").time.equals(data.time)
    nnlogit("fit", "spec.yaml", "--data", "drawn.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([TRAVELMODE], "Name one with --models"),
        ([TRAVELMODE, "-m", "linear", "--data", "-"], "only once"),
        ([TRAVELMODE, "--cases", 10], "goes with an example"),
        ([TRAVELMODE, "-o", "drawn.xlsx"], "writes text"),
        (["fares", "--data", "cases.csv"], "go with a fit"),
        (["cofee"], "Did you mean coffee"),
    ],
)
def test_what_cannot_be_simulated_is_refused(nnlogit, arguments, message):
    assert message in nnlogit("simulate", *arguments, status=2).err


def test_a_row_that_stands_for_several_cases_is_refused():
    fit = api.fit(trips_spec({"count": "n"}), trips().assign(n=3), jobs=1)
    with pytest.raises(api.InputError, match="stands for several cases"):
        api.simulate(fit)


def test_a_choice_in_a_joined_file_is_refused(folder):
    data = trips()
    data[["person", "mode"]].to_csv("answers.csv", index=False)
    spec = trips_spec({"join": {"path": "answers.csv", "by": "person"}})
    with pytest.raises(api.InputError, match=r"in the joined file answers\.csv"):
        api.simulate(api.fit(spec, data.drop(columns="mode"), jobs=1))
