"""Opens a spec or a saved fit with its data, ready for a command."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral

import pyarrow as pa

from nnlogit_cli.data.changes.implied_signs import with_signs_and_variables
from nnlogit_cli.data.changes.perturbation import unknown_perturbations
from nnlogit_cli.data.changes.scenarios import scenario_columns
from nnlogit_cli.data.checks.unknown_columns import hidden_variables
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.joins.joined_files import with_table_of_alternatives
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.data.totals import weight_columns
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.models.registry import mixture_class
from nnlogit_cli.spec.selection import ModelRequest, select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.markets import with_found_markets, would_use_markets
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.saved.data_match import is_fitted_data, require_variables, with_more_slots
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.sources import Source, open_source, saved_requests, spec_of
from nnlogit_cli.study.splits import is_random, one_by_one
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class Purpose:
    """What a command needs of its study."""

    needs_fitted_data: bool = False  # a saved fit cannot be given other data
    cross_validates: bool = False  # it uses folds if neither spec nor options give a split
    reads_scenarios: bool = False  # the columns that they name are read too
    reads_forecast_weight: bool = False  # implied by `reads_scenarios`
    in_blocks: bool = False  # it can do without whole arrays of cases by alternatives
    finds_markets: bool = False  # even if neither its folds nor its models would use them
    copied_columns: tuple[str, ...] = ()  # columns to copy unchanged into the output
    may_lack_columns: bool = False  # those that the command asks for, beyond the models' own
    supplied: Mapping[str, pa.Array] | None = None  # as in `ReadOptions`


APPLY = Purpose()  # for a command with no special needs
PREDICT = Purpose(in_blocks=True)
FIT = Purpose(needs_fitted_data=True, in_blocks=True)
CURVES = Purpose(needs_fitted_data=True)
COMPARE = Purpose(
    needs_fitted_data=True, cross_validates=True, reads_scenarios=True, finds_markets=True
)
ELASTICITIES = Purpose(reads_forecast_weight=True)
SCENARIO = Purpose(reads_scenarios=True)
CHECK = Purpose(needs_fitted_data=True, reads_scenarios=True, in_blocks=True, finds_markets=True)


def open_study(source: Source, options: Options, purpose: Purpose = APPLY) -> Study:
    """Select the models and read the data that a command needs. Nothing is fitted yet."""
    opened = open_source(source)
    saved = opened if isinstance(opened, Saved) else None
    spec = spec_of(opened)
    _check_options(options, saved)
    if options.seed is not None:
        spec = spec.model_copy(update={"seed": int(options.seed)})
    requests = saved_requests(saved, options.models) if saved else select(spec, options.models)

    case_columns = _case_columns(spec, options, purpose)
    read_options = _read_options(spec, saved, requests, case_columns, options, purpose)
    if saved and options.data is None:
        _require_data_file(spec)
    dataset = read_dataset(spec, read_options)
    if not purpose.may_lack_columns:
        _require_one_value_per_case(dataset, case_columns)
    # The alternatives may come from the data, so only now is the base's index known.
    requests = [replace(request, base=dataset.spec.base_row) for request in requests]
    refuse(list(unknown_perturbations(dataset)))
    if saved:
        require_variables(saved, dataset.data)
        saved = with_more_slots(saved, [request.name for request in requests], dataset.data)

    is_new_data = read_options.forecast or bool(saved and not is_fitted_data(saved, dataset))
    splits_at_random = not is_new_data and is_random(
        dataset, options.folds, purpose.cross_validates
    )
    study = Study(
        dataset=one_by_one(dataset) if splits_at_random else dataset,
        as_read=dataset,
        requests=with_signs_and_variables(requests, dataset.whole_sample()),
        options=options,
        saved=saved,
        is_new_data=is_new_data,
        default_folds=purpose.cross_validates,
        # A saved fit must keep its split, and a scenario only groups its results by segment.
        fits_segments=not (saved or purpose.reads_scenarios),
    )
    if not saved:
        study.notes.extend(hidden_variables(dataset.formulas))
    if is_new_data and not read_options.forecast:
        mismatch = _describe_mismatch(spec, dataset)
        if purpose.needs_fitted_data:
            raise InputError(f"{mismatch}. Give that file with --data, or use the spec.")
        study.notes.append(f"{mismatch}. The saved estimates are applied to all its rows.")
    if is_new_data:
        study.notes.extend(
            f"Check that this is real: {outlier.description}" for outlier in dataset.outliers()
        )
    if purpose.finds_markets or would_use_markets(study):
        return with_found_markets(study)
    return study


def _case_columns(spec: Spec, options: Options, purpose: Purpose) -> dict[str, str]:
    """Return the extra columns that need one value a case, each with the setting that names it."""
    columns: dict[str, str] = {}
    if options.by:
        columns |= dict.fromkeys(parse(options.by, "--by").columns, "--by")
    if purpose.reads_scenarios or purpose.reads_forecast_weight:
        columns |= weight_columns(spec)
    return columns | dict.fromkeys(purpose.copied_columns, "--columns")


def _read_options(
    spec: Spec,
    saved: Saved | None,
    requests: list[ModelRequest],
    case_columns: dict[str, str],
    options: Options,
    purpose: Purpose,
) -> ReadOptions:
    columns = dict(case_columns)
    if purpose.reads_scenarios:
        columns |= scenario_columns(with_table_of_alternatives(spec))
    read_options = ReadOptions(
        source=options.data,
        models={request.key for request in requests},
        columns=columns,
        verbatim=purpose.copied_columns,
        all_rows=options.all_rows,
        requests=requests,
        optional=columns if purpose.may_lack_columns else (),
        supplied=purpose.supplied,
        in_blocks=purpose.in_blocks and _can_work_in_blocks(requests),
    )
    if not saved:
        return read_options
    has_other_data = options.data is not None and not options.same_data
    return replace(
        read_options,
        levels=saved.levels,
        by_name=saved.by_name,
        axis=saved.alternatives or list(spec.alternatives),
        forecast=has_other_data and not purpose.needs_fitted_data,
    )


def _require_one_value_per_case(dataset: Dataset, case_columns: dict[str, str]) -> None:
    """Refuse a column that stayed in the table of alternatives, since it varies within a case."""
    for name, asked_by in case_columns.items():
        if name not in dataset.cases.columns:
            raise InputError(f"{asked_by}: {name} differs by alternative. Give one value a case.")


def _describe_mismatch(spec: Spec, dataset: Dataset) -> str:
    """Say that these are not the data of the saved fit, and name all their files."""
    files = dataset.cases.source
    if spec.other_files:
        files += f" (with {listing(path.name for path in spec.other_files)})"
    return f"{files} is not the data that {spec.origin.name} was fitted to"


def _can_work_in_blocks(requests: list[ModelRequest]) -> bool:
    """Tell whether these models can be fitted and described with one block of cases at a time."""
    return all(
        request.settings.utility in ("linear", "formula")
        and not (mixture_class(request) or request.settings.ordered or request.settings.kernel)
        for request in requests
    )


def _check_options(options: Options, saved: Saved | None) -> None:
    """Refuse an option that is out of range, or that does not go with a saved fit."""
    # Click has checked these ranges for the commands, but nothing has for the API.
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


def _require_data_file(spec: Spec) -> None:
    """Refuse a saved fit whose data file cannot be found. The fit itself holds no cases."""
    if not spec.data.path:
        raise InputError(
            f"{spec.origin.name} was fitted to data that came from no file. Give them with --data."
        )
    if (path := spec.data_file) and not os.path.exists(path):
        raise InputError(
            f"{spec.origin.name} was fitted to {path}, which is not there. Give the file with "
            "--data."
        )
