"""Makes the fixture of a format version from a spec, with the nnlogit that Python finds.

    python tests/study/released/make.py tests/study/released/version-2/spec.yaml [options of fit]

It writes fit.json and first_cases.csv beside the spec, whose data must be in that folder too.
Never run it on a folder that a release has shipped.
"""

import io
import subprocess
import sys
from pathlib import Path

import pandas as pd

CASES = 5


def make(spec: Path, options: list[str]) -> None:
    def nnlogit(*words: str) -> bytes:
        command = [sys.executable, "-m", "nnlogit_cli", *words, "--jobs", "1"]
        return subprocess.run(command, cwd=spec.parent, stdout=subprocess.PIPE, check=True).stdout

    nnlogit("fit", spec.name, "--save", "fit.json", *options)
    rows = pd.read_csv(io.BytesIO(nnlogit("predict", "fit.json")), dtype=str)
    first = rows[rows.case.isin(rows.case.unique()[:CASES])]
    first.to_csv(spec.with_name("first_cases.csv"), index=False, lineterminator="\n")


if __name__ == "__main__":
    make(Path(sys.argv[1]), sys.argv[2:])
