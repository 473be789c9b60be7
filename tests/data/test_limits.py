import gzip
import re

import pytest

from nnlogit_cli import api, limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.spec.load import load_spec
from tests.data.surveys import assert_says, long, problems, wide
from tests.helpers import ROOT, trips, trips_spec

pytestmark = pytest.mark.usefixtures("folder")


def test_the_manual_states_every_limit():
    rows = re.findall(r"\| ([\d,]+)(%?) \| `(\w+)` \|", (ROOT / "docs/data.md").read_text("utf-8"))
    stated = {name: int(n.replace(",", "")) / (100 if percent else 1) for n, percent, name in rows}
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}


def chained_aliases(count, copies):
    links = (f"k{i}: &k{i} [{', '.join([f'*k{i - 1}'] * copies)}]" for i in range(1, count))
    return "\n".join(["k0: &k0 [x]", *links])


SPECS = {
    "bytes": ("#" * (limits.SPEC_BYTES + 1), limits.SPEC_BYTES),
    "depth": ("a: " + "[" * 5000, limits.SPEC_DEPTH),
    "depth through aliases": (chained_aliases(50, 1), limits.SPEC_DEPTH),
    "values through aliases": (chained_aliases(15, 9), limits.SPEC_VALUES),
    "alternatives": (
        f"data: {{choice: c}}\nalternatives: {list(range(limits.ALTERNATIVES + 1))}",
        limits.ALTERNATIVES,
    ),
}


@pytest.mark.parametrize("name", SPECS)
def test_a_spec_past_a_limit(name, folder):
    text, limit = SPECS[name]
    (folder / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"limit of {limit:,}\b"):
        load_spec(folder / "s.yaml")


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("x" * 10_001, limits.EXPRESSION_LENGTH),
        ("(" * 300 + "x" + ")" * 300, limits.EXPRESSION_DEPTH),
        ("-" * 9000 + "x", limits.EXPRESSION_DEPTH),
        ("x" + "+x" * 4000, limits.EXPRESSION_DEPTH),
        ("[" + "-" * 900 + "x]", limits.EXPRESSION_DEPTH),
    ],
    ids=["length", "brackets", "signs", "sum", "list"],
)
def test_an_expression_past_a_limit(text, limit):
    assert_says(problems("", wide({"keep": text})), [f"limit of {limit:,}"])


def test_too_many_levels():
    spec = trips_spec(characteristics={"who": "category(person)"})
    assert_says(problems(trips(limits.CATEGORY_LEVELS + 1), spec), ["who", "501 levels"])


def test_too_many_parameters():
    spec = trips_spec(models={"big": {"utility": "nn1", "nodes": 1000}})
    with pytest.raises(InputError, match=f"limit of {limits.PARAMETERS:,}"):
        api.fit(spec, trips(50))


@pytest.mark.parametrize(
    ("content", "spec"),
    [
        ("mode,t_bus,t_car\n" + "bus,1,2\n" * 40_000, wide()),
        (gzip.compress(b"0" * 300_000), wide()),
        (
            "trip,mode,took,t\n" + "".join(f"{i},0,1,1\n" for i in range(500)),
            long(alternatives=list(range(200))),
        ),
    ],
    ids=["file", "unpacked", "cases by alternatives"],
)
def test_data_too_large_for_memory(content, spec, monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 10**6)
    assert_says(problems(content, spec), ["trips.csv would need", "memory"])
