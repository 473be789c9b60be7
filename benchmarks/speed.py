"""Time nnlogit beside its peers and print a Markdown table of the ratios."""

import argparse
import compileall
import json
import sys
from dataclasses import asdict

from benchmarks import markdown, processor, scoring
from benchmarks.headline import HEADLINE
from benchmarks.jobs import JOBS
from benchmarks.paths import BENCH, ROOT, UnavailableError


def run_job(name: str, setting: str) -> list[scoring.Row]:
    """Run a job, keep every side's figures in .bench/results, and judge them."""
    print(f"{name}, AVX-512 {setting}", file=sys.stderr)
    try:
        with processor.avx512(is_on=setting == "on"):
            contest = JOBS[name]()
    except UnavailableError as error:
        return [scoring.skipped(name, "", str(error))]
    record = BENCH / "results" / f"{name}-{setting}.json"
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(asdict(contest), indent=2))
    return list(scoring.rows(name, contest))


def main() -> None:
    """Run the jobs that the command line names, or all of them."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    known = f"headline (the first {len(HEADLINE)}), {', '.join(JOBS)}"
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"{known} (default: all)")
    parser.add_argument("--avx512", choices=["off", "on", "both"], default="both")
    given = parser.parse_args()
    groups = {"headline": list(JOBS)[: len(HEADLINE)]}
    names = [name for word in given.jobs or JOBS for name in groups.get(word, [word])]
    if unknown := [name for name in names if name not in JOBS]:
        parser.error(f"no job {unknown[0]}. The jobs are {known}.")
    settings = ["off", "on"] if given.avx512 == "both" else [given.avx512]
    for package in ("nnlogit_cli", "benchmarks"):
        compileall.compile_dir(ROOT / package, quiet=2)
    print(processor.description())
    for setting in settings if processor.avx512_features() else ["off"]:
        rows = [row for name in names for row in run_job(name, setting)]
        print(f"\nAVX-512 {setting}\n\n{markdown.table(scoring.HEADER, rows)}", flush=True)


if __name__ == "__main__":
    main()
