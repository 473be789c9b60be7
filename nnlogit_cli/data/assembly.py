"""From arranged cases to the checked arrays that models read."""

from dataclasses import replace

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.data import variables
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.checks import values as checks
from nnlogit_cli.data.checks.rounding import remove_rounding
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.joins.cross_product import CrossProduct
from nnlogit_cli.data.joins.lazy_arrays import (
    groups_by_alternative,
    on_demand,
    require_room,
    suits_blocks,
)
from nnlogit_cli.data.layout.arrangement import Arrangement
from nnlogit_cli.data.layout.codes import groups_of
from nnlogit_cli.data.layout.counts import by_choice, count_faults, read_counts
from nnlogit_cli.data.layout.rankings import ranking_columns, read_ranks
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.data.variables import Levels
from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.variables import Formulas
from nnlogit_cli.spec.settings import Spec


def assemble(
    spec: Spec,
    formulas: Formulas,
    arranged: Arrangement,
    reading: ReadOptions,
    problems: list[str],
    cross_product: CrossProduct | None,
) -> tuple[Formulas, Levels, Cases, ChoiceData]:
    """Raises an `InputError` with these `problems` and any more that it finds."""
    cases, names = arranged.cases, tuple(spec.alternatives)
    if cross_product:
        available = cross_product.availability(formulas.availability)
    else:
        available = variables.availability(formulas, cases, len(names), problems)
    ranks = None
    if ranking_columns(spec) and not reading.forecast:
        choice, ranks = read_ranks(spec, cases, arranged.choice, available, problems)
        arranged = replace(arranged, choice=choice)
    if cross_product:
        levels = checks.screened(
            spec, formulas, cross_product, arranged, available, reading.levels, problems
        )
    else:
        levels = checks.checked(spec, formulas, arranged, available, reading.levels, problems)
    weight, count = (
        checks.read_weights(formulas.rules.get(k), cases, problems) for k in ("weight", "count")
    )
    if counts := spec.data.counts if spec.data.counts in cases.columns else None:
        problems += count_faults(counts, cases, available, reading.forecast)
        count = read_counts(counts, cases).sum(axis=0) if reading.forecast else count
    if not reading.for_saved_fit:
        problems += (
            far.refusal()
            for far in checks.far_cells(spec, formulas, cross_product or cases, available)
        )
    refuse(problems)
    formulas = formulas.with_levels(levels)
    attributes = variables.features(formulas.attributes, levels)
    characteristics = variables.features(formulas.characteristics, levels)
    own = {f.variable for key in formulas.written for f in formulas.inputs.get(key, ())}
    size = 8 * len(cases) * ((len(attributes) + len(own)) * len(names) + len(characteristics))
    group = formulas.rules.get("group")
    blank = ChoiceData(
        alternatives=names,
        attributes=attributes,
        characteristics=characteristics,
        defined=variables.defined(attributes, formulas.attributes, len(names)),
        x=np.broadcast_to(0.0, (len(attributes), *available.shape)),
        z=np.broadcast_to(0.0, (len(characteristics), len(cases))),
        inputs={},
        available=available,
        choice=arranged.choice,
        weight=weight * count,
        count=count,
        case=arranged.case,
        respondent=arranged.respondent,
        ranks=ranks,
        written=formulas.written,
        labels=arranged.labels,
        groups=groups_by_alternative(cross_product, group)
        if cross_product
        else groups_of(cases, group),
        order=cross_product.order(formulas, arranged.choice) if cross_product else None,
    ).rescaled()
    if cross_product and reading.in_blocks and suits_blocks(blank, formulas, cross_product):
        return formulas, levels, cases, on_demand(blank, formulas, cross_product)
    if cross_product:
        require_room((len(attributes) + len(own) + 1, *cross_product.shape), cases.source)
        cases = cross_product.long()
    limits.require_memory(2 * size, cases.source, "Use fewer cases, variables or levels.")
    data = variables.fill(blank, formulas, cases)
    if not reading.for_saved_fit:
        remove_rounding(data, formulas, cases)
    if counts and not reading.forecast:
        taken = read_counts(counts, cases)
        size = 2 * size * int(np.count_nonzero(taken)) // len(cases)
        limits.require_memory(size, cases.source, "Use fewer cases, or smaller choice sets.")
        sources, data = by_choice(data, taken)
        cases = cases[sources]
    return formulas, levels, cases, data
