"""Checks that the parts of a spec agree with each other.

Each check yields a message for every fault, so that the user sees them all at once.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from nnlogit_cli.spec.checks.nests import nest_faults
from nnlogit_cli.spec.checks.outcomes import model_outcome_faults, outcome_faults
from nnlogit_cli.spec.checks.unlabelled import fills_in_names, singled_out, unlabelled_faults
from nnlogit_cli.spec.fields import repeated
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.model_settings import (
    REQUIRED_WITH,
    FlexibleSettings,
    ModelSettings,
    NetworkSettings,
)
from nnlogit_cli.spec.settings import OPT_OUT, Scenario, Spec
from nnlogit_cli.text import fold, listing, suggest

# A variable cannot have one of these names, as other coefficients have them.
RESERVED_NAMES = frozenset({"asc", "lambda", "sd", "corr"})


def inconsistencies(spec: Spec) -> Iterator[str]:
    """Yield every fault that can be found without reading the data.

    A saved fit has passed the checks of the release that saved it. Only its scenarios, which may be
    new, are checked again.
    """
    is_saved_fit = spec.origin.is_saved_fit
    if not is_saved_fit:
        yield from _data_faults(spec)
        yield from outcome_faults(spec)
        for name, model in spec.models.items():
            yield from unlabelled_faults(spec, name, model)
    yield from _maximise_faults(spec)
    yield from _changed_join_key_faults(spec)
    if spec.alternatives:
        yield from naming_faults(spec)
    elif not is_saved_fit and not any(model.ordered for model in spec.models.values()):
        # The data will name the alternatives. Until then, assume that those in the spec exist, and
        # leave the scenarios unchecked.
        without_scenarios = spec.model_copy(update={"scenarios": {}})
        yield from naming_faults(without_scenarios.with_alternatives(singled_out(spec)))
    if spec.is_unlabelled and not spec.alternatives:
        yield from _unlabelled_name_faults(spec)


def _changed_join_key_faults(spec: Spec) -> Iterator[str]:
    """Yield a fault for each scenario that sets a column by which another file is looked up."""
    for name, scenario in spec.scenarios.items():
        columns = list(scenario.set)
        for addition in scenario.add.values():
            columns += addition.set
        for column in columns:
            if path := spec.data.file_keyed_by(column):
                yield (
                    f"{spec.where('scenarios', name)}: {column} is a key of {path}, whose "
                    "columns would not follow it. Set those, or give changed cases with --data."
                )


def _unlabelled_name_faults(spec: Spec) -> Iterator[str]:
    """Yield a fault wherever a spec for unlabelled rows refers to an alternative by name."""
    names = [name for name in singled_out(spec) if not (spec.data.opt_out and name == OPT_OUT)]
    if not names and fills_in_names(spec):
        names = ["{alt}"]
    if names:
        yield (
            f"{spec.where('data')}: the rows name no alternatives, so none is {listing(names)}. "
            "Use a column, as in price * (brand == 1), or name theirs in data.alternative."
        )
    for name, scenario in spec.scenarios.items():
        sets_by_name = any(isinstance(change, dict) for change in scenario.set.values())
        uses_names = scenario.remove or sets_by_name
        if scenario.add or (uses_names and not (spec.data.group or spec.data.opt_out)):
            yield (
                f"{spec.where('scenarios', name)}: the rows name no alternatives. Name a column "
                "in data.group, and set or remove by its values. For new products, use `predict`."
            )


def naming_faults(spec: Spec) -> Iterator[str]:
    """Yield the faults that can be found only once the alternatives' names are known."""
    if not spec.origin.is_saved_fit:
        if spec.base:
            yield from _unknown_alternatives(spec, (spec.base,), "base")
        yield from _variable_faults(spec)
        for name, model in spec.models.items():
            yield from _model_faults(spec, name, model)
            yield from _latent_class_faults(spec, name, model)
            yield from _registered_part_faults(spec, name, model)
            yield from nest_faults(spec, name, model)
            yield from model_outcome_faults(spec, name, model)
    for name, scenario in spec.scenarios.items():
        yield from _scenario_faults(spec, name, scenario)


