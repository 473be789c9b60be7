"""Checks that the parts of a spec agree with each other."""

import re
from collections.abc import Collection, Iterable, Iterator

from nnlogit_cli.spec.checks.nests import nest_faults
from nnlogit_cli.spec.checks.outcomes import model_outcome_faults, outcome_faults
from nnlogit_cli.spec.checks.unlabelled import fills_in_names, singled_out, unlabelled_faults
from nnlogit_cli.spec.fields import repeated
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.model_settings import NEEDS, ModelSettings, NetworkSettings
from nnlogit_cli.spec.settings import Scenario, Spec
from nnlogit_cli.text import fold, listing, suggest

RESERVED_NAMES = frozenset({"asc", "lambda", "sd", "corr"})  # they name other coefficients


def inconsistencies(spec: Spec) -> Iterator[str]:
    """A saved fit has passed the checks of its own release, but may be given new scenarios."""
    if not spec.origin.is_saved_fit:
        yield from _data(spec)
        yield from outcome_faults(spec)
        for name, model in spec.models.items():
            yield from unlabelled_faults(spec, name, model)
    yield from _maximised(spec)
    yield from _moved_keys(spec)
    if spec.alternatives:
        yield from naming_faults(spec)
    elif not spec.origin.is_saved_fit and not any(m.ordered for m in spec.models.values()):
        unchecked = spec.model_copy(update={"scenarios": {}})  # until the file gives the names
        yield from naming_faults(unchecked.with_alternatives(singled_out(spec)))
    if spec.is_unlabelled and not spec.alternatives:
        yield from _names_without_labels(spec)


def _moved_keys(spec: Spec) -> Iterator[str]:
    for name, scenario in spec.scenarios.items():
        for column in (*scenario.set, *(c for new in scenario.add.values() for c in new.set)):
            if path := spec.data.file_keyed_by(column):
                yield (
                    f"{spec.where('scenarios', name)}: {column} is a key of {path}, whose "
                    "columns would not follow it. Set those, or give changed cases with --data."
                )


def _names_without_labels(spec: Spec) -> Iterator[str]:
    remedy = "Use a column, as in price * (brand == 1), or name theirs in data.alternative."
    if names := singled_out(spec) or ["{alt}"] * fills_in_names(spec):
        where = spec.where("data")
        yield f"{where}: the rows name no alternatives, so none is {listing(names)}. {remedy}"
    for name, scenario in spec.scenarios.items():
        has_names = scenario.remove or dict in map(type, scenario.set.values())
        if scenario.add or (has_names and not spec.data.group):
            yield (
                f"{spec.where('scenarios', name)}: the rows name no alternatives. Name a column "
                "in data.group, and set or remove by its values. For new products, use `predict`."
            )


def naming_faults(spec: Spec) -> Iterator[str]:
    """The checks that need the alternatives' names."""
    if not spec.origin.is_saved_fit:
        yield from _alternatives(spec, (spec.base,) if spec.base else (), "base")
        yield from _variables(spec)
        for name, model in spec.models.items():
            yield from _model(spec, name, model)
            yield from _classes(spec, name, model)
            yield from nest_faults(spec, name, model)
            yield from model_outcome_faults(spec, name, model)
    for name, scenario in spec.scenarios.items():
        yield from _scenario(spec, name, scenario)


def unknown(where: str, names: Iterable[str], kind: str, known: Collection[str]) -> Iterator[str]:
    for name in names:
        if name not in known:
            yield f"{where}: there is no {kind} {name}. {suggest(name, known)}"


def _code_key(code: str) -> str:
    """1, 01 and 1.0 are one code."""
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", fold(code))


def _alternatives(spec: Spec, names: object, *key: str) -> Iterator[str]:
    if isinstance(names, dict | tuple):
        yield from unknown(spec.where(*key), names, "alternative", spec.alternatives)


def _data(spec: Spec) -> Iterator[str]:
    data = spec.data
    if data.layout == "long" and not data.case:
        yield f"{spec.where('data', 'case')}: the long layout needs this column. Name it."
    if spec.is_unlabelled and spec.alternatives:
        yield (
            f"{spec.where('data', 'alternative')}: the long layout needs this column. Name it or, "
            "for unlabelled rows, remove `alternatives`."
        )
    for key in ("alternative", "group"):
        if data.layout == "wide" and getattr(data, key) and not data.alternatives:
            yield f"{spec.where('data', key)}: only long data have it. Add `layout: long`."
    if data.alternatives:
        yield from _table_of_alternatives(spec)
    elif len(spec.alternatives) == 1 or (data.layout == "wide" and not spec.alternatives):
        yield (
            f"{spec.where('alternatives')}: give at least 2, or a table in data.alternatives. Only "
            "long data can do without."
        )
    codes = ({*map(_code_key, spec.codes_of(name))} for name in spec.alternatives)
    for code in repeated(code for own in codes for code in sorted(own)):
        yield f"{spec.where('alternatives')}: two have the code {code}. Give each its own."
    if {alternative.opt_out for alternative in spec.alternatives.values()} == {True}:
        yield f"{spec.where('alternatives')}: all are opt-outs. Mark only those with no attributes."
    if spec.split.test and spec.split.folds:
        yield f"{spec.where('split')}: give test or folds, not both."


