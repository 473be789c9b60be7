"""Gives a study's cases the markets that its spec does not name, where the data show them."""

from dataclasses import replace

from nnlogit_cli.analysis.markets.choice_sets import choice_set_ids
from nnlogit_cli.analysis.markets.finding import FoundMarkets, find_markets
from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.study.splits import split_kind
from nnlogit_cli.study.study import Study

_UTILITIES_WITHOUT_TUNING = ("linear", "formula")


def would_use_markets(study: Study) -> bool:
    """Tell whether found markets could change the study's folds, or one of its fits."""
    kind = split_kind(study.dataset, study.options.folds, study.default_folds)
    utilities = {request.settings.utility for request in study.requests}
    return kind == "folds" or not utilities.issubset(_UTILITIES_WITHOUT_TUNING)


def with_found_markets(study: Study, training: Bools | None = None) -> Study:
    """Return the study with any markets that are found, and a note on them.

    Only the `training` rows decide, which by default are those of any test split. Markets that were
    found on other rows are forgotten.
    """
    if study.dataset.spec.data.market or study.is_new_data:
        return study
    is_tested = split_kind(study.dataset, study.options.folds, study.default_folds) == "test"
    if training is None and is_tested:
        training = study.split.training
    markets = find_markets(study.dataset.data, training)
    if not markets and not study.found_markets:
        return study
    stale_note = study.found_markets and _note(study.found_markets)
    notes = [note for note in study.notes if note != stale_note]
    dataset = _with_market(study.dataset, markets.ids if markets else None)
    as_read = dataset
    if study.as_read is not study.dataset:
        ids_as_read = choice_set_ids(study.as_read.data) if markets else None
        as_read = _with_market(study.as_read, ids_as_read)
    return replace(
        study,
        dataset=dataset,
        as_read=as_read,
        found_markets=markets.evidence if markets else None,
        notes=[*notes, _note(markets.evidence)] if markets else notes,
    )


def _with_market(dataset: Dataset, market: Ints | None) -> Dataset:
    return replace(dataset, data=replace(dataset.data, market=market))


def _note(found: FoundMarkets) -> str:
    return (
        f"{found.finding}. So these are markets, and random folds, tuning, the search for terms "
        "and the verdict allow for them. A model's own std. errors do so only if you name the "
        "market's column in data.market."
    )
