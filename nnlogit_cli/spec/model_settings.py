"""The keys of a model. Each utility has a settings class, which adds to the keys of all models."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from nnlogit_cli.spec.fields import (
    ByAlternative,
    Names,
    OneOrMany,
    Settings,
    Text,
    Word,
    split_at_commas,
)

_AT_COMMAS = BeforeValidator(split_at_commas)

NodeCount = Annotated[int, Field(ge=1, le=1000)]
_NodeCounts = Annotated[tuple[NodeCount, ...], Field(min_length=1, max_length=50)]
Sizes = Annotated[OneOrMany[NodeCount, _NodeCounts], _AT_COMMAS]

ClassCount = Annotated[int, Field(ge=1, le=20)]
_ClassCounts = Annotated[tuple[ClassCount, ...], Field(min_length=1)]
ClassCounts = Annotated[OneOrMany[ClassCount, _ClassCounts], _AT_COMMAS]

# True for all, false for none, or a list of names.
AllOrSome = Annotated[OneOrMany[bool, tuple[Text, ...]], _AT_COMMAS]

Distribution = Literal["normal", "lognormal", "negative_lognormal", "triangular", "uniform"]


def _snake_case(words: Any) -> str:
    return "_".join(str(words).lower().replace("-", " ").split())


_DistributionWord = Annotated[Distribution, BeforeValidator(_snake_case)]

EVERY_COEFFICIENT = "*"  # in `random`, it stands for all those that are not named or fixed
_Distributions = Annotated[
    dict[Text, _DistributionWord],
    BeforeValidator(
        lambda random: {EVERY_COEFFICIENT: random} if isinstance(random, str) else random,
        json_schema_input_type=Distribution | dict[Text, Distribution],
    ),
]

# The settings class of each utility. A subclass of `ModelSettings` enters itself when defined.
SETTINGS: dict[str, type["ModelSettings"]] = {}

# Each key that has no effect without another, and that other key.
REQUIRED_WITH = {
    "draws": "random",
    "correlated": "random",
    "shared_lambda": "nests",
    "membership": "classes",
    "shared": "classes",
    "means": "random",
    "normalisation": "nests",
    "cross_nested": "nests",
}

_SHOWN_ONLY_IF_STATED = {
    "classes",
    "kernel",
    "cross_nested",
    "ordered",
    "mixture",
    "respondent_terms",
}


class ModelSettings(Settings):
    """The keys that every model takes: its variables, its kernel and its mixture.

    A subclass declares `utility` as a `Literal`, and then serves the utilities that this names.
    """

    utility: str = Field(description="The form of the utility.")
    use: Names | None = Field(None, description="The variables to use. Default: all.")
    drop: Names = Field((), description="Variables to leave out.")
    fixed: dict[Text, float] = Field({}, description="Coefficients or lambdas held at a value.")
    nests: dict[Text, Names] = Field({}, description="Each nest's alternatives and inner nests.")
    cross_nested: bool = Field(False, description="An alternative may be in several nests.")
    normalisation: Word[Literal["rum", "unscaled"]] = Field(
        "rum", description="Whether utilities in a nest are divided by its lambda (rum) or not."
    )
    shared_lambda: bool = Field(False, description="One lambda for all nests.")
    ordered: AllOrSome = Field(
        False, description="The alternatives are levels, lowest first. A list of them confirms it."
    )
    kernel: Text | None = Field(None, description="A kernel of your own, registered from Python.")
    random: _Distributions = Field(
        {}, description="The distribution over people of each named coefficient, or one for all."
    )
    correlated: AllOrSome = Field(
        False, description="The normal and lognormal tastes that are correlated; true for all."
    )
    means: dict[Text, Names] = Field(
        {}, description="For a random coefficient, the characteristics that its mean depends on."
    )
    draws: int | None = Field(
        None, ge=2, le=100_000, description="Draws for each respondent. Default: as many as needed."
    )
    classes: ClassCounts | None = Field(
        None, description="The number of latent classes. A list gives a row for each."
    )
    membership: Names = Field((), description="Characteristics that the chance of a class reads.")
    shared: Names = Field((), description="Variables or coefficients that all classes share.")
    mixture: Text | None = Field(None, description="A mixture of your own, registered from Python.")
    respondent_terms: Names = Field(
        (), description="Terms of your own in a respondent's likelihood, registered from Python."
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        for utility in get_args(cls.model_fields["utility"].annotation):
            SETTINGS[utility] = cls

    def uses(self, variable: str) -> bool:
        """Return whether `use` and `drop` leave the variable in the model."""
        return (self.use is None or variable in self.use) and variable not in self.drop

    @property
    def has_constants(self) -> bool | tuple[str, ...]:
        """Whether the model has alternative-specific constants, or the alternatives that have one.

        An ordered model has none, as its cuts replace them.
        """
        if self.ordered:
            return False
        return getattr(self, "constants", False)

    def sizes(self) -> int | tuple[int, ...] | None:
        """Return a network's number of hidden nodes. A tuple gives a row of results for each."""
        return None

    def listed_inputs(self) -> dict[str, str | dict[str, str]]:
        """Return the expressions that only this model reads, by name."""
        return {}

    def in_effect(self) -> dict[str, Any]:
        """Return the settings as JSON values, without those of features that are not in use."""
        idle = {key for key, required in REQUIRED_WITH.items() if not getattr(self, required)}
        unset = _SHOWN_ONLY_IF_STATED - self.model_fields_set
        return self.model_dump(mode="json", exclude=idle | unset)


