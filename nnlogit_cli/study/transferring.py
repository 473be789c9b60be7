"""`transfer`: train on each segment and on the pool, and test on each (Hensher & Ton's Table 4)."""

import numpy as np

from nnlogit_cli.analysis import Record, scores
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.study.runner import Task
from nnlogit_cli.study.saved import plain
from nnlogit_cli.study.setup import Study
from nnlogit_cli.study.splits import DEFAULT_TEST_SHARE, POOL, test_by_share

SELF = "self"


def transfer_models(study: Study, cell: tuple[str, str] | None = None) -> Record:
    """`cell` keeps only what was trained on its first segment and tested on its second."""
    names, segments = study.segments
    if study.saved:
        raise InputError("transfer fits each segment, so it needs the spec, not a saved fit.")
    if len(names) < 2:
        raise InputError(
            f"--by: {study.options.by} has one value in all cases. Give a column of segments."
        )
    if cell:
        refuse(
            [
                *unknown("--cell", cell[:1], "segment", [*names, POOL]),
                *unknown("--cell", cell[1:], "segment", [*names, POOL, SELF]),
            ]
        )
    split, groups = study.split, study.segment_rows()
    if not split.is_test:
        split = test_by_share(study.survey, DEFAULT_TEST_SHARE, "--by", segments)
    tested = {name: rows & ~split.training for name, rows in groups.items()}
    trained = {name: rows & split.training for name, rows in groups.items()}
    for side, sets in (("training", trained), ("test", tested)):
        if empty := [name for name, rows in sets.items() if not np.any(rows)]:
            raise InputError(
                f"--by: segment {empty[0]} has no {side} cases. Change the split or the segments."
            )
    attempts = study.run(
        {(r.name, s): Task(r, rows) for r in study.requests for s, rows in trained.items()}
    )
    records = []
    for (model, segment), fit in study.sound(attempts).items():
        for target, rows in ({SELF: trained[segment]} | tested).items():
            data = study.survey.data.sample(rows)
            labels = {"model": model, "trained_on": segment, "tested_on": target}
            records.append(
                labels | scores.prediction(scores.score(fit, data), data, study.options.likeliest)
            )
    records = [r for r in records if cell in (None, (r["trained_on"], r["tested_on"]))]
    header = study.header("transfer") | {
        "split": split.description,
        "fitted_on": "the training rows",
    }
    return plain(
        header
        | {
            "segments": list(groups),
            "cell": cell,
            "transfers": records,
            "problems": study.problems(attempts),
        }
    )
