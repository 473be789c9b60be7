"""lcl-choice with five starts, and otherwise its default settings, from long data."""

import time

import lcl
import polars as pl

from benchmarks.peers.task import read_task, report

STARTS = 5


def main() -> None:
    """Fit and report. `fit` includes compiling, and the standard errors."""
    task = read_task()
    data, names = task.spec["data"], list(task.spec["attributes"])
    frame = pl.DataFrame(
        {
            name: task.frame[name].to_numpy()
            for name in task.frame
            if name in [*names, *data.values()]
        }
    )
    spec = lcl.LCLSpec(
        ids=lcl.ChoiceIds(
            alt=data["alternative"],
            case=data["case"],
            panel=data["respondent"],
            choice=data["choice"],
        ),
        utility_formula=f"{data['choice']} ~ {' + '.join(names)}",
        classes=task.model["classes"],
    )
    start = time.perf_counter()
    results = lcl.fit(frame, spec, options=lcl.Options(fit=lcl.FitOptions(starts=STARTS)))
    seconds = time.perf_counter() - start
    report(time.perf_counter() - seconds, results.loglik(frame))


if __name__ == "__main__":
    main()