def unknown(where: str, names: Iterable[str], kind: str, known: Collection[str]) -> Iterator[str]:
    """Yield a message, with a suggestion, for each of `names` that is not in `known`."""
    for name in names:
        if name not in known:
            yield f"{where}: there is no {kind} {name}. {suggest(name, known)}"


def _normalise_code(code: str) -> str:
    """Return the form in which codes are compared: 1, 01 and 1.0 are one code."""
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", fold(code))


def _unknown_alternatives(spec: Spec, value: object, *key: str) -> Iterator[str]:
    """Check the names in a key's value. Only a dict or a tuple names alternatives."""
    if isinstance(value, dict | tuple):
        yield from unknown(spec.where(*key), value, "alternative", spec.alternatives)


def _data_faults(spec: Spec) -> Iterator[str]:
    """Yield the faults of the layout, the alternatives and the split."""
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
        yield from _alternatives_table_faults(spec)
    elif len(spec.alternatives) == 1 or (data.layout == "wide" and not spec.alternatives):
        yield (
            f"{spec.where('alternatives')}: give at least 2, or a table in data.alternatives. Only "
            "long data can do without."
        )
    codes = []
    for name in spec.alternatives:
        codes += sorted({_normalise_code(code) for code in spec.codes_of(name)})
    for code in repeated(codes):
        yield f"{spec.where('alternatives')}: two have the code {code}. Give each its own."
    if spec.alternatives and all(entry.opt_out for entry in spec.alternatives.values()):
        yield f"{spec.where('alternatives')}: all are opt-outs. Mark only those with no attributes."
    if data.opt_out and not spec.is_unlabelled:
        yield (
            f"{spec.where('data', 'opt_out')}: it is for long data whose rows name no "
            "alternatives. List these under `alternatives`, and mark one with opt_out: true."
        )
    kinds = [key for key in ("test", "folds", "tasks") if getattr(spec.split, key)]
    if len(kinds) > 1:
        yield f"{spec.where('split')}: give {kinds[0]} or {kinds[1]}, not both."
    if spec.split.tasks and not data.respondent:
        yield (
            f"{spec.where('split', 'tasks')}: it needs to know whose tasks they are. Name that "
            "column in data.respondent."
        )


def _alternatives_table_faults(spec: Spec) -> Iterator[str]:
    where = spec.where("data", "alternatives")
    if spec.data.layout == "long" or spec.data.alternative:
        yield (
            f"{where}: it goes with a row for each case, and long data list each case's "
            "alternatives already. Put the table under data.join, by the alternative's column."
        )
    if spec.alternatives:
        yield f"{where}: its rows are the alternatives. Remove the list under `alternatives`."


def _variable_faults(spec: Spec) -> Iterator[str]:
    for name in repeated([*spec.attributes, *spec.characteristics]):
        yield f"{spec.where('characteristics', name)}: an attribute has this name too. Rename one."
    for section in ("attributes", "characteristics"):
        for name in sorted(RESERVED_NAMES & set(getattr(spec, section))):
            yield f"{spec.where(section, name)}: {name} names other coefficients. Rename it."
    for name, attribute in spec.attributes.items():
        yield from _unknown_alternatives(spec, attribute, "attributes", name)
    for name, dummies in spec.dummy_groups.items():
        where = spec.where("importance", name)
        yield from unknown(where, dummies, "attribute", spec.attributes)
        if name in spec.attributes and name not in dummies:
            yield f"{where}: an attribute has this name too. Rename one."
    for name in repeated(dummy for dummies in spec.dummy_groups.values() for dummy in dummies):
        yield f"{spec.where('importance')}: {name} is listed twice. List it once."


