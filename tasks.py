"""Sets nnlogit up in a clone and runs a task there, on Linux, macOS or Windows.

python tasks.py TASK [ARGUMENTS]

demo     compare seven models on simulated data
test     run the tests; any arguments go to pytest
oldest   the same, with the oldest version of each dependency that pyproject.toml allows
newest   the same, with the newest dependencies for the Python that runs this file
lint     ruff, mypy and import-linter
cases    the reference cases listed in .ci/cases, from ../shared/reference
docs     write the generated pages again
bench    race the peers; any arguments name the jobs
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("nnlogit needs Python 3.11 or later.")

import tomllib

ROOT = Path(__file__).resolve().parent
PROJECT = ROOT / "pyproject.toml"
REFERENCE = ROOT.parent / "shared" / "reference"


def run(*command: object, **variables: str) -> None:
    done = subprocess.run(list(map(str, command)), cwd=ROOT, env=os.environ | variables)
    if done.returncode:
        sys.exit(done.returncode)


def install(extra: str = "", folder: str = ".venv", pins: tuple[str, ...] = ()) -> Path:
    """The folder of the environment's programs. It installs again when pyproject.toml changes."""
    home = ROOT / folder
    programs = home / ("Scripts" if os.name == "nt" else "bin")
    stamp = home / f".installed-{extra}".rstrip("-")
    if not stamp.exists() or stamp.stat().st_mtime < PROJECT.stat().st_mtime:
        print(f"Installing into {folder}. This can take a minute.", file=sys.stderr)
        if not programs.exists():
            venv.create(home, with_pip=True, symlinks=os.name != "nt")
        target = f".[{extra}]" if extra else "."
        run(programs / "python", "-m", "pip", "install", "--quiet", "--editable", target, *pins)
        stamp.touch()
    return programs


def demo() -> None:
    run(install() / "nnlogit", "compare", "configs/giveway.yaml")


def test(*arguments: str) -> None:
    run(install("dev") / "pytest", "-n", "auto", *arguments)


def oldest(*arguments: str) -> None:
    project = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]
    needs = project["dependencies"] + project["optional-dependencies"]["cluster"]
    pins = tuple(need.replace(">=", "==") for need in needs)
    run(install("dev", ".venv-oldest", pins) / "pytest", "-n", "auto", *arguments)


def newest(*arguments: str) -> None:
    folder = f".venv-{sys.version_info.major}.{sys.version_info.minor}"
    programs = install("dev", folder, ("--upgrade", "--upgrade-strategy=eager"))
    run(programs / "pytest", "-n", "auto", *arguments)


def lint() -> None:
    programs = install("dev")
    run(programs / "ruff", "check", ".")
    run(programs / "ruff", "format", "--check", ".")
    run(programs / "mypy")
    run(programs / "lint-imports")


def cases() -> None:
    programs, names = install(), (ROOT / ".ci" / "cases").read_text(encoding="utf-8").split()
    files = [REFERENCE / "cases" / f"{name}.yaml" for name in names]
    run(programs / "python", REFERENCE / "check.py", *files, NNLOGIT=str(programs / "nnlogit"))


def docs() -> None:
    run(install("dev") / "python", "-m", "docs.generate")


def bench(*jobs: str) -> None:
    run(install("dev") / "python", "-m", "benchmarks.speed", *jobs)


TASKS = {task.__name__: task for task in (demo, test, oldest, newest, lint, cases, docs, bench)}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    TASKS[sys.argv[1]](*sys.argv[2:])
