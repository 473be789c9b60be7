"""Time nnlogit beside its peers and print a Markdown table of the ratios."""

import argparse
import compileall
import json
import sys
from dataclasses import asdict

from benchmarks import markdown, scoring
from benchmarks.jobs import JOBS
from benchmarks.paths import BENCH, ROOT, UnavailableError


def run_job(name: str) -> list[scoring.Row]:
    """Run a job, keep every side's figures in .bench/results, and judge them."""
    print(name, file=sys.stderr)
    try:
        contest = JOBS[name]()
    except UnavailableError as error:
        return [scoring.skipped(name, "", str(error))]
    record = BENCH / "results" / f"{name}.json"
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(asdict(contest), indent=2))
    return list(scoring.rows(name, contest))


def main() -> None:
    """Run the jobs that the command line names, or all of them."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} (default: all)")
    names = parser.parse_args().jobs or list(JOBS)
    if unknown := [name for name in names if name not in JOBS]:
        parser.error(f"no job {unknown[0]}. The jobs are {', '.join(JOBS)}.")
    for package in ("nnlogit_cli", "benchmarks"):
        compileall.compile_dir(ROOT / package, quiet=2)
    print(markdown.table(scoring.HEADER, [row for name in names for row in run_job(name)]))


if __name__ == "__main__":
    main()
