import pandas as pd
import pytest

from nnlogit_cli.errors import InputError
from nnlogit_cli.spec.load import build_spec, load_spec
from nnlogit_cli.spec.selection import select
from tests.data.surveys import assert_says

START = "data: {choice: mode}\nalternatives: [bus, car]\nattributes:\n  time: t_{alt}\n"


@pytest.fixture
def load(tmp_path):
    def run(text):
        (tmp_path / "s.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_spec(tmp_path / "s.yaml")

    return run


def refusal(load, text):
    with pytest.raises(InputError) as failure:
        load(text)
    return failure.value.args


def test_words_and_numbers_stay_as_typed(load):
    spec = load(
        "data: {choice: c, missing: -999}\nalternatives: [yes, None, 01, 1:30]\n"
        "models: {m: {utility: NN1, penalty: 1e-3, constants: no}}"
    )
    assert list(spec.alternatives) == ["yes", "None", "01", "1:30"]
    assert spec.data.missing == ("-999",)
    model = spec.models["m"]
    assert (model.utility, model.penalty, model.constants) == ("nn1", 0.001, False)


TITLED = START + "title: Zürich trips\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TITLED,
        TITLED.encode("utf-16"),
        TITLED.encode("cp1252"),
        TITLED.replace("\n", "\r\n"),
        TITLED.replace(" ", "\xa0"),
        f"---\n{TITLED}split:\n...\n",
    ],
    ids=["mark", "UTF-16", "Windows", "CRLF", "no-break spaces", "markers"],
)
def test_a_spec_as_editors_save_it(load, text):
    assert load(text).model_dump() == load(TITLED).model_dump()


def test_anchors_and_merges(load):
    spec = load(START + "models:\n  a: &a {utility: nn1, nodes: 2}\n  b: {<<: *a, nodes: 3}")
    assert (spec.models["b"].utility, spec.models["b"].nodes) == ("nn1", 3)


def test_a_spec_loads_again_from_its_plain_form(load):
    spec = load(START + "scenarios: {s: {set: {t_bus: k}, sweep: {k: {from: 1, to: 2}}}}")
    assert build_spec(spec.plain()).model_dump() == spec.model_dump()


def test_a_quoted_bracket_is_not_taken_for_a_split_expression(load):
    assert load(START + "characteristics: {c: '`size (m`'}").characteristics == {"c": "`size (m`"}


FAULTS = {
    "  time: t": ["attributes.time", "twice", "line 4"],
    "  cost: {bus: min(x, 3)}": ["attributes.cost.bus", "comma", "quotes"],
    "  cost: {tram: x}": ["no alternative tram", "bus and car"],
    "  cost:": ["attributes.cost", "found nothing"],
    "  asc: x": ["Rename"],
    "  cost: {alt}_cost": ["not valid YAML", "quotes"],
    "\tcost: x": ["Indent with spaces"],
    "modles: {}": ["unknown key", "Did you mean models?"],
    "models: {m: {utility: linear, use: time, cost}}": ["m.cost", "[ ] round the list"],
    "seed: soon": ["seed", "whole number", "soon"],
    "base: Buss": ["Did you mean bus?"],
    "split: 0.2": ["test, folds and tasks", "found 0.2"],
    "split: {test: 0.2, folds: 5}": ["not both"],
    "signs: {time: negatve}": ["Did you mean negative?"],
    "characteristics: {time: x}": ["an attribute has this name"],
    "models: {}": ["at least 1"],
    "models: {m: {utilty: linear}}": ["Did you mean utility?"],
    "models: {m: {utility: nn1, nodes: [0]}}": ["models.m.nodes", "greater than or equal to 1"],
    "models: {m: {utility: nn1, penalty: nan}}": ["finite"],
    "models: {m: {utility: linear, nodes: 2}}": ["not of linear"],
    "models: {m: {utility: linear, draws: 9}}": ["without `random`"],
    "models: {m: {utility: linear, nests: {a: [bus], b: [bus]}}}": ["bus is listed twice"],
    "scenarios: {s: {remove: [tram]}}": ["no alternative tram"],
    "title: !!python/object/apply:os.getcwd []": ["no YAML tag"],
    "title: &a [*a]": ["nested past the limit"],
    "title: ! missing(x)": ["no YAML tag"],
    "title: *a": ["undefined alias"],
}


