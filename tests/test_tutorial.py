"""Follows the tutorial, the studies and the README, and finds what they show in the output."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from tests.helpers import GIVEWAY, ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")


def follow(page, nnlogit):
    """Gives the commands that it ran."""
    text, ran = (ROOT / "docs" / page).read_text(encoding="utf-8"), set()
    for kind, body in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if kind in ("yaml", "csv"):
            Path("nnlogit.yaml" if kind == "yaml" else "new.csv").write_text(body)
        elif kind == "python":
            exec(body, {})
        for step in re.split(r"(?m)^\$ ", body)[1:]:
            command, *shown = step.splitlines()
            program, *arguments = shlex.split(command)
            assert program == "nnlogit"
            run = nnlogit(*arguments)
            ran.add(arguments[0])
            printed = " ".join((run.out + run.err).split())
            for line in shown:
                assert " ".join(line.removesuffix("...").split()) in printed, command
    return ran


def test_the_tutorial_runs_as_written(nnlogit):
    shutil.copy(ROOT / "data" / "travelmode.csv", ".")
    ran = follow("tutorial.md", nnlogit)
    assert ran >= {"init", "check", "fit", "compare", "predict", "scenario", "report"}
    assert "Verdict" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("page", "example", "finding"),
    [("fare-study.md", "fares", "51,665"), ("choice-experiment.md", "coffee", "1.824")],
)
def test_a_study_runs_as_written_and_is_the_example(nnlogit, page, example, finding):
    assert follow(page, nnlogit) >= {"init", "compare", "scenario", "report"}
    answer, _ = Path("report.html").read_text(encoding="utf-8").split('id="evidence"')
    assert "(simulated data)</h1>" in answer
    assert f"<td>{finding}</td>" in answer
    nnlogit("init", "--example", example, "-o", "copy.yaml")
    typed, copied = (yaml.safe_load(Path(f"{n}.yaml").read_text()) for n in ("nnlogit", "copy"))
    assert typed == copied


def test_the_readme_shows_what_the_demo_prints(nnlogit):
    [shown] = re.findall(r"(?ms)^\$ nnlogit compare configs/giveway.yaml\n(.*?)^```", README)
    printed = " ".join(nnlogit("compare", GIVEWAY, "--jobs", 1).out.split())
    for part in shown.split("...\n"):
        assert " ".join(part.split()) in printed


def test_every_link_in_the_docs_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
