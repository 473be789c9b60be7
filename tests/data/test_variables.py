"""Categories, stretches, products and variables made of variables, against columns made by hand."""

import numpy as np
import pytest

from nnlogit_cli import api
from nnlogit_cli.data.reference_levels import columns_in_use, references
from nnlogit_cli.errors import InputError
from tests.data.surveys import assert_says, long, problems, read, wide
from tests.helpers import by_name, public, trips, trips_spec

pytestmark = pytest.mark.usefixtures("folder")

TIMES = "mode,t_bus,t_car,job,age\nbus,10,45,1,20\ncar,70,30,2,40\ncar,35,90,2,60\nbus,5,5,3,30\n"
T = np.array([[10, 70, 35, 5], [45, 30, 90, 5]])


def made(text=TIMES, characteristics=None, **attributes):
    spec = wide(attributes={"t": "t_{alt}"} | attributes, characteristics=characteristics)
    data = read(text, spec).data
    pairs = zip(data.attributes + data.characteristics, [*data.x, *data.z], strict=True)
    return {feature.name: values.tolist() for feature, values in pairs}


def with_jobs(cases=600):
    frame = trips(cases)
    return frame.assign(job=np.random.default_rng(1).choice([1, 2, 3], cases, p=[0.2, 0.5, 0.3]))


def fitted(frame, model=None, characteristics=None, **attributes):
    spec = trips_spec(
        attributes={"time": "time_{alt}", "cost": "cost_{alt}"} | attributes,
        characteristics=characteristics,
        models={"m": {"utility": "linear"} | (model or {})},
    )
    return api.fit(spec, frame, jobs=1).record["models"][0]


def estimates(model):
    return {c["name"]: c["estimate"] for c in model["coefficients"]}


def test_stretches_are_the_parts_of_the_value():
    found = made(s="piecewise(t, [30, 60])")
    assert found["s(<30)"] == [[10, 30, 30, 5], [30, 30, 30, 5]]
    assert found["s(30..60)"] == [[0, 30, 5, 0], [15, 0, 30, 0]]
    assert found["s(>60)"] == [[0, 10, 0, 0], [0, 0, 30, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_stretches_by_level_add_up_to_the_value(seed):
    breaks = np.sort(np.random.default_rng(seed).uniform(-20, 100, seed % 4 + 1)).tolist()
    found = made(s=f"-category(job) * piecewise(t - 20, {breaks}) / 2")
    parts = [values for name, values in found.items() if name != "t"]
    assert len(parts) == 3 * (len(breaks) + 1)
    np.testing.assert_allclose(np.sum(parts, axis=0), (20 - T) / 2)


def test_effects_coding_is_minus_one_at_the_base():
    codings = {"a": "category(job, base=2, coding=effects)", "b": "category(job, coding=Effects)"}
    found = made(characteristics=codings, p="t * a")
    assert (found["a=1"], found["a=3"]) == ([1, -1, -1, 0], [0, -1, -1, 1])
    assert (found["b=1"], found["b=2"]) == ([1, 0, 0, -1], [0, 1, 1, -1])
    assert found["p=3"] == (T * [0, -1, -1, 1]).tolist()


def test_a_name_is_a_column_or_else_an_earlier_variable():
    found = made(characteristics={"age": "age / 10", "old": "age > 35"}, u="t * old", v="u + age")
    assert found["v"] == (T * [0, 1, 1, 0] + [20, 40, 60, 30]).tolist()


def test_an_attribute_that_an_alternative_lacks():
    found = made(w={"bus": "t_bus"}, logged="log(w)", total="t + w", per="t / (1 + w)")
    assert found["logged"] == [np.log(T[0]).tolist(), [0] * 4]
    assert (found["total"][1], found["per"][1]) == (T[1].tolist(), T[1].tolist())


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"a": "b", "b": "t"}, ["attributes.a", "b comes later"]),
        ({"wait": "t", "a": "log(wiat)"}, ["no column wiat", "Did you mean wait?"]),
        ({"a": "a + 1"}, ["no column a"]),
        ({"a": "t + category(job)"}, ["be multiplied"]),
        ({"a": "t / category(job)"}, ["be multiplied"]),
        ({"a": "piecewise(t, [9])", "b": "log(a)"}, ["attributes.b", "be multiplied"]),
        ({"a": "category(job) * category(age)"}, ["one category()", "comparisons"]),
        ({"a": "category(job, base=7)"}, ["base 7 is not a level", "1, 2 and 3"]),
        ({"a": {"bus": "category(job, base=1)", "car": "category(job)"}}, ["one base"]),
        ({"a": "map(job, {1: 5, 2: 6})"}, ["job holds 3", "line 5", "no entry", "default="]),
        ({"a": {"bus": "t"}, "b": {"car": "log(a)"}}, ["attributes.b", "no alternative has"]),
        (
            {f"v{k}": f"v{k - 1} * v{k - 1}" if k else "t" for k in range(60)},
            ["attributes.v13", "past the limit"],
        ),
    ],
)
def test_a_misuse_gets_one_message(variables, words):
    assert_says(problems(TIMES, wide(attributes={"t": "t_{alt}"} | variables)), words)