_CONSTANTS_HELP = "A constant for each alternative but the base, or a list of those that have one."


class LinearSettings(ModelSettings):
    """The keys of a utility that is linear in its variables."""

    utility: Literal["linear"]
    constants: AllOrSome = Field(True, description=_CONSTANTS_HELP)
    specific: Names = Field((), description="Attributes with a coefficient for each alternative.")
    space: Word[Literal["preference", "wtp"]] = Field(
        "preference", description="With wtp, each coefficient but that of `money` is in its units."
    )


class FlexibleSettings(ModelSettings):
    """The keys of a logit with smooth curves and interactions."""

    utility: Literal["flexible"]
    constants: AllOrSome = Field(True, description=_CONSTANTS_HELP)


class NetworkSettings(ModelSettings):
    """The keys that all neural networks take."""

    nodes: Sizes | None = Field(None, description="Hidden nodes. A list gives a row for each.")
    penalty: float | None = Field(None, ge=0, le=1e9, description="The penalty on the weights.")

    def sizes(self) -> int | tuple[int, ...] | None:
        return self.nodes


# The schedule of the simulated annealing that searches for an NN logit's weights.
class Annealing(Settings):
    temperature: float = Field(0.01, ge=0, le=100, description="T0: step m has variance T0 / ln m.")
    rate: float = Field(2, gt=0, le=1000, description="Multiplies the mean's gradient.")
    steps: int = Field(100, ge=0, le=1_000_000, description="Steps of each chain.")
    chains: int = Field(16, ge=1, le=1000, description="Chains, started at several scales.")


class NnLogitSettings(NetworkSettings):
    """The keys of the NN logits I and II."""

    utility: Literal["nn1", "nn2"]
    constants: AllOrSome = Field(True, description=_CONSTANTS_HELP)
    annealing: Annealing = Field(default_factory=Annealing, description="The search's schedule.")


class AnnSettings(NetworkSettings):
    """The keys of a network with an output for each alternative."""

    utility: Literal["ann"]
    inputs: dict[Text, ByAlternative] = Field(
        {}, description="Inputs beside the availability flags, in place of all variables."
    )
    epochs: int | None = Field(
        None, ge=1, le=1_000_000, description="Passes through the data. Default: stop early."
    )
    rate: float = Field(0.003, gt=0, le=10, description="The learning rate.")
    batch: int | None = Field(None, ge=1, description="Cases in a training step.")
    loss: Word[Literal["squared", "likelihood"]] = Field(
        "squared", description="What training minimises."
    )

    def listed_inputs(self) -> dict[str, str | dict[str, str]]:
        return self.inputs


class MonotoneSettings(NetworkSettings):
    """The keys of a network whose utility obeys the spec's signs."""

    utility: Literal["monotone"]
    characteristic_penalty: float | None = Field(
        None, ge=0, le=1e9, description="The penalty on the weights of characteristics."
    )
    starts: int | None = Field(None, ge=1, le=100, description="Networks to average. Default: 4.")
    rivals: bool = Field(
        False, description="An alternative also reads its rivals. This is no model of utility."
    )


def utilities_with(key: str) -> list[str]:
    """Return the utilities whose settings have this key."""
    return [utility for utility, settings in SETTINGS.items() if key in settings.model_fields]
