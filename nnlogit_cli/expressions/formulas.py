"""Every expression of a spec, parsed, with the key that it stands under."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass, replace

from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.expression import Expression, parse
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class Formula:
    variable: str
    expression: Expression
    alternative: int | None  # None: it has one value a case
    where: str
    owner: str = ""  # the alternative's name

    def as_category(self) -> "Formula":
        return replace(self, expression=replace(self.expression, is_category=True))


@dataclass(frozen=True)
class Formulas:
    availability: tuple[Formula, ...]
    attributes: tuple[Formula, ...]
    characteristics: tuple[Formula, ...]
    inputs: dict[str, tuple[Formula, ...]]  # of each ANN that lists its own
    rules: dict[str, Formula]  # keep, weight, count, test, folds

    def variables(self) -> Iterator[Formula]:
        yield from (*self.attributes, *self.characteristics)
        for listed in self.inputs.values():
            yield from listed

    def model_inputs(self) -> list[Formula]:
        return [*self.availability, *self.variables()]

    def all(self) -> list[Formula]:
        return [*self.model_inputs(), *self.rules.values()]

    def without(self, columns: Set[str]) -> "Formulas":
        """Less the variables that read any of these columns."""

        def others(listed: tuple[Formula, ...]) -> tuple[Formula, ...]:
            return tuple(f for f in listed if columns.isdisjoint(f.expression.columns))

        return replace(
            self,
            attributes=others(self.attributes),
            characteristics=others(self.characteristics),
            inputs={model: others(listed) for model, listed in self.inputs.items()},
        )


class Compiler:
    """Parses expressions, and gathers their problems so that all are reported at once."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.problems: list[str] = []

    def one(
        self, text: str | None, *key: str, name: str = "", alternative: str = ""
    ) -> list[Formula]:
        if text is None:
            return []
        index = list(self.spec.alternatives).index(alternative) if alternative else None
        codes, where = self.spec.codes_of(alternative) if alternative else (), self.spec.where(*key)
        if len(codes) > 1 and "{code}" in text:
            self.problems.append(
                f"{where}: {alternative} has several codes, so {{code}} has no one value. Use "
                "{alt}, or give an expression for each alternative."
            )
        fill = {"alt": alternative, "code": codes[0]} if codes else {}
        try:
            expression = parse(text, where, fill)
        except InputError as error:
            self.problems += error.args
            return []
        if expression.is_category and key[0] not in ("attributes", "characteristics"):
            self.problems.append(f"{where}: only attributes and characteristics take category().")
        return [Formula(name or key[-1], expression, index, where, alternative)]

    def each(self, entry: str | dict[str, str], *key: str) -> list[Formula]:
        """One formula for each alternative that the entry covers."""
        if isinstance(entry, str):
            texts = {
                name: (entry, key)
                for name, alternative in self.spec.alternatives.items()
                if key[0] == "scenarios" or not alternative.opt_out
            }
        else:
            texts = {name: (text, (*key, name)) for name, text in entry.items()}
        found = [
            formula
            for name, (text, path) in texts.items()
            for formula in self.one(text, *path, name=key[-1], alternative=name)
        ]
        if len({formula.expression.is_category for formula in found}) > 1:
            self.problems.append(f"{self.spec.where(*key)}: use category() for all or for none.")
        return found


def compile_formulas(spec: Spec, models: Collection[str]) -> Formulas:
    """`models` are the spec's entries that will be used."""
    compiler = Compiler(spec)
    one, each = compiler.one, compiler.each
    rules = {("data", key): getattr(spec.data, key) for key in ("keep", "weight", "count")}
    rules |= {("split", key): getattr(spec.split, key) for key in ("test", "folds")}
    formulas = Formulas(
        availability=tuple(
            formula
            for name, entry in spec.alternatives.items()
            for formula in one(entry.available, "alternatives", name, "available", alternative=name)
        ),
        attributes=tuple(
            f for name, entry in spec.attributes.items() for f in each(entry, "attributes", name)
        ),
        characteristics=tuple(
            f
            for name, text in spec.characteristics.items()
            for f in one(text, "characteristics", name)
        ),
        inputs={
            key: tuple(
                formula
                for name, entry in model.inputs.items()
                for formula in (
                    one(entry, "models", key, "inputs", name)
                    if isinstance(entry, str)
                    else each(entry, "models", key, "inputs", name)
                )
            )
            for key, model in spec.models.items()
            if key in models and model.inputs
        },
        rules={f.variable: f for key, text in rules.items() for f in one(text, *key)},
    )
    refuse(compiler.problems + list(_misuses(spec, formulas)))
    return formulas


def _misuses(spec: Spec, formulas: Formulas) -> Iterator[str]:
    numeric = {*spec.signs, spec.money, *(a for r in spec.ratios.values() for a in (r.of, r.per))}
    for formula in formulas.attributes:
        if formula.expression.is_category and formula.variable in numeric:
            yield f"{formula.where}: a category has no sign or ratio. Take it out of those."
