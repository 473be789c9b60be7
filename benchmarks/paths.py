"""Where the benchmarks read and write."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BENCH = ROOT / ".bench"
ENVIRONMENTS = BENCH / "envs"
WORK = BENCH / "work"


class UnavailableError(Exception):
    """A figure cannot be had here. The message is the reason to print."""


def public_data(name: str) -> Path:
    """A file in the folder that NNLOGIT_DATA names."""
    path = (ROOT / os.environ.get("NNLOGIT_DATA", "../shared/data") / name).resolve()
    if not path.is_file():
        raise UnavailableError(f"no {name}: set NNLOGIT_DATA to the folder that holds it")
    return path


def work_file(name: str) -> Path:
    """A path for a generated table or spec."""
    WORK.mkdir(parents=True, exist_ok=True)
    return WORK / name
