"""The cases and models of a command: its segments, its split, and its fits."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.analysis.markets.finding import FoundMarkets
from nnlogit_cli.analysis.ranges import Range, ranges
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.respondents.conditional import conditional_fit
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.attempts import Key, converged_fits, fit_problems
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.runner import Attempt, Task, fit_all
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.splits import POOL, SELF, Split, group_cases, make_split, no_split


@dataclass(frozen=True)
class Study:
    """What a command works on. `open_study` makes one; its split and fits are made on demand."""

    dataset: Dataset
    as_read: Dataset  # the same, unless rows with counts were expanded for a random split
    requests: list[ModelRequest]
    options: Options
    saved: Saved | None = None
    is_new_data: bool = False  # a saved fit is applied to data that it was not fitted to
    default_folds: bool = False  # cross-validate if neither the spec nor the options give a split
    fits_segments: bool = True  # each segment is fitted, so a random test share is taken from each
    found_markets: FoundMarkets | None = None  # which the cases then have, though none is named
    notes: list[str] = field(default_factory=list)  # for the user, after the result
    flexible_fits: dict[Any, Attempt] = field(default_factory=dict)  # made so far, for intervals

    def note(self, text: str) -> None:
        """Add a note, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)

    def check_weights(self, for_totals: bool = False) -> None:
        """Add a note if new data lack the weights or counts that the spec names.

        A mean over the cases can do without counts, but a total would be a fraction of the truth.
        So with `for_totals`, missing counts are an error.
        """
        dataset = self.dataset
        settings = dataset.spec.data
        is_absent = {
            "weight": "weight" not in dataset.formulas.rules and not settings.forecast_weight,
            "count": "count" not in dataset.formulas.rules,
            "counts": settings.counts not in dataset.cases.columns,
        }
        for key in is_absent:
            setting = getattr(settings, key)
            if not (setting and is_absent[key]):
                continue
            problem = f"{dataset.cases.source} lacks data.{key} ({setting})"
            if for_totals and key != "weight":
                raise InputError(
                    f"{problem}, which the totals need. Add it, with the number of people that "
                    "each case stands for."
                )
            self.note(f"{problem}, so its cases count equally.")

    @cached_property
    def segments(self) -> tuple[list[str], Ints | None]:
        """The names of the `--by` segments, and each case's index into them (None without any)."""
        if not self.options.by:
            return [], None
        formula = Formula("by", parse(self.options.by, "--by"), None, "--by")
        names, groups = group_cases(self.dataset, formula, limits.SEGMENTS)
        if {POOL, SELF} & set(names):
            raise InputError(f"--by: {POOL} and self are names in the tables. Rename that segment.")
        return names, groups

    def segment_rows(self) -> dict[str | None, Bools]:
        """Return the rows of each segment and of the pool; or, with no segments, all under None."""
        names, groups = self.segments
        rows: dict[str | None, Bools] = {name: groups == index for index, name in enumerate(names)}
        rows[POOL if names else None] = np.ones(len(self.dataset), dtype=bool)
        return rows

    @cached_property
    def split(self) -> Split:
        """The training and held-out rows. Nothing is held out of new data."""
        if self.is_new_data:
            return no_split(self.dataset)
        strata = self.segments[1] if self.fits_segments else None
        return make_split(self.dataset, self.options.folds, self.default_folds, strata)

    @cached_property
    def training(self) -> Bools:
        """The rows of the fits that are reported: the split's training rows, or all if refitted."""
        training = self.split.training
        uses_all_rows = self.saved.all_rows if self.saved else self.options.refit
        return np.ones_like(training) if uses_all_rows else training.copy()

    def as_tested(self, fit: Fit, data: ChoiceData | None = None) -> Fit:
        """Return the fit as it predicts the test rows of the study's data, or of a changed copy.

        Where tasks are held out, it is conditional on each respondent's training tasks.
        """
        if not self.split.is_of_tasks:
            return fit
        data = self.dataset.data if data is None else data
        return conditional_fit(fit, data.sample(self.split.training))

    def summed_rows(self, for_totals: bool = False) -> Bools:
        """Return the rows that forecasts sum over.

        These are the training rows, unless totals or a forecast weight make the cases stand for a
        population. That needs all of them, held out or not.
        """
        is_population = for_totals or self.dataset.spec.data.forecast_weight
        return np.ones_like(self.training) if is_population else self.training.copy()

    @property
    def trained_ranges(self) -> list[Range]:
        """The range of each variable in the data that the models were fitted to."""
        if self.saved:
            return [Range(**entry) for entry in self.saved.ranges]
        return ranges(self.dataset.data.sample(self.training))

    def run(self, tasks: Mapping[Any, Task]) -> dict[Any, Attempt]:
        """Fit these tasks, and return each one's fit or error under its key."""
        return fit_all(self.dataset.data, tasks, self.options) if tasks else {}

    def fits(self, rows: Mapping[str | None, Bools]) -> dict[Key, Attempt]:
        """Fit each model to the training rows of each segment. A saved fit serves for them all."""
        if self.saved:
            return {
                (request.name, segment): self.saved.fits[request.name]
                for request in self.requests
                for segment in rows
            }
        tasks = {
            (request.name, segment): self.task(request, rows[segment])
            for request in self.requests
            for segment in rows
        }
        return self.run(tasks)

    def pooled_fits(self) -> tuple[dict[str, Fit], list[str]]:
        """Return the fits to all training rows that converged, and the problems of the others.

        It is an error if none converged.
        """
        attempts = self.fits({None: self.training})
        problems = fit_problems(attempts, self.requests)
        fits = converged_fits(attempts)
        if not fits:
            raise EstimationError(*problems)
        return {name: fit for (name, _), fit in fits.items()}, problems

    def task(self, request: ModelRequest, rows: Bools) -> Task:
        """Return the task of fitting a model to the training rows among `rows`."""
        training_rows = rows & self.training
        if not training_rows.any():
            raise InputError(
                "--by: a segment has no training cases. Change the split or the segments."
            )
        return Task(request, training_rows)
