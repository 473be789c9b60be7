"""The sentences of the report, and its table of observed shares."""

from collections.abc import Iterator, Mapping

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.report.heading import rows_left_out
from nnlogit_cli.report.largest import keep_largest
from nnlogit_cli.report.number_formats import integer, percent
from nnlogit_cli.report.table import Column, Table, column, tabulate
from nnlogit_cli.spec.settings import Scenario
from nnlogit_cli.study.commands.check import Count
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.overview import Overview
from nnlogit_cli.text import listing, plural

_FAMILY_DESCRIPTIONS = {
    "linear": "a linear logit",
    "formula": "a logit",
    "nested": "a nested logit",
    "mixed": "a mixed logit",
    "classes": "a latent class logit",
    "improved": "a logit with plain terms found by a search",
    "flexible": "a logit with smooth curves and interactions",
    "nn_logit": "a logit with a small network as its utility",
    "monotone": "a network that keeps to the signs",
    "ann": "a plain neural network",
}


def describe_question(result: FitResult, overview: Overview) -> Iterator[str]:
    """Yield two paragraphs: the questions that the spec asks, and the models that were tried."""
    spec = overview.spec
    is_one_model = len(result.models) == 1
    opening = "Can the model" if is_one_model else "Which model should"
    questions = [f"{opening} be trusted to explain {_describe_outcome(result, overview)}?"]
    if spec.ratios:
        questions.append(f"What does it give for {listing(spec.ratios)}?")
    if spec.wtp:
        questions.append("What would people pay for each attribute?")
    if spec.scenarios:
        outcomes = listing(["shares", *spec.totals])
        noun = "scenarios" if len(spec.scenarios) > 1 else "scenario"
        questions.append(f"What happens to {outcomes} in the {noun} {listing(spec.scenarios)}?")
    yield " ".join(questions)

    names_by_kind: dict[str, list[str]] = {}
    for model in result.models:
        names_by_kind.setdefault(_describe_kind(model), []).append(model.name)
    groups = []
    for kind, names in names_by_kind.items():
        description = f"each {kind}" if len(names) > 1 else kind
        groups.append(f"{listing(names)} ({description})")
    label = "The model" if is_one_model else "The models"
    yield f"{label}: {'; '.join(groups)}."


def _describe_kind(model: ModelResult) -> str:
    """Return a phrase such as "a nested logit in WTP space"."""
    phrase = _FAMILY_DESCRIPTIONS.get(model.family, f"a model of the family {model.family}")
    if model.settings.get("cross_nested"):
        phrase = phrase.replace("nested", "cross-nested")
    if model.settings.get("ordered"):
        if model.family == "linear":
            phrase = "an ordered logit"
        else:
            phrase += ", on an ordered scale"
    if model.settings.get("space") == "wtp":
        phrase += " in WTP space"
    if model.utility == "formula":
        phrase += " with its utilities written as formulas"
    return phrase


def _describe_outcome(result: FitResult, overview: Overview) -> str:
    """Return a phrase for what the models explain, such as "the choice between car and bus"."""
    names = result.header.alternatives
    if overview.is_ordered:
        return f"the level that a case reaches, from {names[0]} to {names[-1]}"
    if not names:
        alternatives = "unlabelled alternatives"
    elif len(names) <= 8:  # as many as `listing` shows in full
        alternatives = listing(names)
    else:
        alternatives = plural(len(names), "alternative")
    if overview.spec.data.ranks:
        return f"how people rank {alternatives}"
    if overview.spec.data.worst:
        return f"which people like best and least of {alternatives}"
    return f"the choice {'between' if len(names) == 2 else 'among'} {alternatives}"


def describe_sample(result: FitResult, overview: Overview) -> str:
    """Return a paragraph on the size of the sample, and on the rows left out and held out."""
    header = result.header
    data = header.data
    people = f" of {plural(overview.respondents, 'respondent')}" if overview.respondents else ""
    sentences = [f"There are {plural(data.cases, 'case')}{people}, from {data.source}."]
    if data.left_out:
        kept = f"Of its {data.rows_read:,} rows, {data.rows_kept:,} are kept."
        sentences.append(kept + rows_left_out(data))
    if header.split != "none":
        sentences.append(f"Held out to test the models: {header.split}.")
    sentences.append(f"Estimates come from {header.fitted_on}.")
    return " ".join(sentences)


def observed_shares_table(overview: Overview) -> Table:
    """Return how often each alternative was chosen. With unlabelled ones, the table has no rows."""
    counts = overview.counts if len(overview.counts) > 1 else []
    cases = sum(row.chosen for row in counts)
    shown, notes = keep_largest(counts, lambda row: row.name, lambda row: row.chosen)
    decimals = 2 if len(shown) < len(counts) else 1  # many alternatives have small shares

    def weighted_column(weight: str, shares: Mapping[str, float]) -> Column[Count]:
        return column(f"weighted by {weight}", lambda row: shares[row.name], percent, decimals)

    if overview.spec.data.ranks:
        count_heading = "ranked first"
    else:
        count_heading = "cases" if overview.is_ordered else "chosen"
    columns: list[Column[Count]] = [
        column("level" if overview.is_ordered else "alternative", lambda row: row.name),
        column("available", lambda row: None if overview.is_ordered else row.available, integer),
        column(count_heading, lambda row: row.chosen, integer),
        column("share", lambda row: row.chosen / cases, percent, decimals),
        *(weighted_column(weight, shares) for weight, shares in overview.weighted_shares.items()),
    ]
    return tabulate("counts", "Observed shares", shown, columns, notes=notes)


def describe_model(model: ModelResult) -> str:
    """Say what kind of model this is, and how many cases and parameters it has."""
    size = f" It has {plural(model.parameters, 'parameter')}." if model.parameters else ""
    return f"This is {_describe_kind(model)}, fitted to {plural(model.n, 'case')}.{size}"


def describe_scenario(scenario: Scenario) -> str:
    """Say what a scenario changes, in the spec's own expressions."""
    changes = list(_describe_assignments(scenario.set))
    if scenario.remove:
        changes.append(f"{listing(scenario.remove)} withdrawn")
    for name, added in scenario.add.items():
        change = f"{name} added, like {added.like}"
        if added.set:
            change += f", except that {listing(_describe_assignments(added.set))}"
        if added.constant:
            change += f", with {added.constant:+g} in its utility"
        if added.available:
            change += f", offered where {added.available}"
        if added.nest:
            change += f", in a nest with {added.partner} whose lambda is {added.nest.lambda_:g}"
        changes.append(change)
    for variable, sweep in scenario.sweep.items():
        changes.append(f"{variable} runs from {sweep.start:g} to {sweep.to:g}")
    return f"The change: {'; '.join(changes) or 'none'}."


def _describe_assignments(assignments: Mapping[str, str | Mapping[str, str]]) -> Iterator[str]:
    for name, assigned in assignments.items():
        if isinstance(assigned, str):
            yield f"{name} becomes {assigned}"
        else:
            for alternative, expression in assigned.items():
                yield f"{name} of {alternative} becomes {expression}"
