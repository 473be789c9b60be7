"""A path means the same file to every command, and no input is ever written over."""

import ntpath
import os
import shutil
import subprocess
import sys

import pytest

from nnlogit_cli import api, paths
from nnlogit_cli.errors import InputError
from nnlogit_cli.files import bundled

SPEC = """
data: {path: "%s", layout: long, case: individual, alternative: mode, choice: choice}
alternatives: {air: {code: 1}, train: {code: 2}, bus: {code: 3}, car: {code: 4}}
attributes: {cost: invc}
scenarios: {dear: {set: {invc: invc * 2}}}
"""


@pytest.fixture
def dataset(folder, monkeypatch):
    """In the home folder, and named by spec.yaml as ~/survey.csv."""
    (home := folder / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("USERPROFILE", str(home))
    (folder / "spec.yaml").write_text(SPEC % "~/survey.csv")
    file = shutil.copyfile(bundled("data", "travelmode.csv"), home / "survey.csv")
    yield file
    assert file.read_bytes() == bundled("data", "travelmode.csv").read_bytes()


@pytest.mark.parametrize("name", ["~/survey.csv", "home/survey.csv", "link.csv"])
@pytest.mark.parametrize("command", ["fit -o", "fit --save", "report -o", "predict -o"])
def test_no_spelling_of_the_data_is_written_over(nnlogit, dataset, command, name):
    os.symlink(dataset, "link.csv")
    assert "is an input" in nnlogit(*command.split(), name, "spec.yaml", status=2).err


def test_data_on_standard_input_are_not_written_over(dataset):
    words = [sys.executable, "-m", "nnlogit_cli", "fit", "spec.yaml", "--data", "-", "-o", dataset]
    with dataset.open() as file:
        done = subprocess.run(words, stdin=file, capture_output=True, text=True)
    assert done.returncode == 2
    assert "is an input" in done.stderr


def test_every_option_takes_the_home_folder(nnlogit, dataset):
    home = dataset.parent
    shutil.copy("spec.yaml", home)
    nnlogit("fit", "~/spec.yaml", "--data=~/survey.csv", "--save=~/f.json", "--cache=~/jobs")
    nnlogit("scenario", "~/f.json", "--from=~/spec.yaml", "--output=~/out.txt")
    nnlogit("init", "~/survey.csv", "--output=~/draft.yaml")
    nnlogit("check", "~/draft.yaml")
    assert all((home / name).exists() for name in ("f.json", "jobs", "out.txt"))


def test_a_saved_fit_finds_its_data_when_moved_or_linked(nnlogit, dataset, folder):
    os.makedirs("a/b")
    nnlogit("fit", "spec.yaml", "--save", "moved.json")
    nnlogit("fit", "spec.yaml", "--data", "home/survey.csv", "--save", "linked.json")
    os.rename("moved.json", "a/b/moved.json")
    os.symlink(folder / "linked.json", "a/b/linked.json")
    for name in ("moved", "linked"):
        assert nnlogit("predict", f"a/b/{name}.json").out == nnlogit("predict", "spec.yaml").out


@pytest.mark.parametrize("data", [None, "home/survey.csv", "~/survey.csv"])
def test_python_keeps_its_files_when_the_working_folder_changes(dataset, folder, data):
    (folder / "spec.yaml").write_text(SPEC % "home/survey.csv")
    result = api.fit("spec.yaml", data)
    os.chdir(dataset.parent)
    for name in ("survey.csv", "~/survey.csv", "../spec.yaml"):
        with pytest.raises(InputError, match="is an input"):
            result.save(name)
    result.save("~/f.json")
    assert api.predict("~/f.json").predictions.equals(api.predict(result).predictions)


def test_data_on_another_drive_are_named_in_full(nnlogit, dataset, monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: ntpath.relpath("D:/a.csv", "C:/work"))
    nnlogit("init", "home/survey.csv")
    nnlogit("fit", "-m", "linear", "--save", "f.json")
    assert nnlogit("predict", "f.json").out.count("\n") == 841


@pytest.mark.parametrize("name", ["-", "~", "~root", "a.csv", "../b/c.csv"])
def test_a_written_path_reads_back(dataset, folder, name):
    written = paths.relative_text(folder, folder / name)
    assert written != paths.STDIN
    assert paths.resolved(written, folder).resolve() == (folder / name).resolve()
