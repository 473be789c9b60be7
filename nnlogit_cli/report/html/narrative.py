"""The sentences of the report, and its table of observed shares."""

from collections.abc import Iterator, Mapping

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.report.heading import left_out
from nnlogit_cli.report.largest import largest
from nnlogit_cli.report.table import Column, Table, column, percent, tabulate, whole
from nnlogit_cli.spec.settings import Scenario
from nnlogit_cli.study.commands.check import Count
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.overview import Overview
from nnlogit_cli.text import listing, plural

_FAMILIES = {
    "linear": "a linear logit",
    "formula": "a logit",
    "nested": "a nested logit",
    "mixed": "a mixed logit",
    "classes": "a latent class logit",
    "improved": "a logit with plain terms found by a search",
    "nn_logit": "a logit with a small network as its utility",
    "monotone": "a network that keeps to the signs",
    "ann": "a plain neural network",
}


def kind_of(model: ModelResult) -> str:
    """Such as `a nested logit in WTP space`."""
    words = _FAMILIES.get(model.family, f"a model of the family {model.family}")
    if model.settings.get("cross_nested"):
        words = words.replace("nested", "cross-nested")
    if model.settings.get("ordered"):
        words = f"{words}, on an ordered scale" if model.family != "linear" else "an ordered logit"
    words += " in WTP space" * (model.settings.get("space") == "wtp")
    return words + " with its utilities written as formulas" * (model.utility == "formula")


def question(result: FitResult, overview: Overview) -> Iterator[str]:
    spec = overview.spec
    is_one, outcome = len(result.models) == 1, _outcome(result, overview)
    asked = [
        f"{'Can the model' if is_one else 'Which model should'} be trusted to explain {outcome}?"
    ]
    if spec.ratios:
        asked.append(f"What does it give for {listing(spec.ratios)}?")
    if spec.wtp:
        asked.append("What would people pay for each attribute?")
    if spec.scenarios:
        what = listing(["shares", *spec.totals])
        which = f"scenario{'s' * (len(spec.scenarios) > 1)} {listing(spec.scenarios)}"
        asked.append(f"What happens to {what} in the {which}?")
    yield " ".join(asked)
    kinds: dict[str, list[str]] = {}
    for model in result.models:
        kinds.setdefault(kind_of(model), []).append(model.name)
    tried = [f"{listing(own)} ({'each ' * (len(own) > 1)}{kind})" for kind, own in kinds.items()]
    yield f"The model{'' if is_one else 's'}: {'; '.join(tried)}."


def _outcome(result: FitResult, overview: Overview) -> str:
    names, data = result.header.alternatives, overview.spec.data
    among = listing(names) if len(names) <= 8 else plural(len(names), "alternative")
    among = among if names else "unlabelled alternatives"
    if overview.is_ordered:
        return f"the level that a case reaches, from {names[0]} to {names[-1]}"
    if data.ranks:
        return f"how people rank {among}"
    if data.worst:
        return f"which people like best and least of {among}"
    return f"the choice {'between' if len(names) == 2 else 'among'} {among}"


def sample(result: FitResult, overview: Overview) -> str:
    header, data = result.header, result.header.data
    people = f" of {plural(overview.respondents, 'respondent')}" if overview.respondents else ""
    said = [f"There are {plural(data.cases, 'case')}{people}, from {data.source}."]
    if data.left_out:
        said.append(f"Of its {data.rows_read:,} rows, {data.rows_kept:,} are kept.{left_out(data)}")
    if header.split != "none":
        said.append(f"Held out to test the models: {header.split}.")
    return " ".join([*said, f"Estimates come from {header.fitted_on}."])


def observed_shares(overview: Overview) -> Table:
    """Empty for unlabelled rows."""
    counts = overview.counts if len(overview.counts) > 1 else []
    cases, data = sum(row.chosen for row in counts), overview.spec.data
    shown, notes = largest(counts, lambda row: row.name, lambda row: row.chosen)
    is_cut = len(shown) < len(counts)

    def weighted(name: str, shares: Mapping[str, float]) -> Column[Count]:
        return column(f"weighted by {name}", lambda row: shares[row.name], percent, 1 + is_cut)

    taken = "ranked first" if data.ranks else "cases" if overview.is_ordered else "chosen"
    columns: list[Column[Count]] = [
        column("level" if overview.is_ordered else "alternative", lambda row: row.name),
        column("available", lambda row: None if overview.is_ordered else row.available, whole),
        column(taken, lambda row: row.chosen, whole),
        column("share", lambda row: row.chosen / cases, percent, 1 + is_cut),
        *(weighted(*pair) for pair in overview.weighted_shares.items()),
    ]
    return tabulate("counts", "Observed shares", shown, columns, notes=notes)


def model_summary(model: ModelResult) -> str:
    size = f" It has {plural(model.parameters, 'parameter')}." if model.parameters else ""
    return f"This is {kind_of(model)}, fitted to {plural(model.n, 'case')}.{size}"


def changes(scenario: Scenario) -> str:
    """What it does, in the spec's own expressions."""
    said = list(_assignments(scenario.set))
    said += [f"{listing(scenario.remove)} withdrawn"] * bool(scenario.remove)
    for name, new in scenario.add.items():
        but = f", except that {listing(_assignments(new.set))}" if new.set else ""
        said.append(f"{name} added, like {new.like}{but}")
    for variable, sweep in scenario.sweep.items():
        said.append(f"{variable} runs from {sweep.start:g} to {sweep.to:g}")
    return f"The change: {'; '.join(said) or 'none'}."


def _assignments(columns: Mapping[str, str | Mapping[str, str]]) -> Iterator[str]:
    for name, new in columns.items():
        if isinstance(new, str):
            yield f"{name} becomes {new}"
        else:
            yield from (f"{name} of {owner} becomes {text}" for owner, text in new.items())
