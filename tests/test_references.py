"""The generated pages say what the code does."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import generate
from nnlogit_cli.cli.main import cli
from nnlogit_cli.spec.load import json_schema
from tests.helpers import ROOT, TRAVELMODE


@pytest.mark.parametrize("name", ["cli.md", "spec.md", "nnlogit.schema.json"])
def test_the_page_is_current(name):
    written = (generate.FOLDER / name).read_text(encoding="utf-8")
    assert written == generate.pages()[name], "run `python tasks.py docs`"


def test_every_key_and_option_is_listed():
    pages, schema = generate.pages(), json_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part["properties"]}
    assert keys <= set(re.findall(r"(?m)^\| `(\w+)` \|", pages["spec.md"]))
    for name, command in cli.commands.items():
        section = pages["cli.md"].split(f"\n## {name}\n")[1].split("\n## ")[0]
        flags = {flag for option in command.params for flag in option.opts if flag[0] == "-"}
        assert flags <= set(re.findall(r"-[\w-]+", section))


def test_the_example_spec_runs(nnlogit):
    nnlogit("init", "--example", "travelmode")
    Path("example.yaml").write_text(generate.EXAMPLE)
    nnlogit("check", "example.yaml")
    result = nnlogit("fit", "example.yaml", "-m", "nested", "--folds", 0, "--format", "json").json
    names = {coefficient["name"] for coefficient in result["models"][0]["coefficients"]}
    assert {"asc[air]", "time", "income[air]", "lambda[ground]"} <= names


@pytest.mark.parametrize("command", generate.TABLES)
@pytest.mark.parametrize(("place", "style"), [(0, "markdown"), (1, "csv")])
def test_every_table_on_offer_is_listed(nnlogit, command, place, style):
    more = [] if command == "check" else ["--jobs", 1]
    if command == "transfer":
        more += ["--by", "alone", "--data", _with_segments(), "-m", "linear"]
    run = nnlogit(command, TRAVELMODE, *more, "--format", style, "--table", "?", status=2)
    offered = re.split(", | and ", re.search(r"Choose from (.*)\.", run.err)[1])
    assert set(offered) <= set(generate.TABLES[command][place].split())


def _with_segments():
    header, *rows = (ROOT / "data" / "travelmode.csv").read_text().split()
    lines = [f"{header};alone", *(f"{row};{int(row.endswith(';1'))}" for row in rows)]
    Path("segments.csv").write_text("\n".join(lines))
    return "segments.csv"


def test_help_lists_the_commands_in_order_of_use_and_whole(nnlogit):
    text = nnlogit("--help").out
    assert re.findall(r"(?m)^  (\w+)  ", text)[:4] == ["init", "check", "fit", "compare"]
    assert "..." not in text.partition("Commands:")[2]
    assert max(map(len, text.splitlines())) <= 80


def test_help_imports_no_library_but_click():
    code = (
        "import sys; before = set(sys.modules); from nnlogit_cli.cli.main import cli;"
        "cli(['--help'], standalone_mode=False);"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before}, file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(run.stderr.split()) - sys.stdlib_module_names == {"click", "nnlogit_cli"}