def test_where_a_variable_cannot_stand():
    assert_says(problems(TIMES, wide(characteristics={"c": "t"})), ["differs by alternative"])
    assert_says(problems(TIMES, wide({"keep": "t > 1"})), ["Only a later variable"])
    spec = wide(attributes={"s": "piecewise(t_{alt}, [9])"}, signs={"s": "negative"})
    assert_says(problems(TIMES, spec), ["several variables", "whole effect"])


def test_several_codes_for_one_alternative():
    text = "mode,t_bus,t_car\ncoach,1,2\n3,1,2\nTram,1,2\n"
    alternatives = {"bus": {"code": ["coach", "tram"]}, "car": {"code": 3}}
    assert read(text, wide(alternatives=alternatives)).data.choice.tolist() == [0, 1, 0]
    by_code = wide(alternatives=alternatives, attributes={"t": "t_{code}"})
    assert_says(problems(text, by_code), ["bus has several codes"])
    with pytest.raises(InputError, match="two have the code tram"):
        read(text, wide(alternatives=alternatives | {"car": {"code": [3, "Tram"]}}))


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("mode,t_bus,t_car\nnone,1,2\nbus,3,4\n", wide),
        ("mode,t_bus,t_car,t_none\nnone,1,2,-\nbus,3,4,-\n", wide),
        (
            "trip,mode,took,t\n1,bus,0,1\n1,car,0,2\n1,none,1,\n2,bus,1,3\n2,car,0,4\n2,none,0,\n",
            long,
        ),
    ],
)
def test_the_advice_for_an_opt_out_keeps_it(text, layout):
    assert_says(problems(text, layout(alternatives=["bus", "car", "none"])), ["opt_out: true"])
    data = read(text, layout(alternatives={"bus": {}, "car": {}, "none": {"opt_out": True}})).data
    assert (data.x.tolist(), data.choice.tolist()) == ([[[1, 3], [2, 4], [0, 0]]], [2, 0])
    assert data.available.all()


BY_JOB = {"p": "time * category(job)"}
USUAL = ("2", True, True)  # the level, whether it is the default, and whether it is absorbed


@pytest.mark.parametrize(
    ("variables", "use", "kept", "reference"),
    [
        (BY_JOB, None, "13", USUAL),
        (BY_JOB, ["p"], "123", None),
        ({"p": "time / 60 * category(job, base=3)"}, None, "12", ("3", False, True)),
        ({"p": "time * category(job, base=3)"}, ["p"], "12", ("3", False, False)),
        ({"s": "piecewise(time, [2])"} | BY_JOB, ["s", "p"], "13", USUAL),
        ({"q": "time * category(has_d)"} | BY_JOB, ["q", "p"], "13", USUAL),
        ({"p": {"b": "income * category(job)"}}, None, "13", USUAL),
        ({"p": {"b": "category(job)"}}, None, "13", USUAL),
    ],
)
def test_a_product_has_a_reference_only_beside_its_main_effect(variables, use, kept, reference):
    spec = trips_spec()
    spec["attributes"] |= variables
    data = read(with_jobs(), spec).data
    used = columns_in_use(data, use)
    own = [data.attributes[a].level for a in used[0] if data.attributes[a].variable == "p"]
    assert "".join(own) == kept
    found = [(r.level, r.is_default, r.is_absorbed) for r in references(data, used)]
    assert found == ([reference] if reference else [])


def test_every_way_to_write_an_interaction_is_the_model_made_by_hand():
    frame = with_jobs()
    by_hand = {f"t{k}": f"time_{{alt}} * (job == {k})" for k in (1, 2, 3)}
    hand = fitted(frame, {"use": ["cost", *by_hand]}, **by_hand)
    slopes = [estimates(hand)[f"t{k}"] for k in (1, 2, 3)]
    each = estimates(fitted(frame, {"use": ["cost", "p"]}, p="time * category(job)"))
    assert [each[f"p={k}"] for k in (1, 2, 3)] == pytest.approx(slopes)
    based = estimates(fitted(frame, p="time * category(job, base=1)"))
    assert [based["time"], based["p=3"]] == pytest.approx([slopes[0], slopes[2] - slopes[0]])
    effects = estimates(fitted(frame, p="time * category(job, coding=effects)"))
    mean = np.mean(slopes)
    assert [effects["time"], effects["p=1"]] == pytest.approx([mean, slopes[0] - mean])


