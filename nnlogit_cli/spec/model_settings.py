"""The keys of a model, their types and their defaults."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
)

from nnlogit_cli.spec.fields import ByAlternative, Names, Settings, Text, Word, shape_of

NodeCount = Annotated[int, Field(ge=1, le=1000)]
Nodes = Annotated[
    Annotated[NodeCount, Tag("<one>")]
    | Annotated[tuple[NodeCount, ...], Field(min_length=1, max_length=50), Tag("<many>")],
    Discriminator(shape_of),
]
UtilityName = Literal["linear", "nn1", "nn2", "ann", "monotone"]
Distribution = Literal["normal", "lognormal", "negative_lognormal", "triangular"]
_DistributionWord = Annotated[
    Distribution,
    BeforeValidator(lambda word: "_".join(str(word).lower().replace("-", " ").split())),
]


class Annealing(Settings):
    temperature: float = Field(0.01, ge=0, le=100, description="T0: step m has variance T0 / ln m.")
    rate: float = Field(2, gt=0, le=1000, description="Multiplies the mean's gradient.")
    steps: int = Field(100, ge=0, le=1_000_000, description="Steps of each chain.")
    chains: int = Field(16, ge=1, le=1000, description="Chains, started at several scales.")


class ModelSettings(Settings):
    utility: Word[UtilityName] = Field(description="The form of the utility.")
    use: Names | None = Field(None, description="The variables to use. Default: all.")
    constants: bool = Field(True, description="A constant for each alternative but the base.")
    specific: Names = Field((), description="Attributes with a coefficient for each alternative.")
    fixed: dict[Text, float] = Field({}, description="Coefficients or lambdas held at a value.")
    nests: dict[Text, Names] = Field({}, description="Each nest's alternatives.")
    normalisation: Word[Literal["rum", "unscaled"]] = Field(
        "rum", description="Whether utilities in a nest are divided by its lambda (rum) or not."
    )
    shared_lambda: bool = Field(False, description="One lambda for all nests.")
    random: dict[Text, _DistributionWord] = Field(
        {}, description="The distribution of each coefficient that differs between people."
    )
    correlated: Annotated[
        Annotated[bool, Tag("<one>")] | Annotated[tuple[Text, ...], Tag("<many>")],
        Discriminator(shape_of),
    ] = Field(False, description="The normal coefficients that are correlated; true for all.")
    draws: int = Field(500, ge=2, le=100_000, description="Draws for each respondent.")
    nodes: Nodes | None = Field(None, description="Hidden nodes. A list gives a row for each.")
    penalty: float | None = Field(None, ge=0, le=1e9, description="The penalty on the weights.")
    characteristic_penalty: float | None = Field(
        None, ge=0, le=1e9, description="The penalty on the weights of characteristics."
    )
    starts: int | None = Field(None, ge=1, le=100, description="Networks to average. Default: 8.")
    annealing: Annealing = Field(default_factory=Annealing, description="The search's schedule.")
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


_COMMON = {"utility", "use", "nests", "normalisation", "shared_lambda", "fixed"}
_NN_LOGIT = _COMMON | {"constants", "nodes", "penalty", "annealing"}
KEYS_OF_UTILITY = {
    "linear": _COMMON | {"constants", "specific", "random", "correlated", "draws"},
    "nn1": _NN_LOGIT,
    "nn2": _NN_LOGIT,
    "ann": _COMMON | {"nodes", "penalty", "inputs", "epochs", "rate", "batch", "loss"},
    "monotone": _COMMON | {"nodes", "penalty", "characteristic_penalty", "starts"},
}