@pytest.mark.parametrize("line", FAULTS)
def test_a_fault_is_named_once_with_its_line(load, line):
    assert_says(refusal(load, START + line), ["s.yaml:5: ", *FAULTS[line]])


def test_faults_are_reported_together(load):
    text = START + "  time: t\nseed: x\nsings: {}\nmodels: {m: {utility: probit}}"
    assert_says(
        refusal(load, text), [":5:", "twice"], [":6: seed"], [":7: sings"], [":8:", "probit"]
    )


def test_two_split_expressions_are_not_also_a_repeated_key(load):
    text = START + "  cost: {bus: min(x, 3), car: min(y, 3)}"
    assert_says(refusal(load, text), ["cost.bus"], ["cost.car"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not a spec"),
        ("mode,time\nbus,1\n", "nnlogit init"),
        (START + "---\n" + START, "several YAML documents"),
        (START.replace("car", "bus"), "bus is listed twice"),
        (START.replace("mode", "mode, layout: long, case: id"), "data.alternative"),
        (START.replace("[bus, car]", "{bus: {code: 1}, car: {code: 1.0}}"), "code 1"),
    ],
)
def test_a_file_that_is_no_sound_spec(load, text, words):
    assert_says(refusal(load, text), [words])


def test_models_are_selected_by_entry_row_or_utility(load):
    spec = load(START + "models: {plain: {utility: linear}, net: {utility: nn1, nodes: [1, 2]}}")

    def rows(*names):
        return [(request.name, request.nodes) for request in select(spec, names)]

    assert rows() == [("plain", None), ("net-1", 1), ("net-2", 2)]
    assert rows("net-2", "nn2", "net") == [("net-2", 2), ("nn2", None), ("net-1", 1)]
    with pytest.raises(InputError, match="Did you mean plain"):
        rows("plian")


@pytest.mark.parametrize(
    "typed", ["-99, -98", "-99,-98", "'-99, -98,'", "-99 -98", "-99; -98", "[-99 -98]"]
)
def test_missing_codes_typed_without_brackets_or_commas(load, typed):
    spec = load(f"data:\n  choice: c\n  missing: {typed}\nalternatives: [a, b]")
    assert spec.data.missing == ("-99", "-98")


@pytest.mark.parametrize("typed", ["-99,5", "98,99", "9 999"])
def test_one_code_or_two_is_asked_about(load, typed):
    text = f"data:\n  choice: c\n  missing: {typed}\nalternatives: [a, b]"
    assert_says(refusal(load, text), ["s.yaml:3: data.missing", "one number or several"])


def test_names_typed_without_brackets(load):
    spec = load(
        "data: {choice: c, missing: ['no, never']}\nalternatives: bus, car, tram\n"
        "attributes: {time: t, cost: c}\nscenarios:\n  s:\n    remove: bus, tram\n"
        "models:\n  m:\n    utility: linear\n    use: time, cost\n    nests:\n      pt: bus,tram"
    )
    assert spec.data.missing == ("no, never",)
    assert spec.models["m"].use == ("time", "cost")
    assert spec.scenarios["s"].remove == spec.models["m"].nests["pt"] == ("bus", "tram")


@pytest.mark.parametrize(("typed", "codes"), [("1, 2", ("1", "2")), ("Car, own", ("Car, own",))])
def test_several_codes_typed_without_brackets(load, typed, codes):
    spec = load(f"data: {{choice: c}}\nalternatives:\n  bus:\n  car:\n    code: {typed}")
    assert spec.codes_of("car") == codes


def test_a_data_frame_in_place_of_text_is_refused():
    spec = {"data": {"choice": "mode", "path": pd.DataFrame({"a": [1, 2]})}, "alternatives": "a, b"}
    with pytest.raises(InputError, match=r"data\.path"):
        build_spec(spec)
