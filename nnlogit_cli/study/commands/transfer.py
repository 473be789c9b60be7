"""`transfer`: train on each segment and on the pool, and test on each (Hensher & Ton's Table 4)."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis import fit_statistics
from nnlogit_cli.arrays import Bools
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.records import Inlined, record
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.study.attempts import converged_fits, fit_problems
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.splits import DEFAULT_TEST_SHARE, POOL, SELF, Split, one_by_one, random_test
from nnlogit_cli.study.study import Study


@record
class Transfer:
    model: str
    trained_on: str
    tested_on: str
    prediction: Inlined[fit_statistics.Prediction]


@record
class TransferResult:
    header: Inlined[Header]
    segments: list[str]
    cell: tuple[str, str] | None
    transfers: list[Transfer]


def transfer_models(study: Study, cell: tuple[str, str] | None = None) -> TransferResult:
    """`cell` keeps only what was trained on its first segment and tested on its second."""
    _check(study, cell)
    study, split = _test_split(study)
    groups = {name: rows for name, rows in study.segment_rows().items() if name is not None}
    trained = _side(groups, split.training, "training")
    tested = _side(groups, ~split.training, "test")
    sources = {s: rows for s, rows in trained.items() if not cell or s == cell[0]}
    attempts = study.run(
        {(r.name, s): Task(r, rows) for r in study.requests for s, rows in sources.items()}
    )
    records = []
    for (model, segment), fit in converged_fits(attempts).items():
        for target, rows in ({SELF: trained[segment]} | tested).items():
            if not cell or target == cell[1]:
                data = study.dataset.data.sample(rows)
                found = fit_statistics.prediction(
                    fit_statistics.score(fit, data), data, study.options.likeliest
                )
                records.append(
                    Transfer(model=model, trained_on=segment, tested_on=target, prediction=found)
                )
    header = header_of(study, "transfer", fit_problems(attempts, study.requests))
    return TransferResult(
        header=replace(header, split=split.description, fitted_on="the training rows"),
        segments=list(groups),
        cell=cell,
        transfers=records,
    )


def _check(study: Study, cell: tuple[str, str] | None) -> None:
    if study.saved:
        raise InputError("transfer fits each segment, so it needs the spec, not a saved fit.")
    if not study.options.by:
        raise InputError("transfer needs `by`. Give the column of segments, such as city.")
    names = study.segments[0]
    if len(names) < 2:
        raise InputError(
            f"--by: {study.options.by} has one value in all cases. Give a column of segments."
        )
    if cell:
        refuse(list(unknown("--cell", cell[:1], "segment", [*names, POOL])))
        refuse(list(unknown("--cell", cell[1:], "segment", [*names, POOL, SELF])))


def _test_split(study: Study) -> tuple[Study, Split]:
    """The spec's test rows, or else a random share of each segment."""
    study = replace(study, fits_segments=True)
    if study.split.is_test:
        return study, study.split
    study = replace(study, dataset=one_by_one(study.dataset))
    return study, random_test(study.dataset, DEFAULT_TEST_SHARE, "--by", study.segments[1])


def _side(groups: dict[str, Bools], rows: Bools, side: str) -> dict[str, Bools]:
    parts = {name: own & rows for name, own in groups.items()}
    if empty := [name for name, part in parts.items() if not np.any(part)]:
        raise InputError(
            f"--by: segment {empty[0]} has no {side} cases. Change the split or the segments."
        )
    return parts
