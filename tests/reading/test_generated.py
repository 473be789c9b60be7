"""No generated spec, expression or table ends in a traceback."""

import copy
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from nnlogit_cli.errors import InputError
from nnlogit_cli.spec import settings as keys
from nnlogit_cli.spec.load import load_spec
from tests.data.surveys import LONG, long, read, wide
from tests.helpers import TRAVELMODE

pytestmark = pytest.mark.usefixtures("folder")

CELLS = ["", " ", "0", "1", "2", "-1", "1.5", "1,5", "1.234", "1e400", "1e99", "1e-320", "nan"]
CELLS += ["inf", "NA", "yes", "bus", "car", "Car ", "é", '"', '"a\nb"', "#", "\0", "9" * 20, "{}"]
CELLS += ["2024-02-29", "13/01/2024", "01/02/24", "²", "٣"]
HEADER = ["trip", "mode", "took", "t", "x", "t_bus", "t_car"]
ROWS = [
    [
        str(n // 2),
        ["bus", "car"][n % 2],
        str(int(n % 4 in (0, 3))),
        str(n * n % 7),
        "1",
        "2.5",
        str(n),
    ]
    for n in range(12)
]

atoms = st.sampled_from(
    ["t", "x", "mode", "trip", "t_{alt}", "`t`", "0", "1", "1e308", '"bus"', '""', "2024-01-31"]
)
FORMS = [f"({{}} {sign} {{}})" for sign in ["+", "*", "/", "**", "%", "==", "<", "and", "or"]]
FORMS += ["{} in [{}, 1]", "max({}, {})", "(1 if {} else {})", "not {}", "-{}"]
FORMS += [f"{name}({{}})" for name in ("log", "exp", "round", "missing", "category")]
expressions = st.recursive(
    atoms, lambda part: st.builds(str.format, st.sampled_from(FORMS), part, part), max_leaves=5
)
scraps = st.lists(atoms | st.sampled_from([*"()[],*-=<. '`\\\n²", " in ", " not ", "log("]))


@st.composite
def tables(draw):
    rows = copy.deepcopy([HEADER, *ROWS])
    places = st.tuples(st.integers(0, len(ROWS)), st.integers(0, 6), st.sampled_from(CELLS))
    for row, column, cell in draw(st.lists(places, max_size=5)):
        for changed in rows[1:] if draw(st.integers(0, 4)) == 4 else [rows[row]]:
            changed[column] = cell
    return rows[: len(rows) - draw(st.sampled_from([0, 0, 0, 1, 11, 12]))]


@st.composite
def specs(draw, texts=expressions):
    rules = draw(st.dictionaries(st.sampled_from(["keep", "weight", "count"]), texts, max_size=1))
    options = {"respondent": st.just("x"), "decimal": st.just("comma"), "missing": st.just("2")}
    data = rules | draw(st.fixed_dictionaries({}, optional=options))
    parts = {
        "attributes": st.fixed_dictionaries({"a": texts}),
        "characteristics": st.fixed_dictionaries({"c": texts | st.just("category(x)")}),
        "alternatives": texts.map(lambda text: {"bus": {}, "car": {"available": text}}),
        "split": st.dictionaries(st.sampled_from(["test", "folds"]), texts, max_size=1),
    }
    key = draw(st.sampled_from([None, *parts]))
    return draw(st.sampled_from([wide, long]))(data, **{key: draw(parts[key])} if key else {})


def text_of(rows, separator=","):
    return "\n".join(map(separator.join, rows))


def run(nnlogit, spec, text):
    Path("s.yaml").write_text(yaml.safe_dump(spec))
    done = nnlogit("fit", "s.yaml", "--data", "-", "--jobs", 1, status=None, stdin=text.encode())
    assert done.status in (0, 2, 3)


@given(spec=specs(), rows=tables(), separator=st.sampled_from(",;\t "))
def test_tables(nnlogit, spec, rows, separator):
    run(nnlogit, spec, text_of(rows, separator))


@given(spec=specs(expressions | scraps.map("".join) | st.text(max_size=8)))
def test_expressions(nnlogit, spec):
    run(nnlogit, spec, text_of([HEADER, *ROWS]))


@given(start=st.sampled_from([b"", b"mode,t_bus,t_car\n", b"\xff\xfe"]), raw=st.binary())
def test_bytes(start, raw):
    with suppress(InputError):
        read(start + raw, wide())


@given(
    spec=specs(),
    column=st.sampled_from(HEADER),
    cells=st.sampled_from(
        [
            st.floats(),
            st.integers(),
            st.booleans(),
            st.dates(),
            st.decimals(allow_nan=False),
            st.timedeltas(),
        ]
    ).flatmap(lambda cell: st.lists(cell | st.none(), min_size=12, max_size=12)),
)
def test_dataframes(spec, column, cells):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    with suppress(ArithmeticError, ValueError):
        frame[column] = cells
    with suppress(InputError):
        read(frame, spec)


KEYS = sorted({key for kind in keys.Settings.__subclasses__() for key in kind.model_fields})
words = st.sampled_from([*KEYS, *LONG.values(), "air", "cost", "linear", "nn1", "<<", "", "-1"])
values = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


@given(st.data())
def test_specs_with_a_value_replaced(data):
    node = tree = yaml.safe_load(TRAVELMODE.read_text("utf-8"))
    while isinstance(node.get(key := data.draw(st.sampled_from(list(node)) | words)), dict):
        if data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = data.draw(values)
    Path("s.yaml").write_text(yaml.safe_dump(tree))
    with suppress(InputError):
        load_spec(Path("s.yaml"))


@given(
    st.lists(st.tuples(st.integers(0, 1200), st.text("\n\t -:,[]{}&*!|>'\"#%?a\0\\U", max_size=4)))
)
def test_specs_with_slips_of_the_keyboard(slips):
    text = TRAVELMODE.read_text("utf-8")
    for place, slip in slips:
        text = text[:place] + slip + text[place + 1 :]
    Path("s.yaml").write_text(text, "utf-8")
    with suppress(InputError):
        load_spec(Path("s.yaml"))