def test_a_saved_fit_reads_names_as_it_did_and_refuses_a_new_level(folder):
    frame, spec = with_jobs(), trips_spec()
    spec["attributes"] |= {"p": "time * category(job, base=3)", "s": "piecewise(cost, [1])"}
    spec["models"] = {"m": {"utility": "linear", "use": ["time", "p", "s"]}}
    api.fit(spec, frame, jobs=1).save(folder / "fit.json")
    expected = api.predict(folder / "fit.json", frame).predictions
    some = frame.assign(time=99)[frame.job != 3]
    found = api.predict(folder / "fit.json", some).predictions
    np.testing.assert_allclose(
        found.probability, expected.probability[np.repeat(frame.job.values != 3, 4)]
    )
    with pytest.raises(InputError, match="level 4 is new"):
        api.predict(folder / "fit.json", frame.assign(job=4))


def test_tomato_matches_an_independent_fit():
    prices = {level: 0.49 + level / 2 for level in range(1, 8)} | {8: 4.99}
    spec = {
        "data": {"path": str(public("tomato.csv.gz")), "choice": "pref1"},
        "alternatives": {
            "a1": {"code": 1},
            "a2": {"code": 2},
            "none": {"code": 3, "opt_out": True},
        },
        "attributes": {
            "price": f"map({{alt}}_x1, {prices})",
            "label": "category({alt}_x2, base=1)",
            "origin": "category({alt}_x3, base=4)",
            "licence": "{alt}_x4 == 2",
            "licence_second_group": "licence * (gg == 2)",
        },
        "models": {"m": {"utility": "linear", "fixed": {"asc[a2]": 0}}},
    }
    [model] = api.fit(spec, jobs=1).record["models"]
    found = by_name(model["coefficients"])
    assert model["log_likelihood"] == pytest.approx(-22654.175, abs=0.002)
    assert found["origin=1"]["estimate"] / found["price"]["estimate"] == pytest.approx(
        -2.6723, 1e-3
    )


def test_a_column_that_is_empty_for_all_is_no_opt_out():
    [message] = problems("mode,t_bus,t_car\nbus,,\ncar,,\n", wide(attributes={"t": "t_bus"}))
    assert "opt_out" not in message


@pytest.mark.parametrize(
    ("text", "model", "depends"),
    [
        ("category(job)", {}, False),
        ("category(job)", {"constants": False}, True),
        ("category(job)", {"fixed": {"job=1[b]": 0}}, True),
        ("category(job)", {"random": {"job=1[b]": "normal"}}, True),
        ("category(job)", {"random": {"time": "normal"}}, False),
        ("category(job)", {"utility": "nn1"}, True),
        ("category(job, base=2)", {"utility": "nn1"}, False),
    ],
)
def test_it_is_said_where_the_default_reference_changes_the_model(text, model, depends):
    spec = trips_spec(characteristics={"job": text}, models={"m": {"utility": "linear"} | model})
    result = api.check(spec, with_jobs())
    [found] = result.record["models"][0]["references"]
    assert (found["level"], found["depends_on_sample"]) == ("2", depends)
    printed = " ".join(result.render().split())
    assert "Reference level: job=2." in printed
    assert ("base=" in printed) == depends


def test_segments_name_their_own_references():
    frame = with_jobs().assign(city=lambda f: f.index % 2)
    frame.loc[(frame.city == 1) & (frame.index < 250), "job"] = 1
    spec = trips_spec(characteristics={"job": "category(job)"})
    printed = " ".join(api.fit(spec, frame, by="city", jobs=1).render().split())
    assert "In 1: reference level: job=1." in printed


def test_a_column_that_hides_a_variable_is_noted():
    spec = trips_spec(characteristics={"income": "exp(income)", "square": "income ** 2"})
    with pytest.warns(UserWarning, match="In square, income is the file's column"):
        api.check(spec, trips())
    spec["characteristics"]["income"] = "income"
    assert not api.check(spec, trips()).record["notes"]


@pytest.mark.parametrize(
    "keys",
    [
        {"attributes": {"x": 'brand_{alt} == "x"'}},
        {"attributes": {"x": {"bus": 'brand_bus == "x"', "car": 'brand_car == "x"'}}},
        {
            "attributes": {"brand": "category(brand_{alt})"},
            "models": {
                "m": {"utility": "formula", "parameters": ["b"], "utilities": 'b * (brand == "x")'}
            },
        },
    ],
)
def test_a_level_need_only_occur_for_one_alternative(keys, folder):
    text = "mode,brand_bus,brand_car\nbus,x,y\ncar,z,y\nbus,z,z\n"
    assert len(read(text, wide(**keys), models=["m"])) == 3
    refusals = problems(text.replace("x", "w"), wide(**keys), models=["m"])
    assert all('never holds "x"' in refusal for refusal in refusals)


def test_a_text_that_only_another_column_of_the_expression_holds_is_a_slip(folder):
    spec = wide(attributes={}, characteristics={"x": 'home == "x" and work == "x"'})
    assert_says(problems("mode,home,work\nbus,x,y\ncar,y,y\n", spec), ["work", "never holds"])
