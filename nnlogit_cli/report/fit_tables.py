"""The tables of `fit`."""

from collections.abc import Iterator

from nnlogit_cli.analysis import Record
from nnlogit_cli.report import curve_tables, model_tables
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    figure,
    fixed,
    label,
    percent,
    pivot,
    tabulate,
    whole,
)
from nnlogit_cli.text import listing, plural

_CONVENTIONS = {
    "rum": "Normalisation rum: utilities in a nest are divided by its lambda.",
    "unscaled": "Normalisation unscaled: utilities in a nest are not divided by its lambda.",
}
_ERRORS = {"clustered": "clustered by respondent", "robust": "robust"}


def tables(result: Record) -> Iterator[Table]:
    models = [model for model in result["models"] if model["converged"]]
    yield from model_tables.statistics(result)
    for model in () if result["by"] else models:
        yield from _parameters(model, result)
        yield model_tables.success(
            f"{model['name']}: prediction success on {model['n']:,} training cases", model
        )
        if held := model["held_out"]:
            yield model_tables.success(
                f"{model['name']}: prediction success on {held['n']:,} held-out cases", held
            )
    linear = [model for model in models if model["utility"] == "linear"]
    if result["by"]:
        for name in dict.fromkeys(model["name"] for model in linear):
            yield _side_by_side(
                f"{name}: coefficients by segment",
                [m for m in linear if m["name"] == name],
                "segment",
            )
    elif len(linear) > 1:
        yield _side_by_side("Coefficients side by side", linear, "name")
    yield from model_tables.ratios(models)
    if "curves" in result:
        yield from curve_tables.tables(result)


def _parameters(model: Record, result: Record) -> Iterator[Table]:
    notes = [*_method(model), *_signs(model)]
    listed = model["coefficients"]
    if network := model.get("network"):
        yield _weights(model, network, notes)
        listed, notes = (
            [c for c in listed if c["name"] in network["constants"] or "t_against_1" in c],
            [],
        )
    if model["utility"] == "linear":
        zeros = result["left_at_zero"].items()
        used = model["settings"]["use"]
        notes += [
            f"{name} is 0 for {listing(others)}."
            for name, others in zeros
            if used is None or name in used
        ]
    if listed:
        yield _coefficients(model, listed, notes)
    elif notes:
        yield Table("coefficients", model["name"], notes=notes)
    if "tastes" in model:
        yield _tastes(model)


def _method(model: Record) -> Iterator[str]:
    used = model["settings"]
    if "chains_at_best" in model:
        chains = model["chains"]
        yield (
            f"{model['chains_at_best']} of {chains} chains reached the best maximum, with penalty "
            f"{used['penalty']:g}."
        )
    elif model["utility"] == "ann":
        shape = f"{used['inputs']}-{used['nodes']}-{len(model['success']['alternatives'])}"
        loss = "squared error" if used["loss"] == "squared" else "the log-likelihood"
        stop = ", where it did best on rows set aside from training" * used["stopped_early"]
        yield f"A {shape} network, trained on {loss} for {plural(used['epochs'], 'epoch')}{stop}."
    elif model["utility"] == "monotone" and used["blend"]:
        yield (
            f"The mean of {plural(used['starts'], 'start')}, each with "
            f"{plural(used['nodes'], 'node')} an alternative. Penalties: {used['penalty']:g} on "
            f"attributes and {used['characteristic_penalty']:g} on characteristics. The network "
            f"has {used['blend']:.0%} of the utility, and the linear logit the rest."
        )
    elif model["utility"] == "monotone":
        yield (
            "On inner folds no network clearly beat the linear logit, so this is the linear logit, "
            "held to the signs."
        )
    elif "fresh_draws" in model:
        fresh = model["fresh_draws"]
        yield (
            f"{used['draws']:,} draws. On fresh draws L is {fresh['log_likelihood']:.1f}, and no "
            f"estimate moves by more than {fresh['largest_shift']:.2f} standard errors."
        )


def _signs(model: Record) -> Iterator[str]:
    shares = model["sign_violations_by_attribute"]
    if wrong := [f"{name} in {percent(share)}" for name, share in shares.items() if share]:
        yield (
            f"Wrong sign: {listing(wrong)} of "
            f"{'people' if model['family'] == 'mixed' else 'cases'}."
        )


