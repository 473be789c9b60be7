"""`simulate`: a data file whose choices are drawn from a fitted model."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from nnlogit_cli.analysis.simulation import draw_counts, draw_ranks
from nnlogit_cli.arrays import Ints, stream
from nnlogit_cli.data.choice_data import WORST
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.counts import read_counts
from nnlogit_cli.data.read import data_source
from nnlogit_cli.data.rewriting import RewrittenFile, outcome_names, with_outcomes
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.paths import STDIN
from nnlogit_cli.spec.selection import select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.opening import PREDICT
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.other_cases import open_on_cases
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.sources import Source, open_source, saved_requests, spec_of
from nnlogit_cli.text import listing


@dataclass(frozen=True)
class Simulated:
    header: Header
    model: str
    file: RewrittenFile


def simulate_choices(source: Source, options: Options, seed: int) -> Simulated:
    """Draw an outcome for each case of `options.data`, or else of the fit's own file."""
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed: give a whole number, 0 or more, not {seed!r}.")
    opened = open_source(source)
    _require_one_model(opened, options)
    file = data_source(spec_of(opened), options.data)
    if isinstance(file, str) and file == STDIN:
        raise InputError(
            "simulate reads the data twice, and standard input can be read only once. Give a file "
            "with --data."
        )
    study, _ = open_on_cases(opened, options, PREDICT)
    dataset = study.as_read.distinct_cases()
    _check_cases(dataset)
    fits, _ = study.pooled_fits()
    [(name, fit)] = fits.items()
    _require_respondents(name, fit, dataset)
    rewritten = with_outcomes(dataset, file, _draw_outcomes(fit, dataset, seed))
    if lost := {title.strip() for title in rewritten.table.header} - {"", *rewritten.titles}:
        study.note(f"Columns that share a title are not copied: {listing(sorted(lost))}.")
    return Simulated(header_of(study, "simulate"), name, rewritten)


def _require_one_model(opened: Spec | Saved, options: Options) -> None:
    if isinstance(opened, Saved):
        requests = saved_requests(opened, options.models)
    else:
        requests = select(opened, options.models)
    if len(requests) > 1:
        raise InputError(
            f"Choices are drawn from one model, and here there are {len(requests)}: "
            f"{listing(request.name for request in requests)}. Name one with --models."
        )


def _check_cases(dataset: Dataset) -> None:
    """Refuse cases whose outcomes are unknown in number, or have no place in the data file."""
    spec, cases = dataset.spec, dataset.cases
    if spec.data.counts and spec.data.counts not in cases.columns:
        raise InputError(
            f"{cases.source} lacks data.counts ({spec.data.counts}), so the number of choices to "
            "draw is unknown. Add it, with each case's size on any of its rows and 0 on the rest."
        )
    if spec.data.count and (dataset.data.count != 1).any():
        raise InputError(
            f"{spec.where('data', 'count')}: a row stands for several cases, which would not all "
            "choose alike, and it has room for one choice. Give each case a row of its own with "
            "--data, or use long data with data.counts."
        )
    for name in outcome_names(spec):
        joined = cases.joined.get(name)
        if joined and not joined.by_alternative:
            raise InputError(
                f"{name} is in the joined file {joined.source}, and simulate writes only "
                f"{cases.source}. Move the column there."
            )


def _require_respondents(name: str, fit: Fit, dataset: Dataset) -> None:
    respondent = dataset.spec.data.respondent
    if fit.model.mixture and respondent and dataset.data.respondent is None:
        raise InputError(
            f"{dataset.cases.source} lacks data.respondent ({respondent}), and in {name} a "
            "respondent keeps their coefficients through all their cases. Add the column."
        )


def _draw_outcomes(fit: Fit, dataset: Dataset, seed: int) -> Ints:
    """Draw counts (J, N) if the spec has them, and otherwise ranks, with 1 at the choice.

    The fit's own cases answer as much as they did. Other cases answer in full.
    """
    settings, data = dataset.spec.data, dataset.data
    random = stream(seed, "simulate")
    if settings.counts:
        sizes = read_counts(settings.counts, dataset.cases).sum(axis=0)
        return draw_counts(fit, data, sizes.astype(int), random)
    if data.ranks is None:
        depth = np.full(len(data), len(data.alternatives) if settings.ranks else 1)
        worst = np.full(len(data), bool(settings.worst))
    else:
        depth = data.ranks.max(axis=0)
        worst = (data.ranks == WORST).any(axis=0)
    return draw_ranks(fit, data, depth, worst, random)
