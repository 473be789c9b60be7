"""Time reading and checking simulated files of two sizes, and print a Markdown table."""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

CASES = (100_000, 1_000_000)
RUNS = 3
HEADER = ("file", "cases", "file MB", "seconds", "CPU seconds", "peak MB", "CPU ms per file MB")


def read(spec_path: Path) -> None:
    """Read one spec's data, and print the time that it took once the imports were done."""
    from nnlogit_cli.data.read import read_dataset
    from nnlogit_cli.data.read_options import ReadOptions
    from nnlogit_cli.spec.load import load_spec

    spec = load_spec(spec_path)
    wall, cpu = time.perf_counter(), time.process_time()
    read_dataset(spec, ReadOptions())
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))


def row(label: str, cases: int, spec_path: Path) -> list[str]:
    """The quickest of several runs, each in a process of its own. The table is then deleted."""
    from benchmarks.markdown import number
    from benchmarks.paths import ROOT
    from benchmarks.timer import time_process

    print(label, cases, file=sys.stderr)
    command = [sys.executable, "-m", "benchmarks.reading", "--read", str(spec_path)]
    runs = [time_process(command, variables={"PYTHONPATH": str(ROOT)}) for _ in range(RUNS)]
    if failures := [run.stderr for run in runs if run.status]:
        sys.exit(failures[0])
    wall, cpu, peak = min((*json.loads(run.stdout), run.megabytes) for run in runs)
    table = Path(json.loads(spec_path.read_text())["data"]["path"])
    size = table.stat().st_size / 1e6
    table.unlink()
    return [label, f"{cases:,}", *map(number, (size, wall, cpu, peak, 1000 * cpu / size))]


def rows(sizes: list[int]) -> Iterator[list[str]]:
    """Six alternatives and five attributes; then 100 alternatives, about ten of them on offer."""
    from benchmarks.simulation import Simulation
    from benchmarks.specs import simulated

    dense = Simulation(cases=0, seed=2)  # its own seed, so its files are no other benchmark's
    for file_type in ("csv", "parquet"):
        for layout in ("wide", "long"):
            for cases in sizes:
                spec_path = simulated(replace(dense, cases=cases), layout, file_type)
                yield row(f"{layout} {file_type}", cases, spec_path)
    for cases in sizes:
        sparse = replace(dense, cases=cases // 10, alternatives=100, availability=0.1)
        yield row("long csv, 10 of 100 alternatives", sparse.cases, simulated(sparse, "long"))


def main() -> None:
    """Imports wait until they are used, so that a timed process holds only the reader."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("cases", nargs="*", type=int, default=CASES, help="the sizes to read")
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.read:
        read(options.read)
        return
    from benchmarks import markdown

    print(markdown.table(HEADER, rows(options.cases)))


if __name__ == "__main__":
    main()