def _estimate(coefficient: Record) -> str:
    return figure(coefficient["estimate"]) if coefficient["estimable"] else "not estimable"


def _coefficients(model: Record, listed: list[Record], notes: list[str]) -> Table:
    columns: list[Column] = [
        column("coefficient", "name"),
        ("estimate", _estimate),
        ("error", lambda c: "fixed" if c["fixed"] else figure(c["se"], 3)),
        column("t", "t", fixed, 2),
        column("t against 1", "t_against_1", fixed, 2),
        column("classical error", "se_classic", figure, 3),
    ]
    first = [f"Errors are {_ERRORS[model['errors']]}."] if model["errors"] else []
    first += [_CONVENTIONS[model["normalisation"]]] if "normalisation" in model else []
    if "normalisation" in model and model["utility"] in ("ann", "monotone"):
        first.append("This kind of network has no standard errors, so lambda is not tested.")
    notes = [" ".join(first + notes), *model_tables.not_estimable([model])]
    return tabulate(
        "coefficients",
        f"{model['name']}: coefficients",
        listed,
        columns,
        notes=[*filter(None, notes)],
    )


def _weights(model: Record, network: Record, notes: list[str]) -> Table:
    """Figure 4 of Nakayama, Takayama & Yamashita."""
    nodes = [f"node {k + 1}" for k in range(len(network["output"]))]
    values = [*zip(*network["weights"], strict=True), network["thresholds"], network["output"]]
    names = [*network["inputs"], "threshold", "to the output"]
    rows = [
        [name, *(fixed(value, 3) for value in row)] for name, row in zip(names, values, strict=True)
    ]
    extra = {"Output threshold": network["output_threshold"], "Gamma": network["gamma"]}
    said = [f"Inputs are z-scores, and the output is {network['gives']}."]
    said += [f"{name}: {value:.3f}." for name, value in extra.items() if value is not None]
    title = f"{model['name']}: weights"
    return Table(
        "weights", title, ["input", *nodes], rows, [" ".join(said + notes)], rules=[len(rows) - 1]
    )


def _tastes(model: Record) -> Table:
    columns: list[Column] = [
        column("coefficient", "name"),
        ("distribution", lambda taste: taste["distribution"].replace("_", " ")),
        *(column(key, key, figure) for key in ("mean", "sd", "median")),
        column("above 0", "share_positive", percent),
    ]
    logs = any("lognormal" in taste["distribution"] for taste in model["tastes"])
    notes = ["The table of coefficients gives a lognormal's mean and sd on the log scale."] * logs
    notes.append("Each respondent's conditional means: --format csv --table conditional_means.")
    return tabulate(
        "tastes",
        f"{model['name']}: tastes in the population",
        model["tastes"],
        columns,
        keys=2,
        notes=[" ".join(notes)],
    )


def _side_by_side(title: str, models: list[Record], key: str) -> Table:
    """Hensher & Ton's Table 6: each estimate with its error beneath."""
    cells = [
        {"name": c["name"], "line": line, "model": model[key], "text": text}
        for model in models
        for c in model["coefficients"]
        for line, text in (
            ("", _estimate(c)),
            ("error", "(fixed)" if c["fixed"] else f"({figure(c['se'], 3)})" if c["se"] else ""),
        )
    ]
    heads, rows = pivot(
        cells, lambda c: (c["name"], c["line"]), lambda c: c["model"], lambda c: c["text"]
    )
    rows = [
        ["" if line else name, *("" if cell == BLANK else cell for cell in rest)]
        for name, line, *rest in rows
    ]
    beneath = [
        column("errors", "errors"),
        column("N", "n", whole),
        column("log-likelihood", "log_likelihood", fixed, 2),
        column("adjusted rho2", "adjusted_rho2", fixed, 3),
    ]
    if any("normalisation" in model for model in models):
        beneath.append(column("normalisation", "normalisation"))
    footer = [
        [head, *(cell(model) for model in models if model[key] in heads)] for head, cell in beneath
    ]
    notes = ["Standard errors are in brackets."]
    if marked := [label(model) for model in models if not model["utility_maximising"]]:
        notes.append(f"Not consistent with utility maximisation: {listing(marked)}.")
    return Table(
        "side_by_side",
        title,
        ["coefficient", *heads],
        rows + footer,
        [" ".join(notes)],
        rules=[len(rows)],
    )
