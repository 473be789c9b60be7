"""Follows the tutorial, and finds each line that it shows in what the command prints."""

import re
import shlex
import shutil
from pathlib import Path

from tests.helpers import ROOT


def test_the_tutorial_runs_as_written(nnlogit):
    shutil.copy(ROOT / "data" / "travelmode.csv", ".")
    text, ran = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), set()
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
    assert ran >= {"init", "check", "fit", "compare", "predict", "scenario", "report"}
    assert "Verdict" in Path("report.html").read_text(encoding="utf-8")
