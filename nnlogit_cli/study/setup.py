"""Opens a spec or a saved fit with its data, ready for any command."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.analysis import Record
from nnlogit_cli.analysis.ranges import ranges
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.changes import scenario_columns
from nnlogit_cli.data.survey import Reading, Survey, read_survey
from nnlogit_cli.errors import EstimationError, InputError, refuse
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.expressions.formulas import Formula
from nnlogit_cli.paths import expanded
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.spec.load import build_spec, load_spec
from nnlogit_cli.spec.selection import Request, select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study import saved as saving
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.runner import Attempt, Task, fit_all
from nnlogit_cli.study.saved import Saved
from nnlogit_cli.study.splits import POOL, Split, group_cases, is_random, make_split, one_by_one

Source = str | Path | Mapping[str, Any] | Spec | Saved

_FEWEST_DRAWS = 40  # for one to lie beyond each end of a 95% interval


@dataclass(frozen=True)
class Study:
    survey: Survey
    as_read: Survey  # the same, unless a random split has parted the cases of a count
    requests: list[Request]
    options: Options
    saved: Saved | None = None
    is_new_data: bool = False  # a saved fit on other data than it was fitted to
    default_folds: bool = False
    fits_segments: bool = True  # so a random test share is taken from each of them
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def note_absent_weights(self) -> None:
        """For a command that sums over the cases of new data."""
        for key in ("weight", "count"):
            if (
                text := getattr(self.survey.spec.data, key)
            ) and key not in self.survey.formulas.rules:
                self.note(
                    f"{self.survey.cases.source} lacks data.{key} ({text}), so its cases count "
                    "equally."
                )

    @cached_property
    def segments(self) -> tuple[list[str], Ints | None]:
        if not self.options.by:
            return [], None
        formula = Formula("by", parse(self.options.by, "--by"), None, "--by")
        names, groups = group_cases(self.survey, formula, limits.SEGMENTS)
        if {POOL, "self"} & set(names):
            raise InputError(f"--by: {POOL} and self are names in the tables. Rename that segment.")
        return names, groups

    def segment_rows(self) -> dict[str | None, Bools]:
        """Each segment and the pool; or, with no segments, all the cases under None."""
        (names, groups), everyone = self.segments, np.ones(len(self.survey), dtype=bool)
        return {
            **{name: groups == k for k, name in enumerate(names)},
            POOL if names else None: everyone,
        }

    @cached_property
    def split(self) -> Split:
        if self.is_new_data:
            return Split(np.ones(len(self.survey), dtype=bool))
        strata = self.segments[1] if self.fits_segments else None
        return make_split(self.survey, self.options.folds, self.default_folds, strata)

    @cached_property
    def training(self) -> Bools:
        """The rows of the fits that are reported."""
        everything = self.saved.all_rows if self.saved else self.options.refit
        return self.split.training | everything

    @property
    def trained_ranges(self) -> list[Record]:
        return self.saved.ranges if self.saved else ranges(self.survey.data.sample(self.training))

    def run(self, tasks: Mapping[Any, Task]) -> dict[Any, Attempt]:
        return fit_all(self.survey.data, tasks, self.options) if tasks else {}

    def fits(self, rows: Mapping[str | None, Bools]) -> dict[tuple[str, str | None], Attempt]:
        """The reported fit of each model on each of these sets of rows."""
        if self.saved:
            return {
                (r.name, segment): self.saved.fits[r.name]
                for r in self.requests
                for segment in rows
            }
        return self.run(
            {(r.name, s): self.task(r, mask) for r in self.requests for s, mask in rows.items()}
        )

    def task(self, request: Request, rows: Bools) -> Task:
        if not (rows & self.training).any():
            raise InputError(
                "--by: a segment has no training cases. Change the split or the segments."
            )
        return Task(request, rows & self.training)

    def resampled(
        self, fits: Mapping[tuple[str, str | None], Fit]
    ) -> dict[tuple[str, str | None], list[Fit]]:
        """Each fit again on bootstrap draws of its respondents, with the settings that it chose."""
        draws = range(self.options.bootstrap)
        if not draws:
            return {key: [] for key in fits}
        if self.is_new_data:
            raise InputError(
                "--bootstrap fits the models again, so it needs the data they were fitted to."
            )
        if len(draws) < _FEWEST_DRAWS:
            self.note(
                f"--bootstrap: {len(draws)} draws are too few for a 95% interval, which comes out "
                "too narrow. Use 200 or more."
            )
        requests, tasks = {r.name: r for r in self.requests}, dict[Any, Task]()
        # A saved fit was fitted to the pool, whichever segment it is applied to.
        fitted = {(name, s): (name, None if self.saved else s) for name, s in fits}
        rows = self.segment_rows() | {None: self.training}
        for key, (name, segment) in fitted.items():
            request = replace(requests[name], in_fold=True, tuned=fits[key].settings)
            training = rows[segment] & self.training
            tasks |= {(name, segment, d): Task(request, training, d) for d in draws}
        done = self.sound(self.run(tasks))
        found = {
            key: [done[*own, d] for d in draws if (*own, d) in done] for key, own in fitted.items()
        }
        for (name, _), kept in found.items():
            if lost := len(draws) - len(kept):
                self.note(f"{name}: {lost} of {len(draws)} bootstrap fits failed and are left out.")
        return found

    def as_saved(self, fits: dict[str, Fit], results: Record) -> Saved:
        spec, source = self.survey.spec, self.options.data
        if source is not None:
            path = str(source) if isinstance(source, Path) else None
            spec = spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})
        levels = {name: list(known) for name, known in self.survey.levels.items()}
        digest, everyone = self.as_read.data.fingerprint(), bool(self.training.all())
        trained = saving.plain(self.trained_ranges)
        return Saved(spec, fits, levels, trained, digest, everyone, results)

    def header(self, command: str) -> Record:
        spec, rows = self.survey.spec, "all rows" if self.training.all() else "the training rows"
        return {
            "command": command,
            "title": spec.title,
            "seed": spec.seed,
            "data": self.survey.ledger,
            "alternatives": list(spec.alternatives),
            "signs": spec.signs,
            "left_at_zero": {
                name: [other for other in spec.alternatives if other not in given]
                for name, given in spec.attributes.items()
                if isinstance(given, dict) and len(given) < len(spec.alternatives)
            },
            "split": self.split.description,
            "fitted_on": "other data" if self.is_new_data else rows,
            "by": self.options.by,
            "notes": self.notes,
        }

    def sound(self, attempts: Mapping[Any, Attempt]) -> dict[Any, Fit]:
        return {
            key: fit for key, fit in attempts.items() if isinstance(fit, Fit) and not fit.problem
        }

    def problems(self, attempts: Mapping[tuple[str, str | None], Attempt]) -> list[str]:
        """Why some models have no estimate, or did not converge."""
        where, found = {r.name: r.where for r in self.requests}, []
        for (name, segment), attempt in attempts.items():
            lines: Iterable[str] = ()
            if isinstance(attempt, EstimationError):
                lines = attempt.args
            elif attempt.problem:
                lines = [f"{where[name]}: {name} did not converge: {attempt.problem}"]
            found += [f"In segment {segment}: {line}" if segment else line for line in lines]
        return list(dict.fromkeys(found))


def open_source(source: Source) -> Spec | Saved:
    if isinstance(source, Spec | Saved):
        return source
    if isinstance(source, Mapping):
        return build_spec(dict(source))
    path = expanded(source)
    return saving.load(path) if saving.is_saved_fit(path) else load_spec(path)


def input_files(opened: Spec | Saved, data: Any) -> list[Path]:
    """The files that must not be written over."""
    spec = opened.spec if isinstance(opened, Saved) else opened
    paths = [spec.file, spec.data_file or spec.data.path, data]
    return [Path(path) for path in paths if isinstance(path, str | Path)]


def saved_requests(saved: Saved, names: Sequence[str]) -> list[Request]:
    requests = select(saved.spec, list(saved.fits))
    refuse(
        list(unknown("--models", names, "saved model", [*saved.fits, *(r.key for r in requests)]))
    )
    return [r for r in requests if not names or r.name in names or r.key in names]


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


def open_study(
    source: Source,
    options: Options,
    scenarios: bool = False,
    folds: bool = False,
    refits: bool = False,
) -> Study:
    """`scenarios` reads their columns too. `folds` cross-validates where the spec has no split.
    `refits` marks a command that needs a saved fit's own data."""
    opened = open_source(source)
    saved, spec = (opened, opened.spec) if isinstance(opened, Saved) else (None, opened)
    _check_options(options, saved)
    if options.seed is not None:
        spec = spec.model_copy(update={"seed": int(options.seed)})
    requests = saved_requests(saved, options.models) if saved else select(spec, options.models)
    columns = dict.fromkeys(parse(options.by, "--by").columns, "--by") if options.by else {}
    reading = Reading(
        source=options.data,
        models={request.key for request in requests},
        columns=columns | (scenario_columns(spec) if scenarios else {}),
        levels=saved.levels if saved else None,
        forecast=bool(saved) and options.data is not None and not (refits or options.same_data),
        all_rows=options.all_rows,
    )
    if saved and options.data is None:
        _require_data(spec)
    survey = read_survey(spec, reading)
    is_new = reading.forecast or bool(saved and survey.data.fingerprint() != saved.data_hash)
    parted = (
        one_by_one(survey) if not is_new and is_random(survey, options.folds, folds) else survey
    )
    study = Study(parted, survey, requests, options, saved, is_new, folds, not (saved or scenarios))
    if is_new and not reading.forecast:
        changed = f"{survey.cases.source} is not the data that {spec.origin.name} was fitted to"
        if refits:
            raise InputError(f"{changed}. Give that file with --data, or use the spec.")
        study.notes.append(f"{changed}. The saved estimates are applied to all its rows.")
    return study
