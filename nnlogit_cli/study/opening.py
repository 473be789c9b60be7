"""Opens a spec or a saved fit with its data, ready for a command."""

import os
from dataclasses import dataclass, replace
from numbers import Integral

from nnlogit_cli.data.changes.implied_signs import with_whole_columns
from nnlogit_cli.data.changes.perturbation import unknown_levers
from nnlogit_cli.data.changes.scenarios import scenario_columns
from nnlogit_cli.data.checks.unknown_columns import hidden_variables
from nnlogit_cli.data.joins.joined_files import with_table_of_alternatives
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.data.totals import weight_columns
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.models.registry import mixture_class
from nnlogit_cli.spec.selection import ModelRequest, select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.saved.data_match import is_own_data, require_variables, widened
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.sources import Source, open_source, saved_requests
from nnlogit_cli.study.splits import is_random, one_by_one
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class Purpose:
    """What a command needs of its study."""

    needs_own_data: bool = False  # a saved fit cannot be given other data
    cross_validates: bool = False  # where the spec has no split
    reads_scenarios: bool = False  # the columns that they name are read too
    reads_forecast_weight: bool = False  # as it does with the scenarios
    in_blocks: bool = False  # it can do without whole arrays of cases by alternatives
    passed: tuple[str, ...] = ()  # columns to hand on as they are


APPLY = Purpose()
PREDICT = Purpose(in_blocks=True)
FIT = Purpose(needs_own_data=True, in_blocks=True)
CURVES = Purpose(needs_own_data=True)
COMPARE = Purpose(needs_own_data=True, cross_validates=True)
ELASTICITIES = Purpose(reads_forecast_weight=True)
SCENARIO = Purpose(reads_scenarios=True)
CHECK = Purpose(needs_own_data=True, reads_scenarios=True, in_blocks=True)
REPORT = Purpose(needs_own_data=True, cross_validates=True, reads_scenarios=True)


def open_study(source: Source, options: Options, purpose: Purpose = APPLY) -> Study:
    opened = open_source(source)
    saved, spec = (opened, opened.spec) if isinstance(opened, Saved) else (None, opened)
    _check_options(options, saved)
    if options.seed is not None:
        spec = spec.model_copy(update={"seed": int(options.seed)})
    requests = saved_requests(saved, options.models) if saved else select(spec, options.models)
    columns = dict.fromkeys(parse(options.by, "--by").columns, "--by") if options.by else {}
    if purpose.reads_scenarios or purpose.reads_forecast_weight:
        columns |= weight_columns(spec)
    columns |= dict.fromkeys(purpose.passed, "--columns")
    reading = ReadOptions(
        source=options.data,
        models={request.key for request in requests},
        columns=columns
        | (scenario_columns(with_table_of_alternatives(spec)) if purpose.reads_scenarios else {}),
        verbatim=purpose.passed,
        levels=saved.levels if saved else None,
        by_name=saved.by_name if saved else (),
        forecast=bool(saved)
        and options.data is not None
        and not (purpose.needs_own_data or options.same_data),
        all_rows=options.all_rows,
        requests=requests,
        in_blocks=purpose.in_blocks and _work_in_blocks(requests),
        axis=saved.alternatives or list(spec.alternatives) if saved else None,
    )
    if saved and options.data is None:
        _require_data(spec)
    dataset = read_dataset(spec, reading)
    for name in columns.keys() - dataset.cases.columns.keys():  # it was left in its own table
        raise InputError(f"{columns[name]}: {name} differs by alternative. Give one value a case.")
    requests = [replace(request, base=dataset.spec.base_row) for request in requests]
    refuse(list(unknown_levers(dataset.spec, dataset.formulas)))
    if saved:
        require_variables(saved, dataset.data)
        saved = widened(saved, [request.name for request in requests], dataset.data)
    is_new = reading.forecast or bool(saved and not is_own_data(saved, dataset))
    is_parted = not is_new and is_random(dataset, options.folds, purpose.cross_validates)
    study = Study(
        dataset=one_by_one(dataset) if is_parted else dataset,
        as_read=dataset,
        requests=with_whole_columns(requests, dataset.whole_sample()),
        options=options,
        saved=saved,
        is_new_data=is_new,
        default_folds=purpose.cross_validates,
        fits_segments=not (saved or purpose.reads_scenarios),
    )
    if not saved:
        study.notes.extend(hidden_variables(dataset.formulas))
    if is_new and not reading.forecast:
        others = listing(path.name for path in spec.other_files)
        source = dataset.cases.source + f" (with {others})" * bool(spec.other_files)
        changed = f"{source} is not the data that {spec.origin.name} was fitted to"
        if purpose.needs_own_data:
            raise InputError(f"{changed}. Give that file with --data, or use the spec.")
        study.notes.append(f"{changed}. The saved estimates are applied to all its rows.")
    if is_new:
        study.notes.extend(
            f"Check that this is real: {far.description}" for far in dataset.far_cells()
        )
    return study


def _work_in_blocks(requests: list[ModelRequest]) -> bool:
    """Whether these models are fitted and described with one block of cases at a time."""
    return all(
        request.settings.utility in ("linear", "formula")
        and not (mixture_class(request) or request.settings.ordered or request.settings.kernel)
        for request in requests
    )


def _check_options(options: Options, saved: Saved | None) -> None:
    """The commands check these ranges themselves; the API's callers meet them here."""
    for name, least in (("seed", 0), ("folds", 0), ("bootstrap", 0), ("jobs", 1)):
        value = getattr(options, name)
        if value is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"{name}: give a whole number, {least} or more, not {value!r}.")
    if not saved:
        return
    if options.refit or options.seed is not None:
        raise InputError(
            "--refit and --seed change the fit, so they need the spec, not a saved fit."
        )
    if options.folds is not None and not saved.all_rows:
        raise InputError(
            "--folds: this fit was saved from the training rows of a test split, and folds go with "
            "a fit on all rows. Use the spec."
        )


def _require_data(spec: Spec) -> None:
    """A saved fit holds no cases."""
    if not spec.data.path:
        raise InputError(
            f"{spec.origin.name} was fitted to data that came from no file. Give them with --data."
        )
    if (path := spec.data_file) and not os.path.exists(path):
        raise InputError(
            f"{spec.origin.name} was fitted to {path}, which is not there. Give the file with "
            "--data."
        )
