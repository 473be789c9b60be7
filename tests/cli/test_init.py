import json
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

from nnlogit_cli import files
from nnlogit_cli.cli.commands.init import EXAMPLES
from nnlogit_cli.cli.main import cli
from nnlogit_cli.errors import InputError
from nnlogit_cli.spec.load import json_schema, load_spec
from tests.helpers import ROOT, by_name, public, trips, trips_spec


def as_an_editor_loads(path):
    return json.loads(json.dumps(yaml.safe_load(Path(path).read_text(encoding="utf-8"))))


def fitted(nnlogit, *spec):
    [model] = nnlogit("fit", *spec, "--format", "json").json["models"]
    assert model["converged"]
    return {name: c["estimate"] for name, c in by_name(model["coefficients"]).items()}


@pytest.mark.parametrize(
    ("name", "roles", "negative"),
    [
        ("travelmode.csv", {"case": "individual", "alternative": "mode"}, "ttme invc invt"),
        ("modecanada.csv", {"case": "case", "alternative": "alt"}, "cost ivt ovt"),
        ("electricity.csv", {"case": "chid", "respondent": "id"}, "pf cl tod seas"),
        ("swissmetro.dat", {"choice": "CHOICE", "respondent": "ID"}, "tt co he"),
        ("lpmc.csv.gz", {"choice": "travel_mode", "respondent": "household_id"}, "dur cost"),
    ],
)
def test_a_draft_of_real_data_fits_unedited(nnlogit, name, roles, negative):
    run = nnlogit("init", ROOT / "data" / name if name == "travelmode.csv" else public(name))
    assert not run.out
    assert "Wrote nnlogit.yaml" in run.err and "nnlogit fit" in run.err
    draft = as_an_editor_loads("nnlogit.yaml")
    jsonschema.validate(draft, json_schema())
    assert roles.items() <= draft["data"].items()
    estimates = fitted(nnlogit)
    assert all(estimates[attribute] < 0 for attribute in negative.split())


@pytest.mark.parametrize("name", ["my trips #1.csv", "trips.xlsx"])
def test_a_draft_in_another_folder_equals_the_spec_that_a_person_wrote(nnlogit, name):
    frame, sheet = trips(repeats=4), []
    if name.endswith("csv"):
        frame.to_csv(name, sep=";", decimal=",")
    else:
        with pd.ExcelWriter(name) as book:
            frame[["income"]].to_excel(book, sheet_name="notes")
            frame.to_excel(book, sheet_name="wave # 2")
        assert "--sheet" in nnlogit("init", name, status=2).err
        sheet = ["--sheet", "wave # 2"]
    Path("specs").mkdir()
    assert "fit specs/a.yaml" in nnlogit("init", name, "-o", "specs/a.yaml", *sheet).err
    frame.to_csv("plain.csv")
    Path("own.yaml").write_text(yaml.safe_dump(trips_spec({"path": "plain.csv"})))
    assert fitted(nnlogit, "specs/a.yaml") == pytest.approx(fitted(nnlogit, "own.yaml"))


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ([], "", "either"),
        (["a.csv", "--example", "giveway"], "", "either"),
        (["absent.csv"], "", "does not exist"),
        (["a.csv"], "", "a.csv"),
        (["a.csv"], "choice,x\n", "a.csv"),
        (["a.csv"], "x,z\n0.5,1.5\n0.7,2.5\n", "--choice"),
        (["a.csv", "--choice", "moed"], "mode,x\n1,2\n2,3\n", "Did you mean mode?"),
        (["a.csv", "--choice", "x"], "mode,x\n1,2\n2,2\n", "different values"),
        (["a.csv", "-o", "a.csv"], "mode,x\n1,2\n2,3\n", "exists already"),
        (["--example", "giveway", "-o", "a.csv"], "mine", "exists already"),
        (["--example", "travelmode", "-o", "travelmode.csv"], "", "example's data"),
    ],
)
def test_a_refusal_changes_nothing(nnlogit, arguments, content, message):
    Path("a.csv").write_text(content)
    assert message in nnlogit("init", *arguments, status=2).err
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.csv": content}


def test_the_examples_are_the_bundled_specs():
    assert set(EXAMPLES) == {path.stem for path in (ROOT / "configs").glob("*.yaml")}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_copied_with_its_data(nnlogit, name):
    Path("new").mkdir()
    nnlogit("init", "--example", name, "-o", "new/spec.yaml")
    data = load_spec(Path("new/spec.yaml")).data.path
    assert Path("new", data).read_bytes() == (ROOT / "data" / data).read_bytes()
    assert {path.name for path in Path("new").iterdir()} == {"spec.yaml", data}
    nnlogit("check", "new/spec.yaml")
    assert "existing" in nnlogit("init", "--example", name, "-o", "new/again.yaml").err


def test_an_example_never_replaces_other_data(nnlogit):
    Path("travelmode.csv").write_text("mine")
    assert "exists already" in nnlogit("init", "--example", "travelmode", status=2).err
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]


def test_an_example_is_written_whole_or_not_at_all(nnlogit, monkeypatch):
    def full_disk(path, content):
        if path.suffix == ".yaml":
            raise InputError("no space")
        path.write_bytes(content)

    monkeypatch.setattr(files, "write_atomically", full_disk)
    nnlogit("init", "--example", "giveway", status=2)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_schema_takes_the_examples_and_no_misspelt_key(nnlogit, name):
    schema, spec = nnlogit("schema").json, as_an_editor_loads(ROOT / "configs" / f"{name}.yaml")
    jsonschema.validate(spec, schema)
    for place in (spec, spec["data"], *spec["models"].values()):
        place["chioce"] = "x"
        with pytest.raises(jsonschema.ValidationError, match="chioce"):
            jsonschema.validate(spec, schema)
        del place["chioce"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_the_completion_script_calls_back(nnlogit, shell):
    assert f"_NNLOGIT_COMPLETE={shell}_complete" in nnlogit("completion", shell).out


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("com", ["plain,compare", "plain,completion"]),
        ("fit --form", ["plain,--format"]),
        ("fit --format j", ["plain,json"]),
        ("init --example tr", ["plain,travelmode"]),
        ("init sur", ["file,sur"]),
        ("fit --data sur", ["file,sur"]),
    ],
)
def test_completion_answers(typed, offered):
    asked = {
        "_NNLOGIT_COMPLETE": "bash_complete",
        "COMP_WORDS": f"nnlogit {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert CliRunner().invoke(cli, prog_name="nnlogit", env=asked).stdout.split() == offered
