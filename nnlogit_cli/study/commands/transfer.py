"""`transfer`: train on each segment and on the pool, and test on each (Hensher & Ton's Table 4)."""

from dataclasses import replace

from nnlogit_cli.analysis import fit_statistics
from nnlogit_cli.arrays import Bools
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.records import Inlined, record
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.study.attempts import converged_fits, fit_problems
from nnlogit_cli.study.markets import with_found_markets, would_use_markets
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.splits import DEFAULT_TEST_SHARE, POOL, SELF, Split, one_by_one, random_test
from nnlogit_cli.study.study import Study


@record
class Transfer:
    """How well a model that was fitted to one segment predicts another."""

    model: str
    trained_on: str
    tested_on: str
    prediction: Inlined[fit_statistics.Prediction]


@record
class TransferResult:
    header: Inlined[Header]
    segments: list[str]
    cell: tuple[str, str] | None  # the only pair of `trained_on` and `tested_on` that was asked for
    transfers: list[Transfer]


def transfer_models(study: Study, cell: tuple[str, str] | None = None) -> TransferResult:
    """Fit each model to each segment, and score it on its training rows and on each test set.

    `cell` keeps only what was trained on its first segment and tested on its second.
    """
    _check_segments(study, cell)
    study, split = _with_test_split(study)
    segments = {name: rows for name, rows in study.segment_rows().items() if name is not None}
    training_rows = _rows_by_segment(segments, split.training, "training")
    test_rows = _rows_by_segment(segments, ~split.training, "test")
    tasks = {
        (request.name, segment): Task(request, rows)
        for request in study.requests
        for segment, rows in training_rows.items()
        if not cell or segment == cell[0]
    }
    attempts = study.run(tasks)
    transfers = []
    for (model, source), fit in converged_fits(attempts).items():
        for target, rows in ({SELF: training_rows[source]} | test_rows).items():
            if cell and target != cell[1]:
                continue
            data = study.dataset.data.sample(rows)
            scores = fit_statistics.score(fit, data)
            prediction = fit_statistics.prediction(scores, data, study.options.likeliest)
            transfers.append(
                Transfer(model=model, trained_on=source, tested_on=target, prediction=prediction)
            )
    header = header_of(study, "transfer", fit_problems(attempts, study.requests))
    return TransferResult(
        header=replace(header, split=split.description, fitted_on="the training rows"),
        segments=list(segments),
        cell=cell,
        transfers=transfers,
    )


def _check_segments(study: Study, cell: tuple[str, str] | None) -> None:
    if study.saved:
        raise InputError("transfer fits each segment, so it needs the spec, not a saved fit.")
    if not study.options.by:
        raise InputError("transfer needs `by`. Give the column of segments, such as city.")
    names, _ = study.segments
    if len(names) < 2:
        raise InputError(
            f"--by: {study.options.by} has one value in all cases. Give a column of segments."
        )
    if cell:
        source, target = cell
        refuse(list(unknown("--cell", [source], "segment", [*names, POOL])))
        refuse(list(unknown("--cell", [target], "segment", [*names, POOL, SELF])))


def _with_test_split(study: Study) -> tuple[Study, Split]:
    """Return the spec's test split or else a random share of each segment, with its study."""
    study = replace(study, fits_segments=True)
    split = study.split
    if not split.is_test or split.is_of_tasks:  # a transfer is to other people
        study = replace(study, dataset=one_by_one(study.dataset))
        _, segment_of_case = study.segments
        split = random_test(study.dataset, DEFAULT_TEST_SHARE, "--by", segment_of_case)
    if would_use_markets(study):  # they are looked for again, without these test rows
        study = with_found_markets(study, split.training)
    return study, split


def _rows_by_segment(segments: dict[str, Bools], rows: Bools, side: str) -> dict[str, Bools]:
    """Divide one side of the split, training or test, among the segments. None may be empty."""
    by_segment = {name: in_segment & rows for name, in_segment in segments.items()}
    for name, segment_rows in by_segment.items():
        if not segment_rows.any():
            raise InputError(
                f"--by: segment {name} has no {side} cases. Change the split or the segments."
            )
    return by_segment