def _model_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    def where(*key: str) -> str:
        return spec.where("models", name, *key)

    variables = [*spec.attributes, *spec.characteristics]
    yield from unknown(where("use"), model.use or (), "variable", variables)
    yield from unknown(where("drop"), model.drop, "variable", variables)
    specific = getattr(model, "specific", ())
    used_attributes = list(filter(model.uses, spec.attributes))
    yield from unknown(where("specific"), specific, "attribute in use", used_attributes)
    constants = getattr(model, "constants", ())
    yield from _unknown_alternatives(spec, constants, "models", name, "constants")

    inputs = model.listed_inputs()
    for input_name, entry in inputs.items():
        yield from _unknown_alternatives(spec, entry, "models", name, "inputs", input_name)
    if inputs and (model.use is not None or model.drop):
        key = "drop" if model.drop else "use"
        yield f"{where(key)}: `inputs` replaces the variables. Give one of the two."

    for coefficient, names in model.means.items():
        location = where("means", coefficient)
        yield from unknown(location, names, "characteristic", spec.characteristics)
    for key, required in REQUIRED_WITH.items():
        if key in model.model_fields_set and not getattr(model, required):
            yield f"{where(key)}: it has no effect without `{required}`. Add that, or remove it."
    if isinstance(model, ImprovedSettings):
        if model.start:
            yield from unknown(where("start"), [model.start], "model", spec.models)
        for key, fault in model.faults(spec.models):
            yield f"{where(key)}: {fault}"
    if isinstance(model, FlexibleSettings):
        for key in ("random", "classes", "mixture"):
            if getattr(model, key):
                yield (
                    f"{where(key)}: a flexible logit has the same coefficients for everyone. Give "
                    f"`{key}` to a linear or formula model, and compare the two."
                )
    sizes = model.sizes()
    if isinstance(sizes, tuple) and repeated(sizes):
        yield f"{where('nodes')}: a size is listed twice. List each once."


def _latent_class_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    where = spec.where("models", name, "membership")
    yield from unknown(where, model.membership, "characteristic", spec.characteristics)
    where = spec.where("models", name, "classes")
    counts = model.classes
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


def _registered_part_faults(spec: Spec, name: str, model: ModelSettings) -> Iterator[str]:
    """Yield the faults in the keys that name a mixture or a term which was registered in Python."""
    where = spec.where("models", name, "mixture")
    if model.mixture in ("classes", "tastes"):
        key = "classes" if model.mixture == "classes" else "random"
        yield f"{where}: this key is for a mixture of your own. Remove it, and use the key `{key}`."
    elif model.mixture and (model.random or model.classes):
        yield f"{where}: a model has one mixture. Remove this, or `random` and `classes`."
    class_counts = model.classes if isinstance(model.classes, tuple) else (model.classes or 1,)
    if model.respondent_terms and not (model.mixture or model.random or min(class_counts) > 1):
        yield (
            f"{spec.where('models', name, 'respondent_terms')}: it needs a mixture. Add `random`, "
            "`mixture`, or `classes` of 2 or more."
        )
    for key in ("mixture", "respondent_terms"):
        if getattr(model, key) and isinstance(model, NetworkSettings):
            yield (
                f"{spec.where('models', name, key)}: {model.utility} has a method of training that "
                "cannot take it. Use linear or formula."
            )


def _maximise_faults(spec: Spec) -> Iterator[str]:
    for name, scenario in spec.scenarios.items():
        if not scenario.maximise:
            continue
        where = spec.where("scenarios", name, "maximise")
        if spec.totals:
            yield from unknown(where, [scenario.maximise], "total", spec.totals)
        else:
            yield f"{where}: the spec has no `totals`. Add {scenario.maximise} under that key."
        if not scenario.sweep:
            yield f"{where}: it needs a `sweep` to search. Add one."


def _scenario_faults(spec: Spec, name: str, scenario: Scenario) -> Iterator[str]:
    key = ("scenarios", name)
    # With data.group, a scenario may also name its values, which only the data will show.
    can_check_names = not spec.data.group
    if can_check_names:
        yield from _unknown_alternatives(spec, scenario.remove, *key, "remove")
    for column, change in scenario.set.items():
        if can_check_names:
            yield from _unknown_alternatives(spec, change, *key, "set", column)
        if isinstance(change, dict) and spec.data.layout == "wide" and not spec.data.alternatives:
            yield (
                f"{spec.where(*key, 'set', column)}: in wide data each alternative has its own "
                "columns. Give one expression."
            )
    for new_name, addition in scenario.add.items():
        yield from _unknown_alternatives(spec, (addition.like,), *key, "add", new_name, "like")
        if addition.partner != addition.like:
            nest_key = *key, "add", new_name, "nest", "with"
            yield from _unknown_alternatives(spec, (addition.partner,), *nest_key)
        if new_name in spec.alternatives:
            where = spec.where(*key, "add", new_name)
            yield f"{where}: this alternative exists. Choose another name."
