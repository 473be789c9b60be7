"""From arranged cases to the checked arrays that models read."""

from dataclasses import dataclass

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks.rounding import remove_rounding
from nnlogit_cli.data.checks.values import (
    check_crossed_values,
    check_values,
    read_weights,
    unlisted_outliers,
)
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.joins.lazy_arrays import (
    crossed_groups,
    fill_lazily,
    require_room,
    should_be_lazy,
)
from nnlogit_cli.data.layout.arrangement import Arrangement
from nnlogit_cli.data.layout.codes import groups_of
from nnlogit_cli.data.layout.counts import count_faults, read_counts, split_by_choice
from nnlogit_cli.data.layout.rankings import ranking_columns, read_ranks
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.variables import Formulas
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class _CheckedValues:
    """What is read from the cases in the course of checking them."""

    available: Bools  # (J, N)
    choice: Ints  # (N,)
    ranks: Ints | None  # (J, N)
    weight: Floats  # (N,): the sampling weight, as the spec gives it
    count: Floats  # (N,)
    levels: Levels


def assemble(
    spec: Spec,
    formulas: Formulas,
    arranged: Arrangement,
    options: ReadOptions,
    problems: list[str],
    cross_product: CrossProduct | None,
) -> tuple[Formulas, Levels, Cases, ChoiceData]:
    """Check the cases' values, and work out the variables.

    Return the formulas with one for each level of a product, the categories' levels, the cases
    and their arrays. Raise an `InputError` with these `problems` and any more that are found.
    """
    checked = _read_and_check(spec, formulas, arranged, options, problems, cross_product)
    refuse(problems)
    formulas = formulas.with_levels(checked.levels)
    blank = _blank_data(spec, formulas, arranged, checked, cross_product)
    if cross_product and options.in_blocks and should_be_lazy(blank, formulas, cross_product):
        return formulas, checked.levels, arranged.cases, fill_lazily(blank, formulas, cross_product)
    cases, data = _fill_in_memory(spec, formulas, blank, arranged.cases, options, cross_product)
    return formulas, checked.levels, cases, data


def _read_and_check(
    spec: Spec,
    formulas: Formulas,
    arranged: Arrangement,
    options: ReadOptions,
    problems: list[str],
    cross_product: CrossProduct | None,
) -> _CheckedValues:
    """Read the availability, outcomes, levels and weights, adding all faults to `problems`."""
    cases = arranged.cases
    if cross_product:
        available = cross_product.availability(formulas.availability)
    else:
        available = variables.availability(formulas, cases, len(spec.alternatives), problems)

    choice = arranged.choice
    ranks = None
    if ranking_columns(spec) and not options.forecast:
        choice, ranks = read_ranks(spec, cases, choice, available, problems)

    if cross_product:
        levels = check_crossed_values(
            spec, formulas, cross_product, choice, available, options.levels, problems
        )
    else:
        levels = check_values(spec, formulas, cases, choice, available, options.levels, problems)

    weight = read_weights(formulas.rules.get("weight"), cases, problems)
    count = read_weights(formulas.rules.get("count"), cases, problems)
    if counts_column := _counts_column(spec, cases):
        problems += count_faults(counts_column, cases, available, options.forecast)
        if options.forecast:
            count = read_counts(counts_column, cases).sum(axis=0)

    if not options.for_saved_fit:
        outliers = unlisted_outliers(spec, formulas, cross_product or cases, available)
        problems += (far.refusal() for far in outliers)
    return _CheckedValues(available, choice, ranks, weight, count, levels)


def _blank_data(
    spec: Spec,
    formulas: Formulas,
    arranged: Arrangement,
    checked: _CheckedValues,
    cross_product: CrossProduct | None,
) -> ChoiceData:
    """Return the data with everything but the variables, which are zeros that take no memory."""
    attributes = variables.features(formulas.attributes, checked.levels)
    characteristics = variables.features(formulas.characteristics, checked.levels)
    if cross_product:
        groups = crossed_groups(cross_product, formulas.rules.get("group"))
        order = cross_product.content_ranks(formulas, checked.choice)
    else:
        groups = groups_of(arranged.cases, formulas.rules.get("group"))
        order = None
    return ChoiceData(
        alternatives=tuple(spec.alternatives),
        attributes=attributes,
        characteristics=characteristics,
        defined=variables.defined(attributes, formulas.attributes, len(spec.alternatives)),
        x=np.broadcast_to(0.0, (len(attributes), *checked.available.shape)),
        z=np.broadcast_to(0.0, (len(characteristics), len(arranged.cases))),
        inputs={},
        available=checked.available,
        choice=checked.choice,
        weight=checked.weight * checked.count,
        count=checked.count,
        case=arranged.case,
        respondent=arranged.respondent,
        ranks=checked.ranks,
        compiled_utilities=formulas.compiled_utilities,
        labels=arranged.labels,
        groups=groups,
        order=order,
        market=arranged.market,
        is_market_named=arranged.market is not None,
    ).rescaled()


def _fill_in_memory(
    spec: Spec,
    formulas: Formulas,
    blank: ChoiceData,
    cases: Cases,
    options: ReadOptions,
    cross_product: CrossProduct | None,
) -> tuple[Cases, ChoiceData]:
    """Work out the variables as whole arrays, if the memory allows. Return their cases too."""
    counts_column = _counts_column(spec, cases)
    formula_inputs = {
        formula.variable
        for model in formulas.compiled_utilities
        for formula in formulas.inputs.get(model, ())
    }
    values_per_cell = len(blank.attributes) + len(formula_inputs)
    if cross_product:
        require_room((values_per_cell + 1, *cross_product.shape), cases.source)
        cases = cross_product.long_cases()
    values_per_case = values_per_cell * len(blank.alternatives) + len(blank.characteristics)
    bytes_per_case = 2 * 8 * values_per_case  # the arrays and one copy, in double precision
    remedy = "Use fewer cases, variables or levels."
    limits.require_memory(bytes_per_case * len(cases), cases.source, remedy)

    data = variables.fill(blank, formulas, cases)
    if not options.for_saved_fit:
        remove_rounding(data, formulas, cases)

    if counts_column and not options.forecast:
        counts = read_counts(counts_column, cases)
        remedy = "Use fewer cases, or smaller choice sets."
        limits.require_memory(bytes_per_case * int(np.count_nonzero(counts)), cases.source, remedy)
        original_cases, data = split_by_choice(data, counts)
        cases = cases[original_cases]
    return cases, data


def _counts_column(spec: Spec, cases: Cases) -> str | None:
    """Return the column of `data.counts`, unless it was not read, as for a forecast without it."""
    return spec.data.counts if spec.data.counts in cases.columns else None