def _table_of_alternatives(spec: Spec) -> Iterator[str]:
    where = spec.where("data", "alternatives")
    if spec.data.layout == "long" or spec.data.alternative:
        yield (
            f"{where}: it goes with a row for each case, and long data list each case's "
            "alternatives already. Put the table under data.join, by the alternative's column."
        )
    if spec.alternatives:
        yield f"{where}: its rows are the alternatives. Remove the list under `alternatives`."


def _variables(spec: Spec) -> Iterator[str]:
    for name in repeated([*spec.attributes, *spec.characteristics]):
        yield f"{spec.where('characteristics', name)}: an attribute has this name too. Rename one."
    for section in ("attributes", "characteristics"):
        for name in sorted(RESERVED_NAMES & set(getattr(spec, section))):
            yield f"{spec.where(section, name)}: {name} names other coefficients. Rename it."
    for name, attribute in spec.attributes.items():
        yield from _alternatives(spec, attribute, "attributes", name)


def _model(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    def where(key: str) -> str:
        return spec.where("models", name, key)

    variables = [*spec.attributes, *spec.characteristics]
    inputs, sizes = model.listed_inputs(), model.sizes()
    yield from unknown(where("use"), model.use or (), "variable", variables)
    yield from unknown(where("drop"), model.drop, "variable", variables)
    used = list(filter(model.uses, spec.attributes))
    yield from unknown(where("specific"), getattr(model, "specific", ()), "attribute in use", used)
    yield from _alternatives(spec, getattr(model, "constants", ()), "models", name, "constants")
    for key, entry in inputs.items():
        yield from _alternatives(spec, entry, "models", name, "inputs", key)
    if inputs and (model.use is not None or model.drop):
        key = "drop" if model.drop else "use"
        yield f"{where(key)}: `inputs` replaces the variables. Give one of the two."
    for key, names in model.means.items():
        place = spec.where("models", name, "means", key)
        yield from unknown(place, names, "characteristic", spec.characteristics)
    for key, needed in NEEDS.items():
        if key in model.model_fields_set and not getattr(model, needed):
            yield f"{where(key)}: it has no effect without `{needed}`. Add that, or remove it."
    if isinstance(model, ImprovedSettings):
        yield from unknown(where("start"), filter(None, [model.start]), "model", spec.models)
        yield from (f"{where(key)}: {fault}" for key, fault in model.faults(spec.models))
    if isinstance(sizes, tuple) and repeated(sizes):
        yield f"{where('nodes')}: a size is listed twice. List each once."


def _classes(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    where, counts = spec.where("models", name, "classes"), model.classes
    place = spec.where("models", name, "membership")
    yield from unknown(place, model.membership, "characteristic", spec.characteristics)
    if isinstance(counts, tuple) and repeated(counts):
        yield f"{where}: a number is listed twice. List each once."
    if counts and model.random:
        yield (
            f"{where}: with `random` too, each start of the search would be a whole mixed logit. "
            "Give each its own model, and compare them."
        )
    if counts and isinstance(model, NetworkSettings):
        yield (
            f"{where}: {model.utility} searches for its own shape, which would trade places with "
            "the classes. Use linear, or write the bend in a formula."
        )


def _maximised(spec: Spec) -> Iterator[str]:
    for name, scenario in spec.scenarios.items():
        where = spec.where("scenarios", name, "maximise")
        if scenario.maximise and not spec.totals:
            yield f"{where}: the spec has no `totals`. Add {scenario.maximise} under that key."
        elif scenario.maximise:
            yield from unknown(where, [scenario.maximise], "total", spec.totals)
        if scenario.maximise and not scenario.sweep:
            yield f"{where}: it needs a `sweep` to search. Add one."


def _scenario(spec: Spec, name: str, scenario: Scenario) -> Iterator[str]:
    key = ("scenarios", name)
    if not spec.data.group:  # whose values a scenario may name too
        yield from _alternatives(spec, scenario.remove, *key, "remove")
    for column, change in scenario.set.items():
        if not spec.data.group:
            yield from _alternatives(spec, change, *key, "set", column)
        if isinstance(change, dict) and spec.data.layout == "wide" and not spec.data.alternatives:
            yield (
                f"{spec.where(*key, 'set', column)}: in wide data each alternative has its own "
                "columns. Give one expression."
            )
    for new, addition in scenario.add.items():
        yield from _alternatives(spec, (addition.like,), *key, "add", new, "like")
        if new in spec.alternatives:
            yield f"{spec.where(*key, 'add', new)}: this alternative exists. Choose another name."
